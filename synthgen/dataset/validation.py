"""The rules that every dataset must satisfy, whichever format it was read from.

The rules for records read no files, and `Dataset.open` applies them. The rules for contents apply wherever
a dataset's files are used.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from blender_scenes.errors import UserError
from synthgen.dataset.archive import is_path_traversal
from synthgen.dataset.files import ArchiveFiles, DatasetFiles, DirectoryFiles, validate_frame_size
from synthgen.dataset.pictures import validate_semantic_mode
from synthgen.dataset.polygons import validate_frame_masks
from synthgen.dataset.records import IGNORE_INDEX, MAX_FRAME_ID, Annotation, Frame
from synthgen.media.image_metadata import parse_image_size, strip_metadata
from synthgen.media.images import get_upright_size, has_end_marker, open_image, validate_not_truncated
from synthgen.utils.control_characters import escape_control_characters, validate_class_name
from synthgen.utils.formatting import format_count, format_truncated_list
from synthgen.utils.parallel import map_in_threads

_BOX_TOLERANCE_PX = 0.5  # Stored boxes are rounded.
_INVALID_IN_FILE_NAME = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_FRAMES_PER_TASK = 256


class InvalidDatasetError(UserError):
    """The validation errors of the dataset at `path`. Each of `problems` names its file or record."""

    def __init__(self, path: object, problems: Sequence[str], advice: str) -> None:
        self.problems: list[str] = escape_control_characters(list(problems))
        self.path = path
        self.advice = advice
        super().__init__(path, self.problems, advice)

    def __str__(self) -> str:
        heading = f"{self.path} has {format_count(len(self.problems), 'problem')}:"
        return f"{heading}\n{format_truncated_list(self.problems)}\n{self.advice}"


def find_record_problems(
    categories: Sequence[str], semantic_classes: Sequence[str], frames: Sequence[Frame]
) -> Iterator[str]:
    """Yield a message for each invalid name, id, box or RLE size."""
    for name in dict.fromkeys([*categories, *semantic_classes]):
        try:
            validate_class_name(name)
        except ValueError as error:
            yield str(error)
    if len(semantic_classes) > IGNORE_INDEX:
        yield f"it has {len(semantic_classes)} semantic classes, and a mask supports {IGNORE_INDEX}"
    yield from find_duplicates(categories, "categories are named")
    yield from find_duplicates(semantic_classes, "semantic classes are named")
    yield from find_duplicates((frame.id for frame in frames), "images have id")
    yield from find_duplicates((posixpath.normpath(frame.file_name) for frame in frames), "images are named")
    for frame in frames:
        yield from _find_frame_problems(frame)


def find_duplicates(values: Iterable[object], description: str) -> Iterator[str]:
    """Yield a message such as "2 images have id 7" for each repeated value."""
    return (f"{count} {description} {value}" for value, count in Counter(values).items() if count > 1)


def find_content_problems(files: DirectoryFiles | ArchiveFiles, frames: Sequence[Frame]) -> list[str]:
    """Return a message for each RLE or file that does not fit its frame. Reads the ends of each file.

    A dataset that has none of its images, such as the output of `train predict --ships-only`, is valid.
    """
    has_images = any(files.has_file(frame.file_name) for frame in frames)
    results = map_in_threads(partial(_find_content_problem, files, has_images), frames, _FRAMES_PER_TASK)
    return [problem for problem in results if problem]


def validate_file(files: DatasetFiles, frame: Frame, file_name: str, content: bytes) -> None:
    """Raise UserError unless `content`, the frame's image or semantic mask, is complete and of its size."""
    location = files.get_location(file_name)
    validate_not_truncated(content, location)
    with open_image(content, location) as image:
        if file_name == frame.file_name:
            if image.format == "PNG" and strip_metadata(content) != content:
                image.load()  # Its EXIF orientation may follow the pixels.
            validate_frame_size(frame, *get_upright_size(image), location)
        else:
            validate_semantic_mode(image, location)
            validate_frame_size(frame, *image.size, location)


def _find_frame_problems(frame: Frame) -> Iterator[str]:
    if not 0 <= frame.id <= MAX_FRAME_ID:
        yield f"{frame.file_name} has id {frame.id}, which is not from 0 to {MAX_FRAME_ID}"
    for name in frame.file_names:
        if _INVALID_IN_FILE_NAME.search(name):
            yield f"the file name {name!r} contains a control character"
        elif is_path_traversal(name):
            yield f"image {frame.id} names a file outside the dataset"
    for number, annotation in enumerate(frame.annotations, 1):
        if problem := _find_annotation_problem(annotation, frame):
            yield f"{frame.file_name}, annotation {number}: {problem}"


def _find_annotation_problem(annotation: Annotation, frame: Frame) -> str | None:
    left, top, width, height = annotation.bbox
    if max(-left, -top, left + width - frame.width, top + height - frame.height) > _BOX_TOLERANCE_PX:
        return f"its box {list(annotation.bbox)} is not within the frame of {frame.width}x{frame.height}"
    if annotation.segmentation and annotation.segmentation.get("size") != [frame.height, frame.width]:
        size = annotation.segmentation.get("size")
        return f"its RLE has size {size!r:.40}, and the image [{frame.height}, {frame.width}]"
    return None


def _find_content_problem(files: DirectoryFiles | ArchiveFiles, has_images: bool, frame: Frame) -> str | None:
    try:
        for name in frame.file_names if has_images else ():
            header, trailer = files.read_ends(name)
            if parse_image_size(header) != (frame.width, frame.height) or not has_end_marker(trailer, name):
                validate_file(files, frame, name, files.read(name))
        validate_frame_masks(frame, files.get_location(frame.file_name))
    except UserError as error:
        return str(error)
    return None
