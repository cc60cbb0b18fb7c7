"""Keeping terminal escape codes out of the text that commands print."""

import re
from typing import Any

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # All but tab and line feed.
_INVALID_IN_CLASS_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def escape_control_characters(value: Any) -> Any:
    """Return a JSON value with each control character in its strings and keys escaped, as in `repr`."""
    if isinstance(value, str):
        return value if value.isprintable() else _CONTROL_CHARACTER.sub(_escape_match, value)
    if isinstance(value, dict):
        return {
            escape_control_characters(key): escape_control_characters(item) for key, item in value.items()
        }
    if isinstance(value, list):
        return [escape_control_characters(item) for item in value]
    return value


def validate_class_name(name: str) -> None:
    """Raise ValueError unless `name` is not blank, and is safe to print and to write on one line."""
    if not name.strip():
        raise ValueError("a class has no name")
    if _INVALID_IN_CLASS_NAME.search(name):
        raise ValueError(f"the class name {name!r} contains a control character")


def _escape_match(match: re.Match[str]) -> str:
    return repr(match[0])[1:-1]
