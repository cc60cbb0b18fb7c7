"""Regions for the teacher to classify upscaled, since a distant boat is smaller than a patch."""

import cv2
import numpy as np
from scipy import ndimage

from adapt.background_analysis.local_contrast import compute_local_contrast
from train import boxes

ZOOM_SIZE_WH = (196, 126)
ZOOM_PATCH_COUNT = 14 * 9
_MIN_INTENSITY_DIFFERENCE = 5
_MIN_EDGE_CONTRAST = 7
_MIN_PEAK_CONTRAST = 15
_WINDOW_TO_BOX_RATIO = 2.6
_MIN_WINDOW_WIDTH_PX = 48


def propose_salient_regions(image: np.ndarray, water: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` xyxy boxes of the regions in the mask `water` with the most contrast."""
    contrast = (
        compute_local_contrast(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), _MIN_INTENSITY_DIFFERENCE) * water
    )
    region_mask = cv2.dilate((contrast > _MIN_EDGE_CONTRAST).view(np.uint8), np.ones((3, 7), np.uint8))
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(region_mask)
    is_region = region_mask.view(bool)
    peaks = np.array(
        ndimage.maximum(contrast[is_region], labels[is_region], range(count)) if count > 1 else [0]
    )
    # Ranked by total energy, since sun glitter is as bright as a boat, but thin.
    ranked = np.argsort(-np.bincount(labels[is_region], contrast[is_region] ** 2, count), kind="stable")
    return boxes.convert_xywh_to_xyxy(statistics[ranked[peaks[ranked] > _MIN_PEAK_CONTRAST][:max_count], :4])


def compute_zoom_window(box: np.ndarray, frame_size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the origin (x, y) and size of a window around an xyxy `box`, with ZOOM_SIZE_WH's aspect."""
    shape = np.divide(ZOOM_SIZE_WH, ZOOM_SIZE_WH[0])
    width = max(_WINDOW_TO_BOX_RATIO * (boxes.compute_sizes(box) / shape).max(), _MIN_WINDOW_WIDTH_PX)
    window_wh = np.minimum(np.rint(width * shape), frame_size).astype(int)
    return boxes.compute_window_origin(box, window_wh, frame_size), window_wh
