"""The commands `synthgen preview`, `report`, `check`, `pack`, `merge`, `split` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from synthgen.commands.printing import JsonOption, print_result
from synthgen.utils.formatting import format_count, format_truncated_list

DatasetArgument = Annotated[
    Path, Argument(help="A dataset directory or archive, in any format that `synthgen import` reads.")
]
_DEFAULT_DATASET = Path("dataset")


def run_preview(
    dataset: DatasetArgument = _DEFAULT_DATASET,
    output_path: Annotated[Path, Option("--out", help="The PNG or JPEG to write.")] = Path("preview.png"),
    count: Annotated[int, Option(help="The number of frames to draw.")] = 12,
) -> None:
    """Draw a sample of a dataset's frames on a contact sheet, each beside its masks and boxes."""
    from synthgen.preview import preview

    frame_count = preview(dataset, output_path, count)
    print(f"Drew {format_count(frame_count, 'frame')} in {output_path}.")


def run_report(
    dataset: DatasetArgument = _DEFAULT_DATASET,
    output_path: Annotated[Path, Option("--out", help="The HTML file to write.")] = Path("report.html"),
    count: Annotated[
        int, Option(help="The maximum number of frames in the gallery. The plots cover all frames.")
    ] = 600,
    as_json: JsonOption = False,
) -> None:
    """Write one offline HTML page, with plots and a filterable gallery."""
    from synthgen.report import write_report

    statistics = write_report(dataset, output_path, count)
    lines = [f"{output_path} describes {statistics}. Open it in a browser."]
    print_result(as_json, lines, statistics, out=output_path)


def run_check(dataset: DatasetArgument = _DEFAULT_DATASET, as_json: JsonOption = False) -> None:
    """Verify a dataset's files, checksums and ids, and its boxes against its masks."""
    from synthgen import sharing

    result = sharing.check(dataset)
    if result.problems:
        summary = f"{dataset} has {format_count(len(result.problems), 'problem')}."
        lines = [format_truncated_list(result.problems), summary]
    else:
        checksum_text = f" All {result.checksums:,} checksums match." if result.checksums else ""
        lines = [f"{dataset} is valid: {result.census}.{checksum_text}"]
    print_result(
        as_json, lines, result.census, result.notes, problems=result.problems, checksums=result.checksums
    )
    raise Exit(1 if result.problems else 0)


def run_pack(
    dataset: DatasetArgument = _DEFAULT_DATASET,
    output_path: Annotated[
        Path | None, Option("--out", help="The zip archive to write.", show_default="DATASET.zip")
    ] = None,
    licence: Annotated[
        str | None, Option("--licence", "--license", help="The licence that you grant, such as CC-BY-4.0.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a reproducible COCO zip, with checksums and a dataset card."""
    from synthgen import sharing

    output_path = output_path or _get_default_output_path(dataset, ".zip")
    statistics = sharing.pack(dataset, output_path, licence=licence)
    lines = [f"{output_path} holds {statistics}."]
    print_result(as_json, lines, statistics, out=output_path, bytes=output_path.stat().st_size)


def run_merge(
    datasets: Annotated[list[Path], Argument(help="Dataset directories or archives.")],
    output_directory: Annotated[Path, Option("--out", help="The directory of the merged dataset.")],
    as_json: JsonOption = False,
) -> None:
    """Merge datasets, matching their classes by name."""
    from synthgen import sharing

    statistics = sharing.merge(datasets, output_directory)
    print_result(as_json, [f"{output_directory} holds {statistics}."], statistics, out=output_directory)


def run_split(
    dataset: DatasetArgument = _DEFAULT_DATASET,
    output_directory: Annotated[
        Path | None,
        Option("--out", help="The directory for train/, val/ and test/.", show_default="DATASET-split"),
    ] = None,
    val_fraction: Annotated[float, Option("--val", help="The fraction of frames for validation.")] = 0.2,
    test_fraction: Annotated[float, Option("--test", help="The fraction of frames for testing.")] = 0,
    seed: Annotated[int, Option(help="The same seed gives the same split.")] = 0,
    group_by: Annotated[
        str | None, Option(metavar="REGEX", help="Keep frames whose names have the same match in one subset.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Split a dataset, keeping each environment or video in one subset."""
    from synthgen import sharing

    output_directory = output_directory or _get_default_output_path(dataset, "-split")
    subsets = sharing.split(
        dataset, output_directory, val=val_fraction, test=test_fraction, seed=seed, group_by=group_by
    )
    lines = [f"{output_directory / name} holds {statistics}." for name, statistics in subsets.items()]
    print_result(as_json, lines, out=output_directory, parts=subsets)


def run_export(
    dataset_format: Annotated[str, Option("--format", help="yolo (boxes), yolo-seg (polygons) or voc.")],
    output_directory: Annotated[Path, Option("--out", help="A new or empty directory.")],
    dataset: DatasetArgument = _DEFAULT_DATASET,
    val: Annotated[Path | None, Option(help="A second dataset, exported as the validation set.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a dataset as YOLO boxes, YOLO polygons or Pascal VOC."""
    from synthgen import exporting

    result = exporting.export(dataset, dataset_format, output_directory, val=val)
    lines = [f"{output_directory} holds {format_count(result.frames, 'frame')} as {dataset_format}."]
    print_result(as_json, lines, notes=result.notes, out=output_directory, frames=result.frames)


def _get_default_output_path(dataset: Path, suffix: str) -> Path:
    """Return a path in the working directory, or beside `dataset` if the working directory is within it."""
    from synthgen.importing.source import get_input_paths

    source = get_input_paths(dataset)[0].resolve()
    name = source.name.removesuffix(".zip") + suffix
    return source.parent / name if Path.cwd().is_relative_to(source) else Path(name)
