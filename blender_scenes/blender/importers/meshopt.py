"""Decode glTF's meshopt compression with the meshoptimizer library in the bpy wheel.

The wheel omits the bridge library through which Blender's importer calls it.
"""

import ctypes
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import bpy

# The C function's suffix, and the byte strides that it accepts. It does not check them itself.
_MODES = {
    "ATTRIBUTES": ("VertexBuffer", range(4, 257, 4)),
    "TRIANGLES": ("IndexBuffer", (2, 4)),
    "INDICES": ("IndexSequence", (2, 4)),
}
_FILTERS = {
    "OCTAHEDRAL": ("FilterOct", (4, 8)),
    "QUATERNION": ("FilterQuat", (8,)),
    "EXPONENTIAL": ("FilterExp", range(4, 257, 4)),
    "COLOR": ("FilterColor", (4, 8)),
}


def decode_meshopt(data: bytes, extension: Mapping[str, Any]) -> bytes:
    """Return the bytes of a buffer view, given its compressed `data` and its meshopt `extension` object."""
    count = extension["count"]
    stride = extension["byteStride"]
    mode = extension["mode"]
    decoder, valid_strides = _MODES[mode]
    filter_name, valid_filter_strides = _FILTERS.get(extension.get("filter", "NONE"), (None, valid_strides))
    if (
        stride not in valid_strides
        or stride not in valid_filter_strides
        or (mode == "TRIANGLES" and count % 3)
    ):
        raise ValueError(f"meshopt mode {mode} has the invalid byteStride {stride} or count {count}")
    output = ctypes.create_string_buffer(count * stride)
    arguments = output, ctypes.c_size_t(count), ctypes.c_size_t(stride)
    error_code = _load_library()[f"meshopt_decode{decoder}"](*arguments, data, ctypes.c_size_t(len(data)))
    if error_code:
        raise ValueError(f"meshopt decoding failed with error code {error_code}")
    if filter_name:
        _load_library()[f"meshopt_decode{filter_name}"](*arguments)
    return output.raw


@cache
def _load_library() -> ctypes.CDLL:
    wheel_directory = Path(bpy.utils.resource_path("LOCAL")).parent
    return ctypes.CDLL(str(next(wheel_directory.rglob("*meshoptimizer.*"))))
