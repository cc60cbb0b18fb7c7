"""The functions behind `synthgen import`, and behind every command that reads a dataset in any format."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset import classes
from synthgen.dataset.naming import fold_name
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset, UnsupportedFormatError
from synthgen.dataset.records import BACKGROUND_CLASSES, Frame
from synthgen.dataset.saving import save_dataset
from synthgen.dataset.validation import InvalidDatasetError
from synthgen.dataset.writer import check_dataset_output
from synthgen.importing.assembly import assemble_dataset
from synthgen.importing.class_mapping import ImportClassMapping
from synthgen.importing.format_detection import read_labels
from synthgen.importing.options import NATIVE_FORMAT, ImportOptions
from synthgen.importing.source import ImportSource, get_input_paths
from synthgen.importing.video_sampling import VideoSampler
from synthgen.media.videos import validate_sample_rate
from synthgen.utils.formatting import format_count

logger = logging.getLogger(__name__)

_DEFAULT_OPTIONS = ImportOptions()


@dataclass(frozen=True)
class ImportResult:
    """An imported dataset and its diagnostics.

    Attributes:
        layout: The name of the source's format.
        notes: Warnings about assumptions and omissions.
        skipped: The errors that `skip_broken` suppressed.
    """

    dataset: Dataset
    layout: str
    notes: list[str]
    skipped: list[str]


def import_dataset(
    source: Path | str, out: Path | str, options: ImportOptions = _DEFAULT_OPTIONS, *, progress: bool = True
) -> ImportResult:
    """Read `source` and save it as the dataset directory `out`.

    Args:
        source: A directory, a zip, a label file or a video.
        out: The output directory. Nothing is written if `source` has errors, unless `options.skip_broken`.
        options: How to interpret the source.
        progress: Whether to show progress bars.
    """
    output_directory = Path(out)
    check_dataset_output(output_directory, [*get_input_paths(source), options.images])
    result, sampler = _prepare_import(Path(source), options, output_directory, progress=progress)
    if sampler:
        dataset = sampler.save_dataset(output_directory, progress=progress)
        return replace(result, dataset=dataset, skipped=[*result.skipped, *sampler.skipped])
    save_dataset(add_missing_provenance(result.dataset), output_directory, progress=progress)
    return result


def open_any(
    path: Path | str, options: ImportOptions = _DEFAULT_OPTIONS, *, validate_contents: bool = True
) -> Dataset:
    """Open a directory or archive in any supported format, in place, and log the warnings.

    A caller that uses only a few frames may pass `validate_contents=False`. The files of a native dataset are
    then validated as they are read, and not all in advance.
    """
    result = read_source(path, options, validate_contents=validate_contents)
    for message in [*result.notes, *result.skipped]:
        logger.warning("%s: %s", path, message)
    return result.dataset


def open_labelled(path: Path | str, options: ImportOptions = _DEFAULT_OPTIONS) -> Dataset:
    """Open a dataset as `open_any` does, without its low-confidence predictions and unlabelled frames.

    Raises:
        UserError: If no frame is labelled.
    """
    dataset = open_any(path, options).without_weak_candidates()
    frames = [frame for frame in dataset.frames if frame.has_ship_labels or frame.mask_file_name]
    if not frames:
        raise UserError(
            f"{path} has no labelled frames. Give the directory that has both the images and their labels. "
            "If the frames have no ships, use `synthgen import --assume-empty` first."
        )
    if omitted_count := len(dataset.frames) - len(frames):
        logger.warning("%s: Omitted %s", path, format_count(omitted_count, "unlabelled frame"))
    return replace(dataset, frames=frames)


def read_source(
    path: Path | str,
    options: ImportOptions = _DEFAULT_OPTIONS,
    *,
    validate_contents: bool = True,
    progress: bool = False,
) -> ImportResult:
    """Read and validate a source in any format. The warnings are returned, and not logged.

    Only temporary files are written. `validate_contents` is as for `open_any`.
    """
    result, sampler = _prepare_import(
        Path(path), options, validate_contents=validate_contents, progress=progress
    )
    if sampler:
        dataset = sampler.open_dataset()
        return replace(result, dataset=dataset, skipped=[*result.skipped, *sampler.skipped])
    return result


def _prepare_import(
    path: Path,
    options: ImportOptions,
    output_directory: Path | None = None,
    *,
    validate_contents: bool = True,
    progress: bool,
) -> tuple[ImportResult, VideoSampler | None]:
    """Return the source with `options` applied, and a sampler if it has videos, which are not yet decoded."""
    if options.crowds not in (None, "ignore", "ship"):
        raise UserError(f"crowds is {options.crowds!r}. Give --crowds ignore or --crowds ship.")
    validate_sample_rate(options.per_second)
    videos: dict[int, Path] = {}
    try:
        dataset = Dataset.open(path)
    except UnsupportedFormatError:
        result, videos = _read_external_format(ImportSource(path, options, output_directory), progress)
    else:
        if validate_contents:
            dataset.validate_contents()
        dataset = _apply_class_renames(dataset, options.resolve_renames(dataset.categories))
        result = ImportResult(dataset, NATIVE_FORMAT, notes=[], skipped=[])

    dataset = result.dataset
    if options.rename or result.layout != NATIVE_FORMAT:
        dataset.validate_records()
    if options.assume_empty:
        dataset = replace(dataset, frames=[_mark_as_labeled(frame) for frame in dataset.frames])
    if options.credit:
        dataset = replace(dataset, info={**dataset.info, "credit": options.credit})
    warnings = [*result.notes, *options.find_unused_options(result.layout)]
    sampler = VideoSampler(dataset, videos, options) if videos else None
    return replace(result, dataset=dataset, notes=warnings), sampler


def _read_external_format(source: ImportSource, progress: bool) -> tuple[ImportResult, dict[int, Path]]:
    dataset_format, raw_dataset = read_labels(source)
    info = {
        "description": f"Frames imported from {source.path.resolve().name}",
        "imported_from": dataset_format,
    }
    dataset, videos = assemble_dataset(source, raw_dataset, info, progress)
    errors = sorted(source.diagnostics.errors)
    if errors and not (source.options.skip_broken and dataset.frames):
        alternative = ", or omit their frames with `synthgen import --skip-broken`" if dataset.frames else ""
        raise InvalidDatasetError(source.path, errors, f"Correct the files{alternative}.")
    # The mask reader maps its own classes, because they determine which regions are instances.
    if dataset_format != "masks":
        dataset = _map_instance_classes(dataset, source)
    warnings = [*source.diagnostics.warnings, *_find_case_duplicates(dataset.categories)]
    return ImportResult(dataset, dataset_format, warnings, errors), videos


def _map_instance_classes(dataset: Dataset, source: ImportSource) -> Dataset:
    mapping = ImportClassMapping.from_options(dataset.categories, source.options, is_semantic=False)
    used_names = {annotation.category for frame in dataset.frames for annotation in frame.annotations}
    for message in mapping.format_warnings(used_names):
        source.diagnostics.add_warning(message)
    has_ship_class = len(mapping.default_renames) < len(dataset.categories)
    if used_names and not has_ship_class and not source.options.assume_empty:
        source.diagnostics.add_warning(
            "No class is a ship, so the frames count as unlabelled; if they have no ships, use --assume-empty"
        )
        frames = [
            replace(frame, details={**frame.details, "ships_labelled": False}) for frame in dataset.frames
        ]
        dataset = replace(dataset, frames=frames)
    return _apply_class_renames(dataset, mapping.renames)


def _mark_as_labeled(frame: Frame) -> Frame:
    """Mark an unlabelled frame as having no ships, unless it has a mask, whose obstacles may be ships."""
    if frame.mask_file_name:
        return frame
    metadata = {key: value for key, value in frame.details.items() if key != "ships_labelled"}
    return replace(frame, details=metadata)


def _apply_class_renames(dataset: Dataset, renames: classes.ClassRenames) -> Dataset:
    if not renames:
        return dataset
    background_classes = BACKGROUND_CLASSES if dataset.semantic_classes else ()
    ship_classes = (name for name in dataset.categories if renames.get(name) not in background_classes)
    categories = classes.rename_categories(ship_classes, renames)
    semantic_classes = []
    if dataset.semantic_classes:
        renamed_classes = filter(None, classes.rename_semantic_classes(dataset.semantic_classes, renames))
        semantic_classes = classes.build_semantic_classes(categories, renamed_classes)
    return classes.remap_classes(dataset, renames, categories, semantic_classes)


def _find_case_duplicates(categories: list[str]) -> Iterator[str]:
    """Yield a warning for each class name that differs only in case from an earlier one."""
    first_names: dict[str, str] = {}
    for name in categories:
        first_name = first_names.setdefault(fold_name(name), name)
        if first_name != name:
            yield f"{first_name!r} and {name!r} are separate classes; see `synthgen import --rename`"
