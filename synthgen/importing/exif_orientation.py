"""Application of an EXIF orientation to labels that were drawn on the stored, unrotated pixels."""

from dataclasses import replace

import numpy as np

from synthgen.dataset.records import Annotation
from synthgen.dataset.rle import BoxMask
from synthgen.importing.raw_labels import COORDINATE_DECIMALS, compute_bbox_xywh

TRANSPOSED_ORIENTATIONS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}
"""The EXIF orientations that swap width and height, with whether x and y are flipped after the transpose."""


def apply_exif_orientation_to_mask(mask: np.ndarray, orientation: int) -> np.ndarray:
    """Return the upright (W, H) copy of an (H, W) mask. `orientation` is in TRANSPOSED_ORIENTATIONS."""
    flip_x, flip_y = TRANSPOSED_ORIENTATIONS[orientation]
    return np.ascontiguousarray(mask.T[:: -1 if flip_y else 1, :: -1 if flip_x else 1])


def apply_exif_orientation(
    annotation: Annotation, orientation: int, upright_size_wh: tuple[int, int]
) -> Annotation:
    """Return `annotation` in the coordinates of the upright image, without its polygons.

    Args:
        annotation: An annotation in the coordinates of the stored pixels.
        orientation: A key of TRANSPOSED_ORIENTATIONS.
        upright_size_wh: The size in pixels of the upright image.
    """
    if annotation.segmentation:
        upright_mask = _rotate_box_mask(BoxMask.from_rle(annotation.segmentation), orientation)
        upright = Annotation.from_rle("", upright_mask.to_rle())
        return replace(annotation, bbox=upright.bbox, segmentation=upright.segmentation, polygons=None)
    left, top, width, height = annotation.bbox
    corners_xy = np.array([[top, left], [top + height, left + width]])
    corners_xy = np.where(TRANSPOSED_ORIENTATIONS[orientation], upright_size_wh - corners_xy, corners_xy)
    bbox_xywh = tuple(round(value, COORDINATE_DECIMALS) for value in compute_bbox_xywh(corners_xy))
    return replace(annotation, bbox=bbox_xywh)


def _rotate_box_mask(mask: BoxMask, orientation: int) -> BoxMask:
    """Apply `apply_exif_orientation_to_mask` to the mask's crop, without allocating the full frame."""
    flip_x, flip_y = TRANSPOSED_ORIENTATIONS[orientation]
    # The transpose swaps the axes: the stored rows are the upright columns.
    width, height = mask.frame_shape
    columns, rows = mask.window
    left = width - columns.stop if flip_x else columns.start
    top = height - rows.stop if flip_y else rows.start
    pixels = apply_exif_orientation_to_mask(mask.pixels, orientation)
    return BoxMask.from_crop(pixels, left, top, (height, width))
