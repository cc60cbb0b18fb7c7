"""Static objects that are not ships: coasts, towns, ports, sea marks and camera foregrounds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from blender_scenes.camera import Camera, compute_axis_rotation
from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.scene import StaticObject
from blender_scenes.shore import bridges, coasts, foregrounds, ports, sea_marks, towns
from blender_scenes.shore.site import Site

STATIC_OBJECT_BUILDERS: dict[str, Callable[[Site], list[Mesh]]] = {
    "hills": coasts.build_hills,
    "beach": coasts.build_beach,
    "cliffs": coasts.build_cliffs,
    "mountains": coasts.build_mountains,
    "rocks": coasts.build_rocks,
    "city": towns.build_city,
    "port": ports.build_port,
    "breakwater": ports.build_breakwater,
    "bridge": bridges.build_bridge,
    "buoy": sea_marks.build_buoy,
    "beacon": sea_marks.build_beacon,
    "lighthouse": sea_marks.build_lighthouse,
    "turbine": sea_marks.build_wind_turbine,
    "bow": foregrounds.build_bow,
    "rail": foregrounds.build_rail,
    "bank": foregrounds.build_bank,
    "breakers": foregrounds.build_breakers,
}
ILLUMINATED_KINDS = ("hills", "city", "port", "breakwater", "bridge", "buoy", "beacon", "lighthouse")


def build_static_object(static_object: StaticObject, camera: Camera) -> Mesh:
    """Build the mesh of a static object in world coordinates, clipped to its footprint.

    The level of detail is matched to the resolution of `camera` at the object's distance.
    """
    distance_m = max(float(np.hypot(static_object.x_m, static_object.y_m)), 0.3 * static_object.depth_m)
    site = Site(
        np.random.default_rng(static_object.seed), static_object, camera, distance_m / camera.focal_px
    )
    mesh = concatenate_meshes(
        [part for part in STATIC_OBJECT_BUILDERS[static_object.kind](site) if len(part.triangles)]
    )
    min_xyz = (-static_object.width_m / 2, 0, -1)
    max_xyz = (static_object.width_m / 2, static_object.depth_m, np.inf)
    mesh = replace(mesh, vertices=np.clip(mesh.vertices, min_xyz, max_xyz).astype(np.float32))
    return mesh.apply_transform(
        compute_axis_rotation("z", static_object.yaw_deg), (static_object.x_m, static_object.y_m, 0)
    )
