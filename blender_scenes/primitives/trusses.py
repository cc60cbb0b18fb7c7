"""Lattices and railings."""

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives.solids import build_struts
from blender_scenes.primitives.surfaces import build_loft
from blender_scenes.primitives.transforms import stack_xyz


def build_lattice(
    start_ring: ArrayLike, end_ring: ArrayLike, bay_count: int, radius_m: float, color: ArrayLike
) -> Mesh:
    """Build a braced tower or girder of `bay_count` sections between two (N, 3) rings."""
    rings = np.linspace(np.asarray(start_ring), np.asarray(end_ring), bay_count + 1)
    adjacent_points = np.roll(rings, 1, axis=1)
    starts = np.vstack([rings[0], *rings[1:], *rings[:-1]])
    ends = np.vstack([rings[-1], *adjacent_points[1:], *adjacent_points[1:]])
    radii = np.where(np.arange(len(starts)) < rings.shape[1], radius_m, 0.6 * radius_m)
    return build_struts(starts, ends, radii, color, side_count=3)


def build_railing(
    path: ArrayLike,
    color: ArrayLike,
    height_m: float = 1.05,
    spacing_m: float = 2.0,
    thickness_m: float = 0.05,
    bar_count: int = 2,
) -> Mesh:
    """Build posts, at most `spacing_m` apart, and `bar_count` bars above an (N, 3) path."""
    points = np.asarray(path, float)
    distances_m = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    post_distances_m = np.linspace(0, distances_m[-1], int(distances_m[-1] / spacing_m) + 2)
    post_bases = stack_xyz(*(np.interp(post_distances_m, distances_m, coordinate) for coordinate in points.T))
    posts = build_struts(
        post_bases, post_bases + stack_xyz(0, 0, height_m), 0.6 * thickness_m, color, side_count=3
    )
    # Bars are vertical quads: they take a third of a strut's triangles and look the same from a low camera.
    bar_edges_m = np.arange(1, bar_count + 1)[:, None] * height_m / bar_count + (-thickness_m, 0)
    return concatenate_meshes([posts, build_loft(points + stack_xyz(0, 0, bar_edges_m[..., None]), color)])
