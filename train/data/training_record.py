"""The record of a model's training frames, which evaluation uses to detect data leakage."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from blender_scenes.errors import UserError
from synthgen.dataset.overlap import FrameDigests
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.dataset.subsets import select_training_frames
from synthgen.media.images import is_image
from synthgen.utils.filesystem import list_visible_files
from train.fingerprints import compute_dataset_fingerprint, compute_footage_fingerprint
from train.inference.backends import InferenceBackend, OnnxBackend
from train.run_files import ONNX_FILE, TRAINING_RECORD_FILE, read_training_fingerprints

TRAINING_RECORD_KEY = "training_frames"
SEEN_IN_TRAINING_KEY = "seen_in_training"
"""In a predicted frame's details: true if the model was trained on that frame."""


@dataclass(frozen=True)
class TrainingRecord:
    """Identifies a model's training data. It is stored in a run directory and in ONNX metadata.

    Attributes:
        frames: Identifies each frame that the model, or the run that it started from, was trained on.
        fingerprints: Identify whole datasets and footage directories. A run of release 0.1 has only these.
    """

    frames: FrameDigests
    fingerprints: Sequence[str] = ()

    @classmethod
    def from_run(cls, run_directory: Path) -> Self:
        """Read the record in `run_directory`, or the fingerprints of a run of release 0.1."""
        path = run_directory / TRAINING_RECORD_FILE
        if path.is_file():
            return cls.from_json(path.read_bytes(), path)
        return cls(FrameDigests(), read_training_fingerprints(run_directory))

    @classmethod
    def from_model(cls, path: Path, backend: InferenceBackend) -> Self:
        """Read the record of the run directory or exported file at `path`, which `backend` has loaded."""
        if not isinstance(backend, OnnxBackend):
            return cls.from_run(path)
        if TRAINING_RECORD_KEY in backend.metadata:
            return cls.from_json(backend.metadata[TRAINING_RECORD_KEY], path)
        # Release 0.1 exported no record, but its file may still be in its run directory.
        return cls.from_run(path.parent) if path.name == ONNX_FILE else cls(FrameDigests())

    @classmethod
    def from_json(cls, text: str | bytes, source: object) -> Self:
        """Parse the result of `serialize_json`. `source` names the file in errors."""
        try:
            record = json.loads(text)
            return cls(FrameDigests.from_json(record["frames"]), list(record["fingerprints"]))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise UserError(f"The record of training frames in {source} is corrupt. Restore it.") from None

    def serialize_json(self) -> str:
        """Return the record as compact JSON text."""
        record = {"frames": self.frames.to_json(), "fingerprints": list(self.fingerprints)}
        return json.dumps(record, separators=(",", ":"))

    def find_overlap(self, dataset: Dataset) -> list[Frame]:
        """Return the frames of `dataset` that are training frames, or are correlated with those."""
        if self.fingerprints and not compute_fingerprints(dataset).isdisjoint(self.fingerprints):
            return dataset.frames
        return self.frames.find_overlap(dataset)


def compute_fingerprints(dataset: Dataset) -> set[str]:
    """Return the fingerprints that `dataset` would have as training data, and as footage."""
    directories = [directory for directory in (dataset.root, dataset.root / "images") if directory.is_dir()]
    image_directories = [
        directory for directory in directories if any(map(is_image, list_visible_files(directory)))
    ]
    footage_fingerprints = map(compute_footage_fingerprint, image_directories)
    return {
        compute_dataset_fingerprint(dataset),
        compute_dataset_fingerprint(select_training_frames(dataset)),
        *footage_fingerprints,
    }
