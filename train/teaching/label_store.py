"""A directory of pseudo-label revisions, read frame by frame: its corrections and its reusable labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.footage_provenance import FootageProvenance
from synthgen.dataset.reader import Dataset
from synthgen.footage import find_source_footage
from synthgen.media.videos import is_video
from train.recipe import TrainingRecipe
from train.teaching.footage import ValidatedFootage
from train.teaching.legacy_labels import has_evident_edit, read_legacy_frames
from train.teaching.revisions import (
    REMOVED,
    Revision,
    StoredFrame,
    TeacherConfig,
    read_revisions,
    read_stored_frames,
)

_TEACHER_VERSION = 1


def create_teacher_config(
    datasets: Sequence[str], contents: str | None, targets: str | None, recipe: TrainingRecipe
) -> TeacherConfig:
    """Return all that a teacher depends on, given the fingerprints of its `datasets` and `targets`.

    `contents` is the datasets' `compute_content_digest`; a run of release 0.1 recorded none.
    Its `repr` is hashed into the teacher's file name, so the order of the keys is part of the stored format.
    """
    return {
        "version": _TEACHER_VERSION,
        "datasets": list(datasets),
        "contents": contents,
        "targets": targets,
        "ship_free_targets": recipe.data.ship_free_targets,
        "seed": recipe.fit.seed,
        **recipe.teacher.model_dump(exclude={"share", "most_frames"}),
    }


@dataclass(frozen=True)
class FrameHistory:
    """The labels of one frame that some revision has a correction for. `versions` are oldest first."""

    versions: Sequence[StoredFrame]

    @cached_property
    def latest(self) -> StoredFrame:
        """The effective version: one edited since the last revision was written, or else the newest."""
        merged = {key: value for version in self.versions for key, value in version.merged.items()}
        edited = [
            version
            for version in self.versions
            if version.correction != merged.get(version.revision.id, version.written_correction)
        ]
        if not edited:
            unmerged = [
                version
                for version in self.versions
                if version.correction and version.revision.id not in merged
            ]
            return (unmerged or self.versions)[-1]
        if len({version.correction for version in edited}) > 1:
            # For changed footage, release 0.1 wrote a second, uncorrected dataset beside the corrected one.
            confirmed = [
                version for version in edited if version.revision.record or has_evident_edit(version)
            ]
            edited = confirmed or edited
        for version in edited:
            if version.correction != edited[-1].correction:
                raise UserError(
                    f"One frame has two different corrections: {_format_version(version)} and "
                    f"{_format_version(edited[-1])}. Undo one, or move its dataset out of "
                    f"{version.revision.dataset.root.parent}."
                )
        return edited[-1]

    def is_applied_in(self, revision: Revision) -> bool:
        """Return whether `revision` has the latest correction. Lacking the frame counts as its removal."""
        for version in self.versions:
            if version.revision is revision:
                return version.correction == self.latest.correction
        return self.latest.correction in (None, REMOVED)


class LabelStore:
    """A snapshot of the revisions in `directory`, for a job's `footage` (paths by fingerprint)."""

    def __init__(self, directory: Path, footage: Mapping[str, Path]) -> None:
        self.revisions = read_revisions(directory)
        self._footage = footage
        self._stored_frames = [
            stored
            for revision in self.revisions
            if revision.record
            for stored in read_stored_frames(revision)
        ]
        self._histories: dict[str, dict[str, FrameHistory]] = {}

    def find_current_dataset(
        self, fingerprint: str, teacher: TeacherConfig, frame_limit: int
    ) -> Dataset | None:
        """Return the oldest revision that is for this footage and teacher, and has every correction.

        A dataset of release 0.1 serves any teacher, since all of its frames count as corrected.
        """
        for revision in self.revisions:
            record = revision.record
            if revision.footage_fingerprint != fingerprint:
                continue
            if not all(map(revision.has_image, revision.dataset.frames)):
                continue
            if record and (revision.teacher, record.frame_limit) != (teacher, frame_limit):
                continue
            if self._is_unchanged_legacy_store() or all(
                history.is_applied_in(revision) for history in self.find_histories(fingerprint).values()
            ):
                return revision.dataset
        return None

    def find_histories(self, fingerprint: str) -> dict[str, FrameHistory]:
        """Return the history of each corrected frame that the footage holds, by source digest."""
        if fingerprint not in self._histories:
            footage = ValidatedFootage(self._footage[fingerprint], fingerprint)
            versions: defaultdict[str, dict[Revision, StoredFrame]] = defaultdict(dict)
            legacy_revisions = [revision for revision in self.revisions if not revision.record]
            legacy = [
                stored for revision in legacy_revisions for stored in read_legacy_frames(revision, footage)
            ]
            for stored in (*legacy, *self._stored_frames):
                by_revision = versions[stored.provenance.source_digest]
                # Release 0.1 labelled identical files separately.
                if stored.revision not in by_revision or (stored.frame and has_evident_edit(stored)):
                    by_revision[stored.revision] = stored
            self._histories[fingerprint] = {
                digest: FrameHistory(list(by_revision.values()))
                for digest, by_revision in versions.items()
                if any(stored.correction for stored in by_revision.values())
                and _is_in_footage(next(iter(by_revision.values())), footage)
            }
        return self._histories[fingerprint]

    def find_reusable_labels(self, teacher: TeacherConfig, ship_free: bool) -> dict[str, StoredFrame]:
        """Return the uncorrected labels that `teacher` wrote, by source digest."""
        return {
            stored.provenance.source_digest: stored
            for stored in self._stored_frames
            if stored.correction is None
            and stored.teacher == teacher
            and stored.revision.record
            and stored.revision.record.ship_free == ship_free
        }

    def find_correction_teachers(self) -> list[tuple[Path, TeacherConfig]]:
        """Return the dataset path and the config of each teacher whose corrected labels the job uses."""
        if self._is_unchanged_legacy_store():
            return [(revision.dataset.root, revision.teacher) for revision in self.revisions]
        latest = [history.latest for key in self._footage for history in self.find_histories(key).values()]
        corrected = [stored for stored in latest if stored.correction and stored.frame]
        by_teacher = {repr(stored.teacher): stored for stored in corrected}
        return [(stored.revision.dataset.root, stored.teacher) for stored in by_teacher.values()]

    def _is_unchanged_legacy_store(self) -> bool:
        """Return whether all revisions are release 0.1's for the job's footage, which needs no decoding."""
        return all(
            not revision.record and revision.footage_fingerprint in self._footage
            for revision in self.revisions
        )


def _is_in_footage(stored: StoredFrame, footage: ValidatedFootage) -> bool:
    image_digests, video_digests = _compute_source_digests(footage)
    return stored.provenance.source_digest in image_digests or stored.provenance.group in video_digests


@lru_cache(maxsize=16)
def _compute_source_digests(footage: ValidatedFootage) -> tuple[set[str], set[str]]:
    """Return the digests of the footage's images, and of its videos."""
    files = find_source_footage(footage.path)
    provenance = FootageProvenance(files)
    image_digests = {provenance.get_provenance(file).source_digest for file in files if not is_video(file)}
    return image_digests, {provenance.get_provenance(file).group for file in files if is_video(file)}


def _format_version(version: StoredFrame) -> str:
    root = version.revision.dataset.root
    return str(root / version.frame.file_name) if version.frame else f"its removal from {root}"
