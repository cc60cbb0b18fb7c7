"""The Python call behind `train evaluate`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from blender_scenes.errors import UserError
from synthgen.dataset.overlap import format_overlap
from synthgen.dataset.provenance import Domain
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.subsets import select_scored_frames
from synthgen.importing import open_labelled
from synthgen.utils.formatting import format_count
from synthgen.utils.progress import show_progress
from train.defaults import DETAIL_PX
from train.inference.backends import select_map_function
from train.run_files import get_model_warnings
from train.scoring.class_mapping import ClassMapping
from train.scoring.frame_scores import BREAKDOWN_BINS, FrameScore, get_bin_names, score_frame
from train.scoring.metrics import METRIC_LABELS, MetricEstimate, compute_metric_estimates
from train.scoring.sources import PredictionSource, open_prediction_source

type MetricEstimates = dict[str, MetricEstimate]

_SCENES = ("simple", "complex")


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. A metric that the labels or the predictions leave undefined is absent.

    Attributes:
        model: The source of the predictions.
        truth: The ground truth of the scored frames.
        frames: The counts for each of those frames.
        figures: The metrics, by the keys of METRIC_LABELS.
        class_iou: The pixel IoU of each class.
        breakdowns: The metrics by "size", "range" or "scene", and then by group.
        notes: What the metrics include or exclude.
    """

    model: Path
    truth: Dataset
    frames: list[FrameScore]
    figures: MetricEstimates
    class_iou: MetricEstimates
    breakdowns: dict[str, dict[str, MetricEstimates]]
    notes: list[str]

    @property
    def confusion(self) -> Counter[tuple[str, str]]:
        """The number of ships for each pair of labelled and predicted class."""
        return Counter(pair for score in self.frames for pair in score.class_pairs)

    @property
    def measured_on(self) -> dict[str, int]:
        """The number of scored frames in each domain: "real", "rendered" or "composite"."""
        return dict(Counter(frame.provenance.domain.value for frame in self.truth.frames if frame.provenance))

    def to_json(self) -> dict[str, Any]:
        """Return the output of --json. It has every key of METRIC_LABELS, with None if that is undefined."""
        return {
            "model": str(self.model),
            "frames": len(self.frames),
            "measured_on": self.measured_on,
            "ships": sum(len(score.frame.ships) for score in self.frames),
            **dict.fromkeys(METRIC_LABELS),
            **{name: estimate.value for name, estimate in self.figures.items()},
            "intervals": {name: [estimate.low, estimate.high] for name, estimate in self.figures.items()},
            "class_iou": {name: estimate.value for name, estimate in self.class_iou.items()},
            **{f"by_{attribute}": groups for attribute, groups in self.breakdowns.items()},
            "confusion": [[*pair, count] for pair, count in sorted(self.confusion.items())],
        }


def evaluate(
    model: Path | str,
    real: Path | str | Dataset,
    *,
    rename: Mapping[str, str] | None = None,
    detail_px: int | None = DETAIL_PX,
    allow_overlap: bool = False,
    progress: bool = True,
) -> Evaluation:
    """Score a model or its predictions against labelled frames. Invalid input raises UserError.

    Args:
        model: A run directory, an ONNX file, a directory of predictions or a COCO file.
        real: The ground truth. If it has a train subset, only its val and test frames are scored.
        rename: New names for ship classes, applied to both the labels and the predictions.
        detail_px: The limit on a frame's longer side during inference. None keeps its full resolution.
        allow_overlap: Accept frames that the model was trained on.
        progress: Show a progress bar.
    """
    model = Path(model)
    labelled = real if isinstance(real, Dataset) else open_labelled(real)
    ground_truth = add_missing_provenance(select_scored_frames(labelled))
    source = open_prediction_source(model, ground_truth, detail_px)
    overlap = source.find_training_frames(ground_truth)
    overlap_text = f"{format_count(len(overlap), 'frame')} that {model} was trained on"
    if overlap and not allow_overlap:
        raise UserError(
            f"{ground_truth.root} holds {overlap_text}, so its metrics would be inflated:\n"
            f"{format_overlap(overlap)}\n"
            "Score other frames, or add --allow-overlap to measure the fit to the training data."
        )
    class_mapping = ClassMapping.from_class_names(ground_truth, source.class_names, rename or {})
    scores = score_dataset(source, ground_truth, class_mapping, progress, select_map_function(model))
    estimates = compute_metric_estimates(scores)

    notes = [*get_model_warnings(model), *_format_notes(scores, source, class_mapping)]
    if skipped_count := len(labelled.frames) - len(ground_truth.frames):
        skipped_text = format_count(skipped_count, "training frame")
        notes.append(f"Scored its val and test subsets, without {skipped_text}")
    if overlap:
        notes.append(f"The metrics include {overlap_text}")
    return Evaluation(
        model=model,
        truth=ground_truth,
        frames=scores,
        figures=_select_main_metrics(estimates),
        class_iou=_select_by_prefix(estimates, "iou/"),
        breakdowns=_compute_breakdowns(scores, estimates),
        notes=notes,
    )


