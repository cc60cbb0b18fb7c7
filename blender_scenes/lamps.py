"""Lamps on ships and shores after sunset. The part of a color above 1 is rendered as emission."""

import numpy as np

from blender_scenes.mesh import Mesh, concatenate_meshes, sample_surface_points
from blender_scenes.primitives import build_boxes

_LAMP_COLORS = np.array([(14, 9, 4), (12, 11, 9), (9, 11, 13), (12, 1, 1), (1, 9, 3)])
_LAMP_COLOR_PROBABILITIES = (0.5, 0.3, 0.12, 0.04, 0.04)


def add_lamps(mesh: Mesh, lamp_count: int, size_m: float, seed: int) -> Mesh:
    """Return `mesh` with emissive cubes of edge `size_m` at random surface points well above the water."""
    rng = np.random.default_rng(seed)
    points = sample_surface_points(mesh, 2000)
    points = points[points[:, 2] > max(0.15 * points[:, 2].max(), size_m)]
    if not len(points):
        return mesh
    colors = rng.choice(_LAMP_COLORS, lamp_count, p=_LAMP_COLOR_PROBABILITIES)
    return concatenate_meshes([mesh, build_boxes(rng.choice(points, lamp_count), (size_m,) * 3, colors)])
