"""The `Dataset` type, and opening one from a directory or an archive."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from blender_scenes.errors import UserError
from synthgen.dataset.archive import list_entry_names
from synthgen.dataset.files import ArchiveFiles, DatasetFiles, DirectoryFiles
from synthgen.dataset.records import ANNOTATIONS_FILE, FORMAT_VERSION, WORK_DIRECTORY, Annotation, Frame
from synthgen.dataset.validation import (
    InvalidDatasetError,
    find_content_problems,
    find_duplicates,
    find_record_problems,
    validate_file,
)
from synthgen.media.image_metadata import remove_metadata
from synthgen.utils.control_characters import escape_control_characters


class UnsupportedFormatError(UserError):
    """The path is not in synthgen's native format, though it may be in a format that can be imported."""


@dataclass(frozen=True)
class Dataset:
    """A dataset's records, and access to its files.

    Attributes:
        root: The directory or archive.
        info: The `info` record of annotations.json.
        categories: The ship category names, in id order.
        frames: The image records, with their annotations.
        files: Reads images and masks. Pass this to workers, since it is much smaller than the dataset.
    """

    root: Path
    info: dict[str, Any]
    categories: list[str]
    frames: list[Frame]
    files: DatasetFiles

    @classmethod
    def open(cls, path: Path | str) -> "Dataset":
        """Open a dataset directory or archive. `synthgen.importing.open_any` also opens other formats."""
        files = open_dataset_files(Path(path))
        return cls.from_coco(read_coco(files), files)

    @classmethod
    def from_coco(cls, coco: dict[str, Any], files: DirectoryFiles | ArchiveFiles) -> "Dataset":
        """Parse the records. Raises UserError if they are malformed or break a rule of `validation`."""
        location = files.get_location(ANNOTATIONS_FILE)
        try:
            category_names = {category["id"]: category["name"] for category in coco["categories"]}
            if not all(isinstance(name, str) for name in category_names.values()):
                raise ValueError("a category's name is not a string")
            classes = coco["info"].get("semantic_classes", [])
            if not isinstance(classes, list) or not all(isinstance(name, str) for name in classes):
                raise ValueError("its semantic_classes are not a list of strings")
            frames = _parse_frames(coco, category_names)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise UserError(
                f"{location} is corrupt: {escape_control_characters(cause)}. Restore it; or if another tool "
                "wrote it, remove its format_version so that it is read as plain COCO."
            ) from None
        categories = list(category_names.values())
        problems = [
            *find_duplicates((category["id"] for category in coco["categories"]), "categories have id"),
            *find_record_problems(categories, classes, frames),
        ]
        if problems:
            raise InvalidDatasetError(location, problems, "Correct the file, or restore it.")
        return cls(files.root, escape_control_characters(coco["info"]), categories, frames, files)

    def validate_records(self) -> None:
        """Apply the rules of `open` to a dataset that was built in memory."""
        if problems := list(find_record_problems(self.categories, self.semantic_classes, self.frames)):
            raise InvalidDatasetError(self.root, problems, "Correct the labels.")

    def validate_contents(self) -> None:
        """Raise UserError unless every RLE, image and semantic mask is complete and of its frame's size."""
        if not isinstance(self.files, DirectoryFiles | ArchiveFiles):
            return
        if problems := find_content_problems(self.files, self.frames):
            raise InvalidDatasetError(self.root, problems, "Restore the files, or correct their records.")

    @property
    def semantic_classes(self) -> list[str]:
        """The name of each class id in the semantic masks."""
        return self.info.get("semantic_classes", [])

    def without_weak_candidates(self) -> "Dataset":
        """Return a copy without the predictions whose score is below SHIP_SCORE_THRESHOLD."""
        return replace(self, frames=[_remove_low_confidence_annotations(frame) for frame in self.frames])

    def read(self, file_name: str) -> bytes:
        """Return a file. Raises UserError for an image or a mask that is truncated or of the wrong size."""
        content = self.files.read(file_name)
        if frame := self._frames_by_file_name.get(file_name):
            validate_file(self.files, frame, file_name, content)
        return content

    def read_without_metadata(self, file_name: str) -> bytes:
        """Return an image or a semantic mask with its metadata removed. See `remove_metadata`."""
        is_image = self._frames_by_file_name[file_name].file_name == file_name
        location = self.files.get_location(file_name)
        return remove_metadata(self.read(file_name), location, apply_orientation=is_image)

    def image(self, frame: Frame) -> np.ndarray:
        """Decode the frame's (H, W, 3) uint8 RGB image."""
        return self.files.image(frame)

    def semantic(self, frame: Frame) -> np.ndarray | None:
        """Decode the frame's (H, W) uint8 mask of class ids and IGNORE_INDEX. Returns None if it has none."""
        return self.files.semantic(frame)

    @cached_property
    def _frames_by_file_name(self) -> dict[str, Frame]:
        return {name: frame for frame in self.frames for name in frame.file_names}


