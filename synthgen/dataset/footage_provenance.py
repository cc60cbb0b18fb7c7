"""The provenance of the files in a user's footage."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.provenance import Domain, Provenance
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.provenance_sources import (
    compute_image_digest,
    compute_video_digest,
    create_image_provenances,
    create_video_frame_provenance,
)
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import ANNOTATIONS_FILE
from synthgen.media.videos import is_video
from synthgen.utils.parallel import map_in_threads


class FootageProvenance:
    """The provenance of each of `files`. A dataset's images have the provenance that the dataset stores."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._by_file = _read_stored_provenances(files)
        videos = [file for file in files if is_video(file)]
        for video, digest in zip(videos, map_in_threads(compute_video_digest, videos), strict=True):
            self._by_file[video] = Provenance(Domain.REAL, digest, digest)
        images = [file for file in files if file not in self._by_file]
        digests = list(map_in_threads(lambda file: compute_image_digest(file.read_bytes()), images))
        provenances = create_image_provenances([file.as_posix() for file in images], digests)
        self._by_file.update(zip(images, provenances, strict=True))

    def get_provenance(self, file: Path, frame_index: int | None = None) -> Provenance:
        """Return the provenance of an image, of a whole video, or of the video's frame `frame_index`."""
        provenance = self._by_file[file]
        if frame_index is None:
            return provenance
        return create_video_frame_provenance(provenance.group, frame_index)


def _read_stored_provenances(files: Sequence[Path]) -> dict[Path, Provenance]:
    stored: dict[Path, Provenance | None] = {}
    for root in {directory.resolve().parent for directory in {file.parent for file in files}}:
        if (root / ANNOTATIONS_FILE).is_file():
            with suppress(UserError):  # Another tool's COCO file stores no provenance.
                frames = add_missing_provenance(Dataset.open(root)).frames
                stored |= {root / frame.file_name: frame.provenance for frame in frames}
    found = ((file, stored.get(file.parent.resolve() / file.name)) for file in files if stored)
    return {file: provenance for file, provenance in found if provenance}
