"""Access to a dataset's files: in a directory, in a zip archive, or derived from another source's files.

Each class is picklable and thread-safe, so workers can read frames without a copy of all the annotations.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from blender_scenes.errors import UserError
from synthgen.dataset.archive import list_entry_names, open_entry, read_entry
from synthgen.dataset.pictures import decode_semantic
from synthgen.dataset.polygons import validate_frame_masks
from synthgen.dataset.records import Frame
from synthgen.media.images import decode_image

_HEADER_BYTES = 8192
_TRAILER_BYTES = 8


class DatasetFiles(ABC):
    """Reads a dataset's files by their relative names."""

    @abstractmethod
    def read(self, name: str) -> bytes:
        """Return the content of the file `name`. Raises UserError if it is missing or unreadable."""

    @abstractmethod
    def get_location(self, name: str) -> str:
        """Return the path that identifies the file `name` in messages."""

    def image(self, frame: Frame) -> np.ndarray:
        """Decode the frame's (H, W, 3) uint8 RGB image. Also validates that its RLEs are safe to decode."""
        location = self.get_location(frame.file_name)
        image = decode_image(self.read(frame.file_name), location)
        validate_frame_size(frame, image.shape[1], image.shape[0], location)
        validate_frame_masks(frame, location)
        return image

    def semantic(self, frame: Frame) -> np.ndarray | None:
        """Decode the frame's (H, W) uint8 mask of class ids and IGNORE_INDEX. Returns None if it has none."""
        if frame.mask_file_name is None:
            return None
        location = self.get_location(frame.mask_file_name)
        class_ids = decode_semantic(self.read(frame.mask_file_name), location)
        validate_frame_size(frame, class_ids.shape[1], class_ids.shape[0], location)
        return class_ids


def validate_frame_size(frame: Frame, width: int, height: int, location: str) -> None:
    """Raise UserError unless `width` and `height`, the size of the file at `location`, match `frame`."""
    if (width, height) != (frame.width, frame.height):
        raise UserError(
            f"{location} is {width}x{height}, but its labels are for {frame.width}x{frame.height}. Restore "
            "the original file."
        )


@dataclass(frozen=True)
class DirectoryFiles(DatasetFiles):
    """The files under the directory `root`."""

    root: Path

    def read(self, name: str) -> bytes:
        with self._open_file(name) as file:
            return file.read()

    def read_ends(self, name: str) -> tuple[bytes, bytes]:
        """Return the first and the last bytes of a file."""
        with self._open_file(name) as file:
            return _read_ends(file, os.fstat(file.fileno()).st_size)

    def get_location(self, name: str) -> str:
        return str(self.root / name)

    def has_file(self, name: str) -> bool:
        """Return whether the file `name` exists."""
        return os.path.isfile(self.root / name)  # noqa: PTH113  Path.is_file raises on a long name.

    @contextmanager
    def _open_file(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with (self.root / name).open("rb", buffering=0) as file:
                yield file
        except OSError as error:
            raise UserError(
                f"{self.get_location(name)} cannot be read: {error.strerror}. Restore it."
            ) from None
        except ValueError:
            raise UserError(f"{self.root} lists the invalid file name {name!r}. Correct it.") from None


@dataclass(frozen=True)
class ArchiveFiles(DatasetFiles):
    """The entries of the zip archive `root` whose names start with `prefix`."""

    root: Path
    prefix: str = ""  # File managers add the zipped directory's name to every entry.

    def read(self, name: str) -> bytes:
        return read_entry(self.root, self.prefix + name)

    def read_ends(self, name: str) -> tuple[bytes, bytes]:
        """Return the first and the last bytes of a file."""
        with open_entry(self.root, self.prefix + name) as (file, size):
            return _read_ends(file, size)

    def get_location(self, name: str) -> str:
        return f"{self.root}/{self.prefix}{name}"

    def has_file(self, name: str) -> bool:
        """Return whether the file `name` exists."""
        return self.prefix + name in list_entry_names(self.root)


@dataclass(frozen=True)
class DerivedFiles(DatasetFiles):
    """Files whose content is computed on every read, by the function that `loaders` has for each name."""

    loaders: Mapping[str, Callable[[], bytes]]

    def read(self, name: str) -> bytes:
        return self.loaders[name]()

    def get_location(self, name: str) -> str:
        return name


def _read_ends(file: IO[bytes], size: int) -> tuple[bytes, bytes]:
    header = file.read(_HEADER_BYTES)
    file.seek(max(size - _TRAILER_BYTES, 0))
    return header, file.read(_TRAILER_BYTES)
