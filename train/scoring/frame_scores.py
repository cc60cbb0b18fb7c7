"""Per-frame counts and matches. Metrics are computed from their sums, so frames can be bootstrapped."""

import bisect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import cv2
import numpy as np

from adapt.sample import Instance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import IGNORE_INDEX, NOT_SHIP, Annotation, Frame
from synthgen.dataset.rle import BoxMask, compute_enclosing_window, get_frame_window, merge_masks
from train.inference.predictor import Prediction
from train.model_config import SHIP
from train.scoring.class_mapping import COARSE_CLASSES, ClassMapping, get_coarse_class_id
from train.scoring.coco_matching import FrameMatches, IouType, compute_sparse_ious
from train.scoring.sources import PredictionSource

MISSED = "missed"
"""In `class_pairs`: the predicted class of a label that has no match."""
NO_SHIP = "no ship"
"""In `class_pairs`: the labelled class of a prediction that has no match."""
BREAKDOWN_BINS = {"size": ((16, 32, 96, 256), "px"), "range": ((500, 1000, 2000, 4000), "m")}
"""The bin edges and the unit of each ship attribute by which metrics are broken down."""
_MAJORITY_FRACTION = 0.5
_CONFUSION_SHAPE = (len(COARSE_CLASSES), len(COARSE_CLASSES))


@dataclass
class FrameScore:
    """The comparison of one frame's predictions with its labels.

    Attributes:
        frame: The ground truth.
        predictions: The confident predictions, highest score first.
        ratios: The numerator and the denominator of each ratio metric.
        matches: COCO matches under "box", "mask" and "box/CLASS".
        pixel_confusion: Pixel counts by labelled (row) and predicted (column) index in COARSE_CLASSES.
        class_pairs: The labelled and the predicted class of each ship.
    """

    frame: Frame
    predictions: list[Annotation]
    ratios: dict[str, tuple[float, float]] = field(default_factory=dict)
    matches: dict[str, FrameMatches] = field(default_factory=dict)
    pixel_confusion: np.ndarray = field(default_factory=lambda: np.zeros(_CONFUSION_SHAPE, np.int64))
    class_pairs: list[tuple[str, str]] = field(default_factory=list)

    def add_ratio(self, name: str, numerator: float, denominator: float = 1) -> None:
        """Add to the numerator and the denominator of the metric `name`."""
        numerator_sum, denominator_sum = self.ratios.get(name, (0, 0))
        self.ratios[name] = numerator_sum + float(numerator), denominator_sum + float(denominator)


def get_bin_names(attribute: str) -> list[str]:
    """Return the name of each bin of a key of BREAKDOWN_BINS, in ascending order."""
    edges, unit = BREAKDOWN_BINS[attribute]
    inner_names = [f"{low} to {high} {unit}" for low, high in pairwise(edges)]
    return [f"under {edges[0]} {unit}", *inner_names, f"{edges[-1]} {unit} and over"]


def score_frame(
    ground_truth: Dataset, frame: Frame, source: PredictionSource, class_mapping: ClassMapping
) -> FrameScore:
    """Compare the prediction of `source` for `frame` with the frame's labels in `ground_truth`."""
    prediction = source(ground_truth, frame)
    ranked = sorted(prediction.candidates, key=lambda annotation: -(annotation.score or 0))
    score = FrameScore(frame, Prediction(tuple(ranked)).ships)
    has_masks = source.has_masks and all(ship.segmentation for ship in frame.ships)
    if frame.has_ship_labels:
        _add_matches(score, ranked, class_mapping, has_masks)
    enclosing_indices = _find_enclosing_indices(score.predictions, frame.annotations, frame)
    false_alarms = _find_false_alarms(score, enclosing_indices)
    if frame.has_ship_labels:
        _add_ship_counts(score, class_mapping, enclosing_indices, len(false_alarms))

    labels = _decode_instances(frame.annotations, frame)
    ground_truth_map = _build_ground_truth_class_map(ground_truth, frame, labels)
    is_sea = ground_truth_map == get_coarse_class_id("sea")
    if is_sea.any():
        masks = (instance.box_mask for instance in _decode_instances(false_alarms, frame))
        on_water = (is_sea[mask.window][mask.pixels].sum() > _MAJORITY_FRACTION * mask.area for mask in masks)
        score.add_ratio("false_alarms_on_water", sum(on_water))
    if has_masks:
        predicted_ships = _decode_instances(score.predictions, frame)
        predicted_map = _build_predicted_class_map(
            frame, predicted_ships, prediction, source.semantic_classes
        )
        is_scored = (ground_truth_map != IGNORE_INDEX) & (predicted_map != IGNORE_INDEX)
        pair_ids = ground_truth_map[is_scored] * np.uint8(len(COARSE_CLASSES)) + predicted_map[is_scored]
        pair_counts = np.bincount(pair_ids, minlength=score.pixel_confusion.size)
        score.pixel_confusion += pair_counts.reshape(_CONFUSION_SHAPE)
        if frame.has_ship_labels:
            labelled_ships = [
                label for label in labels if not (label.iscrowd or label.bare_annotation.is_low_confidence)
            ]
            _add_ship_ious(score, labelled_ships, predicted_ships, is_scored, class_mapping)
    return score


