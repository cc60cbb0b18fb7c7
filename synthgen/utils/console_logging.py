"""Printing this project's log records during a command."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from synthgen.utils.control_characters import escape_control_characters

_PACKAGES = ("adapt", "blender_scenes", "synthgen", "train")


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # A progress bar replaces sys.stderr while it is shown, so the stream is looked up for each record.
        print(prefix + escape_control_characters(record.getMessage()), file=sys.stderr)


@contextmanager
def log_to_console() -> Iterator[None]:
    """Print the packages' records of level INFO and above to stderr within the block."""
    handler = _ConsoleHandler()
    previous_levels = {logger: logger.level for logger in map(logging.getLogger, _PACKAGES)}
    for logger in previous_levels:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger, level in previous_levels.items():
            logger.removeHandler(handler)
            logger.setLevel(level)
