"""The description of a scene, as frozen values that need no Blender.

The world is in metres, with the sea at z = 0. The camera is above the origin and looks along +Y, so +X is to
its right. Bearings are clockwise from +Y.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from blender_scenes.camera import Camera, compute_axis_rotation

Color = tuple[float, float, float]
"""Linear RGB."""


@dataclass(frozen=True)
class Panorama:
    """A user's HDRI sky, stored as a .npy array of linear RGB with the sun in the center column."""

    name: str
    path: Path
    sun_elevation_deg: float
    sun_color: Color
    ambient_color: Color


@dataclass(frozen=True)
class Environment:
    """The weather, sea state and camera response parameters. `seed` determines the clouds and the waves."""

    id: int
    seed: int
    weather: str
    sun_elevation_deg: float
    sun_bearing_deg: float
    cloud_cover: float
    visibility_m: float
    wind_m_s: float
    wind_bearing_deg: float
    water_color: Color
    rain: float = 0.0
    smoke: float = 0.0
    exposure: Color = (1.0, 1.0, 1.0)
    vignette: float = 0.0
    contrast: float = 1.0
    blur_px: float = 0.0
    panorama: Panorama | None = None


@dataclass(frozen=True)
class StaticObject:
    """An object that is not a ship, such as a coast or a buoy, inside a rectangular footprint.

    (x_m, y_m) is the center of the footprint's front edge. At a yaw of 0 it extends `depth_m` along +Y.
    """

    kind: str
    seed: int
    x_m: float
    y_m: float
    yaw_deg: float
    width_m: float
    depth_m: float

    @property
    def footprint(self) -> np.ndarray:
        """The (4, 2) corners of the footprint, in world coordinates."""
        corners = np.array([(-0.5, 0), (0.5, 0), (0.5, 1), (-0.5, 1)]) * (self.width_m, self.depth_m)
        return corners @ compute_axis_rotation("z", self.yaw_deg)[:2, :2].T + (self.x_m, self.y_m)

    @property
    def footprint_polygon(self) -> shapely.Polygon:
        """The footprint as a polygon."""
        return shapely.Polygon(self.footprint)


@dataclass(frozen=True)
class SceneBackground:
    """Everything in a scene except its ships. Scenes with equal backgrounds share one render of it."""

    camera: Camera
    environment: Environment
    static_objects: tuple[StaticObject, ...] = ()
    location_type: str = "open"  # "open", "coast" or "harbour".


@dataclass(frozen=True)
class ShipAsset:
    """The specification of a ship's mesh, and the speed that determines its wake.

    With `mesh_path` it is a stored model, repainted if `seed` is given. Without, it is the built-in ship
    that `type`, `seed` and `length_m` generate.
    """

    name: str
    type: str
    length_m: float
    mesh_path: Path | None = None
    seed: int | None = None
    speed_kn: float = 0.0
    copy_index: int = 0  # Distinguishes assets that are otherwise equal.


@dataclass(frozen=True)
class ShipInstance:
    """A ship asset with its position and orientation in a scene.

    `range_m` is the horizontal distance from the camera to the ship's nearest point, and `bearing_deg` points
    amidships. `heading_deg` is the aspect angle: 0 is bow toward the camera and 90 shows the starboard side.
    """

    asset: ShipAsset
    range_m: float
    bearing_deg: float
    heading_deg: float
    roll_deg: float = 0.0
    pitch_deg: float = 0.0


@dataclass(frozen=True)
class Scene:
    """The content of one frame. No asset appears in it twice."""

    index: int
    background: SceneBackground
    ships: tuple[ShipInstance, ...]


def merge_footprints(static_objects: Iterable[StaticObject]) -> shapely.Geometry:
    """Return the union of the objects' footprints."""
    return shapely.union_all([static_object.footprint_polygon for static_object in static_objects])