def _add_matches(
    score: FrameScore, ranked: list[Annotation], class_mapping: ClassMapping, has_masks: bool
) -> None:
    frame = score.frame
    names = class_mapping.canonical_names
    score.matches["box"] = FrameMatches.from_annotations(frame, frame.annotations, ranked, "bbox")
    if has_masks:
        score.matches["mask"] = FrameMatches.from_annotations(frame, frame.annotations, ranked, "segm")
    # No predicted class is wrong for a ship whose class is unlabelled, or unknown to the predictions.
    ignored_ships = [
        replace(ship, iscrowd=True)
        for ship in frame.ships
        if names[ship.category] not in class_mapping.shared_classes
    ]
    for name in class_mapping.shared_classes:
        labels = [label for label in frame.annotations if label.iscrowd or names[label.category] == name]
        labels += ignored_ships
        predictions = [prediction for prediction in ranked if names[prediction.category] == name]
        score.matches[f"box/{name}"] = FrameMatches.from_annotations(frame, labels, predictions, "bbox")


def _add_ship_counts(
    score: FrameScore, class_mapping: ClassMapping, enclosing_indices: list[list[int]], false_alarm_count: int
) -> None:
    """Add the ratios and class pairs that count confident predictions and labels at a box IoU of 0.5."""
    frame = score.frame
    predicted_classes = [class_mapping.canonical_names[ship.category] for ship in score.predictions]
    matches = score.matches["box"]
    matched_indices = matches.matched_indices[0, : len(predicted_classes)].tolist()
    ignored = matches.ignored[0, : len(predicted_classes)].tolist()
    for predicted_class, label_index, is_ignored in zip(
        predicted_classes, matched_indices, ignored, strict=False
    ):
        if not is_ignored:
            score.add_ratio("precision", label_index >= 0)
            if label_index < 0:
                score.class_pairs.append((NO_SHIP, predicted_class))
    prediction_indices = {label_index: index for index, label_index in enumerate(matched_indices)}
    fragment_counts = Counter(
        label_index
        for matched_index, enclosing in zip(matched_indices, enclosing_indices, strict=True)
        for label_index in ([matched_index] if matched_index >= 0 else enclosing)
    )
    for label_index, label in enumerate(frame.annotations):
        if label.iscrowd:
            continue
        is_matched = label_index in prediction_indices
        for prefix in ("", *_get_bin_prefixes(label)):
            score.add_ratio(f"{prefix}recall", is_matched)
            score.add_ratio(f"{prefix}ships_split", fragment_counts[label_index] > 1)
        labelled_class = class_mapping.canonical_names[label.category]
        predicted_class = predicted_classes[prediction_indices[label_index]] if is_matched else MISSED
        score.class_pairs.append((labelled_class, predicted_class))
        if is_matched and labelled_class in class_mapping.shared_classes:
            score.add_ratio("type_accuracy", predicted_class == labelled_class)
    score.add_ratio("false_alarms_per_frame", false_alarm_count)
    if not frame.ships:
        score.add_ratio("ship_free_frames_with_false_alarm", false_alarm_count > 0)


def _get_bin_prefixes(label: Annotation) -> list[str]:
    """Return "ATTRIBUTE/BIN/" for each key of BREAKDOWN_BINS that `label` has a value for."""
    prefixes = []
    for attribute, value in {"size": max(label.bbox[2:]), "range": label.measure("range_m")}.items():
        if value is not None:
            edges, _ = BREAKDOWN_BINS[attribute]
            bin_name = get_bin_names(attribute)[bisect.bisect_right(edges, value)]
            prefixes.append(f"{attribute}/{bin_name}/")
    return prefixes


