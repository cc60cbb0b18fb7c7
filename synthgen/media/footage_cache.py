"""An even subsample of a user's footage, decoded once and shared by all worker processes."""

import math
import os
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from blender_scenes.errors import UserError
from synthgen.dataset.footage_provenance import FootageProvenance
from synthgen.footage import check_footage, find_source_footage, read_footage_file
from synthgen.media.image_ops import downscale_image
from synthgen.media.images import FootageFrame
from synthgen.media.videos import is_video, measure_video_duration_s
from synthgen.utils.parallel import map_in_threads
from synthgen.utils.progress import show_progress
from synthgen.utils.sampling import subsample_evenly

FULL_HD_PIXELS = 1920 * 1080
_MAX_VIDEO_FPS = 1
_DEFAULT_MAX_FRAME_COUNT = 500


class FootageCache:
    """Holds decoded frames that are spread evenly over images and videos, at most one a second of video.

    The pixels are in a memory-mapped temporary file, so pickled copies are small. A copy works only while
    the original exists.

    Args:
        source: An image, a video, or a directory of either.
        min_size_wh: Frames are downscaled until they just cover this size. With None, they are downscaled to
            the pixel count of 1080p.
        max_count: The maximum number of frames.
        progress: Show a progress bar.
        is_validated: The caller has checked that all files are readable, so that check is skipped.

    Attributes:
        origins: The source file and video position of each frame, without its pixels.
        provenances: The provenance of each frame.

    Raises:
        UserError: `source` holds no footage, or has unreadable files. The message names them.
    """

    def __init__(
        self,
        source: Path | str,
        min_size_wh: tuple[int, int] | None = None,
        max_count: int = _DEFAULT_MAX_FRAME_COUNT,
        progress: bool = False,
        is_validated: bool = False,
    ) -> None:
        files = find_source_footage(source)
        descriptor, self._path = tempfile.mkstemp(prefix="synthgen-footage-")
        weakref.finalize(self, _remove_cache_file, self._path, os.getpid())
        self._memory_map: np.ndarray | None = None
        self._offsets_and_shapes: list[tuple[int, tuple[int, ...]]] = []
        self.origins: list[FootageFrame] = []
        with os.fdopen(descriptor, "wb") as cache_file:
            for frame in _read_subsample(files, source, min_size_wh, max_count, progress, is_validated):
                self._offsets_and_shapes.append((cache_file.tell(), frame.pixels.shape))
                cache_file.write(frame.pixels.data)
                self.origins.append(replace(frame, pixels=np.empty(0)))
        footage = FootageProvenance(list(dict.fromkeys(origin.file for origin in self.origins)))
        self.provenances = [footage.get_provenance(origin.file, origin.index) for origin in self.origins]

    @cached_property
    def names(self) -> list[str]:
        """Each frame's path relative to the source directory. A video frame is named FILE#INDEX."""
        return [origin.name for origin in self.origins]

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, index: int) -> np.ndarray:
        """Return a frame as read-only (H, W, 3) uint8 RGB."""
        if self._memory_map is None:
            self._memory_map = np.asarray(np.memmap(self._path, np.uint8, "r"))
        offset, shape = self._offsets_and_shapes[index]
        return self._memory_map[offset : offset + math.prod(shape)].reshape(shape)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_memory_map": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # A copy could outlive the original, whose file it reads.


def _read_subsample(
    files: list[Path],
    source: Path | str,
    min_size_wh: tuple[int, int] | None,
    max_count: int,
    progress: bool,
    is_validated: bool,
) -> Iterator[FootageFrame]:
    """Yield at most `max_count` downscaled frames: first the still images, then the video frames."""

    def read_still(file: Path) -> FootageFrame:
        return _downscale_frame(next(read_footage_file(file, source)), min_size_wh)

    videos = subsample_evenly([file for file in files if is_video(file)], max_count)
    all_stills = [file for file in files if not is_video(file)]
    if not is_validated:
        check_footage(videos)
    durations_s = [max(measure_video_duration_s(video), 1) for video in videos]
    total_duration_s = sum(durations_s)
    # One second of video has the weight of one still image, and each video contributes at least one frame.
    proportional_count = int(max_count * total_duration_s / (total_duration_s + len(all_stills)))
    video_frame_count = max(proportional_count, min(len(videos), max_count // 2))
    stills = subsample_evenly(all_stills, max_count - video_frame_count)
    if not is_validated:
        check_footage(sorted(set(files) - {*stills, *videos}))
    with show_progress("Reading targets", len(stills) + len(videos), enabled=progress) as advance:
        try:
            for frame in map_in_threads(read_still, stills):
                yield frame
                advance(1)
        except UserError:
            check_footage(stills)  # Raises an error that names all corrupt files, not only the first.
            raise
        unassigned_count = max(max_count - len(stills) - len(videos), 0)
        for video, duration_s in zip(videos, durations_s, strict=True):
            frame_count = 1 + int(unassigned_count * (duration_s / total_duration_s))
            fps = min(frame_count / duration_s, _MAX_VIDEO_FPS)
            for frame in islice(read_footage_file(video, source, fps), frame_count):
                yield _downscale_frame(frame, min_size_wh)
            advance(1)


def _downscale_frame(frame: FootageFrame, min_size_wh: tuple[int, int] | None) -> FootageFrame:
    height, width = frame.pixels.shape[:2]
    if min_size_wh:
        scale = max(min_size_wh[0] / width, min_size_wh[1] / height)
    else:
        scale = (FULL_HD_PIXELS / width / height) ** 0.5
    return replace(frame, pixels=downscale_image(frame.pixels, scale))


def _remove_cache_file(path: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked worker must not delete the file that other processes read.
        Path(path).unlink(missing_ok=True)
