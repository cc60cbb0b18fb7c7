"""NumPy implementations of the arithmetic of Blender's color, math and mapping nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from blender_scenes.color import LUMINANCE_WEIGHTS
from blender_scenes.models.shader_values import ShaderValue, apply_operation, multiply_values

ONE = ShaderValue.from_constant(1)
HALF = ShaderValue.from_constant(0.5)
ZERO = ShaderValue.from_constant(0)

_BLEND_MODES: dict[str, Callable[..., np.ndarray]] = {
    "MIX": lambda _, b: b,
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "DARKEN": np.minimum,
    "LIGHTEN": np.maximum,
    "DIFFERENCE": lambda a, b: np.abs(a - b),
    "SCREEN": lambda a, b: 1 - (1 - a) * (1 - b),
    "OVERLAY": lambda a, b: np.where(a < 0.5, 2 * a * b, 1 - 2 * (1 - a) * (1 - b)),
}
_MATH_OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "DIVIDE": lambda a, b: a / np.where(b == 0, np.inf, b),
    "POWER": lambda a, b: np.maximum(a, 1e-9) ** b,
    "LESS_THAN": lambda a, b: np.float32(1) * (a < b),
    "GREATER_THAN": lambda a, b: np.float32(1) * (a > b),
    "ROUND": lambda a, _: np.floor(a + 0.5),
}


def broadcast_channels(values: np.ndarray) -> np.ndarray:
    """Return (..., 1) or (..., 3) values with three channels."""
    return np.broadcast_to(values, (*values.shape[:-1], 3))


def combine_channels(*channels: np.ndarray) -> np.ndarray:
    """Concatenate (..., 1) arrays along the last axis, after broadcasting them."""
    return np.concatenate(np.broadcast_arrays(*channels), -1)


def compute_luminance(values: np.ndarray) -> np.ndarray:
    """Return the (..., 1) luminance of linear colors."""
    return broadcast_channels(values) @ LUMINANCE_WEIGHTS[:, None]


def apply_math(operation: str, first: ShaderValue, second: ShaderValue) -> ShaderValue:
    """Evaluate a Math or Vector Math node. An unsupported `operation` returns `first`."""
    if operation in ("MULTIPLY", "SCALE"):
        return multiply_values(first, second)
    if operation not in _MATH_OPERATIONS:
        return first
    return apply_operation(_MATH_OPERATIONS[operation], first, second)


def blend_values(mode: str, base: ShaderValue, layer: ShaderValue, factor: ShaderValue) -> ShaderValue:
    """Evaluate a Mix node. An unsupported blend `mode` returns `base`."""
    if factor.is_uniform and factor.corner_values[0, 0] <= 0:
        return base
    if factor.is_uniform and factor.corner_values[0, 0] >= 1 and mode in ("MIX", "MULTIPLY"):
        return layer if mode == "MIX" else multiply_values(base, layer)
    if mode == "MULTIPLY":
        return multiply_values(base, blend_values("MIX", ONE, layer, factor))
    if mode not in _BLEND_MODES:
        return base
    return apply_operation(
        lambda a, b, t: a + t.clip(0, 1) * (_BLEND_MODES[mode](a, b) - a), base, layer, factor
    )


def apply_mapping(node: Any, vectors: ShaderValue) -> ShaderValue:
    """Evaluate a Mapping node, with the default values of its location, rotation and scale inputs."""
    location, euler_angles, scale = (socket.default_value[:] for socket in node.inputs[1:])
    rotation = Rotation.from_euler("xyz", euler_angles).as_matrix()

    def transform_vectors(values: np.ndarray) -> np.ndarray:
        values = broadcast_channels(values)
        if node.vector_type == "TEXTURE":  # the inverse transform
            return _MATH_OPERATIONS["DIVIDE"]((values - location) @ rotation, np.array(scale))
        return (values * scale) @ rotation.T + (location if node.vector_type == "POINT" else 0)

    return apply_operation(transform_vectors, vectors)


def invert_color(color: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Evaluate an Invert Color node."""
    return color + factor * (1 - 2 * color)


def adjust_contrast(color: np.ndarray, brightness: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """Evaluate a Brightness/Contrast node."""
    return np.maximum((1 + contrast) * color + brightness - contrast / 2, 0)


def adjust_hsv(color: np.ndarray, hue: np.ndarray, saturation: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Evaluate a Hue/Saturation/Value node."""
    # The hue shift is a rotation about the gray axis, which equals HSV's at the primaries.
    rotation = Rotation.from_rotvec([(hue.mean() - 0.5) * 2 * np.pi / 3**0.5] * 3).as_matrix()
    rotated = broadcast_channels(color) @ rotation.T
    max_channel = rotated.max(axis=-1, keepdims=True)
    return np.maximum(max_channel + (rotated - max_channel) * saturation, 0) * value


def apply_color_ramp(socket: Any, factor: ShaderValue) -> ShaderValue:
    """Evaluate the Color or Alpha output `socket` of a Color Ramp node."""
    table = np.array([socket.node.color_ramp.evaluate(index / 255) for index in range(256)], np.float32)
    table = table[:, 3:] if socket.name == "Alpha" else table[:, :3]
    return apply_operation(lambda values: table[(values[..., 0].clip(0, 1) * 255 + 0.5).astype(int)], factor)
