"""An albumentations pipeline as a transform of samples."""

import copy
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import albumentations as A
import cv2
import numpy as np
from albumentations.augmentations.dropout.transforms import BaseDropout

from adapt.augmentation.coordinate_map import build_coordinate_map, mark_occluded_instances, warp_labels
from adapt.augmentation.mosaic import build_mosaic
from adapt.augmentation.pipeline_files import load_pipeline
from adapt.augmentation.presets import PRESETS
from adapt.sample import Sample
from adapt.visibility import ignore_invisible_instances
from blender_scenes.errors import UserError, format_suggestion
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.media.image_ops import is_rgb8
from synthgen.utils.config import normalize_key

type Pipeline = str | Path | A.BaseCompose | A.BasicTransform
"""Comma-separated preset names and pipeline files, the path of one file, or an albumentations object."""

_PIPELINE_FILE_SUFFIXES = (".json", ".yaml", ".yml")
# These use cv2.resize, whose plain nearest-neighbor mode is up to a pixel off center.
_RESIZING_TRANSFORMS = (
    A.Resize,
    A.RandomScale,
    A.LongestMaxSize,
    A.SmallestMaxSize,
    A.RandomResizedCrop,
    A.RandomSizedCrop,
    A.CropAndPad,
)
# These would interpret the coordinate map, which is passed as the mask, as labels.
_MASK_READING_TRANSFORMS = (A.MaskDropout, A.ConstrainedCoarseDropout, A.CropNonEmptyMaskIfExists)


