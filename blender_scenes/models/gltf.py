"""Decode the glTF extensions that the bpy wheel cannot, before Blender opens the file."""

import base64
import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import DracoPy
import numpy as np

from blender_scenes.models.source import ModelError

type MeshoptDecoder = Callable[[bytes, Mapping[str, Any]], bytes]

_DRACO = "KHR_draco_mesh_compression"
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_AVIF = "EXT_texture_avif"  # Blender reads the image format, but does not know the extension.
_DECODED_EXTENSIONS = {_DRACO, *_MESHOPT, _AVIF}
_UNSIGNED_INT = 5125
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", _UNSIGNED_INT: "<u4", 5126: "<f4"}
_JSON_OFFSET = 20  # in a GLB: the file's header, and the first chunk's
_CHUNK_HEADER_BYTES = 8
INVALID_DOCUMENT_ERRORS = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def read_gltf_json(path: Path) -> Any:
    """Return the JSON document of a .gltf or .glb file, without reading its buffers."""
    json_length = _read_glb_json_length(path)
    with path.open("rb") as file:
        file.seek(0 if json_length is None else _JSON_OFFSET)
        return json.loads(file.read(json_length))


def decompress_gltf(path: Path, output_directory: Path, decode_meshopt: MeshoptDecoder) -> Path:
    """Return the path of the model without Draco or meshopt compression: `path`, or a copy.

    Raises:
        ModelError: The document is invalid, or a buffer is missing, truncated or corrupt.
    """
    try:
        document = _GltfDocument(path)
        document.check_buffers()
        if _DECODED_EXTENSIONS.isdisjoint(document.json.get("extensionsUsed", ())):
            return path
        return document.write_decompressed(output_directory, decode_meshopt)
    except (*INVALID_DOCUMENT_ERRORS, DracoPy.FileTypeException) as error:
        cause = f"{error} is missing or invalid" if isinstance(error, KeyError) else error
        raise ModelError(
            f"it cannot be read as {path.suffix.lower()} ({cause}). Download or export it again, with its "
            "accompanying files."
        ) from None


class _GltfDocument:
    """The JSON and the buffers of one glTF file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.json = read_gltf_json(path)
        self._views: list[dict[str, Any]] = self.json.get("bufferViews", [])
        self._get_buffer = cache(self._read_buffer)
        self._output = bytearray()

    def check_buffers(self) -> None:
        """Raise ValueError if a buffer view ends beyond its buffer: Blender accepts a truncated one."""
        for view in self._views:
            self._read_view(_get_meshopt_extension(view) or view)

    def write_decompressed(self, output_directory: Path, decode_meshopt: MeshoptDecoder) -> Path:
        """Write model.gltf and its one buffer. Images in other files are referred to by absolute path."""
        for view in self._views:
            meshopt = _get_meshopt_extension(view)
            data = bytes(self._read_view(meshopt or view))
            view.update(self._append_bytes(decode_meshopt(data, meshopt) if meshopt else data), extensions={})
        for mesh in self.json.get("meshes", ()):
            for primitive in mesh["primitives"]:
                if draco := primitive.get("extensions", {}).pop(_DRACO, None):
                    self._decode_draco(primitive, draco)
        for texture in self.json.get("textures", ()):
            if avif := texture.get("extensions", {}).pop(_AVIF, None):
                texture.setdefault("source", avif["source"])
        for image in self.json.get("images", ()):
            if not image.get("uri", "data:").startswith("data:"):
                image["uri"] = quote(self._resolve_uri(image["uri"]).absolute().as_posix())
        for key in ("extensionsUsed", "extensionsRequired"):
            self.json[key] = [name for name in self.json.get(key, ()) if name not in _DECODED_EXTENSIONS]
        self.json["buffers"] = [{"uri": "model.bin", "byteLength": len(self._output)}]
        (output_directory / "model.bin").write_bytes(self._output)
        (output_directory / "model.gltf").write_text(json.dumps(self.json))
        return output_directory / "model.gltf"

    def _decode_draco(self, primitive: dict[str, Any], draco: Mapping[str, Any]) -> None:
        view = self._views[draco["bufferView"]]
        mesh = DracoPy.decode(
            bytes(self._output[view["byteOffset"] : view["byteOffset"] + view["byteLength"]])
        )
        attributes = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
        for name, unique_id in draco["attributes"].items():
            accessor = self.json["accessors"][primitive["attributes"][name]]
            primitive["attributes"][name] = self._append_accessor(accessor, attributes[unique_id])
        if isinstance(mesh, DracoPy.DracoMesh):
            accessor = {"componentType": _UNSIGNED_INT, "type": "SCALAR"}
            primitive.update(indices=self._append_accessor(accessor, mesh.faces.ravel()), mode=4)

    def _append_accessor(self, template: Mapping[str, Any], values: np.ndarray) -> int:
        """Return the index of a new accessor, since several primitives can share `template`."""
        data = values.astype(_COMPONENT_TYPES[template["componentType"]]).tobytes()
        self._views.append(self._append_bytes(data))
        accessor = {**template, "bufferView": len(self._views) - 1, "byteOffset": 0, "count": len(values)}
        self.json["accessors"].append(accessor)
        return len(self.json["accessors"]) - 1

    def _append_bytes(self, data: bytes) -> dict[str, Any]:
        """Add `data` to the output buffer, aligned to four bytes, and return its buffer view."""
        view = {"buffer": 0, "byteOffset": len(self._output), "byteLength": len(data)}
        self._output += data + bytes(-len(data) % 4)
        return view

    def _read_view(self, view: Mapping[str, Any]) -> memoryview:
        buffer = self._get_buffer(view["buffer"])
        start = view.get("byteOffset", 0)
        end = start + view["byteLength"]
        if end > len(buffer):
            raise ValueError(f"buffer {view['buffer']} is truncated: it has {len(buffer):,} of {end:,} bytes")
        return buffer[start:end]

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.json["buffers"][index].get("uri")
        if not uri:
            json_length = _read_glb_json_length(self._path)
            if json_length is None or index != 0:
                raise ValueError(f"buffer {index} has no uri")
            return memoryview(self._path.read_bytes())[_JSON_OFFSET + json_length + _CHUNK_HEADER_BYTES :]
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        if not self._resolve_uri(uri).is_file():
            raise ValueError(f"its buffer {unquote(uri)!r} is missing")
        return memoryview(self._resolve_uri(uri).read_bytes())

    def _resolve_uri(self, uri: str) -> Path:
        return self._path.parent / unquote(uri).replace("\\", "/")


def _get_meshopt_extension(view: Mapping[str, Any]) -> Mapping[str, Any] | None:
    extensions = view.get("extensions") or {}
    return next((extensions[name] for name in _MESHOPT if name in extensions), None)


def _read_glb_json_length(path: Path) -> int | None:
    """Return the length of a GLB's JSON chunk in bytes, or None for a text file."""
    with path.open("rb") as file:
        header = file.read(_JSON_OFFSET)
    return (
        min(int.from_bytes(header[12:16], "little"), path.stat().st_size) if header[:4] == b"glTF" else None
    )
