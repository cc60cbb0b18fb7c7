"""The reader of COCO instance files, in the directory structures of COCO, Roboflow and CVAT."""

from pathlib import Path
from typing import Any

from blender_scenes.errors import UserError
from synthgen.importing.image_matching import ImageMatcher
from synthgen.importing.json_files import read_json
from synthgen.importing.raw_labels import (
    RawAnnotation,
    RawDataset,
    RawFrame,
    compute_rotated_bbox_xywh,
    parse_class_name,
    parse_declared_size,
    parse_flag,
    parse_number,
    parse_numbers,
)
from synthgen.importing.source import ImportSource, parse_subset_name

type _Record = dict[str, Any]


def read_coco_labels(source: ImportSource, label_files: list[Path]) -> RawDataset:
    """Parse COCO files into one dataset, joining their categories by name."""
    raw_dataset = RawDataset([], [])
    matcher = ImageMatcher(source)
    for path in label_files:
        location = source.get_location(path)
        with source.diagnostics.collect_errors(location):
            document = read_json(path)
            info = document["info"] if isinstance(document.get("info"), dict) else {}
            if "format_version" in info:
                raise UserError(f"{location} is already a synthgen dataset. Give its own directory instead.")
            names_by_id = _parse_categories(document)
            frames_by_id = _parse_images(source, matcher, path, document["images"])
            for record_number, record in enumerate(document["annotations"], 1):
                record_location = _format_record_location(location, "annotation", record_number, record)
                _add_annotation(source, record_location, record, frames_by_id, names_by_id)
            raw_dataset.frames += frames_by_id.values()
            raw_dataset.categories = list(dict.fromkeys([*raw_dataset.categories, *names_by_id.values()]))
            if credit := ", ".join(str(info[key]) for key in ("contributor", "url") if info.get(key)):
                raw_dataset.info["credit"] = credit
    return raw_dataset


def _normalize_id(value: Any) -> str:
    """Return one string for 7, 7.0 and "7", which tools mix."""
    return str(value).strip().removesuffix(".0")


def _format_record_location(file_location: str, record_type: str, record_number: int, record: Any) -> str:
    id_text = f" (id {record['id']})" if isinstance(record, dict) and "id" in record else ""
    return f"{file_location}, {record_type} {record_number}{id_text}"


def _parse_categories(document: _Record) -> dict[str, str]:
    used_ids = {
        _normalize_id(record.get("category_id"))
        for record in document["annotations"]
        if isinstance(record, dict)
    }
    records = document["categories"]
    names_by_id: dict[str, str] = {}
    for record in records:
        category_id = _normalize_id(record["id"])
        name = parse_class_name(record["name"])
        # Roboflow lists the project's name as a supercategory with no annotations.
        is_supercategory = any(other.get("supercategory") == name for other in records if other is not record)
        if is_supercategory and record.get("supercategory") == "none" and category_id not in used_ids:
            continue
        if names_by_id.setdefault(category_id, name) != name:
            raise ValueError(
                f"the categories {names_by_id[category_id]!r} and {name!r} both have id {category_id}"
            )
    return names_by_id


def _parse_images(
    source: ImportSource, matcher: ImageMatcher, label_path: Path, records: list[_Record]
) -> dict[str, RawFrame]:
    frames_by_id: dict[str, RawFrame] = {}
    subset = parse_subset_name([label_path.stem])
    file_location = source.get_location(label_path)
    for record_number, record in enumerate(records, 1):
        raw_frame = RawFrame(_format_record_location(file_location, "image", record_number, record))
        with source.diagnostics.collect_errors(raw_frame.location, raw_frame):
            first_frame = frames_by_id.setdefault(_normalize_id(record["id"]), raw_frame)
            if first_frame is not raw_frame:
                first_frame.is_invalid = True
                raise ValueError("an earlier image has the same id")
            raw_frame.size_wh = parse_declared_size(record.get("width"), record.get("height"))
            raw_frame.image_path = matcher.find_by_name(label_path, record["file_name"])
            if subset:
                raw_frame.metadata["subset"] = subset
            if record.get("video_id") is not None:
                video_name = f"{label_path.stem} video {_normalize_id(record['video_id'])}"
                raw_frame.metadata["video"] = {"name": video_name}
    return frames_by_id


def _add_annotation(
    source: ImportSource,
    location: str,
    record: _Record,
    frames_by_id: dict[str, RawFrame],
    names_by_id: dict[str, str],
) -> None:
    with source.diagnostics.collect_errors(location):
        raw_frame = frames_by_id.get(_normalize_id(record["image_id"]))
        if raw_frame is None:
            raise ValueError(f"no image has id {record['image_id']}")
        with source.diagnostics.collect_errors(location, raw_frame):
            if "segments_info" in record:
                raise ValueError("panoptic annotations are unsupported; export instances instead")
            category = names_by_id.get(_normalize_id(record["category_id"]))
            if category is None:
                raise ValueError(f"no category has id {record['category_id']}")
            raw_frame.annotations.append(_parse_annotation(source, location, category, record))


def _parse_annotation(source: ImportSource, location: str, category: str, record: _Record) -> RawAnnotation:
    annotation = RawAnnotation(location, category)
    if isinstance(record.get("attributes"), dict):
        annotation.attributes = record["attributes"]
    segmentation = record.get("segmentation")
    if isinstance(segmentation, dict):
        annotation.rle = segmentation if segmentation.get("counts") else None
    elif segmentation:
        polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
        annotation.polygons = [parse_numbers(polygon) for polygon in polygons if polygon]
    if record.get("bbox"):
        annotation.bbox_xywh = _parse_bbox(record, annotation)
    if record.get("score") is not None:
        annotation.score = parse_number(record["score"])
    annotation.iscrowd = parse_flag(record.get("ignore")) or (
        parse_flag(record.get("iscrowd")) and _is_crowd_ignored(source, annotation)
    )
    return annotation


def _parse_bbox(record: _Record, annotation: RawAnnotation) -> list[float]:
    """Parse the record's box. With no mask to replace it, reject normalized and xyxy boxes."""
    bbox_xywh = parse_numbers(record["bbox"])
    if len(bbox_xywh) != 4:
        raise ValueError(f"bbox has {len(bbox_xywh)} numbers; expected left, top, width and height")
    if annotation.rle or annotation.polygons:
        return bbox_xywh
    if max(bbox_xywh) <= 1 and any(value % 1 for value in bbox_xywh):
        raise ValueError(f"bbox {bbox_xywh} has normalized coordinates; expected pixels")
    left, top, width, height = bbox_xywh
    area = parse_number(record.get("area") or 0)
    xyxy_area = (width - left) * (height - top)
    if area and width > left and abs(area - xyxy_area) < 1 and 1.2 * area < width * height:
        raise ValueError(
            f"area {area:g} shows that bbox {bbox_xywh} is two corners; expected left, top, width and height"
        )
    return compute_rotated_bbox_xywh(bbox_xywh, annotation.attributes)


def _is_crowd_ignored(source: ImportSource, annotation: RawAnnotation) -> bool:
    """Return whether an `iscrowd` annotation is an ignore region, and warn if `options.crowds` is unset."""
    if source.options.crowds:
        return source.options.crowds == "ignore"
    if annotation.rle and "occluded" in annotation.attributes:
        source.diagnostics.add_warning(
            "CVAT marks every painted mask as a crowd; they are read as ships, unless --crowds ignore",
            annotation.location,
        )
        return False
    source.diagnostics.add_warning(
        "Crowds are read as ignore regions, unless --crowds ship", annotation.location
    )
    return True
