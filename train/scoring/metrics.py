"""Metrics from per-frame counts, with confidence intervals from a bootstrap over frames."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from train.scoring.class_mapping import COARSE_CLASSES, find_common_classes
from train.scoring.coco_matching import RankedPredictions
from train.scoring.frame_scores import FrameScore

METRIC_LABELS = {
    "ship_iou": "Ship IoU, over all pixels",
    "mean_iou": "Mean IoU of the classes",
    "box_ap": "Box AP",
    "box_ap50": "Box AP50",
    "mask_ap": "Mask AP",
    "mask_ap50": "Mask AP50",
    "typed_box_ap": "Box AP, mean of the types",
    "typed_box_ap50": "Box AP50, mean of the types",
    "precision": "Precision",
    "recall": "Recall",
    "type_accuracy": "Type accuracy, on detected ships",
    "ships_split": "Fraction of ships split",
    "false_alarms_per_frame": "False alarms per frame",
    "false_alarms_on_water": "False alarms on water per frame",
    "ship_free_frames_with_false_alarm": "Fraction of ship-free frames with a false alarm",
}
SUMMARY_METRICS = ("ship_iou", "mean_iou", "box_ap50", "ships_split", "false_alarms_per_frame")
BOOTSTRAP_SAMPLE_COUNT = 400


@dataclass(frozen=True)
class MetricEstimate:
    """A metric's value, and the bounds of its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def compute_metrics(scores: Sequence[FrameScore]) -> dict[str, float]:
    """Return the value of every metric that is defined for `scores`."""
    metrics = _compute_weighted_metrics(scores, np.ones((1, len(scores))))
    return {name: float(values[0]) for name, values in metrics.items()}


def compute_metric_estimates(scores: Sequence[FrameScore]) -> dict[str, MetricEstimate]:
    """Return every metric that is defined for `scores`, with its bootstrap interval."""
    frame_count = len(scores)
    probabilities = np.full(frame_count, 1 / frame_count)
    bootstrap_weights = np.random.default_rng(0).multinomial(
        frame_count, probabilities, BOOTSTRAP_SAMPLE_COUNT
    )
    metrics = _compute_weighted_metrics(scores, np.vstack([np.ones(frame_count), bootstrap_weights]))
    return {
        name: MetricEstimate(float(values[0]), *np.nanpercentile(values, [2.5, 97.5]).tolist())
        for name, values in metrics.items()
    }


def _compute_weighted_metrics(scores: Sequence[FrameScore], weights: np.ndarray) -> dict[str, np.ndarray]:
    """Return (R,) values of each metric, for (R, frames) `weights` that say how often each frame counts.

    A metric that is undefined for the first row of `weights` is omitted.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # 0 / 0 gives NaN: undefined.
        metrics = _compute_ratios(scores, weights)
        metrics |= _compute_class_ious(scores, weights)
        metrics |= _compute_average_precisions(scores, weights)
    if not any(score.frame.ships and "ship_iou" in score.ratios for score in scores):
        # Without a labelled ship it would be 0 for one false positive pixel, and undefined for none.
        metrics.pop("ship_iou", None)
    return {name: values for name, values in metrics.items() if np.isfinite(values[0])}


def _compute_ratios(scores: Sequence[FrameScore], weights: np.ndarray) -> dict[str, np.ndarray]:
    metrics = {}
    for name in dict.fromkeys(name for score in scores for name in score.ratios):
        numerators, denominators = (
            weights @ np.array([score.ratios.get(name, (0, 0)) for score in scores])
        ).T
        metrics[name] = numerators / denominators
    return metrics


def _compute_class_ious(scores: Sequence[FrameScore], weights: np.ndarray) -> dict[str, np.ndarray]:
    confusions = np.tensordot(weights, np.array([score.pixel_confusion for score in scores]), 1)
    is_labelled = confusions[0].sum(axis=1) > 0
    is_predicted = confusions[0].sum(axis=0) > 0
    used_classes = {COARSE_CLASSES[class_id] for class_id in np.flatnonzero(is_labelled | is_predicted)}
    ious = {}
    for name, members in find_common_classes(used_classes).items():
        is_member = np.isin(COARSE_CLASSES, members)
        if is_labelled[is_member].any():
            intersections = confusions[:, is_member][:, :, is_member].sum(axis=(1, 2))
            labelled_counts = confusions[:, is_member].sum(axis=(1, 2))
            predicted_counts = confusions[:, :, is_member].sum(axis=(1, 2))
            ious[f"iou/{name}"] = intersections / (labelled_counts + predicted_counts - intersections)
    if len(ious) < 2:
        return {}
    return ious | {"mean_iou": np.nanmean(list(ious.values()), axis=0)}


def _compute_average_precisions(scores: Sequence[FrameScore], weights: np.ndarray) -> dict[str, np.ndarray]:
    average_precisions = defaultdict(list)  # Each value has the shape (classes, R, IoU thresholds).
    for key in dict.fromkeys(key for score in scores for key in score.matches):
        ranking = RankedPredictions([score.matches.get(key) for score in scores])
        name = "typed_box" if key.startswith("box/") else key
        average_precisions[name].append([ranking.compute_precisions(row).mean(axis=1) for row in weights])
    metrics = {}
    for name, by_class in average_precisions.items():
        by_threshold = np.nanmean(by_class, axis=0)
        metrics[f"{name}_ap"] = by_threshold.mean(axis=1)
        metrics[f"{name}_ap50"] = by_threshold[:, 0]
    return metrics
