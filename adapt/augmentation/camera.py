"""Camera artifacts that albumentations lacks. Their sizes are relative to the image.

Saved pipelines store these classes' module path, names and parameter names.
"""

from statistics import NormalDist
from typing import Any

import albumentations as A
import cv2
import numpy as np

from adapt.augmentation.seeding import WorkerAwareRandomState
from blender_scenes.errors import UserError
from synthgen.media.image_ops import blur_image, clip_to_uint8, downscale_image, is_rgb8, resize_image

NORMAL_QUANTILES = np.array([NormalDist().inv_cdf((index + 0.5) / 256) for index in range(256)], np.float32)
"""A lookup table that maps uniform random bytes to standard normal noise."""

_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_PLAIN, cv2.FONT_HERSHEY_DUPLEX)
_TEXT_COLORS = ((255, 255, 255), (235, 235, 235), (255, 230, 40), (60, 255, 60))
_OUTLINE_COLOR = (20, 20, 20)
_RASTER_HEIGHT_PX = 48
_MAX_DEFOCUS_SIGMA_PX = 4


class SeededTransform(WorkerAwareRandomState, A.ImageOnlyTransform):
    """Base class of image transforms whose only random parameter is a seed, so that they can be replayed."""

    def get_params(self) -> dict[str, int]:
        return {"seed": int(self.random_generator.integers(2**63))}

    def apply(self, img: np.ndarray, seed: int, **params: Any) -> np.ndarray:
        return self.transform_image(self.validate_image(img), np.random.default_rng(seed))

    def validate_image(self, image: np.ndarray) -> np.ndarray:
        """Return `image`, or raise UserError if it is not (H, W, 3) uint8."""
        if not is_rgb8(image):
            raise UserError(
                f"{type(self).__name__} takes 8-bit RGB, and got {image.dtype} of shape {image.shape}. "
                "Put it before any step that converts the image."
            )
        return image

    def transform_image(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a transformed copy of an (H, W, 3) uint8 RGB image."""
        raise NotImplementedError


class SensorNoise(SeededTransform):
    """Adds luminance noise that grows with intensity, and coarser chroma noise.

    `levels` is the range of the noise's standard deviation on white, in 8-bit levels.
    """

    def __init__(self, levels: tuple[float, float] = (1.0, 7.0), p: float = 0.5) -> None:
        super().__init__(p=p)
        self.levels = levels

    def transform_image(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = image.shape[:2]
        chroma_noise = _sample_normal_noise((height // 3 + 1, width // 3 + 1, 3), rng)
        chroma_noise = resize_image(chroma_noise, width, height)
        luminance_noise = cv2.cvtColor(_sample_normal_noise((height, width), rng), cv2.COLOR_GRAY2RGB)
        # The buffers are reused, since each float32 array of a 4K frame is 100 MB.
        noise = cv2.scaleAdd(chroma_noise, rng.uniform(0.1, 0.6), luminance_noise, dst=luminance_noise)
        std_by_intensity = (rng.uniform(*self.levels) * np.sqrt(np.linspace(0.25, 1, 256))).astype(np.float32)
        noise *= cv2.LUT(image, std_by_intensity, dst=chroma_noise)
        return cv2.add(image, noise, dtype=cv2.CV_8U)


class ColourCast(SeededTransform):
    """Simulates a white balance error: each channel's gain is uniform within `strength` of 1."""

    def __init__(self, strength: float = 0.12, p: float = 0.5) -> None:
        super().__init__(p=p)
        self.strength = strength

    def transform_image(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        gains = 1 + self.strength * rng.uniform(-1, 1, 3)
        return cv2.LUT(image, clip_to_uint8(np.arange(256)[:, None, None] * gains))


class LensFlare(SeededTransform):
    """Adds glare from a sun near the top edge, and ghosts on the line from the sun through the center.

    `strength` is the range of the glare's gain.
    """

    def __init__(self, strength: tuple[float, float] = (0.5, 1.2), p: float = 0.5) -> None:
        super().__init__(p=p)
        self.strength = strength

    def transform_image(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = image.shape[:2]
        size_wh = np.array([width, height]) / max(width, height)
        axes = [np.linspace(0, side, round(128 * side) + 2) for side in size_wh]
        grid_xy = np.stack(np.meshgrid(*axes), axis=-1)
        sun_xy = size_wh * (rng.random(), rng.uniform(-0.15, 0.2))
        glow = 1 / (1 + np.square(grid_xy - sun_xy).sum(axis=2) / rng.uniform(0.08, 0.25) ** 2)
        flare = glow[..., None] * (1, rng.uniform(0.88, 1), rng.uniform(0.75, 1))
        for ghost_position in rng.uniform(0.4, 2, rng.integers(5)):  # 0 is the sun, and 1 the image center.
            distance = np.linalg.norm(grid_xy - sun_xy - ghost_position * (size_wh / 2 - sun_xy), axis=2)
            disc = (8 * (1 - distance / rng.uniform(0.015, 0.07))).clip(0, 1)
            flare += disc[..., None] * rng.uniform(0.05, 0.25, 3)
        opacity = (rng.uniform(*self.strength) * flare).clip(0, 0.9).astype(np.float32)
        glare = resize_image(opacity, width, height)
        glare *= 255 - image
        return cv2.add(image, glare, dtype=cv2.CV_8U)


class LensDrops(SeededTransform):
    """Adds defocused water drops. Each blends in a small inverted copy of the image, and is never opaque.

    `count` is the inclusive range of the number of drops.
    """

    def __init__(self, count: tuple[int, int] = (2, 14), p: float = 0.5) -> None:
        super().__init__(p=p)
        self.count = count

    def transform_image(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = image.shape[:2]
        result = image.copy()
        inverted_thumbnail = resize_image(image, 12, 12)[::-1, ::-1]
        for _ in range(rng.integers(*self.count, endpoint=True)):
            radius_px = max(width, height) * rng.uniform(0.01, 0.05)
            drop_width = min(round(2 * radius_px) + 2, width)
            drop_height = min(round(2.3 * radius_px) + 2, height)
            top = rng.integers(height - drop_height + 1)
            left = rng.integers(width - drop_width + 1)
            region = result[top : top + drop_height, left : left + drop_width]
            center_distance = np.hypot(
                np.linspace(-1, 1, drop_height)[:, None], np.linspace(-1, 1, drop_width)
            )
            opacity = (0.85 * (3 * (1 - center_distance)).clip(0, 1)).astype(np.float32)
            refraction = resize_image(inverted_thumbnail, drop_width, drop_height)
            drop = cv2.addWeighted(_apply_defocus_blur(region, radius_px / 6), 0.7, refraction, 0.3, 6)
            region[:] = cv2.blendLinear(drop, region, opacity, 1 - opacity)
        return result


class BurntInText(SeededTransform):
    """Draws random timestamps, positions or camera names in one to three corners of the image."""

    def transform_image(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = image.shape[:2]
        result = image.copy()
        font = _FONTS[rng.integers(len(_FONTS))]
        text_height_px = max(round(width * rng.uniform(0.012, 0.026)), 6)
        margin_px = text_height_px // 2
        outline_px = max(text_height_px // 16, 1)
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * outline_px + 1, 2 * outline_px + 1))
        text_color = _TEXT_COLORS[rng.integers(len(_TEXT_COLORS))]
        for corner_index in rng.permutation(4)[: rng.integers(1, 4)]:
            # The outline is a dilation, because in OpenCV 5 a thicker stroke also widens the text.
            fill = np.pad(_rasterize_text(_sample_overlay_text(rng), font, text_height_px), outline_px)
            outline = cv2.dilate(fill, kernel)
            left = text_height_px if corner_index % 2 else max(width - text_height_px - fill.shape[1], 0)
            top = margin_px if corner_index < 2 else max(height - margin_px - fill.shape[0], 0)
            region = result[top : top + fill.shape[0], left : left + fill.shape[1]]
            for coverage, color in ((outline, _OUTLINE_COLOR), (fill, text_color)):
                alpha = coverage[: region.shape[0], : region.shape[1], None] / 255
                region[:] = np.rint(region + alpha * (np.array(color) - region))
        return result


def _sample_normal_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Sample standard normal noise in 256 steps: enough for 8 bits, and several times faster than NumPy."""
    return cv2.LUT(rng.integers(256, size=shape, dtype=np.uint8), NORMAL_QUANTILES)


def _apply_defocus_blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    """Blur at a resolution where sigma is at most _MAX_DEFOCUS_SIGMA_PX, which bounds the kernel size."""
    scale = min(_MAX_DEFOCUS_SIGMA_PX / sigma_px, 1)
    return resize_image(blur_image(downscale_image(image, scale), sigma_px * scale), *image.shape[1::-1])


def _rasterize_text(text: str, font: int, height_px: int) -> np.ndarray:
    """Return the uint8 coverage of `text`, cropped to its glyphs and scaled to `height_px` rows."""
    scale = cv2.getFontScaleFromHeight(font, _RASTER_HEIGHT_PX)
    (text_width, _), _ = cv2.getTextSize(text, font, scale, 1)
    canvas = np.zeros((3 * _RASTER_HEIGHT_PX, text_width + 2 * _RASTER_HEIGHT_PX), np.uint8)
    cv2.putText(canvas, text, (_RASTER_HEIGHT_PX, 2 * _RASTER_HEIGHT_PX), font, scale, 255, 1, cv2.LINE_AA)
    left, top, width, height = cv2.boundingRect(canvas)
    glyphs = canvas[top : top + height, left : left + width]
    return resize_image(glyphs, round(width * height_px / height), height_px)


def _sample_overlay_text(rng: np.random.Generator) -> str:
    timestamp = np.datetime64("2010-01-01") + np.timedelta64(int(rng.integers(600_000_000)), "s")
    texts = (
        str(timestamp).replace("T", " "),
        f"CAM {rng.integers(1, 17):02}",
        f"{rng.uniform(0, 70):.4f}N {rng.uniform(0, 180):.4f}E",
        f"HDG {rng.integers(360):03} SOG {rng.uniform(0, 25):.1f}",
    )
    return texts[rng.integers(len(texts))]
