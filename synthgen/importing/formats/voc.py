"""The reader of Pascal VOC XML, which has one file for each image."""

from collections import defaultdict
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from synthgen.importing.image_matching import ImageMatcher
from synthgen.importing.raw_labels import (
    LABELME_BACKGROUND_CLASS,
    LABELME_IGNORE_CLASS,
    RawAnnotation,
    RawDataset,
    RawFrame,
    compute_bbox_xywh,
    compute_rotated_bbox_xywh,
    list_annotations,
    parse_class_name,
    parse_declared_size,
    parse_flag,
    parse_number,
)
from synthgen.importing.source import ImportSource


def is_voc(path: Path) -> bool:
    """Return whether the root element is VOC's. Invalid XML gives True, so that the reader reports it."""
    try:
        return _read_xml(path).tag == "annotation"
    except ValueError:
        return True


def has_objects(path: Path) -> bool:
    """Return whether the file has an `object` element. Invalid XML gives True, as in `is_voc`."""
    try:
        return _read_xml(path).find(".//object") is not None
    except ValueError:
        return True


def read_voc_labels(source: ImportSource, label_files: list[Path]) -> RawDataset:
    """Parse VOC files, converting each tool's pixel convention to edge coordinates from 0."""
    matcher = ImageMatcher(source)
    raw_frames = []
    annotations_by_tool: dict[str, list[RawAnnotation]] = defaultdict(list)
    for path in label_files:
        raw_frame = RawFrame(source.get_location(path))
        raw_frames.append(raw_frame)
        with source.diagnostics.collect_errors(raw_frame.location, raw_frame):
            try:
                raw_frame.image_path = matcher.find_by_stem(path)
            except ValueError:
                raw_frame.image_path = matcher.find_by_name(path, _read_xml(path).findtext("filename"))
            root = _read_xml(path)
            tool = _detect_tool(root)
            raw_frame.size_wh = parse_declared_size(root.findtext("size/width"), root.findtext("size/height"))
            for object_number, element in enumerate(root.iter("object"), 1):
                location = f"{raw_frame.location}, object {object_number}"
                with source.diagnostics.collect_errors(location, raw_frame):
                    raw_frame.annotations.append(_parse_object(location, element))
            annotations_by_tool[tool] += raw_frame.annotations

    # CVAT's boxes are already edge coordinates from 0.
    _convert_one_based_boxes(source, annotations_by_tool["other"])
    for annotation in annotations_by_tool["roboflow"]:
        _remove_roboflow_offset(annotation)
    used_names = {annotation.category for annotation in list_annotations(raw_frames)}
    listed_names = _read_class_list(source)
    return RawDataset(raw_frames, listed_names if used_names <= set(listed_names) else sorted(used_names))


def _read_class_list(source: ImportSource) -> list[str]:
    """Read labels.txt, in which exports keep the class order and unused classes, since VOC does not."""
    path = source.root / "labels.txt"
    if not path.is_file():
        return []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    names = dict.fromkeys(map(str.strip, lines))
    return [name for name in names if name not in ("", LABELME_IGNORE_CLASS, LABELME_BACKGROUND_CLASS)]


def _read_xml(path: Path) -> Element:
    """Return the root element, with all tags in lower case and without namespaces."""
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ParseError, LookupError) as error:
        raise ValueError(f"invalid XML: {error}") from None
    except DefusedXmlException:
        raise ValueError("the file declares entities, which are never expanded; remove its DOCTYPE") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _detect_tool(root: Element) -> Literal["cvat", "roboflow", "other"]:
    """Return the tool that wrote the file, which determines its pixel convention."""
    if root.find("imagesize") is not None:
        raise ValueError("the file is LabelMe XML, not VOC; export the labels as COCO")
    if root.findtext("source/annotation") == "Unknown":
        if parse_flag(root.findtext("segmented")):
            raise ValueError(
                "CVAT omitted the polygons from this file; export as COCO, or give --format masks"
            )
        return "cvat"
    return "roboflow" if root.findtext("source/database", "").startswith("roboflow") else "other"


def _parse_object(location: str, element: Element) -> RawAnnotation:
    left, top, right, bottom = (
        _parse_child_number(element, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")
    )
    attributes = {
        child.findtext("name", ""): _parse_attribute_value(child.findtext("value", ""))
        for child in element.findall("attributes/attribute")
    }
    bbox_xywh = compute_rotated_bbox_xywh([left, top, right - left, bottom - top], attributes)
    category = parse_class_name(element.findtext("name"))
    annotation = RawAnnotation(location, category, bbox_xywh, attributes=attributes)
    # VOC's evaluation counts a detection of a difficult object as neither a true nor a false positive.
    annotation.iscrowd = parse_flag(element.findtext("difficult"))
    # The polygon element is Roboflow's extension.
    if point_count := len(element.findall("polygon/*")) // 2:
        child_paths = (f"polygon/{axis}{index}" for index in range(1, point_count + 1) for axis in "xy")
        annotation.polygons = [[_parse_child_number(element, child_path) for child_path in child_paths]]
    return annotation


def _parse_attribute_value(text: str) -> str | float:
    try:
        return parse_number(text)
    except ValueError:
        return text


def _parse_child_number(element: Element, child_path: str) -> float:
    children = element.findall(child_path)
    if len(children) != 1:
        raise ValueError(f"expected one {child_path} element, got {len(children)}")
    return parse_number(children[0].text or "")


def _convert_one_based_boxes(source: ImportSource, annotations: list[RawAnnotation]) -> None:
    """Convert VOC's inclusive pixel indices from 1 to edge coordinates from 0, in place.

    Some tools write edge coordinates instead. If any box starts below 1, all are left unchanged.
    """
    bboxes_xywh = [annotation.bbox_xywh for annotation in annotations if annotation.bbox_xywh]
    if any(min(bbox_xywh[:2]) < 1 for bbox_xywh in bboxes_xywh):
        source.diagnostics.add_warning("A box starts below 1, so the boxes are read as 0-based, unlike VOC's")
        return
    for bbox_xywh in bboxes_xywh:
        left, top, width, height = bbox_xywh
        bbox_xywh[:] = left - 1, top - 1, width + 1, height + 1


def _remove_roboflow_offset(annotation: RawAnnotation) -> None:
    """Subtract the 1 that Roboflow adds to a box, also from a polygon that starts where the box does."""
    assert annotation.bbox_xywh is not None
    left, top, width, height = annotation.bbox_xywh
    annotation.bbox_xywh = [left - 1, top - 1, width, height]
    if annotation.polygons and compute_bbox_xywh(annotation.polygons[0])[:2] == [left, top]:
        annotation.polygons = [[value - 1 for value in annotation.polygons[0]]]
