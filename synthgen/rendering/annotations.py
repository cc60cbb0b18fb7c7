"""The annotations and the semantic mask of a rendered scene."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import shapely

from blender_scenes.render_types import RenderResult
from blender_scenes.scene import Scene, ShipInstance
from blender_scenes.ship_assets import get_ship_bounds
from blender_scenes.ship_bounds import ShipPose, compute_ship_pose
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.records import IGNORE_INDEX, Annotation
from synthgen.dataset.visibility import is_instance_visible
from synthgen.media.image_ops import dilate_mask
from synthgen.rendering.instance_masks import (
    HALF_COVERAGE,
    connect_components,
    find_thin_ridges,
    remove_small_components,
)

_SILHOUETTE_GRID_SIZE = 20


def annotate_frame(
    scene: Scene, result: RenderResult, semantic_classes: Sequence[str]
) -> tuple[list[Annotation], np.ndarray]:
    """Return the annotations, and the (H, W) mask of indices into `semantic_classes`.

    A ship with too little contrast to be scored becomes an ignore region.
    """
    class_ids = get_class_ids(semantic_classes)
    semantic_mask = result.background_class_ids.copy()
    annotations = []
    for ship, mask, is_visible in _iterate_instance_masks(scene, result):
        semantic_mask[mask] = class_ids[ship.asset.type] if is_visible else IGNORE_INDEX
        attributes = {**_get_ship_attributes(ship), **_estimate_occlusion_and_truncation(scene, ship, result)}
        annotations.append(
            Annotation.from_mask(ship.asset.type, mask, iscrowd=not is_visible, attributes=attributes)
        )
    return annotations, semantic_mask


def _iterate_instance_masks(
    scene: Scene, result: RenderResult
) -> Iterator[tuple[ShipInstance, np.ndarray, bool]]:
    """Yield each ship that any sample hit, its (H, W) mask, and whether it is visible enough to be scored."""
    for ship_index, (ship, frame_coverage) in enumerate(zip(scene.ships, result.ship_coverage, strict=True)):
        left, top, width, height = cv2.boundingRect(frame_coverage)
        if not width:
            continue
        crop = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
        coverage = frame_coverage[crop]
        all_coverage = result.ship_coverage[:, *crop]
        total_coverage = all_coverage.sum(axis=0, dtype=np.int16)
        is_dominant = coverage > 0
        if len(all_coverage) > 1:
            is_dominant &= all_coverage.argmax(axis=0) == ship_index
        # An uncovered pixel may connect the ship's components, unless it is also adjacent to another ship.
        allowed_mask = is_dominant | ~dilate_mask(total_coverage > coverage, 1)
        crop_mask = is_dominant & ((total_coverage >= HALF_COVERAGE) | find_thin_ridges(coverage))
        crop_mask = remove_small_components(connect_components(crop_mask, coverage, allowed_mask))
        # The blurred edge of a nearer ship changes pixels too, so it is excluded from the visibility test.
        occluder_mask = dilate_mask(all_coverage[_find_occluder_indices(scene, ship)].any(axis=0), 1)
        is_visible = is_instance_visible(
            result.image[crop], result.background_image[crop], crop_mask & ~occluder_mask
        )
        if not is_visible:
            crop_mask = crop_mask | is_dominant
        if crop_mask.any():
            mask = np.zeros(frame_coverage.shape, bool, order="F")
            mask[crop] = crop_mask
            yield ship, mask, is_visible


def _find_occluder_indices(scene: Scene, ship: ShipInstance) -> list[int]:
    """Return the indices of the other ships that are not entirely farther than `ship`."""
    max_range_m = ship.range_m + ship.asset.length_m
    return [index for index, other in enumerate(scene.ships) if other != ship and other.range_m < max_range_m]


def _get_ship_attributes(ship: ShipInstance) -> dict[str, Any]:
    return {
        "model": ship.asset.name,
        "range_m": ship.range_m,
        "bearing_deg": ship.bearing_deg,
        "heading_deg": ship.heading_deg,
        "length_m": round(ship.asset.length_m, 3),
        "speed_kn": ship.asset.speed_kn,
        "roll_deg": ship.roll_deg,
        "pitch_deg": ship.pitch_deg,
    }


def _estimate_occlusion_and_truncation(
    scene: Scene, ship: ShipInstance, result: RenderResult
) -> dict[str, float]:
    """Estimate, from surface points, the fractions of the silhouette that are occluded and out of frame."""
    camera = scene.background.camera
    bounds = get_ship_bounds(ship.asset)
    pose = compute_ship_pose(ship, bounds)
    pixels, is_in_front = camera.project_points(pose.transform_points(bounds.surface_points))
    x, y = pixels[is_in_front].T
    if not len(x):
        return {"hidden_share": 0.0, "cut_off_share": 1.0}
    # Capping each grid cell's weight counts overlapping surfaces once, and rigging by its small area.
    cell_size_px = np.array([np.ptp(x), np.ptp(y)]) / _SILHOUETTE_GRID_SIZE + 1e-6
    cell_columns = ((x - x.min()) / cell_size_px[0]).astype(int)
    cell_rows = ((y - y.min()) / cell_size_px[1]).astype(int)
    cell_indices = cell_columns * _SILHOUETTE_GRID_SIZE + cell_rows
    point_area_px = bounds.area_per_point_m2 / 4 * (camera.focal_px / np.linalg.norm(pose.position)) ** 2
    weights = np.minimum(point_area_px, cell_size_px.prod() / np.bincount(cell_indices)[cell_indices])
    weights *= is_in_front.mean() / weights.sum()

    is_in_frame = (x >= 0) & (x < camera.width_px) & (y >= 0) & (y < camera.height_px)
    rows = y[is_in_frame].astype(int)
    columns = x[is_in_frame].astype(int)
    ship_coverage = result.ship_coverage[:, rows, columns]
    land_coverage = result.land_coverage[rows, columns] * _has_land_in_front(scene, ship, pose)
    occluder_coverage = ship_coverage[_find_occluder_indices(scene, ship)].sum(axis=0) + land_coverage
    is_occluded = (occluder_coverage >= HALF_COVERAGE) & (ship_coverage[scene.ships.index(ship)] == 0)
    return {
        "hidden_share": round(float(weights[is_in_frame][is_occluded].sum()), 2),
        "cut_off_share": round(max(1 - float(weights[is_in_frame].sum()), 0.0), 2),
    }


def _has_land_in_front(scene: Scene, ship: ShipInstance, pose: ShipPose) -> bool:
    outline = pose.transform_outline(get_ship_bounds(ship.asset).outline[::8])
    view_sector = shapely.linestrings([(0, 0), *outline]).convex_hull
    return any(view_sector.intersects(land.footprint_polygon) for land in scene.background.static_objects)
