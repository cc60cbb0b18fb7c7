"""Open surfaces through grids and rings of points."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.mesh import NO_TEXTURE, Mesh, normalize_vectors


def build_loft(
    grid: ArrayLike,
    color: ArrayLike,
    *,
    closed: bool = False,
    smooth: bool = False,
    uvs: ArrayLike | None = None,
    texture: np.ndarray | None = None,
) -> Mesh:
    """Build a quad surface through a grid of points, or through each grid of a stack.

    Normals point outward when rows ascend and columns run counterclockwise, seen from above.

    Args:
        grid: (..., rows, columns, 3) points.
        color: Linear RGB that broadcasts to the points.
        closed: Whether to join the last column to the first.
        smooth: Whether to average the normals at each vertex.
        uvs: Texture coordinates that broadcast to the points.
        texture: (H, W, 4) uint8 sRGB image.
    """
    points = np.asarray(grid, np.float32)
    grid_shape = points.shape[:-1]
    row_count, column_count = grid_shape[-2:]
    points = points.reshape(-1, 3)
    quads, triangles = _compute_grid_indices(
        len(points) // (row_count * column_count), row_count, column_count, closed
    )

    def broadcast_to_corners(values: ArrayLike, channel_count: int) -> np.ndarray:
        point_values = np.empty((*grid_shape, channel_count), np.float32)
        point_values[...] = values
        return point_values.reshape(-1, channel_count).take(triangles, axis=0)

    corners = points.take(quads, axis=0)
    quad_normals = compute_cross_product(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    if smooth:
        normal_sums = np.zeros_like(points)
        for corner_indices in quads.T:
            normal_sums[corner_indices] += quad_normals
        normals = normalize_vectors(normal_sums).take(triangles, axis=0)
    else:
        normals = normalize_vectors(quad_normals).repeat(6, axis=0).reshape(-1, 3, 3)
    return Mesh(
        vertices=points,
        triangles=triangles,
        normals=normals,
        colours=broadcast_to_corners(color, 3),
        uvs=broadcast_to_corners(0 if uvs is None else uvs, 2),
        texture_ids=np.full(len(triangles), NO_TEXTURE if texture is None else 0, np.int32),
        textures=() if texture is None else (texture,),
    )


def build_cap(ring: ArrayLike, color: ArrayLike) -> Mesh:
    """Fill an (N, 3) ring with a triangle fan. The ring must be star-shaped about its centroid."""
    rim = np.asarray(ring, np.float32)
    rim_indices = np.arange(len(rim))
    fan_triangles = np.column_stack([rim_indices, (rim_indices + 1) % len(rim), np.full(len(rim), len(rim))])
    return Mesh.from_triangles(np.vstack([rim, rim.mean(axis=0)]), fan_triangles, color)


def compute_cross_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute `np.cross` along the last axis, at a third of its cost on small arrays."""
    next_axes = [1, 2, 0]
    previous_axes = [2, 0, 1]
    return first.take(next_axes, -1) * second.take(previous_axes, -1) - first.take(
        previous_axes, -1
    ) * second.take(next_axes, -1)


@lru_cache(maxsize=512)
def _compute_grid_indices(
    grid_count: int, row_count: int, column_count: int, closed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertex indices of the (Q, 4) quads in a stack of grids, and of their (2Q, 3) triangles."""
    indices = np.arange(grid_count * row_count * column_count, dtype=np.int32).reshape(
        grid_count, row_count, column_count
    )
    if closed:
        indices = np.concatenate([indices, indices[..., :1]], axis=2)
    quad_corners = [indices[:, :-1, :-1], indices[:, :-1, 1:], indices[:, 1:, 1:], indices[:, 1:, :-1]]
    quads = np.stack(quad_corners, axis=-1).reshape(-1, 4)
    triangles = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    triangles.flags.writeable = False  # The cached array is shared by every mesh of this grid shape.
    return quads, triangles
