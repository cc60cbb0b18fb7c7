"""FourierAdaptation and its target matching, on synthetic seascapes with known sky colors."""

from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from adapt import fda
from adapt.fda import FourierAdaptation, compute_default_beta
from adapt.fourier import compute_half_width, swap_low_frequencies
from adapt.sample import Sample, sample_rng
from adapt.targets import Targets

from .synthetic_images import create_sample, create_seascape, write_images

WIDTH = 128
HEIGHT = 64
SKY_ROW_COUNT = 18
DAYLIGHT = [
    ((150, 185, 225), (40, 75, 115)),
    ((185, 190, 198), (95, 105, 112)),
    ((120, 160, 215), (30, 70, 125)),
    ((205, 205, 205), (150, 152, 155)),
]
SUNSET = ((240, 130, 70), (90, 40, 50))
LAGOON = ((130, 190, 230), (20, 190, 150))
MAX_TINT = 8
"""In CIELAB a*, beyond the range of the daylight skies: positive is pink and negative is green."""


def create_image(colors, seed, has_coast=False):
    rng = np.random.default_rng(seed)
    sky, sea = np.array(colors) * rng.uniform(0.75, 1.05) + rng.uniform(-4, 4, 3)
    image, _ = create_seascape(WIDTH, HEIGHT, rng.uniform(0.35, 0.6), seed=seed, sky=sky, sea=sea)
    if has_coast:
        image[SKY_ROW_COUNT + 4 :, : rng.integers(20, 60)] = [(50, 90, 40), (190, 160, 120)][seed % 2]
    left = rng.integers(WIDTH - 24)
    image[34:42, left : left + 24] = (170, 40, 30)
    return image


def compute_sky_tints(image):
    return cv2.cvtColor(image[:SKY_ROW_COUNT].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[..., 1]


def compute_false_sky_fraction(samples):
    """Return the fraction of `samples` with a pink or green sky pixel."""
    natural = np.array([compute_sky_tints(image) for image in SOURCES])
    low, high = natural.min() - MAX_TINT, natural.max() + MAX_TINT
    tints = np.array([compute_sky_tints(sample.image) for sample in samples])
    return ((tints < low) | (tints > high)).any(axis=(1, 2)).mean()


def adapt_sources(targets, beta=None):
    transform = FourierAdaptation(targets, beta)
    return [transform(Sample(image), sample_rng(0, index)) for index, image in enumerate(SOURCES)]


SOURCES = [create_image(DAYLIGHT[seed % 4], seed) for seed in range(48)]


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    palettes = [*DAYLIGHT, SUNSET, LAGOON]
    images = [create_image(palettes[seed % 6], 100 + seed, has_coast=seed % 5 < 2) for seed in range(48)]
    return Targets(write_images(tmp_path_factory.mktemp("targets"), images))


def test_fourier_adaptation_default_gives_no_pink_or_green_sky(targets):
    assert compute_false_sky_fraction(adapt_sources(targets, compute_default_beta(HEIGHT, WIDTH))) > 0.25
    assert compute_false_sky_fraction(adapt_sources(targets, 0)) > 0.25
    assert compute_false_sky_fraction(adapt_sources(targets)) == 0


def test_fourier_adaptation_default_adds_no_hue_gradient_with_a_single_target(tmp_path):
    single_target = Targets(write_images(tmp_path, [create_image(DAYLIGHT[0], 101, has_coast=True)]))
    assert (
        compute_false_sky_fraction(adapt_sources(single_target, compute_default_beta(HEIGHT, WIDTH))) > 0.25
    )
    assert compute_false_sky_fraction(adapt_sources(single_target)) == 0


def test_fourier_adaptation_default_is_the_published_swap_with_varied_recorded_targets(targets):
    samples = adapt_sources(targets)
    records = [sample.details["fda"] for sample in samples]
    for source, sample, record in zip(SOURCES, samples, records, strict=True):
        target = targets[targets.names.index(record["target"])]
        assert (
            np.abs(sample.image.astype(int) - swap_low_frequencies(source, target, record["beta"])).max() <= 1
        )
        assert sample.image.mean(axis=(0, 1)) == pytest.approx(target.mean(axis=(0, 1)), abs=2)
    assert len({record["target"] for record in records}) >= 16
    assert {record["beta"] for record in records} == {0, compute_default_beta(HEIGHT, WIDTH)}


def test_fourier_adaptation_with_explicit_beta_samples_targets_uniformly(targets):
    for index, sample in enumerate(adapt_sources(targets, 0.05)):
        expected_target = targets.names[sample_rng(0, index).integers(len(targets))]
        assert sample.details["fda"] == {"target": expected_target, "beta": 0.05}


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 2), (3, 2)])
def test_fourier_adaptation_default_accepts_tiny_images(tmp_path, size):
    transform = FourierAdaptation(Targets(write_images(tmp_path, [np.full((*size, 3), 90, np.uint8)])))
    assert transform(Sample(np.full((*size, 3), 70, np.uint8)), sample_rng(0, 0)).image.shape == (*size, 3)


def test_fourier_adaptation_caches_target_amplitudes(targets_directory, monkeypatch):
    compute_amplitude = Mock(wraps=fda.compute_low_amplitude)
    monkeypatch.setattr(fda, "compute_low_amplitude", compute_amplitude)
    transform = FourierAdaptation(Targets(targets_directory), (0, 0.1))
    for index in range(30):
        transform(create_sample(), sample_rng(0, index))
    assert compute_amplitude.call_count == 3


@pytest.mark.parametrize("size", [(16, 16), (256, 512), (1080, 1920), (8192, 8192)])
def test_compute_default_beta_gives_half_width_one_at_any_size(size):
    assert compute_half_width(compute_default_beta(*size), *size) == 1
