"""Class tables, which name the class ids in YOLO rows and the values or colors in masks.

A key is either a class id or a color packed by `pack_color_key`.
"""

import csv
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from blender_scenes.errors import UserError
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.importing.diagnostics import ImportDiagnostics
from synthgen.importing.json_files import read_json
from synthgen.importing.raw_labels import LABELME_IGNORE_CLASS, parse_class_name
from synthgen.importing.source import ImportSource, parse_subset_name

_TABLE_FILE_NAME = re.compile(
    r"_?(classes|class[-_]?(names|dict|map|table)|labels?|label[-_]?(map|colou?rs))\.(txt|csv|tsv)"
    r"|classes\.json|.*\.(names|labels|ya?ml)",
    re.IGNORECASE,
)
_HEX_COLOR = re.compile(r"#([0-9a-f]{6})", re.IGNORECASE)
_RGB_TRIPLE = re.compile(r"[(\[]?(\d+)[, ]+(\d+)[, ]+(\d+)[)\]]?")
_INTEGER = re.compile(r"\d{1,7}(\.0+)?")
# Such as "3 fishing boat", or "sea 0 0 255".
_SPACE_SEPARATED_ROW = re.compile(r"((?:(?:\d+|#\w{6}) +){0,4})([^,;:=\t|]*?)((?: +\d+){3}| +#\w{6})?")
_COMMENT = re.compile(r"\s*#( |$)|sep=.$")  # "sep=" is Excel's delimiter declaration.
_NAME_HEADERS = ("name", "class name", "label name", "class", "label", "category")
_YAML_SUFFIXES = (".yaml", ".yml")
_COLOR_FLAG = 1 << 24


@dataclass
class ClassTable:
    """Class names by key.

    Attributes:
        location: The table's file or option, for messages.
        has_keypoints: Whether the table is for YOLO pose rows, which have keypoints after the box.
    """

    location: str
    names_by_id: dict[int, str] = field(default_factory=dict)
    names_by_color: dict[int, str] = field(default_factory=dict)
    has_keypoints: bool = False

    @property
    def names_by_key(self) -> dict[int, str]:
        """The names of both the ids and the colors."""
        return self.names_by_id | self.names_by_color

    def add_class(self, key: int, name: Any) -> None:
        """Add a class. Raise ValueError if `key` already has a different name."""
        names = self.names_by_color if key >= _COLOR_FLAG else self.names_by_id
        class_name = parse_class_name(name)
        if names.setdefault(key, class_name) != class_name:
            raise ValueError(f"{format_key(key)} is both {names[key]!r} and {name!r}")


def pack_color_key(red: Any, green: Any, blue: Any) -> Any:
    """Pack 8-bit channels, as integers or int32 arrays, into a key that is greater than any class id."""
    return _COLOR_FLAG | red << 16 | green << 8 | blue


def format_key(key: int) -> str:
    """Format `key` as an integer or as #rrggbb."""
    return f"#{key - _COLOR_FLAG:06x}" if key >= _COLOR_FLAG else str(key)


def parse_key(value: object) -> int:
    """Parse a non-negative integer or #rrggbb as a key."""
    text = str(value).strip()
    if color_match := _HEX_COLOR.fullmatch(text):
        return _COLOR_FLAG | int(color_match[1], 16)
    if not _INTEGER.fullmatch(text):
        raise ValueError(f"{text!r} is neither a non-negative integer nor a color such as #ff0000")
    return int(float(text))


def is_class_table(path: Path) -> bool:
    """Return whether `path` has the file name of a class table."""
    return bool(_TABLE_FILE_NAME.fullmatch(path.name))


