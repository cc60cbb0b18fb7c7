"""One revision of pseudo-labels: the dataset written for one state of the footage and one teacher.

A revision is written once, and then only its user edits it. It records what was written, to detect edits.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from blender_scenes.errors import UserError
from synthgen.dataset.provenance import Domain, Provenance, compute_digest
from synthgen.dataset.reader import Dataset, UnsupportedFormatError
from synthgen.dataset.records import ANNOTATIONS_FILE, Frame

REVISION_KEY = "revision"
"""In a dataset's info: its RevisionRecord."""
EARLIER_TEACHERS_KEY = "earlier"
"""In `info.teacher`: the other teachers whose labels the corrected frames started from."""
WRITTEN_DIGEST_KEY = "written_digest"
"""In a frame's details: its `compute_label_digest` when it was written."""
REMOVED = "removed"
"""The correction of a frame that the user removed."""

type TeacherConfig = dict[str, Any]
"""Identifies a teacher by its inputs. See `create_teacher_config`."""


class FrameRecord(BaseModel):
    """What a revision was written with for one frame.

    Attributes:
        source_digest: As in the frame's provenance.
        group: As in the frame's provenance.
        correction: The correction that was carried over, or None for the teacher's own labels.
        earlier_teacher: Index into `info.teacher.earlier`, or None for the revision's own teacher.
        merged: The frame's correction in each older revision at that time, by revision id. Empty if none of
            them had one.
    """

    source_digest: str
    group: str
    correction: str | None = None
    earlier_teacher: int | None = None
    merged: dict[str, str | None] = {}


class RevisionRecord(BaseModel):
    """What a revision was written with.

    `sequence` orders the revisions of a directory, and `frames[index]` has the image id index + 1.
    """

    id: str = ""
    sequence: int
    frame_limit: int
    ship_free: bool
    frames: list[FrameRecord]


@dataclass(frozen=True, eq=False)
class Revision:
    """A pseudo-label dataset. `record` is None for a dataset written by release 0.1."""

    dataset: Dataset
    record: RevisionRecord | None

    @property
    def id(self) -> str:
        """A key that is unique within the label directory."""
        return self.record.id if self.record else self.footage_fingerprint

    @property
    def sequence(self) -> int:
        """The position in the order of writing, from 1. Datasets of release 0.1 have 0."""
        return self.record.sequence if self.record else 0

    @property
    def footage_fingerprint(self) -> str:
        """The fingerprint of the footage when it was labelled."""
        return self.dataset.info["footage"]

    @property
    def teacher(self) -> TeacherConfig:
        """The config of the teacher that labelled the uncorrected frames."""
        return {
            key: value for key, value in self.dataset.info["teacher"].items() if key != EARLIER_TEACHERS_KEY
        }

    def has_image(self, frame: Frame) -> bool:
        """Return whether the image file of `frame` still exists."""
        return (self.dataset.root / frame.file_name).is_file()


@dataclass(frozen=True, eq=False)
class StoredFrame:
    """One frame's labels in one revision, as they are now.

    Attributes:
        revision: Where they are stored.
        provenance: Identifies the frame.
        frame: None if the user removed it.
        teacher: The teacher that the labels started from.
        correction: A digest of the user's edit, which copies of it keep; REMOVED; or None if there is none.
        written_correction: `correction` when the revision was written.
        merged: As in FrameRecord.
    """

    revision: Revision
    provenance: Provenance
    frame: Frame | None
    teacher: TeacherConfig
    correction: str | None
    written_correction: str | None = None
    merged: Mapping[str, str | None] = field(default_factory=dict)


def read_revisions(directory: Path) -> list[Revision]:
    """Return the finished revisions in `directory`, oldest first."""
    revisions: dict[str, Revision] = {}
    for path in sorted(directory.glob(f"*/{ANNOTATIONS_FILE}")):
        with suppress(UnsupportedFormatError):
            dataset = Dataset.open(path)
            if not {"footage", "teacher"} <= dataset.info.keys():
                continue
            revision = Revision(dataset, _parse_record(dataset))
            if dataset.frames and not any(map(revision.has_image, dataset.frames)):
                raise UserError(f"{dataset.root} has none of its images. Restore them, or delete it.")
            first = revisions.setdefault(revision.id, revision)
            if first is not revision:
                raise UserError(
                    f"{first.dataset.root} and {dataset.root} label the same footage. Move one out of "
                    f"{directory}."
                )
    return sorted(revisions.values(), key=lambda revision: revision.sequence)


def read_stored_frames(revision: Revision) -> Iterator[StoredFrame]:
    """Yield each frame in the record of `revision`. Deleting its entry or its image removes a frame."""
    assert revision.record
    frames = [*filter(revision.has_image, revision.dataset.frames)]
    by_digest = {frame.provenance.source_digest: frame for frame in frames if frame.provenance}
    by_id = {frame.id: frame for frame in frames if not frame.provenance}  # An editor may drop unknown keys.
    for frame_id, record in enumerate(revision.record.frames, 1):
        provenance = Provenance(Domain.REAL, record.group, record.source_digest)
        correction = REMOVED
        frame = by_digest.get(record.source_digest) or by_id.get(frame_id)
        if frame:
            provenance = frame.provenance or provenance
            correction = read_label_digest(revision.dataset, frame)
        is_unchanged = (
            frame and correction == frame.details.get(WRITTEN_DIGEST_KEY) and record.correction != REMOVED
        )
        teacher = revision.teacher
        if record.earlier_teacher is not None:
            teacher = revision.dataset.info["teacher"][EARLIER_TEACHERS_KEY][record.earlier_teacher]
        current_correction = record.correction if is_unchanged else correction
        yield StoredFrame(
            revision, provenance, frame, teacher, current_correction, record.correction, record.merged
        )


def read_label_digest(dataset: Dataset, frame: Frame) -> str:
    """Read the semantic mask of `frame`, and return the frame's `compute_label_digest`."""
    mask_content = dataset.files.read(frame.mask_file_name) if frame.mask_file_name else b""
    return compute_label_digest(frame, mask_content)


def compute_label_digest(frame: Frame, mask_content: bytes) -> str:
    """Return a digest of a frame's labels that does not depend on the formatting of annotations.json."""
    annotations = [
        [
            annotation.category,
            [float(side) for side in annotation.bbox],
            annotation.segmentation,
            annotation.iscrowd,
            None if annotation.score is None else float(annotation.score),
            annotation.attributes,
        ]
        for annotation in frame.annotations
    ]
    digests = sorted(map(compute_digest, annotations))
    return compute_digest([digests, frame.has_ship_labels, compute_digest(mask_content)])


def _parse_record(dataset: Dataset) -> RevisionRecord | None:
    if REVISION_KEY not in dataset.info:
        return None
    try:
        return RevisionRecord.model_validate(dataset.info[REVISION_KEY])
    except ValidationError:
        raise UserError(
            f"info.{REVISION_KEY} in {dataset.root / ANNOTATIONS_FILE} is corrupt. Restore it, or delete "
            "that key to keep all of its frames as corrections."
        ) from None
