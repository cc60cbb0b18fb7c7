"""Separation of overlapping coplanar faces, which cause z-fighting and shadow each other."""

from dataclasses import replace

import numpy as np

from blender_scenes.mesh import Mesh, compute_area_vectors, normalize_vectors

_OFFSET_FRACTION = 1e-4  # Of the model's size: invisible, but enough for single-precision rays.
_MIN_FACE_SIZE_FRACTION = 1e-3  # Smaller faces never fill a pixel, and are most of a dense model.
_MAX_BASE_FACES_PER_PLANE = 48
# Barycentric weights of the point that is tested for overlap. It is off center, so that it does not lie on
# the other diagonal of a duplicated quad.
_TEST_POINT_WEIGHTS = np.array([0.41, 0.32, 0.27])
_REFERENCE_DIRECTION = np.array([0.53, 0.31, 0.79])  # Selects a side of a plane; no common face is parallel.


def separate_coplanar_faces(mesh: Mesh) -> Mesh:
    """Offset each triangle that overlaps a larger coplanar one along its normal.

    Back-to-back faces become the two sides of a thin plate.
    """
    model_size = float(np.ptp(mesh.vertices, axis=0).max())
    offset = _OFFSET_FRACTION * model_size
    areas = np.linalg.norm(compute_area_vectors(mesh.corners), axis=1)
    face_indices = np.flatnonzero(areas > (_MIN_FACE_SIZE_FRACTION * model_size) ** 2 / 2)
    corners = mesh.vertices[mesh.triangles[face_indices]].astype(np.float64)
    normals = normalize_vectors(compute_area_vectors(corners))
    plane_normals = normals * np.sign(normals @ _REFERENCE_DIRECTION)[:, None]
    test_points = _TEST_POINT_WEIGHTS @ corners
    plane_distances = np.sum(plane_normals * test_points, axis=1)
    plane_cells = np.column_stack([plane_normals * 100, plane_distances / offset]).round().astype(np.int64)
    plane_ids = np.unique(plane_cells @ [1, 1 << 8, 1 << 16, 1 << 24], return_inverse=True)[1]

    # In each plane, every face is tested against the larger ones, largest first.
    order = np.lexsort((-areas[face_indices], plane_ids))
    plane_starts = np.searchsorted(plane_ids[order], plane_ids[order])
    ranks = np.arange(len(order)) - plane_starts
    layers = np.zeros(len(order), np.int32)
    remaining = np.arange(len(order))
    for rank in range(_MAX_BASE_FACES_PER_PLANE):
        remaining = remaining[ranks[remaining] > rank]
        top_faces = order[remaining]
        base_faces = order[plane_starts[remaining] + rank]
        overlaps = _find_points_in_triangles(test_points[top_faces], corners[base_faces], normals[base_faces])
        top_faces = top_faces[overlaps]
        base_faces = base_faces[overlaps]
        is_same_side = np.sum(normals[top_faces] * normals[base_faces], axis=1) > 0
        layers[top_faces] = np.maximum(layers[top_faces], layers[base_faces] * is_same_side + 1)

    moved_faces = np.flatnonzero(layers)
    displacements = normals[moved_faces] * layers[moved_faces, None].clip(max=4) * offset
    new_vertices = (corners[moved_faces] + displacements[:, None]).reshape(-1, 3).astype(np.float32)
    triangles = mesh.triangles.copy()
    triangles[face_indices[moved_faces]] = len(mesh.vertices) + np.arange(len(new_vertices)).reshape(-1, 3)
    return replace(mesh, vertices=np.concatenate([mesh.vertices, new_vertices]), triangles=triangles)


def _find_points_in_triangles(points: np.ndarray, corners: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return each index i for which `points[i]` is inside the triangle `corners[i]`."""
    indices = np.arange(len(points))
    for start, end in ((0, 1), (1, 2), (2, 0)):
        origins = corners[indices, start]
        cross_products = np.cross(corners[indices, end] - origins, points[indices] - origins)
        indices = indices[np.einsum("nx,nx->n", cross_products, normals[indices]) > 0]
    return indices
