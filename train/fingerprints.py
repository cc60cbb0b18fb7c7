"""Short digests that identify a job's inputs. They are stored in job.json, so they must not change."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from adapt.source_dataset import compute_source_digest
from synthgen.dataset.provenance import compute_digest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import ANNOTATIONS_FILE
from synthgen.footage import find_footage
from train.run_files import WEIGHTS_FILE

_FINGERPRINT_LENGTH = 16
_SAMPLED_BYTE_COUNT = 8192


def compute_dataset_fingerprint(dataset: Dataset) -> str:
    """Hash the first image, and all file names and boxes. The dataset's location does not matter."""
    digest = hashlib.sha256(dataset.read(dataset.frames[0].file_name))
    for frame in dataset.frames:
        labels = [(annotation.category, annotation.bbox) for annotation in frame.annotations]
        digest.update(repr((frame.file_name, labels)).encode())
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


def compute_content_digest(datasets: Iterable[Dataset]) -> str:
    """Return a digest that changes with any pixel or label, unlike `compute_dataset_fingerprint`."""
    return compute_digest([compute_source_digest(dataset, progress=False) for dataset in datasets])


def compute_footage_fingerprint(directory: Path) -> str:
    """Hash the relative path, the size and a block from the middle of each image and video file."""
    digest = hashlib.sha256()
    for path in find_footage(directory):
        size = path.stat().st_size
        digest.update(ascii((path.relative_to(directory).as_posix(), size)).encode())
        # Uncompressed images all have the same size, so content is needed too. An unreadable file is
        # reported later, by the decoder.
        with suppress(OSError), path.open("rb") as file:
            file.seek(size // 2)
            digest.update(file.read(_SAMPLED_BYTE_COUNT))
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


def compute_labels_fingerprint(datasets: Iterable[Dataset]) -> str:
    """Hash the annotation files and semantic masks, so that any edit to a label changes the result."""
    digest = hashlib.sha256()
    for dataset in datasets:
        digest.update(dataset.read(ANNOTATIONS_FILE))
        for frame in dataset.frames:
            if frame.mask_file_name:
                digest.update(dataset.read(frame.mask_file_name))
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


def compute_weights_fingerprint(run_directory: Path) -> str:
    """Hash a run's weights file."""
    return hashlib.sha256((run_directory / WEIGHTS_FILE).read_bytes()).hexdigest()[:_FINGERPRINT_LENGTH]
