"""A spatial index query for overlapping boxes, which avoids comparing every pair."""

from collections.abc import Sequence

import numpy as np
import shapely


def find_overlapping_boxes(
    queries_xywh: Sequence[Sequence[float]] | np.ndarray, boxes_xywh: Sequence[Sequence[float]] | np.ndarray
) -> list[list[int]]:
    """Return, for each query box, the ascending indices of the `boxes_xywh` that overlap or touch it."""
    pairs = shapely.STRtree(_build_rectangles(boxes_xywh)).query(_build_rectangles(queries_xywh))
    neighbors: list[list[int]] = [[] for _ in queries_xywh]
    for query_index, box_index in pairs[:, np.argsort(pairs[1])].T.tolist():
        neighbors[query_index].append(box_index)
    return neighbors


def _build_rectangles(boxes_xywh: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    left, top, width, height = np.array(boxes_xywh, float).reshape(-1, 4).T
    return shapely.box(left, top, left + width, top + height)
