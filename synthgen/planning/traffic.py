"""The traffic plan: open sea, coasts and harbors, with any number of ships in a frame."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from blender_scenes.camera import Camera
from blender_scenes.scene import Panorama, Scene, SceneBackground, ShipAsset
from synthgen.planning.sampling import (
    MIN_ENVIRONMENT_COUNT,
    sample_environment,
    sample_ship_asset,
    sample_weighted_name,
)
from synthgen.planning.ship_placement import ShipPlacer
from synthgen.planning.shore_layout import sample_static_objects
from synthgen.recipe import RenderRecipe

_WIND_SCALE_BY_LOCATION = {"open": 1.0, "coast": 0.85, "harbour": 0.5}


@dataclass(frozen=True)
class TrafficPlan:
    """A plan in which a group is one background and a few assets. Consecutive frames differ in group."""

    recipe: RenderRecipe
    models: tuple[ShipAsset, ...]
    panoramas: tuple[Panorama, ...] = ()

    @property
    def frame_count(self) -> int:
        """The total number of frames."""
        return self.recipe.traffic.frames

    @property
    def group_count(self) -> int:
        """The number of environments."""
        requested_count = math.ceil(self.frame_count / self.recipe.traffic.frames_per_environment)
        return min(max(requested_count, MIN_ENVIRONMENT_COUNT), self.frame_count)

    def get_frame_indices(self, group_index: int) -> list[int]:
        """Return the sorted indices of a group's frames."""
        return list(range(group_index, self.frame_count, self.group_count))

    def build_scenes(self, group_index: int) -> list[Scene]:
        """Build the scenes of a group, in the order of their indices."""
        recipe = self.recipe
        rng = np.random.default_rng([recipe.seed, 2, group_index])
        location_type = sample_weighted_name(recipe.mix.scenes, rng)
        wind_scale = _WIND_SCALE_BY_LOCATION[location_type]
        environment = sample_environment(recipe, group_index + 1, self.panoramas, rng, wind_scale)
        camera = _sample_camera(recipe, rng)
        static_objects = sample_static_objects(recipe, location_type, camera, rng)
        background = SceneBackground(camera, environment, static_objects, location_type)
        placer = ShipPlacer(recipe, background, self._sample_assets(rng))
        return [
            Scene(index, background, placer.sample_ships(rng))
            for index in self.get_frame_indices(group_index)
        ]

    def _sample_assets(self, rng: np.random.Generator) -> list[ShipAsset]:
        type_counts = Counter(model.type for model in self.models)
        weights = np.array(
            [self.recipe.mix.get_type_weight(model.type) / type_counts[model.type] for model in self.models]
        )
        asset_count = max(math.ceil(self.recipe.traffic.ships.high), 4)
        model_indices = rng.choice(len(weights), asset_count, p=weights / weights.sum())
        return [
            replace(sample_ship_asset(self.recipe, self.models[model_index], rng), copy_index=copy_index)
            for copy_index, model_index in enumerate(model_indices)
        ]


def _sample_camera(recipe: RenderRecipe, rng: np.random.Generator) -> Camera:
    fov_deg = _sample_fov_deg(recipe, rng)
    height_m = round(recipe.camera.height_m.sample_log_uniform(rng), 2)
    roll_deg = round(recipe.camera.roll_deg.sample_uniform(rng), 2)
    camera = Camera(*recipe.size, fov_deg, height_m, roll_deg=roll_deg)
    if recipe.camera.pitch_deg:
        pitch_deg = round(recipe.camera.pitch_deg.sample_uniform(rng), 4)
        # Widen the field of view, up to the recipe's limit, to keep the horizon in the frame.
        tan_half_fov = abs(math.tan(math.radians(pitch_deg))) * camera.width_px / camera.height_px / 0.6
        min_fov_deg = round(math.degrees(2 * math.atan(tan_half_fov)), 2)
        fov_deg = min(max(fov_deg, min_fov_deg), recipe.camera.fov_deg.high)
        return replace(camera, fov_deg=fov_deg, pitch_deg=pitch_deg)
    # High cameras tend to look down, which moves the horizon toward the top of the frame.
    horizon = recipe.traffic.horizon
    fraction = rng.random() ** np.interp(height_m, (3, 40), (0.45, 1.1))
    horizon_offset_px = (horizon.low + (horizon.high - horizon.low) * fraction - 0.5) * camera.height_px
    return replace(camera, pitch_deg=round(math.degrees(math.atan(horizon_offset_px / camera.focal_px)), 4))


def _sample_fov_deg(recipe: RenderRecipe, rng: np.random.Generator) -> float:
    """Sample from the intersection of traffic.fov_deg and camera.fov_deg, or the latter if it is empty."""
    preferred = recipe.traffic.fov_deg
    limits = recipe.camera.fov_deg
    intersection = preferred._replace(
        low=max(preferred.low, limits.low), high=min(preferred.high, limits.high)
    )
    is_fixed_within_limits = preferred.low == preferred.high == intersection.low == intersection.high
    interval = intersection if intersection.low < intersection.high or is_fixed_within_limits else limits
    return float(np.clip(round(interval.sample_log_uniform(rng), 2), *limits))
