"""Conversion between sRGB, which files store, and linear RGB, which rendering uses."""

import numpy as np
from numpy.typing import ArrayLike

LUMINANCE_WEIGHTS = np.array([0.2126, 0.7152, 0.0722], np.float32)
"""The dot product of linear RGB with these weights is its luminance."""
_LOOKUP_MAX_INDEX = 16383


def decode_srgb(srgb: ArrayLike) -> np.ndarray:
    """Convert sRGB values in 0..1 to linear float32 values."""
    values = np.asarray(srgb, np.float32)
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


_SRGB_LOOKUP_TABLE = np.searchsorted(
    decode_srgb(np.arange(0.5, 255) / 255), np.linspace(0, 1, _LOOKUP_MAX_INDEX + 1)
).astype(np.uint8)


def encode_srgb8(linear: ArrayLike) -> np.ndarray:
    """Clip linear values to 0..1 and convert them to uint8 sRGB."""
    return _SRGB_LOOKUP_TABLE.take((np.clip(linear, 0, 1) * _LOOKUP_MAX_INDEX + 0.5).astype(np.int16))