def find_class_table(source: ImportSource, label_files: Container[Path] = ()) -> ClassTable | None:
    """Read the table from the `classes` option, else from the source, else from beside a subset directory.

    Args:
        source: The import source.
        label_files: Files to exclude, because they hold annotations even if they are named like a table.

    Raises:
        UserError: If a table is invalid, or two tables differ.
    """
    if source.options.classes:
        return read_class_table(source.options.classes)
    if source.selected_file and is_class_table(source.selected_file):
        return read_class_table(source.selected_file)
    directory = source.root.resolve()
    is_subset_directory = parse_subset_name([directory.name]) and not source.is_zip
    sibling_paths = sorted(directory.parent.glob("*")) if is_subset_directory else []
    for paths in (source.files, sibling_paths):
        tables = [
            read_class_table(path)
            for path in paths
            if is_class_table(path) and path not in label_files and _can_hold_class_names(path)
        ]
        for other in tables[1:]:
            if other.names_by_key != tables[0].names_by_key:
                raise UserError(
                    f"The class tables {tables[0].location} and {other.location} differ. "
                    "Choose one with --classes."
                )
        if tables:
            return tables[0]
    return None


def read_class_table(path_or_text: str | Path) -> ClassTable:
    """Read a table from a file, or from text such as "0=land,1=sea" or "cargo,tanker"."""
    is_file = isinstance(path_or_text, Path) or (
        "=" not in path_or_text and bool(re.search(r"\.[a-zA-Z]+$", path_or_text))
    )
    path = Path(path_or_text)
    if is_file and not path.is_file():
        raise UserError(
            f"{path_or_text} does not exist. Give --classes a file, or text such as 0=land,1=sea."
        )
    table = ClassTable(str(path_or_text) if is_file else "--classes")
    diagnostics = ImportDiagnostics()
    with diagnostics.collect_errors(table.location):
        if not is_file:
            _parse_rows(table, str(path_or_text).split(","))
        elif path.suffix.lower() in _YAML_SUFFIXES:
            _parse_document(table, _read_yaml(path))
        elif path.suffix.lower() == ".json":
            _parse_document(table, read_json(path))
        else:
            _parse_rows(table, path.read_text(encoding="utf-8-sig").rstrip().split("\n"))
        if not table.names_by_key:
            raise ValueError("the table has no classes")
    if diagnostics.errors:
        raise UserError(f"{diagnostics.errors[0]}. Correct it, or give another table with --classes.")
    return table


def _can_hold_class_names(path: Path) -> bool:
    is_yaml = path.suffix.lower() in _YAML_SUFFIXES
    return not is_yaml or path.stem.lower() in ("data", "dataset") or b"names" in path.read_bytes()


def _read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _StringOnlyLoader)
    except yaml.YAMLError as error:
        raise ValueError("invalid YAML: " + " ".join(str(error).split())) from None


class _StringOnlyLoader(yaml.BaseLoader):
    """Builds only strings, lists and mappings, so that a class named `no` or `007` keeps its name."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Construct a mapping, and reject duplicate keys."""
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise ValueError(
                f"the mapping that starts on line {node.start_mark.line + 1} has a duplicate key"
            )
        return mapping


def _parse_document(table: ClassTable, document: Any) -> None:
    """Add the classes of a YAML or JSON document: its `names` entry, or else the whole document."""
    settings = document if isinstance(document, dict) else {}
    has_only_classes = all(_is_key(key) or _is_key(value) for key, value in settings.items() if key != "nc")
    names = settings.get("names", document if has_only_classes else None)
    if not isinstance(names, list | dict):
        raise ValueError("expected `names`: a list, or a mapping such as {0: cargo, 1: tanker}")
    for key, value in enumerate(names) if isinstance(names, list) else names.items():
        if _is_key(key):
            table.add_class(parse_key(key), value)
        else:
            table.add_class(parse_key(value), key)
    if "nc" in settings and parse_key(settings["nc"]) != len(names):
        raise ValueError(f"nc is {settings['nc']}, but there are {len(names)} names")
    table.has_keypoints = "kpt_shape" in settings


def _is_key(value: Any) -> bool:
    if not isinstance(value, str | int):
        return False
    text = str(value).strip()
    return bool(_INTEGER.fullmatch(text) or _HEX_COLOR.fullmatch(text))


