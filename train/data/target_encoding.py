"""Training targets for each pixel and each anchor. What the labels do not determine has no loss."""

from collections.abc import Sequence

import cv2
import numpy as np

from adapt.sample import Instance, Sample
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.classes import NON_SHIP_CLASSES
from synthgen.dataset.records import NOT_SHIP, OBSTACLE
from synthgen.utils.config import normalize_key
from train import boxes
from train.model_config import SHIP, ModelConfig

CANDIDATE_LABEL_BITS = {"sky": 1, "sea": 2, "land": 4, SHIP: 8, NOT_SHIP: 1 | 2 | 4, OBSTACLE: 4 | 8}
"""A pixel's label is the bit set of the classes that it may have."""
ALL_CLASSES = 15
UNKNOWN = -1
"""The class id of a ship of unknown type, and the label of an ignored anchor."""

_POSITIVE_IOU = 0.5
_NEGATIVE_IOU = 0.4
_MIN_ANCHORS_PER_SHIP = 3
_SMALL_SHIP_PX = 48


def encode_targets(
    sample: Sample, semantic_classes: Sequence[str], model_config: ModelConfig
) -> dict[str, np.ndarray]:
    """Return the targets of the heads that `model_config` has.

    For the detector, with A anchors: `anchor_labels` (A,) of 1, 0 or UNKNOWN, `anchor_offsets` (A, 4) and
    `anchor_types` (A,) class ids. For the segmenter, each (H, W): `candidate_label_mask` (bit sets),
    `pixel_types` (class ids) and `pixel_weights`.

    Args:
        sample: One training crop.
        semantic_classes: The class name of each value in `sample.semantic`.
        model_config: Gives the heads and the ship classes.
    """
    recipe = model_config.recipe
    ids_by_name = get_class_ids(map(normalize_key, model_config.types))
    ships = [ship for ship in sample.instances if not (ship.iscrowd or ship.box_mask.is_empty)]
    class_ids = np.array([ids_by_name.get(normalize_key(ship.category), UNKNOWN) for ship in ships], np.int16)
    boxes_xyxy = boxes.convert_xywh_to_xyxy([ship.box for ship in ships]).astype(np.float32)
    candidate_labels = _encode_background_labels(sample, semantic_classes)
    targets: dict[str, np.ndarray] = {}
    if recipe.network.detector:
        # A detection is not an error where there may be a ship that has no box.
        ignore_mask = candidate_labels & CANDIDATE_LABEL_BITS[SHIP] > 0
        for ship in ships:
            ship.box_mask.fill(ignore_mask, False)
        targets |= _encode_anchor_targets(boxes_xyxy, class_ids, ignore_mask)
    if recipe.network.segmenter != "off":
        targets |= _encode_pixel_targets(candidate_labels, ships, class_ids)
        targets["pixel_weights"] = _compute_pixel_weights(
            candidate_labels.shape, boxes_xyxy, recipe.loss.small_ship_weight
        )
    return targets


def _encode_background_labels(sample: Sample, semantic_classes: Sequence[str]) -> np.ndarray:
    """Return the (H, W) candidate labels from the semantic mask and the ignore regions, without the ships."""
    if sample.semantic is None:
        bits = CANDIDATE_LABEL_BITS[NOT_SHIP] if sample.details.get("ships_labelled", True) else ALL_CLASSES
        candidate_labels = np.full(sample.image.shape[:2], bits, np.uint8)
    else:
        lookup = np.full(256, ALL_CLASSES, np.uint8)
        # In pseudo-labels only the annotations mark ships, so that deleting one also corrects the mask.
        ship_bits = CANDIDATE_LABEL_BITS[NOT_SHIP if sample.details.get("model_labelled") else SHIP]
        for class_id, name in enumerate(semantic_classes):
            lookup[class_id] = CANDIDATE_LABEL_BITS[name] if name in NON_SHIP_CLASSES else ship_bits
        candidate_labels = cv2.LUT(sample.semantic, lookup)
    for instance in sample.instances:
        if instance.iscrowd:
            instance.box_mask.fill(candidate_labels, ALL_CLASSES)
    return candidate_labels


def _encode_pixel_targets(
    background_labels: np.ndarray, ships: list[Instance], class_ids: np.ndarray
) -> dict[str, np.ndarray]:
    candidate_labels = background_labels.copy()
    pixel_class_ids = np.full(candidate_labels.shape, UNKNOWN, np.int16)
    # Box-only ships come first, so that a mask overwrites a box.
    for ship, class_id in sorted(zip(ships, class_ids, strict=True), key=lambda pair: not pair[0].box_only):
        mask = ship.box_mask
        if ship.box_only:
            candidate_labels[mask.window][mask.pixels] |= CANDIDATE_LABEL_BITS[SHIP]
        else:
            mask.fill(candidate_labels, CANDIDATE_LABEL_BITS[SHIP])
            mask.fill(pixel_class_ids, class_id)
    return {"candidate_label_mask": candidate_labels, "pixel_types": pixel_class_ids}


