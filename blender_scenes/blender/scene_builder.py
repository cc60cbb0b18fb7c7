"""The Blender scene of one environment, in which ships are hidden until they are given a pose."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from blender_scenes.blender.cycles import create_empty_scene, render_passes
from blender_scenes.blender.meshes import add_camera_object, add_mesh_object, link_object
from blender_scenes.blender.shaders import SceneShaders
from blender_scenes.camera import NEAR_CLIP_M, Camera, compute_axis_rotation
from blender_scenes.environment.illumination import Illumination
from blender_scenes.environment.sea import generate_sea_textures
from blender_scenes.environment.sky import generate_sky_textures
from blender_scenes.mesh import Mesh
from blender_scenes.render_regions import Region
from blender_scenes.render_types import RenderQuality
from blender_scenes.scene import Environment, ShipAsset
from blender_scenes.ship_bounds import ShipPose

_SEA_HALF_SIZE_M = 8.0**8
_HIDDEN_TRANSFORM = Matrix.Translation(
    (0, -1e4, -1e4)
)  # Behind the camera and under the sea: no ray hits it.


@dataclass(frozen=True, eq=False)
class RegionPasses:
    """A rendered region's (H, W, 3) linear RGB, and the (H, W) fraction of samples that hit each object."""

    color: np.ndarray
    sea_coverage: np.ndarray
    land_coverage: np.ndarray
    ship_coverage: list[np.ndarray]  # In the order of the poses.


class BlenderScene:
    """The sea, sky, land and ships in Blender. Creating one resets Blender.

    Call `add_ship` for each asset, and then `set_camera`.
    """

    def __init__(
        self,
        environment: Environment,
        illumination: Illumination,
        land_mesh: Mesh | None,
        quality: RenderQuality,
    ) -> None:
        self._environment = environment
        self._illumination = illumination
        self._scene = create_empty_scene(quality.sample_count, quality.thread_count, quality.device)
        self._scene.cycles.seed = environment.seed % 2**31
        self._scene.render.use_persistent_data = True
        self._scene.render.use_border = True
        self._scene.render.use_crop_to_border = True
        self._scene.camera = add_camera_object()
        _add_sun_lamp(illumination)

        self._shaders = SceneShaders(illumination)
        self._scene.world = self._shaders.world
        self._sea_object = self._add_water_object("sea", _build_sea_mesh())
        self._land_objects = [self._add_painted_object("land", land_mesh)] if land_mesh else []
        for blender_object in (self._sea_object, *self._land_objects):
            blender_object.matrix_basis = Matrix()
        self._ship_objects: dict[ShipAsset, Any] = {}
        self._wake_objects: dict[ShipAsset, Any] = {}
        self._poses: Mapping[ShipAsset, ShipPose] = {}

    def add_ship(self, asset: ShipAsset, mesh: Mesh, wake_mesh: Mesh | None) -> None:
        """Add hidden objects for a ship and its wake."""
        index = len(self._ship_objects)
        self._ship_objects[asset] = self._add_painted_object(f"ship {index}", mesh)
        if wake_mesh:
            self._wake_objects[asset] = self._add_water_object(f"sea by ship {index}", wake_mesh)

    def set_camera(self, camera: Camera) -> None:
        """Set the camera and the resolution, and regenerate the sky and sea textures for that view."""
        self._camera = camera
        self._scene.render.resolution_x = camera.width_px
        self._scene.render.resolution_y = camera.height_px
        _configure_camera(self._scene.camera, camera)
        sky = generate_sky_textures(camera, self._environment, self._illumination)
        sea = generate_sea_textures(camera, self._environment, self._illumination, sky)
        self._shaders.set_camera(camera, sky, sea)

    def set_ship_poses(self, poses: Mapping[ShipAsset, ShipPose]) -> None:
        """Move the ships in `poses` into position, and hide all others."""
        for asset in {*self._poses, *poses}:
            pose = poses.get(asset)
            self._ship_objects[asset].matrix_basis = (
                _create_transform(pose.rotation_matrix, pose.position) if pose else _HIDDEN_TRANSFORM
            )
            if asset in self._wake_objects:
                self._wake_objects[asset].matrix_basis = (
                    _create_transform(pose.heading_matrix, pose.position) if pose else _HIDDEN_TRANSFORM
                )
        self._poses = poses

    def render_region(self, region: Region, sample_count: int) -> RegionPasses:
        """Render `region` with `sample_count` samples per pixel."""
        if sample_count != self._scene.cycles.samples:
            self._scene.cycles.samples = sample_count
            self._scene.update_tag()  # With persistent data, Cycles otherwise ignores the change.
        render = self._scene.render
        width = self._camera.width_px
        height = self._camera.height_px
        # Blender counts rows from the bottom and truncates, so each edge is offset by a quarter of a pixel.
        render.border_min_x = (region.left + 0.25) / width
        render.border_max_x = (region.right + 0.25) / width
        render.border_min_y = (height - region.bottom + 0.25) / height
        render.border_max_y = (height - region.top + 0.25) / height
        passes = render_passes()
        wake_objects = [self._wake_objects[asset] for asset in self._poses if asset in self._wake_objects]
        return RegionPasses(
            color=passes.color,
            sea_coverage=passes.compute_coverage(self._sea_object, *wake_objects),
            land_coverage=passes.compute_coverage(*self._land_objects),
            ship_coverage=[passes.compute_coverage(self._ship_objects[asset]) for asset in self._poses],
        )

    def save_blend(self, path: Path) -> None:
        """Delete the hidden objects, and write the current frame to a self-contained .blend file."""
        hidden_location = _HIDDEN_TRANSFORM.translation
        bpy.data.batch_remove(
            [
                blender_object
                for blender_object in bpy.data.objects
                if blender_object.location == hidden_location
            ]
        )
        for image in bpy.data.images:
            image.pack()
        self._scene.render.use_border = False
        self._scene.render.threads_mode = "AUTO"
        bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=True, copy=True)

    def _add_painted_object(self, name: str, mesh: Mesh) -> Any:
        return _force_instancing(add_mesh_object(name, mesh, self._shaders.get_paint_material))

    def _add_water_object(self, name: str, mesh: Mesh) -> Any:
        water_object = add_mesh_object(name, mesh, self._shaders.create_water_material)
        _hide_from_secondary_rays(water_object)
        return _force_instancing(water_object)


