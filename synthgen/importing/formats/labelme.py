"""The reader of LabelMe JSON, which has one file for each image."""

import base64
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from synthgen.dataset.records import Annotation
from synthgen.dataset.rle import BoxMask
from synthgen.importing.class_vocabulary import is_ship_class
from synthgen.importing.image_matching import ImageMatcher, MissingImageError
from synthgen.importing.json_files import read_json
from synthgen.importing.raw_labels import (
    LABELME_BACKGROUND_CLASS,
    LABELME_IGNORE_CLASS,
    RawAnnotation,
    RawDataset,
    RawFrame,
    compute_bbox_xywh,
    list_annotations,
    parse_class_name,
    parse_declared_size,
    parse_numbers,
)
from synthgen.importing.source import ImportSource, create_temporary_directory
from synthgen.media.images import MAX_PIXEL_COUNT, decode_image

_ZERO_AREA_SHAPE_TYPES = ("point", "points", "line", "linestrip")
_CIRCLE_POINT_COUNT = 64


def read_labelme_labels(source: ImportSource, label_files: list[Path]) -> RawDataset:
    """Parse LabelMe files. `__ignore__` shapes become ignore regions, and points and lines are omitted."""
    matcher = ImageMatcher(source)
    raw_frames = []
    zero_area_shapes: list[tuple[RawFrame, RawAnnotation]] = []
    for path in label_files:
        raw_frame = RawFrame(source.get_location(path))
        raw_frames.append(raw_frame)
        with source.diagnostics.collect_errors(raw_frame.location, raw_frame):
            zero_area_shapes += [
                (raw_frame, shape) for shape in _parse_file(source, matcher, path, raw_frame)
            ]

    annotations = list_annotations(raw_frames)
    categories = sorted({annotation.category for annotation in annotations} - {LABELME_IGNORE_CLASS}) or [
        "ship"
    ]
    ship_categories = list(filter(is_ship_class, categories)) or ["ship"]
    for annotation in annotations:
        if annotation.category == LABELME_IGNORE_CLASS:
            annotation.category = ship_categories[0]
            annotation.iscrowd = True
            if annotation.category not in categories:
                categories.append(annotation.category)

    for raw_frame, shape in zero_area_shapes:
        with source.diagnostics.collect_errors(shape.location, raw_frame):
            # An omitted ship would be trained on as background.
            if shape.category in ship_categories or not annotations:
                raise ValueError(
                    f"a point or a line gives the {shape.category} no area; draw a box or a polygon"
                )
            source.diagnostics.add_warning("Points and lines are omitted", shape.location)
    return RawDataset(raw_frames, categories)


def _parse_file(
    source: ImportSource, matcher: ImageMatcher, label_path: Path, raw_frame: RawFrame
) -> list[RawAnnotation]:
    """Populate `raw_frame` from the file, and return the file's points and lines."""
    document = read_json(label_path)
    raw_frame.image_path = _find_image(matcher, label_path, document)
    # An embedded image has no directory to give its subset.
    if subset := source.get_subset(label_path):
        raw_frame.metadata["subset"] = subset
    raw_frame.size_wh = parse_declared_size(document.get("imageWidth"), document.get("imageHeight"))

    zero_area_shapes = []
    annotations_by_group: dict[tuple[str, str], RawAnnotation] = {}
    for shape_number, record in enumerate(document["shapes"], 1):
        location = f"{raw_frame.location}, shape {shape_number}"
        with source.diagnostics.collect_errors(location, raw_frame):
            shape = _parse_shape(location, record, raw_frame.size_wh)
            group_id = record.get("group_id")
            group_key = shape.category, str(group_id)
            if shape.category == LABELME_BACKGROUND_CLASS:
                source.diagnostics.add_warning("_background_ shapes are omitted, and cut no holes", location)
            elif record.get("shape_type") in _ZERO_AREA_SHAPE_TYPES:
                zero_area_shapes.append(shape)
            elif group_id is None:
                raw_frame.annotations.append(shape)
            elif group_key in annotations_by_group:
                _merge_shape(annotations_by_group[group_key], shape)
            else:
                annotations_by_group[group_key] = shape
                raw_frame.annotations.append(shape)
    return zero_area_shapes


