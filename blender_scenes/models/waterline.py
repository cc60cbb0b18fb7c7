"""Estimation of an upright model's waterline."""

import numpy as np
import scipy

from blender_scenes.mesh import Mesh, compute_area_vectors
from blender_scenes.models.height_maps import HeightMaps, compute_bin_indices
from blender_scenes.models.hull_measurements import HullMeasurements
from blender_scenes.models.overrides import Estimate
from blender_scenes.models.surface_samples import SurfaceSamples
from blender_scenes.models.type_priors import ShipTypePrior

_MAX_DEPTH_BEAM_RATIO = 0.72  # Any higher part of the side is superstructure or cargo.
_MAX_DRAUGHT_LENGTH_RATIO = 0.1
_PAINT_LEVEL_COUNT = 48


def estimate_waterline(
    mesh: Mesh, points: np.ndarray, hull: HullMeasurements, prior: ShipTypePrior
) -> Estimate[float]:
    """Estimate the z of the waterline, from the most reliable evidence that the model has.

    Args:
        mesh: An upright model along X, in its file's units and with its file's origin.
        points: (N, 3) samples of its surface.
    """
    typical_draught = prior.draught_fraction * hull.depth
    if prior.name not in ("buoy", "submarine"):
        typical_draught = min(
            typical_draught,
            prior.draught_fraction * _MAX_DEPTH_BEAM_RATIO * hull.beam,
            _MAX_DRAUGHT_LENGTH_RATIO * hull.length,
        )
    max_draught = min(1.7 * typical_draught, 0.8 * hull.depth)
    height_maps = HeightMaps.from_points(points)
    is_waterline_model = _is_waterline_model(height_maps, hull)
    min_draught = (0.05 if is_waterline_model else 0.3) * typical_draught
    if min_draught < -hull.bottom_z < max_draught:
        return Estimate(0.0, "the file's origin is at a plausible waterline")
    floor_draught = _find_floor_z(height_maps, hull) - hull.bottom_z - 0.03 * hull.depth
    paint_draught = 0.9 * _measure_antifouling_height(mesh, hull)
    if 0.3 * typical_draught < paint_draught < min(max_draught, floor_draught, 1.4 * typical_draught):
        return Estimate(hull.bottom_z + paint_draught, "just below the top of the red bottom paint")
    if is_waterline_model:
        return Estimate(hull.bottom_z + 0.05 * typical_draught, "the hull is cut off flat, as at a waterline")
    if 0.5 * typical_draught < floor_draught < typical_draught:
        return Estimate(hull.bottom_z + floor_draught, "just below the floor of the open hull")
    reason = f"{typical_draught / hull.depth:.0%} of the hull's depth"
    if hull.bottom_z - height_maps.min_xyz[2] > 0.15 * hull.depth:
        reason += ", with a keel or dome below it"
    return Estimate(hull.bottom_z + typical_draught, reason)


def _is_waterline_model(height_maps: HeightMaps, hull: HullMeasurements) -> bool:
    """Return whether the hull is modeled only above the waterline."""
    # A real bottom narrows downward. A cut one is missing, or is as large as a higher section and has a bow.
    if height_maps.min_xyz[2] < hull.bottom_z - 0.03 * hull.depth:
        return False
    bottom_coefficient = hull.compute_waterplane_coefficient(hull.bottom_z)
    upper_coefficient = hull.compute_waterplane_coefficient(hull.bottom_z + 0.35 * hull.depth)
    center_column = height_maps.bottom.shape[1] // 2
    keel_z = np.fmin(height_maps.bottom[:, center_column - 1], height_maps.bottom[:, center_column])
    keel_heights = keel_z - hull.bottom_z
    # A catamaran has no bottom on its centerline either, but it also has no stem there.
    is_open = (keel_heights > 0.5 * hull.depth).mean() > 0.6 and (keel_heights < 0.1 * hull.depth).any()
    return bool(is_open or 0.9 * upper_coefficient < bottom_coefficient < 0.96)


def _find_floor_z(height_maps: HeightMaps, hull: HullMeasurements) -> float:
    """Return the z of the lowest surface that is visible from above, inside the hull's outline."""
    interior_z = height_maps.top[scipy.ndimage.binary_erosion(np.isfinite(height_maps.top), iterations=2)]
    return float(np.quantile(interior_z, 0.05)) if len(interior_z) else hull.deck_z


def _measure_antifouling_height(mesh: Mesh, hull: HullMeasurements) -> float:
    """Return the height above the bottom at which the sides change from red to another color, or 0."""
    is_below_deck = mesh.vertices[:, 2][mesh.triangles].min(axis=1) < hull.deck_z
    lateral_areas = np.abs(compute_area_vectors(mesh.corners)[:, 1]) * is_below_deck
    samples = SurfaceSamples.from_face_weights(mesh, lateral_areas, 10_000)
    heights = samples.compute_points()[:, 2] - hull.bottom_z
    is_on_hull = (heights > 0) & (heights < hull.depth)
    red, green, blue = samples.compute_colors()[is_on_hull].T
    is_red = (red > 2.5 * np.maximum(green, blue)) & (red > 0.03)
    levels = compute_bin_indices(heights[is_on_hull], 0, hull.depth, _PAINT_LEVEL_COUNT)
    sample_counts = np.bincount(levels, minlength=_PAINT_LEVEL_COUNT).clip(1)
    red_fractions = np.bincount(levels, is_red, _PAINT_LEVEL_COUNT) / sample_counts
    boundary = int(np.cumsum(red_fractions - 0.4).argmax()) + 1
    is_distinct = (
        boundary < _PAINT_LEVEL_COUNT
        and red_fractions[:boundary].mean() > 0.6
        and red_fractions[boundary:].mean() < 0.25
    )
    return hull.depth * boundary / _PAINT_LEVEL_COUNT if is_distinct else 0.0
