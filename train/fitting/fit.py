"""Preparing and running a training job: the Python call behind `train fit`."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from blender_scenes.errors import UserError
from synthgen.dataset.classes import build_semantic_classes
from synthgen.dataset.reader import Dataset
from synthgen.dataset.subsets import select_scored_frames
from synthgen.importing import open_labelled
from synthgen.importing.source import get_input_paths
from synthgen.utils.formatting import get_distinct_path_names
from synthgen.utils.outputs import check_output_directory
from synthgen.utils.sampling import subsample_evenly
from train.checkpoints import read_model_config, save_weights
from train.data.subsets import open_training_subset
from train.fitting.checkpoint_io import read_checkpoint
from train.fitting.distributed import (
    broadcast_object,
    get_rank,
    join_torchrun_group,
    resolve_world_size,
    spawn_workers,
)
from train.fitting.initialization import create_model_config, initialize_network
from train.fitting.inputs import (
    add_pseudo_labels,
    check_data_leakage,
    compute_pseudo_label_inputs,
    create_job_inputs,
    create_training_record,
)
from train.fitting.run_directory import (
    is_run_directory,
    load_cached_result,
    lock_run_directory,
    write_job,
    write_training_record,
)
from train.fitting.trainer import FitResult, TrainingPlan, run_main_rank, run_worker_rank
from train.recipe import FitRecipe, TrainingRecipe, load_recipe
from train.run_files import CHECKPOINT_FILE, LABEL_DIRECTORY
from train.teaching.footage import (
    ValidatedFootage,
    get_footage_paths,
    index_by_fingerprint,
    validate_footage_inputs,
)
from train.teaching.labelling import is_label_directory, label

_BACKGROUNDS_ONLY_FACTOR = 1 / 3
"""Scales the real samples' fraction if all are backgrounds, so that real images do not imply no ships."""


def fit(
    datasets: Sequence[Path | str],
    out: Path | str,
    *,
    recipe: TrainingRecipe | Path | str | None = None,
    weights: Sequence[float] | None = None,
    val: Sequence[Path | str] = (),
    targets: Path | str | ValidatedFootage | None = None,
    unlabelled: Sequence[Path | str | ValidatedFootage] = (),
    labels: Path | str | None = None,
    start: Path | str | None = None,
    workers: int | None = None,
    processes: int | None = None,
    progress: bool = True,
) -> FitResult:
    """Train a network, or resume the run that the same call started in `out`.

    Under torchrun, every process makes this call, and all return the same result.

    Args:
        datasets: Directories or archives in any supported format. If one has a train subset, its val and
            test frames are excluded.
        out: The run directory.
        recipe: A recipe, a TOML file or a recipe name.
        weights: Each dataset's sampling weight, by default its frame count.
        val: Datasets to score during training, which have no effect on it. If one has a train subset, only
            its val and test frames are scored.
        targets: Real footage with few ships or none, which the teacher labels.
        unlabelled: Real footage, which the teacher labels.
        labels: The directory of the teacher's pseudo-labels, by default in `out`.
        start: A run directory whose network and weights to fine-tune.
        workers: The number of DataLoader workers of each process. The default depends on the device.
        processes: The number of training processes on a CPU. The default depends on the core count.
        progress: Show progress bars and log the validation scores.

    Raises:
        UserError: If an argument or an input file is invalid, or training cannot continue.
    """
    with join_torchrun_group():
        if get_rank() > 0:
            run_worker_rank()
            return broadcast_object()

        run_directory = Path(out)
        start_run = Path(start) if start else None
        label_directory = Path(labels or run_directory / LABEL_DIRECTORY)
        recipe = load_recipe(recipe)
        world_size = resolve_world_size(recipe.fit.batch_size, processes)
        _check_dataset_weights(weights, len(datasets))
        check_recipe(recipe, targets, unlabelled)
        input_paths = [*get_input_paths(*datasets, *val), *get_footage_paths(unlabelled, targets)]
        check_output_directory(run_directory, input_paths, is_run_directory)
        if labels:
            check_output_directory(label_directory, input_paths, is_label_directory)

        dataset_paths = [Path(path) for path in datasets]
        train_datasets = [open_training_subset(path) for path in datasets]
        val_datasets = [select_scored_frames(open_labelled(path)) for path in val]
        dataset_weights = list(weights or (len(dataset.frames) for dataset in train_datasets))
        start_config = read_model_config(start_run) if start_run else None
        model_config = create_model_config(recipe, train_datasets, start_config)
        build_semantic_classes(model_config.types, [])  # Rejects a ship class with a background class's name.
        footage, backgrounds = validate_footage_inputs(unlabelled, targets)
        footage_paths = index_by_fingerprint(footage, backgrounds)
        paths_to_label = footage_paths if recipe.teacher.share else {}
        if labels and not paths_to_label:
            raise UserError("--labels needs the footage that was labelled. Add --unlabelled or --targets.")
        record = create_training_record(train_datasets, footage_paths.values(), start_run)
        check_data_leakage(val_datasets, record, label_directory, footage_paths)

        inputs = create_job_inputs(train_datasets, dataset_weights, footage, backgrounds, start_run)
        inputs |= compute_pseudo_label_inputs(label_directory, paths_to_label, inputs, recipe)
        val_names = get_distinct_path_names(val)
        if cached_result := load_cached_result(run_directory, model_config, inputs):
            for name in val_names:
                if name not in cached_result["val"]:
                    raise UserError(f"{out} is already trained. Score it on {name} with `train evaluate`.")
            broadcast_object(None)  # The other ranks get no plan, and then the result.
            return broadcast_object(FitResult(**cached_result))

        checkpoint_path = run_directory / CHECKPOINT_FILE
        is_resuming = checkpoint_path.exists()
        if is_resuming:
            read_checkpoint(checkpoint_path)  # Rejects a corrupt file before labeling, which can take hours.
        torch.manual_seed(recipe.fit.seed)
        network = initialize_network(model_config, start_run, is_resuming)
        val_subsets = {
            name: replace(dataset, frames=subsample_evenly(dataset.frames, recipe.fit.check_frames))
            for name, dataset in zip(val_names, val_datasets, strict=True)
        }
        with lock_run_directory(run_directory, model_config, inputs):
            if paths_to_label:
                pseudo_label_paths = label(
                    train_datasets,
                    footage,
                    label_directory,
                    targets=backgrounds,
                    recipe=recipe,
                    progress=progress,
                )
                real_datasets = [open_labelled(path) for path in pseudo_label_paths]
                record = add_pseudo_labels(record, real_datasets, label_directory, footage_paths)
                check_data_leakage(val_datasets, record, label_directory, footage_paths)
                inputs |= compute_pseudo_label_inputs(label_directory, paths_to_label, inputs, recipe)
                write_job(run_directory, inputs)
                real_fraction = recipe.teacher.share * (1 if footage else _BACKGROUNDS_ONLY_FACTOR)
                dataset_weights = _add_real_dataset_weights(dataset_weights, real_datasets, real_fraction)
                dataset_paths += pseudo_label_paths
                train_datasets += real_datasets
            write_training_record(run_directory, record)
            plan = TrainingPlan(
                model_config=model_config,
                run_directory=run_directory,
                dataset_paths=dataset_paths,
                dataset_weights=dataset_weights,
                targets_path=backgrounds.path if backgrounds else None,
                step_count=_compute_step_count(recipe.fit, train_datasets),
                is_resuming=is_resuming,
                worker_count=workers,
            )
            with spawn_workers(world_size, run_worker_rank):
                result = run_main_rank(plan, network, train_datasets, val_subsets, progress)
            save_weights(network, run_directory)
            write_job(run_directory, inputs, asdict(result))
            checkpoint_path.unlink(missing_ok=True)
        return broadcast_object(result)


