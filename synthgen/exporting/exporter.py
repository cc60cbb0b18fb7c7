"""The steps common to all export formats: selecting and naming the frames, and writing their files."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from blender_scenes.errors import UserError, format_suggestion
from synthgen.dataset.classes import unify_classes
from synthgen.dataset.naming import create_unique_stems
from synthgen.dataset.overlap import FrameDigests, check_validation_disjoint
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import SHIP_SCORE_THRESHOLD, Frame
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.dataset.subsets import select_scored_frames, select_training_frames
from synthgen.exporting.format_writer import ExportEntry, FormatWriter
from synthgen.exporting.voc import VocWriter
from synthgen.exporting.yolo import YoloBoxWriter, YoloPolygonWriter
from synthgen.importing import open_any
from synthgen.importing.source import get_input_paths
from synthgen.sharing.assignment import UnsplittableError, assign_subsets
from synthgen.utils.formatting import format_count
from synthgen.utils.outputs import check_output_directory, is_interrupted_output, stage_output_directory
from synthgen.utils.parallel import map_in_threads
from synthgen.utils.progress import show_progress

WRITER_BY_FORMAT: dict[str, Callable[[Sequence[str]], FormatWriter]] = {
    "yolo": YoloBoxWriter,
    "yolo-seg": YoloPolygonWriter,
    "voc": VocWriter,
}
_DEFAULT_FRACTIONS = {"train": 0.8, "val": 0.2}


@dataclass(frozen=True)
class DatasetExportResult:
    """The number of exported frames, and warnings about the data that was omitted or changed."""

    frames: int
    notes: list[str]


def export(
    dataset: Path | str, layout: str, out: Path | str, *, val: Path | str | None = None, progress: bool = True
) -> DatasetExportResult:
    """Write the labelled frames of `dataset` in another tool's format.

    Args:
        dataset: A directory or archive in any supported format.
        layout: The output format: "yolo", "yolo-seg" or "voc".
        out: The output directory, which must be new or empty.
        val: A second dataset, to validate on. As in `train fit`, `dataset` then omits its val and test
            subsets, and `val` its train subset. Without it, frames keep their subset; if all are training
            frames, the YOLO formats hold out a fraction of them, as `split` would.
        progress: Whether to show a progress bar.
    """
    if layout not in WRITER_BY_FORMAT:
        raise UserError(f"There is no format {layout!r}; {format_suggestion(layout, WRITER_BY_FORMAT)}")
    check_output_directory(Path(out), get_input_paths(dataset, val), is_interrupted_output)
    sources = unify_classes([open_any(dataset), open_any(val)]) if val else [open_any(dataset)]
    writer = WRITER_BY_FORMAT[layout](sources[0].categories)
    labeled_sources = [_select_labeled_frames(source) for source in sources]
    labeled_count = _count_frames(labeled_sources)
    if not labeled_count:
        raise UserError(f"{dataset} has no frames whose ships are labelled, so there is nothing to export.")

    subsets = _divide_by_subset(*labeled_sources)
    warnings: list[str] = []
    if omitted_count := labeled_count - _count_frames(subsets.values()):
        warnings.append(
            f"Omitted {format_count(omitted_count, 'frame')}: the val and test subsets of {dataset} are not "
            f"trained on, and the train subset of {val} is not validated on"
        )
    if writer.needs_val_subset and list(subsets) == ["train"]:
        subsets, holdout_warnings = _hold_out_validation_frames(subsets["train"])
        warnings += holdout_warnings
    elif len(subsets) > 1:
        training_subset, *held_out_subsets = subsets.values()
        training_digests = FrameDigests.from_dataset(training_subset)
        for subset in held_out_subsets:
            check_validation_disjoint(training_digests, subset)

    entries = _create_entries(subsets)
    warnings += writer.check_limitations(entries)
    low_confidence_count = sum(DatasetStatistics.from_dataset(source).weak_candidates for source in sources)
    if low_confidence_count:
        warnings.append(
            f"Omitted {format_count(low_confidence_count, 'detection')} "
            f"with a score below {SHIP_SCORE_THRESHOLD}"
        )
    if unlabeled_count := _count_frames(sources) - labeled_count:
        warnings.append(f"Omitted {format_count(unlabeled_count, 'frame')} whose ships are not labelled")

    with (
        stage_output_directory(Path(out)) as staging_directory,
        show_progress("Exporting", len(entries), enabled=progress) as advance,
    ):
        for files in map_in_threads(writer.encode_frame_files, entries):
            _write_files(staging_directory, files)
            advance(1)
        _write_files(staging_directory, writer.encode_index_files(entries))
    return DatasetExportResult(len(entries), warnings)


def _count_frames(datasets: Iterable[Dataset]) -> int:
    return sum(len(dataset.frames) for dataset in datasets)


def _select_labeled_frames(dataset: Dataset) -> Dataset:
    frames = [frame for frame in dataset.without_weak_candidates().frames if frame.has_ship_labels]
    return replace(dataset, frames=frames)


def _divide_by_subset(dataset: Dataset, val: Dataset | None = None) -> dict[str, Dataset]:
    """Return the non-empty subsets, in the order train, val, test."""
    if val is None:
        subsets = {
            name: replace(dataset, frames=[frame for frame in dataset.frames if _get_subset(frame) == name])
            for name in ("train", "val", "test")
        }
    else:
        subsets = {"train": select_training_frames(dataset), "val": select_scored_frames(val)}
    return {name: subset for name, subset in subsets.items() if subset.frames}


def _get_subset(frame: Frame) -> str:
    return frame.details["subset"] if frame.details.get("subset") in ("val", "test") else "train"


def _hold_out_validation_frames(dataset: Dataset) -> tuple[dict[str, Dataset], list[str]]:
    """Return the train and val subsets, and warnings. If the frames cannot be split, all stay in train."""
    try:
        assignment = assign_subsets(add_missing_provenance(dataset).frames, _DEFAULT_FRACTIONS)
    except UnsplittableError as error:
        return {"train": dataset}, [
            f"No frames are held out, since {error}; give a validation set with --val"
        ]
    subsets = {name: replace(dataset, frames=frames) for name, frames in assignment.subsets.items()}
    count_text = format_count(len(subsets["val"].frames), "frame")
    return subsets, [
        f"Held out {count_text} for validation; to use another dataset, give --val",
        *assignment.warnings,
    ]


def _create_entries(subsets: Mapping[str, Dataset]) -> list[ExportEntry]:
    named_frames = [(name, frame) for name, subset in subsets.items() for frame in subset.frames]
    stems = create_unique_stems([frame.stem for _, frame in named_frames], [name for name, _ in named_frames])
    return [
        ExportEntry(subsets[name], frame, name, stem, stem + posixpath.splitext(frame.file_name)[1])
        for (name, frame), stem in zip(named_frames, stems, strict=True)
    ]


def _write_files(directory: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
