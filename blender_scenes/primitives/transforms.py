"""Mesh transforms: positioning, mirroring and replication."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.camera import compute_axis_rotation
from blender_scenes.mesh import Mesh, concatenate_meshes


def stack_xyz(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> np.ndarray:
    """Return (..., 3) points from coordinates that broadcast against each other."""
    points = np.empty((*np.broadcast(x, y, z).shape, 3))
    points[..., 0] = x
    points[..., 1] = y
    points[..., 2] = z
    return points


def transform_mesh(
    mesh: Mesh,
    position: ArrayLike = (0, 0, 0),
    scale: ArrayLike = 1,
    yaw_deg: float = 0,
    pitch_deg: float = 0,
    roll_deg: float = 0,
) -> Mesh:
    """Scale a mesh, rotate it by roll, pitch and yaw in that order, and move its origin to `position`.

    Args:
        mesh: The mesh to transform.
        position: (3,) new position of the origin.
        scale: One factor, or one per axis.
        yaw_deg: Rotates +X toward +Y.
        pitch_deg: Rotates +X upward.
        roll_deg: Rotates +Y upward.
    """
    yaw = compute_axis_rotation("z", yaw_deg)
    pitch = compute_axis_rotation("y", -pitch_deg)
    roll = compute_axis_rotation("x", roll_deg)
    return mesh.apply_transform(yaw @ pitch @ roll * np.asarray(scale), position)


def build_mirrored_pair(mesh: Mesh) -> Mesh:
    """Return the mesh concatenated with its reflection across y = 0."""
    return concatenate_meshes([mesh, mesh.apply_transform(np.diag([1, -1, 1]))])


def replicate_mesh(mesh: Mesh, offsets: ArrayLike, tints: ArrayLike = (1, 1, 1)) -> Mesh:
    """Return one mesh with a copy of `mesh` at each offset.

    Args:
        mesh: The mesh to copy.
        offsets: (..., 3) translations.
        tints: RGB factors that multiply the colors: one for all copies, or one per copy.
    """
    translations = np.asarray(offsets, np.float32).reshape(-1, 1, 3)
    copy_count = len(translations)
    vertex_offsets = np.arange(copy_count, dtype=np.int32).reshape(-1, 1, 1) * len(mesh.vertices)
    color_factors = np.broadcast_to(np.asarray(tints, np.float32).reshape(-1, 3), (copy_count, 3))
    return replace(
        mesh,
        vertices=(mesh.vertices + translations).reshape(-1, 3),
        triangles=(mesh.triangles + vertex_offsets).reshape(-1, 3),
        normals=np.tile(mesh.normals, (copy_count, 1, 1)),
        colours=(mesh.colours * color_factors[:, None, None]).reshape(-1, 3, 3),
        uvs=np.tile(mesh.uvs, (copy_count, 1, 1)),
        texture_ids=np.tile(mesh.texture_ids, copy_count),
    )
