"""Copy-paste of downscaled training ships onto real water, since footage holds few distant boats.

This module selects the ships, sizes and positions. `adapt.compositing` does matting, lighting and blending.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np

from adapt.compositing.canvas import CompositeCanvas
from adapt.compositing.lighting import randomize_lighting
from adapt.compositing.matting import ForegroundLayer, extract_foreground
from adapt.sample import TRUNCATED_ATTRIBUTE, Instance, Sample
from adapt.visibility import ignore_invisible_instances
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import IGNORE_INDEX, Annotation, Frame
from synthgen.dataset.rle import BoxMask, get_frame_window, merge_masks
from synthgen.media.image_ops import downscale_image, erode_mask, resize_image, srgb_to_linear
from synthgen.utils.sampling import subsample_evenly
from train.data.crops import crop_and_resize, sample_distant_crop, sample_random_crop
from train.data.glints import add_glints
from train.model_config import SHIP
from train.recipe import MAX_ZOOM, DataRecipe

_MAX_SHIPS_PER_DATASET = 200
_MAX_SHIPS_PER_CROP = 4
_MAX_OCCLUDED_FRACTION = 0.1
_MIN_SOURCE_LENGTH_PX = 32
_MAX_LAYER_SIDE_PX = 144
_PASTED_LENGTH_RANGE_PX = (10, 144)
_RANDOM_CROP_PROBABILITY = 0.4
_UPSCALED_CROP_PROBABILITY = 0.3
_GLINT_PROBABILITY = 0.4
_ON_HORIZON_PROBABILITY = 0.3
_END_ON_PROBABILITY = 0.2
_WAKE_PROBABILITY = 0.35
_REFLECTION_PROBABILITY = 0.5


def is_fully_visible(ship: Annotation, frame: Frame) -> bool:
    """Return whether `ship` is clear of the frame's edges, not truncated, and at most slightly occluded."""
    left, top, width, height = ship.bbox
    is_inside = min(left, top, frame.width - left - width, frame.height - top - height) > 0
    is_truncated = ship.attributes.get(TRUNCATED_ATTRIBUTE)
    return is_inside and not is_truncated and (ship.measure("hidden_share") or 0) <= _MAX_OCCLUDED_FRACTION


def read_ship_images(
    dataset: Dataset, ships: Iterable[tuple[Frame, Annotation]]
) -> Iterator[tuple[np.ndarray, Annotation]]:
    """Yield each ship with its frame's image, which is decoded once for consecutive ships of one frame."""
    for frame, group in groupby(ships, itemgetter(0)):
        image = dataset.image(frame)
        yield from ((image, ship) for _, ship in group)


