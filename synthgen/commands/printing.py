"""Printing a command's result as text or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, is_dataclass
from typing import Annotated, Any

from typer import Option

from synthgen.utils.control_characters import escape_control_characters

JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def print_result(
    as_json: bool, lines: Sequence[str], statistics: Any = None, notes: Sequence[str] = (), **fields: Any
) -> None:
    """Print a command's result to stdout.

    Args:
        as_json: Whether to print one JSON object instead of `lines`.
        lines: The text output.
        statistics: A dataclass instance, whose fields become keys of the JSON object.
        notes: Messages that follow the text output, or form the JSON key "notes".
        fields: Further keys of the JSON object.
    """
    if as_json:
        record = asdict(statistics) if statistics else {}
        print(json.dumps({**record, **fields, "notes": notes}, default=_convert_to_json))
    else:
        note_lines = [f"Note: {note}." for note in notes]
        print(escape_control_characters("\n".join([*lines, *note_lines])))


def _convert_to_json(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)
