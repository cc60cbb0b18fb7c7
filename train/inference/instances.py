"""Merging the detections of all levels into instances, each with one mask, box, class and score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from synthgen.dataset.records import SHIP_SCORE_THRESHOLD, Annotation
from synthgen.dataset.rle import BoxMask
from train import boxes
from train.inference.detections import NMS_IOU_THRESHOLD, Detection, DetectionIndex
from train.inference.level_outputs import SEMANTIC_STRIDE_PX, Window, get_box_window
from train.inference.limits import CANDIDATES_PER_FULL_HD, MIN_SCORE, compute_limit

_PART_FRACTION = 0.7
"""A detection is a part if this fraction of its box or of its pixels is within another's box."""
_PART_PENALTY = 0.45
_TENDER_AREA_FRACTION = 0.2
_MASK_MARGIN_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class PredictedInstance:
    """A detection with a boolean `mask` within `window`, or with None if there is no segmenter."""

    detection: Detection
    window: Window
    mask: np.ndarray | None

    @property
    def class_id(self) -> int:
        """The index of the most probable ship class."""
        return int(self.detection.class_probabilities.argmax())

    def to_annotation(self, class_names: Sequence[str], frame_shape: tuple[int, int]) -> Annotation:
        """Return the scored annotation of this instance, in a frame of (height, width)."""
        detection = self.detection
        name = class_names[self.class_id]
        score = round(detection.score, 5)
        attributes = {"type_score": round(float(detection.class_probabilities.max()), 3)}
        if self.mask is None:
            bbox = _convert_to_rounded_xywh(detection.box)
            return Annotation(name, bbox, round(bbox[2] * bbox[3], 1), attributes=attributes, score=score)
        rows, columns = self.window
        rle = BoxMask.from_crop(self.mask, columns.start, rows.start, frame_shape).to_rle()
        annotation = Annotation.from_rle(name, rle, attributes=attributes, score=score)
        if detection.detector_probabilities is None:
            return annotation
        # The mask omits thin masts and the detector's box cuts off bows, so their mean is more accurate.
        mean_xyxy = (detection.box + boxes.convert_xywh_to_xyxy(annotation.bbox)[0]) / 2
        return replace(annotation, bbox=_convert_to_rounded_xywh(mean_xyxy))


def _convert_to_rounded_xywh(box: np.ndarray) -> tuple[float, ...]:
    corners = box.astype(float).round(1)
    return tuple(np.concatenate([corners[:2], boxes.compute_sizes(corners)]).round(1).tolist())


def assign_instance_masks(
    detections: Sequence[Detection], frame_shape: tuple[int, int]
) -> list[PredictedInstance]:
    """Suppress duplicates, and return the instances by descending score. Confident masks are disjoint."""
    ranked = _apply_nms(detections)
    is_confident = np.array([detection.score >= SHIP_SCORE_THRESHOLD for detection in ranked])
    distinct = _suppress_nested_boxes(
        ranked[: compute_limit(CANDIDATES_PER_FULL_HD, frame_shape, is_confident)]
    )
    confident = [detection for detection in distinct if detection.score >= SHIP_SCORE_THRESHOLD]
    is_in_box = np.zeros(frame_shape, bool)
    is_assigned = np.zeros(frame_shape, bool)
    for detection in confident:
        is_in_box[get_box_window(detection.box, frame_shape)] = True
    ships = []
    # Where boxes overlap, the smaller ship gets the pixels, since the larger has others.
    for detection in sorted(distinct, key=lambda detection: float(boxes.compute_areas(detection.box))):
        window = get_box_window(detection.box, frame_shape)
        mask = None
        if detection.level_outputs.ship_logits is not None:
            if detection.score >= SHIP_SCORE_THRESHOLD:
                window, mask = _extract_instance_mask(detection, is_in_box)
                mask &= ~is_assigned[window]
                is_assigned[window] |= mask
            else:
                logits = detection.level_outputs.sample_ship_logits(window)
                mask = logits > _compute_mask_threshold(logits)
        if mask is None or mask.any():
            ships.append(PredictedInstance(detection, window, mask))
    return sorted(ships, key=lambda ship: -ship.detection.score)


