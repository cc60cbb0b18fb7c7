"""An unbounded, indexable mixture of datasets. A sample depends only on the data, recipe and index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from adapt.augmentation.augment import Augment
from adapt.compositing.backgrounds import Backgrounds
from adapt.compositing.composite import Composite
from adapt.fda import FourierAdaptation, compute_default_beta
from adapt.sample import Sample, sample_rng
from adapt.targets import Targets
from synthgen.dataset.provenance import Domain
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from train.data.copy_paste import SmallObjectCopyPaste
from train.data.crops import compute_crop_sizes, sample_random_crop
from train.data.target_encoding import encode_targets
from train.model_config import ModelConfig


@dataclass(frozen=True)
class _MixtureComponent:
    """One dataset and its transforms. `fda_composites`, by crop size, also apply FDA with the background."""

    dataset: Dataset
    augment: Augment | None
    composite: Composite | None
    fda_composites: dict[tuple[int, ...], Composite]

    @property
    def semantic_classes(self) -> list[str]:
        """The class names of all its samples. A composite's list starts with the dataset's."""
        return self.composite.semantic_classes if self.composite else self.dataset.semantic_classes


class MixtureDataset:
    """Samples `datasets` in the ratio of `weights`, each without replacement until it is exhausted.

    `targets` is a directory of real footage. Only rendered frames are adapted to it.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        weights: Sequence[float],
        model_config: ModelConfig,
        targets: Path | None = None,
        progress: bool = False,
    ) -> None:
        datasets = [add_missing_provenance(dataset) for dataset in datasets]
        recipe = model_config.recipe.data
        self._model_config = model_config
        self._recipe = recipe
        self._seed = model_config.recipe.fit.seed
        # Each dataset's fraction of the indices that the preceding datasets do not take.
        self._conditional_fractions = [weight / sum(weights[index:]) for index, weight in enumerate(weights)]
        self._crop_sizes = compute_crop_sizes(recipe)

        size_wh = recipe.width, recipe.height
        backgrounds = None
        if targets and recipe.paste_share:
            backgrounds = Backgrounds(targets, size_wh, ship_free=recipe.ship_free_targets, progress=progress)
        self._fda = None
        if targets and recipe.fda_share:
            images = backgrounds.targets if backgrounds else Targets(targets, size_wh, progress=progress)
            self._fda = FourierAdaptation(images, recipe.beta)
        has_real = any(not _is_rendered(frame) for dataset in datasets for frame in dataset.frames)
        self._copy_paste = SmallObjectCopyPaste(datasets) if has_real and recipe.far_boat_share else None
        self._components = [self._create_component(dataset, backgrounds) for dataset in datasets]

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        """Return the (H, W, 3) uint8 image as "images", with the targets from `encode_targets`."""
        sample, semantic_classes = self.get_sample(index)
        return {"images": sample.image, **encode_targets(sample, semantic_classes, self._model_config)}

    def get_sample(self, index: int) -> tuple[Sample, list[str]]:
        """Return the cropped and augmented sample at `index`, and the class names of its semantic mask."""
        rng = sample_rng(self._seed, index)
        recipe = self._recipe
        dataset_index, frame = self.select_frame(index)
        component = self._components[dataset_index]
        batch_index = index // self._model_config.recipe.fit.batch_size
        size_wh = self._crop_sizes[batch_index % len(self._crop_sizes)]
        sample = Sample.read(component.dataset.files, frame)
        has_sea = sample.semantic is not None and "sea" in component.semantic_classes
        if _is_rendered(frame):
            sample = self._adapt_to_targets(sample_random_crop(sample, recipe, size_wh, rng), component, rng)
        elif self._copy_paste and has_sea and rng.random() < recipe.far_boat_share:
            sea_id = component.semantic_classes.index("sea")
            sample = self._copy_paste.sample_crop(sample, sea_id, recipe, size_wh, rng)
        else:
            sample = sample_random_crop(sample, recipe, size_wh, rng)
        if component.augment:
            sample = component.augment(sample, rng)
            # A saved pipeline may crop or rotate the image, but all images of a batch have one size.
            if sample.image.shape[1::-1] != size_wh:
                sample = sample_random_crop(sample, recipe, size_wh, rng)
        return sample, component.semantic_classes

    def select_frame(self, index: int) -> tuple[int, Frame]:
        """Return the dataset index and the frame of sample `index`. The datasets are evenly interleaved."""
        dataset_index = 0
        while True:
            fraction = self._conditional_fractions[dataset_index]
            earlier_count = int(index * fraction)
            if earlier_count != int((index + 1) * fraction):
                break
            index -= earlier_count
            dataset_index += 1
        frames = self._components[dataset_index].dataset.frames
        epoch, epoch_index = divmod(earlier_count, len(frames))
        permutation = _compute_permutation(self._seed, dataset_index, epoch, len(frames))
        return dataset_index, frames[permutation[epoch_index]]

    def _adapt_to_targets(
        self, sample: Sample, component: _MixtureComponent, rng: np.random.Generator
    ) -> Sample:
        fda = self._fda if rng.random() < self._recipe.fda_share else None
        composite = component.fda_composites.get(sample.image.shape[1::-1]) if fda else component.composite
        if composite and rng.random() < self._recipe.paste_share:
            return composite(sample, rng)
        return fda(sample, rng) if fda else sample

    def _create_component(self, dataset: Dataset, backgrounds: Backgrounds | None) -> _MixtureComponent:
        augment = Augment(self._recipe.augment, mosaic_from=dataset) if self._recipe.augment else None
        if not (backgrounds and any(map(_is_rendered, dataset.frames))):
            return _MixtureComponent(dataset, augment, None, {})
        arguments = backgrounds, dataset.semantic_classes, dataset.categories
        fda_composites: dict[tuple[int, ...], Composite] = {}
        for width, height in self._crop_sizes:
            beta = compute_default_beta(height, width) if self._recipe.beta is None else self._recipe.beta
            fda_composites[width, height] = Composite(*arguments, beta)
        return _MixtureComponent(dataset, augment, Composite(*arguments), fda_composites)


def _is_rendered(frame: Frame) -> bool:
    """Return whether the frame is one rendered scene with a semantic mask. A mosaic has several horizons."""
    provenance = frame.provenance
    is_one_scene = provenance is not None and provenance.domain is Domain.RENDERED and not provenance.tiles
    return is_one_scene and frame.mask_file_name is not None


@lru_cache(maxsize=64)
def _compute_permutation(seed: int, dataset_index: int, epoch: int, frame_count: int) -> np.ndarray:
    return np.random.default_rng([seed, dataset_index, epoch, frame_count]).permutation(frame_count)
