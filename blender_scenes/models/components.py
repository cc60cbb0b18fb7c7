"""Connected components and smoothing groups of a mesh, independent of the objects in its file."""

import numpy as np
import scipy

from blender_scenes.mesh import Mesh, compute_area_vectors, normalize_vectors

_CREASE_COSINE = np.cos(np.radians(35))
_WELD_GRID_SIZE = 1 << 20  # Cells across the model. Three cell indices fit in one 64-bit key.


def label_connected_components(mesh: Mesh) -> np.ndarray:
    """Return (T,) labels from 0, equal for triangles that are connected through coincident vertices."""
    triangles = _weld_vertices(mesh)
    labels = _label_graph_components(triangles[:, :2].ravel(), triangles[:, 1:].ravel(), triangles.max() + 1)
    return np.unique(labels[triangles[:, 0]], return_inverse=True)[1]


def label_smooth_groups(mesh: Mesh) -> np.ndarray:
    """Return (T,) labels from 0, equal for triangles that are connected through edges without a crease."""
    starts = _weld_vertices(mesh)
    ends = np.roll(starts, 1, axis=1)
    edge_keys = (np.minimum(starts, ends) << 32 | np.maximum(starts, ends)).ravel()
    order = np.argsort(edge_keys, kind="stable")
    shared_edges = np.flatnonzero(np.diff(edge_keys[order]) == 0)
    first_faces = order[shared_edges] // 3
    second_faces = order[shared_edges + 1] // 3
    normals = normalize_vectors(compute_area_vectors(mesh.corners))
    is_smooth = np.abs(np.einsum("nx,nx->n", normals[first_faces], normals[second_faces])) > _CREASE_COSINE
    return _label_graph_components(first_faces[is_smooth], second_faces[is_smooth], len(starts))


def compute_group_bounds(corners: np.ndarray, group_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and maximum coordinates of each group of triangles, each (G, 3).

    Args:
        corners: (T, 3, 3) triangle corners.
        group_ids: (T,) consecutive labels from 0.
    """
    order = np.argsort(group_ids, kind="stable")
    starts = 3 * np.searchsorted(group_ids[order], np.arange(group_ids.max() + 1))
    points = corners[order].reshape(-1, 3)
    return np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)


def _weld_vertices(mesh: Mesh) -> np.ndarray:
    """Return (T, 3) vertex indices in which coincident vertices have the same index."""
    offsets = mesh.vertices.astype(np.float64) - mesh.vertices.min(axis=0)
    cells = np.rint(offsets / offsets.max() * _WELD_GRID_SIZE).astype(np.int64)
    return np.unique(cells @ [1 << 42, 1 << 21, 1], return_inverse=True)[1][mesh.triangles]


def _label_graph_components(starts: np.ndarray, ends: np.ndarray, node_count: int) -> np.ndarray:
    adjacency = scipy.sparse.coo_matrix((np.ones(len(starts)), (starts, ends)), (node_count, node_count))
    return scipy.sparse.csgraph.connected_components(adjacency, directed=False)[1]
