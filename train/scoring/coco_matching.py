"""Matching one frame's predictions to its labels by COCO's rules, and average precision from the matches.

Unlike COCOeval, this has no limit on detections, and compares only the pairs whose boxes overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pycocotools import mask as coco_mask

from adapt.overlaps import find_overlapping_boxes
from synthgen.dataset.records import Annotation, Frame

type IouType = Literal["bbox", "segm"]

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_THRESHOLDS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class FrameMatches:
    """The matches of one frame's N predictions, highest score first, at each of the T IOU_THRESHOLDS.

    Attributes:
        ship_count: The number of labels that are not ignore regions.
        scores: (N,) confidence scores.
        matched_indices: (T, N) indices into the labels, or -1 for no match.
        ignored: (T, N) booleans, true if the prediction matches an ignore region.
    """

    ship_count: int
    scores: np.ndarray
    matched_indices: np.ndarray
    ignored: np.ndarray

    @classmethod
    def from_annotations(
        cls, frame: Frame, labels: Sequence[Annotation], ranked: Sequence[Annotation], iou_type: IouType
    ) -> Self:
        """Match `ranked` predictions, highest score first, to `labels`. Categories are not compared."""
        is_crowd = [label.iscrowd for label in labels]
        # In order of preference: ships before ignore regions, then by IoU, then the later label.
        candidates = [
            sorted(((not is_crowd[index], iou, index) for index, iou in ious.items()), reverse=True)
            for ious in compute_sparse_ious(frame, ranked, labels, is_crowd, iou_type, IOU_THRESHOLDS[0])
        ]
        matched_indices = np.full((len(IOU_THRESHOLDS), len(ranked)), -1)
        for row, threshold in zip(matched_indices, IOU_THRESHOLDS.tolist(), strict=True):
            matched_ships = set()
            for prediction_index, preferences in enumerate(candidates):
                for is_ship, iou, label_index in preferences:
                    if iou >= threshold and label_index not in matched_ships:
                        row[prediction_index] = label_index
                        if is_ship:  # An ignore region matches any number of predictions.
                            matched_ships.add(label_index)
                        break
        ignored = np.array([*is_crowd, False], bool)[matched_indices]
        scores = np.array([prediction.score for prediction in ranked], float)
        return cls(len(labels) - sum(is_crowd), scores, matched_indices, ignored)


class RankedPredictions:
    """The predictions of all frames, sorted by descending score. A frame that is None is excluded."""

    def __init__(self, frame_matches: Sequence[FrameMatches | None]) -> None:
        self._ship_counts = np.array([matches.ship_count if matches else 0 for matches in frame_matches])
        indices = [index for index, matches in enumerate(frame_matches) if matches]
        included = [matches for matches in frame_matches if matches]
        order = np.argsort(-np.concatenate([matches.scores for matches in included]), kind="stable")
        self._frame_indices = np.repeat(indices, [len(matches.scores) for matches in included])[order]
        is_matched = np.hstack([matches.matched_indices >= 0 for matches in included])[:, order]
        is_counted = ~np.hstack([matches.ignored for matches in included])[:, order]
        self._is_true_positive = is_matched & is_counted
        self._is_false_positive = ~is_matched & is_counted

    def compute_precisions(self, frame_weights: np.ndarray) -> np.ndarray:
        """Return COCO's interpolated precision for IOU_THRESHOLDS (rows) and RECALL_THRESHOLDS (columns).

        Its mean is the AP. `frame_weights` says how often each frame counts. Without ships, all is NaN.
        """
        table = np.zeros((len(IOU_THRESHOLDS), len(RECALL_THRESHOLDS)))
        ship_count = frame_weights @ self._ship_counts
        if not ship_count:
            return table * np.nan
        weights = frame_weights[self._frame_indices]
        true_positives = (self._is_true_positive * weights).cumsum(axis=1)
        false_positives = (self._is_false_positive * weights).cumsum(axis=1)
        precisions = true_positives / np.maximum(true_positives + false_positives, 1e-12)
        envelopes = np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1]
        for row, counts, envelope in zip(table, true_positives, envelopes, strict=True):
            row[:] = np.append(envelope, 0)[np.searchsorted(counts / ship_count, RECALL_THRESHOLDS)]
        return table


def compute_sparse_ious(
    frame: Frame,
    queries: Sequence[Annotation],
    others: Sequence[Annotation],
    is_crowd: Sequence[bool],
    iou_type: IouType,
    min_iou: float,
) -> list[dict[int, float]]:
    """Return, for each of `queries`, its IoUs of at least `min_iou` (above 0) by index into `others`.

    Where `is_crowd` is true for one of `others`, the value is the fraction of the query that lies within it.
    """
    if not queries or not others:
        return [{} for _ in queries]
    query_shapes, query_boxes = _get_shapes_and_boxes(frame, queries, iou_type)
    other_shapes, other_boxes = _get_shapes_and_boxes(frame, others, iou_type)
    result = []
    for shape, indices in zip(query_shapes, find_overlapping_boxes(query_boxes, other_boxes), strict=True):
        shapes = [other_shapes[index] for index in indices]
        crowd_flags = [is_crowd[index] for index in indices]
        ious = coco_mask.iou([shape], shapes, crowd_flags)[0].tolist() if indices else []
        result.append({index: iou for index, iou in zip(indices, ious, strict=True) if iou >= min_iou})
    return result


def _get_shapes_and_boxes(
    frame: Frame, annotations: Sequence[Annotation], iou_type: IouType
) -> tuple[list[Any], np.ndarray]:
    """Return the boxes or RLEs that pycocotools compares, and their (N, 4) xywh bounding boxes."""
    boxes_xywh = np.array([annotation.bbox for annotation in annotations], float)
    if iou_type == "bbox":
        return boxes_xywh.tolist(), boxes_xywh
    rles = [
        annotation.segmentation or coco_mask.frPyObjects(box[None], frame.height, frame.width)[0]
        for annotation, box in zip(annotations, boxes_xywh, strict=True)
    ]
    return rles, coco_mask.toBbox(rles)
