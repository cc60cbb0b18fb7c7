"""Relighting of a foreground layer for a new background."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from adapt.background_analysis.horizon import Horizon
from adapt.compositing.matting import ForegroundLayer
from blender_scenes.color import LUMINANCE_WEIGHTS
from synthgen.media.image_ops import srgb_to_linear

# Below 1, because sky and sea are bluer than the light that reaches a ship.
_SOURCE_CHROMA_EXPONENT = 0.4
_TARGET_CHROMA_EXPONENT = 0.55
_BRIGHTNESS_EXPONENT = 0.6  # Below 1, because a dark sea under a deep blue sky can still be in full sun.
_BACKLIGHT_ATTENUATION = 2.2
_MAX_DEHAZING_GAIN = 2.5
_MAX_BLACK_LEVEL = 0.035
_DARKER_THAN_BACKGROUND_PROBABILITY = 0.6


@dataclass(frozen=True)
class SceneLighting:
    """Lighting statistics of an image, in linear light.

    Attributes:
        ambient: The RGB ambient light, from the median colors of sky and water.
        airlight: The RGB color of haze, from just above the horizon.
        min_horizon_luminance: The luminance of the darkest pixels near the horizon.
        black_level: The luminance of the darkest pixels anywhere. Cheap cameras never reach 0.
    """

    ambient: np.ndarray
    airlight: np.ndarray
    min_horizon_luminance: float
    black_level: float

    @classmethod
    def from_image(
        cls, image: np.ndarray, horizon: Horizon, exclusion_mask: np.ndarray | None = None
    ) -> Self:
        """Estimate the lighting of an (H, W, 3) uint8 RGB image, outside the (H, W) bool `exclusion_mask`."""
        step = max(image.shape[1] // 128, 1)
        radiance = srgb_to_linear(image[::step, ::step]) + 1e-3
        height, width = radiance.shape[:2]
        offsets = horizon.scale_axes(1 / step, 1 / step).compute_offset_map(height, width) / height
        is_valid = np.ones(offsets.shape, bool) if exclusion_mask is None else ~exclusion_mask[::step, ::step]

        def select_pixels(mask: np.ndarray) -> np.ndarray:
            mask = mask & is_valid
            return radiance[mask] if mask.any() else radiance.reshape(-1, 3)

        sky = np.median(select_pixels(offsets < 0), axis=0)
        water = np.median(select_pixels(offsets > 0), axis=0)
        airlight = np.percentile(select_pixels((offsets < 0) & (offsets > -0.2)), 65, axis=0)
        min_horizon_luminance = np.percentile(select_pixels(np.abs(offsets) < 0.1) @ LUMINANCE_WEIGHTS, 2)
        black_level = min(float(np.percentile(radiance @ LUMINANCE_WEIGHTS, 0.3)), _MAX_BLACK_LEVEL)
        return cls(
            sky**0.6 * water**0.4, airlight.astype(np.float32), float(min_horizon_luminance), black_level
        )

    @property
    def frontal_illuminance(self) -> float:
        """The relative illuminance on the side of a ship that faces the camera."""
        # A red horizon indicates a low sun behind the ship, which makes the ship a silhouette.
        redness = max(float(np.log((self.airlight[0] + 0.02) / (self.airlight[2] + 0.02))), 0)
        brightness = float(self.ambient @ LUMINANCE_WEIGHTS) ** _BRIGHTNESS_EXPONENT
        return brightness / (1 + _BACKLIGHT_ATTENUATION * min(redness, 1.5))


def harmonize_lighting(
    layer: ForegroundLayer, source: SceneLighting, target: SceneLighting, rng: np.random.Generator
) -> ForegroundLayer:
    """Remove the `source` scene's haze from `layer`, and apply the `target` scene's light and haze."""
    is_opaque = layer.alpha[..., 0] >= min(0.9, layer.alpha.max())
    opaque_colors = layer.color[is_opaque] / layer.alpha[is_opaque]
    dark_channel = (opaque_colors / source.airlight).min(axis=1)
    source_haze = float(np.clip(0.9 * np.percentile(dark_channel, 3), 0, 0.95))

    # Nothing near the horizon is darker than its haze. That is only a bound: open water can be far brighter.
    airlight_luminance = target.airlight @ LUMINANCE_WEIGHTS
    max_haze = min(target.min_horizon_luminance / airlight_luminance, 0.85)
    target_haze = np.clip(source_haze, rng.uniform(0.05, 0.2) * max_haze, rng.uniform(0.25, 0.6) * max_haze)
    target_haze = max(target_haze, min(0.8 * target.black_level / airlight_luminance, 0.5))

    target_tint = _compute_chromaticity(target.ambient) ** _TARGET_CHROMA_EXPONENT
    source_tint = _compute_chromaticity(source.ambient) ** _SOURCE_CHROMA_EXPONENT
    brightness = target.frontal_illuminance / source.frontal_illuminance
    gain = np.clip(brightness, 0.03, 2.5) * (target_tint / source_tint)
    dehazed = (layer.color - layer.alpha * source_haze * source.airlight).clip(0)
    transmission_ratio = min((1 - target_haze) / (1 - source_haze), _MAX_DEHAZING_GAIN)
    return layer.replace_color(
        dehazed * gain * transmission_ratio + layer.alpha * target_haze * target.airlight
    )


def randomize_lighting(
    layer: ForegroundLayer, background_color: np.ndarray, rng: np.random.Generator
) -> ForegroundLayer:
    """Give `layer` a random saturation, contrast, exposure and haze, relative to its new background.

    Unlike `harmonize_lighting`, this needs no horizon in either image.

    Args:
        layer: The ship. It becomes either darker or brighter than the background.
        background_color: The (3,) mean linear RGB behind it, which is also the color of the haze.
        rng: The source of all random choices.
    """
    straight_color = layer.color / layer.alpha.clip(0.05)
    gray = (straight_color @ LUMINANCE_WEIGHTS)[..., None] + 1e-3
    desaturated = gray + rng.uniform(0.1, 1) * (straight_color - gray)
    color = layer.alpha * desaturated * gray ** rng.uniform(0, 0.5)
    mean_luminance = float((color @ LUMINANCE_WEIGHTS).sum() / layer.alpha.sum()) + 1e-4
    is_darker = rng.random() < _DARKER_THAN_BACKGROUND_PROBABILITY
    exposure_ev = rng.uniform(-2, -0.5) if is_darker else rng.uniform(0.25, 1.6)
    color *= max(float(background_color @ LUMINANCE_WEIGHTS), 0.03) * 2**exposure_ev / mean_luminance
    haze = 0.6 * rng.random() ** 3
    color += haze * (layer.alpha * background_color - color)
    return layer.replace_color(color)


def _compute_chromaticity(color: np.ndarray) -> np.ndarray:
    return (color / (color @ LUMINANCE_WEIGHTS)).clip(0.1, 4)
