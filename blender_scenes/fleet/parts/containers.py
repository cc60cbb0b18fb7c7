"""Container stacks. A stack is one box, textured with a wall of containers."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from blender_scenes.fleet.lettering import generate_owner_name, render_text_mask
from blender_scenes.fleet.ship import Ship
from blender_scenes.fleet.ship_random import ShipRandom
from blender_scenes.primitives import build_loft, compute_box_faces, stack_xyz

LENGTH_M = 12.2
WIDTH_M = 2.5
HEIGHT_M = 2.6

_CONTAINER_PALETTE = {
    "#7d3428": 8,
    "#a23a2a": 3,
    "#24457c": 4,
    "#3673ab": 2,
    "#9b9fa0": 3,
    "#d9d9d2": 3,
    "#2b6647": 2,
    "#cf6424": 2,
    "#c9a13b": 1,
    "#2a2f42": 1,
}
_OWNER_COLORS = ("#7d3428", "#a5a9aa", "#27754b", "#24457c", "#c9a13b", "#b5326e", "#cf6424", "#d9d9d2")
_COLUMN_COUNT = 8
_TIER_COUNT = 20
_SIDE_PX = 52
_END_PX = 12
_TIER_PX = 12


def add_container_stacks(ship: Ship, base_points: np.ndarray, tier_counts: np.ndarray) -> None:
    """Add a stack at each of the (N, 3) `base_points`, with the (N,) `tier_counts` containers in each."""
    base_points = base_points[tier_counts > 0]
    tier_counts = tier_counts[tier_counts > 0]
    if not len(tier_counts):
        return
    faces = compute_box_faces(base_points, stack_xyz(LENGTH_M, 0.97 * WIDTH_M, tier_counts * HEIGHT_M))[:, :5]
    texture_cells = ship.dice.array_rng.integers(0, (_COLUMN_COUNT, _TIER_COUNT), (len(tier_counts), 2))
    columns, lowest_tiers = texture_cells.T
    side_fraction = _SIDE_PX / (_SIDE_PX + _END_PX)
    side_u = (0, side_fraction)
    end_u = (side_fraction, 1)
    roof_u = (0.03, 0.12)
    v = lowest_tiers[:, None, None] + tier_counts[:, None, None] * np.tile((0.0, 1.0), (5, 1))
    v[:, 4] = v[:, 4, 1:] - (0.7, 0.3)  # The roof maps to a plain patch of the top container.
    u = columns[:, None, None] + np.array([side_u, end_u, side_u, end_u, roof_u])
    uvs = stack_xyz(u[:, :, None] / _COLUMN_COUNT, v[..., None] / _TIER_COUNT, 0)[..., :2]
    ship.add_parts(
        build_loft(faces, 1, uvs=uvs, texture=_render_container_texture(ship.dice.choice(_OWNER_COLORS)))
    )


def compute_row_positions(width_m: float) -> np.ndarray:
    """Return the y of each row of containers that fits in `width_m`, centered on 0."""
    row_count = int(width_m / WIDTH_M)
    return (np.arange(row_count) - (row_count - 1) / 2) * WIDTH_M


@cache
def _render_container_texture(owner_color: str) -> np.ndarray:
    """Render a grid of containers, many in `owner_color`. Each cell shows one side and then the doors."""
    rng = ShipRandom(owner_color)
    cell_px = _SIDE_PX + _END_PX
    image = Image.new("RGBA", (_COLUMN_COUNT * cell_px, _TIER_COUNT * _TIER_PX))
    draw = ImageDraw.Draw(image)
    for left in range(0, image.width, cell_px):
        for top in range(0, image.height, _TIER_PX):
            color = owner_color if rng.sample_bool(0.35) else rng.sample_weighted(_CONTAINER_PALETTE)
            draw.rectangle((left, top, left + cell_px, top + _TIER_PX), color)
            if rng.sample_bool(0.55):
                logo = render_text_mask(generate_owner_name(rng, ("",))).resize(
                    (rng.randint(10, 28), rng.randint(3, 5))
                )
                is_pale = color in ("#d9d9d2", "#a5a9aa", "#9b9fa0", "#c9a13b")
                image.paste("#25304d" if is_pale else "#dcdcd8", (left + rng.randint(9, 20), top + 3), logo)

    shade = np.ones((_TIER_PX, cell_px))
    shade[:, ::2] = 0.9  # Ribs and locking bars.
    shade[:, [0, _SIDE_PX - 1, _SIDE_PX, -1]] = 0.6
    shade[-1] = 0.4
    fading = rng.array_rng.uniform(0.78, 1.05, (_TIER_COUNT, _COLUMN_COUNT))
    pixels = np.array(image)
    pixels[..., :3] = pixels[..., :3] * np.kron(fading, shade)[..., None]
    pixels.flags.writeable = False
    return pixels
