"""Local contrast, which reveals small objects on the water, such as distant boats."""

import cv2
import numpy as np
from scipy import ndimage

from synthgen.media.image_ops import blur_image, resize_image


def compute_local_contrast(gray: np.ndarray, min_contrast: float) -> np.ndarray:
    """Return each pixel's contrast as a multiple of the mean contrast in its neighborhood.

    Args:
        gray: (H, W) uint8 image.
        min_contrast: The result is 0 where the contrast does not exceed this many 8-bit levels.
    """
    # The median is taken along rows only, because the water's brightness changes with range.
    row_median = ndimage.median_filter(gray[:, ::4], (1, 15))
    background = resize_image(row_median, *gray.shape[::-1]).astype(np.float32)
    contrast = np.abs(blur_image(gray - background, 1, 0.6))
    return contrast * (contrast > min_contrast) / cv2.blur(contrast, (201, 31)).clip(1e-3)
