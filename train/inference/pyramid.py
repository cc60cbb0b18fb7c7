"""The image pyramid for inference, and the range of ship sizes that each level reports."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from synthgen.media.image_ops import resize_image
from train import boxes
from train.recipe import MAX_ZOOM, SIDE_MULTIPLE_PX

_MIN_SCALE_STEP = 1.25
_MAX_SCALE_STEP = 2.6
_ZOOM_SIZE_WH = (224, 128)
_ZOOMED_SHIP_LENGTH_PX = 56
_HANDOVER_LENGTH_PX = 40
_MIN_DETECTABLE_LENGTH_PX = 24
"""Bounds on a ship's length in a level's pixels. They differ, so that adjacent levels' ranges overlap."""


@dataclass(frozen=True)
class PyramidLevel:
    """One forward pass. It reports ships whose longer side, in frame pixels, is within its size range."""

    scale: float
    min_size_px: float = 0
    max_size_px: float = math.inf
    crop_xyxy: tuple[int, ...] | None = None  # None means the whole frame.

    def get_crop_box(self, height: int, width: int) -> tuple[int, ...]:
        """Return the xyxy box that this level covers in a frame of the given size."""
        return self.crop_xyxy or (0, 0, width, height)

    def compute_size(self, height: int, width: int) -> tuple[int, int]:
        """Return the (width, height) of the scaled crop, before padding."""
        left, top, right, bottom = self.get_crop_box(height, width)
        return max(round((right - left) * self.scale), 1), max(round((bottom - top) * self.scale), 1)

    def prepare_image(self, image: np.ndarray) -> np.ndarray:
        """Crop and scale `image`, and pad its right and bottom to a multiple of SIDE_MULTIPLE_PX."""
        left, top, right, bottom = self.get_crop_box(*image.shape[:2])
        width, height = self.compute_size(*image.shape[:2])
        bottom_padding, right_padding = (-side % SIDE_MULTIPLE_PX for side in (height, width))
        scaled = resize_image(image[top:bottom, left:right], width, height)
        return cv2.copyMakeBorder(scaled, 0, bottom_padding, 0, right_padding, cv2.BORDER_REPLICATE)


def compute_zoom_level(box: np.ndarray, frame_size: tuple[int, int]) -> PyramidLevel:
    """Return a level that upscales the surroundings of a small box, in a frame of (width, height)."""
    scale = float(np.clip(_ZOOMED_SHIP_LENGTH_PX / boxes.compute_sizes(box).max(), 1, MAX_ZOOM))
    window_wh = np.minimum(np.divide(_ZOOM_SIZE_WH, scale).astype(int), frame_size)
    origin_xy = boxes.compute_window_origin(box, window_wh, frame_size)
    return PyramidLevel(scale, crop_xyxy=(*origin_xy.tolist(), *(origin_xy + window_wh).tolist()))


def compute_pyramid_levels(
    size: tuple[int, int], trained_size: tuple[int, int], detail_px: int | None = None
) -> list[PyramidLevel]:
    """Return the levels for a frame of `size` (width, height), coarsest first.

    The first fits the frame into `trained_size`. The last has full resolution, or a longer side of
    `detail_px`.
    """
    coarsest = min(trained_size[0] / size[0], trained_size[1] / size[1], 1)
    finest = 1.0 if detail_px is None else max(min(detail_px / max(size), 1), coarsest)
    if finest / coarsest < _MIN_SCALE_STEP:
        return [PyramidLevel(finest)]
    scales = np.geomspace(
        coarsest, finest, math.ceil(math.log(finest / coarsest, _MAX_SCALE_STEP)) + 1
    ).tolist()
    # Only the first level has a minimum size, since refinement may confirm a ship that the finest missed.
    min_sizes_px = [_MIN_DETECTABLE_LENGTH_PX / coarsest] + [0] * (len(scales) - 1)
    max_sizes_px = [math.inf] + [_HANDOVER_LENGTH_PX / scale for scale in scales[:-1]]
    return [PyramidLevel(*fields) for fields in zip(scales, min_sizes_px, max_sizes_px, strict=True)]