def open_dataset_files(path: Path) -> DirectoryFiles | ArchiveFiles:
    """Return the files of a dataset, given its directory, its annotations.json or its zip archive."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a dataset directory or a packed archive.")
    if path.is_dir():
        return DirectoryFiles(path)
    if path.name == ANNOTATIONS_FILE:
        return DirectoryFiles(path.parent)
    if path.suffix.lower() != ".zip":
        raise UnsupportedFormatError(
            f"{path} is not a dataset directory or a .zip. Use `synthgen import` on it."
        )
    top_level_names = {name.partition("/")[0] for name in list_entry_names(path)} - {"__MACOSX", ".DS_Store"}
    if len(top_level_names) == 1 and ANNOTATIONS_FILE not in top_level_names:
        return ArchiveFiles(path, prefix=f"{top_level_names.pop()}/")
    return ArchiveFiles(path)


def read_coco(files: DirectoryFiles | ArchiveFiles) -> dict[str, Any]:
    """Parse annotations.json and check its format version. NaN and infinity are read as None.

    Raises UnsupportedFormatError if the file is absent or from another tool, and otherwise UserError.
    """
    location = files.get_location(ANNOTATIONS_FILE)
    if not files.has_file(ANNOTATIONS_FILE):
        if (files.root / WORK_DIRECTORY).is_dir():
            raise UserError(f"{files.root} is unfinished. Repeat the command that started it.")
        raise UnsupportedFormatError(
            f"{location} does not exist. For labels in another format, use `synthgen import`."
        )
    try:
        coco = json.loads(files.read(ANNOTATIONS_FILE), parse_constant=lambda _: None)
        version = coco["info"]["format_version"]
        if not isinstance(version, int | float):
            raise ValueError(f"its format_version is {version!r:.40}, not a number")
    except (ValueError, RecursionError) as error:
        raise UserError(f"{location} is corrupt: {error}. Restore it, or correct it.") from None
    except (KeyError, TypeError):
        raise UnsupportedFormatError(
            f"{location} was not written by synthgen. Use `synthgen import` on it."
        ) from None
    if version > FORMAT_VERSION:
        raise UserError(f"{location} has format version {version}. Upgrade synthgen to read it.")
    return coco


def _parse_frames(coco: dict[str, Any], category_names: dict[int, str]) -> list[Frame]:
    annotations = defaultdict(list)
    for record in coco["annotations"]:
        if record["category_id"] not in category_names:
            raise ValueError(f"an annotation has category_id {record['category_id']!r}, which is not listed")
        annotations[record["image_id"]].append(Annotation.from_coco(record, category_names))
    frames = [Frame.from_coco(record, annotations.get(record["id"], ())) for record in coco["images"]]
    if unknown_ids := annotations.keys() - {frame.id for frame in frames}:
        problems = list(find_duplicates((frame.id for frame in frames), "images have id"))
        problems.append(f"an annotation has image_id {min(map(repr, unknown_ids))}, which is not listed")
        raise ValueError("; ".join(problems))
    return frames


def _remove_low_confidence_annotations(frame: Frame) -> Frame:
    annotations = tuple(annotation for annotation in frame.annotations if not annotation.is_low_confidence)
    return frame if len(annotations) == len(frame.annotations) else replace(frame, annotations=annotations)
