"""Estimation of the line that bounds the water from above: the horizon, or the far shore."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from synthgen.media.image_ops import blur_image

_CANDIDATE_SLOPES = np.tan(np.radians(np.arange(-25, 25.1, 0.5)))
_MIN_INLIER_FRACTION = 0.15
_MIN_RELATIVE_EDGE_STRENGTH = 0.45


@dataclass(frozen=True)
class Horizon:
    """The line y = left_px + slope * x, where the image's top left corner is (0, 0)."""

    left_px: float
    slope: float

    def compute_y(self, x_px: ArrayLike) -> np.ndarray:
        """Return the line's y at each `x_px`."""
        return self.left_px + self.slope * np.asarray(x_px)

    def compute_offset_map(self, height: int, width: int) -> np.ndarray:
        """Return the (H, W) float32 vertical distance of each pixel center from the line, positive below."""
        return (np.arange(height)[:, None] + 0.5 - self.compute_y(np.arange(width) + 0.5)).astype(np.float32)

    def scale_axes(self, scale_x: float, scale_y: float) -> "Horizon":
        """Return the same line in an image that is resized by `scale_x` and `scale_y`."""
        return Horizon(self.left_px * scale_y, self.slope * scale_y / scale_x)


def fit_upper_edge(water_probability: np.ndarray) -> tuple[Horizon, np.ndarray] | None:
    """Fit a line to the upper boundary of the water in a coarse (H, W) probability map.

    Water above a candidate line is penalized, but water that ends below it is not, since land may occlude it.

    Returns:
        The line and a (W,) bool array of its inlier columns, or None if there are too few inliers.
    """
    width = water_probability.shape[1]
    is_water = water_probability > 0.5
    columns = np.flatnonzero(is_water.any(axis=0) & ~is_water[0])
    if not len(columns):
        return None
    first_rows = is_water[:, columns].argmax(axis=0)
    inside = water_probability[first_rows, columns]
    outside = water_probability[first_rows - 1, columns]
    boundary_y = first_rows + 0.5 - (inside - 0.5) / (inside - outside)
    intercepts = boundary_y - _CANDIDATE_SLOPES[:, None] * (columns + 0.5)
    # Indexed by slope, by the column that the line passes through, and by the column that is compared.
    residuals = intercepts[:, None, :] - intercepts[:, :, None]
    support = np.exp(-((residuals / 0.6) ** 2)).sum(axis=2) - 1.5 * (-residuals - 0.7).clip(0, 1).sum(axis=2)
    scores = support / width - 0.8 * np.abs(_CANDIDATE_SLOPES)[:, None]
    slope_index, column_index = np.unravel_index(scores.argmax(), scores.shape)
    slope = _CANDIDATE_SLOPES[slope_index]
    is_inlier = np.zeros(width, bool)
    is_inlier[columns] = np.abs(residuals[slope_index, column_index]) < 1
    # A short, steep line is more likely the edge of a beach.
    if is_inlier.mean() < _MIN_INLIER_FRACTION + 1.5 * abs(slope):
        return None
    return Horizon(float(intercepts[slope_index, column_index]), float(slope)), is_inlier


def refine_horizon(coarse: Horizon, image: np.ndarray, x_px: np.ndarray, search_radius_px: float) -> Horizon:
    """Align `coarse` with a straight image edge within `search_radius_px`, sampled at the columns `x_px`.

    Of several strong edges the lowest is used, since a low shore's skyline is stronger than its waterline.
    """
    blurred = blur_image(np.sqrt(image, dtype=np.float32), 2, 0.7)
    gradient = np.linalg.norm(cv2.Sobel(blurred, -1, 0, 1, ksize=1), axis=2)
    shifts_px = np.arange(-search_radius_px, search_radius_px + 0.1, 0.5, dtype=np.float32)
    tilts = np.linspace(-1, 1, 41) * 1.5 * search_radius_px / max(np.ptp(x_px), image.shape[1] / 2)
    map_x = np.tile(x_px.astype(np.float32), (len(shifts_px), 1))

    def compute_edge_strengths(tilt: float) -> np.ndarray:
        map_y = coarse.compute_y(x_px) + tilt * (x_px - x_px.mean()) + shifts_px[:, None] - 0.5
        samples = cv2.remap(
            gradient, map_x, map_y.astype(np.float32), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        return np.sqrt(samples).mean(axis=1) ** 2  # Favors a long, faint edge over a short, strong one.

    def score_tilt(tilt: float) -> float:
        return compute_edge_strengths(tilt).max() * (1 - 2 * abs(tilt + coarse.slope) ** 2)

    tilt = max(tilts, key=score_tilt)
    strengths = compute_edge_strengths(tilt)
    prominences = strengths - np.percentile(strengths, 30)
    is_peak = (strengths >= np.roll(strengths, 1)) & (strengths >= np.roll(strengths, -1))
    is_strong = prominences >= _MIN_RELATIVE_EDGE_STRENGTH * prominences.max()
    shift_px = shifts_px[np.flatnonzero(is_peak & is_strong)[-1]]
    return Horizon(float(coarse.left_px + shift_px - tilt * x_px.mean()), float(coarse.slope + tilt))
