"""Verification of a dataset's files, checksums and ids, and of its boxes against its masks."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from blender_scenes.errors import UserError
from synthgen.dataset.archive import is_path_traversal, list_entry_names
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.files import ArchiveFiles, DatasetFiles, DirectoryFiles
from synthgen.dataset.pictures import decode_semantic
from synthgen.dataset.polygons import parse_rle
from synthgen.dataset.reader import Dataset, UnsupportedFormatError, open_dataset_files, read_coco
from synthgen.dataset.records import ANNOTATIONS_FILE, IGNORE_INDEX, MAX_FRAME_ID, Annotation, Frame
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.dataset.validation import InvalidDatasetError, find_duplicates, validate_file
from synthgen.importing.diagnostics import ImportDiagnostics
from synthgen.importing.importer import read_source
from synthgen.media.images import open_image, verify_decodable
from synthgen.sharing.checksums import CHECKSUMS_FILE, parse_checksums
from synthgen.utils.parallel import map_in_threads
from synthgen.utils.progress import show_progress

_BBOX_TOLERANCE_PX = 0.01


@dataclass(frozen=True)
class CheckResult:
    """The result of `check`.

    Attributes:
        problems: Every error found. The dataset is valid if there are none.
        census: The dataset's statistics, or None if its annotations cannot be loaded.
        checksums: The number of entries in its SHA256SUMS.
        notes: The warnings from reading an external format.
    """

    problems: list[str]
    census: DatasetStatistics | None
    checksums: int = 0
    notes: Sequence[str] = ()


def check(dataset: Path | str, *, progress: bool = True) -> CheckResult:
    """Verify a dataset directory or archive in any supported format, and return all of its errors.

    Raises:
        UserError: If `dataset` cannot be opened.
    """
    try:
        files = open_dataset_files(Path(dataset))
        document = read_coco(files)
    except UnsupportedFormatError:
        return _check_external_format(dataset, progress)
    location = files.get_location(ANNOTATIONS_FILE)
    try:
        source = Dataset.from_coco(document, files)
    except InvalidDatasetError as error:
        return CheckResult([f"{location}: {message}" for message in error.problems], None)
    except UserError as error:
        return CheckResult([str(error)], None)

    diagnostics = ImportDiagnostics()
    with diagnostics.collect_errors(location):
        for message in _find_coco_id_errors(document):
            diagnostics.add_error(f"{location}: {message}", location, [])
    del document  # It takes as much memory as the loaded dataset.
    digests = _read_checksums(files, diagnostics)
    if digests:
        _verify_non_frame_files(source, files, digests, diagnostics)
    with show_progress("Checking", len(source.frames), enabled=progress) as advance:
        for frame_errors in map_in_threads(partial(_find_frame_errors, source, digests), source.frames):
            diagnostics.errors += frame_errors
            advance(1)
    return CheckResult(diagnostics.errors, DatasetStatistics.from_dataset(source), len(digests))


def _check_external_format(path: Path | str, progress: bool) -> CheckResult:
    try:
        result = read_source(path, progress=progress)
    except InvalidDatasetError as error:
        return CheckResult(list(error.problems), None)
    return CheckResult([], DatasetStatistics.from_dataset(result.dataset), notes=result.notes)


def _find_coco_id_errors(document: Mapping[str, Any]) -> Iterator[str]:
    """Yield the errors in ids that do not affect `Dataset`, but make other COCO readers lose records."""
    yield from find_duplicates((record["id"] for record in document["annotations"]), "annotations have id")
    for section in ("images", "categories", "annotations"):
        for record in document[section]:
            if not (isinstance(record["id"], int) and 1 <= record["id"] <= MAX_FRAME_ID):
                yield f"one of the {section} has id {record['id']!r}, not an integer from 1 to {MAX_FRAME_ID}"


def _read_checksums(files: DirectoryFiles | ArchiveFiles, diagnostics: ImportDiagnostics) -> dict[str, str]:
    """Return the digests by file name. They are empty if SHA256SUMS is absent or invalid."""
    if files.has_file(CHECKSUMS_FILE):
        with diagnostics.collect_errors(CHECKSUMS_FILE):
            return parse_checksums(files.read(CHECKSUMS_FILE), files.get_location(CHECKSUMS_FILE))
    return {}


def _verify_non_frame_files(
    dataset: Dataset,
    files: DirectoryFiles | ArchiveFiles,
    digests: Mapping[str, str],
    diagnostics: ImportDiagnostics,
) -> None:
    """Verify the checksums of the listed files and archive entries that belong to no frame."""
    names = {ANNOTATIONS_FILE, *digests}
    if isinstance(files, ArchiveFiles):
        entry_names = (name for name in list_entry_names(files.root) if not name.endswith("/"))
        names |= {name.removeprefix(files.prefix) for name in entry_names}
    names -= {CHECKSUMS_FILE, *(name for frame in dataset.frames for name in frame.file_names)}
    for name in sorted(names):
        with diagnostics.collect_errors(files.get_location(CHECKSUMS_FILE)):
            if is_path_traversal(name):
                raise ValueError(f"the listed path {name} is outside the dataset")
            if not name.startswith("__MACOSX/"):
                _read_verified_file(files, name, digests)


def _read_verified_file(files: DatasetFiles, name: str, digests: Mapping[str, str]) -> bytes:
    """Read a file, and verify its checksum unless `digests` is empty."""
    content = files.read(name)
    if digests and name not in digests:
        raise UserError(f"{files.get_location(name)} has no checksum, so it was added after packing.")
    if digests and hashlib.sha256(content).hexdigest() != digests[name]:
        raise UserError(
            f"{files.get_location(name)} does not match its checksum, so it has changed since packing."
        )
    return content


def _find_frame_errors(dataset: Dataset, digests: Mapping[str, str], frame: Frame) -> list[str]:
    diagnostics = ImportDiagnostics()
    files = dataset.files
    image_location = files.get_location(frame.file_name)
    with diagnostics.collect_errors(image_location):
        content = _read_verified_file(files, frame.file_name, digests)
        validate_file(files, frame, frame.file_name, content)
        with open_image(content, image_location) as image:
            verify_decodable(image)

    semantic = None
    if frame.mask_file_name:
        mask_location = files.get_location(frame.mask_file_name)
        with diagnostics.collect_errors(mask_location):
            content = _read_verified_file(files, frame.mask_file_name, digests)
            validate_file(files, frame, frame.mask_file_name, content)
            semantic = _decode_valid_semantic(content, len(dataset.semantic_classes), mask_location)

    class_ids = get_class_ids(dataset.semantic_classes)
    for annotation_number, annotation in enumerate(frame.annotations, 1):
        with diagnostics.collect_errors(f"{image_location}, annotation {annotation_number}"):
            _validate_annotation(annotation, frame)
            is_ship = not (annotation.iscrowd or annotation.is_low_confidence)
            if semantic is not None and annotation.segmentation and is_ship:
                _validate_semantic_class(annotation, semantic, class_ids)
    return diagnostics.errors


def _decode_valid_semantic(content: bytes, class_count: int, location: str) -> np.ndarray:
    semantic = decode_semantic(content, location)
    is_unknown = (semantic >= class_count) & (semantic != IGNORE_INDEX)
    if is_unknown.any():
        raise ValueError(f"the mask value {semantic[is_unknown].max()} is not in semantic_classes")
    return semantic


def _validate_annotation(annotation: Annotation, frame: Frame) -> None:
    """Raise ValueError if the box is empty, or if the box or the area does not match the mask."""
    if min(annotation.bbox[2:]) <= 0:
        raise ValueError(f"bbox {list(annotation.bbox)} is empty")
    if annotation.segmentation is None:
        return
    expected = Annotation.from_rle("", parse_rle(annotation.segmentation, frame.width, frame.height))
    error_px = max(
        abs(stored - computed) for stored, computed in zip(annotation.bbox, expected.bbox, strict=True)
    )
    # A predicted box is estimated separately from its mask, but a pseudo-label's is not. A frame's
    # `model_labelled` key tells them apart, also after a merge.
    is_prediction = annotation.score is not None and not frame.details.get("model_labelled")
    if error_px > _BBOX_TOLERANCE_PX and not is_prediction:
        raise ValueError(f"bbox is {list(annotation.bbox)}, but the mask's box is {list(expected.bbox)}")
    if annotation.area != expected.area:
        raise ValueError(f"area is {annotation.area}, but the mask has {expected.area} pixels")


def _validate_semantic_class(
    annotation: Annotation, semantic: np.ndarray, class_ids: Mapping[str, int]
) -> None:
    """Raise ValueError unless the annotation's class occurs in the (H, W) `semantic` mask within its box."""
    # Ships may overlap, so the instance mask need not match the semantic mask at every pixel.
    left, top, width, height = (round(value) for value in annotation.bbox)
    crop = semantic[top : top + height, left : left + width]
    if annotation.category not in class_ids or class_ids[annotation.category] not in crop:
        raise ValueError(f"the semantic mask has no {annotation.category} pixels within the box")
