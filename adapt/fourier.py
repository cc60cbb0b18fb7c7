"""Fourier domain adaptation (Yang and Soatto, 2020), on arrays.

The spectrum of a real-valued image is conjugate-symmetric, so a low spectrum of half-width b holds only the
vertical frequencies 0..b. For small b, multiplying by DFT matrices is faster than a full FFT.
"""

import math
from functools import lru_cache

import cv2
import numpy as np

from synthgen.media.image_ops import resize_image

MAX_MATRIX_HALF_WIDTH = 16
"""The largest half-width for which matrix products are faster than the FFT."""

_VALUES_PER_STRIP = 50_000
_ROUNDING_AMPLITUDE = 2e-5  # In 8-bit levels. A smaller amplitude is float32 rounding error, with no phase.


def swap_low_frequencies(source: np.ndarray, target: np.ndarray, beta: float) -> np.ndarray:
    """Return `source` with its own phase and the low-frequency amplitude of `target`.

    Args:
        source: (H, W, C) uint8 image.
        target: uint8 image with C channels, which is resized to the size of `source`.
        beta: The half-width of the swapped window as a fraction of the shorter side, from 0 to 0.5.
    """
    height, width = source.shape[:2]
    half_width = compute_half_width(beta, height, width)
    amplitude = compute_low_amplitude(resize_image(target, width, height), half_width)
    return apply_amplitude(source, amplitude, half_width)


def compute_half_width(beta: float, height: int, width: int) -> int:
    """Return the published definition's b: frequencies -b..b are swapped on both axes."""
    return math.floor(min(height, width) * beta)


def compute_low_amplitude(image: np.ndarray, half_width: int) -> np.ndarray:
    """Return the (b + 1, 2b + 1, C) amplitudes, which `apply_amplitude` also accepts for any smaller b."""
    return np.abs(compute_low_spectrum(image, half_width))


def apply_amplitude(image: np.ndarray, amplitude: np.ndarray, half_width: int) -> np.ndarray:
    """Return `image` with its own phase, and `amplitude` at frequencies up to `half_width`."""
    return replace_amplitude(image, compute_low_spectrum(image, half_width), amplitude)


def replace_amplitude(image: np.ndarray, spectrum: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    """Return `image` with `amplitude` at the frequencies of `spectrum`, its `compute_low_spectrum`."""
    phase = compute_phase(spectrum, image.shape[0] * image.shape[1])
    return _add_inverse_dft(image, phase * crop_spectrum(amplitude, len(spectrum) - 1) - spectrum)


def crop_spectrum(spectrum: np.ndarray, half_width: int) -> np.ndarray:
    """Return the (b + 1, 2b + 1, C) part of a wider spectrum or amplitude, where b is `half_width`."""
    center = spectrum.shape[1] // 2
    return spectrum[: half_width + 1, center - half_width : center + half_width + 1]


def compute_phase(spectrum: np.ndarray, pixel_count: int) -> np.ndarray:
    """Return the unit phasors of `spectrum`, with 1 where its amplitude is only rounding error."""
    amplitude = np.abs(spectrum)
    has_phase = amplitude > _ROUNDING_AMPLITUDE * pixel_count
    return np.divide(spectrum, amplitude, out=np.ones_like(spectrum), where=has_phase)


def compute_low_spectrum(image: np.ndarray, half_width: int) -> np.ndarray:
    """Return the (b + 1, 2b + 1, C) DFT at vertical frequencies 0..b and horizontal frequencies -b..b."""
    height, width, channel_count = image.shape
    if half_width > MAX_MATRIX_HALF_WIDTH:
        from scipy import fft

        vertical_dft = fft.rfft(image.astype(np.float32), axis=0)[: half_width + 1]
        return fft.fft(vertical_dft, axis=1)[:, np.arange(-half_width, half_width + 1)]
    vertical_basis, horizontal_basis = _build_dft_matrices(height, width, half_width)
    rows = image.reshape(height, -1)
    sums = np.zeros((len(vertical_basis), width * channel_count), np.float32)
    for strip in _split_into_strips(image):
        sums += vertical_basis[:, strip] @ rows[strip].astype(np.float32)
    real, imaginary = sums.reshape(2, -1, width, channel_count)
    vertical_dft = (real + 1j * imaginary).transpose(0, 2, 1).reshape(-1, width)
    return (vertical_dft @ horizontal_basis).reshape(half_width + 1, channel_count, -1).transpose(0, 2, 1)


def _add_inverse_dft(image: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """Return `image` plus the inverse DFT of the low `spectrum`, rounded and clipped to uint8."""
    height, width, channel_count = image.shape
    half_width = len(spectrum) - 1
    if half_width == 0:
        return _add_offset(image, spectrum[0, 0].real / (height * width))
    rows = image.reshape(height, -1)
    if half_width > MAX_MATRIX_HALF_WIDTH:
        from scipy import fft

        padded = np.zeros((half_width + 1, width, channel_count), np.complex64)
        padded[:, np.arange(-half_width, half_width + 1)] = spectrum
        difference = fft.irfft(fft.ifft(padded, axis=1, overwrite_x=True), height, axis=0)
        return cv2.add(rows, difference.reshape(height, -1), dtype=cv2.CV_8U).reshape(image.shape)
    vertical_basis, horizontal_basis = _build_dft_matrices(height, width, half_width)
    normalized = spectrum / np.float32(height * width)
    normalized[1 : (height + 1) // 2] *= 2  # Each of these rows also represents its complex conjugate.
    if 2 * half_width == width:
        normalized[:, 0] = 0  # -b and b are both the Nyquist frequency.
    vertical_dft = normalized.transpose(0, 2, 1).reshape(-1, 2 * half_width + 1) @ horizontal_basis.conj().T
    vertical_dft = (
        vertical_dft.reshape(-1, channel_count, width).transpose(0, 2, 1).reshape(half_width + 1, -1)
    )
    coefficients = np.concatenate([vertical_dft.real, vertical_dft.imag])
    result = np.empty(rows.shape, np.uint8)
    for strip in _split_into_strips(image):
        cv2.add(rows[strip], vertical_basis.T[strip] @ coefficients, result[strip], dtype=cv2.CV_8U)
    return result.reshape(image.shape)


def _add_offset(image: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Add a per-channel `offset` with saturation. OpenCV adds uint8 arrays far faster than scalars."""
    height, width = image.shape[:2]
    rounded = np.rint([offset, -offset]).clip(0, 255).astype(np.uint8)
    increase, decrease = (np.tile(row, (height, 1)) for row in np.tile(rounded, width))
    cv2.add(image.reshape(height, -1), increase, increase)
    return cv2.subtract(increase, decrease, increase).reshape(image.shape)


def _split_into_strips(image: np.ndarray) -> list[slice]:
    """Return row slices that are each small enough to stay in the CPU cache as float32."""
    row_count = max(_VALUES_PER_STRIP // image[0].size, 16)
    return [slice(top, top + row_count) for top in range(0, len(image), row_count)]


@lru_cache(maxsize=64)
def _build_dft_matrices(height: int, width: int, half_width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (2b + 2, H) vertical basis (real, then imaginary) and the (W, 2b + 1) horizontal basis."""
    vertical = np.exp(-2j * np.pi * np.outer(np.arange(half_width + 1), np.arange(height)) / height)
    horizontal_frequencies = np.arange(-half_width, half_width + 1)
    horizontal = np.exp(-2j * np.pi * np.outer(np.arange(width), horizontal_frequencies) / width)
    return np.concatenate([vertical.real, vertical.imag]).astype(np.float32), horizontal.astype(np.complex64)
