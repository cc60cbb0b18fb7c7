"""Selection of the ships that can be pasted from a frame, and estimation of its horizon and waterlines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from adapt.background_analysis.horizon import Horizon, fit_upper_edge
from adapt.overlaps import find_overlapping_boxes
from adapt.sample import TRUNCATED_ATTRIBUTE, Instance, Sample
from blender_scenes.camera import Camera, compute_direction
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.dataset.rle import BoxMask, compute_enclosing_window, merge_masks
from synthgen.media.image_ops import dilate_box_mask, dilate_mask, resize_image

_MAX_OCCLUDED_FRACTION = 0.03
_OCCLUDER_MARGIN_PX = 2
_MIN_GRID_CELL_PX = 4
_MAX_WATERLINE_SLOPE = 0.25


@dataclass(frozen=True, eq=False)
class Cutout:
    """Touching ships and the union of their masks. They move together, since one may occlude another."""

    instances: tuple[Instance, ...]
    box_mask: BoxMask


def find_cutouts(sample: Sample, land_id: int) -> list[Cutout]:
    """Return the ships to paste: those with a confident mask that nothing but a pasted ship has cut."""
    ships = [
        ship
        for ship in sample.instances
        if _has_confident_mask(ship)
        and not _is_truncated(ship, sample)
        and not _is_occluded_from_below(ship, sample.semantic, land_id)
    ]
    return group_touching_ships(_remove_occluded_ships(ships))


def group_touching_ships(ships: Sequence[Instance]) -> list[Cutout]:
    """Group `ships` by the connected components of their masks, after a dilation by one pixel."""
    if not ships:
        return []
    masks = [ship.box_mask for ship in ships]
    window = compute_enclosing_window(masks, 1)
    rows, columns = window
    dilated = dilate_mask(merge_masks(masks, window), 1)
    _, labels = cv2.connectedComponents(dilated.view(np.uint8), connectivity=4)
    groups: dict[int, list[Instance]] = {}
    for ship, mask in zip(ships, masks, strict=True):
        label = labels[mask.top - rows.start, mask.left + mask.pixels[0].argmax() - columns.start]
        groups.setdefault(label, []).append(ship)
    return [Cutout(tuple(group), compute_union_mask(group)) for group in groups.values()]


def compute_union_mask(ships: Sequence[Instance | Cutout]) -> BoxMask:
    """Return the union of the masks of one or more `ships`."""
    masks = [ship.box_mask for ship in ships]
    window = compute_enclosing_window(masks)
    rows, columns = window
    return BoxMask(merge_masks(masks, window), columns.start, rows.start, masks[0].frame_shape)


def estimate_waterline(mask: BoxMask, horizon: Horizon) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that a ship's mask spans, and the y of the waterline in each.

    Where the mask's bottom edge rises gently, the hull is receding and that edge is the waterline. Where it
    rises steeply, the hull overhangs the water.
    """
    columns, bottom_rows = _find_bottom_edge(mask)
    horizon_y = horizon.compute_y(columns + 0.5)
    offsets = bottom_rows - horizon_y
    ramp = _MAX_WATERLINE_SLOPE * columns
    left_envelope = np.maximum.accumulate(offsets + ramp) - ramp
    right_envelope = np.maximum.accumulate((offsets - ramp)[::-1])[::-1] + ramp
    min_offset, max_offset = (min(fraction * offsets.max(), offsets.max() - 1) for fraction in (0.2, 0.6))
    envelope = np.maximum(left_envelope, right_envelope).clip(min_offset, max_offset)
    return columns, horizon_y + np.maximum(offsets, envelope)


def estimate_horizon(sample: Sample, cutouts: list[Cutout], sea_id: int | None) -> Horizon:
    """Return the sample's horizon: from its camera pose, or else its sea mask, or else its ships' masks."""
    height, width = sample.image.shape[:2]
    camera = sample.details.get("camera")
    if isinstance(camera, Mapping) and {"fov_deg", "height_m"} <= camera.keys():
        return _project_horizon(camera, width, height)
    if sample.semantic is not None and sea_id is not None:
        cell_px = max(round(width / 64), _MIN_GRID_CELL_PX)
        column_count, row_count = width // cell_px + 1, height // cell_px + 1
        sea_fraction = resize_image((sample.semantic == sea_id).astype(np.float32), column_count, row_count)
        if fit := fit_upper_edge(sea_fraction):
            horizon, _ = fit
            return horizon.scale_axes(width / column_count, height / row_count)
    masks = [cutout.box_mask for cutout in cutouts]
    rows_by_mask = [mask.top + np.flatnonzero(mask.pixels.any(axis=1)) for mask in masks]
    return Horizon(min((rows[-1] - 0.15 * len(rows) for rows in rows_by_mask), default=height / 2), 0)


