"""The resumable, parallel job that writes a transformed copy of a dataset."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any, Self

from adapt.comparison_sheet import save_comparison_sheet
from adapt.options import check_options
from adapt.sample import Transform
from adapt.source_dataset import check_distinct_stems, compute_source_digest
from adapt.torch_exclusion import has_torch_transforms
from adapt.worker import BatchTask, EncodedFrame, FrameCopy, FrameProcessor, process_batch
from blender_scenes.errors import UserError, create_temp_disk_full_error
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.dataset.shards import remove_shard_key
from synthgen.dataset.writer import check_dataset_output, writing
from synthgen.footage import COMPARISON_SHEET_FILE
from synthgen.importing.source import get_input_paths
from synthgen.utils.outputs import OUTPUT_IMAGE_SUFFIXES, check_output_file
from synthgen.utils.progress import show_progress
from synthgen.utils.sampling import subsample_evenly
from synthgen.workers import WorkerCrash, Workers

_FRAMES_PER_TASK = 16


@dataclass(frozen=True)
class AdaptResult:
    """The result of `fda`, `augment` or `composite`.

    Attributes:
        out: The output dataset's directory.
        sheet: The path of the before-and-after contact sheet.
        frames: The number of frames in the output dataset.
        written: How many of them this call wrote. An earlier call wrote the others.
        notes: Messages for the user.
        left_out: The reason why each unused target image was skipped, by name.
    """

    out: Path
    sheet: Path
    frames: int
    written: int
    notes: Sequence[str] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TransformSpec:
    """A per-frame transform, and how a job records and presents it.

    Attributes:
        transform: Applied to each frame in a worker process, so it must be picklable.
        settings: Stored in `info.adapted`. A job resumes only with equal settings.
        format_caption: Returns an output frame's caption for the contact sheet.
        keeps_labels: The transform changes only the image, so labels are copied without decoding.
        info: Entries that override those in the source dataset's info.
        sheet_frame_count: The maximum number of frames in the contact sheet.
    """

    transform: Transform
    settings: Mapping[str, Any]
    format_caption: Callable[[Frame], str]
    keeps_labels: bool = False
    info: Mapping[str, Any] = field(default_factory=dict)
    sheet_frame_count: int = 24


@dataclass(frozen=True)
class AdaptJob:
    """The validated source dataset, output directory and options of one command."""

    command: str
    dataset: Dataset
    output_directory: Path
    seed: int
    copy_count: int
    worker_count: int | None
    progress: bool

    @classmethod
    def from_options(
        cls,
        command: str,
        source: Path | str,
        out: Path | str | None,
        seed: int,
        copy_count: int,
        worker_count: int | None,
        progress: bool,
        targets: Path | str | None = None,
    ) -> Self:
        """Open `source` and validate the options, so that any UserError precedes the first write."""
        check_options(seed=seed, copies=copy_count, workers=worker_count)
        (root,) = get_input_paths(source)
        if root.name in ("", ".."):
            root = root.resolve()
        source_name = root.name if root.is_dir() else root.stem
        output_directory = Path(out or root.with_name(f"{source_name}-{command}"))
        check_dataset_output(output_directory, [root, targets])
        dataset = add_missing_provenance(Dataset.open(source))
        if not dataset.frames:
            raise UserError(f"{source} has no frames. Give a dataset with at least one.")
        check_distinct_stems(dataset)
        check_output_file(output_directory / COMPARISON_SHEET_FILE, OUTPUT_IMAGE_SUFFIXES)
        return cls(command, dataset, output_directory, seed, copy_count, worker_count, progress)

    def write_dataset(self, spec: TransformSpec) -> AdaptResult:
        """Write the frames that the output dataset lacks, and then its contact sheet."""
        with writing(self.output_directory, self._build_info(spec), self.dataset.categories) as writer:
            copies = [copy for copy in self._plan_copies() if writer.takes(copy.frame_id)]
            finished_ids = writer.finished_ids()
            pending = [copy for copy in copies if copy.frame_id not in finished_ids]
            with show_progress("Adapting", len(copies), len(copies) - len(pending), self.progress) as advance:
                for encoded_frames in self._process_copies(spec, pending):
                    writer.add(encoded_frames)
                    advance(len(encoded_frames))
        sheet_path = self.output_directory / COMPARISON_SHEET_FILE
        self._save_sheet(spec, copies, sheet_path)
        return AdaptResult(self.output_directory, sheet_path, len(copies), len(pending))

    def _plan_copies(self) -> Iterator[FrameCopy]:
        frames = self.dataset.frames
        id_stride = max(frame.id for frame in frames)
        separator = "~"
        while any(separator in frame.file_name for frame in frames):  # The source may itself hold copies.
            separator += "~"
        for copy_index in range(self.copy_count):
            stem_suffix = f"{separator}{copy_index + 1}" if copy_index else ""
            for frame in frames:
                yield FrameCopy(frame, copy_index, frame.id + copy_index * id_stride, stem_suffix)

    def _build_info(self, spec: TransformSpec) -> dict[str, Any]:
        record = {
            "command": self.command,
            **spec.settings,
            "seed": self.seed,
            "copies": self.copy_count,
            "source_digest": compute_source_digest(self.dataset, self.progress),
        }
        earlier_records = self.dataset.info.get("adapted", {})
        records = {**earlier_records, str(len(earlier_records) + 1): record}
        return {**remove_shard_key(self.dataset.info), **spec.info, "adapted": records}

    def _process_copies(self, spec: TransformSpec, copies: list[FrameCopy]) -> Iterator[list[EncodedFrame]]:
        """Transform and encode `copies` in worker processes, and yield each batch as it finishes."""
        processor = FrameProcessor(self.dataset.files, spec.transform, spec.keeps_labels, self.seed)
        with (
            tempfile.TemporaryDirectory(prefix="adapt-") as temporary_directory,
            Workers(self.worker_count) as workers,
        ):
            # Sent through a file, so that each worker loads the transform once and keeps its caches.
            processor_path = Path(temporary_directory, "processor.pickle")
            try:
                processor_path.write_bytes(pickle.dumps(processor))
            except OSError as error:  # The dataset writer would attribute this error to the output disk.
                raise create_temp_disk_full_error(Path(temporary_directory).parent) from error
            tasks = (
                BatchTask(processor_path, has_torch_transforms(), batch)
                for batch in batched(copies, _FRAMES_PER_TASK, strict=False)
            )
            for task, result in workers.run_tasks(process_batch, tasks):
                if isinstance(result, WorkerCrash):
                    file_name = task.copies[0].source.file_name
                    raise UserError(
                        f"A worker crashed {result.attempt_count} times near {file_name}, most likely for "
                        "lack of memory. Run the same command with fewer --workers to resume."
                    )
                yield result

    def _save_sheet(self, spec: TransformSpec, copies: list[FrameCopy], path: Path) -> None:
        output = Dataset.open(self.output_directory)
        source_frames = {copy.frame_id: copy.source for copy in copies}
        pairs = [(source_frames[frame.id], frame) for frame in output.frames if frame.id in source_frames]
        if pairs:
            pairs = subsample_evenly(pairs, spec.sheet_frame_count)
            save_comparison_sheet(self.dataset, output, pairs, spec.format_caption, path)
