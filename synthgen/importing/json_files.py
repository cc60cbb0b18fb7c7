"""Reading JSON label files, and detecting their format."""

import json
from pathlib import Path
from typing import Any, Literal


def read_json(path: Path) -> Any:
    """Parse a JSON file. Raise ValueError for a syntax error, or for a key with conflicting values."""
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_build_unambiguous_dict)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}"
        ) from None


def detect_json_format(path: Path) -> Literal["coco", "labelme", "other", "invalid"]:
    """Classify a JSON file by its top-level keys."""
    try:
        document = read_json(path)
    except (ValueError, RecursionError):
        return "invalid"
    if not isinstance(document, dict):
        return "other"
    if "shapes" in document:
        return "labelme"
    is_captions = "categories" not in document and path.name.startswith("captions")
    has_coco_lists = any(isinstance(document.get(key), list) for key in ("images", "annotations"))
    return "coco" if has_coco_lists and not is_captions else "other"


def _build_unambiguous_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, value in pairs:
            if mapping[key] != value:
                raise ValueError(f"the key {key!r} has two values in one object; keep one")
    return mapping
