"""Detect truncated OBJ, PLY and STL files, which Blender imports without an error."""

import re
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np

from blender_scenes.models.source import ModelError

_OBJ_VERTEX = re.compile(rb"\n[ \t]*v[ \t]")
_OBJ_FACE = re.compile(rb"\n[ \t]*f[ \t]([^\n#]*)")
_OBJ_ELEMENT = re.compile(rb"\n[ \t]*(?:[flp]|curv|surf)[ \t]([^\n#]*)")
_OBJ_END_MARKER = re.compile(rb"#\s*end of file", re.IGNORECASE)
# "# Faces: 12", "# number of triangles: 12", "# Face Count: 12" and "# 8 vertices, 12 faces".
_OBJ_COUNT = (
    rb"(?i)^#[ \t]*(?:(?:number of )?%b(?: count)?[ \t]*[:=][ \t]*(\d{1,12})\s*$|(?:.*, )?(\d{1,12}) %b\b)"
)
_OBJ_VERTEX_WORDS = rb"(?:vertices|vertex(?= count))"
_OBJ_FACE_WORDS = rb"(?:faces?|polygons|triangles)"
_UNUSED_VERTEX_DATA = "it ends in vertex data that no face uses"
_MAX_UNUSED_VERTICES = 7  # Fewer than a box has: editing leaves such vertices in complete files.
_PLY_TYPE_BYTES = {
    name: size
    for size, names in (
        (1, b"char uchar int8 uint8"),
        (2, b"short ushort int16 uint16"),
        (4, b"int uint float int32 uint32 float32"),
        (8, b"double float64"),
    )
    for name in names.split()
}


def check_truncation(path: Path) -> None:
    """Raise ModelError if the file's content shows that its end is missing."""
    suffix = path.suffix.lower()
    evidence = _DETECTORS[suffix](path.read_bytes()) if suffix in _DETECTORS else None
    if evidence:
        # OBJ has no terminator, so a complete file can resemble a truncated one.
        override = " If it is complete, add the last line `# End of file`." if suffix == ".obj" else ""
        raise ModelError(f"it is truncated: {evidence}. Download or export it again.{override}")


def _detect_stl_truncation(data: bytes) -> str | None:
    if b"endfacet" in data:
        return "`endsolid` is missing" if data.rfind(b"endsolid") < data.rfind(b"facet normal") else None
    expected_size = 84 + 50 * int.from_bytes(data[80:84], "little")
    if b"\0" in data and len(data) < expected_size:
        return f"it has {len(data):,} of {expected_size:,} bytes"
    return None


def _detect_ply_truncation(data: bytes) -> str | None:
    header_end = re.search(rb"end_header[ \t]*\r?\n", data)
    if header_end is None:
        return None  # Blender rejects it.
    header = data[: header_end.start()]
    body = data[header_end.end() :]
    # A text body is measured in values, and a binary one in bytes.
    values = body.split() if b"format ascii" in header else None
    size = len(body if values is None else values)
    offset = 0
    is_big_endian = b"binary_big_endian" in header

    def get_width(type_name: bytes) -> int:
        return _PLY_TYPE_BYTES.get(type_name, 0) if values is None else 1

    def read_list_length(start: int, width: int) -> int:
        if values is None:
            return int.from_bytes(body[start : start + width], "big" if is_big_endian else "little")
        return int(values[start]) if start < size and values[start].isdigit() else 0

    for name, count, lines in re.findall(rb"(?s)\nelement +(\w+) +(\d{1,12})(.*?)(?=\nelement|\Z)", header):
        # For each property: the width of its list length (0 for a scalar), and of each value.
        widths = [
            (get_width(length_type) if length_type else 0, get_width(value_type))
            for length_type, value_type in re.findall(rb"\nproperty +(?:list +(\w+) +)?(\w+)", lines)
        ]
        if not any(length_width for length_width, _ in widths):
            offset += int(count) * sum(value_width for _, value_width in widths)
        else:
            for _ in range(min(int(count), size + 1)):
                for length_width, value_width in widths:
                    length = read_list_length(offset, length_width) if length_width else 1
                    offset += length_width + length * value_width
        if offset > size:
            return f"it ends before the last of its {int(count):,} `{name.decode()}` elements"
    return None


