"""A torch dataset for the DataLoader tests, in a module that spawned workers can import."""

import zlib

import numpy as np

from adapt.augmentation.augment import Augment
from adapt.sample import Sample
from adapt.transforms import Compose, SensorNoise, create_rng, reseed, sample_rng

import albumentations as A  # isort: skip

IMAGE = np.full((16, 16, 3), 128, np.uint8)


class AugmentedChecksums:
    """Augments one image with each documented seeding method. An item maps each method to a checksum."""

    def __init__(self, seed):
        self.pipelines = {
            "bare step": SensorNoise(p=1),
            "albumentations Compose": A.Compose([SensorNoise(p=1)], seed=seed),
            "nested steps": Compose(
                [A.OneOf([A.GaussNoise(), A.GaussNoise(std_range=(0.05, 0.1))], p=1)], seed=seed
            ),
        }
        self.pipelines["bare step"].set_random_seed(seed)
        self.reseeded = Compose([SensorNoise(p=1), A.GaussNoise(p=1)])
        self.augment = Augment(A.Compose([SensorNoise(p=1)]))

    def __len__(self):
        return 4

    def __getitem__(self, index):
        images = {name: pipeline(image=IMAGE)["image"] for name, pipeline in self.pipelines.items()}
        images["create_rng"] = self.augment(Sample(IMAGE), create_rng()).image
        images["explicit Augment"] = self.augment(Sample(IMAGE), sample_rng(0, index)).image
        reseed(self.reseeded, sample_rng(0, index))
        images["explicit reseed"] = self.reseeded(image=IMAGE)["image"]
        return {name: zlib.crc32(image.tobytes()) for name, image in images.items()}
