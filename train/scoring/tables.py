"""Metric tables with one column for each evaluation, for the command's output and the HTML report."""

from collections.abc import Mapping, Sequence

from synthgen.utils.formatting import get_distinct_path_names
from train.scoring.evaluation import Evaluation
from train.scoring.metrics import METRIC_LABELS, MetricEstimate

type MetricTable = dict[str, list[str]]
"""By row label, one cell for each evaluation."""


def build_tables(evaluations: Sequence[Evaluation]) -> dict[str, MetricTable]:
    """Return the tables that have rows, by title."""
    columns = [_group_metrics_by_title(evaluation) for evaluation in evaluations]
    tables = {}
    for title in columns[0]:
        labels = dict.fromkeys(label for column in columns for label in column[title])
        if labels:
            tables[title] = {
                label: [str(column[title].get(label, "-")) for column in columns] for label in labels
            }
    return tables


def format_table_lines(evaluations: Sequence[Evaluation]) -> list[str]:
    """Return the tables of `build_tables` as lines of aligned text."""
    names = get_distinct_path_names([evaluation.model for evaluation in evaluations])
    rows: list[list[str]] = []
    for title, table in build_tables(evaluations).items():
        rows.append([title, *names])
        rows += [[f"  {label}", *cells] for label, cells in table.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _group_metrics_by_title(evaluation: Evaluation) -> dict[str, Mapping[str, MetricEstimate]]:
    groups: dict[str, Mapping[str, MetricEstimate]] = {
        "Overall": {METRIC_LABELS[name]: estimate for name, estimate in evaluation.figures.items()},
        "IoU by class": evaluation.class_iou,
    }
    for attribute, breakdown in evaluation.breakdowns.items():
        groups[f"By {attribute}"] = {
            f"{label}: {group}": estimates[name]
            for name, label in METRIC_LABELS.items()
            for group, estimates in breakdown.items()
            if name in estimates
        }
    return groups
