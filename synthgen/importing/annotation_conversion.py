"""Validation of raw annotations against their image size, and conversion to `Annotation`."""

import json
from dataclasses import replace

import numpy as np
from pycocotools import mask as coco_mask

from synthgen.dataset.polygons import parse_rle, rasterize_polygons
from synthgen.dataset.records import Annotation
from synthgen.importing.diagnostics import ImportDiagnostics
from synthgen.importing.raw_labels import COORDINATE_DECIMALS, RawAnnotation, compute_bbox_xywh

_TOLERANCE_PX = 2
_RELATIVE_TOLERANCE = 0.1
_MIN_INSIDE_FRACTION = 0.25


def convert_annotation(
    raw: RawAnnotation, size_wh: tuple[int, int], is_normalized: bool, diagnostics: ImportDiagnostics
) -> Annotation:
    """Convert `raw` to pixel coordinates, and rasterize its polygons.

    Args:
        raw: The parsed annotation.
        size_wh: The size in pixels of the image that it was drawn on.
        is_normalized: Whether its coordinates are fractions of `size_wh`.
        diagnostics: Receives a warning for each correction.

    Raises:
        ValueError: If the geometry is invalid.
    """
    scale_xy = np.array(size_wh if is_normalized else (1, 1), float)
    # NaN and infinity are not valid JSON, so they become null.
    attributes = json.loads(json.dumps(raw.attributes), parse_constant=lambda _: None)
    bbox_xywh = None if raw.bbox_xywh is None else _scale_to_pixels(raw.bbox_xywh, scale_xy)
    polygons = [_scale_to_pixels(polygon, scale_xy) for polygon in _filter_polygons(raw, diagnostics)]

    if not polygons and not raw.rle:
        if bbox_xywh is None:
            raise ValueError("the annotation has neither a box nor a mask")
        bbox_xywh = _clip_bbox(bbox_xywh, size_wh, raw.location, diagnostics)
        area = round(bbox_xywh[2] * bbox_xywh[3], COORDINATE_DECIMALS)
        return Annotation(raw.category, tuple(bbox_xywh), area, None, raw.iscrowd, attributes, raw.score)

    rles = [parse_rle(raw.rle, *size_wh)] if raw.rle else []
    if polygons:
        _validate_polygon_bounds(polygons, size_wh)
        rles.append(rasterize_polygons(polygons, *size_wh))
    annotation = Annotation.from_rle(
        raw.category, coco_mask.merge(rles), iscrowd=raw.iscrowd, attributes=attributes, score=raw.score
    )
    if not annotation.area:
        raise ValueError("the mask is empty, or outside the image")
    if bbox_xywh:
        error_px = np.abs(np.subtract(bbox_xywh, annotation.bbox)).max()
        if error_px > max(_TOLERANCE_PX, _RELATIVE_TOLERANCE * max(bbox_xywh[2:])):
            diagnostics.add_warning("Boxes that do not match their masks are recomputed", raw.location)
    return annotation if raw.rle else replace(annotation, polygons=polygons)


def _scale_to_pixels(coordinates: list[float], scale_xy: np.ndarray) -> list[float]:
    return (np.reshape(coordinates, (-1, 2)) * scale_xy).round(COORDINATE_DECIMALS).ravel().tolist()


def _filter_polygons(raw: RawAnnotation, diagnostics: ImportDiagnostics) -> list[list[float]]:
    """Return the polygons that have at least three points."""
    if any(len(polygon) % 2 for polygon in raw.polygons):
        raise ValueError("the polygon has an odd number of coordinates")
    polygons = [polygon for polygon in raw.polygons if len(polygon) >= 6]
    if len(polygons) < len(raw.polygons):
        if not (polygons or raw.bbox_xywh or raw.rle):
            raise ValueError("the polygon has fewer than three points")
        diagnostics.add_warning(
            "Polygons of fewer than three points are omitted, and their annotations kept", raw.location
        )
    return polygons


def _validate_polygon_bounds(polygons: list[list[float]], size_wh: tuple[int, int]) -> None:
    points_xy = np.concatenate(polygons).reshape(-1, 2)
    if points_xy.max() <= 1 and (points_xy % 1).any() and min(size_wh) > 100:
        raise ValueError("the polygon has normalized coordinates; expected pixels")
    # The negated comparison also rejects NaN, which crashes pycocotools.
    if not np.abs(points_xy / size_wh - 0.5).max() <= 1.5:
        raise ValueError(f"the polygon's bounds {compute_bbox_xywh(points_xy)} extend far outside the image")


def _clip_bbox(
    bbox_xywh: list[float], size_wh: tuple[int, int], location: str, diagnostics: ImportDiagnostics
) -> list[float]:
    left, top, width, height = bbox_xywh
    if min(width, height) <= 0:
        raise ValueError(f"the box is {width:g} by {height:g} pixels; both sides must be positive")
    corners_xy = np.array([[left, top], [left + width, top + height]])
    clipped_xy = corners_xy.clip(0, size_wh)
    if (clipped_xy[1] - clipped_xy[0]).prod() < _MIN_INSIDE_FRACTION * width * height:
        raise ValueError(f"the box {bbox_xywh} is mostly outside the {size_wh[0]}x{size_wh[1]} image")
    if np.abs(clipped_xy - corners_xy).max() > _TOLERANCE_PX:
        diagnostics.add_warning("Boxes that extend outside the image are clipped", location)
    return [round(value, COORDINATE_DECIMALS) for value in compute_bbox_xywh(clipped_xy)]