def _find_false_alarms(score: FrameScore, enclosing_indices: list[list[int]]) -> list[Annotation]:
    """Return the predictions that match no label, lie mostly within none, and contain most of no ship."""
    on_label_indices = {index for index, label_indices in enumerate(enclosing_indices) if label_indices}
    on_label_indices.update(*_find_enclosing_indices(score.frame.ships, score.predictions, score.frame))
    if matches := score.matches.get("box"):
        on_label_indices.update(np.flatnonzero(matches.matched_indices[0] >= 0).tolist())
    return [ship for index, ship in enumerate(score.predictions) if index not in on_label_indices]


def _find_enclosing_indices(
    inner: Sequence[Annotation], outer: Sequence[Annotation], frame: Frame
) -> list[list[int]]:
    """Return, for each of `inner`, the indices of the `outer` annotations that contain at least half of it.

    Masks are compared if every annotation has one, and boxes otherwise.
    """
    has_masks = all(annotation.segmentation for annotation in (*inner, *outer))
    iou_type: IouType = "segm" if has_masks else "bbox"
    fractions = compute_sparse_ious(frame, inner, outer, [True] * len(outer), iou_type, _MAJORITY_FRACTION)
    return [list(by_index) for by_index in fractions]


def _build_ground_truth_class_map(ground_truth: Dataset, frame: Frame, labels: list[Instance]) -> np.ndarray:
    """Return (H, W) uint8 indices into COARSE_CLASSES, with IGNORE_INDEX for pixels that are not scored."""
    semantic = ground_truth.semantic(frame)
    if semantic is None:
        background_id = get_coarse_class_id(NOT_SHIP) if frame.has_ship_labels else IGNORE_INDEX
        class_map = np.full((frame.height, frame.width), background_id, np.uint8)
    else:
        class_map = _convert_to_coarse_classes(semantic, ground_truth.semantic_classes)
    for label in sorted(labels, key=lambda label: not label.iscrowd):
        label.box_mask.fill(class_map, IGNORE_INDEX if label.iscrowd else get_coarse_class_id(SHIP))
    return class_map


def _build_predicted_class_map(
    frame: Frame, ships: list[Instance], prediction: Prediction, semantic_classes: Sequence[str]
) -> np.ndarray:
    if prediction.semantic is not None:
        return _convert_to_coarse_classes(prediction.semantic, semantic_classes)
    is_ship = merge_masks((ship.box_mask for ship in ships), get_frame_window((frame.height, frame.width)))
    return np.where(is_ship, np.uint8(get_coarse_class_id(SHIP)), np.uint8(get_coarse_class_id(NOT_SHIP)))


def _add_ship_ious(
    score: FrameScore,
    labelled_ships: list[Instance],
    predicted_ships: list[Instance],
    is_scored: np.ndarray,
    class_mapping: ClassMapping,
) -> None:
    """Add the intersection and union of the labelled and predicted pixels, for all ships and each class."""
    names = class_mapping.canonical_names
    is_scored_by_class = is_scored.copy()
    for ship in labelled_ships:
        if names[ship.category] not in class_mapping.shared_classes:
            ship.box_mask.fill(is_scored_by_class, False)

    def select_masks(ships: list[Instance], name: str) -> list[BoxMask]:
        return [ship.box_mask for ship in ships if name in (SHIP, names[ship.category])]

    for name in (SHIP, *class_mapping.shared_classes):
        labelled_masks = select_masks(labelled_ships, name)
        predicted_masks = select_masks(predicted_ships, name)
        window = compute_enclosing_window(labelled_masks + predicted_masks)
        is_counted = (is_scored if name == SHIP else is_scored_by_class)[window]
        is_labelled = merge_masks(labelled_masks, window) & is_counted
        is_predicted = merge_masks(predicted_masks, window) & is_counted
        intersection = np.count_nonzero(is_labelled & is_predicted)
        union = np.count_nonzero(is_labelled | is_predicted)
        score.add_ratio("ship_iou" if name == SHIP else f"iou/{name}", intersection, union)


def _convert_to_coarse_classes(semantic: np.ndarray, semantic_classes: Sequence[str]) -> np.ndarray:
    lookup = np.full(256, IGNORE_INDEX, np.uint8)
    lookup[: len(semantic_classes)] = [get_coarse_class_id(name) for name in semantic_classes]
    return cv2.LUT(semantic, lookup)


def _decode_instances(annotations: Sequence[Annotation], frame: Frame) -> list[Instance]:
    return [Instance.from_annotation(annotation, frame.height, frame.width) for annotation in annotations]
