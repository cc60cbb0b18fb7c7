"""Deciding whether an output directory belongs to the same job, which may then resume it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from blender_scenes.errors import UserError

_MAX_LISTED_DIFFERENCES = 3
_MAX_VALUE_LENGTH = 60


def check_same_job(
    directory: Path, kind: str, stored: Mapping[str, Any], requested: Mapping[str, Any], advice: str = ""
) -> None:
    """Raise UserError if two JSON descriptions of a job differ.

    Args:
        directory: The output directory that holds the stored job.
        kind: What the directory holds, such as "dataset" or "run".
        stored: The description of the job that created the directory.
        requested: The description of the current job.
        advice: A further sentence for the error message.
    """
    if differences := list(_find_differences(stored, requested, "")):
        summary = "; ".join(differences[:_MAX_LISTED_DIFFERENCES])
        message = f"{directory} holds a different {kind}: {summary}."
        raise UserError(
            f"{message} Choose another --out, or repeat the command that started it. {advice}".strip()
        )


def _find_differences(stored: Any, requested: Any, key: str) -> Iterator[str]:
    if isinstance(stored, Mapping) and isinstance(requested, Mapping):
        for name in {**stored, **requested}:
            yield from _find_differences(stored.get(name), requested.get(name), f"{key}.{name}".lstrip("."))
    elif stored != requested:
        yield f"{key} was {_format_value(stored)} and is now {_format_value(requested)}"


def _format_value(value: Any) -> str:
    text = "absent" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_VALUE_LENGTH else text[: _MAX_VALUE_LENGTH - 3] + "..."
