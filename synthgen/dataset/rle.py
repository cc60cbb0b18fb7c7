"""Box-local masks, and their conversion to and from COCO's run-length encoding (RLE).

No operation here allocates a full frame, except `BoxMask.to_array`. The cost of a mask is that of its box.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from pycocotools import mask as coco_mask

type Window = tuple[slice, slice]
"""The rows and columns of a rectangle, with explicit starts and stops."""


@dataclass(frozen=True, eq=False, slots=True)
class BoxMask:
    """A binary mask of a frame, stored as the pixels within its tight bounding box.

    The `from_*` constructors clip to the frame and tighten the box. An empty mask has a box of (0, 0, 0, 0).

    Attributes:
        pixels: (box height, box width) bool. Shared between masks, so never modified.
        left: Frame column of the first column of `pixels`.
        top: Frame row of the first row of `pixels`.
        frame_shape: Height and width of the frame.
    """

    pixels: np.ndarray
    left: int
    top: int
    frame_shape: tuple[int, int]

    @classmethod
    def from_array(cls, mask: np.ndarray) -> Self:
        """Create from an (H, W) mask of the whole frame."""
        return cls.from_crop(mask, 0, 0, mask.shape)

    @classmethod
    def from_crop(cls, crop: np.ndarray, left: int, top: int, frame_shape: Sequence[int]) -> Self:
        """Create from the nonzero pixels of `crop`, whose origin is at (`left`, `top`) in the frame."""
        height, width = map(int, frame_shape)
        crop = crop[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
        crop = np.ascontiguousarray(crop, bool)
        x, y, box_width, box_height = cv2.boundingRect(crop.view(np.uint8)) if crop.size else (0, 0, 0, 0)
        if not box_width:
            return cls(np.zeros((0, 0), bool), 0, 0, (height, width))
        pixels = crop[y : y + box_height, x : x + box_width].copy()
        return cls(pixels, int(max(left, 0) + x), int(max(top, 0) + y), (height, width))

    @classmethod
    def from_window(cls, window: Window, frame_shape: Sequence[int]) -> Self:
        """Create a filled rectangle. Its pixels are a broadcast view, which takes no memory."""
        height, width = map(int, frame_shape)
        rows, columns = clip_window(window, (height, width))
        shape = rows.stop - rows.start, columns.stop - columns.start
        if not all(shape):
            return cls(np.zeros((0, 0), bool), 0, 0, (height, width))
        return cls(np.broadcast_to(True, shape), columns.start, rows.start, (height, width))

    @classmethod
    def from_rle(cls, rle: Mapping[str, Any]) -> Self:
        """Decode compressed RLE whose runs cover exactly its `size`."""
        height, width = rle["size"]
        boundaries = decode_run_lengths(rle["counts"]).cumsum()
        starts, stops = boundaries[: len(boundaries) // 2 * 2].reshape(-1, 2).T
        is_nonempty = stops > starts
        lengths = (stops - starts)[is_nonempty]
        starts = starts[is_nonempty]
        if not len(starts):
            return cls(np.zeros((0, 0), bool), 0, 0, (height, width))
        columns, rows = np.divmod(starts, height)
        left = int(columns[0])
        right = int(starts[-1] + lengths[-1] - 1) // height + 1
        top = int(rows.min())
        bottom = int((rows + lengths).max())
        if bottom > height:  # A run that continues in the next column touches the first and last rows.
            top, bottom = 0, height
        local_starts = (columns - left) * (bottom - top) + rows - top
        local_boundaries = np.empty(2 * len(starts) + 2, np.int64)
        local_boundaries[0] = 0
        local_boundaries[1:-1:2] = local_starts
        local_boundaries[2:-1:2] = local_starts + lengths
        local_boundaries[-1] = (right - left) * (bottom - top)
        runs = local_boundaries[1:] - local_boundaries[:-1]
        transposed = (np.arange(len(runs), dtype=np.uint32) & 1).astype(np.uint8).repeat(runs)
        pixels = cv2.transpose(transposed.reshape(right - left, bottom - top)).view(bool)
        return cls(pixels, left, top, (height, width))

    @property
    def bbox_xywh(self) -> tuple[int, int, int, int]:
        """The left, top, width and height of the bounding box."""
        return self.left, self.top, self.pixels.shape[1], self.pixels.shape[0]

    @property
    def window(self) -> Window:
        """The bounding box as an index into an array of the frame's shape."""
        height, width = self.pixels.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def area(self) -> int:
        """The number of masked pixels."""
        return int(np.count_nonzero(self.pixels))

    @property
    def is_empty(self) -> bool:
        """Whether no pixel is masked."""
        return not self.pixels.size

    def pad_window(self, margin_px: int) -> Window:
        """Return `window` enlarged by `margin_px` on each side, and clipped to the frame."""
        rows, columns = (slice(axis.start - margin_px, axis.stop + margin_px) for axis in self.window)
        return clip_window((rows, columns), self.frame_shape)

    def intersects_window(self, window: Window) -> bool:
        """Return whether the bounding box shares a pixel with `window`."""
        height, width = self.pixels.shape
        rows, columns = window
        if min(self.top + height, rows.stop) <= max(self.top, rows.start):
            return False
        return bool(min(self.left + width, columns.stop) > max(self.left, columns.start))

    def crop(self, window: Window) -> np.ndarray:
        """Return the mask within `window` as a new bool array. Pixels outside the frame are False."""
        rows, columns = window
        result = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
        self._merge_into(result, columns.start, rows.start)
        return result

    def translate(self, dx: int, dy: int, frame_shape: Sequence[int] | None = None) -> "BoxMask":
        """Return the mask shifted by whole pixels, and clipped to `frame_shape` (default: its own frame)."""
        return BoxMask.from_crop(self.pixels, self.left + dx, self.top + dy, frame_shape or self.frame_shape)

    def fill(self, array: np.ndarray, value: Any) -> None:
        """Set the masked elements of `array`, which has the frame's height and width, to `value`."""
        array[self.window][self.pixels] = value

    def to_array(self) -> np.ndarray:
        """Return the (H, W) bool mask of the whole frame."""
        return self.crop((slice(0, self.frame_shape[0]), slice(0, self.frame_shape[1])))

    def to_rle(self) -> dict[str, Any]:
        """Return the RLE that `pycocotools.mask.encode` gives for the whole frame, with `counts` in bytes."""
        height, width = self.frame_shape
        padded = np.zeros((self.pixels.shape[1], self.pixels.shape[0] + 2), bool)
        padded[:, 1:-1] = self.pixels.T
        columns, rows = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), padded.shape[1] - 1)
        boundaries = (columns + self.left) * height + rows + self.top
        if self.pixels.shape[0] == height:
            # A run that ends in the last row and restarts in the first row of the next column is one run.
            boundaries, multiplicity = np.unique(boundaries, return_counts=True)
            boundaries = boundaries[multiplicity == 1]
        boundaries = np.concatenate(([0], boundaries[boundaries < height * width], [height * width]))
        runs = boundaries[1:] - boundaries[:-1]
        return coco_mask.frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)

    def _merge_into(self, array: np.ndarray, left: int, top: int) -> None:
        """OR the mask into `array`, whose origin is at (`left`, `top`) in the frame."""
        x, y = self.left - left, self.top - top
        height, width = self.pixels.shape
        target = array[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
        target |= self.pixels[max(-y, 0) :, max(-x, 0) :][: target.shape[0], : target.shape[1]]


def merge_masks(masks: Iterable[BoxMask], window: Window) -> np.ndarray:
    """Return the union of `masks` within `window` as a bool array."""
    rows, columns = window
    union = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
    for mask in masks:
        mask._merge_into(union, columns.start, rows.start)
    return union


def compute_enclosing_window(masks: Iterable[BoxMask], margin_px: int = 0) -> Window:
    """Return the smallest window that holds `masks` and `margin_px` around them, within their frame."""
    windows = [mask.pad_window(margin_px) for mask in masks if not mask.is_empty]
    rows, columns = (
        slice(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*windows or [get_frame_window((0, 0))], strict=True)
    )
    return rows, columns


def find_connected_components(mask: np.ndarray) -> list[BoxMask]:
    """Return the 8-connected components of an (H, W) bool mask, in OpenCV's label order."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return [
        BoxMask(labels[top : top + height, left : left + width] == label, left, top, mask.shape)
        for label, (left, top, width, height) in enumerate(stats[1:, :4].tolist(), 1)
    ]


def get_frame_window(frame_shape: Sequence[int]) -> Window:
    """Return the window of a whole frame, from a shape that starts with its height and width."""
    return slice(0, frame_shape[0]), slice(0, frame_shape[1])


def clip_window(window: Window, frame_shape: Sequence[int]) -> Window:
    """Return the part of `window` that is inside the frame. It may have no rows or no columns."""
    rows, columns = (
        slice(int(min(max(axis.start, 0), size)), int(min(max(axis.stop, axis.start, 0), size)))
        for axis, size in zip(window, frame_shape, strict=True)
    )
    return rows, columns


def decode_run_lengths(counts: str | bytes) -> np.ndarray:
    """Return the run lengths in compressed RLE `counts`. Raises ValueError if the text is malformed."""
    codes = np.frombuffer(counts.encode() if isinstance(counts, str) else counts, np.uint8).astype(np.int64)
    codes -= 48
    # Each character holds five bits of a number, least significant first, and a continuation bit.
    ends = ((codes & 32) == 0).nonzero()[0]
    lengths = ends + 1
    lengths[1:] = ends[1:] - ends[:-1]
    if np.count_nonzero(codes >> 6) or np.count_nonzero(lengths > 7):
        raise ValueError("its RLE is not valid")
    if not len(ends) or ends[-1] < len(codes) - 1:
        raise ValueError("its RLE is truncated")
    starts = ends - lengths + 1
    runs = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - starts.repeat(lengths)), starts)
    runs -= (codes[ends] >> 4) << 5 * lengths  # The highest bit is the sign.
    for offset in (1, 2):  # From index 3, each number is the difference runs[i] - runs[i - 2].
        runs[offset::2] = runs[offset::2].cumsum()
    return runs
