"""Formatting counts, lists and paths for messages."""

from collections.abc import Sequence
from pathlib import Path

_MAX_LINE_COUNT = 20


def format_truncated_list(lines: Sequence[str]) -> str:
    """Join the first 20 `lines` with newlines, followed by the count of the omitted ones."""
    shown_lines = list(lines[:_MAX_LINE_COUNT])
    if len(lines) > _MAX_LINE_COUNT:
        shown_lines.append(f"... and {len(lines) - _MAX_LINE_COUNT:,} more.")
    return "\n".join(shown_lines)


def format_count(count: int, noun: str) -> str:
    """Return a count with its singular or plural noun, such as "1 frame" or "2,000 frames"."""
    if count != 1:
        noun += "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}"


def get_distinct_path_names(paths: Sequence[Path | str]) -> list[str]:
    """Return the fewest trailing components that distinguish `paths`, or else their names with a number."""
    path_parts = [Path(path).resolve().parts for path in paths]
    for part_count in range(1, max(map(len, path_parts), default=0)):
        names = ["/".join(parts[-part_count:]) for parts in path_parts]
        if len(set(names)) == len(names):
            return names
    return [f"{parts[-1]} ({number})" for number, parts in enumerate(path_parts, 1)]
