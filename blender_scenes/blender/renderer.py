"""Rendering of scenes: as full frames, or as one background and then only the pixels that ships change."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import bpy
import numpy as np
import shapely

from blender_scenes.blender.scene_builder import BlenderScene
from blender_scenes.camera_response import CameraResponse
from blender_scenes.environment.illumination import compute_illumination
from blender_scenes.environment.sea import compute_reflection_limits
from blender_scenes.environment.wake import build_wake_mesh
from blender_scenes.lamps import add_lamps
from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.render_regions import (
    Region,
    add_reflection_bounds,
    compute_horizon_boxes,
    compute_min_cost_cover,
    compute_shadow_bounds,
    project_to_boxes,
    shrink_boxes_to_mask,
    split_into_bands,
)
from blender_scenes.render_types import FULL_COVERAGE, LAND, SEA, SKY, RenderQuality, RenderResult
from blender_scenes.scene import Scene, SceneBackground, ShipAsset, StaticObject, merge_footprints
from blender_scenes.ship_assets import get_ship_bounds, load_ship_mesh
from blender_scenes.ship_bounds import ShipPose, compute_bounding_slabs, compute_ship_pose
from blender_scenes.shore import ILLUMINATED_KINDS, build_static_object

BLENDER_VERSION = ".".join(map(str, bpy.app.version))


@dataclass(frozen=True, eq=False)
class _FrameBuffers:
    """The arrays of a `RenderResult` during rendering, before the blur and the contrast curve."""

    image: np.ndarray
    background_class_ids: np.ndarray
    land_coverage: np.ndarray
    ship_coverage: np.ndarray


class Renderer:
    """A renderer for scenes that share a background and use only the given assets.

    Creating one resets Blender, so only the most recent Renderer in a process is usable.
    """

    def __init__(
        self, background: SceneBackground, assets: Iterable[ShipAsset], quality: RenderQuality
    ) -> None:
        self._background = background
        self._sample_count = quality.sample_count
        self._illumination = compute_illumination(background.environment)
        land_meshes = [self._build_static_mesh(static_object) for static_object in background.static_objects]
        self._land_slabs = [compute_bounding_slabs(mesh) for mesh in land_meshes]
        self._land_footprint = merge_footprints(background.static_objects)
        land_mesh = concatenate_meshes(land_meshes) if land_meshes else None
        self._blender_scene = BlenderScene(background.environment, self._illumination, land_mesh, quality)
        self._ship_slabs: dict[ShipAsset, np.ndarray] = {}
        self._wake_slabs: dict[ShipAsset, np.ndarray] = {}
        for asset in assets:
            self._add_asset(asset)
        self.set_background(background)

    def can_set_background(self, background: SceneBackground) -> bool:
        """Return whether `background` is open sea, and differs from the current one only in its camera."""
        # The meshes of static objects depend on the camera.
        has_only_new_camera = background == replace(self._background, camera=background.camera)
        return has_only_new_camera and not background.static_objects

    def set_background(self, background: SceneBackground) -> None:
        """Switch to a background that `can_set_background` accepts, keeping the ships' meshes and BVHs."""
        self._background = background
        self._camera_response = CameraResponse(background.camera, background.environment, self._illumination)
        self._blender_scene.set_camera(background.camera)
        for property_name in ("_background_buffers", "_background_image"):
            vars(self).pop(property_name, None)

    def render_full_frame(self, scene: Scene) -> RenderResult:
        """Render every pixel of `scene`."""
        return self._create_result(self._render_full_buffers(_compute_poses(scene), self._sample_count))

    def render_changed_regions(self, scene: Scene) -> RenderResult:
        """Render the pixels that the ships can change over the cached background: the fast path.

        The result matches that of `render_full_frame`.
        """
        background = self._background_buffers
        poses = _compute_poses(scene)
        buffers = _FrameBuffers(
            image=background.image.copy(),
            background_class_ids=background.background_class_ids.copy(),
            land_coverage=background.land_coverage.copy(),
            ship_coverage=np.zeros((len(poses), *background.land_coverage.shape), np.uint8),
        )
        self._blender_scene.set_ship_poses(poses)
        for region in self._find_changed_regions(poses):
            self._render_region(buffers, region, self._sample_count)
        return self._create_result(buffers)

    def save_blend(self, scene: Scene, path: Path) -> None:
        """Save `scene` as a .blend file. The renderer is not usable afterwards."""
        self._blender_scene.set_ship_poses(_compute_poses(scene))
        self._blender_scene.save_blend(path)

    def _build_static_mesh(self, static_object: StaticObject) -> Mesh:
        camera = self._background.camera
        mesh = build_static_object(static_object, camera)
        if self._illumination.is_sun_below_horizon and static_object.kind in ILLUMINATED_KINDS:
            lamp_count = min(int(static_object.width_m / 6) + 1, 400)
            pixel_size_m = static_object.y_m / camera.focal_px
            return add_lamps(mesh, lamp_count, max(pixel_size_m, 0.3), static_object.seed)
        return mesh

    def _add_asset(self, asset: ShipAsset) -> None:
        environment = self._background.environment
        bounds = get_ship_bounds(asset)
        mesh = load_ship_mesh(asset)
        self._ship_slabs[asset] = bounds.slabs
        if self._illumination.is_sun_below_horizon:
            mesh = add_lamps(
                mesh, int(bounds.length_m / 8) + 2, 0.04 * bounds.length_m**0.6, environment.seed
            )
            self._ship_slabs[asset] = compute_bounding_slabs(mesh)
        wake_mesh = build_wake_mesh(bounds, asset.speed_kn, environment)
        if wake_mesh:
            self._wake_slabs[asset] = compute_bounding_slabs(wake_mesh)
        self._blender_scene.add_ship(asset, mesh, wake_mesh)

    @cached_property
    def _background_buffers(self) -> _FrameBuffers:
        # Open sea and sky are smooth within a pixel, so only the horizon and land need more than one sample.
        buffers = self._render_full_buffers({}, sample_count=1)
        land_boxes = [self._project_with_reflection(slabs) for slabs in self._land_slabs]
        for region in compute_min_cost_cover([compute_horizon_boxes(self._background.camera), *land_boxes]):
            self._render_region(buffers, region, self._sample_count)
        return buffers

    @cached_property
    def _background_image(self) -> np.ndarray:
        return self._camera_response.apply_blur_and_contrast(self._background_buffers.image)

    def _create_result(self, buffers: _FrameBuffers) -> RenderResult:
        return RenderResult(
            image=self._camera_response.apply_blur_and_contrast(buffers.image),
            background_image=self._background_image,
            background_class_ids=buffers.background_class_ids,
            land_coverage=buffers.land_coverage,
            ship_coverage=buffers.ship_coverage,
        )

    def _render_full_buffers(self, poses: dict[ShipAsset, ShipPose], sample_count: int) -> _FrameBuffers:
        height = self._background.camera.height_px
        width = self._background.camera.width_px
        buffers = _FrameBuffers(
            image=np.zeros((height, width, 3), np.uint8),
            background_class_ids=np.zeros((height, width), np.uint8),
            land_coverage=np.zeros((height, width), np.uint8),
            ship_coverage=np.zeros((len(poses), height, width), np.uint8),
        )
        self._blender_scene.set_ship_poses(poses)
        self._render_region(buffers, Region(0, 0, width, height), sample_count)
        return buffers

    def _find_changed_regions(self, poses: dict[ShipAsset, ShipPose]) -> list[Region]:
        box_arrays = []
        for asset, pose in poses.items():
            slabs = pose.transform_points(self._ship_slabs[asset])
            box_arrays.append(self._project_with_reflection(slabs))
            if asset in self._wake_slabs:
                wake_slabs = self._wake_slabs[asset] @ pose.heading_matrix.T + pose.position
                box_arrays.append(project_to_boxes(wake_slabs, self._background.camera))
            if self._land_slabs:
                box_arrays.append(self._project_land_shadow(slabs))
        return compute_min_cost_cover(box_arrays)

    def _project_with_reflection(self, slabs: np.ndarray) -> np.ndarray:
        """Return (M, 4) xyxy boxes that bound (N, 8, 3) world slabs and their reflections."""
        camera = self._background.camera
        limits = compute_reflection_limits(self._background.environment)
        return project_to_boxes(add_reflection_bounds(slabs, camera, limits), camera)

    def _project_land_shadow(self, slabs: np.ndarray) -> np.ndarray:
        """Return (M, 4) xyxy boxes that bound the shadow of (N, 8, 3) world slabs on land."""
        shadow_bounds = compute_shadow_bounds(slabs, self._illumination.sun_direction)
        shadow_footprints = shapely.convex_hull(shapely.linestrings(shadow_bounds[..., :2]))
        is_on_land = shapely.intersects(shadow_footprints, self._land_footprint)
        boxes_xyxy = project_to_boxes(shadow_bounds[is_on_land], self._background.camera)
        return shrink_boxes_to_mask(boxes_xyxy, self._background_buffers.land_coverage)

    def _render_region(self, buffers: _FrameBuffers, region: Region, sample_count: int) -> None:
        for band in split_into_bands(region):
            self._render_band(buffers, band, sample_count)

    def _render_band(self, buffers: _FrameBuffers, band: Region, sample_count: int) -> None:
        passes = self._blender_scene.render_region(band, sample_count)
        buffers.image[band.slices] = self._camera_response.apply_tone_mapping(passes.color, band)
        sea = _quantize_coverage(passes.sea_coverage)
        land = _quantize_coverage(passes.land_coverage)
        sky = _quantize_coverage(1 - passes.sea_coverage - passes.land_coverage - sum(passes.ship_coverage))
        buffers.land_coverage[band.slices] = land
        sky_or_sea = np.where(sky > sea, SKY, SEA)
        buffers.background_class_ids[band.slices] = np.where(land > np.maximum(sky, sea), LAND, sky_or_sea)
        for buffer, coverage in zip(buffers.ship_coverage, passes.ship_coverage, strict=True):
            buffer[band.slices] = _quantize_coverage(coverage)


def _compute_poses(scene: Scene) -> dict[ShipAsset, ShipPose]:
    return {ship.asset: compute_ship_pose(ship, get_ship_bounds(ship.asset)) for ship in scene.ships}


def _quantize_coverage(fraction: np.ndarray) -> np.ndarray:
    """Convert fractions to uint8. The bias makes 0.5 round up despite floating-point error."""
    return (fraction * FULL_COVERAGE + 0.501).astype(np.uint8)
