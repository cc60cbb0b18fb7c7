"""The names of staging directories, and moving their contents into an existing directory with rollback."""

import zlib
from pathlib import Path

from blender_scenes.errors import UserError

STAGING_PREFIX = ".synthgen-"
_MOVE_MANIFEST_FILE = "moving"


def get_sibling_staging_directory(target: Path) -> Path:
    """Return the staging directory beside the resolved path `target`, the same for every job."""
    # A rename is atomic only within one file system.
    return target.parent / f"{STAGING_PREFIX}{zlib.crc32(bytes(target)):08x}"


def get_inner_staging_directory(target: Path) -> Path:
    """Return the staging directory inside the resolved directory `target`."""
    return target / get_sibling_staging_directory(target).name


def move_directory_contents(source: Path, target: Path, staging_directory: Path) -> None:
    """Move every entry of `source` into `target`, or none if an exception interrupts the move.

    A manifest in `staging_directory` lets a later job undo the move if this process is killed.
    """
    entries = sorted(source.iterdir(), key=Path.is_file)  # An index file such as data.yaml is moved last.
    for entry in entries:
        if (target / entry.name).exists():
            raise UserError(f"{target / entry.name} appeared while this job ran. Choose another --out.")
    manifest_path = staging_directory / _MOVE_MANIFEST_FILE
    manifest_path.write_text("\n".join(entry.name for entry in entries), encoding="utf-8")
    try:
        for entry in entries:
            entry.rename(target / entry.name)
    except BaseException:
        for entry in entries:
            if not entry.exists():
                (target / entry.name).rename(entry)
        raise


def find_moved_entries(target: Path) -> list[Path]:
    """Return the entries that a killed job moved into `target`, or none if any has been modified since."""
    manifest_path = get_inner_staging_directory(target) / _MOVE_MANIFEST_FILE
    if not manifest_path.is_file():
        return []
    names = manifest_path.read_text(encoding="utf-8").splitlines()
    moved_entries = [entry for entry in target.iterdir() if entry.name in names]
    paths = (path for entry in moved_entries for path in (entry, *entry.rglob("*")))
    manifest_time_ns = manifest_path.stat().st_mtime_ns
    return moved_entries if all(path.lstat().st_mtime_ns <= manifest_time_ns for path in paths) else []


def undo_interrupted_move(target: Path, discard_directory: Path) -> None:
    """Move the entries that `find_moved_entries` returns from `target` into `discard_directory`."""
    for entry in find_moved_entries(target):
        entry.rename(discard_directory / f"discarded-{entry.name}")
