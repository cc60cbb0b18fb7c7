"""Conversion of ships that a transform has made invisible into ignore regions."""

from dataclasses import replace

import cv2
import numpy as np

from adapt.sample import Sample
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.dataset.rle import BoxMask
from synthgen.dataset.visibility import MIN_INTENSITY_DIFFERENCE, MIN_VISIBLE_PIXEL_COUNT
from synthgen.media.image_ops import blur_image, dilate_mask

_TESTED_PIXEL_COUNT = 32


def ignore_invisible_instances(sample: Sample) -> Sample:
    """Return a copy in which each ship with too few pixels or too little contrast is an ignore region."""
    semantic = None if sample.semantic is None else sample.semantic.copy()
    instances = []
    for instance in sample.instances:
        if not instance.iscrowd and not _is_visible(sample.image, instance.box_mask):
            instance = replace(instance, iscrowd=True)
            if semantic is not None:
                instance.box_mask.fill(semantic, IGNORE_INDEX)
        instances.append(instance)
    return replace(sample, semantic=semantic, instances=tuple(instances))


def _is_visible(image: np.ndarray, mask: BoxMask) -> bool:
    """Return whether enough pixels of `mask` differ from the nearest pixels outside it.

    The nearest pixels are an estimate of the background behind the ship, which is unknown.
    """
    area = mask.area
    if area < MIN_VISIBLE_PIXEL_COUNT:
        return False
    window = mask.pad_window(5)
    is_ship = mask.crop(window)
    is_near_ship = dilate_mask(is_ship, 2)
    if is_near_ship.all():
        return True
    # Only a subsample of the blurred pixels is tested. Among all pixels, noise alone would pass the test.
    step = max(area // _TESTED_PIXEL_COUNT, 1)
    tested_indices = tuple(indices[::step] for indices in np.nonzero(is_ship))
    blurred = blur_image(image[window], min(area / 100, 1))
    _, nearest_labels = cv2.distanceTransformWithLabels(
        is_near_ship.view(np.uint8), cv2.DIST_L1, 3, None, None, cv2.DIST_LABEL_PIXEL
    )
    background = blurred[~is_near_ship][nearest_labels[tested_indices] - 1]
    has_contrast = (cv2.absdiff(blurred[tested_indices], background) >= MIN_INTENSITY_DIFFERENCE).any(axis=1)
    return np.count_nonzero(has_contrast) >= MIN_VISIBLE_PIXEL_COUNT
