"""Reading untrusted zip archives, with limits on their entry names and sizes."""

import os
import re
import stat
import threading
import zipfile
import zlib
from collections.abc import Iterator, KeysView
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from blender_scenes.errors import UserError

MAX_ENTRY_COUNT = 2_000_000
MAX_TOTAL_BYTES = 500 * 10**9
MAX_ENTRY_BYTES = 2 * 10**9
MAX_COMPRESSION_RATIO = 100
"""Images barely compress, and annotations compress about 10 to 1, so only a zip bomb approaches this."""
_ALWAYS_ALLOWED_BYTES = 50 * 10**6

_PATH_TRAVERSAL = re.compile(r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)|\x00")
_ENCRYPTED_FLAG = 1
_ZIP64_TRAILER_BYTES = 56 + 20 + 22
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)
# ZipFile counts its open entries without a lock.
_read_lock = threading.Lock()


def is_path_traversal(name: str) -> bool:
    """Return whether `name` refers to a path outside its root directory, on any operating system."""
    return bool(_PATH_TRAVERSAL.search(name))


def list_entry_names(path: Path) -> KeysView[str]:
    """Return the names of the archive's entries. Raises UserError if it is corrupt or unsafe."""
    with _read_lock:
        return _get_archive(path).NameToInfo.keys()


def read_entry(path: Path, name: str) -> bytes:
    """Return the content of the archive's entry `name`. Raises UserError if it is missing or corrupt."""
    with open_entry(path, name) as (file, size):
        return file.read(size)  # Never read more than the validated size.


@contextmanager
def open_entry(path: Path, name: str) -> Iterator[tuple[IO[bytes], int]]:
    """Yield an entry and its size in bytes. Other threads cannot read an archive during the block."""
    with _read_lock:
        archive = _get_archive(path)
        try:
            entry = archive.getinfo(name)
            with archive.open(entry) as file:
                yield file, entry.file_size
        except KeyError:
            raise UserError(f"{path} has no {name}. Pack the dataset again.") from None
        except _CORRUPTION_ERRORS as error:
            raise UserError(f"{path}/{name} is corrupt ({error}). Copy the archive again.") from None


def find_size_violation(entry_count: int, total_bytes: int, largest_bytes: int) -> str | None:
    """Return a description of the first limit that an archive of these sizes exceeds, or None."""
    if entry_count > MAX_ENTRY_COUNT:
        return f"{entry_count:,} files, and the limit is {MAX_ENTRY_COUNT:,}"
    if total_bytes > MAX_TOTAL_BYTES:
        return f"{total_bytes:,} bytes, and the limit is {MAX_TOTAL_BYTES:,}"
    if largest_bytes > MAX_ENTRY_BYTES:
        return f"a file of {largest_bytes:,} bytes, and the limit is {MAX_ENTRY_BYTES:,}"
    return None


def _get_archive(path: Path) -> zipfile.ZipFile:
    # A forked worker must not share its parent's file offset, and a replaced archive must be reopened.
    status = path.stat()
    return _open_validated_archive(path, (os.getpid(), status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=32)
def _open_validated_archive(path: Path, _cache_key: tuple[int, ...]) -> zipfile.ZipFile:
    if violation := find_size_violation(_read_declared_entry_count(path), path.stat().st_size, 0):
        raise _create_rejection_error(path, violation)
    try:
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes UTF-8 without the flag.
    except UnicodeDecodeError:
        raise _create_rejection_error(path, "file names that are not UTF-8") from None
    except _CORRUPTION_ERRORS:
        raise UserError(f"{path} is not a zip archive, or is truncated. Copy it again.") from None
    if violation := _find_violation(archive, path.stat().st_size):
        archive.close()
        raise _create_rejection_error(path, violation)
    return archive


def _read_declared_entry_count(path: Path) -> int:
    """Return the entry count in the zip64 end record, or 0 if there is none."""
    # Listing millions of entries to count them would take gigabytes of memory.
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _ZIP64_TRAILER_BYTES, 0))
        trailer = file.read()
    return int.from_bytes(trailer[32:40], "little") if trailer.startswith(b"PK\x06\x06") else 0


def _create_rejection_error(path: Path, violation: str) -> UserError:
    return UserError(f"{path} is rejected: it contains {violation}. If you trust it, unzip it yourself.")


def _find_violation(archive: zipfile.ZipFile, compressed_bytes: int) -> str | None:
    entries = archive.infolist()
    for entry in entries:
        if is_path_traversal(entry.filename):
            return f"{entry.filename!r}, which would be extracted outside its directory"
        if stat.S_ISLNK(entry.external_attr >> 16):
            return f"{entry.filename!r}, which is a symlink"
        if archive.getinfo(entry.filename) is not entry:
            return f"{entry.filename!r} twice"
        if entry.flag_bits & _ENCRYPTED_FLAG:
            return f"{entry.filename!r}, which is encrypted"
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return f"{entry.filename!r}, whose compression method is not deflate"
    sizes = [entry.file_size for entry in entries]
    if sum(sizes) > max(MAX_COMPRESSION_RATIO * compressed_bytes, _ALWAYS_ALLOWED_BYTES):
        return f"{sum(sizes):,} bytes, over {MAX_COMPRESSION_RATIO} times its compressed size"
    return find_size_violation(len(sizes), sum(sizes), max(sizes, default=0))