def _compute_step_count(recipe: FitRecipe, datasets: Sequence[Dataset]) -> int | None:
    """Return the number of steps in the recipe's epochs, or None if its minutes set the run's length."""
    if recipe.minutes:
        return None
    frame_count = sum(len(dataset.frames) for dataset in datasets)
    return math.ceil(recipe.epochs * frame_count / recipe.batch_size)


def _add_real_dataset_weights(
    weights: list[float], real_datasets: list[Dataset], real_fraction: float
) -> list[float]:
    """Return `weights` scaled to sum to 1 - `real_fraction`, followed by the weights of `real_datasets`."""
    # The square root keeps a small dataset from being sampled too rarely.
    real_weights = [sum(frame.width for frame in dataset.frames) ** 0.5 for dataset in real_datasets]
    return [
        *((1 - real_fraction) * weight / sum(weights) for weight in weights),
        *(real_fraction * weight / sum(real_weights) for weight in real_weights),
    ]


def _check_dataset_weights(weights: Sequence[float] | None, dataset_count: int) -> None:
    if not dataset_count:
        raise UserError("There is nothing to train on. Give one dataset or more.")
    if weights and (len(weights) != dataset_count or not all(0 < weight < math.inf for weight in weights)):
        raise UserError(
            f"--weights is {list(weights)}. Give one number above 0 for each of the {dataset_count} "
            "datasets, such as 3,1."
        )


def check_recipe(recipe: TrainingRecipe, targets: object, unlabeled: Sequence[object]) -> None:
    """Raise UserError if `recipe` needs real footage that is missing, or would ignore the given footage."""
    uses_adaptation = recipe.data.paste_share or recipe.data.fda_share
    if uses_adaptation and not targets:
        raise UserError(
            "This recipe sets paste_share or fda_share, which need real footage. Give it with --targets."
        )
    if targets and not (recipe.teacher.share or uses_adaptation):
        raise UserError(
            "This recipe does nothing with --targets: paste_share, fda_share and the teacher's share are 0. "
            "Leave out --targets, or change the recipe."
        )
    if unlabeled and not recipe.teacher.share:
        raise UserError(
            "This recipe cannot use --unlabelled: the teacher's share is 0. Leave out --unlabelled, or "
            "change the recipe."
        )
