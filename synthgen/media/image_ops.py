"""Conversions, resizing, blurring and morphology on NumPy images."""

import cv2
import numpy as np

from blender_scenes.color import decode_srgb
from synthgen.dataset.rle import BoxMask

_SRGB_TO_LINEAR_TABLE = decode_srgb(np.arange(256) / 255)
_MIN_SIGMA_PX = 0.05  # OpenCV rejects a sigma of 0 when it has to derive the kernel size.


def is_rgb8(image: np.ndarray) -> bool:
    """Return whether `image` is an (H, W, 3) uint8 array."""
    return image.dtype == np.uint8 and image.shape[2:] == (3,)


def srgb_to_linear(image: np.ndarray) -> np.ndarray:
    """Convert uint8 sRGB values to float32 linear light in [0, 1]."""
    return _SRGB_TO_LINEAR_TABLE[image]


def clip_to_uint8(values: np.ndarray) -> np.ndarray:
    """Round `values`, clip them to [0, 255] and convert them to uint8."""
    return cv2.convertScaleAbs(np.maximum(values, 0)).reshape(values.shape)


def resize_image(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize with area averaging if neither side grows, and with bicubic interpolation otherwise."""
    is_downscaling = width <= image.shape[1] and height <= image.shape[0]
    interpolation = cv2.INTER_AREA if is_downscaling else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=interpolation)


def downscale_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Resize both sides by `scale`. If `scale` is 1 or more, return `image` itself."""
    if scale >= 1:
        return image
    width, height = (max(round(side * scale), 1) for side in image.shape[1::-1])
    return resize_image(image, width, height)


def blur_image(image: np.ndarray, sigma_px: float, sigma_y_px: float | None = None) -> np.ndarray:
    """Apply a Gaussian blur. `sigma_y_px` is the vertical sigma, and defaults to `sigma_px`."""
    if sigma_y_px is None:
        sigma_y_px = sigma_px
    return cv2.GaussianBlur(
        image, (0, 0), sigmaX=max(sigma_px, _MIN_SIGMA_PX), sigmaY=max(sigma_y_px, _MIN_SIGMA_PX)
    )


def dilate_mask(mask: np.ndarray, radius_px: int) -> np.ndarray:
    """Dilate an (H, W) bool mask with a square whose side is 2 * `radius_px` + 1."""
    return cv2.dilate(mask.astype(np.uint8), _build_square_kernel(radius_px)).view(bool)


def erode_mask(mask: np.ndarray, radius_px: int) -> np.ndarray:
    """Erode an (H, W) bool mask with a square whose side is 2 * `radius_px` + 1.

    Pixels outside the array count as set, so the mask is not eroded from the array's border.
    """
    return cv2.erode(mask.astype(np.uint8), _build_square_kernel(radius_px)).view(bool)


def dilate_box_mask(mask: BoxMask, radius_px: int) -> BoxMask:
    """Dilate `mask` as `dilate_mask` does, within its frame."""
    if mask.is_empty:
        return mask
    window = mask.pad_window(radius_px)
    rows, columns = window
    pixels = dilate_mask(mask.crop(window), radius_px)
    return BoxMask.from_crop(pixels, columns.start, rows.start, mask.frame_shape)


def _build_square_kernel(radius_px: int) -> np.ndarray:
    if radius_px < 0:
        raise ValueError(f"radius_px must be at least 0, got {radius_px}.")
    return np.ones((2 * radius_px + 1, 2 * radius_px + 1), np.uint8)
