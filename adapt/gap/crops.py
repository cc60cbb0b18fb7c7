"""Random square crops of a dataset or of footage, and their embeddings, spectra and colour histograms."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from rich.markup import escape

from adapt.features import extract_features, pool_features
from adapt.targets import Targets
from blender_scenes.errors import UserError
from blender_scenes.mesh import normalize_vectors
from synthgen.dataset.reader import Dataset, UnsupportedFormatError
from synthgen.media.image_ops import resize_image
from synthgen.utils.formatting import format_count
from synthgen.utils.progress import show_progress

SIDE_PX = 224
MIN_IMAGE_COUNT = 6
COLOR_RANGES = {"Lightness": (0, 100), "Green to red": (-40, 40), "Blue to yellow": (-60, 60)}
COLOR_BIN_COUNT = 32
_PATCH_COUNT = 256


@dataclass(frozen=True, eq=False)
class CropSet:
    """One square crop of each sampled image, so that aspect ratios do not affect the distance.

    Attributes:
        label: The source's name in the report.
        names: The name of each crop's image.
        pixels: (N, SIDE_PX, SIDE_PX, 3) uint8 RGB.
    """

    label: str
    names: Sequence[str]
    pixels: np.ndarray

    @classmethod
    def from_path(cls, path: Path, label: str, max_count: int, rng: np.random.Generator) -> Self:
        """Crop up to `max_count` frames of a dataset, or of a directory of images and videos."""
        try:
            dataset = Dataset.open(path)
        except UnsupportedFormatError:
            footage = Targets(path, (SIDE_PX, SIDE_PX), max_count)
            names = footage.names
            crops = [_sample_square_crop(footage[index], rng) for index in range(len(footage))]
        else:
            indices = sorted(rng.permutation(len(dataset.frames))[:max_count])
            frames = [dataset.frames[index] for index in indices]
            names = [frame.file_name for frame in frames]
            crops = [_sample_square_crop(dataset.image(frame), rng) for frame in frames]
        if len(crops) < MIN_IMAGE_COUNT:
            raise UserError(
                f"{path} gives only {format_count(len(crops), 'image')}. A distance needs "
                f"{MIN_IMAGE_COUNT} or more; a video gives one per second."
            )
        return cls(label, names, np.array(crops))

    def compute_features(self, progress: bool) -> np.ndarray:
        """Return the (N, 768) unit-length DINOv2 embeddings of the crops."""
        embeddings = []
        with show_progress(f"Embedding {escape(self.label)}", len(self.pixels), enabled=progress) as advance:
            for crop in self.pixels:
                embeddings.append(pool_features(*extract_features(crop, _PATCH_COUNT)))
                advance(1)
        return normalize_vectors(np.array(embeddings, float))

    def compute_radial_spectrum(self) -> np.ndarray:
        """Return the geometric mean grayscale amplitude, in 8-bit levels, at 1 to SIDE_PX / 2 - 1 cycles."""
        hann_window = np.outer(np.hanning(SIDE_PX), np.hanning(SIDE_PX))
        frequencies = np.fft.fftfreq(SIDE_PX, 1 / SIDE_PX)
        radii = np.rint(np.hypot(*np.meshgrid(frequencies, frequencies))).astype(int).ravel()
        log_amplitude_sums = np.zeros(len(radii))
        for crop in self.pixels:
            gray = crop.mean(axis=2)
            amplitudes = np.abs(np.fft.fft2((gray - gray.mean()) * hann_window)).ravel() / hann_window.sum()
            log_amplitude_sums += np.log(amplitudes + 1e-6)
        mean_log_amplitudes = np.bincount(radii, log_amplitude_sums) / np.bincount(radii) / len(self.pixels)
        return np.exp(mean_log_amplitudes)[1 : SIDE_PX // 2]

    def compute_color_histograms(self) -> dict[str, np.ndarray]:
        """Return the percentage of pixels in each bin of each CIELAB channel, by its name in COLOR_RANGES."""
        pixels = self.pixels[:, ::4, ::4].reshape(1, -1, 3).astype(np.float32) / 255
        channels = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab)[0].T
        return {
            name: 100 * np.histogram(values.clip(*value_range), COLOR_BIN_COUNT, value_range)[0] / len(values)
            for (name, value_range), values in zip(COLOR_RANGES.items(), channels, strict=True)
        }


def _sample_square_crop(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side = min(image.shape[:2])
    top, left = (rng.integers(length - side + 1) for length in image.shape[:2])
    return resize_image(image[top : top + side, left : left + side], SIDE_PX, SIDE_PX)