class Augment:
    """Applies pipelines in order to a sample and its labels, and records the steps under "augmented".

    Padding is constant, since reflection would repeat a ship, and is IGNORE_INDEX in the semantic mask. A
    ship that padding, a seam or a hole cuts gets TRUNCATED_ATTRIBUTE.

    Args:
        pipeline: The presets, files or albumentations object to apply.
        mosaic_from: The source of a mosaic's other three frames, which come from the sample's own subset.
            With None, presets apply no mosaic.

    Attributes:
        description: JSON data that identifies each part of `pipeline`.
    """

    def __init__(self, pipeline: Pipeline = "published", mosaic_from: Dataset | None = None) -> None:
        self.description: list[Any] = []
        self._mosaic_probability = 0.0
        self._has_custom_steps = False
        parts = [part.strip() for part in pipeline.split(",")] if isinstance(pipeline, str) else [pipeline]
        self._pipeline = A.Compose([step for part in parts for step in self._load_steps(part)])
        _check_label_support(self._pipeline)
        for step in _iterate_leaf_steps(self._pipeline):
            if hasattr(step, "border_mode"):
                step.border_mode = cv2.BORDER_CONSTANT
            if hasattr(step, "mask_interpolation"):
                is_resize = isinstance(step, _RESIZING_TRANSFORMS)
                step.mask_interpolation = cv2.INTER_NEAREST_EXACT if is_resize else cv2.INTER_NEAREST
        self._mosaic_dataset = mosaic_from if self._mosaic_probability else None
        self._frames_by_subset: dict[str | None, list[Frame]] = {}
        if self._mosaic_dataset:
            for frame in self._mosaic_dataset.frames:
                self._frames_by_subset.setdefault(frame.details.get("subset"), []).append(frame)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        applied_names = []
        if self._mosaic_dataset and rng.random() < self._mosaic_probability:
            sample = self._sample_mosaic(sample, self._mosaic_dataset, rng)
            applied_names.append("Mosaic")
        steps = list(_iterate_leaf_steps(self._pipeline))
        for step in steps:
            step.params = {}  # albumentations sets this on each step that it applies.
        # These fill holes in the image and leave the mask unchanged.
        dropouts = [step for step in steps if isinstance(step, BaseDropout) and step.fill_mask is None]
        replay_rng = copy.deepcopy(rng) if dropouts else rng
        identity_map = build_coordinate_map(*sample.image.shape[:2])
        image, coordinate_map = _run_pipeline(self._pipeline, sample.image, identity_map, rng)
        applied_names += [type(step).__name__ for step in steps if step.params]
        if np.array_equal(coordinate_map.view(np.uint32), identity_map.view(np.uint32)):
            result = replace(sample, image=image)
        else:
            result = warp_labels(sample, image, coordinate_map)
        if result.instances and any(step.params for step in dropouts):
            filled_map = self._replay_with_filled_holes(dropouts, sample.image, identity_map, replay_rng)
            is_hole = (filled_map.view(np.uint32) != coordinate_map.view(np.uint32))[..., 0]
            result = replace(result, instances=mark_occluded_instances(result.instances, is_hole))
        return ignore_invisible_instances(result).add_details(augmented=applied_names)

    def check_pipeline(self, dataset: Dataset) -> None:
        """Apply every step to the smallest frame, so that an invalid step raises UserError before the job."""
        if not self._has_custom_steps:  # The presets accept frames of any size.
            return
        pipeline = copy.deepcopy(self._pipeline)
        for step in _iterate_leaf_steps(pipeline):
            step.p = 1
        image = dataset.image(min(dataset.frames, key=lambda frame: frame.width * frame.height))
        _run_pipeline(pipeline, image, build_coordinate_map(*image.shape[:2]), np.random.default_rng(0))

    def _sample_mosaic(self, sample: Sample, dataset: Dataset, rng: np.random.Generator) -> Sample:
        frames = self._frames_by_subset.get(sample.details.get("subset"), dataset.frames)
        indices = rng.integers(len(frames), size=3).tolist()
        tiles = {index: Sample.read(dataset.files, frames[index]) for index in set(indices)}
        result = build_mosaic([sample, *(tiles[index] for index in indices)], rng)
        return result.add_details(mosaic_with=[frames[index].file_name for index in indices])

    def _replay_with_filled_holes(
        self,
        dropouts: list[BaseDropout],
        image: np.ndarray,
        identity_map: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return the coordinate map that the pipeline gives for `rng` if `dropouts` fill the mask too."""
        for step in dropouts:
            step.fill_mask = 0
        try:
            return _run_pipeline(self._pipeline, image, identity_map, rng)[1]
        finally:
            for step in dropouts:
                step.fill_mask = None

    def _load_steps(self, part: Pipeline) -> Sequence[Any]:
        """Return the steps of one preset, file or object, and record its description and mosaic setting."""
        if not isinstance(part, str | Path):
            self.description.append(repr(part))
            self._has_custom_steps = True
            return [copy.deepcopy(part)]
        path = Path(part)
        if path.suffix.lower() in _PIPELINE_FILE_SUFFIXES:
            if not path.is_file():
                raise UserError(f"{part} does not exist. Give a file that albumentations.save wrote.")
            pipeline, description = load_pipeline(path)
            self.description.append(description)
            self._has_custom_steps = True
            return [pipeline]
        name = normalize_key(str(part))
        if name not in PRESETS:
            raise UserError(f"There is no preset {name!r}; {format_suggestion(name, PRESETS)}")
        self.description.append(name)
        self._mosaic_probability = max(self._mosaic_probability, PRESETS[name].mosaic_probability)
        return PRESETS[name].build_transforms()


def reseed(pipeline: A.BaseCompose, rng: np.random.Generator) -> None:
    """Make the next call of `pipeline` depend on `rng` alone.

    albumentations' `set_random_seed` gives every step the same sequence, which correlates the steps.
    """
    pipeline.set_random_state(rng, random.Random(int(rng.integers(2**63))))


def _run_pipeline(
    pipeline: A.Compose, image: np.ndarray, coordinate_map: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the transformed `image` and `coordinate_map`. Raises UserError if a step fails."""
    reseed(pipeline, rng)
    try:
        result = pipeline(image=image, mask=coordinate_map)
    except Exception as error:  # albumentations has no common base for what its transforms raise.
        height, width = image.shape[:2]
        raise UserError(
            f"The pipeline fails on a {width}x{height} frame: {error}. Change that step."
        ) from error
    if not is_rgb8(result["image"]):
        raise UserError("The pipeline's result is not an 8-bit RGB image. Remove the step that converts it.")
    return np.ascontiguousarray(result["image"]), np.ascontiguousarray(result["mask"])


def _check_label_support(step: Any, is_image_only: bool = False) -> None:
    """Raise UserError if labels cannot be transformed consistently with `step` or a step nested in it."""
    if isinstance(step, A.BaseCompose):
        for child in step.transforms:
            _check_label_support(child, is_image_only or isinstance(step, A.SelectiveChannelTransform))
    elif isinstance(step, A.Morphological):
        raise UserError("Masks cannot follow the image through Morphological. Remove that step.")
    elif isinstance(step, _MASK_READING_TRANSFORMS) or "mask" in step.targets_as_params:
        raise UserError(
            f"{type(step).__name__} reads the ship mask, which Augment does not pass to its steps. Remove "
            "that step, or run it in a pipeline of your own."
        )
    elif is_image_only and isinstance(step, A.DualTransform):
        raise UserError(
            f"Within SelectiveChannelTransform, {type(step).__name__} would change the image and not its "
            "masks. Move that step out of it."
        )


def _iterate_leaf_steps(step: Any) -> Iterator[Any]:
    if isinstance(step, A.BaseCompose):
        for child in step.transforms:
            yield from _iterate_leaf_steps(child)
    else:
        yield step
