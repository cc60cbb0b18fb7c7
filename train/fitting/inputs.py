"""A fit's inputs: their fingerprints for job.json, and the checks for leakage into validation data."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from blender_scenes.errors import UserError
from synthgen.dataset.overlap import FrameDigests, check_validation_disjoint
from synthgen.dataset.reader import Dataset
from synthgen.footage import find_footage
from train.data.training_record import TrainingRecord, compute_fingerprints
from train.fingerprints import (
    compute_content_digest,
    compute_dataset_fingerprint,
    compute_labels_fingerprint,
    compute_weights_fingerprint,
)
from train.recipe import TrainingRecipe
from train.run_files import read_training_fingerprints
from train.teaching.footage import ValidatedFootage
from train.teaching.label_store import LabelStore, create_teacher_config


def create_job_inputs(
    datasets: list[Dataset],
    dataset_weights: list[float],
    unlabeled: list[ValidatedFootage],
    targets: ValidatedFootage | None,
    start_run: Path | None,
) -> dict[str, Any]:
    """Return the `inputs` of job.json, which identify the data independently of its location."""
    return {
        "datasets": [compute_dataset_fingerprint(dataset) for dataset in datasets],
        "contents": compute_content_digest(datasets),
        "weights": dataset_weights,
        "targets": targets and targets.fingerprint,
        "unlabelled": [footage.fingerprint for footage in unlabeled],
        "start": start_run and compute_weights_fingerprint(start_run),
        "started_on": read_training_fingerprints(start_run) if start_run else [],
    }


def compute_pseudo_label_inputs(
    label_directory: Path, footage: Mapping[str, Path], inputs: Mapping[str, Any], recipe: TrainingRecipe
) -> dict[str, str]:
    """Return the `labels` entry of a job's inputs, or no entry if any pseudo-labels are missing or outdated.

    Args:
        label_directory: The directory of pseudo-labels.
        footage: The footage whose pseudo-labels the job uses, by fingerprint.
        inputs: The job's other inputs, which with `recipe` identify the teacher.
        recipe: The job's recipe.
    """
    if not footage:
        return {}
    store = LabelStore(label_directory, footage)
    teacher = create_teacher_config(inputs["datasets"], inputs.get("contents"), inputs["targets"], recipe)
    datasets = [
        store.find_current_dataset(fingerprint, teacher, recipe.teacher.most_frames)
        for fingerprint in footage
    ]
    return {"labels": compute_labels_fingerprint(filter(None, datasets))} if all(datasets) else {}


def create_training_record(
    datasets: Sequence[Dataset], footage: Iterable[Path], start_run: Path | None = None
) -> TrainingRecord:
    """Return the record of `datasets`, of all of `footage`, and of the training data of `start_run`."""
    inherited = TrainingRecord.from_run(start_run) if start_run else TrainingRecord(FrameDigests())
    footage_digests = [FrameDigests.from_footage(find_footage(path)) for path in footage]
    frames = FrameDigests.from_parts(
        [*map(FrameDigests.from_dataset, datasets), *footage_digests, inherited.frames]
    )
    return TrainingRecord(frames, inherited.fingerprints)


def add_pseudo_labels(
    record: TrainingRecord, datasets: Sequence[Dataset], label_directory: Path, footage: Mapping[str, Path]
) -> TrainingRecord:
    """Return `record` extended by the pseudo-labeled `datasets`, and by their teachers' training data."""
    # Corrected frames are kept after their footage is removed or their teacher is replaced.
    frames = FrameDigests.from_parts([record.frames, *map(FrameDigests.from_dataset, datasets)])
    fingerprints = list(record.fingerprints)
    for _, teacher in LabelStore(label_directory, footage).find_correction_teachers():
        fingerprints += filter(None, [*teacher["datasets"], teacher["targets"]])
    return TrainingRecord(frames, list(dict.fromkeys(fingerprints)))


def check_data_leakage(
    val_datasets: Sequence[Dataset],
    record: TrainingRecord,
    label_directory: Path,
    footage: Mapping[str, Path],
) -> None:
    """Raise UserError if a validation dataset overlaps `record`, or trained the teacher of corrected labels.

    Args:
        val_datasets: The datasets that will be scored.
        record: The job's training data.
        label_directory: The directory of pseudo-labels.
        footage: The footage whose pseudo-labels the job uses, by fingerprint.
    """
    if not val_datasets:
        return
    fingerprints_by_subject = {"The --start run was trained on": list(record.fingerprints)}
    for root, teacher in LabelStore(label_directory, footage).find_correction_teachers():
        subject = f"The teacher of the corrected frames in {root} was trained on"
        fingerprints_by_subject.setdefault(subject, []).extend([*teacher["datasets"], teacher["targets"]])
    for dataset in val_datasets:
        check_validation_disjoint(record.frames, dataset)
        for subject, fingerprints in fingerprints_by_subject.items():
            if fingerprints and not compute_fingerprints(dataset).isdisjoint(fingerprints):
                raise UserError(f"{subject} --val {dataset.root}. Score it on other frames.")
