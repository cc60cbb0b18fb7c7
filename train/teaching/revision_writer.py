"""Writing a new revision: corrections and reusable labels are copied, and the teacher labels the rest."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from adapt.features import map_feature_extraction
from synthgen.dataset.classes import build_semantic_classes, remap_classes
from synthgen.dataset.naming import create_unique_stems
from synthgen.dataset.pictures import encode_image, encode_semantic
from synthgen.dataset.provenance import Provenance, compute_digest
from synthgen.dataset.records import BACKGROUND_CLASSES, NOT_SHIP, Frame
from synthgen.dataset.writer import writing
from synthgen.media.footage_cache import FootageCache
from synthgen.utils.formatting import format_count
from synthgen.utils.progress import show_progress
from train.model_config import SHIP, ModelConfig
from train.teaching.footage import ValidatedFootage
from train.teaching.label_store import FrameHistory, LabelStore
from train.teaching.revisions import (
    EARLIER_TEACHERS_KEY,
    REMOVED,
    REVISION_KEY,
    WRITTEN_DIGEST_KEY,
    FrameRecord,
    RevisionRecord,
    StoredFrame,
    TeacherConfig,
    compute_label_digest,
)
from train.teaching.teacher import Teacher
from train.teaching.teacher_inference import generate_pseudo_labels

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _PlannedFrame:
    """One frame of the new revision.

    Attributes:
        provenance: Identifies the frame.
        stem: Its file stem, before collisions are resolved.
        origin: The details that name its source file.
        cache_index: Its index in the even subsample, or None for a corrected frame outside that.
        stored: The labels to copy, or None if the teacher labels it.
        history: Its corrections, if it has had any.
    """

    provenance: Provenance
    stem: str
    origin: Mapping[str, Any]
    cache_index: int | None
    stored: StoredFrame | None
    history: FrameHistory | None

    @property
    def correction(self) -> str | None:
        """The correction that is copied, as in StoredFrame."""
        return self.stored.correction if self.stored else None


@dataclass(frozen=True)
class RevisionWriter:
    """Writes revisions into `directory`. `load_teacher` is called only if some frame needs new labels."""

    directory: Path
    model_config: ModelConfig
    teacher_config: TeacherConfig
    load_teacher: Callable[[], Teacher]
    progress: bool

    def write_revision(self, store: LabelStore, footage: ValidatedFootage, max_frames: int) -> Path:
        """Write or resume the revision for `footage`, and return its path."""
        recipe = self.model_config.recipe
        ship_free = recipe.data.ship_free_targets and footage.fingerprint == self.teacher_config["targets"]
        footage_cache = FootageCache(footage.path, max_count=max_frames, is_validated=True)
        reusable = store.find_reusable_labels(self.teacher_config, ship_free)
        plan = _plan_frames(footage_cache, store.find_histories(footage.fingerprint), reusable)
        corrected = [
            planned.stored
            for planned in plan
            if planned.correction and planned.stored and planned.stored.frame
        ]
        categories, classes = self._merge_classes(plan)

        teachers = {repr(stored.teacher): stored.teacher for stored in corrected}
        earlier = [teacher for teacher in teachers.values() if teacher != self.teacher_config]
        record = RevisionRecord(
            sequence=1 + max((revision.sequence for revision in store.revisions), default=0),
            frame_limit=recipe.teacher.most_frames,
            ship_free=ship_free,
            frames=[_create_frame_record(planned, earlier) for planned in plan],
        )
        # The description is part of the revision id, so changing it renames the directory.
        info = {
            "description": "Real frames, model-labelled by a teacher that learnt from renders",
            "model_labelled": True,
            "semantic_classes": classes,
            "teacher": self.teacher_config | ({EARLIER_TEACHERS_KEY: earlier} if earlier else {}),
            "footage": footage.fingerprint,
            "most_frames": max_frames,
        }
        # Derived from the content, so that the same call resumes and any other gets another directory.
        record.id = compute_digest([info, record.model_dump()])
        info[REVISION_KEY] = record.model_dump(exclude_defaults=True)
        (stem,) = create_unique_stems([footage.path.resolve().stem], [""])
        path = self.directory / f"{stem}-{record.id[:6]}"
        self._write_frames(path, info, categories, plan, footage_cache, ship_free)
        corrected_count = sum(bool(planned.correction) for planned in plan)
        if self.progress and corrected_count:
            corrected_text = format_count(corrected_count, "corrected frame")
            logger.info("%s: Kept %s from earlier labels.", path, corrected_text)
        return path

    def _merge_classes(self, plan: list[_PlannedFrame]) -> tuple[list[str], list[str]]:
        """Return the categories and semantic classes of the teacher, then those of the copied frames."""
        revisions = dict.fromkeys(
            planned.stored.revision for planned in plan if planned.stored and planned.stored.frame
        )
        stored_categories = [name for revision in revisions for name in revision.dataset.categories]
        stored_classes = [name for revision in revisions for name in revision.dataset.semantic_classes]
        categories = list(dict.fromkeys([*self.model_config.types, SHIP, *stored_categories]))
        return categories, build_semantic_classes(categories, [NOT_SHIP, *stored_classes])

    def _write_frames(
        self,
        path: Path,
        info: dict[str, Any],
        categories: list[str],
        plan: list[_PlannedFrame],
        footage_cache: FootageCache,
        ship_free: bool,
    ) -> None:
        classes = info["semantic_classes"]
        parents = [PurePosixPath(planned.origin.get("source_file", "")).parent.name for planned in plan]
        stems = create_unique_stems([planned.stem for planned in plan], parents)
        revisions = {planned.stored.revision for planned in plan if planned.stored and planned.stored.frame}
        sources = {
            revision: remap_classes(revision.dataset, {}, categories, classes) for revision in revisions
        }
        teacher = self.load_teacher() if any(planned.stored is None for planned in plan) else None

        def create_frame(index: int) -> tuple[Frame, dict[str, bytes]]:
            planned = plan[index]
            if planned.stored and (frame := planned.stored.frame):
                source = sources[planned.stored.revision]
                image = source.read(frame.file_name)
                mask = source.read(frame.mask_file_name) if frame.mask_file_name else b""
            else:
                assert teacher and planned.cache_index is not None
                pixels = footage_cache[planned.cache_index]
                semantic, ships = generate_pseudo_labels(teacher, pixels, classes, ship_free)
                if self.model_config.scenery == [NOT_SHIP]:  # No dataset has labels for sky, sea and land.
                    semantic[semantic < len(BACKGROUND_CLASSES)] = classes.index(NOT_SHIP)
                image = encode_image(pixels)
                mask = encode_semantic(semantic)
                frame = Frame(0, "image.jpg", pixels.shape[1], pixels.shape[0], annotations=tuple(ships))
            image_name = f"images/{stems[index]}{PurePosixPath(frame.file_name).suffix}"
            mask_name = f"masks/{stems[index]}.png"
            written = {"model_labelled": True, WRITTEN_DIGEST_KEY: compute_label_digest(frame, mask)}
            frame = replace(
                frame,
                id=index + 1,
                file_name=image_name,
                mask_file_name=mask_name if mask else None,
                details={**frame.details, **planned.origin, **written},
                provenance=planned.provenance,
            )
            return frame, {image_name: image} | ({mask_name: mask} if mask else {})

        indices = [index for index, planned in enumerate(plan) if planned.correction != REMOVED]
        with writing(path, info, categories) as writer:
            finished_ids = writer.finished_ids()
            remaining = [index for index in indices if index + 1 not in finished_ids]
            with show_progress(
                f"Labelling {path.name}", len(indices), len(finished_ids), self.progress
            ) as advance:
                for result in map_feature_extraction(create_frame, remaining):
                    writer.add([result])
                    advance(1)


def _plan_frames(
    footage_cache: FootageCache, histories: Mapping[str, FrameHistory], reusable: Mapping[str, StoredFrame]
) -> list[_PlannedFrame]:
    """Return the even subsample without duplicates, followed by the corrected frames outside it."""
    plan: dict[str, _PlannedFrame] = {}
    for index, (source, provenance) in enumerate(
        zip(footage_cache.origins, footage_cache.provenances, strict=True)
    ):
        digest = provenance.source_digest
        history = histories.get(digest)
        stored = history.latest if history and history.latest.correction else reusable.get(digest)
        stem = source.add_frame_number(source.file.stem)
        plan.setdefault(
            digest, _PlannedFrame(provenance, stem, source.source_metadata, index, stored, history)
        )
    for digest, history in histories.items():
        if (stored := history.latest).correction:
            stem = stored.frame.stem if stored.frame else digest
            plan.setdefault(digest, _PlannedFrame(stored.provenance, stem, {}, None, stored, history))
    return list(plan.values())


def _create_frame_record(planned: _PlannedFrame, earlier_teachers: list[TeacherConfig]) -> FrameRecord:
    teacher = planned.stored and planned.stored.teacher
    versions = planned.history.versions if planned.history else ()
    return FrameRecord(
        source_digest=planned.provenance.source_digest,
        group=planned.provenance.group,
        correction=planned.correction,
        earlier_teacher=earlier_teachers.index(teacher) if teacher in earlier_teachers else None,
        merged={version.revision.id: version.correction for version in versions},
    )
