"""Blending of foreground layers, their reflections and their wakes into a background image."""

import cv2
import numpy as np

from adapt.compositing.matting import ForegroundLayer
from blender_scenes.color import LUMINANCE_WEIGHTS, encode_srgb8
from synthgen.media.image_ops import blur_image, clip_to_uint8, dilate_mask, resize_image, srgb_to_linear

_RENDER_BLUR_SIGMA_PX = 0.45
_MAX_BLUR_SIGMA_PX = 1.4  # The estimate is too high in fog, where even a good lens shows no sharp edge.


class CompositeCanvas:
    """Draws on a background image in place, matching its blur and noise.

    Args:
        image: (H, W, 3) uint8 RGB.
        reflection_mask: (H, W) bool, true on the water that may show reflections. It is not copied.
        blur_sigma_px: The Gaussian blur of `image`.
        noise_std: The standard deviation of the noise in `image`, in 8-bit levels.
        noise_scale_px: The grain size of that noise.
    """

    def __init__(
        self,
        image: np.ndarray,
        reflection_mask: np.ndarray,
        blur_sigma_px: float,
        noise_std: float,
        noise_scale_px: float,
    ) -> None:
        self.image = image
        self._reflection_mask = reflection_mask
        missing_variance = max(blur_sigma_px**2 - _RENDER_BLUR_SIGMA_PX**2, 0)
        self._blur_sigma_px = min(missing_variance**0.5, _MAX_BLUR_SIGMA_PX)
        self._noise_std = noise_std
        self._noise_scale_px = max(noise_scale_px, 1)

    def draw_layer(self, layer: ForegroundLayer, rng: np.random.Generator) -> None:
        """Blur `layer`, alpha-blend it in linear light, and add noise to it."""
        layer_height, layer_width = layer.alpha.shape[:2]
        top, left = max(layer.top, 0), max(layer.left, 0)
        region = self.image[top : layer.top + layer_height, left : layer.left + layer_width]
        height, width = region.shape[:2]
        rgba = blur_image(layer.to_rgba(), self._blur_sigma_px)
        color, alpha = np.split(rgba[top - layer.top :, left - layer.left :][:height, :width], [3], axis=2)
        noise_shape = [round(side / self._noise_scale_px) + 1 for side in (height, width)]
        unit_noise = resize_image(rng.standard_normal(noise_shape, np.float32), width, height)
        noise = self._noise_std * unit_noise[..., None]
        region[:] = clip_to_uint8(encode_srgb8(color + (1 - alpha) * srgb_to_linear(region)) + alpha * noise)

    def draw_reflection(
        self, layer: ForegroundLayer, waterline_y: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Mirror each column of `layer` about its row in `waterline_y`, distorted by the image's waves."""
        layer_height, layer_width = layer.alpha.shape[:2]
        top = max(int(waterline_y.min()) - 1, 0)
        left = max(layer.left, 0)
        window = slice(top, int(waterline_y.max()) + layer_height), slice(left, layer.left + layer_width)
        water = srgb_to_linear(self.image[window])
        if not water.size:
            return
        ripples, roughness = _estimate_ripples(water)

        first_column = left - layer.left
        frame_y, layer_x = np.indices(ripples.shape, np.float32)
        frame_y += top
        layer_x += first_column
        mirror_y = waterline_y[first_column:][: ripples.shape[1]].astype(np.float32)
        signed_distance = frame_y + 0.5 - mirror_y
        distance = signed_distance.clip(0)
        map_x = layer_x + ripples * np.minimum(0.1 * distance, 2.5)
        map_y = mirror_y - distance * (1 + (0.05 + 0.2 * roughness) * ripples) - int(layer.top) - 0.5
        mirrored = cv2.remap(layer.to_rgba(), map_x, map_y, cv2.INTER_LINEAR)
        mirrored = blur_image(mirrored, 0.8 + self._blur_sigma_px, 0.5 + 0.03 * layer_height * roughness)
        mirrored_color, mirrored_alpha = np.split(mirrored, [3], axis=2)

        falloff = np.exp(-distance / (layer_height * (1.4 - 1.05 * roughness)))
        strength = rng.uniform(0.8, 1) * falloff * (1 + 0.3 * roughness * ripples)
        water_weight = blur_image(dilate_mask(self._reflection_mask[window], 2).astype(np.float32), 1.5)
        strength = (strength.clip(0, 0.9) * water_weight * (signed_distance + 1.5).clip(0, 1))[..., None]
        # Water reflects only part of the light, and adds its own color.
        reflection = 0.35 * mirrored_color + 0.1 * water * mirrored_alpha
        self.image[window] = encode_srgb8(water + strength * (reflection - water * mirrored_alpha))

    def draw_wake(
        self,
        water_mask: np.ndarray,
        origin_xy: tuple[int, int],
        boat_length_px: int,
        rng: np.random.Generator,
    ) -> None:
        """Draw foam within `water_mask`, to the left or right of a boat's waterline center at `origin_xy`.

        A fast boat's wake is often brighter and longer than the boat, and is not part of its label.
        """
        origin_x, origin_y = origin_xy
        height, width = self.image.shape[:2]
        thickness_px = max(boat_length_px * rng.uniform(0.03, 0.1), 0.7)
        top = max(int(origin_y - 3 * thickness_px), 0)
        bottom = min(int(origin_y + 3 * thickness_px) + 1, height)
        y, x = np.ogrid[top:bottom, :width]
        lengths_astern = (x - origin_x) * rng.choice([-1, 1]) / boat_length_px
        profile = np.interp(lengths_astern, (0, 0.5, rng.uniform(1, 2.5)), (0, rng.uniform(0.3, 1), 0))
        foam = profile * np.exp(-(((y - origin_y) / thickness_px + 0.5) ** 2)) * water_mask[top:bottom]
        foam *= resize_image(rng.uniform(0.4, 1, (3, 96)).astype(np.float32), width, bottom - top).clip(0, 1)
        region = self.image[top:bottom]
        foam_intensity = min(region.mean() + rng.uniform(40, 130), 255)
        region[:] = clip_to_uint8(region + foam[..., None] * (foam_intensity - region.astype(np.float32)))


def _estimate_ripples(water: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the standardized band-pass log luminance of linear RGB `water`, and a roughness up to 1."""
    log_luminance = np.log(water @ LUMINANCE_WEIGHTS + 0.01)
    ripples = blur_image(log_luminance, 1, 0.4) - blur_image(log_luminance, 6, 3)
    std = ripples.std()
    return (ripples / (std + 0.01)).clip(-2.5, 2.5), float(np.clip(std / 0.12, 0.1, 1))
