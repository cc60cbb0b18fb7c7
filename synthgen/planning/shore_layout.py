"""Sampling of the static objects in a traffic scene: coasts, structures, obstacles and foregrounds."""

import math

import numpy as np
import shapely

from blender_scenes.camera import Camera
from blender_scenes.scene import StaticObject
from synthgen.planning.sampling import sample_seed, sample_weighted_name
from synthgen.recipe import RenderRecipe

CAMERA_POINT = shapely.Point(0, 0)

# Both tables give a minimum and a maximum.
COAST_DEPTHS_M = {
    "hills": (200, 1800),
    "beach": (120, 400),
    "cliffs": (150, 600),
    "city": (300, 600),
    "port": (240, 400),
}
_OBSTACLE_WIDTHS_M = {
    "buoy": (1.5, 4),
    "beacon": (2.5, 6),
    "rocks": (5, 90),
    "lighthouse": (25, 60),
    "turbine": (70, 150),
}
_MAX_FOREGROUND_RANGES_M = {"bow": 25, "rail": 6, "bank": 40}


def sample_static_objects(
    recipe: RenderRecipe, location_type: str, camera: Camera, rng: np.random.Generator
) -> tuple[StaticObject, ...]:
    """Sample the static objects for "open", "coast" or "harbour" water. The nearest coast is first."""
    traffic = recipe.traffic
    objects = []
    coast_range_m = math.inf
    if location_type != "open":
        objects = _sample_coastal_objects(recipe, location_type == "harbour", camera, rng)
        coast_range_m = objects[0].y_m
    if rng.random() < traffic.mountain_share:
        range_m = max([rng.uniform(6e3, 16e3), *map(_get_max_y, objects)])
        relative_width = rng.uniform(0.8, 1.8) + 0.1 / camera.tan_half_fov
        center_x = rng.uniform(-1, 1)
        objects.append(_sample_wide_object("mountains", range_m, relative_width, center_x, 5e3, camera, rng))
    counts = traffic.obstacles
    for _ in range(round(counts.low + (counts.high - counts.low) * rng.random() ** 2)):
        obstacle = _sample_obstacle(
            sample_weighted_name(recipe.mix.obstacles, rng), coast_range_m, camera, rng
        )
        if not any(obstacle.footprint_polygon.intersects(other.footprint_polygon) for other in objects):
            objects.append(obstacle)
    objects = [candidate for candidate in objects if candidate.footprint_polygon.distance(CAMERA_POINT) > 3]
    if rng.random() < traffic.foreground_share and camera.fov_deg > 15 and camera.height_m > 1:
        objects.append(_sample_foreground(sample_weighted_name(recipe.mix.foregrounds, rng), camera, rng))
    return tuple(objects)


def _sample_coastal_objects(
    recipe: RenderRecipe, is_harbor: bool, camera: Camera, rng: np.random.Generator
) -> list[StaticObject]:
    """Sample a coast, optionally followed by more land behind it, a bridge and a breakwater."""
    traffic = recipe.traffic
    # At a narrow field of view a near coast would fill the frame. The water in front of it must be in view.
    min_range_m = max(
        (60 if is_harbor else 170) / camera.tan_half_fov, 1.6 * _compute_min_water_range_m(camera)
    )
    ranges_m = traffic.quay_range_m if is_harbor else traffic.coast_range_m
    coast_range_m = max(ranges_m.sample_log_uniform(rng), min_range_m)
    coast_kind = "port" if is_harbor else sample_weighted_name(recipe.mix.coasts, rng)
    objects = [_sample_coast(coast_kind, coast_range_m, camera, rng)]
    if rng.random() < traffic.backdrop_share:
        range_m = _get_max_y(objects[0]) + coast_range_m * rng.uniform(0.1, 1)
        objects.append(_sample_coast(str(rng.choice(["hills", "hills", "city"])), range_m, camera, rng))
    if rng.random() < traffic.bridge_share:
        range_m = max(coast_range_m * rng.uniform(0.6, 0.9), 300)
        objects.append(_sample_wide_object("bridge", range_m, 1.3, 0, 22, camera, rng))
    if rng.random() < traffic.breakwater_share:
        center_x = rng.choice([-1, 1]) * rng.uniform(0.55, 1)
        range_m = max(coast_range_m * rng.uniform(0.35, 0.8), 30 / camera.tan_half_fov)
        relative_width = rng.uniform(0.4, 0.8)
        objects.append(_sample_wide_object("breakwater", range_m, relative_width, center_x, 16, camera, rng))
    return objects


