"""Execution of a plan: its groups are rendered by workers and written to a resumable dataset."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from blender_scenes.errors import UserError
from blender_scenes.render_types import RenderQuality
from synthgen.dataset.provenance_sources import RenderProvenance
from synthgen.dataset.records import Frame
from synthgen.dataset.shards import SHARD_KEY, Shard
from synthgen.dataset.writer import writing
from synthgen.rendering.batches import (
    EncodedFrame,
    RenderBatch,
    RenderPlan,
    render_batch,
    save_batch_as_blend,
)
from synthgen.rendering.devices import select_fastest_device
from synthgen.rendering.summary import RenderSummary
from synthgen.utils.progress import show_progress
from synthgen.workers import WorkerCrash, Workers

BatchRenderer = Callable[
    [Iterable[RenderBatch]], Iterator[tuple[RenderBatch, list[EncodedFrame] | WorkerCrash]]
]


@dataclass(frozen=True)
class RenderJob:
    """A plan, its dataset's categories and `info`, and the workers and prepared files that render it."""

    plan: RenderPlan
    categories: Sequence[str]
    info: Mapping[str, Any]
    workers: Workers
    scratch_directory: Path

    def write_dataset(
        self,
        output_directory: Path,
        full_frames: bool,
        progress: bool,
        shard: Shard | None = None,
        render_remotely: BatchRenderer | None = None,
    ) -> RenderSummary:
        """Render the frames that `output_directory` lacks.

        Args:
            output_directory: A new dataset, or one that the same job started.
            full_frames: Render every pixel of each frame, instead of using the fast path.
            progress: Show a progress bar.
            shard: Render only this shard's groups.
            render_remotely: Renders the batches instead of the local workers, always on CPUs.
        """
        group_count = self.plan.group_count
        group_indices = shard.get_group_indices(group_count) if shard else range(group_count)
        info = {**self.info, SHARD_KEY: shard} if shard else self.info
        render_batches = render_remotely or partial(self.workers.run_tasks, render_batch)
        provenance = RenderProvenance(self.info)
        with writing(output_directory, info, self.categories) as writer:
            frame_indices = {
                frame_index
                for group_index in group_indices
                for frame_index in self.plan.get_frame_indices(group_index)
                if writer.takes(frame_index + 1)
            }
            missing_indices = frame_indices - {frame_id - 1 for frame_id in writer.finished_ids()}
            device = "CPU"
            if self.plan.recipe.device == "auto" and missing_indices and not render_remotely:
                device = writer.get_or_store_value(
                    "device", lambda: select_fastest_device(self.create_batch(0), self.workers)
                )
            batches = self._iterate_batches(group_indices, missing_indices, device, full_frames)
            completed_count = len(frame_indices) - len(missing_indices)
            empty_frame_count = 0
            with show_progress("Rendering", len(frame_indices), completed_count, progress) as advance:
                for batch, frames in render_batches(batches):
                    if isinstance(frames, WorkerCrash):
                        raise _create_crash_error(batch, frames)
                    writer.add((_add_provenance(frame, provenance), files) for frame, files in frames)
                    empty_frame_count += sum(not frame.annotations for frame, _ in frames)
                    advance(len(frames))
        return RenderSummary(
            output_directory, len(frame_indices), len(missing_indices), empty_frame_count, device
        )

    def export_blend_file(self, frame_id: int) -> bytes:
        """Return the content of a .blend file for the frame with this id, which counts from 1."""
        if not 1 <= frame_id <= self.plan.frame_count:
            raise UserError(f"There is no frame {frame_id}. Give an id from 1 to {self.plan.frame_count}.")
        frame_index = frame_id - 1
        group_index = next(
            index
            for index in range(self.plan.group_count)
            if frame_index in self.plan.get_frame_indices(index)
        )
        batch = replace(self.create_batch(group_index), frame_indices=[frame_index])
        ((_, result),) = self.workers.run_tasks(save_batch_as_blend, [batch])
        if isinstance(result, WorkerCrash):
            raise _create_crash_error(batch, result)
        return result.read_bytes()

    def create_batch(self, group_index: int, device: str = "CPU") -> RenderBatch:
        """Create the batch of all the frames of a group."""
        quality = RenderQuality(self.plan.recipe.samples, self.workers.cores_per_worker, device)
        frame_indices = self.plan.get_frame_indices(group_index)
        return RenderBatch(
            self.plan,
            group_index,
            frame_indices,
            self.info["semantic_classes"],
            quality,
            self.scratch_directory,
        )

    def _iterate_batches(
        self, group_indices: range, missing_indices: set[int], device: str, full_frames: bool
    ) -> Iterator[RenderBatch]:
        for group_index in group_indices:
            batch = self.create_batch(group_index, device)
            frame_indices = [index for index in batch.frame_indices if index in missing_indices]
            if frame_indices:
                yield replace(batch, frame_indices=frame_indices, full_frames=full_frames)


def _add_provenance(frame: Frame, provenance: RenderProvenance) -> Frame:
    return replace(frame, provenance=provenance.create_provenance(frame.id, frame.details["environment"]))


def _create_crash_error(batch: RenderBatch, crash: WorkerCrash) -> UserError:
    return UserError(
        f"Blender crashed {crash.attempt_count} times on the group of frame {batch.frame_indices[0] + 1}, "
        "most likely for lack of memory. Run the same command with fewer --workers to resume; "
        "SYNTHGEN_BLENDER_LOG=1 shows Blender's own messages."
    )
