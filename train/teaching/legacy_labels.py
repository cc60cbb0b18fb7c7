"""Pseudo-labels written by release 0.1, which record neither provenance nor what the teacher wrote.

Any of their frames may have been corrected, so all count as corrected. They are identified by their pixels.
"""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from adapt.sample import Instance
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.footage_provenance import FootageProvenance
from synthgen.dataset.pictures import encode_image
from synthgen.dataset.provenance import Provenance
from synthgen.dataset.records import IGNORE_INDEX, Frame
from synthgen.footage import find_source_footage
from synthgen.media.footage_cache import FootageCache
from synthgen.media.image_ops import resize_image
from synthgen.media.images import decode_image, read_image
from synthgen.media.videos import is_video, read_video_frames
from synthgen.utils.parallel import map_in_threads
from train.teaching.footage import ValidatedFootage
from train.teaching.revisions import REMOVED, Revision, StoredFrame, read_label_digest

_THUMBNAIL_PX = 24
# Mean absolute differences, in 8-bit intensity.
_MAX_THUMBNAIL_ERROR = 1.0
_MAX_PIXEL_ERROR = 0.5
_VIDEO_FRAME_STEM = re.compile(r"(.*)-(\d{6,})")


def read_legacy_frames(revision: Revision, footage: ValidatedFootage) -> Iterator[StoredFrame]:
    """Yield the frames of `revision` that are from `footage`, including those that the user removed."""
    is_same_footage = revision.footage_fingerprint == footage.fingerprint
    identify = _identify_by_name if is_same_footage else _identify_by_pixels
    for provenance, frame in identify(revision, _get_footage_index(footage)):
        if frame and revision.has_image(frame):
            correction = read_label_digest(revision.dataset, frame)
            yield StoredFrame(revision, provenance, frame, revision.teacher, correction)
        else:
            yield StoredFrame(revision, provenance, None, revision.teacher, REMOVED)


def has_evident_edit(stored: StoredFrame) -> bool:
    """Return whether the frame was removed, or has instance masks that contradict its semantic mask."""
    dataset = stored.revision.dataset
    frame = stored.frame
    if frame is None or (semantic := dataset.semantic(frame)) is None:
        return True
    class_ids = get_class_ids(dataset.semantic_classes)
    expected = np.full(semantic.shape, IGNORE_INDEX, np.uint8)
    for ship in frame.ships:
        if ship.segmentation is None or ship.category not in class_ids:
            return True
        Instance.from_annotation(ship, *expected.shape).box_mask.fill(expected, class_ids[ship.category])
    is_ship = np.isin(semantic, [class_ids[name] for name in dataset.categories if name in class_ids])
    return not np.array_equal(np.where(is_ship, semantic, IGNORE_INDEX), expected)


class _FootageIndex:
    """Finds the image or video in the footage that a stored JPEG was made from."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files = find_source_footage(path)
        self.stills = [file for file in self._files if not is_video(file)]
        self._video_thumbnails: dict[tuple[Path, int], np.ndarray | None] = {}
        self._selections: dict[int, list[tuple[str, Provenance]]] = {}
        self._still_matches: dict[tuple[Path, int], Path | None] = {}

    @cached_property
    def provenance(self) -> FootageProvenance:
        """The provenance of the footage's frames."""
        return FootageProvenance(self._files)

    def get_selection(self, max_frames: int) -> list[tuple[str, Provenance]]:
        """Return the name and provenance of each frame of the even subsample."""
        if max_frames not in self._selections:
            cache = FootageCache(self.path, (1, 1), max_frames, is_validated=True)
            self._selections[max_frames] = list(zip(cache.names, cache.provenances, strict=True))
        return self._selections[max_frames]

    def find_still(self, stored_path: Path, name: str | None) -> Path | None:
        """Return the source of the image at `stored_path`, whose name in the footage was `name`."""
        key = stored_path, stored_path.stat().st_mtime_ns
        if key not in self._still_matches:
            self._still_matches[key] = (
                self._search_stills(read_image(stored_path), name) if self.stills else None
            )
        return self._still_matches[key]

    def find_video(self, stored_path: Path, name: str, frame_index: int) -> Path | None:
        """Return the video whose frame `frame_index` is at `stored_path`."""
        image = read_image(stored_path)
        thumbnail = _create_thumbnail(image)
        for video in sorted(filter(is_video, self._files), key=lambda file: not self._has_name(file, name)):
            key = video, frame_index
            if key not in self._video_thumbnails:
                pixels = _read_video_frame(video, frame_index)
                self._video_thumbnails[key] = None if pixels is None else _create_thumbnail(pixels)
            other = self._video_thumbnails[key]
            if other is None or np.abs(other - thumbnail).mean() > _MAX_THUMBNAIL_ERROR:
                continue
            if self._has_name(video, name) or _matches_stored_image(
                _read_video_frame(video, frame_index), image
            ):
                return video
        return None

    def _search_stills(self, image: np.ndarray, name: str | None) -> Path | None:
        errors = np.abs(self._still_thumbnails - _create_thumbnail(image)).mean(axis=1)
        nearest = self.stills[errors.argmin()]
        if errors.min() > _MAX_THUMBNAIL_ERROR:
            return None
        # A fixed camera's frames have similar thumbnails, so another name needs a comparison of all pixels.
        return (
            nearest
            if self._has_name(nearest, name) or _matches_stored_image(read_image(nearest), image)
            else None
        )

    @cached_property
    def _still_thumbnails(self) -> np.ndarray:
        return np.stack([*map_in_threads(lambda file: _create_thumbnail(read_image(file)), self.stills)])

    def _has_name(self, file: Path, name: str | None) -> bool:
        return name == (file.name if file == self.path else file.relative_to(self.path).as_posix())