class SmallObjectCopyPaste:
    """Pastes downscaled ships from `datasets` onto the water of a sample. The pasted ships have no type."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        self._layers: list[ForegroundLayer] = []
        for dataset in datasets:
            ships = subsample_evenly(_find_source_ships(dataset), _MAX_SHIPS_PER_DATASET)
            self._layers += [_extract_layer(image, ship) for image, ship in read_ship_images(dataset, ships)]

    def sample_crop(
        self,
        sample: Sample,
        sea_id: int,
        recipe: DataRecipe,
        size_wh: tuple[int, int],
        rng: np.random.Generator,
    ) -> Sample:
        """Return a random crop of a real frame, with pasted ships and sometimes sun glints.

        Some crops are upscaled after pasting, as the predictor does when it refines a small detection.

        Args:
            sample: The frame, which must have a semantic mask.
            sea_id: The water's class id in that mask.
            recipe: The settings for `sample_random_crop`.
            size_wh: The size of the result.
            rng: The source of all random choices.
        """
        crop_size_wh = size_wh
        crop_choice = rng.random()
        if crop_choice < _RANDOM_CROP_PROBABILITY:
            crop = sample_random_crop(sample, recipe, size_wh, rng)
        else:
            zoom = rng.uniform(2, MAX_ZOOM) if crop_choice > 1 - _UPSCALED_CROP_PROBABILITY else 1
            crop_size_wh = round(size_wh[0] / zoom), round(size_wh[1] / zoom)
            crop = sample_distant_crop(sample, _get_water_mask(sample, sea_id), crop_size_wh, rng)
        if rng.random() < _GLINT_PROBABILITY:
            crop = replace(crop, image=add_glints(crop.image, _get_water_mask(crop, sea_id), rng))
        return crop_and_resize(self(crop, sea_id, rng), np.zeros(2, int), np.array(crop_size_wh), size_wh)

    def __call__(self, sample: Sample, sea_id: int, rng: np.random.Generator) -> Sample:
        """Paste a few ships on unoccupied pixels whose class in the semantic mask is `sea_id`."""
        if sample.semantic is None or not self._layers:
            return sample
        water_mask = _get_water_mask(sample, sea_id)
        positions_yx = np.argwhere(water_mask[::4, ::4]) * 4
        if not len(positions_yx):
            return sample
        semantic = sample.semantic.copy()
        masks = (instance.box_mask for instance in sample.instances)
        is_occupied = (semantic == IGNORE_INDEX) | merge_masks(masks, get_frame_window(semantic.shape))
        reflection_mask = erode_mask(water_mask, 6)  # Reflections are blurred, and must not reach a ship.
        canvas = CompositeCanvas(
            sample.image.copy(),
            reflection_mask,
            blur_sigma_px=rng.uniform(0.45, 0.9),
            noise_std=1,
            noise_scale_px=1,
        )
        instances = list(sample.instances)
        for row, column in rng.choice(positions_yx, rng.integers(1, _MAX_SHIPS_PER_CROP, endpoint=True)):
            is_on_horizon = rng.random() < _ON_HORIZON_PROBABILITY
            if is_on_horizon:
                row = min(water_mask[:, column].argmax() + rng.integers(1, 6), row)
            layer = self._layers[rng.integers(len(self._layers))]
            layer = _sample_downscaled_layer(layer, water_mask.shape[1] / 2, is_on_horizon, rng)
            is_ship = layer.alpha[..., 0] > 0.3
            if not is_ship.any():
                continue
            height, width = is_ship.shape
            layer = layer.translate(column - width // 2, row - np.flatnonzero(is_ship.any(axis=1))[-1])
            window = slice(layer.top, layer.top + height), slice(layer.left, layer.left + width)
            is_in_bounds = min(layer.top, layer.left) >= 0 and is_occupied[window].shape == is_ship.shape
            if not is_in_bounds or is_occupied[window].any() or not water_mask[row, window[1]].all():
                continue

            layer = randomize_lighting(layer, srgb_to_linear(canvas.image[window]).mean(axis=(0, 1)), rng)
            if not is_on_horizon and rng.random() < _WAKE_PROBABILITY:
                canvas.draw_wake(
                    water_mask & ~is_occupied, (column, row), int(is_ship.any(axis=0).sum()), rng
                )
            if rng.random() < _REFLECTION_PROBABILITY:
                canvas.draw_reflection(layer, np.full(width, row + 1.0), rng)
            canvas.draw_layer(layer, rng)

            is_occupied[window] = True
            reflection_mask[window] = False
            mask = BoxMask.from_crop(is_ship, layer.left, layer.top, semantic.shape)
            mask.fill(semantic, IGNORE_INDEX)  # No semantic class is an untyped ship. The instance labels it.
            instances.append(Instance(SHIP, mask))
        result = replace(sample, image=canvas.image, semantic=semantic, instances=tuple(instances))
        return ignore_invisible_instances(result)


def _get_water_mask(sample: Sample, sea_id: int) -> np.ndarray:
    assert sample.semantic is not None
    return sample.semantic == sea_id


def _find_source_ships(dataset: Dataset) -> list[tuple[Frame, Annotation]]:
    return [
        (frame, ship)
        for frame in dataset.frames
        for ship in frame.ships
        if ship.segmentation and max(ship.bbox[2:]) >= _MIN_SOURCE_LENGTH_PX and is_fully_visible(ship, frame)
    ]


def _extract_layer(image: np.ndarray, ship: Annotation) -> ForegroundLayer:
    """Return `ship` as a layer whose longer side is at most _MAX_LAYER_SIDE_PX."""
    mask = Instance.from_annotation(ship, *image.shape[:2]).box_mask
    window = mask.pad_window(8)
    is_ship = mask.crop(window)
    crop = downscale_image(image[window], _MAX_LAYER_SIDE_PX / max(is_ship.shape))
    coverage = resize_image(is_ship.astype(np.float32), *crop.shape[1::-1])
    return extract_foreground(crop, BoxMask.from_array(coverage >= coverage.max() / 2))


def _sample_downscaled_layer(
    layer: ForegroundLayer, max_length_px: float, is_on_horizon: bool, rng: np.random.Generator
) -> ForegroundLayer:
    """Return `layer` with a random length, aspect ratio and horizontal flip."""
    height, width = layer.alpha.shape[:2]
    log_length_range = np.log(np.minimum(_PASTED_LENGTH_RANGE_PX, max_length_px))
    length_px = np.exp(np.interp(rng.random() ** 1.2, (0, 1), log_length_range))
    scale = min(length_px / max(width, height), 1)
    stretch_x = 1.0
    stretch_y = rng.uniform(0.7, 1)
    if rng.random() < _END_ON_PROBABILITY:  # A ship that points at the camera is foreshortened.
        stretch_x = rng.uniform(0.25, 0.6)
        stretch_y = 1
    elif is_on_horizon:  # The horizon hides the hull of a distant ship.
        stretch_y = rng.uniform(0.35, 1)
    new_width, new_height = (max(round(side * scale), 3) for side in (width * stretch_x, height * stretch_y))
    return layer.resize(new_width, new_height, is_mirrored=rng.random() < 0.5)
