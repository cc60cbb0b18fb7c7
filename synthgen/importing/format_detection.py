"""Detection of a source's label format, and dispatch to the reader of that format."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from blender_scenes.errors import UserError, format_suggestion
from synthgen.importing.formats import coco, labelme, masks, unlabeled, voc, yolo
from synthgen.importing.image_matching import find_unlabeled_images
from synthgen.importing.json_files import detect_json_format
from synthgen.importing.raw_labels import RawDataset, RawFrame
from synthgen.importing.source import ImportSource
from synthgen.importing.subsets import select_subset
from synthgen.media.images import is_image
from synthgen.media.videos import is_video

UNLABELED_FORMAT = "images"
_READER_BY_FORMAT: dict[str, Callable[[ImportSource, list[Path]], RawDataset]] = {
    "coco": coco.read_coco_labels,
    "voc": voc.read_voc_labels,
    "labelme": labelme.read_labelme_labels,
    "yolo": yolo.read_yolo_labels,
    "masks": masks.read_mask_labels,
    UNLABELED_FORMAT: unlabeled.read_unlabeled_frames,
}
_AUXILIARY_FILE_NAME = re.compile(r"readme|licen[cs]e|thumbs\.db|desktop\.ini", re.IGNORECASE)


def read_labels(source: ImportSource) -> tuple[str, RawDataset]:
    """Detect the format of `source`, and return its name and the labels of the requested subset."""
    dataset_format, label_files = _detect_format(source)
    raw_dataset = _READER_BY_FORMAT[dataset_format](source, label_files)
    if dataset_format != UNLABELED_FORMAT:
        _reject_duplicate_labels(source, raw_dataset.frames)
        raw_dataset.frames += _create_unlabeled_frames(source, dataset_format, raw_dataset.frames)
    select_subset(source, raw_dataset, use_file_stems=dataset_format == "coco")
    return dataset_format, raw_dataset


def _detect_format(source: ImportSource) -> tuple[str, list[Path]]:
    """Return the name of the format to read, and its label files."""
    requested_format = source.options.layout
    selected_file = source.selected_file
    if requested_format and requested_format not in _READER_BY_FORMAT:
        suggestion = format_suggestion(requested_format, _READER_BY_FORMAT)
        raise UserError(f"There is no format {requested_format!r}; {suggestion}")
    is_footage_file = selected_file and (is_image(selected_file) or is_video(selected_file))
    if requested_format == UNLABELED_FORMAT or is_footage_file:
        return UNLABELED_FORMAT, []

    files_by_format = {name: paths for name, paths in _find_label_files(source).items() if paths}
    if requested_format and requested_format not in files_by_format:
        raise UserError(
            f"{source.path} has no {requested_format} labels. Omit --format to detect the format."
        )
    if not files_by_format:
        if selected_file:
            raise UserError(
                f"{selected_file} is not COCO, YOLO, VOC or LabelMe. Export the labels as one of those."
            )
        for path in source.files:
            if not (is_image(path) or is_video(path) or _AUXILIARY_FILE_NAME.match(path.name)):
                source.diagnostics.add_warning(
                    "Files in unsupported formats were not read", source.get_location(path)
                )
        return UNLABELED_FORMAT, []

    dataset_format = requested_format or next(iter(files_by_format))
    if not requested_format and len(files_by_format) > 1:
        source.diagnostics.add_warning(
            f"Found {' and '.join(files_by_format)} labels. Only {dataset_format} is read; see --format"
        )
    return dataset_format, files_by_format[dataset_format]


def _find_label_files(source: ImportSource) -> dict[str, list[Path]]:
    """Return the label files of each format, in order of precedence."""
    json_files: dict[str, list[Path]] = defaultdict(list)
    for path in source.list_label_files(".json"):
        json_files[detect_json_format(path)].append(path)
    # An invalid JSON file goes to the reader of the valid ones, which reports the error. If there are none,
    # it may be unrelated, so it must not take precedence over labels in another format.
    for json_format in ("labelme", "coco"):
        if json_files[json_format]:
            json_files[json_format] += json_files.pop("invalid", [])
            break

    voc_files = list(filter(voc.is_voc, source.list_label_files(".xml")))
    mask_files = [] if source.selected_file else masks.find_mask_files(source)
    # For a polygon task, CVAT writes masks beside XML files that have no objects.
    if mask_files and not any(map(voc.has_objects, voc_files)):
        voc_files = []
    files_by_format = {
        "coco": json_files["coco"],
        "voc": voc_files,
        "labelme": json_files["labelme"],
        "yolo": yolo.find_label_files(source),
        "masks": mask_files,
    }
    if source.options.layout == "coco" or not any(files_by_format.values()):
        files_by_format["coco"] += json_files.pop("invalid", [])
    for path in json_files["invalid"]:
        source.diagnostics.add_warning(
            "Files that are not valid JSON were not read", source.get_location(path)
        )
    return files_by_format


def _reject_duplicate_labels(source: ImportSource, raw_frames: list[RawFrame]) -> None:
    """Record an error for each pair of frames that label the same image."""
    first_frames: dict[Path, RawFrame] = {}
    for raw_frame in raw_frames:
        if raw_frame.image_path is None:
            continue
        first_frame = first_frames.setdefault(raw_frame.image_path, raw_frame)
        if first_frame is not raw_frame:
            source.diagnostics.add_error(
                f"{raw_frame.location}: {source.get_location(raw_frame.image_path)} is also labelled by "
                f"{first_frame.location}; remove one, or import a single label file",
                raw_frame.location,
                [first_frame, raw_frame],
            )


def _create_unlabeled_frames(
    source: ImportSource, dataset_format: str, raw_frames: list[RawFrame]
) -> list[RawFrame]:
    """Return frames for the images that no label refers to, and warn about those and about videos."""
    image_paths = find_unlabeled_images(source, raw_frames)
    # A COCO file lists all of its frames. In the other formats, a frame may just have no label file.
    omit_images = dataset_format == "coco" or source.is_single_label_file
    if omit_images:
        message = "Images that the labels do not list are omitted"
    elif source.options.assume_empty:
        message = "Images with no label file are assumed to have no ships"
    else:
        message = "Images with no label file count as unlabelled; if they have no ships, use --assume-empty"
    for path in image_paths:
        source.diagnostics.add_warning(message, source.get_location(path))
    for path in filter(is_video, source.files):
        source.diagnostics.add_warning("Videos in a labelled source are omitted", source.get_location(path))
    return [] if omit_images else [unlabeled.create_unlabeled_frame(source, path) for path in image_paths]
