"""The command `synthgen import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from synthgen.commands.printing import JsonOption, print_result


def run_import(
    source: Annotated[Path, Argument(help="A directory, a zip archive, one label file, or a video.")],
    output_directory: Annotated[Path, Option("--out", help="The dataset directory to write.")],
    dataset_format: Annotated[
        str | None,
        Option("--format", help="coco, yolo, voc, labelme, masks or images.", show_default="detected"),
    ] = None,
    images: Annotated[Path | None, Option(help="The image directory, if it is outside SOURCE.")] = None,
    subset: Annotated[str | None, Option(help="Read only train, val or test.")] = None,
    classes: Annotated[
        str | None, Option(help="For YOLO and masks: a class table's file, or text such as 0=land,1=sea.")
    ] = None,
    ignore_value: Annotated[
        str | None, Option(help="The value or #rrggbb that marks ignored pixels in masks.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        Option(
            metavar="OLD=NEW",
            help="Rename or merge classes, or keep one as a ship; '*=ship' matches all other ship classes.",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="CLASS", help="Convert this class's objects to ignore regions.")
    ] = None,
    drop: Annotated[list[str] | None, Option(metavar="CLASS", help="Treat this class as background.")] = None,
    crowds: Annotated[str | None, Option(help="Read COCO's crowd regions as `ignore` or as `ship`.")] = None,
    assume_empty: Annotated[
        bool, Option("--assume-empty", help="Treat images without labels as having no ships.")
    ] = False,
    per_second: Annotated[float, Option("--fps", help="The frames to sample per second of video.")] = 1,
    skip_broken: Annotated[
        bool, Option("--skip-broken", help="Skip and list invalid frames, instead of stopping.")
    ] = False,
    credit: Annotated[str | None, Option(help="The attribution for the frames and labels.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Create a dataset from COCO, YOLO, VOC, LabelMe, PNG masks, plain images or video."""
    from synthgen.dataset.statistics import DatasetStatistics
    from synthgen.importing import ImportOptions, import_dataset
    from synthgen.importing.options import parse_renames

    options = ImportOptions(
        layout=dataset_format,
        images=images,
        subset=subset,
        classes=classes,
        ignore_value=ignore_value,
        rename=parse_renames(rename or []),
        ignore=ignore or (),
        drop=drop or (),
        crowds=crowds,
        assume_empty=assume_empty,
        per_second=per_second,
        skip_broken=skip_broken,
        credit=credit,
    )
    result = import_dataset(source, output_directory, options)
    statistics = DatasetStatistics.from_dataset(result.dataset)
    lines = [f"Skipped: {problem}" for problem in result.skipped]
    lines.append(f"Read as {result.layout}. {output_directory} holds {statistics}.")
    if statistics.ships:
        lines += [f"  {name}: {count:,}" for name, count in statistics.ships_by_type.items()]
    print_result(
        as_json,
        lines,
        statistics,
        result.notes,
        out=output_directory,
        format=result.layout,
        skipped=result.skipped,
    )