@lru_cache(maxsize=16)
def _get_footage_index(footage: ValidatedFootage) -> _FootageIndex:
    return _FootageIndex(footage.path)


def _identify_by_name(
    revision: Revision, footage_index: _FootageIndex
) -> Iterator[tuple[Provenance, Frame | None]]:
    frames = {_get_source_name(frame): frame for frame in revision.dataset.frames}
    for name, provenance in footage_index.get_selection(revision.dataset.info["most_frames"]):
        yield provenance, frames.get(name)


def _identify_by_pixels(
    revision: Revision, footage_index: _FootageIndex
) -> Iterator[tuple[Provenance, Frame | None]]:
    root = revision.dataset.root
    frames = sorted(revision.dataset.frames, key=lambda frame: frame.id)
    videos: dict[str, Path | None] = {}
    videos_by_stem: dict[str, Path] = {}
    stills: dict[int, Path | None] = {}
    for frame in filter(revision.has_image, frames):
        if record := frame.details.get("video"):
            if record["name"] not in videos:
                videos[record["name"]] = footage_index.find_video(
                    root / frame.file_name, record["name"], record["frame"]
                )
            if video := videos[record["name"]]:
                videos_by_stem[frame.stem.rpartition("-")[0]] = video
                yield footage_index.provenance.get_provenance(video, record["frame"]), frame
        else:
            still = stills[frame.id] = footage_index.find_still(
                root / frame.file_name, frame.details.get("source_file")
            )
            if still:
                yield footage_index.provenance.get_provenance(still), frame

    # Frames whose entry was deleted, but not their image.
    for path in sorted({*root.glob("images/*.jpg")} - {root / frame.file_name for frame in frames}):
        if (match := _VIDEO_FRAME_STEM.fullmatch(path.stem)) and match[1] in videos_by_stem:
            yield footage_index.provenance.get_provenance(videos_by_stem[match[1]], int(match[2])), None
        elif still := footage_index.find_still(path, None):
            yield footage_index.provenance.get_provenance(still), None

    # Stills whose image was deleted: the gap in the ids equals the gap in the footage's order.
    indices = {still: still_index for still_index, still in enumerate(footage_index.stills)}
    known_indices = [
        (0, -1),
        *((frame_id, indices[still] if still else None) for frame_id, still in stills.items()),
    ]
    for (first_id, first), (last_id, last) in pairwise(known_indices):
        if first is not None and last is not None and last - first == last_id - first_id:
            yield from (
                (footage_index.provenance.get_provenance(still), None)
                for still in footage_index.stills[first + 1 : last]
            )


def _get_source_name(frame: Frame) -> str | None:
    video = frame.details.get("video")
    return f"{video['name']}#{video['frame']}" if video else frame.details.get("source_file")


def _create_thumbnail(image: np.ndarray) -> np.ndarray:
    return resize_image(image.astype(np.float32), _THUMBNAIL_PX, _THUMBNAIL_PX).ravel()


def _read_video_frame(video: Path, frame_index: int) -> np.ndarray | None:
    frames = read_video_frames(video, None, stop_at_corruption=True)
    return next((frame.pixels for frame in frames if frame.index == frame_index), None)


def _matches_stored_image(source: np.ndarray | None, stored: np.ndarray) -> bool:
    """Return whether scaling and encoding `source` as labelling does gives the pixels `stored`."""
    if source is None:
        return False
    encoded = decode_image(encode_image(resize_image(source, *stored.shape[1::-1])), "a frame")
    return np.abs(encoded.astype(np.int16) - stored).mean() <= _MAX_PIXEL_ERROR
