"""Decoding the frames of a video, upright and with their timestamps."""

import logging
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blender_scenes.errors import UserError
from synthgen.media.images import MAX_PIXEL_COUNT, FootageFrame, create_too_large_error

logger = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".flv"}
)
# Playlist formats are excluded, since they can refer to URLs.
_CONTAINER_FORMATS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,h264,hevc"
_PROBE_FRAME_COUNT = 30


def is_video(path: Path) -> bool:
    """Return whether `path` has the suffix of a supported video format."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def validate_sample_rate(per_second: float | None) -> None:
    """Raise UserError unless `per_second` is None, or positive and finite."""
    if per_second is not None and not 0 < per_second < math.inf:
        raise UserError(f"Cannot sample {per_second} frames per second. Give --fps a number above 0.")


def read_video_frames(
    path: Path, per_second: float | None = 1, name: str | None = None, stop_at_corruption: bool = False
) -> Iterator[FootageFrame]:
    """Yield the first frame at or after each multiple of 1 / `per_second` seconds.

    Args:
        path: The video file.
        per_second: The sample rate. None yields every frame.
        name: The prefix of each frame's name. The default is the file name.
        stop_at_corruption: If a decoding error follows the first frame, log a warning and stop, instead of
            raising UserError.
    """
    import av  # It is slow to import, and most commands do not need it.

    validate_sample_rate(per_second)
    exact_rate = Fraction(per_second or 0)
    rate = exact_rate.limit_denominator(10**6) or exact_rate  # A rate of 0 would mean every frame.
    next_sample_index = 0
    start_s = None
    time_s = Fraction(-1)
    try:
        with _open_video(path) as video:
            stream = video.streams.video[0]
            _validate_stream(path, stream)
            stream.codec_context.thread_type = "AUTO"
            period_s = 1 / _get_frame_rate(stream)
            time_base_s = stream.time_base or period_s
            decoder = _SkippingDecoder(path, video)
            for index, frame in decoder:
                timestamp_s = index * period_s if frame.pts is None else frame.pts * time_base_s
                if start_s is None:
                    start_s = timestamp_s
                time_s = max(time_s, timestamp_s - start_s)  # Some AVI files have out-of-order timestamps.
                if rate and time_s * rate < next_sample_index:
                    continue
                next_sample_index = math.floor(time_s * rate) + 1
                if 0 < rate < 1:  # At higher rates, few complete GOPs lie between samples.
                    decoder.target_pts = math.floor((start_s + next_sample_index / rate) / time_base_s)
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                frame_name = f"{name or path.name}#{index}"
                yield FootageFrame(
                    frame_name, np.ascontiguousarray(pixels), path, index, round(float(time_s), 3)
                )
            if start_s is not None:
                _warn_if_truncated(path, video, float(time_s + period_s))
                return
            cause = "it has no frames"
    except IndexError:
        cause = "it has no video track"
    except av.FFmpegError as error:
        cause = str(error.strerror)
    if not stop_at_corruption or start_s is None:
        raise UserError(f"{path} cannot be read as a video ({cause}). Replace it or remove it.")
    logger.warning("%s is corrupt after %.1f s (%s), so its later frames are skipped.", path, time_s, cause)


def measure_video_duration_s(path: Path) -> float:
    """Return the duration of a video that passed `check_footage`, by counting its packets."""
    # The header may not state a duration.
    with _open_video(path) as video:
        frame_count = sum(bool(packet.size) for packet in _demux_packets(video))
        return float(frame_count / _get_frame_rate(video.streams.video[0]))


def estimate_sample_count(path: Path, per_second: float) -> int:
    """Return about how many frames `read_video_frames` yields, from the header of a readable video."""
    with _open_video(path) as video:
        rate = min(per_second, float(_get_frame_rate(video.streams.video[0])))
        return max(math.ceil((video.duration or 0) / 1e6 * rate), 1)


class _Keyframe(NamedTuple):
    pts: int
    packet_index: int


class _SkippingDecoder:
    """Iterates over (index, frame) pairs. It may skip the groups of pictures (GOPs) before `target_pts`."""

    def __init__(self, path: Path, video: Any) -> None:
        self.target_pts: int | None = None
        self._path = path
        self._video = video
        self._frame_timestamps: list[int] = []  # In presentation order.
        self._keyframes: list[_Keyframe] = []

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        stream = self._video.streams.video[0]
        frame_index = 0
        has_skipped = False
        probe_timestamps: list[int] = []
        for packet_index, packet in enumerate(self._video.demux(stream)):
            if self._keyframes and packet_index < self._find_target_keyframe().packet_index:
                if not has_skipped:
                    stream.codec_context.flush_buffers()
                has_skipped = True
                continue
            for frame in packet.decode():
                if has_skipped:
                    if frame.pts < self._find_target_keyframe().pts:  # It references the skipped GOP.
                        continue
                    frame_index = bisect_left(self._frame_timestamps, frame.pts)
                    has_skipped = False
                yield frame_index, frame
                frame_index += 1
                if len(probe_timestamps) < _PROBE_FRAME_COUNT and self.target_pts is not None:
                    probe_timestamps.append(frame.pts)
                    if len(probe_timestamps) == _PROBE_FRAME_COUNT:
                        self._build_keyframe_index(probe_timestamps)

    def _find_target_keyframe(self) -> _Keyframe:
        """Return the last keyframe at or before `target_pts`."""
        return self._keyframes[max(bisect_right(self._keyframes, (self.target_pts, math.inf)) - 1, 0)]

    def _build_keyframe_index(self, probe_timestamps: list[int]) -> None:
        """Enable skipping if the packets' timestamps are unique, and match those of the decoded frames."""
        with _open_video(self._path) as video:
            packets = [
                (packet.pts, packet_index, packet.is_keyframe)
                for packet_index, packet in enumerate(_demux_packets(video))
                if packet.size and not packet.is_discard
            ]
        if None in probe_timestamps or any(pts is None for pts, _, _ in packets):
            return
        timestamps = sorted(pts for pts, _, _ in packets if pts >= probe_timestamps[0])
        keyframes = [
            _Keyframe(pts, packet_index) for pts, packet_index, is_keyframe in packets if is_keyframe
        ]
        if (
            timestamps[: len(probe_timestamps)] == probe_timestamps
            and len(set(timestamps)) == len(timestamps)
            and keyframes == sorted(keyframes)
        ):
            self._frame_timestamps = timestamps
            # The end is always decoded, to detect truncation. A frame may need a complete GOP before it.
            self._keyframes = keyframes[:-2]


