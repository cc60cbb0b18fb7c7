"""Erasing ignore regions from an image, for formats that would treat them as background."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from synthgen.dataset.records import Annotation, Frame
from synthgen.dataset.rle import BoxMask

_MARGIN_PX = 2  # Covers a mask's antialiased edge.
_FALLBACK_GRAY = 114  # Ultralytics' padding color.


def erase_ignore_regions(image: np.ndarray, frame: Frame) -> np.ndarray:
    """Return a copy of an (H, W, 3) image with its ignore regions inpainted. Labelled ships are unchanged.

    Each row is interpolated between the background pixels on both sides, which continues the sea, the sky
    and the horizon. A flat fill would leave a ship's silhouette for the detector to learn as a negative.
    """
    ignore_regions = [annotation for annotation in frame.annotations if annotation.iscrowd]
    kernel = np.ones((2 * _MARGIN_PX + 1, 2 * _MARGIN_PX + 1), np.uint8)
    ignore_mask = cv2.dilate(_rasterize_annotations(ignore_regions, frame), kernel).view(bool)
    ship_mask = _rasterize_annotations(frame.ships, frame).view(bool)
    erase_mask = ignore_mask & ~ship_mask
    background_mask = ~ignore_mask & ~ship_mask
    result = image.copy()
    for y in np.flatnonzero(erase_mask.any(axis=1)):
        erased_x = np.flatnonzero(erase_mask[y])
        background_x = np.flatnonzero(background_mask[y])
        if not len(background_x):
            result[y, erased_x] = _FALLBACK_GRAY
            continue
        for channel in range(3):
            result[y, erased_x, channel] = np.interp(erased_x, background_x, image[y, background_x, channel])
    return result


def _rasterize_annotations(annotations: Sequence[Annotation], frame: Frame) -> np.ndarray:
    """Return the (H, W) uint8 union of the annotations' masks, or of their boxes where they have none."""
    union = np.zeros((frame.height, frame.width), np.uint8)
    for annotation in annotations:
        if annotation.segmentation is not None:
            BoxMask.from_rle(annotation.segmentation).fill(union, 1)
        else:
            left, top, width, height = annotation.bbox
            rows = slice(max(math.floor(top), 0), math.ceil(top + height))
            columns = slice(max(math.floor(left), 0), math.ceil(left + width))
            union[rows, columns] = 1
    return union
