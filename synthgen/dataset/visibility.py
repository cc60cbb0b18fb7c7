"""The test of whether a ship differs enough from its background to be scored, rather than ignored."""

import cv2
import numpy as np

MIN_VISIBLE_PIXEL_COUNT = 4
MIN_INTENSITY_DIFFERENCE = 6


def is_instance_visible(image: np.ndarray, background_image: np.ndarray, mask: np.ndarray) -> bool:
    """Return whether enough pixels of `mask` differ from the background in any channel.

    At least MIN_VISIBLE_PIXEL_COUNT pixels must differ by MIN_INTENSITY_DIFFERENCE or more.

    Args:
        image: (H, W, 3) uint8 image with the ship.
        background_image: The same image without the ship.
        mask: (H, W) boolean mask of the ship.
    """
    is_different = (cv2.absdiff(image, background_image) >= MIN_INTENSITY_DIFFERENCE).any(axis=2)
    return np.count_nonzero(mask & is_different) >= MIN_VISIBLE_PIXEL_COUNT
