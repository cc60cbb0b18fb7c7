import multiprocessing
import random

import numpy as np
import pytest
import torch
from loader_samples import IMAGE, AugmentedChecksums
from torch.utils.data import DataLoader

from adapt.augmentation.augment import Augment
from adapt.sample import Sample
from adapt.transforms import ColourCast, Compose, SensorNoise, reseed, sample_rng

import albumentations as A  # isort: skip

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


def load_two_epochs(dataset, start_method, num_workers, persistent_workers=False):
    if start_method == "forkserver":
        multiprocessing.set_forkserver_preload(["torch", "adapt.transforms"])
    loader = DataLoader(
        dataset,
        batch_size=None,
        num_workers=num_workers,
        multiprocessing_context=start_method,
        persistent_workers=persistent_workers,
    )
    items = [*loader, *loader]
    return {name: [item[name] for item in items] for name in items[0]}


@pytest.mark.parametrize(
    ("start_method", "num_workers", "persistent_workers", "seed"),
    [
        (None, 0, False, 1),
        ("fork", 2, False, None),
        ("fork", 2, False, 1),
        ("fork", 2, True, 1),
        ("forkserver", 2, False, 1),
        ("forkserver", 2, True, None),
        ("spawn", 1, False, None),
    ],
)
def test_data_loader_never_repeats_an_augmentation_unless_seeded_per_sample(
    start_method, num_workers, persistent_workers, seed
):
    dataset = AugmentedChecksums(seed)
    for name, checksums in load_two_epochs(dataset, start_method, num_workers, persistent_workers).items():
        if name.startswith("explicit"):
            assert checksums == 2 * [dataset[index][name] for index in range(len(dataset))], name
        else:
            assert len(set(checksums)) == 2 * len(dataset), name


@pytest.mark.parametrize(("start_method", "num_workers"), [(None, 0), ("fork", 2)])
def test_data_loader_is_reproducible_with_seeds(start_method, num_workers):
    def load_seeded_epochs(pipeline_seed):
        torch.manual_seed(0)
        random.seed(0)
        return load_two_epochs(AugmentedChecksums(pipeline_seed), start_method, num_workers)

    first, other_seed = load_seeded_epochs(1), load_seeded_epochs(2)
    assert first == load_seeded_epochs(1)
    assert all(first[name] != other_seed[name] for name in AugmentedChecksums(1).pipelines)


def test_reseed_in_the_main_process_does_not_make_workers_repeat():
    dataset = AugmentedChecksums(None)
    reseed(dataset.pipelines["albumentations Compose"], sample_rng(0, 0))
    assert len(set(load_two_epochs(dataset, "fork", 2)["albumentations Compose"])) == 2 * len(dataset)


@pytest.mark.parametrize("compose", [A.Compose, Compose])
def test_seeded_pipeline_applies_its_steps_independently(compose):
    pipeline = compose([SensorNoise(p=0.5), ColourCast(p=0.5)], seed=1)
    combinations = set()
    for _ in range(60):
        pipeline(image=IMAGE)
        combinations.add(tuple(bool(step.params) for step in pipeline))
    assert len(combinations) == 4


def test_compose_can_be_saved_for_adapt_augment(tmp_path):
    A.save(Compose([A.InvertImg(p=1)]), str(tmp_path / "invert.json"))
    result = Augment(tmp_path / "invert.json")(Sample(IMAGE), sample_rng(0, 0))
    assert np.array_equal(result.image, 255 - IMAGE)
