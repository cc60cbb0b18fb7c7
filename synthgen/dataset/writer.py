"""Writing a dataset so that the job can be interrupted at any time and resumed.

A SQLite journal lists the finished frames. When every frame is written, annotations.json is created and the
journal is deleted.
"""

import json
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from blender_scenes.errors import UserError
from synthgen.dataset.coco_json import generate_coco_json, get_category_ids, to_compact_json
from synthgen.dataset.files import DirectoryFiles
from synthgen.dataset.reader import Dataset, read_coco
from synthgen.dataset.records import ANNOTATIONS_FILE, FORMAT_VERSION, MAX_FRAME_ID, WORK_DIRECTORY, Frame
from synthgen.utils.atomic_io import write_atomically
from synthgen.utils.control_characters import escape_control_characters
from synthgen.utils.job_identity import check_same_job
from synthgen.utils.outputs import OutputWriteError, check_output_directory, lock_output

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS frames (id INTEGER PRIMARY KEY, sizes TEXT, image TEXT, annotations TEXT);
"""


class DatasetWriter:
    """Adds frames to a dataset directory and to its journal. `writing` creates it."""

    def __init__(self, directory: Path, categories: Sequence[str], journal: sqlite3.Connection) -> None:
        self._directory = directory
        self._journal = journal
        self._category_ids = get_category_ids(categories)
        self._listed_ids: set[int] | None = None  # The ids in annotations.json, if the dataset is finished.

    def takes(self, frame_id: int) -> bool:
        """Return whether `add` stores this frame: False if a user removed it from the finished dataset."""
        return self._listed_ids is None or frame_id in self._listed_ids

    def finished_ids(self) -> set[int]:
        """Return the ids of the journal's frames whose files exist and have their recorded sizes."""
        # A power failure can truncate a file.
        return {
            frame_id
            for frame_id, sizes in self._journal.execute("SELECT id, sizes FROM frames")
            if all(_get_file_size(self._directory / name) == size for name, size in json.loads(sizes).items())
        }

    def add(self, frames: Iterable[tuple[Frame, Mapping[str, bytes]]]) -> None:
        """Store frames, in any order, each with the contents of its files by name. See `takes`."""
        temporary_path = self._directory / WORK_DIRECTORY / "partial"
        with self._journal:
            for frame, files in frames:
                if not self.takes(frame.id):
                    continue
                if not 0 <= frame.id <= MAX_FRAME_ID:
                    raise UserError(
                        f"Cannot write {self._directory / frame.file_name} with id {frame.id}. Give the "
                        f"frames ids from 0 to {MAX_FRAME_ID}."
                    )
                for name, content in files.items():
                    path = self._directory / name
                    # No fsync is needed, since `finished_ids` detects a truncated file.
                    with write_atomically(path, temporary_path, sync=False):
                        temporary_path.write_bytes(content)
                        path.parent.mkdir(parents=True, exist_ok=True)
                self._record_frame(frame, {name: len(content) for name, content in files.items()})

    def discard(self) -> None:
        """Delete an unfinished dataset's files, so that another job can use its directory.

        This closes the journal, so the caller must then raise an exception. A finished dataset is kept.
        """
        if self._listed_ids is not None:
            return
        rows = self._journal.execute("SELECT sizes FROM frames").fetchall()
        relative_paths = [Path(name) for (sizes,) in rows for name in json.loads(sizes)]
        self._journal.close()
        for path in relative_paths:
            (self._directory / path).unlink(missing_ok=True)
        shutil.rmtree(self._directory / WORK_DIRECTORY, ignore_errors=True)
        subdirectories = {parent for path in relative_paths for parent in path.parents[:-1]}
        for subdirectory in sorted(subdirectories, reverse=True):
            with suppress(OSError):  # It contains a file that this writer did not write.
                (self._directory / subdirectory).rmdir()

    def get_or_store_value(self, name: str, compute_value: Callable[[], Any]) -> Any:
        """Return the journal's JSON value for `name`, first storing `compute_value()` if there is none.

        A resumed job thus gets the value that its first run computed.
        """
        if row := self._journal.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone():
            return json.loads(row[0])
        with self._journal:
            value_json = json.dumps(compute_value())
            self._journal.execute("INSERT INTO notes VALUES (?, ?)", [name, value_json])
        return json.loads(value_json)

    def _record_frame(self, frame: Frame, sizes: Mapping[str, int]) -> None:
        annotations = [annotation.to_coco(self._category_ids) for annotation in frame.annotations]
        row = [frame.id, json.dumps(sizes), to_compact_json(frame.to_coco()), to_compact_json(annotations)]
        self._journal.execute("INSERT OR REPLACE INTO frames VALUES (?, ?, ?, ?)", row)

    def _record_finished_dataset(self, dataset: Dataset) -> None:
        """Fill the journal from a finished dataset, so that only missing frames are regenerated."""
        self._listed_ids = {frame.id for frame in dataset.frames}
        with self._journal:
            for frame in dataset.frames:
                sizes = {name: _get_file_size(self._directory / name) or -1 for name in frame.file_names}
                self._record_frame(frame, sizes)

    def _write_annotations(self, info: Mapping[str, Any]) -> None:
        images = (image for (image,) in self._journal.execute("SELECT image FROM frames ORDER BY id"))
        rows = self._journal.execute("SELECT id, annotations FROM frames ORDER BY id")
        annotations = ((image_id, record) for image_id, text in rows for record in json.loads(text))
        temporary_path = self._directory / WORK_DIRECTORY / ANNOTATIONS_FILE
        # The fsync is needed, since the journal is the only other copy of the records, and is deleted next.
        with (
            write_atomically(self._directory / ANNOTATIONS_FILE, temporary_path, sync=True),
            temporary_path.open("w", encoding="ascii", newline="\n") as file,
        ):
            file.writelines(generate_coco_json(info, list(self._category_ids), images, annotations))


