"""Normalization of a user's HDRI for use as a sky: sun detection, centering and exposure."""

from dataclasses import dataclass

import cv2
import numpy as np

from blender_scenes.scene import Color

_MAX_WIDTH_PX = 4096
_TARGET_LOW_SKY_BRIGHTNESS = 0.45  # The median of the lowest third of the sky is scaled to this.
_SUN_THRESHOLD = 4.0  # Radiance above this is attributed to the sun, which a lamp replaces.
_MAX_RADIANCE = 40.0


@dataclass(frozen=True, eq=False)
class EnvironmentMap:
    """The upper hemisphere of an HDRI, and the illumination estimated from it."""

    pixels: np.ndarray  # (H, 4H, 3) linear RGB, with the sun in the center column.
    sun_elevation_deg: float
    sun_color: Color
    ambient_color: Color


def build_environment_map(panorama: np.ndarray) -> EnvironmentMap:
    """Crop an HDRI to its sky, normalize its exposure, and center it on the sun.

    Args:
        panorama: (H, 2H, 3) equirectangular linear RGB, with the zenith in the first row.
    """
    width = min(panorama.shape[1], _MAX_WIDTH_PX) // 4 * 4
    finite = np.nan_to_num(panorama, posinf=65504).clip(0).astype(np.float32)
    sky = cv2.resize(finite, (width, width // 2), interpolation=cv2.INTER_AREA)[: width // 4]
    brightness = sky.mean(axis=2)
    sky *= _TARGET_LOW_SKY_BRIGHTNESS / max(np.median(brightness[len(sky) * 2 // 3 :]), 1e-12)
    smooth_brightness = cv2.GaussianBlur(brightness, (0, 0), width / 360)
    sun_row, sun_column = np.unravel_index(smooth_brightness.argmax(), brightness.shape)

    elevations = np.pi / 2 * (1 - (np.arange(len(sky)) + 0.5) / len(sky))
    solid_angles = np.cos(elevations) * (2 * np.pi / width) ** 2
    diffuse = np.minimum(sky, _SUN_THRESHOLD)
    sun = np.einsum("rcb,r->b", sky - diffuse, solid_angles) / np.pi
    ambient = np.einsum("rcb,r->b", diffuse, solid_angles) / (2 * np.pi)
    return EnvironmentMap(
        pixels=np.roll(np.minimum(sky, _MAX_RADIANCE), width // 2 - sun_column, axis=1),
        sun_elevation_deg=round(float(np.degrees(elevations[sun_row])), 2),
        sun_color=tuple((sun / max(sun.max() / 1.2, 1)).tolist()),
        ambient_color=tuple(ambient.tolist()),
    )
