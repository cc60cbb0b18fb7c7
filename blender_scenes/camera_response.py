"""Conversion of linear RGB to the final image: exposure, vignetting, rain, tone mapping, blur, contrast."""

import cv2
import numpy as np

from blender_scenes.camera import Camera
from blender_scenes.color import encode_srgb8
from blender_scenes.environment.illumination import Illumination
from blender_scenes.render_regions import Region
from blender_scenes.scene import Environment

_HIGHLIGHT_THRESHOLD = 0.7  # Values above this are compressed toward white instead of clipped.
_CONTRAST_PIVOT_ODDS = 1.2  # The contrast curve's fixed point, as intensity / (255 - intensity).


class CameraResponse:
    """The lens and sensor effects of one camera in one environment."""

    def __init__(self, camera: Camera, environment: Environment, illumination: Illumination) -> None:
        x = np.linspace(-1, 1, camera.width_px, dtype=np.float32)
        y = np.linspace(-1, 1, camera.height_px, dtype=np.float32)[:, None]
        falloff = 1 - environment.vignette * (0.7 * x**2 + 0.3 * y**2)
        self._gain = falloff[..., None] * np.array(environment.exposure, np.float32)
        odds = np.linspace(1e-4, 255, 256) / np.linspace(255, 1e-4, 256)
        odds = _CONTRAST_PIVOT_ODDS * (odds / _CONTRAST_PIVOT_ODDS) ** environment.contrast
        self._contrast_curve = np.round(255 * odds / (1 + odds)).astype(np.uint8)
        self._blur_px = environment.blur_px
        self._rain_layer = None
        if environment.rain:
            opacity = _draw_rain_streaks(camera, environment)[..., None]
            self._rain_layer = self._gain * opacity * (1.1 * illumination.ambient_color).astype(np.float32)
            self._gain *= 1 - opacity

    def apply_tone_mapping(self, linear: np.ndarray, region: Region) -> np.ndarray:
        """Convert the (H, W, 3) linear RGB of `region` to uint8 sRGB.

        A pixel depends only on its own value and position, so a region matches the full frame.
        """
        exposed = linear * self._gain[region.slices]
        if self._rain_layer is not None:
            exposed += self._rain_layer[region.slices]
        excess = np.maximum(exposed - _HIGHLIGHT_THRESHOLD, 0)
        return encode_srgb8(exposed - excess * excess / (excess + 1.15 - _HIGHLIGHT_THRESHOLD))

    def apply_blur_and_contrast(self, image: np.ndarray) -> np.ndarray:
        """Apply the 3x3 lens blur and the contrast curve to a full (H, W, 3) uint8 frame."""
        return cv2.LUT(cv2.GaussianBlur(image, (3, 3), max(self._blur_px, 0.01)), self._contrast_curve)


def _draw_rain_streaks(camera: Camera, environment: Environment) -> np.ndarray:
    """Return the (H, W) opacity of rain streaks, slanted by the wind."""
    rng = np.random.default_rng([environment.seed, 5])
    size_wh = np.array([camera.width_px, camera.height_px])
    slant = 0.04 * environment.wind_m_s * np.sin(np.radians(environment.wind_bearing_deg))
    canvas = np.zeros(size_wh[::-1], np.uint8)
    for opacity, length in ((16, 0.025), (28, 0.06)):
        streak_count = int(environment.rain * 25 / length) + 1
        starts = rng.uniform(-0.05, 1, (streak_count, 2)) * size_wh
        ends = starts + rng.uniform(0.5, 1.5, (streak_count, 1)) * (slant, 1) * length * camera.height_px
        segments = np.stack([starts, ends], axis=1).astype(np.int32)
        cv2.polylines(canvas, segments, False, opacity, 1, cv2.LINE_AA)
    return canvas / np.float32(255)
