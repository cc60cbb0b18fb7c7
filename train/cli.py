"""The `train` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blender_scenes.errors import UserError
from synthgen.cli import run_command
from synthgen.commands.printing import JsonOption, print_result
from synthgen.utils.formatting import format_count
from train.defaults import BUILD_MINUTES, DETAIL_PX
from train.process_settings import configure_training_process
from train.score_formatting import format_frame_counts, format_scores

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

DetailOption = Annotated[
    int | None,
    Option(
        "--detail",
        min=1,
        help="Downscale frames to this longer side: faster, but small ships are missed.",
        show_default="full resolution",
    ),
]

DatasetsArgument = Annotated[
    list[Path], Argument(help="Directories or archives, rendered or real, in any format.")
]
UnlabeledOption = Annotated[
    list[Path] | None, Option(help="Your real images and videos, for a teacher to label. May be repeated.")
]
TargetsOption = Annotated[Path | None, Option(help="Your real images and videos with few ships or none.")]
RecipeOption = Annotated[
    str | None, Option(help="A TOML file, or quick, method-1, method-2, method-3 or group-norm-detector.")
]


@app.callback()
def describe_commands() -> None:
    """Train a ship detection and segmentation network, evaluate it, and run it on images and video."""


@app.command("build")
def run_build(
    out: Annotated[Path, Option(help="The directory for all outputs. The same command resumes it.")],
    unlabelled: UnlabeledOption = None,
    targets: TargetsOption = None,
    ships: Annotated[Path | None, Option(help="Your 3D models, to render beside the built-in fleet.")] = None,
    val: Annotated[
        list[Path] | None, Option(help="Labelled real frames to score on. May be repeated.")
    ] = None,
    minutes: Annotated[float, Option(help="Total time budget; training gets the remainder.")] = BUILD_MINUTES,
    scenes: Annotated[Path | None, Option(help="A recipe for the renders, as for `synthgen render`.")] = None,
    recipe: RecipeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a model from your footage: render, pseudo-label, train, export and evaluate."""
    from train.building import build

    configure_training_process()
    result = build(
        out,
        unlabelled=unlabelled or (),
        targets=targets,
        ships=ships,
        val=val or (),
        minutes=minutes,
        scenes=scenes,
        recipe=recipe,
    )
    lines = [f"The model is {result.model}, after {result.minutes:.0f} minutes. See {out / 'reports'}."]
    if not any("real" in counts for counts in result.measured_on.values()):
        lines.append(
            "Its accuracy on real footage was not measured, and scores on renders do not predict it. To "
            "measure it, run `train evaluate` on labelled real frames."
        )
    for name, scores in result.scores.items():
        lines.append(f"On {format_frame_counts(result.measured_on[name])} ({name}): {format_scores(scores)}")
    print_result(as_json, lines, result)