def _detect_obj_truncation(data: bytes) -> str | None:
    text = b"\n" + data.removeprefix(BOM_UTF8).rstrip(b"\0\x1a").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = text.replace(b"\\\n", b" ")
    last_line = text.rstrip().rpartition(b"\n")[2]
    if _OBJ_END_MARKER.match(last_line):
        return None
    unterminated_line = text.rpartition(b"\n")[2]
    if _is_incomplete_statement(unterminated_line.partition(b"#")[0].split()):
        return "its last line is incomplete"
    faces = _OBJ_FACE.findall(text)
    if not faces:
        return None  # It is rejected for having no faces.

    if b"/" in faces[-1] and re.match(rb"\s*v[tn]\s", last_line):
        return _UNUSED_VERTEX_DATA

    vertex_offsets = np.fromiter((match.start() for match in _OBJ_VERTEX.finditer(text)), np.int64)
    vertex_count = len(vertex_offsets)
    face_count = len(faces)
    comments = re.findall(rb"\n(#[^\n]*)", text)
    # A comment can count one object or the whole file, and polygons or their triangles.
    declared_vertex_count = _find_declared_count(comments, _OBJ_VERTEX_WORDS)
    declared_face_count = _find_declared_count(comments, _OBJ_FACE_WORDS)
    if declared_vertex_count > vertex_count:
        return f"it has {vertex_count:,} of the {declared_vertex_count:,} vertices that it declares"
    if declared_face_count > face_count and declared_face_count > _count_triangles(faces):
        return f"it has {face_count:,} of the {declared_face_count:,} faces that it declares"
    if not vertex_count or (declared_vertex_count, declared_face_count) == (vertex_count, face_count):
        return None
    return _detect_unused_vertices(text, vertex_offsets, unterminated_line.strip())


def _count_triangles(faces: list[bytes]) -> int:
    return sum(len(face.split()) - 2 for face in faces)


def _detect_unused_vertices(text: bytes, vertex_offsets: np.ndarray, unterminated_line: bytes) -> str | None:
    """Return a description of the unused vertices at the end of `text`, if they indicate truncation.

    Args:
        vertex_offsets: The byte offsets of the `v` lines in `text`.
        unterminated_line: The text after the last newline.
    """
    # An object's faces follow its vertices, so truncation leaves only the last run of vertices unused.
    element_offsets = np.fromiter((match.start() for match in _OBJ_ELEMENT.finditer(text)), np.int64)
    earlier_offsets = element_offsets[element_offsets < vertex_offsets[-1]]
    first_index = int(np.searchsorted(vertex_offsets, earlier_offsets.max(initial=0)))
    tail = text[vertex_offsets[-1] :]
    corners = re.sub(rb"/\S*", b"", b" ".join(_OBJ_ELEMENT.findall(tail)))
    if not corners and (unterminated_line.startswith(b"v") or re.search(rb"\n[ \t]*v[tn][ \t]", tail)):
        return _UNUSED_VERTEX_DATA
    indices = np.fromiter((int(match[0]) for match in re.finditer(rb"-?\d{1,12}", corners)), np.int64)
    indices = np.where(indices < 0, indices + len(vertex_offsets), indices - 1)
    is_unused = ~np.isin(np.arange(first_index, len(vertex_offsets)), indices)
    if is_unused.sum() > _MAX_UNUSED_VERTICES and (is_unused[-1] or unterminated_line):
        return f"no face uses {is_unused.sum():,} of its last {len(is_unused):,} vertices"
    return None


def _is_incomplete_statement(words: list[bytes]) -> bool:
    match words:
        case [b"v" | b"vn", *coordinates]:
            return len(coordinates) < 3
        case [b"f", *corners]:
            if len(corners) < 3 or corners[-1].endswith((b"-", b"\\")):
                return True
            slash_counts = [corner.rstrip(b"/").count(b"/") for corner in corners]
            return slash_counts[-1] < min(slash_counts[:-1])
        case [keyword]:
            return b"usemtl".startswith(keyword) or keyword == b"vt"
    return False


def _find_declared_count(comments: list[bytes], words: bytes) -> int:
    """Return the largest count of `words` in any comment, or 0."""
    matches = map(re.compile(_OBJ_COUNT % (words, words)).match, comments)
    return max((int(match[1] or match[2]) for match in matches if match), default=0)


_DETECTORS = {".obj": _detect_obj_truncation, ".ply": _detect_ply_truncation, ".stl": _detect_stl_truncation}
