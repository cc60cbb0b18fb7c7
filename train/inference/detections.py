"""The detections of one pyramid level: the detector's boxes, or else the segmenter's components."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from synthgen.dataset.records import SHIP_SCORE_THRESHOLD
from train import boxes
from train.inference.level_outputs import SEMANTIC_STRIDE_PX, LevelOutputs, sigmoid, softmax
from train.inference.limits import CANDIDATES_PER_FULL_HD, compute_limit

NMS_IOU_THRESHOLD = 0.45
_ANCHORS_PER_FULL_HD = 600
# The final score is a geometric mean with the segmenter's, so this is the lowest that can be confident.
_MIN_CONFIDENT_DETECTOR_SCORE = SHIP_SCORE_THRESHOLD**2
_VOTING_BATCH_SIZE = 100  # Rows of the IoU matrix that are in memory at once.
_VOTING_IOU = 0.6
_MIN_CONFIDENT_CELLS = 2
_DETECTOR_TYPE_WEIGHT = 0.3
_LAND_PENALTY = 0.5


@dataclass(frozen=True, eq=False)
class Detection:
    """A scored box. `detector_probabilities` holds the detector's class probabilities, if any."""

    box: np.ndarray  # xyxy, in frame pixels.
    score: float
    level_outputs: LevelOutputs
    detector_probabilities: np.ndarray | None = None

    @cached_property
    def class_probabilities(self) -> np.ndarray:
        """The class probabilities. With both heads, the segmenter weighs more, since it sees all pixels."""
        if self.level_outputs.ship_logits is None:
            assert self.detector_probabilities is not None
            return self.detector_probabilities
        logits = self.level_outputs.compute_class_logits(self.box)
        if self.detector_probabilities is not None:
            logits += _DETECTOR_TYPE_WEIGHT * np.log(self.detector_probabilities + 1e-6)
        return softmax(logits)


class DetectionIndex:
    """A growing list of at most `capacity` detections, with a vectorized search by position."""

    def __init__(self, capacity: int) -> None:
        self.detections: list[Detection] = []
        self._boxes = np.empty((capacity, 4), order="F")

    def add_detection(self, detection: Detection) -> None:
        """Append `detection` to the list."""
        self._boxes[len(self.detections)] = detection.box
        self.detections.append(detection)

    def find_overlapping(self, box: np.ndarray, margin_px: float = 0) -> list[Detection]:
        """Return the detections whose boxes intersect `box`, after it is padded by `margin_px`."""
        padded = box + np.array([[-1, -1, 1, 1]]) * margin_px
        areas = boxes.compute_pairwise_intersection(padded, self._boxes[: len(self.detections)])[0]
        return [self.detections[index] for index in np.flatnonzero(areas)]


def extract_detections(level_outputs: LevelOutputs) -> list[Detection]:
    """Return the detections of one level whose size is within that level's range."""
    detections = (
        _decode_detector_outputs(level_outputs)
        if "anchor_ships" in level_outputs.outputs
        else _extract_ship_components(level_outputs)
    )
    level = level_outputs.level
    sizes = [boxes.compute_sizes(detection.box) for detection in detections]
    return [
        detection
        for detection, size in zip(detections, sizes, strict=True)
        if size.min() >= 1 and level.min_size_px <= size.max() <= level.max_size_px
    ]


