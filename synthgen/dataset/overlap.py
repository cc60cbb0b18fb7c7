"""Detecting data leakage: validation frames that are also training frames, or are derived from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Self

from blender_scenes.errors import UserError
from synthgen.dataset.footage_provenance import FootageProvenance
from synthgen.dataset.provenance import Domain, Provenance, compute_digest
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.provenance_sources import (
    compute_image_digest,
    compute_video_name_group,
    remove_roboflow_suffix,
)
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.media.image_similarity import compute_perceptual_hash, estimate_correlation
from synthgen.media.videos import is_video
from synthgen.utils.formatting import format_count, format_truncated_list
from synthgen.utils.parallel import map_in_threads

_MIN_COPY_CORRELATION = 0.9


@dataclass(frozen=True)
class FrameDigests:
    """Identifies a set of training frames without their pixels or names.

    Attributes:
        keys: Provenance groups, source digests and image file digests.
        perceptual_hashes: The hashes of the real images, by a digest of their stem. They identify a copy
            that another tool resized or recolored, which has no provenance.
    """

    keys: frozenset[str] = frozenset()
    perceptual_hashes: Mapping[str, frozenset[int]] = field(default_factory=dict)

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Digest each frame, the tiles of its mosaic, and the real targets that it was adapted to."""

        def digest_frame(frame: Frame) -> FrameDigests:
            assert frame.provenance
            content = dataset.files.read(frame.file_name)
            keys = frame.provenance.content_keys | frame.provenance.target_keys
            hashes = {}
            if frame.provenance.domain is Domain.REAL:
                perceptual_hash = compute_perceptual_hash(
                    content, dataset.files.get_location(frame.file_name)
                )
                hashes[_compute_stem_digest(_get_source_name(frame))] = frozenset([perceptual_hash])
            return cls(frozenset([*keys, compute_image_digest(content)]), hashes)

        return cls.from_parts(map_in_threads(digest_frame, add_missing_provenance(dataset).frames))

    @classmethod
    def from_footage(cls, files: Sequence[Path]) -> Self:
        """Digest each image, and each video as a group of all its frames."""
        footage = FootageProvenance(files)

        def digest_file(file: Path) -> FrameDigests:
            provenance = footage.get_provenance(file)
            keys = provenance.content_keys | provenance.target_keys
            if is_video(file):
                return cls(frozenset([*keys, compute_video_name_group(file.name)]))
            hashes = {_compute_stem_digest(file.name): frozenset([compute_perceptual_hash(file, file)])}
            return cls(frozenset(keys), hashes)

        return cls.from_parts(map_in_threads(digest_file, files))

    @classmethod
    def from_parts(cls, parts: Iterable["FrameDigests"]) -> Self:
        """Return the union of `parts`."""
        keys: set[str] = set()
        hashes: dict[str, set[int]] = defaultdict(set)
        for part in parts:
            keys |= part.keys
            for stem_digest, values in part.perceptual_hashes.items():
                hashes[stem_digest] |= values
        return cls(
            frozenset(keys), {stem_digest: frozenset(values) for stem_digest, values in hashes.items()}
        )

    def contains_provenance(self, provenance: Provenance) -> bool:
        """Return whether a frame or one of its tiles shares a source or group with a training frame."""
        return not self.keys.isdisjoint(provenance.content_keys)

    def contains_image(self, content: bytes, name: str) -> bool:
        """Return whether an image file is a training frame, or a changed copy of one with the same stem."""
        if compute_image_digest(content) in self.keys:
            return True
        candidates = self.perceptual_hashes.get(_compute_stem_digest(name))
        if not candidates:
            return False
        perceptual_hash = compute_perceptual_hash(content, name)
        return any(
            estimate_correlation(perceptual_hash, other) > _MIN_COPY_CORRELATION for other in candidates
        )

    def find_overlap(self, dataset: Dataset) -> list[Frame]:
        """Return the frames of `dataset` that share their source or their group with a training frame."""

        def is_contained(frame: Frame) -> bool:
            assert frame.provenance
            return self.contains_provenance(frame.provenance) or self.contains_image(
                dataset.files.read(frame.file_name), _get_source_name(frame)
            )

        frames = add_missing_provenance(dataset).frames if self.keys else []
        return [
            frame
            for frame, overlaps in zip(frames, map_in_threads(is_contained, frames), strict=True)
            if overlaps
        ]

    def to_json(self) -> dict[str, Any]:
        """Return a deterministic JSON record, with the hashes in hexadecimal."""
        hashes = {stem: sorted(map(hex, values)) for stem, values in sorted(self.perceptual_hashes.items())}
        return {"keys": sorted(self.keys), "perceptual_hashes": hashes}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """Parse the result of `to_json`."""
        hashes = {
            stem_digest: frozenset(int(value, 16) for value in values)
            for stem_digest, values in record["perceptual_hashes"].items()
        }
        return cls(frozenset(record["keys"]), hashes)


def check_validation_disjoint(training: FrameDigests, validation: Dataset) -> None:
    """Raise UserError if `validation` holds a training frame, a copy of one, or a frame of the same group."""
    if overlap := training.find_overlap(validation):
        raise UserError(
            f"{validation.root} holds {format_count(len(overlap), 'frame')} that would be trained on, so its "
            f"metrics would be inflated:\n{format_overlap(overlap)}\nRemove them from one set; `synthgen "
            "split` divides a dataset, and another --seed gives new renders."
        )


def format_overlap(frames: Sequence[Frame]) -> str:
    """Return the source file names of `frames`, followed by the possible causes of their overlap."""
    names = format_truncated_list(
        list(dict.fromkeys(frame.details.get("source_file", frame.file_name) for frame in frames))
    )
    return (
        f"{names}\nEach is a training frame, footage, an `adapt` target, a copy of one of those, or from the "
        "same video or rendered environment as one."
    )


def _get_source_name(frame: Frame) -> str:
    return frame.file_name if "video" in frame.details else frame.details.get("source_file", frame.file_name)


def _compute_stem_digest(path: str) -> str:
    # Roboflow exports a.jpg as a_jpg.rf.HASH.jpg, so both must give the stem "a".
    name = PurePosixPath(path).name
    original = remove_roboflow_suffix(name)
    stem = PurePosixPath(name).stem if original == name else original.rpartition("_")[0] or original
    return compute_digest("".join(filter(str.isalnum, stem.casefold())))
