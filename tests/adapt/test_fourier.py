import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adapt.fourier import MAX_MATRIX_HALF_WIDTH, apply_amplitude, compute_low_amplitude, swap_low_frequencies


def compute_reference_swap(source, target, beta):
    height, width = source.shape[:2]
    half_width = int(np.floor(min(height, width) * beta))
    spectrum = np.fft.fft2(source.astype(float), axes=(0, 1))
    amplitude = np.abs(spectrum)
    window = np.ix_(
        np.arange(-half_width, half_width + 1) % height, np.arange(-half_width, half_width + 1) % width
    )
    amplitude[window] = np.abs(np.fft.fft2(target.astype(float), axes=(0, 1)))[window]
    return np.fft.ifft2(amplitude * np.exp(1j * np.angle(spectrum)), axes=(0, 1)).real.clip(0, 255)


def create_image(height, width, seed):
    """Return white noise plus a 2D random walk, so that low frequencies are as strong as in a photograph."""
    rng = np.random.default_rng(seed)
    random_walk = rng.normal(size=(height, width, 3)).cumsum(axis=0).cumsum(axis=1)
    values = 128 + 60 * random_walk / np.abs(random_walk).max() + rng.normal(0, 25, random_walk.shape)
    return values.clip(0, 255).astype(np.uint8)


@settings(max_examples=200)
@given(st.integers(2, 140), st.integers(2, 140), st.floats(0, 0.5), st.integers(0, 99))
@example(16, 16, 0.5, 0)
@example(16, 31, 0.5, 0)
@example(31, 16, 0.5, 0)
@example(15, 15, 0.5, 0)
@example(64, 64, 0.5, 0)
@example(64, 91, 0.5, 0)
@example(91, 64, 0.5, 0)
@example(256, 512, 0.01, 0)
def test_swap_low_frequencies_matches_the_reference_within_one_level(height, width, beta, seed):
    source, target = create_image(height, width, seed), create_image(height, width, seed + 100)
    assert (
        np.abs(
            swap_low_frequencies(source, target, beta) - compute_reference_swap(source, target, beta)
        ).max()
        <= 1
    )


def test_swap_low_frequencies_with_beta_zero_changes_only_the_mean_color():
    source = create_image(40, 60, 0) // 4 + 60
    shift = swap_low_frequencies(source, np.full((7, 9, 3), (90, 120, 150), np.uint8), 0) - source.astype(
        float
    )
    assert np.abs(shift - ((90, 120, 150) - source.mean(axis=(0, 1)))).max() <= 0.51


@pytest.mark.parametrize("intensity", [0, 137])
def test_swap_low_frequencies_uses_phase_zero_for_a_constant_image(intensity):
    source, target = np.full((32, 64, 3), intensity, np.uint8), create_image(32, 64, 1)
    assert (
        np.abs(swap_low_frequencies(source, target, 0.1) - compute_reference_swap(source, target, 0.1)).max()
        <= 1
    )


def test_apply_amplitude_accepts_an_amplitude_of_larger_half_width():
    source, target = create_image(90, 120, 0), create_image(90, 120, 1)
    result = apply_amplitude(source, compute_low_amplitude(target, MAX_MATRIX_HALF_WIDTH + 5), 3)
    assert np.abs(result - compute_reference_swap(source, target, 3.5 / 90)).max() <= 1