def _project_horizon(camera: Mapping[str, Any], width: int, height: int) -> Horizon:
    pose = (camera.get(key, 0) for key in ("fov_deg", "height_m", "pitch_deg", "roll_deg"))
    distant_points = [1e9 * compute_direction(bearing_deg) for bearing_deg in (-1, 1)]
    (left_xy, right_xy), _ = Camera(width, height, *pose).project_points(distant_points)
    slope = (right_xy[1] - left_xy[1]) / (right_xy[0] - left_xy[0])
    return Horizon(left_xy[1] - slope * left_xy[0], slope)


def _has_confident_mask(ship: Instance) -> bool:
    has_mask = not (ship.box_only or ship.box_mask.is_empty)
    return has_mask and not ship.iscrowd and not ship.bare_annotation.is_low_confidence


def _is_truncated(ship: Instance, sample: Sample) -> bool:
    """Return whether augmentation has cut `ship` anywhere but at the frame's edge."""
    # Release 0.1 stored no attribute. In its frames a seam may cut any ship, and padding is IGNORE_INDEX.
    if ship.attributes.get(TRUNCATED_ATTRIBUTE, "mosaic_with" in sample.details):
        return True
    if "augmented" not in sample.details or sample.semantic is None:
        return False
    dilated = dilate_box_mask(ship.box_mask, 1)
    return bool((sample.semantic[dilated.window][dilated.pixels] == IGNORE_INDEX).any())


def _remove_occluded_ships(ships: list[Instance]) -> list[Instance]:
    """Remove each ship with more occluded area than the remaining ships in its box can account for."""
    occluded_fractions = [ship.bare_annotation.measure("hidden_share") or 0 for ship in ships]
    pending = [
        index for index, fraction in enumerate(occluded_fractions) if fraction > _MAX_OCCLUDED_FRACTION
    ]
    if not pending:
        return ships
    boxes_xywh = np.array([ship.box for ship in ships])
    padding = _OCCLUDER_MARGIN_PX * np.array([-1, -1, 2, 2])
    neighbors = find_overlapping_boxes(boxes_xywh + padding, boxes_xywh)
    removed: set[int] = set()
    while pending:
        index = pending.pop()
        fraction = occluded_fractions[index]
        if index in removed or fraction <= _MAX_OCCLUDED_FRACTION:
            continue
        mask = ships[index].box_mask
        window = mask.pad_window(_OCCLUDER_MARGIN_PX)
        occluders = [
            neighbor for neighbor in neighbors[index] if neighbor != index and neighbor not in removed
        ]
        occluder_area = sum(np.count_nonzero(ships[occluder].box_mask.crop(window)) for occluder in occluders)
        if occluder_area * (1 - fraction) < 0.8 * mask.area * fraction:
            removed.add(index)
            pending += occluders
    return [ship for index, ship in enumerate(ships) if index not in removed]


def _is_occluded_from_below(ship: Instance, semantic: np.ndarray | None, land_id: int) -> bool:
    """Return whether land or ignored pixels border much of the lower half of the mask's bottom edge."""
    if semantic is None:
        return False
    columns, bottom_rows = _find_bottom_edge(ship.box_mask)
    is_tested = (bottom_rows >= np.median(bottom_rows)) & (bottom_rows + 1 < len(semantic))
    class_ids = semantic[bottom_rows[is_tested] + 1, columns[is_tested]]
    return np.count_nonzero((class_ids == land_id) | (class_ids == IGNORE_INDEX)) > 0.3 * len(class_ids)


def _find_bottom_edge(mask: BoxMask) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that `mask` spans, and the first row below it in each."""
    columns = np.flatnonzero(mask.pixels.any(axis=0))
    return mask.left + columns, mask.window[0].stop - mask.pixels[::-1, columns].argmax(axis=0)
