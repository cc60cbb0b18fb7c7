"""Print the table of scores in docs/results.md.

    python benchmarks/train_results.py REAL BUILD

REAL holds the labelled real frames, and BUILD is the output directory of that page's `train build`.
"""

import sys
from pathlib import Path

from train.run_files import ONNX_FILE
from train.scoring.evaluation import evaluate
from train.scoring.metrics import METRIC_LABELS

METRICS_BY_DATASET = {
    "portraits/val": ["ship_iou", "box_ap50"],
    "empty/val": ["ship_free_frames_with_false_alarm"],
    "far-boats/val": ["box_ap50"],
    "usv/val": ["mean_iou"],
    "types": ["type_accuracy"],
}
RENAMES_BY_DATASET = {"types": {"car-carrier": "Carrier", "container": "Cargo"}}


def print_scores(real_directory: Path, build_directory: Path) -> None:
    """Evaluate the built model on each dataset, and print one Markdown row for each metric."""
    model_path = build_directory / "run" / ONNX_FILE
    print("| Frames | Metric | Score |\n|---|---|---|")
    for dataset_name, metric_names in METRICS_BY_DATASET.items():
        renames = RENAMES_BY_DATASET.get(dataset_name)
        evaluation = evaluate(model_path, real_directory / dataset_name, rename=renames, progress=False)
        for name in metric_names:
            print(f"| {dataset_name} | {METRIC_LABELS[name]} | {evaluation.figures[name]} |", flush=True)


if __name__ == "__main__":
    print_scores(Path(sys.argv[1]), Path(sys.argv[2]))
