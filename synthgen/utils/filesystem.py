"""Listing the files in a user's directory, without hidden and system entries."""

import os
from collections.abc import Iterator
from pathlib import Path

from blender_scenes.errors import UserError

_SYSTEM_DIRECTORIES = ("__MACOSX", "@eaDir", "lost+found", "System Volume Information", "$RECYCLE.BIN")
_SYSTEM_FILES = (".DS_Store", ".fseventsd", ".Spotlight-V100", ".directory", "Thumbs.db", "desktop.ini")


def list_visible_files(root: Path, skip_unreadable: bool = False) -> list[Path]:
    """Return the files that `walk_visible_directories` finds under `root`, in a deterministic order."""
    return [
        directory / name
        for directory, file_names in walk_visible_directories(root, skip_unreadable)
        for name in file_names
    ]


def walk_visible_directories(root: Path, skip_unreadable: bool = False) -> Iterator[tuple[Path, list[str]]]:
    """Yield each visible directory under `root` with its sorted visible file names, following symlinks.

    A directory that cannot be listed raises UserError, unless `skip_unreadable` is set.
    """
    # A symlink to an ancestor would include the siblings of `root`.
    visited = set(root.resolve().parents)
    on_error = None if skip_unreadable else _raise_listing_error
    for parent, directory_names, file_names in os.walk(root, onerror=on_error, followlinks=True):
        visited.add(Path(parent).resolve())
        directory_names[:] = sorted(
            name
            for name in directory_names
            if _is_visible(name) and Path(parent, name).resolve() not in visited
        )
        yield Path(parent), sorted(filter(_is_visible, file_names))


def is_system_entry(name: str) -> bool:
    """Return whether file managers or file systems create an entry of this name automatically."""
    return name in _SYSTEM_DIRECTORIES or name in _SYSTEM_FILES or name.startswith(("._", ".Trash"))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _SYSTEM_DIRECTORIES


def _raise_listing_error(error: OSError) -> None:
    raise UserError(f"{error.filename} cannot be listed ({error.strerror}). Check its permissions.")