def _open_video(path: Path) -> Any:
    import av

    return av.open(str(path.absolute()), container_options={"format_whitelist": _CONTAINER_FORMATS})


def _validate_stream(path: Path, stream: Any) -> None:
    if stream.codec_context is None:
        raise UserError(f"{path} is in a video codec that cannot be read. Convert it to H.264.")
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXEL_COUNT:
        raise create_too_large_error(path)


def _demux_packets(video: Any) -> Iterator[Any]:
    import av

    with suppress(av.FFmpegError):  # `read_video_frames` reports the error.
        yield from video.demux(video.streams.video[0])


def _warn_if_truncated(path: Path, video: Any, decoded_s: float) -> None:
    # This is not an error, since the frames that a camera recorded before it lost power are valid.
    stream = video.streams.video[0]
    # For an AVI file, FFmpeg reduces `video.duration` to match the file size.
    is_avi = video.format.name == "avi"
    declared_s = stream.frames * stream.time_base if is_avi else (video.duration or 0) / 1e6
    if declared_s - decoded_s > max(1, 0.02 * declared_s):
        logger.warning(
            "%s may be truncated: its frames end at %.1f s of %.1f s.", path, decoded_s, declared_s
        )


def _get_frame_rate(stream: Any) -> Fraction:
    return Fraction(stream.average_rate or stream.guessed_rate or 25)