def _hide_from_secondary_rays(blender_object: Any) -> None:
    blender_object.visible_diffuse = False
    blender_object.visible_glossy = False
    blender_object.visible_shadow = False


def _force_instancing(blender_object: Any) -> Any:
    """Add an invisible second user of an object's mesh, move both out of view, and return the object."""
    # Cycles puts a single-user mesh in the scene's BVH, which it rebuilds whenever any object moves. A mesh
    # with two users keeps its own BVH.
    duplicate = link_object(bpy.data.objects.new(f"duplicate {blender_object.name}", blender_object.data))
    duplicate.visible_camera = False
    _hide_from_secondary_rays(duplicate)
    blender_object.matrix_basis = _HIDDEN_TRANSFORM
    duplicate.matrix_basis = _HIDDEN_TRANSFORM
    return blender_object


def _create_transform(rotation_matrix: np.ndarray, position: np.ndarray) -> Any:
    return Matrix.LocRotScale(position.tolist(), Matrix(rotation_matrix.tolist()), None)


def _configure_camera(camera_object: Any, camera: Camera) -> None:
    camera_data = camera_object.data
    camera_data.sensor_fit = "HORIZONTAL"
    camera_data.lens = camera_data.sensor_width / 2 / camera.tan_half_fov
    camera_data.clip_start = NEAR_CLIP_M
    camera_data.clip_end = 2 * _SEA_HALF_SIZE_M
    rotation_matrix = camera.rotation_matrix @ compute_axis_rotation(
        "x", 90
    )  # Blender's camera looks along -Z.
    camera_object.matrix_basis = _create_transform(rotation_matrix, camera.position)


def _add_sun_lamp(illumination: Illumination) -> None:
    sun_color = illumination.sun_color
    if not sun_color.any() or illumination.sun_direction[2] <= 0:
        return
    lamp = bpy.data.lights.new("sun", "SUN")
    lamp.color = sun_color / sun_color.max()
    lamp.energy = math.pi * sun_color.max()
    lamp.angle = 0
    lamp.cycles.use_multiple_importance_sampling = False  # The sky texture already contains the sun's disc.
    lamp_object = link_object(bpy.data.objects.new("sun", lamp))
    lamp_object.rotation_euler = Vector(illumination.sun_direction).to_track_quat("Z", "Y").to_euler()


def _build_sea_mesh() -> Mesh:
    """Build concentric squares out to the horizon. One square would limit nearby precision to metres."""
    unit_square = np.array([(1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0)])
    half_sizes_m = np.geomspace(64, _SEA_HALF_SIZE_M, 7)
    triangles = [(0, 1, 2), (0, 2, 3)]
    for ring_offset in range(0, 4 * (len(half_sizes_m) - 1), 4):
        for corner_index in range(4):
            start = ring_offset + corner_index
            end = ring_offset + (corner_index + 1) % 4
            triangles += [(start, start + 4, end + 4), (start, end + 4, end)]
    vertices = np.concatenate([unit_square * half_size_m for half_size_m in half_sizes_m])
    return Mesh.from_triangles(vertices, triangles, (1, 1, 1))
