import json
import re
from itertools import permutations, product

import numpy as np
import pytest
from typer.testing import CliRunner

from adapt.cli import app
from adapt.gap.crops import SIDE_PX, CropSet
from adapt.gap.distance import compute_kernel_distance
from adapt.gap.measure import find_least_covered, gap
from blender_scenes.errors import UserError
from blender_scenes.mesh import normalize_vectors
from synthgen.media.images import read_image

from .synthetic_images import create_sample, write_dataset, write_images


def sample_unit_vectors(count, shift, seed):
    return normalize_vectors(np.random.default_rng(seed).normal(size=(count, 6)) + shift * np.eye(6)[0])


def compute_mean_kernel(pairs):
    return np.mean([np.exp(-np.sum((x - y) ** 2) / 2) for x, y in pairs])


def compute_reference_distance(first, second):
    within = compute_mean_kernel(permutations(first, 2)) + compute_mean_kernel(permutations(second, 2))
    return 100 * (within - 2 * compute_mean_kernel(product(first, second)))


def test_compute_kernel_distance_matches_the_reference_value_and_jackknife_margin():
    first, second = sample_unit_vectors(7, 0, 0), sample_unit_vectors(9, 2, 1)
    variance = sum(
        (len(resampled) - 1)
        * np.var(
            [
                compute_reference_distance(np.delete(resampled, index, 0), fixed)
                for index in range(len(resampled))
            ]
        )
        for resampled, fixed in ((first, second), (second, first))
    )
    distance = compute_kernel_distance(first, second)
    assert distance.value == pytest.approx(compute_reference_distance(first, second))
    assert distance.margin == pytest.approx(1.96 * variance**0.5)


@pytest.mark.parametrize("shift", [0, 1.5])
def test_compute_kernel_distance_interval_covers_the_true_distance(shift):
    expected = compute_kernel_distance(
        sample_unit_vectors(1500, 0, 1000), sample_unit_vectors(1500, shift, 1001)
    ).value
    trials = [
        compute_kernel_distance(sample_unit_vectors(50, 0, seed), sample_unit_vectors(50, shift, seed + 200))
        for seed in range(100)
    ]
    assert np.mean([abs(trial.value - expected) <= trial.margin for trial in trials]) >= 0.88


def test_find_least_covered_ranks_an_outlier_first():
    real = sample_unit_vectors(20, 9, 0)
    real[13] *= -1
    assert find_least_covered(real, sample_unit_vectors(20, 9, 1))[0][0] == 13


def test_compute_radial_spectrum_peaks_at_the_frequency_of_a_sinusoid():
    rings = 128 + 90 * np.sin(2 * np.pi * 20 * np.hypot(*np.indices((SIDE_PX,) * 2) - SIDE_PX / 2) / SIDE_PX)
    crops = CropSet("rings", ["a"], np.dstack([rings] * 3)[None].astype(np.uint8))
    assert abs(crops.compute_radial_spectrum().argmax() + 1 - 20) <= 1


def test_gap_ranks_real_footage_nearer_than_synthetic_frames(shared, tmp_path):
    images = [read_image(file) for file in sorted((shared / "real/unlabelled").iterdir())[::26]]
    halves = [write_images(tmp_path / name, images[start::2]) for start, name in enumerate("ab")]
    synthetic_dataset = write_dataset(tmp_path / "synthetic", [create_sample(seed=seed) for seed in range(6)])
    other_half, synthetic = gap(
        [synthetic_dataset, halves[0]], halves[1], tmp_path / "gap.html", progress=False
    ).datasets
    assert (other_half.dataset, synthetic.dataset) == ("a", "synthetic")
    assert other_half.distance + other_half.margin < synthetic.distance - synthetic.margin


def test_gap_command_ranks_datasets_and_writes_a_self_contained_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    markup_name = "<b>noise [old]"
    write_images(tmp_path / "real", [create_sample(seed=seed).image for seed in range(6)])
    write_dataset(tmp_path / "similar", [create_sample(seed=seed + 10) for seed in range(6)])
    write_images(tmp_path / markup_name, np.random.default_rng(0).integers(0, 255, (6, 50, 60, 3), np.uint8))
    result = CliRunner().invoke(app, ["gap", markup_name, "similar", "--targets", "real", "--json"])
    assert [entry["dataset"] for entry in json.loads(result.stdout)["datasets"]] == ["similar", markup_name]
    page = (tmp_path / "gap.html").read_text()
    assert markup_name in result.stderr and "&lt;b&gt;noise [old]" in page and "<b>noise" not in page
    assert page.count("<svg") == 7 and set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}


def test_gap_rejects_too_few_images(targets_directory, dataset, tmp_path):
    with pytest.raises(UserError, match="only 3 images"):
        gap([dataset], targets_directory, tmp_path / "gap.html")
