"""Intersection of a mesh with a horizontal plane."""

import numpy as np

from blender_scenes.mesh import Mesh, normalize_vectors

# A split triangle has five points: the corner that is alone on its side of the plane, the other two corners,
# and the intersections on the edges to those two. These are the three triangles that replace it.
_SUBTRIANGLES = np.array([[0, 3, 4], [3, 1, 2], [3, 2, 4]])


def compute_cross_section(mesh: Mesh, z: float) -> np.ndarray:
    """Return the (S, 2, 3) segments in which the surface intersects the plane at `z`."""
    crossing_faces, weights = _intersect_triangles(mesh, z, True)
    return weights[:, 3:] @ mesh.corners[crossing_faces]


def split_mesh_at_height(mesh: Mesh, z: float, face_mask: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """Split the triangles in the (T,) `face_mask` that cross the plane at `z`.

    Returns:
        The split mesh, and the index in `mesh` of the source of each of its triangles.
    """
    crossing_faces, weights = _intersect_triangles(mesh, z, face_mask)
    intact_faces = np.delete(np.arange(len(mesh.triangles)), crossing_faces)

    def interpolate_corners(values: np.ndarray) -> np.ndarray:
        return (weights @ values[crossing_faces])[:, _SUBTRIANGLES].reshape(-1, 3, values.shape[-1])

    new_vertices = (weights @ mesh.vertices[mesh.triangles[crossing_faces]]).reshape(-1, 3)
    new_triangles = len(mesh.vertices) + 5 * np.arange(len(crossing_faces))[:, None, None] + _SUBTRIANGLES
    source_indices = np.concatenate([intact_faces, crossing_faces.repeat(3)])
    split_mesh = Mesh(
        np.concatenate([mesh.vertices, new_vertices]),
        np.concatenate([mesh.triangles[intact_faces], new_triangles.reshape(-1, 3).astype(np.int32)]),
        np.concatenate([mesh.normals[intact_faces], normalize_vectors(interpolate_corners(mesh.normals))]),
        np.concatenate([mesh.colours[intact_faces], interpolate_corners(mesh.colours)]),
        np.concatenate([mesh.uvs[intact_faces], interpolate_corners(mesh.uvs)]),
        mesh.texture_ids[source_indices],
        mesh.textures,
    )
    return split_mesh, source_indices


def _intersect_triangles(mesh: Mesh, z: float, face_mask: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the C crossing triangles, and (C, 5, 3) barycentric weights of their points."""
    distances = mesh.vertices[:, 2][mesh.triangles] - np.float32(z)
    crossing_faces = np.flatnonzero(face_mask & (distances > 0).any(axis=1) & (distances < 0).any(axis=1))
    is_above = distances[crossing_faces] > 0
    isolated_corners = np.where(is_above.sum(axis=1) == 1, is_above.argmax(axis=1), is_above.argmin(axis=1))
    order = (isolated_corners[:, None] + np.arange(3)) % 3
    distances = np.take_along_axis(distances[crossing_faces], order, axis=1)
    edge_fractions = (distances[:, :1] / (distances[:, :1] - distances[:, 1:]))[..., None]
    corner_weights = np.eye(3, dtype=np.float32)[order]
    edge_weights = corner_weights[:, :1] * (1 - edge_fractions) + corner_weights[:, 1:] * edge_fractions
    return crossing_faces, np.concatenate([corner_weights, edge_weights], axis=1)