def _parse_rows(table: ClassTable, lines: list[str]) -> None:
    """Add the classes of a text table: one name a line, numbered from 0, or rows of a name and its keys."""
    rows = {
        line_number: line.strip() for line_number, line in enumerate(lines, 1) if not _COMMENT.match(line)
    }
    is_name_list = not any(re.search(r"[,;\t=]", row) or _has_key(row) for row in rows.values())
    headers: list[str] = []
    for line_number, row in rows.items():
        try:
            if is_name_list:
                _append_class_name(table, row)
                continue
            cells = _split_cells(row)
            if any(map(_is_key, cells)):
                name = _find_row_name(cells, headers)
                for key in _parse_row_keys(cells, headers):
                    table.add_class(key, name)
            elif any(cells):
                if table.names_by_key or sum(map(bool, headers)) > 1:
                    raise ValueError("the row has neither a class id nor a color")
                headers = [" ".join(cell.lower().replace("_", " ").split()) for cell in cells]
        except (ValueError, csv.Error) as error:
            raise ValueError(f"line {line_number}: {error}") from None


def _has_key(row: str) -> bool:
    cells = _split_cells(row)
    return len(cells) > 1 and any(map(_is_key, cells))


def _append_class_name(table: ClassTable, name: str) -> None:
    # LabelMe's lists start with "__ignore__", which takes no class id.
    class_id = len(table.names_by_id) - (table.names_by_id.get(IGNORE_INDEX) == LABELME_IGNORE_CLASS)
    if not name:
        raise ValueError("the line is empty, so the ids of the following classes are ambiguous")
    if class_id == 0 and name.lower() in _NAME_HEADERS:
        raise ValueError(f"{name!r} may be a header or class 0; remove it, or number the classes")
    table.add_class(IGNORE_INDEX if class_id == 0 and name == LABELME_IGNORE_CLASS else class_id, name)


def _split_cells(row: str) -> list[str]:
    """Split a row at its delimiter. A cell that holds an RGB triple becomes #rrggbb."""
    if match := _SPACE_SEPARATED_ROW.fullmatch(row):
        return [*match[1].split(), match[2], *(match[3] or "").split()]
    if row.count('"') % 2:
        raise ValueError("the row has an unclosed quotation mark")
    delimiter = next((character for character in "\t;|=" if character in row), ",")
    cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
    if delimiter == "," and ":" in row and '"' not in row:  # Such as "0: sea", or CVAT's "sea:0,0,255::".
        cells = re.split("[:,]", row)
    return [_normalize_cell(cell.strip()) for cell in cells]


def _normalize_cell(cell: str) -> str:
    match = _RGB_TRIPLE.fullmatch(cell)
    return format_key(_parse_rgb_key(match.groups())) if match else cell


def _parse_rgb_key(channels: Iterable[str]) -> int:
    red, green, blue = map(parse_key, channels)
    if max(red, green, blue) > 255:
        raise ValueError(f"{red}, {green}, {blue} is not an 8-bit color")
    return pack_color_key(red, green, blue)


def _find_row_name(cells: list[str], headers: list[str]) -> str:
    cells_by_header = dict(zip(headers, cells, strict=False))
    for header in _NAME_HEADERS:
        if header in cells_by_header and not _is_key(cells_by_header[header]):
            return cells_by_header[header]
    names = [cell for cell in cells if cell and not _is_key(cell)]
    if len(names) != 1:
        raise ValueError(f"expected one class name, got {len(names)}; give its column the header `name`")
    return names[0]


def _parse_row_keys(cells: list[str], headers: list[str]) -> list[int]:
    """Return the row's class id, if it has one, and its colors."""
    integer_cells = [cell for cell in cells if _INTEGER.fullmatch(cell)]
    color_keys = [parse_key(cell) for cell in cells if _HEX_COLOR.fullmatch(cell)]
    if len(integer_cells) >= 3:
        cells_by_header = dict(zip(headers, cells, strict=False))
        channels = [
            cells_by_header.get(header, cells_by_header.get(header[0], ""))
            for header in ("red", "green", "blue")
        ]
        if not all(channels):
            channels = integer_cells[-3:]
        color_keys.append(_parse_rgb_key(channels))
        for channel in channels:
            integer_cells.remove(channel)
    if len(integer_cells) > 1:
        raise ValueError(f"the row has two class ids, {integer_cells[0]} and {integer_cells[1]}; keep one")
    return [*map(parse_key, integer_cells), *color_keys]