def score_dataset(
    source: PredictionSource,
    ground_truth: Dataset,
    class_mapping: ClassMapping | None = None,
    progress: bool = False,
    map_function: Callable[..., Iterator] = map,
) -> list[FrameScore]:
    """Return the `score_frame` of each frame of `ground_truth`. `map_function` must preserve order."""
    class_mapping = class_mapping or ClassMapping.from_class_names(ground_truth, source.class_names, {})
    compute_score = partial(score_frame, ground_truth, source=source, class_mapping=class_mapping)
    scores = []
    with show_progress("Scoring", len(ground_truth.frames), enabled=progress) as advance:
        for score in map_function(compute_score, ground_truth.frames):
            scores.append(score)
            advance(1)
    return scores


def _compute_breakdowns(
    scores: list[FrameScore], estimates: MetricEstimates
) -> dict[str, dict[str, MetricEstimates]]:
    breakdowns: dict[str, dict[str, MetricEstimates]] = {name: {} for name in (*BREAKDOWN_BINS, "scene")}
    for attribute in BREAKDOWN_BINS:
        for bin_name in get_bin_names(attribute):
            if bin_estimates := _select_by_prefix(estimates, f"{attribute}/{bin_name}/"):
                breakdowns[attribute][bin_name] = bin_estimates
    for scene in _SCENES:
        if scene_scores := [score for score in scores if score.frame.details.get("scene") == scene]:
            breakdowns["scene"][scene] = _select_main_metrics(compute_metric_estimates(scene_scores))
    return breakdowns


def _select_main_metrics(estimates: MetricEstimates) -> MetricEstimates:
    return {name: estimates[name] for name in METRIC_LABELS if name in estimates}


def _select_by_prefix(estimates: MetricEstimates, prefix: str) -> MetricEstimates:
    return {name.removeprefix(prefix): value for name, value in estimates.items() if name.startswith(prefix)}


def _format_notes(
    scores: list[FrameScore], source: PredictionSource, class_mapping: ClassMapping
) -> Iterator[str]:
    frames = [score.frame for score in scores]
    if count := sum(frame.provenance.domain is not Domain.REAL for frame in frames if frame.provenance):
        yield (
            f"The metrics include {format_count(count, 'synthetic frame')}, whose scores do not predict "
            "those on real footage"
        )
    if class_mapping.unknown_classes:
        yield (
            f"The labelled types {', '.join(class_mapping.unknown_classes)} are not among the predicted "
            "types, so type metrics exclude them; --rename PREDICTED=LABELLED maps one to another"
        )
    if count := sum(not all(ship.segmentation for ship in frame.ships) for frame in frames):
        yield f"Pixel and mask metrics exclude {format_count(count, 'frame')} with box-only labels"
    if count := sum(not frame.has_ship_labels for frame in frames):
        yield f"Ship metrics exclude {format_count(count, 'frame')} without ship labels"
    if not source.has_masks:
        yield "The predictions have no masks, so there are no pixel metrics"
    elif "sea" not in source.semantic_classes:
        yield "The predictions do not distinguish sky, sea and land, so those classes have no IoU"
