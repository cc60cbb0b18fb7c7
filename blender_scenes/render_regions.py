"""Bounds on the pixels that a ship can change, by its own projection, reflection, wake and shadow."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from blender_scenes.camera import Camera
from blender_scenes.environment.illumination import OCCLUSION_DISTANCE_M
from blender_scenes.environment.sea import ReflectionLimits
from blender_scenes.ship_bounds import compute_box_corners

_MARGIN_PX = 0.25  # A pixel's wave normal is computed for its center, not for each sample.
_RENDER_OVERHEAD_PX = 320  # Starting a render takes as long as rendering this many pixels.
_STRIP_COUNT = 24
_MAX_BAND_PIXEL_COUNT = 2**17  # Rendering takes 200 bytes per pixel.


class Region(NamedTuple):
    """The pixels with left <= x < right and top <= y < bottom."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """The row and column slices that index this region in an image."""
        return slice(self.top, self.bottom), slice(self.left, self.right)


def split_into_bands(region: Region) -> list[Region]:
    """Split `region` into horizontal bands, which limits the memory that one render uses."""
    row_count = max(_MAX_BAND_PIXEL_COUNT // (region.right - region.left), 1)
    tops = range(region.top, region.bottom, row_count)
    return [region._replace(top=top, bottom=min(top + row_count, region.bottom)) for top in tops]


def compute_horizon_boxes(camera: Camera) -> np.ndarray:
    """Return (N, 4) xyxy boxes that contain the horizon and the steep haze gradient on each side of it."""
    x = np.linspace(0, camera.width_px, _STRIP_COUNT + 1).round()
    y = camera.compute_horizon_y(x)
    top = np.clip(np.floor(np.minimum(y[:-1], y[1:]) - 2), 0, camera.height_px)
    bottom = np.clip(np.ceil(np.maximum(y[:-1], y[1:]) + 2), 0, camera.height_px)
    boxes_xyxy = np.stack([x[:-1], top, x[1:], bottom], axis=1).astype(int)
    return boxes_xyxy[(bottom > top) & (x[1:] > x[:-1])]


def add_reflection_bounds(corners: np.ndarray, camera: Camera, limits: ReflectionLimits) -> np.ndarray:
    """Extend (N, K, 3) world box corners to (N, 5K, 3) points that also bound their reflections."""
    x = corners[..., 0]
    y = corners[..., 1]
    z = np.maximum(corners[..., 2], 0)
    distance = np.maximum(np.hypot(x, y), 1e-6)
    # The lowest ray from water at distance d has the gradient gain * height / d + min_gradient. Solve the
    # quadratic for the d, as a fraction of the corner's distance, at which that ray reaches the corner.
    scaled_height = limits.gradient_gain * camera.height_m
    linear_term = z + scaled_height - limits.min_gradient * distance
    discriminant = linear_term**2 + 4 * limits.min_gradient * scaled_height * distance
    nearest_fraction = 2 * scaled_height / (linear_term + np.sqrt(discriminant))
    max_drift = limits.max_drift * z.max(axis=1, keepdims=True) / distance
    points = [np.stack([x, y, z], axis=-1)]
    for drift in (max_drift, -max_drift):
        base = np.stack([x + drift * y, y - drift * x, 0 * z], axis=-1)
        points += [base, base * nearest_fraction[..., None]]
    return np.concatenate(points, axis=1)


def compute_shadow_bounds(corners: np.ndarray, sun_direction: np.ndarray) -> np.ndarray:
    """Return (N, M, 3) points that bound where each of (N, K, 3) boxes occludes the sun or ambient light."""
    min_xyz = corners.min(axis=1, keepdims=True) - OCCLUSION_DISTANCE_M
    max_xyz = corners.max(axis=1, keepdims=True) + OCCLUSION_DISTANCE_M
    points = [compute_box_corners(min_xyz, max_xyz), corners]
    if sun_direction[2] > 0:
        points.append(corners - sun_direction * np.maximum(corners[..., 2:], 0) / sun_direction[2])
    return np.maximum(np.concatenate(points, axis=1), (-np.inf, -np.inf, 0))


def project_to_boxes(points: np.ndarray, camera: Camera) -> np.ndarray:
    """Return the (M, 4) xyxy pixel bounds of (N, K, 3) convex point sets, omitting those out of view."""
    pixels, is_in_front = camera.project_points(points)
    size_wh = (camera.width_px, camera.height_px)
    min_xy = pixels.min(axis=1)
    max_xy = pixels.max(axis=1)
    crosses_near_plane = ~is_in_front.all(axis=1)
    min_xy[crosses_near_plane] = 0
    max_xy[crosses_near_plane] = size_wh
    min_xy = np.clip(np.floor(min_xy - _MARGIN_PX), 0, size_wh)
    max_xy = np.clip(np.ceil(max_xy + _MARGIN_PX), 0, size_wh)
    return np.hstack([min_xy, max_xy]).astype(int)[is_in_front.any(axis=1) & (max_xy > min_xy).all(axis=1)]


def shrink_boxes_to_mask(boxes_xyxy: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Shrink each of (N, 4) boxes to the nonzero pixels of a uint8 mask in it, omitting empty boxes."""
    shrunk_boxes = []
    for left, top, right, bottom in boxes_xyxy:
        x, y, width, height = cv2.boundingRect(mask[top:bottom, left:right])
        if width:
            shrunk_boxes.append((left + x, top + y, left + x + width, top + y + height))
    return np.array(shrunk_boxes, int).reshape(-1, 4)


def compute_min_cost_cover(box_arrays: Sequence[np.ndarray]) -> list[Region]:
    """Return disjoint regions that cover all boxes, at the minimum cost in pixels and render calls.

    Args:
        box_arrays: Arrays of (N, 4) xyxy boxes.
    """
    if not any(map(len, box_arrays)):
        return []
    strips = _cover_with_strips(np.concatenate(box_arrays))
    # Dynamic programming: entry n is the cost and the regions of the best cover of the first n strips.
    best_covers: list[tuple[int, list[Region]]] = [(0, [])]
    for strip_count, last_strip in enumerate(strips, 1):
        top = last_strip.top
        bottom = last_strip.bottom
        candidates = []
        for start in reversed(range(strip_count)):
            top = min(top, strips[start].top)
            bottom = max(bottom, strips[start].bottom)
            pixel_count = (last_strip.right - strips[start].left) * (bottom - top)
            candidates.append((best_covers[start][0] + pixel_count + _RENDER_OVERHEAD_PX, start, top, bottom))
        cost, start, top, bottom = min(candidates)
        last_region = Region(strips[start].left, top, last_strip.right, bottom)
        best_covers.append((cost, [*best_covers[start][1], last_region]))
    return best_covers[-1][1]


def _cover_with_strips(boxes_xyxy: np.ndarray) -> list[Region]:
    """Cover (N, 4) boxes with vertical strips, from left to right, each cropped to the boxes in it."""
    left, top, right, bottom = boxes_xyxy.T
    edges = np.unique(np.linspace(left.min(), right.max(), _STRIP_COUNT + 1).round().astype(int))
    overlaps = (left < edges[1:, None]) & (right > edges[:-1, None])
    tops = np.where(overlaps, top, bottom.max()).min(axis=1)
    bottoms = np.where(overlaps, bottom, 0).max(axis=1)
    strips = map(Region, edges[:-1].tolist(), tops.tolist(), edges[1:].tolist(), bottoms.tolist())
    return [strip for strip in strips if strip.bottom]