@contextmanager
def writing(out: Path, info: Mapping[str, Any], categories: Sequence[str]) -> Iterator[DatasetWriter]:
    """Create or resume a dataset, and yield its writer. The dataset is finished if the block succeeds.

    Args:
        out: The output directory. It must be new, empty, or a dataset with the same `info`.
        info: The JSON description of the job, which becomes the `info` record of annotations.json.
        categories: The ship category names, in id order.
    """
    info = escape_control_characters(json.loads(json.dumps({"format_version": FORMAT_VERSION, **info})))
    finished_dataset = _open_finished_dataset(out, info)
    work_directory = out / WORK_DIRECTORY
    try:
        with lock_output(work_directory / "lock", out):
            if not finished_dataset and (out / ANNOTATIONS_FILE).exists():
                # Another job finished between the first check and the lock.
                shutil.rmtree(work_directory)
                raise UserError(f"Another job has just written {out}. Choose another --out.")
            with closing(sqlite3.connect(work_directory / "journal.sqlite")) as journal:
                journal.executescript(_SCHEMA)
                writer = DatasetWriter(out, categories, journal)
                check_same_job(out, "dataset", writer.get_or_store_value("info", lambda: info), info)
                if finished_dataset:
                    writer._record_finished_dataset(finished_dataset)
                yield writer
                if not finished_dataset:
                    writer._write_annotations(info)
            shutil.rmtree(work_directory, ignore_errors=True)  # Some systems cannot delete a held lock file.
    except (OSError, sqlite3.OperationalError) as error:
        raise OutputWriteError(out, error, is_resumable=True) from error
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"The journal in {work_directory} is corrupt ({error}). Delete the files in that directory, but "
            "not the directory, and run the same command to regenerate every frame."
        ) from error


def check_dataset_output(output_directory: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    """Call `check_output_directory` for a directory that `writing` will create or resume."""
    check_output_directory(output_directory, inputs, is_dataset_directory)


def is_dataset_directory(path: Path) -> bool:
    """Return whether `writing` created `path`, whether or not it finished."""
    if (path / WORK_DIRECTORY).is_dir():
        return True
    try:
        read_coco(DirectoryFiles(path))
    except UserError:
        return False
    return True


def _open_finished_dataset(directory: Path, info: Mapping[str, Any]) -> Dataset | None:
    """Return the finished dataset of the job `info`, or None. Raises UserError for any other content."""
    if not (directory / ANNOTATIONS_FILE).exists():
        check_dataset_output(directory)
        return None
    try:
        dataset = Dataset.open(directory)
    except UserError as error:
        raise UserError(f"{directory} holds other files. Choose another --out. ({error})") from None
    check_same_job(directory, "dataset", dataset.info, info)
    return dataset


def _get_file_size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None
