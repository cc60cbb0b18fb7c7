"""The sweep plan: each model at every heading at every range."""

import math
import zlib
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from blender_scenes.camera import Camera, compute_axis_rotation
from blender_scenes.scene import Panorama, Scene, SceneBackground, ShipAsset, ShipInstance
from blender_scenes.ship_assets import get_ship_bounds
from blender_scenes.ship_bounds import ShipBounds
from synthgen.planning.sampling import (
    MIN_ENVIRONMENT_COUNT,
    sample_environment,
    sample_roll_and_pitch,
    sample_ship_asset,
)
from synthgen.recipe import RenderRecipe

_MAX_RANGE_RATIO_PER_CAMERA = 10  # Of the maximum to the minimum range that share a field of view.


@dataclass(frozen=True)
class SweepPlan:
    """A plan whose frames are ordered by model, range and heading. A group is a model in one environment."""

    recipe: RenderRecipe
    models: tuple[ShipAsset, ...]
    panoramas: tuple[Panorama, ...] = ()

    @property
    def frame_count(self) -> int:
        """The total number of frames."""
        return len(self.models) * self._frames_per_model

    @property
    def group_count(self) -> int:
        """The number of environments."""
        return len(self.models) * self._environments_per_model

    def get_frame_indices(self, group_index: int) -> list[int]:
        """Return the sorted indices of a group's frames."""
        # The assignment is random, so that the environment is independent of the range and the heading.
        model_index, environment_index = divmod(group_index, self._environments_per_model)
        permutation = _get_permutation(self._frames_per_model, self._get_model_seed(model_index))
        offsets = permutation[environment_index :: self._environments_per_model]
        return sorted((offsets + model_index * self._frames_per_model).tolist())

    def build_scenes(self, group_index: int) -> list[Scene]:
        """Build the scenes of a group, in the order of their indices."""
        model_index, environment_index = divmod(group_index, self._environments_per_model)
        recipe = self.recipe
        rng = np.random.default_rng([*self._get_model_seed(model_index), 1, environment_index])
        environment = sample_environment(recipe, group_index + 1, self.panoramas, rng)
        asset = sample_ship_asset(recipe, self.models[model_index], rng)
        bounds = get_ship_bounds(asset)
        cameras = _sample_cameras(recipe, bounds, rng)

        scenes = []
        for index in self.get_frame_indices(group_index):
            range_index, heading_index = divmod(
                index % self._frames_per_model, len(recipe.sweep.headings_deg)
            )
            range_m = recipe.sweep.ranges_m[range_index]
            heading_deg = recipe.sweep.headings_deg[heading_index]
            camera = next(camera for max_range_m, camera in cameras if range_m <= max_range_m)
            bearing_deg = _sample_bearing(camera, bounds, range_m, heading_deg, rng)
            roll_deg, pitch_deg = sample_roll_and_pitch(recipe, bounds, environment, rng)
            ship = ShipInstance(asset, range_m, bearing_deg, heading_deg, roll_deg, pitch_deg)
            scenes.append(Scene(index, SceneBackground(camera, environment), (ship,)))
        return scenes

    @property
    def _frames_per_model(self) -> int:
        return len(self.recipe.sweep.ranges_m) * len(self.recipe.sweep.headings_deg)

    @property
    def _environments_per_model(self) -> int:
        requested_count = math.ceil(self._frames_per_model / self.recipe.sweep.frames_per_environment)
        min_count = math.ceil(MIN_ENVIRONMENT_COUNT / len(self.models))
        return min(max(requested_count, min_count), self._frames_per_model)

    def _get_model_seed(self, model_index: int) -> tuple[int, int]:
        return self.recipe.seed, zlib.crc32(self.models[model_index].name.encode(errors="replace"))


