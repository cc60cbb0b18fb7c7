"""Walls with windows, doors, ribs and dirt, all mapped from one texture atlas.

The atlas has one strip per facade, one story high and eight bays wide, that repeats horizontally. It is near
white, so the vertex color determines the color of a wall.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from blender_scenes.mesh import Mesh, normalize_vectors
from blender_scenes.primitives.surfaces import build_loft

_BAY_COUNT = 8
_BAY_PX = 32
_GLASS_COLOR = "#232e3a"
_PANE_COLORS = (_GLASS_COLOR, "#2c3946", "#1e2731", _GLASS_COLOR, "#36434f")  # Sky reflections vary.
_SHADOW_COLOR = "#34363a"


@dataclass(frozen=True)
class FacadeShape:
    """A filled rectangle that is drawn in some bays.

    `box_xyxy` and `corner_radius` are fractions of a bay.
    """

    box_xyxy: tuple[float, float, float, float]
    fill: str
    bay_indices: tuple[int, ...] = tuple(range(_BAY_COUNT))
    corner_radius: float = 0


@dataclass(frozen=True)
class Facade:
    """One strip of the atlas: the default width of a bay, and the shapes that are drawn in the bays."""

    bay_m: float
    shapes: tuple[FacadeShape, ...] = ()


def _make_door_shapes(*bay_indices: int) -> tuple[FacadeShape, ...]:
    return FacadeShape((0.3, 0.25, 0.7, 0.97), "#77797c", bay_indices, 0.08), FacadeShape(
        (0.36, 0.3, 0.64, 0.92), "#dcdcdc", bay_indices
    )


_LOCKERS = (
    FacadeShape((0.35, 0.5, 0.62, 0.75), "#d8402a", (2,)),
    FacadeShape((0.2, 0.2, 0.8, 0.5), "#7d8084", (4,)),
    FacadeShape((0.1, 0.0, 0.16, 1.0), "#a8a8a8", (3, 7)),
    FacadeShape((0.3, 0.6, 0.9, 0.95), "#b9b9b9", (7,)),
)
_RIBS = tuple(FacadeShape((left, 0.06, left + 0.1, 0.94), "#cfcfcf") for left in (0.05, 0.3, 0.55, 0.8))
_SEAM = FacadeShape((0, 0.94, 1, 1), "#606060")

FACADES = {
    "plain": Facade(3.0),
    "doors": Facade(2.4, (*_make_door_shapes(1, 5), *_LOCKERS)),
    "portholes": Facade(
        2.2,
        (
            FacadeShape((0.41, 0.3, 0.59, 0.47), _GLASS_COLOR, (0, 1, 3, 4, 6), 0.08),
            *_make_door_shapes(5),
            *_LOCKERS[::2],
        ),
    ),
    "cabins": Facade(2.4, (FacadeShape((0.36, 0.28, 0.64, 0.56), _GLASS_COLOR, (0, 1, 2, 4, 5, 7), 0.04),)),
    "windows": Facade(2.2, (FacadeShape((0.2, 0.26, 0.8, 0.62), _GLASS_COLOR, corner_radius=0.06),)),
    "saloon": Facade(2.2, (FacadeShape((0.08, 0.2, 0.92, 0.66), _GLASS_COLOR, (0, 1, 2, 4, 5, 6), 0.05),)),
    "bridge": Facade(1.3, (FacadeShape((0.07, 0.18, 0.93, 0.58), _GLASS_COLOR),)),
    "ribbon": Facade(
        2.0, (FacadeShape((0, 0.22, 1, 0.66), _GLASS_COLOR), FacadeShape((0, 0.22, 0.04, 0.66), "#596068"))
    ),
    "glass": Facade(1.6, (FacadeShape((0.05, 0.1, 1, 0.9), "#2f4a5c"),)),
    "balconies": Facade(
        2.9,
        (
            FacadeShape((0.12, 0.12, 1, 0.88), "#7b828a"),
            FacadeShape((0.25, 0.14, 0.8, 0.6), _GLASS_COLOR),
            FacadeShape((0.08, 0.56, 1, 0.88), "#a9bcc7"),
        ),
    ),
    "gallery": Facade(3.6, (FacadeShape((0.06, 0.12, 0.94, 0.66), _SHADOW_COLOR, corner_radius=0.08),)),
    "louvres": Facade(
        2.6,
        tuple(FacadeShape((0.15, top, 0.85, top + 0.09), "#55585c", (1, 2, 5)) for top in (0.2, 0.36, 0.52)),
    ),
    "ribs": Facade(1.5, _RIBS),
    "container": Facade(
        1.525,
        (
            *_RIBS,
            FacadeShape((0, 0.35, 0.8, 0.62), "#8f8f8f", (2, 3, 4, 5)),
            FacadeShape((0, 0, 0.12, 1), "#606060", (0,)),
            _SEAM,
        ),
    ),
    "container-ends": Facade(2.5, (*_RIBS, FacadeShape((0, 0, 0.07, 1), "#404040"), _SEAM)),
}
_STRIP_INDICES = {name: index for index, name in enumerate(FACADES)}


def build_walls(
    lower_ring: ArrayLike,
    upper_ring: ArrayLike,
    facade: str,
    color: ArrayLike,
    *,
    story_count: int = 1,
    bay_m: float | None = None,
    closed: bool = True,
    is_dirty: bool = False,
) -> Mesh:
    """Build textured walls between two rings. A long wall holds a whole number of bays.

    Args:
        lower_ring: (N, 3) points at the bottom of the walls.
        upper_ring: (N, 3) points at the top.
        facade: A key of `FACADES`.
        color: Linear RGB.
        story_count: Number of vertical repeats of the facade.
        bay_m: Width of a bay. Defaults to the facade's.
        closed: Whether a wall joins the last point to the first.
        is_dirty: Whether to use the atlas with heavy dirt.
    """
    rings = np.linspace(np.asarray(lower_ring), np.asarray(upper_ring), story_count + 1)
    if closed:
        rings = np.concatenate([rings, rings[:, :1]], axis=1)
    edges = np.diff(rings[0], axis=0)
    lengths_m = np.linalg.norm(edges, axis=1)
    widths_in_bays = lengths_m / (bay_m or FACADES[facade].bay_m)
    is_long = widths_in_bays > 1.2
    corner_bays = np.append(0, widths_in_bays.cumsum())
    corner_bays = np.where(
        np.append(is_long, True) | np.append(True, is_long), corner_bays.round(), corner_bays
    )

    wall_ends = np.stack([rings[:, :-1], rings[:, 1:]], axis=2)  # (level, wall, end, xyz)
    # Measuring along the floor keeps windows upright in a wall whose ends are raked.
    distances_m = ((wall_ends - wall_ends[0, :, :1]) * normalize_vectors(edges)[:, None]).sum(axis=-1)
    fractions = np.where(is_long[:, None], distances_m / np.maximum(lengths_m, 1e-9)[:, None], (0, 1))
    bay_coordinates = corner_bays[:-1, None] + fractions * np.diff(corner_bays)[:, None]
    panels = np.stack([wall_ends[:-1], wall_ends[1:]], axis=2)
    return build_facade_panels(
        panels, np.stack([bay_coordinates[:-1], bay_coordinates[1:]], axis=2), facade, color, is_dirty
    )


def build_facade_panels(
    panels: ArrayLike, bay_coordinates: ArrayLike, facade: str, color: ArrayLike, is_dirty: bool = False
) -> Mesh:
    """Build textured quads that are each one story high.

    Args:
        panels: (..., 2, 2, 3) corners, lower edge first.
        bay_coordinates: Position of each corner along the facade's strip, in bays.
        facade: A key of `FACADES`.
        color: Linear RGB that broadcasts to the corners.
        is_dirty: Whether to use the atlas with heavy dirt.
    """
    corners = np.asarray(panels)
    margin = 0.5 / _BAY_PX  # Prevents texture bleeding from the adjacent strip.
    uvs = np.empty((*corners.shape[:-1], 2))
    uvs[..., 0] = np.asarray(bay_coordinates) / _BAY_COUNT
    uvs[..., 1] = 1 - (_STRIP_INDICES[facade] + np.array([[1 - margin], [margin]])) / len(FACADES)
    return build_loft(corners, color, uvs=uvs, texture=_render_atlas(is_dirty))


@cache
def _render_atlas(is_dirty: bool) -> np.ndarray:
    oversampling = 3
    bay_px = _BAY_PX * oversampling
    image = Image.new("RGB", (_BAY_COUNT * bay_px, len(FACADES) * bay_px), "white")
    draw = ImageDraw.Draw(image)
    for strip_index, facade in enumerate(FACADES.values()):
        for shape in facade.shapes:
            for bay_index in shape.bay_indices:
                cell_offset = (bay_index, strip_index, bay_index, strip_index)
                box_xyxy_px = np.add(shape.box_xyxy, cell_offset) * bay_px - (0, 0, 1, 1)
                pane_color = _PANE_COLORS[(3 * bay_index + strip_index) % len(_PANE_COLORS)]
                fill = pane_color if shape.fill == _GLASS_COLOR else shape.fill
                draw.rounded_rectangle(box_xyxy_px.round().tolist(), int(shape.corner_radius * bay_px), fill)
    pixels = np.asarray(image.reduce(oversampling).convert("RGBA"), np.float32)
    pixels[..., :3] *= 1 - _compute_dirt_map(*pixels.shape[:2]) * (1 if is_dirty else 0.15)
    texture = pixels.astype(np.uint8)
    texture.flags.writeable = False
    return texture


def _compute_dirt_map(height_px: int, width_px: int) -> np.ndarray:
    """Return the (H, W, 3) fraction of each channel lost to rust streaks, plate seams and floor dirt."""
    rng = np.random.default_rng(0)
    strength, streak_lengths = rng.random((2, len(FACADES), width_px)).repeat(_BAY_PX, axis=1)
    row_fractions = (np.arange(height_px) % _BAY_PX / _BAY_PX)[:, None]
    rust_streaks = (
        strength**16 * np.clip(1 - row_fractions / (0.2 + streak_lengths), 0, 1)
        + row_fractions**10 * streak_lengths
    )
    plate_shades = rng.random((len(FACADES), _BAY_COUNT)).repeat(_BAY_PX, axis=0).repeat(_BAY_PX, axis=1)
    soot = 0.04 * plate_shades + 0.12 * (row_fractions == 0)
    return rust_streaks[..., None] * (0.14, 0.22, 0.3) + soot[..., None]
