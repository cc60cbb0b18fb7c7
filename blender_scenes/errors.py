"""The exception for errors that the user can fix, and text that its messages share."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MAX_LISTED_CHOICES = 40


class UserError(Exception):
    """An error whose message names the file, the cause and the fix. Commands print it with no traceback."""


def create_temp_disk_full_error(directory: object) -> UserError:
    """Create the error for a temporary `directory` whose disk is full."""
    return UserError(
        f"The temporary directory {directory} is full. Free some space there, or set TMPDIR to a directory "
        "on a larger disk, and run the same command again."
    )


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Format a hint that names the choice closest to `word`, or lists the choices if none is close.

    If there are too many choices to list, the closest is named however distant it is.
    """
    unique_choices = list(dict.fromkeys(choices))
    cutoff = 0.5 if len(unique_choices) <= _MAX_LISTED_CHOICES else 0
    matches = get_close_matches(word, unique_choices, n=1, cutoff=cutoff)
    return f"did you mean {matches[0]!r}?" if matches else f"use one of: {', '.join(unique_choices)}"
