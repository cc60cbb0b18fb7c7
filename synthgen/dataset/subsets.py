"""Selecting the training or the evaluation frames of a dataset that has train, val and test subsets."""

from dataclasses import replace

from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame


def select_training_frames(dataset: Dataset) -> Dataset:
    """Remove the val and test frames, if there is a train subset. Frames of no subset stay."""
    if not _has_train_subset(dataset):
        return dataset
    return replace(dataset, frames=[frame for frame in dataset.frames if not _is_held_out(frame)])


def select_scored_frames(dataset: Dataset) -> Dataset:
    """Keep the frames that `select_training_frames` removes, or all if it removes none."""
    held_out = [frame for frame in dataset.frames if _is_held_out(frame)]
    return replace(dataset, frames=held_out) if held_out and _has_train_subset(dataset) else dataset


def _has_train_subset(dataset: Dataset) -> bool:
    return any(frame.details.get("subset") == "train" for frame in dataset.frames)


def _is_held_out(frame: Frame) -> bool:
    return frame.details.get("subset") in ("val", "test")
