"""The network's outputs for one pyramid level, with the mapping to frame coordinates."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter

import cv2
import numpy as np

from synthgen.dataset.records import BACKGROUND_CLASSES
from train.inference.pyramid import PyramidLevel

Window = tuple[slice, slice]
SEMANTIC_STRIDE_PX = 4
_FINER_WEIGHT = 0.5


class LevelOutputs:
    """The outputs of one pyramid level. `finer` is the next finer level, which sharpens its masks."""

    def __init__(
        self,
        level: PyramidLevel,
        frame_shape: tuple[int, int],
        padded_shape: tuple[int, int],
        outputs: Mapping[str, np.ndarray],
        finer: "LevelOutputs | None" = None,
    ) -> None:
        self.level = level
        self.frame_shape = frame_shape
        self.padded_shape = padded_shape
        self.outputs = outputs
        self._finer = finer
        self._origin_xy, self._end_xy = np.reshape(level.get_crop_box(*frame_shape), (2, 2))
        self.scales = level.compute_size(*frame_shape) / (self._end_xy - self._origin_xy)
        """The x and y scale factors, which differ by the rounding of the level's size."""
        self.ship_logits: np.ndarray | None = None
        """The log odds of "ship" at stride 4, or None without a segmenter."""
        if "surfaces" in outputs:
            background, ship = outputs["surfaces"][:-1], outputs["surfaces"][-1]
            max_logits = background.max(axis=0)
            self.ship_logits = ship - max_logits - np.log(np.exp(background - max_logits).sum(axis=0))

    def map_boxes_to_frame(self, boxes: np.ndarray) -> np.ndarray:
        """Convert xyxy `boxes` from level pixels to frame pixels, clipped to the level's crop."""
        corners = boxes.reshape(-1, 2, 2) / self.scales + self._origin_xy
        return corners.clip(self._origin_xy, self._end_xy).reshape(boxes.shape)

    def get_cell_window(self, box: np.ndarray) -> Window:
        """Return the stride-4 cells that an xyxy `box` in frame pixels overlaps."""
        in_cells = ((box.reshape(2, 2) - self._origin_xy) * self.scales / SEMANTIC_STRIDE_PX).ravel()
        return get_box_window(in_cells, self.outputs["surfaces"].shape[1:])

    def sample_cells(self, cells: np.ndarray, window: Window) -> np.ndarray:
        """Interpolate the stride-4 map `cells` bilinearly at each frame pixel in `window`."""
        rows, columns = window
        step = self.scales / SEMANTIC_STRIDE_PX
        first = ([columns.start, rows.start] - self._origin_xy + 0.5) * step - 0.5
        to_cells = np.array([[step[0], 0, first[0]], [0, step[1], first[1]]])
        size = columns.stop - columns.start, rows.stop - rows.start
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(cells, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def _sample_blended(
        self, get_cells: Callable[["LevelOutputs"], np.ndarray], window: Window
    ) -> np.ndarray:
        """Average a map of this level, which classifies better, with the finer level's sharper one."""
        values = self.sample_cells(get_cells(self), window)
        if self._finer is None:
            return values
        finer = self._finer.sample_cells(get_cells(self._finer), window)
        return cv2.addWeighted(values, 1 - _FINER_WEIGHT, finer, _FINER_WEIGHT, 0)

    def sample_ship_logits(self, window: Window) -> np.ndarray:
        """Return the log odds of "ship" at each frame pixel in `window`."""
        return self._sample_blended(attrgetter("ship_logits"), window)

    def classify_background(self, window: Window) -> np.ndarray:
        """Return the uint8 background class id of each pixel in `window`. Ship pixels get the last id."""
        shape = [span.stop - span.start for span in window]
        class_ids = np.zeros(shape, np.uint8)
        max_logits = np.zeros(shape, np.float32)
        for class_id in range(1, len(self.outputs["surfaces"]) - 1):
            logits = self._sample_blended(partial(_compute_relative_logits, class_id), window)
            np.maximum(class_ids, (logits > max_logits).view(np.uint8) * np.uint8(class_id), out=class_ids)
            np.maximum(max_logits, logits, out=max_logits)
        return class_ids

    def compute_land_fraction(self, box: np.ndarray) -> float:
        """Return the mean land probability in an xyxy frame `box`, or 0 if there is no land class."""
        logits = self.outputs["surfaces"][:, *self.get_cell_window(box)]
        if len(logits) <= len(BACKGROUND_CLASSES):
            return 0.0
        return float(softmax(logits)[BACKGROUND_CLASSES.index("land")].mean())

    def compute_class_logits(self, box: np.ndarray) -> np.ndarray:
        """Return the segmenter's class logits, averaged over the ship pixels in an xyxy frame `box`."""
        assert self.ship_logits is not None
        cells = self.get_cell_window(box)
        class_logits = self.outputs["pixel_types"]
        rows, columns = (
            np.arange(span.start, span.stop) * class_logits.shape[1] // len(self.ship_logits)
            for span in cells
        )
        weights = sigmoid(self.ship_logits[cells])
        return (class_logits[:, rows[:, None], columns] * weights).sum(axis=(1, 2)) / weights.sum()


def _compute_relative_logits(class_id: int, level_outputs: LevelOutputs) -> np.ndarray:
    *background, ship = level_outputs.outputs["surfaces"]
    logits = (
        np.logaddexp(background[class_id], ship) if class_id == len(background) - 1 else background[class_id]
    )
    return logits - background[0]


def get_box_window(box: np.ndarray, shape: tuple[int, ...]) -> Window:
    """Return the window of at least one pixel that an xyxy `box` overlaps in an array of `shape`."""
    left, top, right, bottom = box.tolist()

    def clip_span(low: float, high: float, length: int) -> slice:
        start = min(max(int(low), 0), length - 1)
        return slice(start, max(min(math.ceil(high), length), start + 1))

    return clip_span(top, bottom, shape[0]), clip_span(left, right, shape[1])


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Return the logistic function of `logits`, which are clipped to prevent overflow."""
    return 1 / (1 + np.exp(-np.clip(logits, -30, 30)))


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of `logits` over the first axis."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)
