"""Anchors and box arithmetic. Boxes are xyxy (left, top, right, bottom) in pixels unless named otherwise."""

import math
from functools import lru_cache

import numpy as np

STRIDES_PX = (8, 16, 32, 64, 128)
# The anchors are half of EfficientDet's size and mostly wider than tall, because ships are small and long.
_ANCHOR_SCALES = tuple(2 * 2 ** (index / 3) for index in range(3))
_ANCHOR_ASPECT_RATIOS = (0.8, 2.0, 4.5)
ANCHORS_PER_CELL = len(_ANCHOR_SCALES) * len(_ANCHOR_ASPECT_RATIOS)
_MAX_LOG_SCALE = 4
_ANCHOR_SIZES_IN_STRIDES = np.array(
    [(scale * ratio**0.5, scale / ratio**0.5) for scale in _ANCHOR_SCALES for ratio in _ANCHOR_ASPECT_RATIOS]
)
_MAX_ANCHOR_HALF_SIZE_IN_STRIDES = (_ANCHOR_SIZES_IN_STRIDES.max(axis=0) / 2).tolist()


@lru_cache(maxsize=16)
def anchors(height: int, width: int) -> np.ndarray:
    """Return an image's (N, 4) anchors in the order of the network's outputs: level, row, column, shape."""
    levels = []
    for stride in STRIDES_PX:
        rows, columns = np.mgrid[: math.ceil(height / stride), : math.ceil(width / stride)]
        centers_xy = np.stack([columns, rows], axis=-1).reshape(-1, 1, 2) + 0.5
        levels.append(stride * _convert_centers_to_xyxy(centers_xy, _ANCHOR_SIZES_IN_STRIDES).reshape(-1, 4))
    # Column-major order, because box arithmetic reads one coordinate of every box at a time.
    return np.asfortranarray(np.concatenate(levels), np.float32)


def find_anchors_near(box_xyxy: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return ascending indices into `anchors(height, width)` that include all which overlap `box_xyxy`."""
    left, top, right, bottom = box_xyxy.tolist()
    margin_x, margin_y = _MAX_ANCHOR_HALF_SIZE_IN_STRIDES
    levels = []
    for stride, grid in zip(STRIDES_PX, _build_anchor_index_grids(height, width), strict=True):
        # The anchors of cell n are centered on n + 0.5.
        rows = slice(max(int(top / stride - margin_y + 0.5), 0), int(bottom / stride + margin_y + 0.5))
        columns = slice(max(int(left / stride - margin_x + 0.5), 0), int(right / stride + margin_x + 0.5))
        levels.append(grid[rows, columns].ravel())
    return np.concatenate(levels)


@lru_cache(maxsize=16)
def _build_anchor_index_grids(height: int, width: int) -> list[np.ndarray]:
    """Return each level's anchor indices as (rows, columns, ANCHORS_PER_CELL)."""
    grids = []
    first_index = 0
    for stride in STRIDES_PX:
        shape = (math.ceil(height / stride), math.ceil(width / stride), ANCHORS_PER_CELL)
        grids.append(first_index + np.arange(np.prod(shape)).reshape(shape))
        first_index += grids[-1].size
    return grids


def convert_xywh_to_xyxy(bboxes_xywh: object) -> np.ndarray:
    """Convert one COCO box (left, top, width, height), or a sequence of them, to an (N, 4) xyxy array."""
    boxes_xyxy = np.array(bboxes_xywh, np.float64).reshape(-1, 4)
    boxes_xyxy[:, 2:] += boxes_xyxy[:, :2]
    return boxes_xyxy


def compute_sizes(boxes_xyxy: np.ndarray) -> np.ndarray:
    """Return the (..., 2) widths and heights of (..., 4) boxes."""
    return boxes_xyxy[..., 2:] - boxes_xyxy[..., :2]


def compute_centers(boxes_xyxy: np.ndarray) -> np.ndarray:
    """Return the (..., 2) xy centers of (..., 4) boxes."""
    return (boxes_xyxy[..., :2] + boxes_xyxy[..., 2:]) / 2


def compute_areas(boxes_xyxy: np.ndarray) -> np.ndarray:
    """Return the areas of (..., 4) boxes."""
    return (boxes_xyxy[..., 2] - boxes_xyxy[..., 0]) * (boxes_xyxy[..., 3] - boxes_xyxy[..., 1])


def compute_pairwise_intersection(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    """Return the (N, M) intersection areas of (N, 4) and (M, 4) boxes."""
    widths, heights = (
        np.minimum(first_xyxy[:, axis + 2, None], second_xyxy[:, axis + 2])
        - np.maximum(first_xyxy[:, axis, None], second_xyxy[:, axis])
        for axis in (0, 1)
    )
    return np.maximum(widths, 0) * np.maximum(heights, 0)


def compute_pairwise_iou(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    """Return the (N, M) intersection over union of (N, 4) and (M, 4) boxes."""
    intersection = compute_pairwise_intersection(first_xyxy, second_xyxy)
    union = compute_areas(first_xyxy)[:, None] + compute_areas(second_xyxy) - intersection
    return intersection / np.maximum(union, 1e-9)


def encode_offsets(boxes_xyxy: np.ndarray, anchors_xyxy: np.ndarray) -> np.ndarray:
    """Return (N, 4) regression targets: the center's shift in anchor sizes, and the log of the size ratio."""
    anchor_sizes = compute_sizes(anchors_xyxy)
    shifts = (compute_centers(boxes_xyxy) - compute_centers(anchors_xyxy)) / anchor_sizes
    return np.hstack([shifts, np.log(compute_sizes(boxes_xyxy) / anchor_sizes)])


def decode_offsets(offsets: np.ndarray, anchors_xyxy: np.ndarray) -> np.ndarray:
    """Apply (N, 4) `offsets` to their anchors and return xyxy boxes. This inverts `encode_offsets`."""
    anchor_sizes = compute_sizes(anchors_xyxy)
    scales = np.exp(np.minimum(offsets[:, 2:], _MAX_LOG_SCALE))
    centers_xy = compute_centers(anchors_xyxy) + offsets[:, :2] * anchor_sizes
    return _convert_centers_to_xyxy(centers_xy, anchor_sizes * scales)


def is_nested(first_xyxy: np.ndarray, second_xyxy: np.ndarray, min_fraction: float) -> bool:
    """Return whether at least `min_fraction` of the smaller of two (4,) boxes lies inside the other."""
    intersection = compute_pairwise_intersection(first_xyxy[None], second_xyxy[None])[0, 0]
    smaller_area = min(float(compute_areas(first_xyxy)), float(compute_areas(second_xyxy)))
    return bool(intersection >= min_fraction * smaller_area)


def compute_window_origin(
    box_xyxy: np.ndarray, window_wh: np.ndarray, image_wh: tuple[int, ...]
) -> np.ndarray:
    """Return the top-left xy of a window centered on `box_xyxy`, shifted to lie inside the image."""
    return np.clip(compute_centers(box_xyxy) - window_wh / 2, 0, image_wh - window_wh).astype(int)


def _convert_centers_to_xyxy(centers_xy: np.ndarray, sizes_wh: np.ndarray) -> np.ndarray:
    return np.concatenate([centers_xy - sizes_wh / 2, centers_xy + sizes_wh / 2], axis=-1)