def _decode_detector_outputs(level_outputs: LevelOutputs) -> list[Detection]:
    outputs = level_outputs.outputs
    shape = level_outputs.padded_shape
    ranking = np.argsort(-outputs["anchor_ships"], kind="stable")
    scores = sigmoid(outputs["anchor_ships"][ranking])
    is_confident = scores >= _MIN_CONFIDENT_DETECTOR_SCORE
    top_indices = ranking[: compute_limit(_ANCHORS_PER_FULL_HD, shape, is_confident)]
    if not len(top_indices):
        return []
    scores = scores[: len(top_indices)]
    boxes_xyxy = level_outputs.map_boxes_to_frame(outputs["anchor_boxes"][top_indices]).astype(np.float32)
    boxes_xywh = np.hstack([boxes_xyxy[:, :2], boxes.compute_sizes(boxes_xyxy)])
    kept = np.array(cv2.dnn.NMSBoxes(boxes_xywh.tolist(), scores.tolist(), 0, NMS_IOU_THRESHOLD), np.intp)
    kept = kept[: compute_limit(CANDIDATES_PER_FULL_HD, shape, is_confident[kept])]
    detections = np.hstack([boxes_xyxy, softmax(outputs["anchor_types"][top_indices].T).T])
    batches = np.split(kept, range(_VOTING_BATCH_SIZE, len(kept), _VOTING_BATCH_SIZE))
    voted = np.vstack([_apply_box_voting(detections, scores, indices) for indices in batches])
    return [
        _fuse_segmenter_score(Detection(row[:4], float(score), level_outputs, row[4:]))
        for row, score in zip(voted, scores[kept], strict=True)
    ]


def _apply_box_voting(detections: np.ndarray, scores: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return, for each row in `indices`, the score-weighted mean of the `detections` that overlap it.

    Each row of `detections` is a box followed by its class probabilities.
    """
    weights = (
        boxes.compute_pairwise_iou(detections[indices, :4], detections[:, :4]) >= _VOTING_IOU
    ) * scores**2
    weights[np.arange(len(indices)), indices] = scores[indices] ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("kn,nd->kd", weights, detections)  # Not BLAS, whose threads would spin.


def _fuse_segmenter_score(detection: Detection) -> Detection:
    """Rescore `detection` with the geometric mean of both heads, since their errors differ."""
    level_outputs = detection.level_outputs
    box = detection.box
    if level_outputs.ship_logits is None:
        return detection
    logits = np.sort(level_outputs.ship_logits[level_outputs.get_cell_window(box)], axis=None)
    # A ship fills a quarter of its box or more.
    support = float(sigmoid(logits[-max(len(logits) // 4, 1) :]).mean())
    # An object on land, such as a hut, is rarely a ship, so a ship behind a quay needs a higher score.
    below_xyxy = np.array([box[0], box[3], box[2], box[3] + (box[3] - box[1]) / 2])
    land_factor = 1 - _LAND_PENALTY * level_outputs.compute_land_fraction(below_xyxy)
    return replace(detection, score=math.sqrt(detection.score * support) * land_factor)


def _extract_ship_components(level_outputs: LevelOutputs) -> list[Detection]:
    """Return the segmenter's ship components, merging those that are up to two cells apart."""
    assert level_outputs.ship_logits is not None
    ship = level_outputs.ship_logits > 0
    dilated = cv2.dilate(ship.view(np.uint8), np.ones((3, 3), np.uint8))
    count, components, statistics, _ = cv2.connectedComponentsWithStats(dilated)
    components *= ship
    areas = np.bincount(components.ravel(), minlength=count)
    limit = compute_limit(
        CANDIDATES_PER_FULL_HD, level_outputs.padded_shape, areas[1:] >= _MIN_CONFIDENT_CELLS
    )
    detections = []
    for label in 1 + np.argsort(-areas[1:], kind="stable")[:limit]:
        left, top, width, height, _ = statistics[label]
        window = slice(top, top + height), slice(left, left + width)
        component = components[window] == label
        cells = boxes.convert_xywh_to_xyxy(cv2.boundingRect(component.view(np.uint8))) + np.tile(
            [left, top], 2
        )
        box = level_outputs.map_boxes_to_frame(cells * SEMANTIC_STRIDE_PX)[0]
        probability = float(sigmoid(level_outputs.ship_logits[window][component]).mean())
        detections.append(
            Detection(box, probability * min(areas[label] / _MIN_CONFIDENT_CELLS, 1), level_outputs)
        )
    return detections
