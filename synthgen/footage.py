"""Finding, validating and decoding the images and videos of a user's footage."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.records import ANNOTATIONS_FILE
from synthgen.media.images import IMAGE_SUFFIXES, FootageFrame, is_image, read_image
from synthgen.media.videos import VIDEO_SUFFIXES, is_video, read_video_frames
from synthgen.utils.filesystem import list_visible_files
from synthgen.utils.formatting import format_truncated_list
from synthgen.utils.outputs import is_generated_image
from synthgen.utils.parallel import map_in_threads

OVERLAY_DIRECTORY = "overlays"
COMPARISON_SHEET_FILE = "before-after.jpg"
BACKGROUND_SHEET_FILE = "backgrounds.jpg"
_LABEL_DIRECTORIES = ("masks", "labels", OVERLAY_DIRECTORY)


def find_footage(source: Path | str) -> list[Path]:
    """Return the images and videos under a directory, except generated images, or the one file given.

    Raises UserError if there are none.
    """
    source = Path(source)
    if not source.exists():
        raise UserError(f"{source} does not exist. Give a directory of images or videos, or one such file.")
    if not source.is_dir():
        return filter_footage([source], source)
    return filter_footage(filterfalse(is_generated_image, list_visible_files(source)), source)


def find_source_footage(source: Path | str) -> list[Path]:
    """Return the files of `find_footage`, except a labelled dataset's masks, overlays and contact sheets.

    If that would exclude every file, none is excluded.
    """

    def is_label_image(file: Path) -> bool:
        is_sheet = file.name in (COMPARISON_SHEET_FILE, BACKGROUND_SHEET_FILE)
        if is_sheet and file.with_name(ANNOTATIONS_FILE).exists():
            return True
        return any(name.lower() in _LABEL_DIRECTORIES for name in file.relative_to(source).parts[:-1])

    files = find_footage(source)
    return [file for file in files if not is_label_image(file)] or files


def filter_footage(candidates: Iterable[Path], source: Path) -> list[Path]:
    """Return the images and videos among `candidates`. Raises UserError about `source` if there are none."""
    if files := [path for path in candidates if is_image(path) or is_video(path)]:
        return files
    suffixes = " ".join([*sorted(IMAGE_SUFFIXES), *sorted(VIDEO_SUFFIXES)])
    raise UserError(f"{source} holds no images or videos. The supported suffixes are: {suffixes}")


def check_footage(files: Iterable[Path]) -> None:
    """Decode each image and the first frame of each video, and raise one UserError for all that fail."""
    if error_messages := [message for message in map_in_threads(_find_decoding_error, files) if message]:
        raise UserError(format_truncated_list(error_messages))


def pictures(source: Path | str, per_second: float | None = 1) -> Iterator[FootageFrame]:
    """Yield every image in `source`, and `per_second` frames per second of every video (None for all)."""
    for file in find_footage(source):
        yield from read_footage_file(file, source, per_second)


def read_footage_file(file: Path, source: Path | str, per_second: float | None = 1) -> Iterator[FootageFrame]:
    """Yield the frames of one `file` of `source`. A corrupt video yields the frames before the corruption."""
    name = file.relative_to(source).as_posix() if Path(source).is_dir() else file.name
    if is_video(file):
        yield from read_video_frames(file, per_second, name, stop_at_corruption=True)
    else:
        yield FootageFrame(name, read_image(file), file)


def _find_decoding_error(file: Path) -> str | None:
    try:
        if is_video(file):
            next(read_video_frames(file))
        else:
            read_image(file)
    except UserError as error:
        return str(error)
    return None
