"""The metadata that a rendered frame records about its camera, environment and difficulty."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

from blender_scenes.scene import Scene, SceneBackground
from synthgen.dataset.records import Annotation

_MAX_FOG_VISIBILITY_M = 8000
_BEAUFORT_THRESHOLDS_M_S = (0.5, 1.6, 3.4, 5.5, 8.0, 10.8, 13.9, 17.2, 20.8, 24.5)


def build_frame_metadata(scene: Scene, annotations: Sequence[Annotation]) -> dict[str, Any]:
    """Build the "camera", "environment", "scene" and "difficulties" fields of a frame's record."""
    camera = scene.background.camera
    environment = scene.background.environment
    sky_fields = (
        {"sky": environment.panorama.name}
        if environment.panorama
        else {"cloud_cover": environment.cloud_cover}
    )
    difficulties = _list_difficulties(scene.background, annotations)
    return {
        "camera": {key: getattr(camera, key) for key in ("fov_deg", "height_m", "pitch_deg", "roll_deg")},
        "environment": {
            "id": environment.id,
            "place": scene.background.location_type,
            "weather": environment.weather,
            "sun_elevation_deg": environment.sun_elevation_deg,
            "sun_bearing_deg": environment.sun_bearing_deg,
            **sky_fields,
            "visibility_m": environment.visibility_m,
            "wind_m_s": environment.wind_m_s,
            "beaufort": bisect.bisect_right(_BEAUFORT_THRESHOLDS_M_S, environment.wind_m_s),
        },
        "scene": "complex" if difficulties else "simple",
        "difficulties": difficulties,
    }


def _list_difficulties(background: SceneBackground, annotations: Sequence[Annotation]) -> list[str]:
    environment = background.environment
    is_sun_ahead = (
        abs(environment.sun_bearing_deg) < background.camera.fov_deg / 2 + 20
        and 0 < environment.sun_elevation_deg < 40
    )
    panorama = environment.panorama
    is_sun_visible = max(panorama.sun_color) > 0.2 if panorama else environment.cloud_cover < 0.85
    is_foggy = environment.visibility_m <= _MAX_FOG_VISIBILITY_M
    boxes_xywh = [annotation.bbox for annotation in annotations if not annotation.iscrowd]
    conditions = {
        "backlight": is_sun_ahead and is_sun_visible and not is_foggy,
        "fog": is_foggy,
        "rain": environment.rain > 0,
        "smoke": environment.smoke > 0,
        "overlap": any(itertools.starmap(_is_touching, itertools.combinations(boxes_xywh, 2))),
    }
    return [name for name, is_present in conditions.items() if is_present]


def _is_touching(first_xywh: Sequence[float], second_xywh: Sequence[float]) -> bool:
    """Return whether two boxes overlap or share a boundary."""
    return all(
        first_xywh[axis] <= second_xywh[axis] + second_xywh[axis + 2]
        and second_xywh[axis] <= first_xywh[axis] + first_xywh[axis + 2]
        for axis in (0, 1)
    )
