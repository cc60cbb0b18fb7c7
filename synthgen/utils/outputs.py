"""Writing a command's output file or directory atomically, without overwriting a user's files."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from blender_scenes.errors import UserError
from synthgen.utils.atomic_io import write_atomically
from synthgen.utils.filesystem import is_system_entry, walk_visible_directories
from synthgen.utils.staging import (
    STAGING_PREFIX,
    find_moved_entries,
    get_inner_staging_directory,
    get_sibling_staging_directory,
    move_directory_contents,
    undo_interrupted_move,
)

GENERATOR_MARKER = "Made by synthgen; may be made again"
"""A file with this text near its start may be overwritten. Generated images and HTML pages contain it."""
OUTPUT_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
_MARKER_SEARCH_BYTES = 512


class OutputWriteError(UserError):
    """A file system error on an output. `is_resumable` means that the completed work is kept."""

    def __init__(self, path: Path, error: Exception, is_resumable: bool = False) -> None:
        super().__init__(path, error, is_resumable)
        self.path = path
        self.error = error
        self.is_resumable = is_resumable

    def __str__(self) -> str:
        cause = getattr(self.error, "strerror", None) or self.error
        advice = "Check the disk's free space and permissions"
        if self.is_resumable:
            advice += ", then run the same command to resume"
        return f"Could not write {self.path}: {cause}. {advice}."


@contextmanager
def lock_output(lock_file: Path, output_path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `lock_file`, or raise UserError about `output_path` if another job holds it.

    The operating system releases the lock when the process ends, even if it is killed.
    """
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"Another job is writing to {output_path}. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield


def check_output_directory(
    path: Path,
    inputs: Iterable[Path | str | None] = (),
    is_resumable: Callable[[Path], bool] | None = None,
) -> None:
    """Raise UserError unless a command may write the directory `path`. Every command calls this first.

    Args:
        path: The output directory, which must be new or empty unless it is resumable.
        inputs: The files and directories that the command reads. `path` must be outside all of them, and
            outside the directories that they link to. None is skipped.
        is_resumable: Returns whether this kind of command created the given non-empty directory.
    """
    _check_path_accessible(path)
    resolved_path = path.resolve()
    for source in (Path(source) for source in inputs if source):
        directories = (directory for directory, _ in walk_visible_directories(source, skip_unreadable=True))
        if any(resolved_path.is_relative_to(directory.resolve()) for directory in directories):
            raise UserError(
                f"{path} is within {source}, which is only read, so the output would become input. Choose "
                "an --out outside it."
            )
    if not path.exists():
        return
    if not path.is_dir() or (_has_user_entries(path) and not (is_resumable and is_resumable(path))):
        raise UserError(f"{path} already holds other files. Choose a new or empty directory with --out.")


def check_output_file(path: Path, suffixes: Collection[str]) -> None:
    """Raise UserError unless `path` has one of `suffixes`, and is new or has the generator marker.

    `open_output_file` makes the same check. Call this before long work, to fail early.
    """
    _check_path_accessible(path)
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise UserError(f"Cannot write {path}. Give --out a file name that ends in {' or '.join(suffixes)}.")
    if path.exists() and not has_generator_marker(path):
        raise UserError(f"{path} already exists. Move it away, or choose another name with --out.")


def has_generator_marker(path: Path) -> bool:
    """Return whether the start of the file contains GENERATOR_MARKER."""
    with path.open("rb") as file:
        return GENERATOR_MARKER.encode() in file.read(_MARKER_SEARCH_BYTES)


def is_generated_image(path: Path) -> bool:
    """Return whether `save_generated_image` wrote `path`. No command takes such an image as input."""
    return (
        path.suffix.lower() in OUTPUT_IMAGE_SUFFIXES
        and os.access(path, os.R_OK)
        and has_generator_marker(path)
    )


def is_interrupted_output(path: Path) -> bool:
    """Return whether a job was killed while `stage_output_directory` moved its result into `path`."""
    return bool(find_moved_entries(path.resolve()))


@contextmanager
def open_output_file(path: Path, suffixes: Collection[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block succeeds. See `check_output_file`."""
    target = path.resolve()
    with _reserve_staging_path(path, get_sibling_staging_directory(target)) as staging_path:
        check_output_file(path, suffixes)
        with write_atomically(target, staging_path, sync=False), staging_path.open("wb") as file:
            yield file


@contextmanager
def stage_output_directory(path: Path) -> Iterator[Path]:
    """Yield a temporary directory whose contents move into `path` if the block succeeds."""
    target = path.resolve()
    # An existing directory is not replaced, since it may be a mount point, or have a read-only parent.
    if os.path.isdir(target):  # noqa: PTH112  Path.is_dir raises inside an unreadable directory.
        staging_directory = get_inner_staging_directory(target)
    else:
        staging_directory = get_sibling_staging_directory(target)
    with _reserve_staging_path(path, staging_directory) as staging_path:
        undo_interrupted_move(target, staging_path.parent)
        check_output_directory(path)
        staging_path.mkdir()
        yield staging_path
        if target.exists():
            move_directory_contents(staging_path, target, staging_directory)
        else:
            staging_path.replace(target)


def save_generated_image(image: Image.Image, path: Path) -> None:
    """Save a contact sheet or a plot with the generator marker, as PNG or JPEG by the suffix of `path`."""
    with open_output_file(path, OUTPUT_IMAGE_SUFFIXES) as file:
        if path.suffix.lower() == ".png":
            png_info = PngInfo()
            png_info.add_text("Software", GENERATOR_MARKER)
            image.save(file, "PNG", pnginfo=png_info)
        else:
            image.save(file, "JPEG", quality=90, subsampling=0, comment=GENERATOR_MARKER)


def _has_user_entries(directory: Path) -> bool:
    names = (entry.name for entry in directory.iterdir())
    return any(not (is_system_entry(name) or name.startswith(STAGING_PREFIX)) for name in names)


def _check_path_accessible(path: Path) -> None:
    """Reject a symlink loop, a name that is too long, and a parent that is a file or cannot be searched."""
    try:
        with suppress(FileNotFoundError):
            path.stat()
    except OSError as error:
        raise OutputWriteError(path, error) from error


@contextmanager
def _reserve_staging_path(output_path: Path, staging_directory: Path) -> Iterator[Path]:
    """Yield an unused path in `staging_directory`, which is locked during the block and removed after it."""
    work_directory = staging_directory / "work"
    try:
        with lock_output(staging_directory / "lock", output_path):
            try:
                shutil.rmtree(work_directory, ignore_errors=True)  # A killed job may have left it.
                work_directory.mkdir()
                yield work_directory / output_path.resolve().name
            finally:
                shutil.rmtree(staging_directory, ignore_errors=True)
    except OSError as error:
        raise OutputWriteError(output_path, error) from error
    except OutputWriteError as inner_error:  # Its path is in the staging directory, which has been removed.
        raise OutputWriteError(output_path, inner_error.error) from inner_error
