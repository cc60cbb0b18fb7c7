"""Validation and identification of a job's source dataset, before anything is written."""

import hashlib
import posixpath

from blender_scenes.errors import UserError
from synthgen.dataset.naming import fold_name
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.dataset.saving import compute_labels_digest
from synthgen.utils.parallel import map_in_threads
from synthgen.utils.progress import show_progress


def check_distinct_stems(dataset: Dataset) -> None:
    """Raise UserError if two frames' file names differ only in extension, which re-encoding may change."""
    frames_by_stem: dict[str, Frame] = {}
    for frame in dataset.frames:
        for file_name in frame.file_names:
            stem = fold_name(posixpath.splitext(file_name)[0])
            first_frame = frames_by_stem.setdefault(stem, frame)
            if first_frame is not frame:
                raise UserError(
                    f"In {dataset.root}, frames {first_frame.id} and {frame.id} would both be written as "
                    f"{file_name}. Give each frame's files a unique stem."
                )


def compute_source_digest(dataset: Dataset, progress: bool) -> str:
    """Return a digest of all labels, images and masks, which is independent of the dataset's location.

    Raises:
        UserError: A file is missing. The message names it.
    """

    def compute_frame_digest(frame: Frame) -> bytes:
        return hashlib.sha256(b"".join(map(dataset.read, frame.file_names))).digest()

    digest = hashlib.sha256(compute_labels_digest(dataset).encode())
    with show_progress("Reading the dataset", len(dataset.frames), enabled=progress) as advance:
        for frame_digest in map_in_threads(compute_frame_digest, dataset.frames):
            digest.update(frame_digest)
            advance(1)
    return digest.hexdigest()[:16]
