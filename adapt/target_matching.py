"""Selection of a target and a window size for Fourier adaptation that keep a frame's colours plausible.

The swap adds one constant and, at b = 1, four sinusoids to each channel. A constant that is far from zero
tints the whole frame, and sinusoids whose phases differ between the channels cause hue gradients across the
sky. Both are linear in the target's amplitude, so they are bounded for all targets without inverting any.
From b = 2 the horizon causes ringing in the sky, so no wider window is considered.
"""

from dataclasses import dataclass

import numpy as np

from adapt.fourier import compute_low_amplitude, compute_phase
from adapt.targets import Targets

_THUMBNAIL_SIDE_PX = 32
_RGB_TO_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 0, 1], [-0.5, 1, -0.5]], np.float32)
_TINT_AXIS = 2  # Index of the green-magenta axis.
_DISTINCT_FREQUENCIES = [0, 0, 1, 1, 1], [1, 2, 0, 1, 2]
"""Indices into a (2, 3) spectrum: the mean, then one of each conjugate pair."""


@dataclass(frozen=True)
class MatchingLimits:
    """Limits on a pixel's change in 8-bit levels, as (brightness, blue - red, green - (red + blue) / 2).

    Daylight varies along the blue-red axis, so a far smaller change along the green-magenta axis looks false.

    Attributes:
        mean_shift: For the change of the mean colour: the semi-axes of an ellipsoid.
        gradient: For the summed amplitudes of the sinusoids that b = 1 adds.
        cost_tolerance: If few targets are within `mean_shift`, those within this factor of the nearest
            target's distance are also used.
    """

    mean_shift: tuple[float, float, float] = (60, 30, 7)
    gradient: tuple[float, float, float] = (60, 22, 6)
    cost_tolerance: float = 1.25


class TargetMatcher:
    """Samples a target whose mean colour is near a frame's, and the widest window that adds no false hue."""

    def __init__(self, targets: Targets, limits: MatchingLimits | None = None) -> None:
        self._limits = limits or MatchingLimits()
        amplitudes = [_compute_normalized_amplitude(targets[index]) for index in range(len(targets))]
        self._amplitudes = np.stack(amplitudes)
        self._means = self._amplitudes[:, 0] @ _RGB_TO_OPPONENT.T
        self._median_tint = np.median(self._means[:, _TINT_AXIS])

    def sample_match(
        self, spectrum: np.ndarray, pixel_count: int, rng: np.random.Generator
    ) -> tuple[int, bool]:
        """Return a target's index and whether b = 1 is within the limits, given a spectrum at b = 1."""
        coefficients = spectrum[_DISTINCT_FREQUENCIES]
        phases = compute_phase(coefficients, pixel_count)
        coefficients = coefficients / pixel_count

        reference = _RGB_TO_OPPONENT @ coefficients[0].real
        # The frame's tint alone would select outliers among the targets, such as pink sunsets for a dusk.
        reference[_TINT_AXIS] = (reference[_TINT_AXIS] + self._median_tint) / 2
        costs = np.linalg.norm((self._means - reference) / self._limits.mean_shift, axis=1)
        candidates = np.flatnonzero(costs <= max(1, self._limits.cost_tolerance * costs.min()))
        index = int(candidates[rng.integers(len(candidates))])

        changes = (phases[1:] * self._amplitudes[index, 1:] - coefficients[1:]) @ _RGB_TO_OPPONENT.T
        is_plausible = (2 * np.abs(changes).sum(axis=0) <= self._limits.gradient).all()
        return index, bool(is_plausible)


def _compute_normalized_amplitude(image: np.ndarray) -> np.ndarray:
    """Return the (5, 3) amplitudes at _DISTINCT_FREQUENCIES in 8-bit levels, from a subsampled image."""
    row_step, column_step = (max(side // _THUMBNAIL_SIDE_PX, 1) for side in image.shape[:2])
    thumbnail = image[row_step // 2 :: row_step, column_step // 2 :: column_step]
    return compute_low_amplitude(thumbnail, 1)[_DISTINCT_FREQUENCIES] / thumbnail[..., 0].size
