"""Resizing box-local masks as if their whole frame had been resized."""

from collections.abc import Sequence

import cv2
import numpy as np

from synthgen.dataset.rle import BoxMask, Window


class MaskResizer:
    """Maps masks from a frame of `source_shape` to one of `output_shape`, both (height, width).

    The cost of each call is that of the mask's box. `origin_xy` is the position of the source frame's origin
    in the masks' own frame, so that a crop can be resized.
    """

    def __init__(
        self, source_shape: Sequence[int], output_shape: Sequence[int], origin_xy: Sequence[int] = (0, 0)
    ) -> None:
        self._output_shape = output_shape
        self._rows = _AxisMapping(source_shape[0], output_shape[0], origin_xy[1])
        self._columns = _AxisMapping(source_shape[1], output_shape[1], origin_xy[0])

    def find_source_window(self, output_window: Window) -> Window:
        """Return a window outside which no mask pixel affects `output_window`."""
        return self._rows.find_source_span(output_window[0]), self._columns.find_source_span(output_window[1])

    def resize_nearest(self, mask: BoxMask) -> BoxMask:
        """Return the mask that `cv2.resize` gives with INTER_NEAREST_EXACT."""
        rows, columns = mask.window
        top, row_indices = self._rows.find_nearest(rows)
        left, column_indices = self._columns.find_nearest(columns)
        pixels = mask.pixels.take(row_indices, axis=0).take(column_indices, axis=1)
        return BoxMask.from_crop(pixels, left, top, self._output_shape)

    def resize_by_coverage(self, mask: BoxMask, min_coverage: float = 1e-6) -> BoxMask:
        """Return the output pixels of which `mask` covers a fraction above `min_coverage`.

        Coverage is INTER_AREA's value along an axis that shrinks, and INTER_LINEAR's along one that grows.
        """
        rows, columns = mask.window
        top, coverage = self._rows.compute_means(mask.pixels, rows)
        left, coverage = self._columns.compute_means(coverage.T, columns)
        return BoxMask.from_crop(min_coverage < coverage.T, left, top, self._output_shape)


class _AxisMapping:
    """The source position of each output pixel along one axis."""

    def __init__(self, source_size: int, output_size: int, origin: int) -> None:
        # OpenCV resizes the indices itself, so that its fixed-point rounding is reproduced exactly.
        indices = np.arange(origin, origin + source_size, dtype=np.int32)[None]
        self._nearest = cv2.resize(indices, (output_size, 1), interpolation=cv2.INTER_NEAREST_EXACT)[0]
        self._source_size = source_size
        self._output_size = output_size
        self._origin = origin

    def find_source_span(self, span: slice) -> slice:
        step = self._source_size / self._output_size
        return slice(self._origin + int(span.start * step) - 2, self._origin + int(span.stop * step) + 2)

    def find_nearest(self, span: slice) -> tuple[int, np.ndarray]:
        """Return the first output index that samples `span`, and each sample's offset within `span`."""
        first, stop = self._nearest.searchsorted(np.array([span.start, span.stop], np.int32)).tolist()
        return first, self._nearest[first:stop] - span.start

    def compute_means(self, values: np.ndarray, span: slice) -> tuple[int, np.ndarray]:
        """Box-filter the rows of `values`, which occupy `span`. Return the first output index too."""
        step = self._source_size / self._output_size
        start = span.start - self._origin
        radius = max(step, 1) / 2
        first = max(int((start - radius) / step) - 1, 0)
        stop = min(int((start + len(values) + radius) / step) + 1, self._output_size)
        centers = (np.arange(first, stop) + 0.5) * step
        edges = np.clip([centers - radius, centers + radius], 0, self._source_size)
        # The integral of `values` is piecewise linear between its cumulative sums.
        sums = np.zeros((len(values) + 2, values.shape[1]))
        np.cumsum(values, axis=0, out=sums[1:-1])
        fractions, indices = np.modf(np.clip(edges - start, 0, len(values)))
        below, above = sums[indices.astype(int)], sums[indices.astype(int) + 1]
        integrals = below + fractions[..., None] * (above - below)
        return first, (integrals[1] - integrals[0]) / (edges[1] - edges[0])[:, None]
