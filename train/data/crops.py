"""Training crops: windows of a frame of any size, resized to the network's input size."""

from dataclasses import replace

import cv2
import numpy as np

from adapt.sample import Sample
from synthgen.dataset.mask_resizing import MaskResizer
from synthgen.dataset.rle import BoxMask, Window
from synthgen.media.image_ops import resize_image
from train.recipe import MAX_ZOOM, SIDE_MULTIPLE_PX, DataRecipe

_CLOSE_UP_FILL_RANGE = (0.35, 1.05)
"""The fraction of the crop's width or height that a ship spans in a close-up."""
_SHIP_CROP_PROBABILITY = 0.7
_WATER_CROP_PROBABILITY = 0.75


def compute_crop_sizes(recipe: DataRecipe) -> list[tuple[int, int]]:
    """Return the (width, height) of the crops of successive batches.

    Each has the fraction `recipe.view_share` of the network's input pixels. The shapes range from the full
    input width to the full input height.
    """
    heights = np.linspace(recipe.view_share * recipe.height, recipe.height, 3)
    widths = recipe.view_share * recipe.width * recipe.height / heights
    multiples = np.rint(np.column_stack([widths, heights]) / SIDE_MULTIPLE_PX).astype(int)
    sizes_wh = np.maximum(multiples, 2) * SIDE_MULTIPLE_PX
    return [(width, height) for width, height in sizes_wh[[0, 1, 1, 2, 2]].tolist()]


def sample_random_crop(
    sample: Sample, recipe: DataRecipe, output_size_wh: tuple[int, int], rng: np.random.Generator
) -> Sample:
    """Return a close-up of one ship, or a crop at a scale between the whole frame and full resolution."""
    output_wh = np.array(output_size_wh)
    image_wh = np.array(sample.image.shape[1::-1])
    stretch_xy = np.array([1, recipe.most_stretch ** rng.random() if rng.random() < 0.5 else 1])
    min_scale = (output_wh / image_wh).max()
    scale = min_scale * max(1 / min_scale, 1) ** rng.random()
    offset_fractions = rng.random(2)

    bboxes_xywh = np.array([instance.box for instance in sample.instances if not instance.iscrowd], float)
    ship_xywh = None
    if len(bboxes_xywh) and rng.random() < recipe.close_up_share:
        # Weighted by width, since large ships lose the least from upscaling.
        ship_xywh = rng.choice(bboxes_xywh, p=bboxes_xywh[:, 2] / bboxes_xywh[:, 2].sum())
        close_up_scale = rng.uniform(*_CLOSE_UP_FILL_RANGE) * (output_wh / (ship_xywh[2:] * stretch_xy)).min()
        scale = np.clip(close_up_scale, min_scale, max(min_scale, MAX_ZOOM))
    elif len(bboxes_xywh) and rng.random() < _SHIP_CROP_PROBABILITY:
        ship_xywh = rng.choice(bboxes_xywh)

    window_wh = np.minimum(np.rint(output_wh / (scale * stretch_xy)), image_wh).astype(int).clip(1)
    if ship_xywh is None:
        origin_xy = offset_fractions * (image_wh - window_wh)
    else:
        origin_xy = ship_xywh[:2] - offset_fractions * (window_wh - ship_xywh[2:])
    origin_xy = np.clip(origin_xy, 0, image_wh - window_wh).astype(int)
    return crop_and_resize(sample, origin_xy, window_wh, output_size_wh)


def sample_distant_crop(
    sample: Sample, water_mask: np.ndarray, output_size_wh: tuple[int, int], rng: np.random.Generator
) -> Sample:
    """Return a crop at nearly full resolution, for training on distant ships.

    It is near the upper edge of the (H, W) `water_mask`, or on any water, or anywhere in the frame, where it
    supplies hard negatives.
    """
    output_wh = np.array(output_size_wh)
    image_wh = np.array(water_mask.shape[::-1])
    downscale_factor = min(rng.uniform(1, 1.5), *(image_wh / output_wh))
    window_wh = np.rint(output_wh * downscale_factor).astype(int).clip(1, image_wh)
    center_xy = rng.random(2) * image_wh
    position_draw = rng.random()
    water_rows = np.flatnonzero(water_mask[:, int(center_xy[0])])
    if len(water_rows) and position_draw < _WATER_CROP_PROBABILITY:
        is_at_upper_edge = position_draw < _WATER_CROP_PROBABILITY / 2
        center_xy[1] = water_rows[0] if is_at_upper_edge else rng.choice(water_rows)
    origin_xy = np.clip(center_xy - window_wh * rng.uniform(0.2, 0.7, 2), 0, image_wh - window_wh).astype(int)
    window = _get_crop_window(origin_xy, window_wh)
    # A crop that holds under a third of a ship is not a valid positive example, so that ship is ignored.
    instances = tuple(
        replace(instance, iscrowd=True)
        if 3 * _count_pixels_within(instance.box_mask, window) < instance.box_mask.area
        else instance
        for instance in sample.instances
    )
    return crop_and_resize(replace(sample, instances=instances), origin_xy, window_wh, output_size_wh)


def crop_and_resize(
    sample: Sample, origin_xy: np.ndarray, window_wh: np.ndarray, output_size_wh: tuple[int, int]
) -> Sample:
    """Crop the image and labels of `sample` to a window, and resize them to `output_size_wh`.

    Args:
        sample: The frame to crop. A ship that keeps no pixel after resizing becomes an ignore region.
        origin_xy: The window's top left corner, in integer pixels.
        window_wh: The window's width and height, in integer pixels.
        output_size_wh: The width and height of the result.
    """
    if tuple(window_wh) == output_size_wh == sample.image.shape[1::-1]:
        return sample
    window = _get_crop_window(origin_xy, window_wh)
    resizer = MaskResizer(window_wh[::-1].tolist(), output_size_wh[::-1], origin_xy.tolist())
    instances = []
    subpixel_instances = []
    for instance in sample.instances:
        if not instance.box_mask.intersects_window(window):
            continue
        mask = resizer.resize_nearest(instance.box_mask)
        if mask.is_empty:
            mask = resizer.resize_by_coverage(instance.box_mask)
            subpixel_instances.append(replace(instance, box_mask=mask))
        else:
            instances.append(replace(instance, box_mask=mask))
    semantic = sample.semantic
    if semantic is not None:
        semantic = cv2.resize(semantic[window], output_size_wh, interpolation=cv2.INTER_NEAREST_EXACT)
    image = resize_image(sample.image[window], *output_size_wh)
    crop = replace(sample, image=image, semantic=semantic, instances=tuple(instances))
    return crop.add_subpixel_instances(subpixel_instances).remove_viewpoint()


def _get_crop_window(origin_xy: np.ndarray, size_wh: np.ndarray) -> Window:
    left, top = origin_xy.tolist()
    width, height = size_wh.tolist()
    return slice(top, top + height), slice(left, left + width)


def _count_pixels_within(mask: BoxMask, window: Window) -> int:
    rows, columns = window
    shape = rows.stop - rows.start, columns.stop - columns.start
    return mask.translate(-columns.start, -rows.start, shape).area
