"""The named augmentation pipelines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import albumentations as A
import cv2
import numpy as np

from adapt.augmentation.camera import (
    NORMAL_QUANTILES,
    BurntInText,
    ColourCast,
    LensDrops,
    LensFlare,
    SensorNoise,
)


@dataclass(frozen=True)
class Preset:
    """A factory of albumentations transforms, and the probability that a mosaic precedes them."""

    build_transforms: Callable[[], list[A.BasicTransform]]
    mosaic_probability: float = 0.0


class GaussNoise(A.GaussNoise):
    """Adds per-channel Gaussian noise to uint8 RGB in int16. The base class's float64 takes 380 MB at 4K."""

    def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        sigma = 255 * self.py_random.uniform(*self.std_range)
        mean = 255 * self.py_random.uniform(*self.mean_range)
        rng = np.random.default_rng(self.random_generator.integers(0, 2**16))
        quantiles = np.rint(mean + sigma * NORMAL_QUANTILES).astype(np.int16)
        return {"noise_map": cv2.LUT(rng.integers(256, size=params["shape"], dtype=np.uint8), quantiles)}

    def apply(self, img: np.ndarray, noise_map: np.ndarray, **params: Any) -> np.ndarray:
        return cv2.add(img, noise_map, dtype=cv2.CV_8U)


def _build_random_crop() -> A.BasicTransform:
    # The crop is relative and is resized back, so that it accepts frames of any size.
    return A.CropAndPad(percent=(-0.15, 0.0), keep_size=True, p=0.5)


def _build_color_jitter() -> A.BasicTransform:
    return A.ColorJitter(
        brightness=(0.7, 1.15), contrast=(0.7, 1.3), saturation=(0.5, 1.4), hue=(0, 0), p=0.7
    )


def _build_segmentation_transforms() -> list[A.BasicTransform]:
    return [
        A.HorizontalFlip(p=0.5),
        A.Affine(scale=(0.9, 1.4), translate_percent=(-0.06, 0.06), rotate=(-8, 8), keep_ratio=True, p=0.6),
        _build_random_crop(),
        A.GridDistortion(num_steps=4, distort_limit=(-0.15, 0.15), p=0.25),
        A.RGBShift(r_shift_limit=(-15, 15), g_shift_limit=(-15, 15), b_shift_limit=(-15, 15), p=0.5),
        A.GaussianBlur(sigma_limit=(0.4, 1.2), p=0.25),
        GaussNoise(std_range=(0.005, 0.03), p=0.35),
    ]


def _build_light_transforms() -> list[A.BasicTransform]:
    return [
        A.HorizontalFlip(p=0.5),
        A.Affine(scale=(1, 1.1), rotate=(-6, 6), keep_ratio=True, p=0.2),
        # Real water and boats often have far less saturation and contrast than renders.
        A.ColorJitter(
            brightness=(0.55, 1.25), contrast=(0.5, 1.25), saturation=(0.1, 1.4), hue=(-0.05, 0.05), p=0.7
        ),
        A.GaussianBlur(sigma_limit=(0.4, 1.0), p=0.15),
    ]


def _build_camera_transforms() -> list[A.BasicTransform]:
    # In the order of the imaging pipeline: lens, sensor, image processing, encoder.
    return [
        LensDrops(p=0.12),
        LensFlare(p=0.12),
        A.MotionBlur(blur_limit=(3, 7), allow_shifted=False, direction_range=(0, 0), p=0.2),
        SensorNoise(p=0.5),
        ColourCast(p=0.5),
        A.Sharpen(alpha=(0.03, 0.2), lightness=(1, 1), p=0.3),
        BurntInText(p=0.2),
        A.ImageCompression(quality_range=(30, 90), p=0.6),
    ]


PRESETS = {
    "published": Preset(
        lambda: [_build_color_jitter(), *_build_segmentation_transforms()], mosaic_probability=0.2
    ),
    "segmentation": Preset(_build_segmentation_transforms),
    "detection": Preset(lambda: [_build_color_jitter(), _build_random_crop()], mosaic_probability=0.5),
    "light": Preset(_build_light_transforms),
    "camera": Preset(_build_camera_transforms),
}
