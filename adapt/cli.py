"""The `adapt` command line."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from adapt.defaults import DEFAULT_GAP_FRAME_COUNT, DEFAULT_MAX_TARGETS
from adapt.torch_exclusion import exclude_torch_transforms
from synthgen.cli import run_command
from synthgen.commands.printing import JsonOption, print_result

if TYPE_CHECKING:
    from adapt.job import AdaptResult

app = typer.Typer(
    help="Adapt a dataset to your real footage, and measure the domain gap between them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

DatasetArgument = Annotated[Path, Argument(help="A dataset directory or archive. It is never modified.")]
TargetsOption = Annotated[Path, Option(help="A directory of your real images and videos, or one such file.")]
OutputOption = Annotated[
    Path | None, Option(help="The output dataset's directory.", show_default="DATASET-COMMAND")
]
SeedOption = Annotated[int, Option(help="The same seed gives the same result.")]
CopiesOption = Annotated[int, Option(help="The number of versions to write of each frame.")]
MaxTargetsOption = Annotated[int, Option(help="Larger sets of target images are evenly subsampled to this.")]
WorkersOption = Annotated[int | None, Option(help="Worker processes.", show_default="one per core")]


@app.command("fda")
def run_fda(
    targets: TargetsOption,
    dataset: DatasetArgument = Path("dataset"),
    out: OutputOption = None,
    beta: Annotated[
        str | None,
        Option(
            help="The fraction of frequencies to swap with a random target: B or LOW:HIGH, 0 to 0.5.",
            show_default="beta and target are matched to each frame",
        ),
    ] = None,
    seed: SeedOption = 0,
    copies: CopiesOption = 1,
    max_targets: MaxTargetsOption = DEFAULT_MAX_TARGETS,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give each frame the low-frequency colour and lighting of a real image (Fourier domain adaptation)."""
    from adapt import datasets

    options = {"seed": seed, "copies": copies, "max_targets": max_targets, "workers": workers}
    _run_job(datasets.fda, as_json, dataset, targets, out, beta=beta, **options)


@app.command("augment")
def run_augment(
    dataset: DatasetArgument = Path("dataset"),
    out: OutputOption = None,
    preset: Annotated[
        str,
        Option(
            "--preset",
            "--pipeline",
            help="published, segmentation, detection, light, camera, or a file from albumentations.save. "
            "Join several with commas.",
        ),
    ] = "published",
    seed: SeedOption = 0,
    copies: CopiesOption = 1,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Augment each frame with albumentations. Masks and boxes are transformed with the image."""
    from adapt import datasets

    options = {"seed": seed, "copies": copies, "workers": workers}
    _run_job(datasets.augment, as_json, dataset, out, pipeline=preset, **options)


@app.command("composite")
def run_composite(
    targets: TargetsOption,
    dataset: DatasetArgument = Path("dataset"),
    out: OutputOption = None,
    beta: Annotated[
        str | None, Option(help="Then apply Fourier adaptation with this beta: B or LOW:HIGH, such as 0.005.")
    ] = None,
    ship_free: Annotated[
        bool,
        Option("--ship-free", help="The targets are known to hold no ships, so add no ignore regions."),
    ] = False,
    seed: SeedOption = 0,
    copies: CopiesOption = 1,
    max_targets: MaxTargetsOption = DEFAULT_MAX_TARGETS,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Paste each frame's ships onto the water of a real background."""
    from adapt import datasets

    options = {"seed": seed, "copies": copies, "max_targets": max_targets, "workers": workers}
    _run_job(datasets.composite, as_json, dataset, targets, out, beta=beta, ship_free=ship_free, **options)


@app.command("gap")
def run_gap(
    targets: TargetsOption,
    datasets: Annotated[
        list[Path] | None, Argument(help="Datasets, or directories of images.", show_default="dataset")
    ] = None,
    out: Annotated[Path, Option(help="The HTML report to write.")] = Path("gap.html"),
    frames: Annotated[
        int, Option(help="Images to compare from each source. More give a narrower interval.")
    ] = DEFAULT_GAP_FRAME_COUNT,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Measure each dataset's distance from your footage, with no labels and no training."""
    from adapt.gap import measure

    result = measure.gap(datasets or ["dataset"], targets, out, frames=frames, seed=seed)
    lines = [
        f"Distance from {result.real_frames:,} frames of {targets}, nearest first, with 95% intervals:",
        *(f"{gap.distance:8.2f} +/- {gap.margin:.2f}  {gap.dataset}" for gap in result.datasets),
        f"{result.halves.value:8.2f} +/- {result.halves.margin:.2f}  (baseline: two halves of the footage)",
        f"{result.page} has the plots, and the frames that are covered least.",
    ]
    print_result(as_json, lines, result)


def _run_job(
    write_dataset: Callable[..., "AdaptResult"], as_json: bool, *arguments: object, **options: object
) -> None:
    """Call `write_dataset`, and print its result and duration."""
    start_time = time.perf_counter()
    result = write_dataset(*arguments, **options)
    seconds = time.perf_counter() - start_time
    status = f"{result.written:,} took {seconds:.0f} s" if result.written else "all were written already"
    lines = [
        f"{result.out} holds {result.frames:,} frames; {status}.",
        f"{result.sheet} shows some before and after.",
        *result.notes,
    ]
    print_result(as_json, lines, result, result.notes if as_json else (), seconds=round(seconds, 2))


def main() -> None:
    """Run the `adapt` command."""
    exclude_torch_transforms()
    run_command(app, "adapt")