def _find_image(matcher: ImageMatcher, label_path: Path, document: dict[str, Any]) -> Path:
    """Return the image with the label's stem, else the one in `imagePath`, else the extracted `imageData`."""
    # The stem takes precedence, because `imagePath` is stale after files are renamed or copied.
    with suppress(ValueError):
        return matcher.find_by_stem(label_path)
    try:
        return matcher.find_by_name(label_path, document.get("imagePath"))
    except MissingImageError:
        if not document.get("imageData"):
            raise
    extracted_path = create_temporary_directory() / label_path.name
    extracted_path.write_bytes(base64.b64decode(document["imageData"]))
    return extracted_path


def _parse_shape(location: str, record: dict[str, Any], size_wh: tuple[int, int] | None) -> RawAnnotation:
    shape = RawAnnotation(location, parse_class_name(record["label"]))
    shape_type = record.get("shape_type") or "polygon"
    points_xy = [parse_numbers(point) for point in record["points"]]
    if any(len(point) != 2 for point in points_xy):
        raise ValueError("each point must be [x, y]")
    match shape_type:
        case "polygon":
            shape.polygons = [[value for point in points_xy for value in point]]
        case "rectangle" | "oriented_rectangle" | "rotation":
            shape.bbox_xywh = compute_bbox_xywh(points_xy)
        case "circle":
            center_xy = points_xy[0]
            radius_px = math.dist(*points_xy)
            angles_rad = np.linspace(0, 2 * np.pi, _CIRCLE_POINT_COUNT, endpoint=False)
            vertices_xy = center_xy + radius_px * np.column_stack([np.cos(angles_rad), np.sin(angles_rad)])
            shape.polygons = [vertices_xy.ravel().tolist()]
        case "mask":
            shape.rle = _decode_mask(record["mask"], points_xy[0], size_wh, location)
        case _ if shape_type not in _ZERO_AREA_SHAPE_TYPES:
            raise ValueError(f"shape_type {shape_type!r} is not a LabelMe shape type")
    shape.attributes = {name: value for name, value in (record.get("flags") or {}).items() if value}
    return shape


def _decode_mask(
    base64_png: str, origin_xy: list[float], size_wh: tuple[int, int] | None, location: str
) -> dict[str, Any] | None:
    """Return the full-image RLE of a mask crop whose top left pixel is at `origin_xy`."""
    crop = decode_image(base64.b64decode(base64_png), location).any(axis=2)
    if size_wh is None or math.prod(size_wh) > MAX_PIXEL_COUNT:
        raise ValueError("a mask shape requires the correct imageWidth and imageHeight")
    mask = BoxMask.from_crop(crop, int(origin_xy[0]), int(origin_xy[1]), size_wh[::-1])
    return Annotation.from_rle("", mask.to_rle()).segmentation


def _merge_shape(annotation: RawAnnotation, shape: RawAnnotation) -> None:
    """Add the geometry of `shape` to `annotation`, which has the same label and `group_id`."""
    if annotation.rle and shape.rle:
        annotation.rle = Annotation.from_rle("", coco_mask.merge([annotation.rle, shape.rle])).segmentation
    else:
        annotation.rle = annotation.rle or shape.rle
    annotation.polygons += shape.polygons
    bboxes_xywh = [bbox for bbox in (annotation.bbox_xywh, shape.bbox_xywh) if bbox]
    if bboxes_xywh:
        boxes_xyxy = [(left, top, left + width, top + height) for left, top, width, height in bboxes_xywh]
        annotation.bbox_xywh = compute_bbox_xywh(boxes_xyxy)
