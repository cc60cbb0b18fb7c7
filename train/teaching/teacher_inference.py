"""Generating the pseudo-labels of one real frame. Uncertain pixels are excluded from the loss."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from adapt.overlaps import find_overlapping_boxes
from synthgen.dataset.records import IGNORE_INDEX, NOT_SHIP, SHIP_SCORE_THRESHOLD, Annotation
from synthgen.dataset.rle import BoxMask, find_connected_components
from synthgen.media.image_ops import dilate_box_mask, dilate_mask, erode_mask, resize_image
from train import boxes
from train.inference.level_outputs import get_box_window
from train.model_config import SHIP
from train.teaching.region_proposals import (
    ZOOM_PATCH_COUNT,
    ZOOM_SIZE_WH,
    compute_zoom_window,
    propose_salient_regions,
)
from train.teaching.teacher import TEACHER_CLASSES, Teacher
from train.teaching.teacher_training import MIN_CLASSIFIED_LENGTH_PX

_SKY, _SEA, _LAND, _SHIP = range(len(TEACHER_CLASSES))
_PATCHES_BY_PIXELS = {65_000: 320, 200_000: 576, 1_000_000: 576, 2_000_000: 1000}
_SMALL_PATCHES = 4
_MAX_PROPOSALS_PER_MEGAPIXEL = 3
_MAX_SMALL_SHIPS = 3
_UNCERTAIN_SHIP_THRESHOLD = 0.15
_CONFIDENT_SHIP_THRESHOLD = 0.8
_MASK_THRESHOLD = 0.35  # Below 0.5, because a patch that holds a mast or a crane is mostly sky.
_LAND_WEIGHT = 1.5  # Likewise for trees and poles.
_BACKGROUND_THRESHOLD = 0.65
_LAND_THRESHOLD = 0.75
_CLASS_THRESHOLD = 0.5
_MIN_SHIP_AREA_PX = 12
_LOW_CONFIDENCE_FACTOR = 0.9 * SHIP_SCORE_THRESHOLD


def generate_pseudo_labels(
    teacher: Teacher, image: np.ndarray, classes: list[str], ship_free: bool = False
) -> tuple[np.ndarray, list[Annotation]]:
    """Return the semantic mask of `image`, whose values index `classes`, and its ships.

    Uncertain ships have a score below 0.5. With `ship_free`, only the background is labelled.
    """
    pixels = image[..., 0].size
    patch_count = int(np.interp(pixels, list(_PATCHES_BY_PIXELS), list(_PATCHES_BY_PIXELS.values())))
    patch_px = (pixels / patch_count) ** 0.5
    probabilities = teacher.predict_semantic_probabilities(image, patch_count)
    semantic = _classify_background(probabilities, patch_px, classes)
    if ship_free:
        return semantic, []
    ship_probabilities = _refine_ship_probabilities(teacher, image, probabilities, patch_px)
    is_uncertain = (ship_probabilities > _UNCERTAIN_SHIP_THRESHOLD) & (ship_probabilities <= _MASK_THRESHOLD)
    semantic[_remove_thin_regions(is_uncertain, patch_px)] = IGNORE_INDEX
    ships = []
    is_assigned = np.zeros(semantic.shape, bool)
    for mask, score in _extract_scored_masks(ship_probabilities, patch_px):
        name = SHIP
        box = boxes.convert_xywh_to_xyxy(mask.bbox_xywh)[0]
        if score < SHIP_SCORE_THRESHOLD:
            dilated = dilate_box_mask(mask, 4)
            semantic[dilated.window][dilated.pixels & ~is_assigned[dilated.window]] = IGNORE_INDEX
        else:
            if boxes.compute_sizes(box).max() >= MIN_CLASSIFIED_LENGTH_PX:
                types = teacher.predict_class_probabilities(image, box)
                name = (
                    teacher.types[types.argmax()]
                    if types.max() > max(_CLASS_THRESHOLD, types.min())
                    else SHIP
                )
            mask.fill(semantic, classes.index(name))
            mask.fill(is_assigned, True)
        ships.append(Annotation.from_rle(name, mask.to_rle(), score=round(score, 3)))
    return semantic, ships


def _classify_background(probabilities: np.ndarray, patch_px: float, classes: list[str]) -> np.ndarray:
    sky, sea, land, _ = cv2.split(probabilities)
    land = _LAND_WEIGHT * land
    semantic = np.where(land > np.maximum(sky, sea), _LAND, sea > sky).astype(np.uint8)
    min_fraction = np.where(semantic == _LAND, np.float32(_LAND_THRESHOLD), np.float32(_BACKGROUND_THRESHOLD))
    is_uncertain = np.maximum(np.maximum(sky, sea), land) < min_fraction * (sky + sea + land)
    semantic[_remove_thin_regions(is_uncertain, patch_px)] = classes.index(NOT_SHIP)
    return semantic


def _remove_thin_regions(region: np.ndarray, patch_px: float) -> np.ndarray:
    """Apply a morphological opening to `region`, with a radius of a quarter of a patch."""
    # Every class boundary is uncertain, but there the most probable class trains better than no label.
    radius_px = max(round(patch_px / 4), 1)
    return dilate_mask(erode_mask(region, radius_px), radius_px)


def _refine_ship_probabilities(
    teacher: Teacher, image: np.ndarray, probabilities: np.ndarray, patch_px: float
) -> np.ndarray:
    """Return (H, W) ship probabilities. Small ships and salient regions on water are predicted upscaled."""
    ship = probabilities[..., _SHIP].copy()
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(
        (ship > _UNCERTAIN_SHIP_THRESHOLD).view(np.uint8)
    )
    is_small = statistics[:, 2:4].max(axis=1) < _SMALL_PATCHES * patch_px
    is_small[0] = False
    large = dilate_mask((labels > 0) & ~is_small[labels], round(patch_px / 2))
    water = dilate_mask(probabilities[..., _SEA] > 0.5, round(patch_px / 2)) & ~large
    is_on_water = np.bincount(labels[water & (ship > _MASK_THRESHOLD)], minlength=len(statistics)) > 0
    small = statistics[is_small & is_on_water]
    max_proposal_count = max(round(_MAX_PROPOSALS_PER_MEGAPIXEL * ship.size / 1e6), 1)
    proposals = (
        *boxes.convert_xywh_to_xyxy(small[np.argsort(-small[:, 4], kind="stable")[:_MAX_SMALL_SHIPS], :4]),
        *propose_salient_regions(image, water, max_proposal_count),
    )
    is_refined = large.copy()
    for proposal in proposals:
        if not is_refined[get_box_window(proposal, ship.shape)].all():
            window, zoomed = _predict_zoomed_region(teacher, image, proposal)
            np.copyto(ship[window], zoomed, where=~is_refined[window])
            is_refined[window] |= dilate_mask(zoomed > _UNCERTAIN_SHIP_THRESHOLD, 4)
    return ship


def _predict_zoomed_region(
    teacher: Teacher, image: np.ndarray, proposal: np.ndarray
) -> tuple[tuple[slice, ...], np.ndarray]:
    """Return a window around `proposal` and its ship probabilities. Retry once if the scale was wrong."""
    for _ in range(2):
        origin_xy, window_wh = compute_zoom_window(proposal, image.shape[1::-1])
        window = get_box_window(np.concatenate([origin_xy, origin_xy + window_wh]), image.shape)
        zoomed = teacher.predict_semantic_probabilities(
            resize_image(image[window], *ZOOM_SIZE_WH), ZOOM_PATCH_COUNT
        )[..., _SHIP]
        zoomed = resize_image(zoomed, *window_wh.tolist()).clip(0, 1)
        bbox_xywh = cv2.boundingRect((zoomed > _MASK_THRESHOLD).view(np.uint8))
        detected_xyxy = boxes.convert_xywh_to_xyxy(bbox_xywh)[0] + np.tile(origin_xy, 2)
        required_wh = compute_zoom_window(detected_xyxy, image.shape[1::-1])[1]
        if not boxes.compute_areas(detected_xyxy) or 0.65 < required_wh[0] / window_wh[0] < 1.5:
            break
        proposal = detected_xyxy
    return window, zoomed


def _extract_scored_masks(probabilities: np.ndarray, patch_px: float) -> Iterator[tuple[BoxMask, float]]:
    """Yield each component's mask and score, largest first.

    A component within half a patch of a larger one's box may be that ship's mast, and gets a low score.
    """
    components = sorted(
        find_connected_components(probabilities > _MASK_THRESHOLD), key=lambda mask: -mask.area
    )
    boxes_xywh = np.array([mask.bbox_xywh for mask in components], float).reshape(-1, 4)
    padded_xywh = boxes_xywh + np.array([-0.5, -0.5, 1, 1]) * patch_px
    neighbors = find_overlapping_boxes(boxes_xywh, padded_xywh)
    for index, component in enumerate(components):
        mask = replace(component, pixels=ndimage.binary_fill_holes(component.pixels))
        score = float(np.percentile(probabilities[mask.window][mask.pixels], 70))
        larger_xyxy = boxes.convert_xywh_to_xyxy(
            padded_xywh[[other for other in neighbors[index] if other < index]]
        )
        is_part = boxes.compute_pairwise_intersection(
            boxes.convert_xywh_to_xyxy(mask.bbox_xywh), larger_xyxy
        ).any()
        is_confident = (
            score > _CONFIDENT_SHIP_THRESHOLD and component.area >= _MIN_SHIP_AREA_PX and not is_part
        )
        yield mask, score if is_confident else score * _LOW_CONFIDENCE_FACTOR
