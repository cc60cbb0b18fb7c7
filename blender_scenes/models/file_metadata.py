"""Metadata of model files that Blender does not report."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import numpy as np

from blender_scenes.models.gltf import INVALID_DOCUMENT_ERRORS, read_gltf_json
from blender_scenes.models.source import ModelError

_BLOCK_BYTES = 1 << 20
_GLTF_TRIANGLES_MODE = 4  # Lower modes are points and lines; higher ones are strips and fans.


def count_min_triangles(path: Path) -> int:
    """Return a lower bound on a file's triangle count, using little memory; 0 if the format gives none."""
    match path.suffix.lower():
        case ".obj":
            return sum(block.count(b"\nf ") for block in _iterate_blocks(path))
        case ".stl":
            declared_count = int.from_bytes(_read_header(path)[80:84], "little")
            is_binary = path.stat().st_size == 84 + 50 * declared_count
            if is_binary:
                return declared_count
            return sum(block.count(b"endfacet") for block in _iterate_blocks(path))
        case ".ply":
            return _sum_matches(rb"\nelement face (\d{1,12})", _read_header(path).partition(b"end_header")[0])
        case ".dae":
            pattern = rb"<(?:triangles|polylist|polygons)\s[^<>]{0,500}?\bcount=.(\d{1,12})"
            return sum(_sum_matches(pattern, block) for block in _iterate_blocks(path))
        case ".glb" | ".gltf":
            return _count_gltf_triangles(path)
    return 0


def read_fbx_coordinate_system(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return the right, up and front unit vectors of an FBX file, and its meters per unit."""
    header = _read_header(path)

    def read_axis(name: str, default_index: int) -> np.ndarray:
        index = int(_read_fbx_setting(header, name, default_index))
        return np.eye(3)[index] * _read_fbx_setting(header, f"{name}Sign", 1)

    error = ModelError("its axis or unit settings are corrupt. Export it again, preferably as .glb.")
    try:
        right = read_axis("CoordAxis", 0)
        up = read_axis("UpAxis", 1)
        front = read_axis("FrontAxis", 2)
        centimeters_per_unit = _read_fbx_setting(header, "UnitScaleFactor", 1)
    except (ValueError, IndexError, OverflowError):
        raise error from None
    if not 0 < centimeters_per_unit < np.inf:
        raise error
    return right, up, front, centimeters_per_unit / 100


def has_fbx_transparency_map(path: Path) -> bool:
    """Return whether a text or binary FBX file connects an image to a material's transparency or opacity."""
    pattern = rb'(?:"OP",[^\n]*|OPL.{8}L.{8}S.{4}[\w|]*)(?:Transparen|[Oo]pacity|cutout)'
    return re.search(pattern, path.read_bytes(), re.DOTALL) is not None


def find_material_libraries(path: Path) -> dict[str, Path | None]:
    """Map each .mtl name in an OBJ file to the library's path, or to None if it is missing."""
    siblings = {file.name.casefold(): file for file in sorted(path.parent.iterdir())}
    header = _read_header(path).removeprefix(BOM_UTF8)
    libraries: dict[str, Path | None] = {}
    for reference in re.findall(rb"^[ \t]*mtllib[ \t]+([^\r\n]*\S)", header, re.MULTILINE):
        name = os.fsdecode(reference).strip('"')
        if os.path.isfile(path.parent / name):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            libraries[name] = path.parent / name
        else:  # Download sites rename libraries, and change their letter case.
            same_name_path = siblings.get(PureWindowsPath(name).name.casefold())
            libraries[name] = same_name_path or siblings.get(f"{path.stem}.mtl".casefold())
    return libraries


def has_byte_order_mark(path: Path) -> bool:
    """Return whether the file starts with a UTF-8 byte order mark."""
    return _read_header(path).startswith(BOM_UTF8)


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_BLOCK_BYTES)


def _iterate_blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def _sum_matches(pattern: bytes, text: bytes) -> int:
    return sum(map(int, re.findall(pattern, text)))


def _count_gltf_triangles(path: Path) -> int:
    try:
        gltf = read_gltf_json(path)
        accessor_indices = (
            primitive.get("indices", primitive["attributes"]["POSITION"])
            for node in gltf["nodes"]
            if "mesh" in node
            for primitive in gltf["meshes"][node["mesh"]]["primitives"]
            if primitive.get("mode", _GLTF_TRIANGLES_MODE) >= _GLTF_TRIANGLES_MODE
        )
        return sum(int(gltf["accessors"][index]["count"]) // 3 for index in accessor_indices)
    except INVALID_DOCUMENT_ERRORS:
        return 0  # The importer reports the error.


def _read_fbx_setting(header: bytes, name: str, default: float) -> float:
    key = name.encode()
    if text_match := re.search(rb'"%b",(?:\s*"[^"]*",)+\s*([-+.\deE]+)' % key, header):
        return float(text_match[1])
    # In a binary file, a type, a label (from version 7 on) and flags are between the name and the number.
    for string_count in (3, 2):
        pattern = rb"\0%b(?:S.\0\0\0[A-Za-z]*?){%d}([ID])(.{8})" % (key, string_count)
        if binary_match := re.search(pattern, header, re.DOTALL):
            return float(np.frombuffer(binary_match[2], "<i4" if binary_match[1] == b"I" else "<f8")[0])
    return default
