"""A floor for open boats. The sea is one continuous surface, so it would otherwise show inside the hull."""

import numpy as np
import scipy

from blender_scenes.mesh import Mesh, compute_area_vectors
from blender_scenes.models.height_maps import HeightMaps
from blender_scenes.models.slicing import compute_cross_section
from blender_scenes.models.surface_samples import SurfaceSamples

_FLOOR_HEIGHT_FRACTION = 0.003  # of the ship's length, above the waterline


def build_floor(mesh: Mesh, points: np.ndarray) -> Mesh | None:
    """Return a floor just above z = 0 in the bilge's color, or None if no sea is visible inside the hull.

    Args:
        mesh: A normalized ship.
        points: (N, 3) samples of its surface.
    """
    # Sampling by horizontal area makes it unlikely that a deck is missed.
    horizontal_areas = np.abs(compute_area_vectors(mesh.corners)[:, 2])
    samples = SurfaceSamples.from_face_weights(mesh, horizontal_areas, len(points))
    sample_points = samples.compute_points()
    height_maps = HeightMaps.from_points(np.concatenate([points, sample_points]), 64, 20)
    length = height_maps.extents[0]
    floor_z = _FLOOR_HEIGHT_FRACTION * length
    has_bottom = scipy.ndimage.binary_fill_holes(height_maps.bottom < floor_z)
    is_flooded = (
        scipy.ndimage.binary_erosion(has_bottom)
        & scipy.ndimage.binary_fill_holes(height_maps.top >= floor_z)
        & (height_maps.top < floor_z / 2)
    )
    is_bilge = is_flooded[height_maps.compute_cell_indices(sample_points)]
    if not is_bilge.any():
        return None
    segments = compute_cross_section(mesh, floor_z)
    if len(segments) < 3:
        return None

    # Short edges make the triangulation follow the outline, so no triangle spans the gap between two hulls.
    step_counts = np.ceil(np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) / length * 100).astype(int)
    segment_points = [
        np.linspace(start, end, count + 1) for (start, end), count in zip(segments, step_counts, strict=True)
    ]
    vertices = np.unique(np.concatenate(segment_points), axis=0)
    triangles = scipy.spatial.Delaunay(vertices[:, :2], qhull_options="QJ").simplices
    triangles = triangles[has_bottom[height_maps.compute_cell_indices(vertices[triangles].mean(axis=1))]]
    bilge_samples = SurfaceSamples(
        mesh, samples.face_indices[is_bilge], samples.barycentric_weights[is_bilge]
    )
    return Mesh.from_triangles(vertices, triangles, np.median(bilge_samples.compute_colors(), axis=0))
