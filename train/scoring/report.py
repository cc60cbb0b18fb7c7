"""A self-contained HTML report of one or more evaluations on the same frames."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from synthgen.media.visualization import draw_annotations
from synthgen.pages import encode_data_uri, write_page
from synthgen.pages.plots import draw_line_plot
from synthgen.utils.formatting import get_distinct_path_names
from train.run_files import read_curves
from train.scoring.class_mapping import get_coarse_class_id
from train.scoring.coco_matching import RECALL_THRESHOLDS, RankedPredictions
from train.scoring.evaluation import Evaluation
from train.scoring.frame_scores import MISSED, NO_SHIP, FrameScore
from train.scoring.tables import build_tables

WORST_FRAME_COUNT = 12
_IMAGE_WIDTH_PX = 640
_MAX_CURVE_POINTS = 150


def write_evaluation_report(evaluations: Sequence[Evaluation], path: Path | str) -> None:
    """Write the report to `path`. It shows every evaluation's predictions on the first one's worst frames."""
    names = get_distinct_path_names([evaluation.model for evaluation in evaluations])
    by_name = dict(zip(names, evaluations, strict=True))
    ground_truth = evaluations[0].truth
    worst_indices = find_worst_frame_indices(evaluations[0].frames)
    write_page(
        Path(path),
        Path(__file__).with_name("report.html"),
        f"Scores on {'/'.join(ground_truth.root.resolve().parts[-2:])}",
        evaluations=by_name,
        frame_count=len(ground_truth.frames),
        ship_count=sum(len(frame.ships) for frame in ground_truth.frames),
        tables=build_tables(evaluations),
        plots=[*_draw_precision_recall_plots(by_name), *_draw_training_plots(by_name)],
        confusions={
            name: _build_confusion_table(evaluation)
            for name, evaluation in by_name.items()
            if evaluation.confusion
        },
        worst_frames=[_draw_frame_comparison(by_name, index) for index in worst_indices],
    )


def find_worst_frame_indices(scores: Sequence[FrameScore]) -> list[int]:
    """Return the indices of at most WORST_FRAME_COUNT frames that have errors, the most errors first."""
    errors = [sum(_count_errors(score).values()) + _compute_iou_error(score) for score in scores]
    order = np.argsort(np.negative(errors), kind="stable")
    return [index for index in order[:WORST_FRAME_COUNT].tolist() if errors[index]]


def _count_errors(score: FrameScore) -> dict[str, int]:
    numerators = defaultdict(float, {name: numerator for name, (numerator, _) in score.ratios.items()})
    counts = {
        "missed": len(score.frame.ships) - numerators["recall"],
        "false": max(numerators["false_alarms_per_frame"], numerators["false_alarms_on_water"]),
        "split": numerators["ships_split"],
    }
    return {name: int(count) for name, count in counts.items() if count}


def _compute_iou_error(score: FrameScore) -> float:
    """Return 1 - IoU of the ship pixels, or of the sea pixels if the frame has no ship labels."""
    sea_id = get_coarse_class_id("sea")
    sea_intersection = score.pixel_confusion[sea_id, sea_id]
    sea_union = (
        score.pixel_confusion[sea_id].sum() + score.pixel_confusion[:, sea_id].sum() - sea_intersection
    )
    intersection, union = score.ratios.get("ship_iou", (sea_intersection, sea_union))
    return 1 - intersection / union if union else 0


def _draw_frame_comparison(evaluations: Mapping[str, Evaluation], frame_index: int) -> dict[str, Any]:
    """Return a frame's name, and captioned overlays of its labels and of each evaluation's predictions."""
    first = next(iter(evaluations.values()))
    frame = first.frames[frame_index].frame
    image = first.truth.image(frame)
    panels = [("Labels", frame.annotations, None if frame.has_ship_labels else first.truth.semantic(frame))]
    for name, evaluation in evaluations.items():
        score = evaluation.frames[frame_index]
        errors = ", ".join(f"{count} {error}" for error, count in _count_errors(score).items())
        panels.append(
            (f"{name}: {errors or 'no ship missed, false or split'}", tuple(score.predictions), None)
        )
    class_names = sorted({ship.category for _, ships, _ in panels for ship in ships})
    overlays = []
    for caption, ships, semantic in panels:
        overlay = draw_annotations(image, ships, class_names, semantic=semantic, width_px=_IMAGE_WIDTH_PX)
        overlays.append((caption, encode_data_uri(overlay)))
    return {"name": frame.file_name, "overlays": overlays}


def _build_confusion_table(evaluation: Evaluation) -> dict[str, Any]:
    counts = evaluation.confusion
    rows, columns = (
        sorted({pair[axis] for pair in counts}, key=lambda name: (name in (MISSED, NO_SHIP), name.casefold()))
        for axis in (0, 1)
    )
    return {"columns": columns, "rows": {row: [counts[row, column] for column in columns] for row in rows}}


def _draw_precision_recall_plots(evaluations: Mapping[str, Evaluation]) -> Iterator[Markup]:
    for key, title in (("box", "Boxes"), ("mask", "Masks")):
        curves = {}
        for name, evaluation in evaluations.items():
            if f"{key}_ap50" in evaluation.figures:
                ranking = RankedPredictions([score.matches.get(key) for score in evaluation.frames])
                precisions = ranking.compute_precisions(np.ones(len(evaluation.frames)))
                curves[name] = RECALL_THRESHOLDS, precisions[0]
        if curves:
            yield draw_line_plot(f"{title} at an IoU of 0.5", curves, "Recall", "Precision")


def _draw_training_plots(evaluations: Mapping[str, Evaluation]) -> Iterator[Markup]:
    curves_by_metric: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, evaluation in evaluations.items():
        for metric, curve in read_curves(evaluation.model).items():
            if not metric.startswith("loss/"):
                chunks = np.array_split(np.array(list(curve.items())), min(len(curve), _MAX_CURVE_POINTS))
                curves_by_metric[metric][name] = tuple(np.array([chunk.mean(axis=0) for chunk in chunks]).T)
    for metric, curves in curves_by_metric.items():
        y_label = metric.rpartition("/")[2]
        yield draw_line_plot(f"While training: {metric}", curves, "Step", y_label, log_y=metric == "loss")