def _extract_instance_mask(detection: Detection, is_in_box: np.ndarray) -> tuple[Window, np.ndarray]:
    """Return the ship pixels in the box, and connected ones nearby that no other box covers (a bow)."""
    margins = _MASK_MARGIN_FRACTION * boxes.compute_sizes(detection.box) + 1
    window = get_box_window(detection.box + np.concatenate([-margins, margins]), is_in_box.shape)
    logits = detection.level_outputs.sample_ship_logits(window)
    core = get_box_window(detection.box - [window[1].start, window[0].start] * 2, logits.shape)
    free = ~is_in_box[window]
    free[core] = True
    count, components = cv2.connectedComponents(
        (free & (logits > _compute_mask_threshold(logits[core]))).view(np.uint8)
    )
    is_included = np.bincount(components[core].ravel(), minlength=count) > 0
    is_included[0] = False
    return window, is_included[components]


def _compute_mask_threshold(logits: np.ndarray) -> float:
    """Return 0, or a lower logit threshold if the mask of a faint ship would be nearly empty."""
    return min(float(logits.max()) - 1, 0)


def _apply_nms(detections: Sequence[Detection]) -> list[Detection]:
    """Return the detections by descending score, less those that two pyramid levels both reported."""
    kept = DetectionIndex(len(detections))
    for detection in sorted(detections, key=lambda detection: -detection.score):
        neighbor_boxes = np.reshape([other.box for other in kept.find_overlapping(detection.box)], (-1, 4))
        is_duplicate = (
            boxes.compute_pairwise_iou(detection.box[None], neighbor_boxes) > NMS_IOU_THRESHOLD
        ).any()
        if detection.score >= MIN_SCORE and not is_duplicate:
            kept.add_detection(detection)
    return kept.detections


def _suppress_nested_boxes(ranked: Sequence[Detection]) -> list[Detection]:
    """Lower the score of one of two nested confident boxes: it is a ship's part, or a pair of ships."""
    confident = [detection for detection in ranked if detection.score >= SHIP_SCORE_THRESHOLD]
    # The coarser level comes first, since a finer one may detect a funnel as a boat.
    confident.sort(key=lambda detection: (detection.level_outputs.level.scale, -detection.score))
    kept = DetectionIndex(len(confident))
    demoted = []
    for detection in confident:
        # Boxes within this distance can share a cell.
        cell_px = SEMANTIC_STRIDE_PX / detection.level_outputs.scales.min()
        neighbors = kept.find_overlapping(detection.box, cell_px)
        competitors = [other for other in neighbors if not _is_ship_tender_pair(detection, other)]
        is_nested = any(boxes.is_nested(detection.box, other.box, _PART_FRACTION) for other in competitors)
        if is_nested or _is_mostly_covered(detection, competitors):
            demoted.append(replace(detection, score=detection.score * _PART_PENALTY))
        else:
            kept.add_detection(detection)
    return [*kept.detections, *demoted, *ranked[len(confident) :]]


def _is_mostly_covered(detection: Detection, others: Sequence[Detection]) -> bool:
    """Return whether most of the ship pixels of `detection` are within the boxes of `others`."""
    level_outputs = detection.level_outputs
    if level_outputs.ship_logits is None:
        return False
    cell_window = level_outputs.get_cell_window(detection.box)
    ship = level_outputs.ship_logits[cell_window] > 0
    original_count = np.count_nonzero(ship)
    for other in others:
        rows, columns = (
            slice(max(span.start - origin.start, 0), max(span.stop - origin.start, 0))
            for span, origin in zip(level_outputs.get_cell_window(other.box), cell_window, strict=True)
        )
        ship[rows, columns] = False
    return np.count_nonzero(ship) < (1 - _PART_FRACTION) * original_count


def _is_ship_tender_pair(first: Detection, second: Detection) -> bool:
    """Return whether one is a boat alongside the other: much smaller, of another class, and no farther."""
    small, large = sorted((first, second), key=lambda detection: float(boxes.compute_areas(detection.box)))
    return bool(
        boxes.compute_areas(small.box) < _TENDER_AREA_FRACTION * boxes.compute_areas(large.box)
        and small.class_probabilities.argmax() != large.class_probabilities.argmax()
        and small.box[3] >= large.box[3]
    )
