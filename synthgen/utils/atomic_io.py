"""Writing a file so that readers see either its old content or all of its new content."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path, temporary_path: Path | None = None, *, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block succeeds and is removed otherwise.

    Args:
        path: The destination.
        temporary_path: A path on the same file system. The default is hidden, beside `path`, with its suffix.
        sync: Flush the content to disk before the rename, so that a power failure cannot truncate the file.
    """
    temporary_path = temporary_path or path.with_name(f".partial-{path.name}")
    try:
        yield temporary_path
        if sync:
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
        temporary_path.replace(path)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise
