"""Colored mesh primitives for ships and shores, in meters with +Z up.

Colors are linear RGB. A call costs about 0.1 ms regardless of its output size, so functions with plural names
take arrays and build many pieces at once.
"""

from blender_scenes.primitives.colors import parse_color
from blender_scenes.primitives.facades import FACADES, Facade, build_facade_panels, build_walls
from blender_scenes.primitives.solids import (
    build_boxes,
    build_ellipsoid,
    build_revolved_surface,
    build_struts,
    build_tube,
    compute_box_faces,
    make_rectangle_ring,
)
from blender_scenes.primitives.surfaces import build_cap, build_loft
from blender_scenes.primitives.transforms import (
    build_mirrored_pair,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)
from blender_scenes.primitives.trusses import build_lattice, build_railing

__all__ = [
    "FACADES",
    "Facade",
    "build_boxes",
    "build_cap",
    "build_ellipsoid",
    "build_facade_panels",
    "build_lattice",
    "build_loft",
    "build_mirrored_pair",
    "build_railing",
    "build_revolved_surface",
    "build_struts",
    "build_tube",
    "build_walls",
    "compute_box_faces",
    "make_rectangle_ring",
    "parse_color",
    "replicate_mesh",
    "stack_xyz",
    "transform_mesh",
]