def _get_max_y(static_object: StaticObject) -> float:
    return static_object.footprint[:, 1].max()


def _compute_min_water_range_m(camera: Camera) -> float:
    """Return the range of the water at the bottom center of the frame."""
    _, ray_y, ray_z = camera.compute_rays(camera.width_px / 2, camera.height_px)
    return camera.height_m * max(ray_y, 0) / max(-ray_z, 1e-3)


def _sample_coast(kind: str, range_m: float, camera: Camera, rng: np.random.Generator) -> StaticObject:
    """Sample a coast that spans the view, or a headland that enters it from one side."""
    depth_m = rng.uniform(*COAST_DEPTHS_M[kind])
    if rng.random() < 0.65:
        return _sample_wide_object(kind, range_m, 1.45 + min(depth_m / range_m, 0.6), 0, depth_m, camera, rng)
    relative_width = rng.uniform(0.6, 1.2)
    center_x = rng.choice([-1, 1]) * rng.uniform(0.4, 1)
    return _sample_wide_object(kind, range_m, relative_width, center_x, depth_m, camera, rng)


def _sample_wide_object(
    kind: str,
    range_m: float,
    relative_width: float,
    center_x: float,
    depth_m: float,
    camera: Camera,
    rng: np.random.Generator,
) -> StaticObject:
    """Sample the yaw and seed of an object that is sized and positioned relative to the view.

    `relative_width` is in view widths at `range_m`. `center_x` runs from -1 at the view's left edge to 1.
    """
    view_half_width_m = range_m * camera.tan_half_fov
    yaw_deg = rng.uniform(-1, 1) * min(10 / camera.tan_half_fov, 28)
    width_m = max(2 * relative_width * view_half_width_m, 3 * min(depth_m, 40))
    return StaticObject(
        kind, sample_seed(rng), center_x * view_half_width_m, range_m, yaw_deg, width_m, depth_m
    )


def _sample_obstacle(
    kind: str, coast_range_m: float, camera: Camera, rng: np.random.Generator
) -> StaticObject:
    width_m = rng.uniform(*_OBSTACLE_WIDTHS_M[kind])
    view_fraction = math.exp(rng.uniform(math.log(0.012), math.log(0.12 if width_m < 10 else 0.3)))
    range_m = min(width_m / view_fraction / (2 * camera.tan_half_fov), 0.8 * coast_range_m, 12e3)
    range_m = max(range_m, 1.1 * _compute_min_water_range_m(camera), 3 * width_m)
    seed = sample_seed(rng)
    x_m = rng.uniform(-1, 1) * range_m * camera.tan_half_fov
    return StaticObject(kind, seed, x_m, range_m, 0, width_m, width_m)


def _sample_foreground(kind: str, camera: Camera, rng: np.random.Generator) -> StaticObject:
    min_water_range_m = _compute_min_water_range_m(camera)
    if kind == "breakers":
        near_range_m = max(min_water_range_m, 4)
        depth_m = near_range_m * rng.uniform(0.6, 2.5)
        width_m = 2.2 * camera.tan_half_fov * (near_range_m + depth_m)
        return StaticObject(kind, sample_seed(rng), 0, 0.9 * near_range_m, 0, width_m, depth_m)
    max_range_m = min(_MAX_FOREGROUND_RANGES_M[kind], 0.6 * min_water_range_m)
    far_range_m = max(max_range_m * rng.uniform(0.6, 1), 1.5)
    width_m = max(2.6 * camera.tan_half_fov, 0.7 if kind == "bow" else 0) * far_range_m
    return StaticObject(kind, sample_seed(rng), 0, 0.25 * far_range_m, 0, width_m, 0.75 * far_range_m)
