"""The Python call behind `train predict`."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from synthgen.dataset.footage_provenance import FootageProvenance
from synthgen.dataset.naming import create_unique_stems, fold_name
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import ANNOTATIONS_FILE, WORK_DIRECTORY
from synthgen.dataset.writer import check_dataset_output, is_dataset_directory, writing
from synthgen.footage import OVERLAY_DIRECTORY, find_source_footage, read_footage_file
from synthgen.media.video_writer import VideoWriter
from synthgen.media.videos import is_video
from synthgen.utils.atomic_io import write_atomically
from synthgen.utils.progress import show_progress
from train.data.training_record import TrainingRecord
from train.defaults import DETAIL_PX
from train.inference.backends import select_map_function
from train.inference.frame_outputs import FrameOutputs, FrameTask, compute_frame_outputs
from train.inference.job_inputs import compute_footage_digest, compute_model_digest, validate_footage
from train.inference.journal import PredictionJournal
from train.inference.predictor import Predictor
from train.run_files import get_model_warnings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PredictResult:
    """The result of `predict`.

    Attributes:
        frames: The number of frames in the whole dataset.
        ships: The number of confident ships in the whole dataset.
        frames_per_second: The throughput of this call, or 0 if the dataset was already complete.
    """

    frames: int
    ships: int
    frames_per_second: float


def predict(
    model: Path | str,
    source: Path | str,
    out: Path | str,
    *,
    per_second: float | None = None,
    ships_only: bool = False,
    detail_px: int | None = DETAIL_PX,
    progress: bool = True,
) -> PredictResult:
    """Find the ships in footage, and write them as a dataset. The same call resumes an interrupted one.

    Args:
        model: A run directory or an exported file.
        source: An image, a video, or a directory of either.
        out: The dataset's directory. It is rejected if it holds the output of a different job.
        per_second: Frames to take from each second of video. None takes all.
        ships_only: Write annotations.json with no images, masks or overlays.
        detail_px: The limit on a frame's longer side during inference. None keeps its full resolution.
        progress: Show a progress bar.
    """
    model = Path(model)
    source = Path(source)
    out = Path(out)
    check_dataset_output(out, [source])
    files = find_source_footage(source)
    predictor = Predictor.open(model, detail_px, threads=1)
    for warning in get_model_warnings(model):
        logger.warning("%s.", warning)
    if not is_dataset_directory(out):  # A resumed job has the same footage, which is already validated.
        validate_footage(files, per_second)
    info = {
        "description": "Ships predicted by `train predict`",
        "model_labelled": True,
        "prediction": {
            "model_digest": compute_model_digest(model),
            "footage_digest": compute_footage_digest(files, source),
            "fps": per_second if any(map(is_video, files)) else None,
            "ships_only": ships_only,
            "detail_px": detail_px,
        },
        "semantic_classes": predictor.model_config.semantic_classes,
    }
    with writing(out, info, predictor.model_config.types) as writer:
        if (out / ANNOTATIONS_FILE).exists():
            frames = Dataset.open(out).frames
            return PredictResult(len(frames), sum(len(frame.ships) for frame in frames), 0.0)
        journal = PredictionJournal(writer, predictor.model_config.types)
        job = _PredictionJob(files, source, out, per_second, ships_only, journal)
        resumed_count = len(journal.finished_ids)
        start_time = time.perf_counter()
        job.predict_frames(model, predictor, progress)
        frame_count = len(journal.finished_ids)
        ship_count = sum(len(journal.read_ships(frame_id)) for frame_id in journal.finished_ids)
    frames_per_second = (frame_count - resumed_count) / (time.perf_counter() - start_time)
    return PredictResult(frame_count, ship_count, frames_per_second)


@dataclass(frozen=True)
class _PredictionJob:
    """Reads the frames that `journal` lacks, and writes their outputs in order."""

    files: Sequence[Path]
    source: Path
    output_directory: Path
    per_second: float | None
    ships_only: bool
    journal: PredictionJournal

    def predict_frames(self, model: Path, predictor: Predictor, progress: bool) -> None:
        """Predict and store the remaining frames. `predictor` is loaded from `model`."""
        with show_progress("Predicting", len(self.files), enabled=progress) as advance:
            training_frames = TrainingRecord.from_model(model, predictor.backend).frames
            compute_outputs = partial(compute_frame_outputs, predictor, training_frames, self.ships_only)
            outputs = select_map_function(model)(compute_outputs, self._read_tasks(advance))
            for stem, file_outputs in groupby(outputs, key=lambda output: output.task.file_stem):
                self._write_file_outputs(stem, file_outputs)
                advance(1)

    def _read_tasks(self, advance: Callable[[int], None]) -> Iterator[FrameTask]:
        """Yield each frame of the unfinished files, and call `advance` for each finished file."""
        provenances = FootageProvenance(self.files)
        next_id = 1
        for file, stem in zip(self.files, _assign_stems(self.files), strict=True):
            if frame_count := self.journal.get_finished_frame_count(stem, next_id):
                next_id += frame_count
                advance(1)
                continue
            # An MP4 file cannot be appended to, so a video's stored frames are drawn again, not predicted.
            for source_frame in read_footage_file(file, self.source, self.per_second):
                ships = self.journal.read_ships(next_id) if next_id in self.journal.finished_ids else None
                provenance = provenances.get_provenance(file, source_frame.index)
                yield FrameTask(next_id, stem, source_frame, provenance, ships)
                next_id += 1

    def _write_file_outputs(self, stem: str, outputs: Iterable[FrameOutputs]) -> None:
        """Store the frames of one source file. A video's overlay appears only once it is complete."""
        video = None
        frame_count = 0
        with ExitStack() as stack:
            for output in outputs:
                frame_count += 1
                if output.frame is not None:
                    self.journal.add_frame(output.frame, output.files)
                if output.video_overlay is not None:
                    if video is None:
                        video = stack.enter_context(
                            self._open_overlay_video(stem, output.video_overlay.shape)
                        )
                    video.write_frame(output.video_overlay, output.task.source.time_s or 0)
        self.journal.mark_file_finished(stem, frame_count)

    @contextmanager
    def _open_overlay_video(self, stem: str, shape: tuple[int, ...]) -> Iterator[VideoWriter]:
        path = self.output_directory / OVERLAY_DIRECTORY / f"{stem}.mp4"
        path.parent.mkdir(exist_ok=True)
        temporary_path = self.output_directory / WORK_DIRECTORY / "overlay.mp4"
        with (
            write_atomically(path, temporary_path),
            closing(VideoWriter(temporary_path, *shape[:2])) as video,
        ):
            yield video


def _assign_stems(files: Sequence[Path]) -> list[str]:
    """Return each file's output stem. An image's stem also differs from those of all video frames."""
    prefixes = [file.parent.name for file in files]
    stems = create_unique_stems([file.stem for file in files], prefixes)
    video_stems = {fold_name(stem) for file, stem in zip(files, stems, strict=True) if is_video(file)}
    for index, stem in enumerate(stems):
        match = re.fullmatch(r"(.*)-\d{6,}", fold_name(stem))
        if match and match[1] in video_stems and not is_video(files[index]):
            stems[index] = f"{stem}-image"
    return create_unique_stems(stems, prefixes)