@lru_cache(maxsize=2)
def _get_permutation(length: int, seed: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(seed).permutation(length)


def _sample_cameras(
    recipe: RenderRecipe, bounds: ShipBounds, rng: np.random.Generator
) -> list[tuple[float, Camera]]:
    """Return (maximum range, camera) for each band of ranges, nearest first. All share a height and roll."""
    fov_limits = recipe.camera.fov_deg
    heights_m = recipe.camera.height_m
    max_height_m = np.clip(0.4 * bounds.length_m, min(4 * heights_m.low, heights_m.high), heights_m.high)
    height_m = round(heights_m._replace(high=float(max_height_m)).sample_log_uniform(rng), 2)
    roll_deg = round(recipe.camera.roll_deg.sample_uniform(rng), 2)
    base_camera = Camera(*recipe.size, fov_limits.low, height_m, roll_deg=roll_deg)
    if recipe.camera.pitch_deg:
        base_camera = replace(base_camera, pitch_deg=round(recipe.camera.pitch_deg.sample_uniform(rng), 4))

    # No single field of view both fits a ship at 100 m and resolves it at 5,000 m. Each camera costs a render
    # of the background, so the count is minimal, and is 1 if the recipe's fov_deg interval is narrow.
    ranges_m = sorted(recipe.sweep.ranges_m)
    range_ratio = ranges_m[-1] / ranges_m[0]
    band_count = 1
    if fov_limits.high > 2 * fov_limits.low:
        band_count = max(math.ceil(math.log(range_ratio, _MAX_RANGE_RATIO_PER_CAMERA)), 1)
    boundaries_m = [
        ranges_m[0] * range_ratio ** ((band_index + rng.uniform(-0.1, 0.1)) / band_count)
        for band_index in range(1, band_count)
    ]
    cameras = []
    for start_m, end_m in pairwise([0, *boundaries_m, math.inf]):
        band_ranges_m = [range_m for range_m in ranges_m if start_m < range_m <= end_m]
        if band_ranges_m:
            camera = _sample_framing(recipe, base_camera, bounds, band_ranges_m[0], band_ranges_m[-1], rng)
            cameras.append((end_m, camera))
    return cameras


def _sample_framing(
    recipe: RenderRecipe,
    base_camera: Camera,
    bounds: ShipBounds,
    min_range_m: float,
    max_range_m: float,
    rng: np.random.Generator,
) -> Camera:
    """Sample a field of view, and a pitch unless the recipe sets it, that show the ship at both ranges."""
    aspect_ratio = base_camera.height_px / base_camera.width_px
    fov_limits = recipe.camera.fov_deg
    # The elevation angles of the waterline and of the masthead, at their extremes.
    bottom_rad = math.atan2(-base_camera.height_m, min_range_m)
    top_rad = max(
        math.atan2(bounds.height_m - base_camera.height_m, range_m) for range_m in (min_range_m, max_range_m)
    )
    fill = recipe.sweep.nearest_fill.sample_log_uniform(rng)
    tan_half_height = (
        max(bounds.height_m / min_range_m / (1.25 * fill), math.tan(top_rad - bottom_rad) / 0.75) / 2
    )
    tan_half_fov = max(bounds.length_m / min_range_m / fill / 2, tan_half_height / aspect_ratio)
    roll_loss = abs(math.sin(math.radians(base_camera.roll_deg)))
    usable_aspect_ratio = max(0.92 * aspect_ratio - roll_loss, 0.2 * aspect_ratio)
    if recipe.camera.pitch_deg:
        off_axis_rad = max(
            abs(angle - math.radians(base_camera.pitch_deg)) for angle in (bottom_rad, top_rad)
        )
        tan_half_fov = max(tan_half_fov, math.tan(min(off_axis_rad, 1.5)) / usable_aspect_ratio)
    # The jitter keeps variation among cameras whose field of view is clipped to a limit.
    jitter = min(1.3, math.sqrt(fov_limits.high / fov_limits.low)) ** rng.random()
    fov_deg = np.clip(
        math.degrees(2 * math.atan(tan_half_fov)), fov_limits.low * jitter, fov_limits.high / jitter
    )
    camera = replace(base_camera, fov_deg=float(np.clip(round(fov_deg, 3), *fov_limits)))
    if recipe.camera.pitch_deg:
        return camera

    half_view_rad = math.atan(camera.tan_half_fov * usable_aspect_ratio)
    pitch_rad = top_rad - half_view_rad + rng.random() * max(2 * half_view_rad - (top_rad - bottom_rad), 0)
    # If the ship cannot fit at every range, keep its waterline in view, with priority for the far ranges.
    far_waterline_rad = math.atan2(-base_camera.height_m, max_range_m)
    pitch_rad = min(pitch_rad, bottom_rad + half_view_rad, far_waterline_rad + 0.75 * half_view_rad)
    pitch_rad = max(pitch_rad, far_waterline_rad - 0.9 * half_view_rad)
    return replace(camera, pitch_deg=round(math.degrees(pitch_rad), 4))


def _sample_bearing(
    camera: Camera, bounds: ShipBounds, range_m: float, heading_deg: float, rng: np.random.Generator
) -> float:
    """Sample a bearing in degrees that keeps the whole ship in the frame, or 0 if the ship is too wide."""
    half_extent_m = np.abs(bounds.outline @ compute_axis_rotation("z", heading_deg - 90)[0, :2]).max()
    max_bearing_deg = 0.95 * camera.fov_deg / 2 - math.degrees(math.atan2(half_extent_m, range_m))
    return round(max(max_bearing_deg, 0) * rng.uniform(-1, 1), 5)