def _compute_pixel_weights(shape: tuple[int, ...], boxes_xyxy: np.ndarray, max_weight: int) -> np.ndarray:
    """Return loss weights from 1 to `max_weight`, which are higher in the boxes of small ships."""
    weights = np.ones(shape, np.uint8)
    for box_xyxy in boxes_xyxy:
        # The margin has the same weight. Otherwise the loss would favor masks that are too large.
        left, top, right, bottom = (box_xyxy + np.array([-4, -4, 4, 4])).clip(0).astype(int)
        side_px = float(boxes.compute_areas(box_xyxy)) ** 0.5
        window = weights[top:bottom, left:right]
        np.maximum(window, min(round(_SMALL_SHIP_PX / side_px), max_weight), out=window)
    return weights


def _encode_anchor_targets(
    boxes_xyxy: np.ndarray, class_ids: np.ndarray, ignore_mask: np.ndarray
) -> dict[str, np.ndarray]:
    anchors = boxes.anchors(*ignore_mask.shape)
    labels = np.zeros(len(anchors), np.int8)
    anchor_class_ids = np.full(len(anchors), UNKNOWN, np.int16)
    offsets = np.zeros((len(anchors), 4), np.float32)
    if ignore_mask.any():
        labels[_find_ignored_anchors(anchors, ignore_mask)] = UNKNOWN
    if len(boxes_xyxy):
        matched_indices = np.zeros(len(anchors), int)
        best_ious = np.zeros(len(anchors), np.float32)
        nearest_anchor_indices = []
        for ship_index, box_xyxy in enumerate(boxes_xyxy):
            indices = boxes.find_anchors_near(box_xyxy, *ignore_mask.shape)
            nearby_anchors = anchors.T.take(indices, axis=1).T
            ious = boxes.compute_pairwise_iou(box_xyxy[None], nearby_anchors)[0]
            is_better = ious > best_ious[indices]
            matched_indices[indices[is_better]] = ship_index
            best_ious[indices[is_better]] = ious[is_better]
            nearest_anchor_indices.append(indices[_find_nearest_anchors(box_xyxy, nearby_anchors, ious)])
        labels[best_ious >= _NEGATIVE_IOU] = UNKNOWN
        labels[best_ious >= _POSITIVE_IOU] = 1
        for ship_index in np.argsort(-boxes.compute_areas(boxes_xyxy)):
            labels[nearest_anchor_indices[ship_index]] = 1
            matched_indices[nearest_anchor_indices[ship_index]] = ship_index
        positive_indices = np.flatnonzero(labels == 1)
        ship_indices = matched_indices[positive_indices]
        offsets[positive_indices] = boxes.encode_offsets(boxes_xyxy[ship_indices], anchors[positive_indices])
        anchor_class_ids[positive_indices] = class_ids[ship_indices]
    return {"anchor_labels": labels, "anchor_offsets": offsets, "anchor_types": anchor_class_ids}


def _find_nearest_anchors(box_xyxy: np.ndarray, anchors: np.ndarray, ious: np.ndarray) -> np.ndarray:
    """Return the indices of the anchors that are positive for `box_xyxy` even below _POSITIVE_IOU."""
    # A very small box has the same IoU with all equal anchors that contain it, so distance breaks the tie.
    indices = np.flatnonzero(ious >= 0.7 * ious.max())
    distances = np.abs(boxes.encode_offsets(box_xyxy[None], anchors[indices])[:, :2]).sum(axis=1)
    return indices[np.argsort(distances - 4 * ious[indices], kind="stable")[:_MIN_ANCHORS_PER_SHIP]]


def _find_ignored_anchors(anchors: np.ndarray, ignore_mask: np.ndarray) -> np.ndarray:
    """Return an (A,) mask of the anchors whose center, or over a third of whose area, is in `ignore_mask`."""
    height, width = ignore_mask.shape
    integral = cv2.integral(ignore_mask.view(np.uint8))
    left, top, right, bottom = (
        side.clip(0, limit).astype(int) for side, limit in zip(anchors.T, (width, height) * 2, strict=True)
    )
    ignored_areas = (
        integral[bottom, right] - integral[top, right] - integral[bottom, left] + integral[top, left]
    )
    center_y = ((top + bottom) // 2).clip(0, height - 1)
    center_x = ((left + right) // 2).clip(0, width - 1)
    return ignore_mask[center_y, center_x] | (3 * ignored_areas > boxes.compute_areas(anchors))
