"""Scores that tell from a model's shape whether it is upright, and which end is its bow."""

import numpy as np
import scipy

from blender_scenes.models.height_maps import HeightMaps, compute_bin_indices, compute_cell_min_max
from blender_scenes.models.hull_measurements import HullMeasurements, measure_hull

_STATION_COUNT = 48


def score_axis_assignment(height_maps: HeightMaps, y_symmetry: float, z_symmetry: float) -> float:
    """Score the hypothesis that X is the length, Y the beam and Z the height. The signs do not matter.

    Args:
        y_symmetry: Mirror symmetry, from 0 to 1, about a plane normal to Y.
        z_symmetry: The same about a plane normal to Z.
    """
    # A ship is symmetric only from side to side, and is longer than it is wide or high.
    length, width, height = height_maps.extents
    elongation = np.clip(np.log(length / width), -1, 0.7) + np.clip(np.log(1.3 * length / height), -1.5, 0)
    return 4 * y_symmetry - z_symmetry + 1.5 * elongation


def score_uprightness(height_maps: HeightMaps) -> float:
    """Return a score that is positive if the model is upright, and changes sign if it is inverted."""
    length, width, height = height_maps.extents
    top = _fill_transverse_depressions(height_maps.top)
    inverted_bottom = _fill_transverse_depressions(-height_maps.bottom)
    top_roughness = _compute_roughness(top)
    bottom_roughness = _compute_roughness(inverted_bottom)
    hull_roughness = 0.007 * length  # what the curves of a plain hull produce
    roughness_cue = (top_roughness - bottom_roughness) / (top_roughness + bottom_roughness + hull_roughness)

    # Masts and funnels extend far above the centroid of a ship.
    centroid_cue = 1 - 2 * (np.nanmean(top - inverted_bottom) / 2 - height_maps.min_xyz[2]) / height

    # A plain hull is smooth on both sides, but its deck is flat across while its bottom is convex.
    smoothness = np.exp(-max(top_roughness, bottom_roughness) / hull_roughness)
    top_convexity = _compute_convexity(top)
    bottom_convexity = _compute_convexity(inverted_bottom)
    total_convexity = abs(top_convexity) + abs(bottom_convexity) + 0.05 * width
    convexity_cue = (bottom_convexity - top_convexity) / total_convexity

    # Without a superstructure, a hull that is open on one side is an open boat, not a ship with no bottom.
    top_depression = _compute_depression_depth(height_maps.top)
    bottom_depression = _compute_depression_depth(-height_maps.bottom)
    relative_depression = (top_depression - bottom_depression) / height
    opening_cue = np.clip(4 * relative_depression, -1, 1) * max(0, 1 - abs(centroid_cue) / 0.3)
    return float(
        1.8 * roughness_cue
        + (1 - smoothness) * centroid_cue
        + 1.7 * smoothness * convexity_cue
        + 2 * opening_cue
    )


def compute_bow_cues(points: np.ndarray) -> dict[str, float]:
    """Return named scores that are positive if the bow of the upright (N, 3) `points` is toward +X."""
    hull = measure_hull(points)
    positive_end = _score_end_as_bow(points, hull)
    negative_end = _score_end_as_bow(points * [-1, 1, 1], hull)
    return {name: positive_end[name] - negative_end[name] for name in positive_end}


def _fill_depressions(heights: np.ndarray) -> np.ndarray:
    """Raise each cell to the lower of the maxima before and after it in its column."""
    finite = np.nan_to_num(heights, nan=-np.inf)
    filled = np.minimum(np.maximum.accumulate(finite), np.maximum.accumulate(finite[::-1])[::-1])
    return np.where(np.isnan(heights), np.nan, filled)


def _fill_transverse_depressions(heights: np.ndarray) -> np.ndarray:
    """Fill along Y, which closes an open boat, a hull with no bottom and a catamaran's tunnel."""
    return _fill_depressions(heights.T).T


def _compute_depression_depth(heights: np.ndarray) -> float:
    """Return the mean depth of the depressions that are closed along both X and Y."""
    filled = np.minimum(_fill_depressions(heights), _fill_transverse_depressions(heights))
    return float(np.nanmean(filled - heights))


def _compute_roughness(heights: np.ndarray) -> float:
    """Return the variation in height along X that one rise and one fall do not explain."""
    depression_depth = np.nanmean(_fill_depressions(heights) - heights)
    # Cells on the outline contain the hull's sides, which would count as steps.
    interior = np.where(scipy.ndimage.binary_erosion(np.isfinite(heights)), heights, np.nan)
    curvature = np.nan_to_num(np.abs(np.diff(interior, 2, axis=0)))[2:-2].mean()
    return float(depression_depth + curvature)


def _compute_convexity(heights: np.ndarray) -> float:
    """Return the mean height of the middle of a transverse section above its two ends."""
    sections = (row[np.isfinite(row)] for row in heights)
    cambers = [
        section[len(section) // 4 : -(len(section) // 4)].mean() - (section[0] + section[-1]) / 2
        for section in sections
        if len(section) >= 4
    ]
    return float(np.mean(cambers)) if cambers else 0.0


def _score_end_as_bow(points: np.ndarray, hull: HullMeasurements) -> dict[str, float]:
    """Return named scores that are higher if the end toward +X resembles a bow."""
    z = points[:, 2]
    body_points = points[(z >= hull.bottom_z) & (z <= hull.deck_z)]
    min_x = body_points[:, 0].min()
    length = max(np.ptp(body_points[:, 0]), 1e-9)

    def compute_profile(selected_points: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the minimum and maximum coordinate at each station, starting at the +X end."""
        stations = compute_bin_indices(selected_points[:, 0], min_x, length, _STATION_COUNT)
        return compute_cell_min_max(_STATION_COUNT - 1 - stations, selected_points[:, axis], _STATION_COUNT)

    min_y, max_y = compute_profile(body_points, 1)
    breadths = np.maximum.accumulate(np.nan_to_num(max_y - min_y))[: _STATION_COUNT // 2] / hull.beam
    station_weights = np.exp(-np.arange(len(breadths)) / 6)
    breadth_steps = np.diff(breadths, prepend=0)

    keel_z, sheer_z = compute_profile(points[z <= hull.deck_z + 0.8 * hull.depth], 2)
    keel_z = np.nan_to_num(keel_z[: _STATION_COUNT // 5], nan=hull.deck_z).clip(max=hull.deck_z)
    # A rudder or a propeller extends downward again aft of where the bottom rises.
    aperture_height = np.minimum(
        keel_z - np.minimum.accumulate(keel_z), keel_z - np.minimum.accumulate(keel_z[::-1])[::-1]
    ).max()
    # Outboard motors, twin screws and a RIB's tubes extend further aft than the center of the stern.
    centerline_x = body_points[np.abs(body_points[:, 1] - hull.centerline_y) < 0.02 * hull.beam, 0]
    notch_fraction = (min_x + length - centerline_x.max(initial=min_x)) / length
    notch_penalty = 0.8 if 0.03 < notch_fraction < 0.15 else 0.0
    return {
        "without stern gear": float(-1.5 * min(aperture_height / hull.depth, 0.4) - notch_penalty),
        "finer": float(-6 * breadths @ station_weights / station_weights.sum()),
        "without a transom": float(-2 * (breadth_steps[:-1] + breadth_steps[1:]).max()),
        "higher": float(0.3 * (np.nanmedian(sheer_z[:5]) - hull.deck_z) / hull.depth),
    }
