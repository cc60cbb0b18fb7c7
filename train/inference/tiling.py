"""Running the network on an image of any size, in overlapping tiles that bound its memory."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from train import boxes
from train.inference.backends import InferenceBackend
from train.inference.limits import MIN_SCORE

MAX_TILE_SIDE_PX = 2048
# A multiple of the largest stride, so that all tiles share one anchor grid. It also exceeds the length of
# any ship that a tiled pyramid level reports, so that ship is whole in the tile whose core holds its center.
_MARGIN_PX = max(boxes.STRIDES_PX)
_MAP_NAMES = ("surfaces", "pixel_types")


class TileSpan(NamedTuple):
    """A tile's extent on one axis, in pixels. The cores of all tiles partition the axis."""

    start: int
    stop: int
    core_start: int
    core_stop: int

    @property
    def core(self) -> slice:
        """The pixels for which this tile's outputs are used."""
        return slice(self.core_start, self.core_stop)


def split_axis(length_px: int, max_side_px: int = MAX_TILE_SIDE_PX) -> list[TileSpan]:
    """Return the fewest overlapping spans of at most `max_side_px` that cover `length_px`."""
    if length_px <= max_side_px:
        return [TileSpan(0, length_px, 0, length_px)]
    overlap_px = 2 * _MARGIN_PX
    count = math.ceil((length_px - overlap_px) / (max_side_px - overlap_px))
    step_px = math.ceil((length_px - overlap_px) / count / _MARGIN_PX) * _MARGIN_PX
    edges = [0, *(index * step_px + _MARGIN_PX for index in range(1, count)), length_px]
    return [
        TileSpan(
            index * step_px, min((index + 1) * step_px + overlap_px, length_px), *edges[index : index + 2]
        )
        for index in range(count)
    ]


def run_network(backend: InferenceBackend, image: np.ndarray, *, tiled: bool) -> dict[str, np.ndarray]:
    """Return the network's outputs for an (H, W, 3) uint8 image whose sides are multiples of 32.

    The segmenter's maps cover the whole image. The detector's outputs have one row for each anchor that
    scores above MIN_SCORE: `anchor_ships` (N,) logits, `anchor_boxes` (N, 4) in the image's pixels, and
    `anchor_types` (N, classes) logits. With `tiled`, the backend gets no side above MAX_TILE_SIDE_PX.
    """
    height, width = image.shape[:2]
    max_side_px = MAX_TILE_SIDE_PX if tiled else max(height, width)
    maps: dict[str, np.ndarray] = {}
    anchor_rows: dict[str, list[np.ndarray]] = defaultdict(list)
    for rows, columns in product(split_axis(height, max_side_px), split_axis(width, max_side_px)):
        tile = np.ascontiguousarray(image[rows.start : rows.stop, columns.start : columns.stop])
        outputs = backend(tile)
        for name in filter(outputs.__contains__, _MAP_NAMES):
            logits = outputs[name]
            stride = len(tile) // logits.shape[1]
            if name not in maps:
                maps[name] = np.empty((len(logits), height // stride, width // stride), logits.dtype)
            target = maps[name][:, *(_get_core_cells(span, stride, 0) for span in (rows, columns))]
            target[:] = logits[:, *(_get_core_cells(span, stride, span.start) for span in (rows, columns))]
        if "anchor_ships" in outputs:
            for name, values in _decode_core_anchors(outputs, rows, columns, (height, width)).items():
                anchor_rows[name].append(values)
    return maps | {name: np.concatenate(parts) for name, parts in anchor_rows.items()}


def _get_core_cells(span: TileSpan, stride: int, origin_px: int) -> slice:
    return slice((span.core_start - origin_px) // stride, (span.core_stop - origin_px) // stride)


def _decode_core_anchors(
    outputs: Mapping[str, np.ndarray], rows: TileSpan, columns: TileSpan, image_shape: tuple[int, int]
) -> dict[str, np.ndarray]:
    """Decode the anchors of one tile that score above MIN_SCORE and are centered in its core."""
    indices = np.flatnonzero(outputs["anchor_ships"] > math.log(MIN_SCORE / (1 - MIN_SCORE)))
    anchors = boxes.anchors(rows.stop - rows.start, columns.stop - columns.start)[indices]
    anchors += np.array([columns.start, rows.start] * 2, np.float32)
    # The last cell of a coarse stride can be centered outside the image.
    x, y = np.minimum(boxes.compute_centers(anchors), np.subtract(image_shape[::-1], 1)).T
    in_core = (
        (columns.core_start <= x) & (x < columns.core_stop) & (rows.core_start <= y) & (y < rows.core_stop)
    )
    indices = indices[in_core]
    return {
        "anchor_ships": outputs["anchor_ships"][indices],
        "anchor_boxes": boxes.decode_offsets(outputs["anchor_offsets"][indices], anchors[in_core]),
        "anchor_types": outputs["cell_types"][indices // boxes.ANCHORS_PER_CELL],
    }
