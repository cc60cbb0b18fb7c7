"""The file names in a run directory, and readers for its state and logs that do not import torch."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from blender_scenes.errors import UserError

MODEL_CONFIG_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
ONNX_FILE = "model.onnx"
JOB_FILE = "job.json"
TRAINING_RECORD_FILE = "training_frames.json"
CHECKPOINT_FILE = "checkpoint.ckpt"
LOG_DIRECTORY = "logs"
LABEL_DIRECTORY = "labels"


def is_unfinished(run_directory: Path) -> bool:
    """Return whether the run's training has started and not finished."""
    # Weights are written throughout training, and a checkpoint may outlive the result, so job.json decides.
    try:
        return not json.loads((run_directory / JOB_FILE).read_bytes())["result"]
    except (OSError, ValueError, KeyError, TypeError):
        return (run_directory / CHECKPOINT_FILE).exists()


def read_job_inputs(run_directory: Path) -> dict[str, Any]:
    """Return the inputs that job.json records, or an empty dictionary if there is no job.json."""
    job_path = run_directory / JOB_FILE
    if not job_path.is_file():
        return {}
    try:
        return {**json.loads(job_path.read_bytes())["inputs"]}
    except (ValueError, KeyError, TypeError):
        raise _create_corrupt_job_error(run_directory) from None


def read_training_fingerprints(run_directory: Path) -> list[str]:
    """Return the fingerprints of the training data of a run and its ancestors. Empty without job.json."""
    inputs = read_job_inputs(run_directory)
    if not inputs:
        return []
    try:
        footage = [*inputs["unlabelled"], *filter(None, [inputs["targets"]])]
        return [*inputs["started_on"], *inputs["datasets"], *footage]
    except (KeyError, TypeError):
        raise _create_corrupt_job_error(run_directory) from None


def _create_corrupt_job_error(run_directory: Path) -> UserError:
    return UserError(f"{run_directory / JOB_FILE} is corrupt. Restore it, or delete it.")


def get_model_warnings(model_path: Path) -> list[str]:
    """Return the warnings to show to the user of a run directory or an ONNX file."""
    if not is_unfinished(model_path):
        return []
    return [f"{model_path} is only partly trained; repeat the command that started it to finish it"]


def read_curves(model_path: Path) -> dict[str, dict[int, float]]:
    """Return each logged metric's values by step. A step that was repeated on resuming has its last value.

    Args:
        model_path: A run directory, or the model.onnx inside one.
    """
    run_directory = model_path.parent if model_path.name == ONNX_FILE else model_path
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for log_path in sorted((run_directory / LOG_DIRECTORY).glob("*/metrics.csv")):
        for row in csv.DictReader(log_path.read_text(encoding="utf-8").splitlines()):
            if None in row.values():  # A killed process can leave the last line truncated.
                continue
            for name, value in row.items():
                if value and name not in ("step", "epoch"):  # Release 0.1 logged an epoch column.
                    curves[name][int(row["step"])] = float(value)
    return {name: dict(sorted(curve.items())) for name, curve in curves.items()}
