"""Building an exported model from footage within a time budget: the Python call behind `train build`."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.subsets import select_scored_frames
from synthgen.dataset.writer import is_dataset_directory
from synthgen.importing import open_labelled
from synthgen.importing.source import get_input_paths
from synthgen.media.visualization import build_contact_sheet, draw_annotations
from synthgen.preview import sample_stratified
from synthgen.recipe import RenderRecipe
from synthgen.recipe import load_recipe as load_render_recipe
from synthgen.rendering import render
from synthgen.utils.config import read_toml
from synthgen.utils.formatting import get_distinct_path_names
from synthgen.utils.outputs import check_output_directory, save_generated_image
from train.checkpoints import read_model_config
from train.defaults import BUILD_MINUTES
from train.export import export
from train.fitting.fit import check_recipe, fit
from train.fitting.inputs import check_data_leakage, compute_pseudo_label_inputs, create_training_record
from train.fitting.run_directory import has_checkpoint, is_run_directory
from train.inference.predictor import Predictor
from train.recipe import TrainingRecipe, load_recipe
from train.run_files import LABEL_DIRECTORY, read_job_inputs
from train.scoring.evaluation import evaluate
from train.scoring.metrics import SUMMARY_METRICS
from train.scoring.report import write_evaluation_report
from train.teaching.footage import index_by_fingerprint, validate_footage_inputs
from train.teaching.labelling import label

logger = logging.getLogger(__name__)

_DEFAULT_TRAFFIC = {
    "frames": 1400,
    "frames_per_environment": 20,
    "close_share": 0.45,
    "length_px": [6, 160],
    "empty_share": 0.06,
}
_RENDER_DIRECTORY = "renders"
_VAL_RENDER_DIRECTORY = "new-renders"
_RUN_DIRECTORY = "run"
_REPORT_DIRECTORY = "reports"
_VAL_RENDER_FRACTION = 0.05
_EXPORT_AND_REPORT_S = 120
_EVALUATION_S_PER_MEGAPIXEL = 0.5
_LABELING_TIME_FRACTION = 1 / 3
_MIN_TRAINING_TIME_FRACTION = 0.25
_SHEET_FRAME_COUNT = 30
_SHEET_COLUMN_COUNT = 5
_SHEET_IMAGE_SIZE_PX = 384


@dataclass(frozen=True)
class BuildResult:
    """The result of `build`.

    Attributes:
        model: The ONNX file.
        reports: The HTML reports, and the contact sheet of predictions on the footage.
        scores: The summary metrics by validation dataset name.
        minutes: The duration of this call.
        measured_on: For each key of `scores`, the frame count by domain.
    """

    model: Path
    reports: list[Path]
    scores: dict[str, dict[str, float]]
    minutes: float
    measured_on: dict[str, dict[str, int]]


def build(
    out: Path | str,
    *,
    unlabelled: Sequence[Path | str] = (),
    targets: Path | str | None = None,
    ships: Path | str | None = None,
    val: Sequence[Path | str] = (),
    minutes: float = BUILD_MINUTES,
    scenes: Path | str | None = None,
    recipe: TrainingRecipe | Path | str | None = None,
    progress: bool = True,
) -> BuildResult:
    """Render, pseudo-label the footage, train, export and evaluate. Repeating the call resumes it.

    Args:
        out: The directory for all outputs.
        unlabelled: Real footage, which the teacher labels.
        targets: Real footage with few ships or none.
        ships: 3D models to render in addition to the built-in fleet.
        val: Labeled datasets to evaluate on. The default is a new render with another seed.
        minutes: The time budget. Training gets what the other stages leave, and at least a quarter of it.
        scenes: A render recipe that overrides the default scenes.
        recipe: A training recipe, a TOML file or a recipe name.
        progress: Show progress bars.

    Raises:
        UserError: If an argument or an input file is invalid.
    """
    start_time_s = time.monotonic()
    output_directory = Path(out)
    render_directory = output_directory / _RENDER_DIRECTORY
    label_directory = output_directory / LABEL_DIRECTORY
    run_directory = output_directory / _RUN_DIRECTORY
    report_directory = output_directory / _REPORT_DIRECTORY
    recipe = load_recipe(recipe)
    if not 0 < minutes < math.inf:
        raise UserError(f"Cannot build a model in {minutes} minutes. Give a number above 0.")
    check_recipe(recipe, targets, unlabelled)
    input_paths = [*unlabelled, targets, ships, *get_input_paths(*val)]
    check_output_directory(output_directory, input_paths, _is_build_directory)
    footage, backgrounds = validate_footage_inputs(unlabelled, targets)
    footage_paths = index_by_fingerprint(footage, backgrounds)
    val_datasets = [select_scored_frames(open_labelled(path)) for path in val]
    if val_datasets:
        footage_record = create_training_record([], footage_paths.values())
        check_data_leakage(val_datasets, footage_record, label_directory, footage_paths)
    if has_checkpoint(run_directory):
        _check_footage_unchanged(output_directory, footage_paths)
    render_recipe = _load_render_recipe(scenes, has_user_ships=ships is not None)

    render(ships, render_directory, render_recipe, progress=progress)
    if val_datasets:
        render_record = create_training_record([Dataset.open(render_directory)], [])
        check_data_leakage(val_datasets, render_record, label_directory, {})
    else:
        val_directory = output_directory / _VAL_RENDER_DIRECTORY
        render(ships, val_directory, _create_val_render_recipe(render_recipe), progress=progress)
        val_datasets = [Dataset.open(val_directory)]

    pseudo_label_paths = []
    if footage_paths and recipe.teacher.share:
        pseudo_label_paths = label(
            [render_directory],
            footage,
            label_directory,
            targets=backgrounds,
            recipe=recipe,
            minutes=_LABELING_TIME_FRACTION * minutes,
            progress=progress,
        )

    training_minutes: float | None
    if has_checkpoint(run_directory):
        training_minutes = read_model_config(run_directory).recipe.fit.minutes
        if progress:
            logger.info(
                "%s: keeping its original training time of %s minutes", run_directory, training_minutes
            )
    else:
        training_minutes = _compute_training_minutes(minutes, time.monotonic() - start_time_s, val_datasets)
        if progress and training_minutes == _MIN_TRAINING_TIME_FRACTION * minutes:
            message = "%s: the build will exceed %g minutes, in order to train for %g"
            logger.warning(message, run_directory, minutes, training_minutes)
    fit(
        [render_directory],
        run_directory,
        recipe=load_recipe(recipe, fit={"minutes": training_minutes}),
        targets=backgrounds,
        unlabelled=footage,
        labels=label_directory if pseudo_label_paths else None,
        progress=progress,
    )

    model_path = export(run_directory).path
    report_paths = []
    scores = {}
    measured_on = {}
    val_names = get_distinct_path_names([dataset.root for dataset in val_datasets])
    for name, dataset in zip(val_names, val_datasets, strict=True):
        evaluation = evaluate(model_path, dataset, progress=progress)
        report_paths.append(report_directory / f"{name.replace('/', '-')}.html")
        write_evaluation_report([evaluation], report_paths[-1])
        scores[name] = {
            key: metric.value for key, metric in evaluation.figures.items() if key in SUMMARY_METRICS
        }
        measured_on[name] = evaluation.measured_on
    if pseudo_label_paths:
        report_paths.append(report_directory / "footage.png")
        real_datasets = [Dataset.open(path) for path in pseudo_label_paths]
        _write_prediction_sheet(Predictor.open(model_path), real_datasets, report_paths[-1])
    return BuildResult(model_path, report_paths, scores, (time.monotonic() - start_time_s) / 60, measured_on)


def _is_build_directory(path: Path) -> bool:
    return is_dataset_directory(path / _RENDER_DIRECTORY) or is_run_directory(path / _RUN_DIRECTORY)


def _check_footage_unchanged(output_directory: Path, footage_paths: Mapping[str, Path]) -> None:
    """Raise UserError if the footage or its pseudo-labels differ from those that the run was trained on."""
    run_directory = output_directory / _RUN_DIRECTORY
    label_directory = output_directory / LABEL_DIRECTORY
    stored_inputs = read_job_inputs(run_directory)
    stored_fingerprints = filter(None, [*stored_inputs.get("unlabelled", ()), stored_inputs.get("targets")])
    if list(footage_paths) != list(dict.fromkeys(stored_fingerprints)):
        raise UserError(
            f"{output_directory} was built from other footage, or in another order. Choose another --out."
        )
    recipe = read_model_config(run_directory).recipe
    label_inputs = compute_pseudo_label_inputs(label_directory, footage_paths, stored_inputs, recipe)
    if not label_inputs.items() <= stored_inputs.items():
        raise UserError(
            f"{label_directory} has changed since {run_directory} was trained on it. To train on the "
            f"corrections, run `train fit {output_directory / _RENDER_DIRECTORY} --labels {label_directory} "
            f"--start {run_directory} --out NEW` with the same --unlabelled and --targets."
        )


def _load_render_recipe(path: Path | str | None, has_user_ships: bool) -> RenderRecipe:
    """Return the default scenes with the overrides in the TOML file at `path`."""
    load_render_recipe(path)  # Validates the file alone, so that an error message names it.
    defaults = {"traffic": _DEFAULT_TRAFFIC, "fleet": {"built_in": ["all"] if has_user_ships else []}}
    overrides = read_toml(Path(path)) if path else {}
    recipe = load_render_recipe(defaults, **overrides)
    if not recipe.traffic.frames:
        raise UserError(f"{path} sets frames = 0 under [traffic]. Set it above 0, or leave it out.")
    return recipe


def _create_val_render_recipe(recipe: RenderRecipe) -> RenderRecipe:
    traffic = {"frames": math.ceil(_VAL_RENDER_FRACTION * recipe.traffic.frames)}
    return load_render_recipe(recipe.model_dump(mode="json"), seed=recipe.seed + 1, traffic=traffic)


def _compute_training_minutes(budget_minutes: float, elapsed_s: float, val_datasets: list[Dataset]) -> float:
    """Return the budget minus the elapsed time and the estimate for export and evaluation, with a minimum."""
    megapixels = sum(frame.width * frame.height for dataset in val_datasets for frame in dataset.frames) / 1e6
    reserved_s = _EXPORT_AND_REPORT_S + _EVALUATION_S_PER_MEGAPIXEL * megapixels
    remaining_minutes = budget_minutes - (elapsed_s + reserved_s) / 60
    return max(round(remaining_minutes, 1), _MIN_TRAINING_TIME_FRACTION * budget_minutes)


def _write_prediction_sheet(predictor: Predictor, datasets: list[Dataset], path: Path) -> None:
    """Write a contact sheet of the predicted ships in a sample of each dataset's frames."""
    cells = []
    for dataset in datasets:
        for frame in sample_stratified(dataset.frames, math.ceil(_SHEET_FRAME_COUNT / len(datasets))):
            image = dataset.image(frame)
            ships = predictor(image).ships
            width_px = round(_SHEET_IMAGE_SIZE_PX * frame.width / max(frame.width, frame.height))
            annotated_image = draw_annotations(image, ships, predictor.model_config.types, width_px=width_px)
            cells.append((dataset.root.name, [annotated_image]))
    save_generated_image(build_contact_sheet(cells, _SHEET_COLUMN_COUNT), path)
