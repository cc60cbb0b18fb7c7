"""Sampling of a background crop and a translation of the ships that together put the ships on water.

The background is rotated so that its horizon is parallel to the source frame's, and on or above it. The ships
are translated by whole pixels, so their masks stay exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from adapt.background_analysis.horizon import Horizon
from adapt.compositing.backgrounds import Background
from adapt.compositing.cutouts import Cutout, estimate_waterline
from synthgen.dataset.rle import BoxMask, compute_enclosing_window
from synthgen.media.image_ops import blur_image

_CANDIDATE_COUNT = 300
_WATERLINE_POINT_COUNT = 16
_MAX_CROP_FACTOR = 1.8
_MAX_HORIZON_RISE_FRACTION = 0.15
"""How far the new horizon may lie above the old one, as for a higher camera, in frame heights."""


@dataclass(frozen=True, eq=False)
class CompositePlacement:
    """The geometry of one composite.

    Attributes:
        background: The real image.
        frame_to_background: (2, 3) affine transform from output frame to background coordinates.
        zoom: Frame pixels per background pixel.
        horizon: The background's horizon in the output frame.
        shift_xy: The translation of all ships, in pixels.
        placed_cutouts: The cutouts that are on water. The others are not pasted.
    """

    background: Background
    frame_to_background: np.ndarray
    zoom: float
    horizon: Horizon
    shift_xy: tuple[int, int]
    placed_cutouts: tuple[Cutout, ...]

    def warp_background(self, pixels: np.ndarray, width: int, height: int) -> np.ndarray:
        """Warp the background's image, or a bool mask of it at any resolution, into the output frame."""
        matrix = self.frame_to_background * np.divide(pixels.shape[1::-1], self.background.size_wh)[:, None]
        matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5  # OpenCV's origin is the first pixel's center.
        is_mask = pixels.dtype == bool
        if is_mask:
            pixels = pixels * np.uint8(255)
        elif self.zoom < 0.8:
            pixels = blur_image(pixels, 0.4 * (1 / self.zoom**2 - 1) ** 0.5)  # Anti-aliasing.
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if is_mask else cv2.INTER_CUBIC)
        warped = cv2.warpAffine(pixels, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return warped > 127 if is_mask else warped


def sample_placement(
    cutouts: Sequence[Cutout],
    horizon: Horizon,
    size_wh: tuple[int, int],
    background: Background,
    rng: np.random.Generator,
    move_ships: bool = True,
) -> CompositePlacement | None:
    """Sample many placements, and return the one with the most cutouts on water, then the least cropping.

    Args:
        cutouts: The ships of the source frame.
        horizon: The source frame's horizon.
        size_wh: The size of the source frame, and of the output frame.
        background: The real image.
        rng: The source of all random choices.
        move_ships: Allow a translation of the ships.

    Returns:
        None if no sampled crop lies within the background.
    """
    width, height = size_wh
    shifts_xy = _sample_shifts(cutouts if move_ships else [], rng)
    crop_factors = _MAX_CROP_FACTOR ** np.sort(rng.random(_CANDIDATE_COUNT))
    zooms = crop_factors * np.divide(size_wh, background.size_wh).max()
    waterlines_xy = [
        np.hstack([_compute_waterline_points(ship.box_mask, horizon) for ship in cutout.instances])
        for cutout in cutouts
    ]
    min_waterline_offset = min((np.max(y - horizon.compute_y(x)) for x, y in waterlines_xy), default=0)
    # The background's horizon may be wrong by one or two of its pixels.
    min_rises = 1 + 1.5 * zooms + max(-min_waterline_offset, 0)
    rises = min_rises + _MAX_HORIZON_RISE_FRACTION * height * rng.random(_CANDIDATE_COUNT) ** 4
    horizon_center_y = horizon.compute_y(width / 2 - shifts_xy[:, 0]) + shifts_xy[:, 1] - rises
    matrices = _sample_affine_matrices(horizon_center_y, horizon.slope, zooms, width, background, rng)

    corners_xy = matrices @ np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    is_in_bounds = ((corners_xy >= 0) & (corners_xy <= np.array(background.size_wh)[:, None])).all(
        axis=(1, 2)
    )
    open_water_mask = background.analysis.water_mask & ~background.analysis.ship_mask
    is_on_water = np.zeros((len(cutouts), _CANDIDATE_COUNT), bool)
    for index, points_xy in enumerate(waterlines_xy):
        frame_xy = np.minimum(points_xy + shifts_xy[..., None], np.array(size_wh)[:, None])
        background_xy = matrices[..., :2] @ frame_xy + matrices[..., 2:]
        is_on_water[index] = _is_on_water(background_xy, background, open_water_mask)
    best_index = np.argmax(is_in_bounds * (1 + is_on_water.sum(axis=0)))
    if not is_in_bounds[best_index]:
        return None
    return CompositePlacement(
        background,
        matrices[best_index],
        float(zooms[best_index]),
        Horizon(float(horizon_center_y[best_index] - horizon.slope * width / 2), horizon.slope),
        (int(shifts_xy[best_index, 0]), int(shifts_xy[best_index, 1])),
        tuple(cutouts[index] for index in np.flatnonzero(is_on_water[:, best_index])),
    )


def compute_margins(cutouts: Sequence[Cutout]) -> np.ndarray:
    """Return the distances in pixels from `cutouts` to the frame's edges: [[left, top], [right, bottom]]."""
    rows, columns = compute_enclosing_window(cutout.box_mask for cutout in cutouts)
    height, width = cutouts[0].box_mask.frame_shape
    return np.array([[columns.start, rows.start], [width - columns.stop, height - rows.stop]])


def _sample_shifts(cutouts: Sequence[Cutout], rng: np.random.Generator) -> np.ndarray:
    if not cutouts:
        return np.zeros((_CANDIDATE_COUNT, 2), int)
    margins = compute_margins(cutouts)
    margins *= margins.all(axis=0)  # A ship that the frame's edge truncates must stay against that edge.
    return rng.integers(-margins[0], margins[1], (_CANDIDATE_COUNT, 2), endpoint=True)


def _compute_waterline_points(mask: BoxMask, horizon: Horizon) -> np.ndarray:
    """Return the (2, N) x and y of points on a ship's waterline, and on a parallel line in front of it."""
    columns, waterline_y = estimate_waterline(mask, horizon)
    indices = np.linspace(0, len(columns) - 1, _WATERLINE_POINT_COUNT).astype(int)
    x = columns[indices] + 0.5
    y = waterline_y[indices]
    return np.hstack([[x, y], [x, y + 1 + 0.03 * len(columns)]])


def _sample_affine_matrices(
    horizon_center_y: np.ndarray,
    horizon_slope: float,
    zooms: np.ndarray,
    width: int,
    background: Background,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (N, 2, 3) transforms that map the frame's horizon onto the background's.

    Each has a random horizontal flip, and a random translation along the horizon.
    """
    count = len(zooms)
    background_horizon = background.analysis.horizon
    background_width = background.size_wh[0]
    scales_xy = np.stack([rng.choice([-1, 1], count), np.ones(count)], axis=1) / zooms[:, None]
    scaled_basis = _build_line_basis(background_horizon.slope) * scales_xy[:, None, :]
    linear = scaled_basis @ _build_line_basis(horizon_slope).T
    max_offsets_x = (background_width - width / zooms) / 2
    anchor_x = background_width / 2 + max_offsets_x * rng.uniform(-1, 1, count)
    anchors_xy = np.stack([anchor_x, background_horizon.compute_y(anchor_x)], axis=1)[..., None]
    centers_xy = np.stack([np.full(count, width / 2), horizon_center_y], axis=1)[..., None]
    return np.concatenate([linear, anchors_xy - linear @ centers_xy], axis=2)


def _build_line_basis(slope: float) -> np.ndarray:
    """Return the (2, 2) matrix whose columns are a line's unit tangent and downward unit normal."""
    return np.array([[1, -slope], [slope, 1]]) / np.hypot(1, slope)


def _is_on_water(points_xy: np.ndarray, background: Background, open_water_mask: np.ndarray) -> np.ndarray:
    """Return, for each candidate in the (N, 2, P) background coordinates, whether all points are on water."""
    mask_size_wh = np.array(open_water_mask.shape[::-1])[:, None]
    mask_xy = (points_xy * mask_size_wh / np.array(background.size_wh)[:, None]).astype(int)
    mask_xy = mask_xy.clip(0, mask_size_wh - 1)
    is_below_horizon = points_xy[:, 1] > background.analysis.horizon.compute_y(points_xy[:, 0])
    return (is_below_horizon & open_water_mask[mask_xy[:, 1], mask_xy[:, 0]]).all(axis=1)
