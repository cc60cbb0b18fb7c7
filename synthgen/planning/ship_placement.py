"""Rejection sampling of ship positions that are in view and clear of other ships, land and the camera."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from blender_scenes.camera import compute_axis_rotation
from blender_scenes.scene import SceneBackground, ShipAsset, ShipInstance, merge_footprints
from blender_scenes.ship_assets import get_ship_bounds
from blender_scenes.ship_bounds import compute_ship_pose
from synthgen.planning.sampling import sample_roll_and_pitch
from synthgen.planning.shore_layout import CAMERA_POINT, COAST_DEPTHS_M
from synthgen.recipe import RenderRecipe

_ATTEMPTS_PER_SHIP = 12
_MIN_RANGE_M = 3.0
_MAX_RANGE_M = 15_000.0
_MAST_IN_VIEW_PROBABILITY = 0.85  # That a close ship is moved back until its full height is in the frame.
_MAX_LENGTH_IN_FRAME_WIDTHS = 1.3  # A longer ship shows only plating. The recipe can raise this limit.
_CLEARANCE_M = 0.3


class ShipPlacer:
    """A sampler of ship arrangements in one background, from a fixed set of assets."""

    def __init__(
        self, recipe: RenderRecipe, background: SceneBackground, assets: Sequence[ShipAsset]
    ) -> None:
        self._recipe = recipe
        self._background = background
        self._assets = assets
        objects = background.static_objects
        self._land_footprint = merge_footprints(objects)
        # A ship may be behind a buoy, but not behind a coast, which would occlude it completely.
        self._coast_footprint = merge_footprints(coast for coast in objects if coast.kind in COAST_DEPTHS_M)
        self._has_quay = bool(objects) and objects[0].kind in ("port", "city")

    def sample_ships(self, rng: np.random.Generator) -> tuple[ShipInstance, ...]:
        """Sample the ships of one frame. Low counts are the most probable. The first ship may be close."""
        traffic = self._recipe.traffic
        if rng.random() < traffic.empty_share:
            return ()
        target_count = int(
            traffic.ships.low + (traffic.ships.high + 1 - traffic.ships.low) * rng.random() ** 3.5
        )
        has_close_ship = rng.random() < traffic.close_share
        ships: list[ShipInstance] = []
        occupied_areas = [self._land_footprint, CAMERA_POINT]
        unused_assets = list(self._assets)
        for _ in range(_ATTEMPTS_PER_SHIP * (target_count + 1)):
            if len(ships) == target_count:
                break
            asset = unused_assets[rng.integers(len(unused_assets))]
            is_close = has_close_ship and not ships
            can_moor = self._has_quay and not asset.speed_kn and not is_close
            ship: ShipInstance | None
            if can_moor and rng.random() < traffic.moored_share:
                ship = self._sample_moored_ship(asset, rng)
            else:
                ship = self._sample_open_water_ship(asset, is_close, ships, rng)
            if ship and self._is_in_view(ship):
                clearance_area = _compute_clearance_area(ship)
                if not shapely.intersects(clearance_area, occupied_areas).any():
                    ships.append(ship)
                    occupied_areas.append(clearance_area)
                    unused_assets.remove(asset)
        return tuple(ships)

    def _sample_open_water_ship(
        self, asset: ShipAsset, is_close: bool, other_ships: list[ShipInstance], rng: np.random.Generator
    ) -> ShipInstance | None:
        """Sample a length in pixels, and a pose at the range that gives it. Return None if out of view."""
        camera = self._background.camera
        traffic = self._recipe.traffic
        if is_close:
            length_px = traffic.close_fill.sample_uniform(rng) * camera.width_px
        else:
            length_px = traffic.length_px.sample_log_uniform(rng)
        range_m = asset.length_m * camera.focal_px / length_px
        if is_close and rng.random() < _MAST_IN_VIEW_PROBABILITY:
            _, ray_y, ray_z = camera.compute_rays(camera.width_px / 2, 0.03 * camera.height_px)
            height_above_camera_m = get_ship_bounds(asset).height_m - camera.height_m
            range_m = max(range_m, height_above_camera_m * ray_y / max(ray_z, 0.01))

        half_fov_deg = camera.fov_deg / 2
        half_length_deg = math.degrees(math.atan2(asset.length_m / 2, range_m))
        if is_close:
            bearing_deg = rng.normal(0, 0.25 * half_fov_deg)
        elif other_ships and rng.random() < traffic.overlap_share:
            overlapped_ship = other_ships[rng.integers(len(other_ships))]
            bearing_deg = overlapped_ship.bearing_deg + rng.uniform(-1.5, 1.5) * half_length_deg
        else:
            bearing_deg = rng.uniform(-1, 1) * (half_fov_deg + 0.3 * half_length_deg)
        beam_on_heading_deg = rng.choice([90, 270]) + rng.normal(0, 28)
        heading_deg = beam_on_heading_deg if rng.random() < traffic.beam_on_share else rng.uniform(0, 360)

        ship = ShipInstance(asset, round(range_m, 2), round(bearing_deg, 4), round(heading_deg, 1) % 360)
        if not self._is_in_view(ship):
            return None
        roll_deg, pitch_deg = sample_roll_and_pitch(
            self._recipe, get_ship_bounds(asset), self._background.environment, rng
        )
        return replace(ship, roll_deg=roll_deg, pitch_deg=pitch_deg)

    def _sample_moored_ship(self, asset: ShipAsset, rng: np.random.Generator) -> ShipInstance:
        quay = self._background.static_objects[0]
        outline = get_ship_bounds(asset).outline
        visible_half_width_m = min(quay.width_m / 2, 1.2 * quay.y_m * self._background.camera.tan_half_fov)
        quay_x_m = rng.uniform(-1, 1) * visible_half_width_m
        quay_y_m = -np.abs(outline[:, 1]).max() - rng.uniform(1, 2)
        quay_rotation = compute_axis_rotation("z", quay.yaw_deg)[:2, :2]
        x_m, y_m = quay_rotation @ (quay_x_m, quay_y_m) + (quay.x_m, quay.y_m)
        yaw_deg = quay.yaw_deg + rng.choice([0, 180])
        bearing_deg = math.degrees(math.atan2(x_m, y_m))
        world_outline = outline @ compute_axis_rotation("z", yaw_deg)[:2, :2].T + (x_m, y_m)
        range_m = float(np.linalg.norm(world_outline, axis=1).min())
        heading_deg = float(yaw_deg + bearing_deg + 90) % 360
        return ShipInstance(asset, round(range_m, 2), round(bearing_deg, 4), round(heading_deg, 2))

    def _is_in_view(self, ship: ShipInstance) -> bool:
        """Check the range, bearing and size limits, the waterline's position, and occlusion by a coast."""
        if not _MIN_RANGE_M <= ship.range_m <= _MAX_RANGE_M or abs(ship.bearing_deg) > 80:
            return False
        camera = self._background.camera
        traffic = self._recipe.traffic
        max_length_px = max(
            max(_MAX_LENGTH_IN_FRAME_WIDTHS, traffic.close_fill.high) * camera.width_px,
            traffic.length_px.high,
        )
        if ship.asset.length_m * camera.focal_px / ship.range_m > max_length_px:
            return False
        bearing_rad = math.radians(ship.bearing_deg)
        nearest_xy = (ship.range_m * math.sin(bearing_rad), ship.range_m * math.cos(bearing_rad))
        (_, waterline_y_px), _ = camera.project_points((*nearest_xy, 0))
        if waterline_y_px >= 1.05 * camera.height_px:
            return False
        return not self._coast_footprint.intersects(shapely.LineString([(0, 0), nearest_xy]))


def _compute_clearance_area(ship: ShipInstance) -> shapely.Polygon:
    """Return the ship's footprint, buffered by the displacement of its masts and keel in roll and pitch."""
    bounds = get_ship_bounds(ship.asset)
    tilt_rad = math.radians(math.hypot(ship.roll_deg, ship.pitch_deg))
    displacement_m = np.abs(bounds.slabs[..., 2]).max() * tilt_rad
    footprint = shapely.Polygon(compute_ship_pose(ship, bounds).transform_outline(bounds.outline))
    return footprint.simplify(0.05).buffer(displacement_m + _CLEARANCE_M, quad_segs=2)
