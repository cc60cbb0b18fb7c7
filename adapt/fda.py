"""Fourier domain adaptation to a set of real images, as a transform of samples."""

from dataclasses import replace

import numpy as np

from adapt.fourier import (
    compute_half_width,
    compute_low_amplitude,
    compute_low_spectrum,
    crop_spectrum,
    replace_amplitude,
)
from adapt.options import Beta, parse_beta_range, sample_beta
from adapt.sample import Sample
from adapt.target_matching import TargetMatcher
from adapt.targets import Targets
from synthgen.media.image_ops import resize_image

_MAX_CACHE_BYTES = 256 * 2**20


def compute_default_beta(height: int, width: int) -> float:
    """Return the largest beta that the default uses. It gives b = 1 at any size, and is 0.005 at 512x256."""
    return round(1.28 / min(height, width), 6)


class FourierAdaptation:
    """Gives a sample the low-frequency amplitude of a target image, and records the choice under "fda".

    Args:
        targets: The real images.
        beta: A number, or a (low, high) range to sample from. The target is then sampled uniformly. With
            None, `TargetMatcher` samples a target of similar colour, and beta is `compute_default_beta` or 0.
    """

    def __init__(self, targets: Targets, beta: Beta = None) -> None:
        self.targets = targets
        self.beta = parse_beta_range(beta)
        self._matcher = TargetMatcher(targets)
        self._amplitude_cache: dict[tuple[int, int, int], np.ndarray] = {}

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        height, width = sample.image.shape[:2]
        max_beta = self.beta[1] if self.beta else min(compute_default_beta(height, width), 0.5)
        if self.beta:
            index = int(rng.integers(len(self.targets)))
            beta = sample_beta(self.beta, rng)
            spectrum = compute_low_spectrum(sample.image, compute_half_width(beta, height, width))
        else:
            spectrum = compute_low_spectrum(sample.image, 1)
            index, has_plausible_gradients = self._matcher.sample_match(spectrum, height * width, rng)
            beta = max_beta if has_plausible_gradients else 0.0
            spectrum = crop_spectrum(spectrum, compute_half_width(beta, height, width))
        max_half_width = compute_half_width(max_beta, height, width)
        amplitude = self._get_target_amplitude(index, height, width, max_half_width)
        image = replace_amplitude(sample.image, spectrum, amplitude)
        adapted = replace(sample, image=image).add_target(self.targets.provenances[index])
        return adapted.add_details(fda={"target": self.targets.names[index], "beta": beta})

    def _get_target_amplitude(self, index: int, height: int, width: int, half_width: int) -> np.ndarray:
        """Return the amplitude of target `index` at the given frame size, computing it on a cache miss."""
        key = index, height, width
        if key in self._amplitude_cache:
            return self._amplitude_cache[key]
        amplitude = compute_low_amplitude(resize_image(self.targets[index], width, height), half_width)
        if (len(self._amplitude_cache) + 1) * amplitude.nbytes < _MAX_CACHE_BYTES:
            self._amplitude_cache[key] = amplitude
        return amplitude