@app.command("fit")
def run_fit(
    datasets: DatasetsArgument,
    out: Annotated[Path, Option(help="The run directory. The same command resumes it.")],
    val: Annotated[
        list[Path] | None, Option(help="Labelled frames to score during training. May be repeated.")
    ] = None,
    unlabelled: UnlabeledOption = None,
    targets: TargetsOption = None,
    labels: Annotated[
        Path | None, Option(help="The directory of the teacher's pseudo-labels.", show_default="RUN/labels")
    ] = None,
    recipe: RecipeOption = None,
    weights: Annotated[
        str | None, Option(help="Each dataset's sampling weight, such as 3,1.", show_default="by size")
    ] = None,
    epochs: Annotated[float | None, Option(help="The number of epochs.", show_default="10")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long, in place of --epochs.")] = None,
    batch_size: Annotated[int | None, Option(help="The batch size.", show_default="12")] = None,
    scale: Annotated[int | None, Option(help="EfficientDet's D0 to D7, as 0 to 7.", show_default="0")] = None,
    norm: Annotated[str | None, Option(help="batch, group or domain.", show_default="batch")] = None,
    start: Annotated[
        Path | None, Option(help="Another run, whose network and weights to start from.")
    ] = None,
    seed: Annotated[
        int | None, Option(help="Seeds the sampling and the initial weights.", show_default="0")
    ] = None,
    workers: Annotated[
        int | None,
        Option(min=0, help="Data loader processes.", show_default="0 on a CPU, 1 per core with a GPU"),
    ] = None,
    processes: Annotated[
        int | None, Option(min=1, help="Training processes on a CPU.", show_default="up to 1 per core")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Train the network on one dataset or more."""
    from train.recipe import load_recipe

    if epochs is not None and minutes is not None:
        raise UserError("--epochs and --minutes each set the length of the run. Give one of them.")
    fit_overrides = {"epochs": epochs, "minutes": minutes, "batch_size": batch_size, "seed": seed}
    training_recipe = load_recipe(recipe, network={"scale": scale, "norm": norm}, fit=fit_overrides)
    try:
        dataset_weights = [float(part) for part in weights.split(",")] if weights else None
    except ValueError:
        raise UserError(f"Cannot read --weights {weights}. Give numbers with commas, such as 3,1.") from None

    from train.fitting.distributed import is_main_process
    from train.fitting.fit import fit

    configure_training_process()
    result = fit(
        datasets,
        out,
        recipe=training_recipe,
        weights=dataset_weights,
        val=val or (),
        targets=targets,
        unlabelled=unlabelled or (),
        labels=labels,
        start=start,
        workers=workers,
        processes=processes,
    )
    line = (
        f"{out} is trained: {format_count(result.steps, 'step')} in {result.seconds:.0f} s, at "
        f"{result.images_per_second:.1f} images a second ({result.device}, {result.precision})."
    )
    if is_main_process():
        print_result(as_json, [line], result, out=out)


@app.command("label")
def run_label(
    datasets: DatasetsArgument,
    out: Annotated[Path, Option(help="The directory for the labelled datasets. The same command resumes.")],
    unlabelled: UnlabeledOption = None,
    targets: TargetsOption = None,
    recipe: RecipeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a teacher on the datasets, and pseudo-label real footage with it."""
    from train.teaching.labelling import label

    configure_training_process()
    dataset_paths = label(datasets, unlabelled or (), out, targets=targets, recipe=recipe)
    print_result(as_json, [f"{path} is model-labelled." for path in dataset_paths], datasets=dataset_paths)


@app.command("evaluate")
def run_evaluate(
    run: Annotated[
        Path, Argument(help="A run, an .onnx file, a directory of predictions, or a COCO file of them.")
    ],
    real: Annotated[Path, Argument(help="Labelled frames: a directory or an archive, in any format.")],
    against: Annotated[
        list[Path] | None, Option(help="Another RUN to show beside it. May be repeated.")
    ] = None,
    out: Annotated[Path | None, Option(help="Also write this HTML report.")] = None,
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Rename or merge classes; '*=ship' matches all others."),
    ] = None,
    allow_overlap: Annotated[
        bool, Option("--allow-overlap", help="Also score frames that the model was trained on.")
    ] = False,
    detail_px: DetailOption = DETAIL_PX,
    as_json: JsonOption = False,
) -> None:
    """Score a model or its predictions against labelled frames."""
    from synthgen.importing import open_labelled
    from synthgen.importing.options import parse_renames
    from synthgen.pages import PAGE_SUFFIXES
    from synthgen.utils.outputs import check_output_file
    from train.scoring.evaluation import evaluate
    from train.scoring.report import write_evaluation_report
    from train.scoring.tables import format_table_lines

    if out:
        check_output_file(out, PAGE_SUFFIXES)
    renames = parse_renames(rename or [])
    ground_truth = open_labelled(real)
    evaluations = [
        evaluate(model, ground_truth, rename=renames, detail_px=detail_px, allow_overlap=allow_overlap)
        for model in (run, *(against or ()))
    ]
    lines = [
        f"Measured on {format_frame_counts(evaluations[0].measured_on)} of {real}.",
        *format_table_lines(evaluations),
    ]
    if out:
        write_evaluation_report(evaluations, out)
        lines.append(f"The report is {out}.")
    notes = list(dict.fromkeys(note for evaluation in evaluations for note in evaluation.notes))
    run_json, *against_json = [evaluation.to_json() for evaluation in evaluations]
    print_result(as_json, lines, None, notes, **run_json, against=against_json)


@app.command("predict")
def run_predict(
    run: Annotated[
        Path, Argument(help="A run directory, or the .onnx file from it, which is faster on a CPU.")
    ],
    source: Annotated[Path, Argument(help="An image, a video, or a directory of either.")],
    out: Annotated[
        Path, Option(help="The directory for predictions and overlays. The same command resumes.")
    ],
    per_second: Annotated[
        float | None, Option("--fps", help="Frames to take from each second of video.", show_default="all")
    ] = None,
    ships_only: Annotated[
        bool, Option("--ships-only", help="Write annotations.json, and no frames, masks or overlays.")
    ] = False,
    detail_px: DetailOption = DETAIL_PX,
    as_json: JsonOption = False,
) -> None:
    """Find the ships in images and video."""
    from train.inference.predict import predict

    result = predict(run, source, out, per_second=per_second, ships_only=ships_only, detail_px=detail_px)
    status = (
        f"found at {result.frames_per_second:.1f} frames a second"
        if result.frames_per_second
        else "as before"
    )
    counts = f"{format_count(result.ships, 'ship')} in {format_count(result.frames, 'frame')}"
    line = f"{out} holds {counts}, {status}."
    print_result(as_json, [line], result, out=out)


@app.command("export")
def run_export(
    run: Annotated[Path, Argument(help="A run directory.")],
    out: Annotated[Path | None, Option(help="The file to write.", show_default="RUN/model.onnx")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write the model as one ONNX file, which runs without torch."""
    from train.export import export

    result = export(run, out)
    line = f"{result.path} agrees with torch to {result.largest_difference:.1g} of each output's range."
    print_result(as_json, [line], result)


def main() -> None:
    """Run the `train` command."""
    run_command(app, "train")
