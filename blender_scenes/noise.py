"""Seamless noise tiles, and the sampling and interpolation functions that procedural textures use."""

from functools import cache

import cv2
import numpy as np
import scipy
from numpy.typing import ArrayLike


def compute_fft_frequencies(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (1, size) x and (size, 1) y frequencies of a square FFT, in cycles per tile."""
    frequencies = scipy.fft.fftfreq(size, 1 / size).astype(np.float32)
    return frequencies[None, :], frequencies[:, None]


def sample_random_spectrum(amplitude: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return complex Gaussian noise multiplied by `amplitude`."""
    return amplitude * rng.standard_normal((*amplitude.shape, 2), np.float32).view(np.complex64)[..., 0]


def synthesize_tile(spectrum: np.ndarray) -> np.ndarray:
    """Return the real part of the inverse FFT of `spectrum`, as float32 with unit variance."""
    field = scipy.fft.ifft2(spectrum).real
    return (field / field.std()).astype(np.float32)


@cache
def generate_fractal_tile(falloff: float = 1.5, size: int = 512) -> np.ndarray:
    """Generate (size, size) unit-variance noise whose largest features span about an eighth of the tile.

    Args:
        falloff: The exponent with which the amplitude decays at high frequencies.
        size: The tile's side in texels, which also seeds the noise.
    """
    frequency = np.hypot(*compute_fft_frequencies(size))
    low_pass = np.exp(-((3 * frequency / size) ** 2))
    amplitude = frequency**2 / (frequency**2 + 16) ** (1 + falloff / 2) * low_pass
    return synthesize_tile(sample_random_spectrum(amplitude, np.random.default_rng(size)))


def sample_tile(tile: np.ndarray, u: ArrayLike, v: ArrayLike) -> np.ndarray:
    """Sample a repeating tile bilinearly. `u` and `v` are in tiles, and broadcast to a 2D grid."""
    columns, rows = (((uv - np.floor(uv)) * len(tile)).astype(np.float32) for uv in (u, v))
    columns, rows = map(np.ascontiguousarray, np.broadcast_arrays(columns, rows))
    return cv2.remap(tile, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def compute_smoothstep(values: ArrayLike, start: ArrayLike, end: ArrayLike) -> np.ndarray:
    """Return the smoothstep of `values`: 0 at `start`, and 1 at `end`. float32 values stay float32."""
    dtype = np.result_type(np.asarray(values), np.float32)  # NumPy would promote to a float64 limit.
    fraction = np.clip(np.subtract(values, start, dtype=dtype) / np.subtract(end, start).astype(dtype), 0, 1)
    return fraction * fraction * (3 - 2 * fraction)


def blend_colors(start: ArrayLike, end: ArrayLike, fraction: ArrayLike) -> np.ndarray:
    """Interpolate linearly between (..., 3) colors in float32. `fraction` has no channel axis."""
    start_color = np.asarray(start, np.float32)
    end_color = np.asarray(end, np.float32)
    return start_color + (end_color - start_color) * np.asarray(fraction, np.float32)[..., None]
