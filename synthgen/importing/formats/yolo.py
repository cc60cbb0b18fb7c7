"""The reader of YOLO boxes and polygons, in the directory structures of Ultralytics and Darknet."""

import re
from pathlib import Path

from synthgen.importing.class_tables import ClassTable, find_class_table, is_class_table
from synthgen.importing.image_matching import ImageMatcher, find_unlabeled_images
from synthgen.importing.raw_labels import RawAnnotation, RawDataset, RawFrame, list_annotations, parse_numbers
from synthgen.importing.source import ImportSource

_ROW_START = re.compile(rb"^\W*\d+(\.0*)?([ \t,;]+[-+.\deE]+){4}", re.MULTILINE)
_MAX_OVERHANG_FRACTION = 0.5
_MAX_UNNAMED_CLASS_COUNT = 10_000


def find_label_files(source: ImportSource) -> list[Path]:
    """Return the text files that have an image's stem, are in a `labels` directory, or contain YOLO rows."""
    matcher = ImageMatcher(source)

    def is_label_file(path: Path) -> bool:
        has_image = matcher.has_stem(path.stem)
        if is_class_table(path) or path.name.lower().startswith("readme"):
            return has_image and _has_rows(path)
        return has_image or "labels" in source.get_relative_path(path).parts or _has_rows(path)

    return list(filter(is_label_file, source.list_label_files(".txt")))


def read_yolo_labels(source: ImportSource, label_files: list[Path]) -> RawDataset:
    """Parse YOLO files. Without a class table, the classes are named "class 0" and up."""
    matcher = ImageMatcher(source)
    table = find_class_table(source, set(label_files))
    raw_frames = [_parse_file(source, matcher, path, table) for path in label_files]
    if not source.is_single_label_file:
        raw_frames += _create_background_frames(source, raw_frames)

    annotations = list_annotations(raw_frames)
    if {len(polygon) for annotation in annotations for polygon in annotation.polygons} == {8}:
        source.diagnostics.add_warning(
            "Every polygon has four corners. They are read as masks, not as oriented boxes"
        )
    if table:
        names = (table.names_by_id[class_id] for class_id in sorted(table.names_by_id))
        return RawDataset(raw_frames, list(dict.fromkeys(names)))
    source.diagnostics.add_warning("No data.yaml or classes.txt names the classes. Name them with --classes")
    # Unused ids become classes too, so that an export keeps the ids of the others.
    max_class_id = max((int(annotation.category.split()[-1]) for annotation in annotations), default=-1)
    return RawDataset(raw_frames, [f"class {class_id}" for class_id in range(max_class_id + 1)])


def _has_rows(path: Path) -> bool:
    return bool(_ROW_START.search(path.read_bytes()[:4096]))


def _parse_file(
    source: ImportSource, matcher: ImageMatcher, path: Path, table: ClassTable | None
) -> RawFrame:
    raw_frame = RawFrame(source.get_location(path), is_normalized=True)
    with source.diagnostics.collect_errors(raw_frame.location, raw_frame):
        raw_frame.image_path = matcher.find_by_stem(path)
        for line_number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
            location = f"{raw_frame.location}, line {line_number}"
            with source.diagnostics.collect_errors(location, raw_frame):
                if fields := line.partition("#")[0].split():
                    raw_frame.annotations.append(_parse_row(location, fields, table))
    return raw_frame


def _parse_row(location: str, fields: list[str], table: ClassTable | None) -> RawAnnotation:
    """Parse a class id, a normalized box or polygon, and an optional confidence or track id."""
    class_id, *coordinates = parse_numbers(fields)
    if class_id < 0 or class_id % 1 or (not table and class_id >= _MAX_UNNAMED_CLASS_COUNT):
        raise ValueError(f"the first number, {class_id:g}, is not a class id")
    if table and class_id not in table.names_by_id:
        raise ValueError(f"class {class_id:g} is not in {table.location}")
    category = table.names_by_id[int(class_id)] if table else f"class {int(class_id)}"
    annotation = RawAnnotation(location, category)

    if table and table.has_keypoints:
        coordinates = coordinates[:4]
    if len(coordinates) < 4:
        raise ValueError(f"the row has {len(fields)} numbers; a box has 5, and a polygon 7 or more")
    if len(coordinates) % 2 and fields[-1].isdecimal():  # CVAT and Ultralytics append a track id.
        annotation.attributes["track_id"] = int(coordinates.pop())
    elif len(coordinates) % 2:
        annotation.score = coordinates.pop()
        if not 0 <= annotation.score <= 1:
            raise ValueError(
                f"the last number, {annotation.score:g}, is neither a coordinate nor a confidence"
            )
    for value in coordinates:
        if not -_MAX_OVERHANG_FRACTION <= value <= 1 + _MAX_OVERHANG_FRACTION:
            raise ValueError(
                f"{value:g} is not between 0 and 1; divide pixels by the image's width or height"
            )

    if len(coordinates) == 4:
        center_x, center_y, width, height = coordinates
        annotation.bbox_xywh = [center_x - width / 2, center_y - height / 2, width, height]
    else:
        annotation.polygons = [coordinates]
    return annotation


def _create_background_frames(source: ImportSource, raw_frames: list[RawFrame]) -> list[RawFrame]:
    """Return empty frames for the images with no label file, which YOLO treats as having no ships."""
    # A directory in which no image has a label file is unlabelled instead.
    labeled_directories = {raw_frame.image_path.parent for raw_frame in raw_frames if raw_frame.image_path}
    paths = [path for path in find_unlabeled_images(source, raw_frames) if path.parent in labeled_directories]
    for path in paths:
        source.diagnostics.add_warning(
            "Images with no label file have no ships, by YOLO's convention", source.get_location(path)
        )
    return [RawFrame(source.get_location(path), path) for path in paths]
