"""Saving a dataset that was imported, merged or split in memory."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import batched
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.coco_json import get_category_ids, to_compact_json
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.dataset.writer import DatasetWriter, writing
from synthgen.utils.parallel import map_in_threads
from synthgen.utils.progress import show_progress

DIGEST_KEY = "labels_digest"
_FRAMES_PER_COMMIT = 32

type FileLoader = Callable[[], dict[str, bytes]]
"""Returns the contents of one frame's files, by name."""


def save_dataset(dataset: Dataset, output_directory: Path, *, progress: bool = True) -> None:
    """Copy `dataset`, without image metadata, into `output_directory`, or resume that copy."""
    entries = ((frame, partial(read_frame_files, dataset, frame)) for frame in dataset.frames)
    save_frames(dataset, entries, output_directory, len(dataset.frames), progress=progress)


def save_frames(
    dataset: Dataset,
    entries: Iterable[tuple[Frame, FileLoader]],
    output_directory: Path,
    expected_count: int,
    *,
    verify_existing: bool = True,
    progress: bool = True,
) -> None:
    """Write a stream of frames. If the stream raises UserError, the unfinished output is deleted.

    Args:
        dataset: Gives the info and the categories. Its labels' digest identifies the job when it resumes.
        entries: The frames to write, each with the loader of its files.
        output_directory: The dataset to create or resume.
        expected_count: The length of the progress bar.
        verify_existing: Whether to compare the files that are already written with their loaders' results.
        progress: Whether to show the progress bar.
    """
    dataset.validate_records()
    info = {**dataset.info, DIGEST_KEY: compute_labels_digest(dataset)}
    is_new_directory = not output_directory.exists()

    def load_files(entry: tuple[Frame, FileLoader]) -> tuple[Frame, dict[str, bytes]]:
        frame, loader = entry
        return frame, loader() if verify_existing or frame.id not in finished_ids else {}

    def load_entries() -> Iterator[tuple[Frame, dict[str, bytes]]]:
        try:
            yield from map_in_threads(load_files, entries, batch_size=2)  # An entry may hold a decoded frame.
        except UserError:
            writer.discard()  # Its digest would reject the corrected source.
            if is_new_directory:
                with suppress(OSError):
                    output_directory.rmdir()
            raise

    with (
        writing(output_directory, info, dataset.categories) as writer,
        show_progress(f"Writing {output_directory.name}", expected_count, enabled=progress) as advance,
    ):
        finished_ids = writer.finished_ids()
        for batch in batched(load_entries(), _FRAMES_PER_COMMIT, strict=False):
            for frame, files in batch:
                existing_files = files if frame.id in finished_ids else {}
                _validate_existing_frame(writer, output_directory, frame, existing_files)
            writer.add((frame, files) for frame, files in batch if frame.id not in finished_ids)
            advance(len(batch))


def read_frame_files(dataset: Dataset, frame: Frame) -> dict[str, bytes]:
    """Return the frame's image and semantic mask by file name, with their metadata removed."""
    return {name: dataset.read_without_metadata(name) for name in frame.file_names}


def compute_labels_digest(dataset: Dataset) -> str:
    """Return a digest of the categories and records, which distinguishes jobs with one output directory."""
    digest = hashlib.sha256(to_compact_json(dataset.categories).encode())
    category_ids = get_category_ids(dataset.categories)
    for frame in dataset.frames:
        records = [frame.to_coco(), *(annotation.to_coco(category_ids) for annotation in frame.annotations)]
        digest.update(to_compact_json(records).encode())
    return digest.hexdigest()[:16]


def _validate_existing_frame(
    writer: DatasetWriter, output_directory: Path, frame: Frame, files: dict[str, bytes]
) -> None:
    if not writer.takes(frame.id):
        raise UserError(
            f"{output_directory} holds a different dataset: frames were removed. Choose another --out."
        )
    for name, content in files.items():
        if (output_directory / name).read_bytes() != content:
            raise UserError(
                f"{output_directory} holds a different dataset: {name} differs. Choose another --out."
            )
