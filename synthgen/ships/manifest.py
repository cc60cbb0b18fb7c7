"""ships.toml: the user's per-model settings, which override the estimates."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field, model_validator

from blender_scenes.errors import UserError, format_suggestion
from blender_scenes.models.overrides import ModelOverrides
from blender_scenes.models.source import Axis
from synthgen.ships.files import get_relative_name, has_model_suffix
from synthgen.utils.config import Settings, read_toml, validate_settings
from synthgen.utils.filesystem import list_visible_files

MANIFEST_NAME = "ships.toml"

type _ChildIndex = dict[str, dict[str, Path]]
"""The entries of a directory, by case-folded name and then by exact name."""


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):  # pydantic would read it as 0 or 1.
        raise ValueError("not a number; give one such as 12.5")
    return value


def _parse_axis(text: Any) -> str:
    axis = "".join(str(text).upper().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-").split())
    axis = f"+{axis}" if len(axis) == 1 else axis
    if axis not in get_args(Axis):
        raise ValueError(f"not an axis; use one of: {', '.join(get_args(Axis))}")
    return axis


_Number = Annotated[float, BeforeValidator(_reject_boolean)]
_Axis = Annotated[Axis, BeforeValidator(_parse_axis)]
_Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]
_Credit = Annotated[
    dict[str, str], BeforeValidator(lambda text: {"text": text} if isinstance(text, str) else text)
]


class ManifestEntry(Settings):
    """The settings of one file, or of every file in a directory."""

    type: str | None = Field(None, min_length=1)
    up: _Axis | None = None
    bow: _Axis | None = None
    length_m: _Number | None = Field(None, ge=0.1, le=1000)
    draught_m: _Number | None = Field(None, ge=0)
    waterline: _Number | None = None
    drop: _Names = ()
    keep: _Names = ()
    paint: bool | None = None
    skip: bool = False
    credit: _Credit = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_consistency(self) -> "ManifestEntry":
        if self.up and self.bow and self.up[1] == self.bow[1]:
            raise ValueError(f"up = {self.up!r} and bow = {self.bow!r} are on one axis; change one of them")
        if self.draught_m is not None and self.waterline is not None:
            raise ValueError("draught_m and waterline both set the draught; keep one")
        return self

    @property
    def overrides(self) -> ModelOverrides:
        """The settings that normalization uses."""
        return ModelOverrides(**{field.name: getattr(self, field.name) for field in fields(ModelOverrides)})


class ManifestIndex:
    """The entries of every ships.toml in and below a directory, and of the nearest above if it has none."""

    def __init__(self, directory: Path, files: Iterable[Path]) -> None:
        """Read the manifests among `files`, the files under `directory`. One UserError lists all errors."""
        paths = [file for file in files if file.name.lower() == MANIFEST_NAME]
        if not any(path.parent == directory for path in paths):
            ancestor_paths = (parent / MANIFEST_NAME for parent in (directory, *directory.parents))
            paths += [path for path in ancestor_paths if path.is_file()][:1]
        self._entries: dict[Path, list[ManifestEntry]] = defaultdict(list)
        error_messages = []
        list_children = cache(_list_children)
        for path in sorted(paths, key=lambda path: len(path.parts)):
            for key, table in _read_tables(path).items():
                is_relevant = path.is_relative_to(directory) or _is_nested(
                    path.parent / _parse_heading(key), directory
                )
                if not is_relevant:
                    continue
                try:
                    target = _resolve_heading(path, key, list_children)
                    entry = validate_settings(table, ManifestEntry, f'{path}: ["{key}"]')
                    self._entries[target].append(entry)
                except UserError as error:
                    error_messages.append(str(error))
        if error_messages:
            raise UserError("\n".join(error_messages))

    def resolve_entry(self, file: Path) -> ManifestEntry:
        """Merge the entries of `file` and of its parent directories. A deeper entry takes precedence."""
        merged: dict[str, Any] = {}
        for target in (*reversed(file.parents), file):
            for entry in self._entries.get(target, ()):
                values = entry.model_dump(exclude_unset=True)
                if values.keys() & {"draught_m", "waterline"}:  # Either one overrides both.
                    merged |= {"draught_m": None, "waterline": None}
                merged |= values | {"credit": merged.get("credit", {}) | entry.credit}
        return validate_settings(merged, ManifestEntry, f"{MANIFEST_NAME}, for {file}")


def _read_tables(path: Path) -> dict[str, Any]:
    tables = read_toml(path)
    for key, table in tables.items():
        if not isinstance(table, dict):
            raise UserError(
                f'{path}: {key} belongs to no model. Put it under a heading such as ["tug/a.glb"].'
            )
    return tables


def _parse_heading(key: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", re.sub(r"\\+", "/", key.strip())))


def _is_nested(first: Path, second: Path) -> bool:
    """Return whether either path is inside the other, ignoring letter case."""
    parts = (unicodedata.normalize("NFC", path.as_posix()).casefold().split("/") for path in (first, second))
    return all(first_part == second_part for first_part, second_part in zip(*parts, strict=False))


def _list_children(directory: Path) -> _ChildIndex:
    children: _ChildIndex = defaultdict(dict)
    for child in sorted(directory.glob("*")):
        name = get_relative_name(child, directory)
        children[name.casefold()][name] = child
    return children


def _resolve_heading(manifest_path: Path, key: str, list_children: Callable[[Path], _ChildIndex]) -> Path:
    """Return the file or directory that a heading names, in any letter case and with either separator."""
    target = manifest_path.parent
    for part in _parse_heading(key).parts:
        matches = list_children(target).get(part.casefold())
        if not matches:
            hint = _suggest_model_name(manifest_path.parent, key)
            raise UserError(f'{manifest_path}: ["{key}"]: there is no such file or directory; {hint}')
        target = matches.get(part) or next(iter(matches.values()))
    if not target.is_dir() and not has_model_suffix(target):
        raise UserError(
            f'{manifest_path}: ["{key}"] is not a model file. Name the model itself, or its directory.'
        )
    return target


def _suggest_model_name(directory: Path, key: str) -> str:
    files = list_visible_files(directory)
    names = [get_relative_name(file, directory) for file in files if has_model_suffix(file)]
    if not names:
        return "remove the entry"
    stem = _parse_heading(key).stem.lower()
    same_stem_names = (name for name in names if PurePosixPath(name).stem.lower() == stem)
    return format_suggestion(next(same_stem_names, key), names)
