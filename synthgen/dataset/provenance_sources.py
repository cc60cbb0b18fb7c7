"""Creating the provenance of rendered frames, photographs and video frames."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synthgen.dataset.provenance import Domain, Provenance, compute_digest
from synthgen.media.image_metadata import strip_metadata
from synthgen.media.videos import VIDEO_SUFFIXES

_VIDEO_BLOCK_COUNT = 16
_VIDEO_BLOCK_BYTES = 16384
_VIDEO_EXTENSIONS = "|".join(suffix[1:] for suffix in sorted(VIDEO_SUFFIXES))
# The augmented copies of a photograph differ only in this suffix.
_ROBOFLOW_COPY = re.compile(r"\.rf\.[0-9a-f]{32}.*")
_ROBOFLOW_FRAME = re.compile(rf"(.*_(?:{_VIDEO_EXTENSIONS}))-\d+_", re.IGNORECASE)
_CVAT_FRAME = re.compile(r"frame_\d{6}\.\w+")


class RenderProvenance:
    """Creates the provenance of one render job's frames, from the `info` of its dataset."""

    def __init__(self, info: Mapping[str, Any]) -> None:
        self._seed = info.get("seed")
        self._job_digest = compute_digest([info.get(key) for key in ("recipe", "models", "skies")])

    def create_provenance(self, frame_id: int, environment: Mapping[str, Any] | None) -> Provenance:
        """Return the provenance of a frame, given its id in the job and its `environment` record, if any."""
        source_digest = compute_digest([self._job_digest, frame_id])
        if environment is None:
            return Provenance(Domain.RENDERED, source_digest, source_digest)
        original = dict(environment)
        original["id"] = original.pop("original_id", original["id"])  # Merging renumbers environments.
        return Provenance(Domain.RENDERED, compute_digest([self._seed, original]), source_digest)


def compute_image_digest(content: bytes) -> str:
    """Return a digest of an image file that does not depend on its metadata."""
    return compute_digest(strip_metadata(content))


def compute_video_digest(path: Path) -> str:
    """Return a digest of a video file's size and of evenly spaced blocks, in constant time."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        blocks = [size.to_bytes(8)]
        for index in range(_VIDEO_BLOCK_COUNT):
            file.seek(size * index // _VIDEO_BLOCK_COUNT)
            blocks.append(file.read(_VIDEO_BLOCK_BYTES))
    return compute_digest(b"".join(blocks))


def compute_video_name_group(name: str) -> str:
    """Return the group of frames whose video is known only by name. Roboflow spells a.mp4 as a_mp4."""
    return compute_digest(["video", re.sub(r"[\W_]", "", posixpath.basename(name)).casefold()])


def create_video_frame_provenance(video_digest: str, frame_index: int) -> Provenance:
    """Return the provenance of one frame of the video whose `compute_video_digest` is `video_digest`."""
    return Provenance(Domain.REAL, video_digest, compute_digest([video_digest, frame_index]))


def create_image_provenances(names: Sequence[str], digests: Sequence[str]) -> list[Provenance]:
    """Return the provenance of each still image of one source, grouped by labelling tools' naming schemes.

    Args:
        names: Each image's POSIX path within the source.
        digests: Each image's `compute_image_digest`.
    """
    # Such names recur in unrelated sources, so the first image's digest identifies the group.
    first_digests: dict[tuple[str, str], str] = {}
    provenances = []
    for path, digest in zip(names, digests, strict=True):
        directory, name = posixpath.split(path)
        if video := _ROBOFLOW_FRAME.match(name):
            group = compute_video_name_group(video[1])
        elif _CVAT_FRAME.fullmatch(name):
            group = first_digests.setdefault(("cvat", directory), digest)
        elif _ROBOFLOW_COPY.search(name):
            group = first_digests.setdefault(("roboflow", remove_roboflow_suffix(name)), digest)
        else:
            group = digest
        provenances.append(Provenance(Domain.REAL, group, digest))
    return provenances


def remove_roboflow_suffix(name: str) -> str:
    """Return a file name without the ".rf.HASH.jpg" suffix that Roboflow adds."""
    return _ROBOFLOW_COPY.sub("", name)
