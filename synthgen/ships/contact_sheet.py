"""The contact sheet: a caption and three orthographic views of each normalized ship."""

import math
import sys
from itertools import accumulate
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from blender_scenes.errors import UserError
from blender_scenes.mesh import Mesh
from synthgen.media.visualization import remove_accents
from synthgen.ships.conversion import ShipModel
from synthgen.utils.outputs import save_generated_image
from synthgen.utils.progress import show_progress
from synthgen.workers import WorkerCrash, Workers

_VIEW_WIDTHS_PX = {"starboard side: the bow should point right": 380, "from ahead": 150, "from above": 300}
_VIEW_HEIGHT_PX = 160
_CAPTION_HEIGHT_PX = 40
_HEADER_HEIGHT_PX = 26
_GAP_PX = 6
*_VIEW_OFFSETS_PX, _TILE_WIDTH_PX = accumulate(
    (width + _GAP_PX for width in _VIEW_WIDTHS_PX.values()), initial=_GAP_PX
)
_TILE_HEIGHT_PX = _CAPTION_HEIGHT_PX + _VIEW_HEIGHT_PX + _GAP_PX


def write_contact_sheet(ships: list[ShipModel], path: Path, workers: Workers) -> None:
    """Render the views of `ships` in worker processes, and save them as one image."""
    column_count = max(1, round((len(ships) / 4) ** 0.5))
    row_count = math.ceil(len(ships) / column_count)
    size_wh = (column_count * _TILE_WIDTH_PX, _HEADER_HEIGHT_PX + row_count * _TILE_HEIGHT_PX)
    sheet = Image.new("RGB", size_wh, "white")
    draw = ImageDraw.Draw(sheet)
    for column in range(column_count):
        for title, x in zip(_VIEW_WIDTHS_PX, _VIEW_OFFSETS_PX, strict=True):
            draw.text((column * _TILE_WIDTH_PX + x, _GAP_PX), title, "dimgrey", ImageFont.load_default(14))
    with show_progress("Drawing ships", len(ships), enabled=sys.stderr.isatty()) as advance:
        for ship, views in workers.run_tasks(_render_views, ships):
            if isinstance(views, WorkerCrash):
                raise UserError(f"Blender crashed while drawing {ship.name}. Simplify the model, or skip it.")
            row, column = divmod(ships.index(ship), column_count)
            origin_xy = (column * _TILE_WIDTH_PX, _HEADER_HEIGHT_PX + row * _TILE_HEIGHT_PX)
            sheet.paste(_draw_tile(ship, views), origin_xy)
            advance(1)
    save_generated_image(sheet, path)


def _render_views(ship: ShipModel) -> list[np.ndarray]:
    from blender_scenes.blender.views import render_orthographic_views  # Only a worker can load Blender.

    widths_px = list(_VIEW_WIDTHS_PX.values())
    return render_orthographic_views(Mesh.load(ship.mesh_path), widths_px, _VIEW_HEIGHT_PX)


def _draw_tile(ship: ShipModel, views: list[np.ndarray]) -> Image.Image:
    estimates = ship.decisions
    summary = (
        f"{ship.type}   {ship.length_m:.1f} x {ship.beam_m:.1f} m   "
        f"draught {estimates.draught_m.value:.2f} m   up {estimates.up.value}   bow {estimates.bow.value}"
    )
    named_estimates = (("up", estimates.up), ("bow", estimates.bow), ("length", estimates.length_m))
    guessed_names = [name for name, estimate in named_estimates if estimate.is_guess]
    if guessed_names:
        summary += f"   check: {', '.join(guessed_names)}"

    tile = Image.new("RGB", (_TILE_WIDTH_PX, _TILE_HEIGHT_PX), "white")
    draw = ImageDraw.Draw(tile)
    draw.text((_GAP_PX, 2), remove_accents(ship.name), "black", ImageFont.load_default(15))
    summary_color = "firebrick" if guessed_names else "dimgrey"
    draw.text((_GAP_PX, 21), remove_accents(summary), summary_color, ImageFont.load_default(13))
    for view, x in zip(views, _VIEW_OFFSETS_PX, strict=True):
        tile.paste(Image.fromarray(view), (x, _CAPTION_HEIGHT_PX))
    return tile
