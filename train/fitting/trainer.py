"""The training loop, on Lightning Fabric. Every rank runs it."""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import torch
from lightning import Fabric
from lightning.fabric.loggers import CSVLogger, Logger, TensorBoardLogger
from lightning.fabric.plugins.environments import LightningEnvironment
from torch import nn

from adapt.pretrained import has_fast_bfloat16
from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.subsets import select_training_frames
from synthgen.importing import open_labelled
from synthgen.utils.progress import show_progress
from train.checkpoints import save_weights
from train.data.mixture_dataset import MixtureDataset
from train.fitting.checkpoint_io import LocalCheckpointIO
from train.fitting.data_loader import ERROR_KEY, Batch, create_data_loader
from train.fitting.distributed import (
    ExistingGroupStrategy,
    all_gather_floats,
    broadcast_object,
    get_world_size,
)
from train.fitting.errors import translate_allocation_errors, translate_sigterm
from train.fitting.optimizer import build_optimizer, update_learning_rates
from train.fitting.validation import ValidationScores, validate_network
from train.losses import compute_losses
from train.model_config import ModelConfig
from train.models.ship_network import ShipNetwork
from train.run_files import CHECKPOINT_FILE, LOG_DIRECTORY
from train.score_formatting import format_scores

logger = logging.getLogger(__name__)

_MAX_GRADIENT_NORM = 10
_LOG_INTERVAL_STEPS = 5
_PROGRESS_BAR_TOTAL = 1000


@dataclass(frozen=True)
class TrainingPlan:
    """What rank 0 sends to the other ranks.

    Attributes:
        model_config: The classes and the recipe.
        run_directory: Where rank 0 writes checkpoints and logs.
        dataset_paths: The training datasets, including pseudo-labeled ones.
        dataset_weights: The sampling weight of each dataset.
        targets_path: The real backgrounds for compositing and Fourier adaptation.
        step_count: The length of the run, or None if the recipe's minutes set it.
        is_resuming: Whether `run_directory` holds a checkpoint to load.
        worker_count: The number of DataLoader workers of each rank, or None for the default.
    """

    model_config: ModelConfig
    run_directory: Path
    dataset_paths: list[Path]
    dataset_weights: list[float]
    targets_path: Path | None
    step_count: int | None
    is_resuming: bool
    worker_count: int | None


@dataclass(frozen=True)
class FitResult:
    """The result of `fit`. `val` scores the final weights on up to `check_frames` frames per dataset."""

    steps: int
    seconds: float
    images_per_second: float
    device: str
    precision: str
    val: ValidationScores


def run_main_rank(
    plan: TrainingPlan,
    network: ShipNetwork,
    datasets: list[Dataset],
    val_datasets: Mapping[str, Dataset],
    progress: bool,
) -> FitResult:
    """Broadcast `plan`, and train `network` in place as rank 0, which validates and writes all files.

    Args:
        plan: The training plan.
        network: The initial weights of all ranks.
        datasets: The opened `plan.dataset_paths`.
        val_datasets: The validation datasets by name.
        progress: Show a progress bar and log the validation scores.
    """
    broadcast_object(plan)
    mixture = MixtureDataset(datasets, plan.dataset_weights, plan.model_config, plan.targets_path, progress)
    # A logger deletes an existing log, so each start of a run has its own numbered directory.
    start_count = len(list((plan.run_directory / LOG_DIRECTORY).glob("*")))
    loggers = [
        logger_class(plan.run_directory, LOG_DIRECTORY, f"{start_count:03}")
        for logger_class in (CSVLogger, TensorBoardLogger)
    ]
    with ExitStack() as stack:
        for metrics_logger in loggers:
            stack.callback(metrics_logger.finalize, "stopped")
        return _train_network(plan, network, mixture, val_datasets, loggers, progress)


def run_worker_rank() -> None:
    """Receive rank 0's plan and weights and train with it. Return at once if the plan is None."""
    plan = broadcast_object()
    if plan is None:
        return
    datasets = [select_training_frames(open_labelled(path)) for path in plan.dataset_paths]
    mixture = MixtureDataset(datasets, plan.dataset_weights, plan.model_config, plan.targets_path, False)
    _train_network(plan, ShipNetwork(plan.model_config), mixture, val_datasets={}, loggers=[], progress=False)


def _train_network(
    plan: TrainingPlan,
    network: ShipNetwork,
    mixture: MixtureDataset,
    val_datasets: Mapping[str, Dataset],
    loggers: list[Logger],
    progress: bool,
) -> FitResult:
    recipe = plan.model_config.recipe.fit
    with translate_sigterm(), translate_allocation_errors(recipe.batch_size):
        trainer = Trainer(_create_fabric(recipe.precision, loggers), plan, network)
        if plan.is_resuming:
            trainer.load_checkpoint()
        return trainer.run_loop(mixture, val_datasets, progress)


def select_fastest_precision() -> str:
    """Return the Fabric precision that trains fastest on this machine."""
    if has_fast_bfloat16():
        return "bf16-mixed"
    return "16-mixed" if torch.cuda.is_available() else "32-true"


def _create_fabric(precision: str, loggers: list[Logger]) -> Fabric:
    is_distributed = get_world_size() > 1
    devices: int | list[int] = get_world_size()
    if torch.cuda.is_available():
        devices = torch.cuda.device_count() if is_distributed else [torch.cuda.current_device()]
    fabric = Fabric(
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        devices=devices,
        strategy=ExistingGroupStrategy(gradient_as_bucket_view=True) if is_distributed else "auto",
        precision=select_fastest_precision() if precision == "auto" else precision,
        # An explicit environment stops Fabric from reading the ranks of an enclosing SLURM or MPI job.
        plugins=[LightningEnvironment(), LocalCheckpointIO()],
        loggers=loggers,
    )
    fabric.launch()
    return fabric


class Trainer:
    """One rank's training state and loop.

    Attributes:
        step: The number of optimizer steps so far.
        seconds: Rank 0's time in steps so far, excluding validation and checkpoints. It is equal on all
            ranks, so they agree on the learning rate, on when to save and on when to stop.
    """

    def __init__(self, fabric: Fabric, plan: TrainingPlan, network: ShipNetwork) -> None:
        self._fabric = fabric
        self._plan = plan
        self._recipe = plan.model_config.recipe.fit
        self._network = network.train()
        self._precision = fabric.strategy.precision
        # A fused optimizer unscales float16 gradients inside its step, which is too late to clip them.
        optimizer = build_optimizer(network, plan.model_config, fused=self._precision.precision != "16-mixed")
        self._model, self._optimizer = fabric.setup(network, optimizer)
        self.step = 0
        self.seconds = 0.0

    @property
    def progress(self) -> float:
        """The finished fraction of the run's steps or minutes."""
        if self._plan.step_count:
            return self.step / self._plan.step_count
        return min(self.seconds / (60 * (self._recipe.minutes or 0)), 1)

    def run_loop(
        self, mixture: MixtureDataset, val_datasets: Mapping[str, Dataset], verbose: bool
    ) -> FitResult:
        """Train until `progress` is 1, validating and saving checkpoints at the recipe's intervals.

        Args:
            mixture: The training samples.
            val_datasets: The validation datasets by name. Empty on all ranks except rank 0.
            verbose: Show a progress bar and log the validation scores.
        """
        recipe = self._recipe
        loader = create_data_loader(
            self._fabric, mixture, recipe.batch_size, self.step, self._plan.worker_count
        )
        scores: ValidationScores = {}
        checkpoint_time_s = self.seconds
        with (
            closing(iter(loader)) as batches,
            show_progress("Training", _PROGRESS_BAR_TOTAL, self._progress_ticks, verbose) as advance_bar,
        ):
            batch = next(batches)
            self._synchronize_ranks(batch)
            while self.progress < 1:
                previous_progress = self.progress
                previous_ticks = self._progress_ticks
                start_time_s = time.monotonic()
                losses = self._run_step(batch)
                batch = next(batches)
                is_finite = math.isfinite(losses["loss"].item())  # This waits for the device.
                self._synchronize_ranks(batch, time.monotonic() - start_time_s, is_finite)
                advance_bar(self._progress_ticks - previous_ticks)
                if self.step % _LOG_INTERVAL_STEPS == 0 or self.progress >= 1:
                    self._fabric.log_dict(losses, self.step - 1)
                if int(self.progress * recipe.checks) > int(previous_progress * recipe.checks):
                    scores = self._run_validation(val_datasets, verbose)
                if self.progress < 1 and self.seconds - checkpoint_time_s >= recipe.checkpoint_seconds:
                    self.save_checkpoint()
                    checkpoint_time_s = self.seconds
        return FitResult(
            steps=self.step,
            seconds=self.seconds,
            images_per_second=self.step * recipe.batch_size / self.seconds,
            device=self._fabric.device.type,
            precision=self._precision.precision,
            val=scores,
        )

    @property
    def _progress_ticks(self) -> int:
        return int(self.progress * _PROGRESS_BAR_TOTAL)

    def _run_step(self, batch: Batch) -> dict[str, torch.Tensor]:
        """Run one optimizer step, and return the total loss and its terms by their logged names."""
        update_learning_rates(self._optimizer, self.progress)
        losses = compute_losses(self._model(batch["images"]), batch, self._plan.model_config)
        total_loss = torch.stack(list(losses.values())).sum()
        self._optimizer.zero_grad()
        self._fabric.backward(total_loss)
        # Under 16-mixed, gradients overflow at times, and the gradient scaler then skips the step.
        self._fabric.clip_gradients(
            self._model, self._optimizer, max_norm=_MAX_GRADIENT_NORM, error_if_nonfinite=False
        )
        self._optimizer.step()
        self.step += 1
        return {
            "loss": total_loss.detach(),
            **{f"loss/{name}": loss.detach() for name, loss in losses.items()},
        }

    def _synchronize_ranks(
        self, next_batch: Batch, elapsed_s: float = 0, is_loss_finite: bool = True
    ) -> None:
        """Add rank 0's `elapsed_s` to `seconds`, and raise any rank's error on all, in one collective."""
        statuses = all_gather_floats(
            [elapsed_s, is_loss_finite, ERROR_KEY in next_batch], self._fabric.device
        )
        elapsed_by_rank, is_finite_by_rank, has_error_by_rank = zip(*statuses, strict=True)
        self.seconds += elapsed_by_rank[0]
        if not all(is_finite_by_rank):
            raise UserError(
                f"The loss is not finite at step {self.step}. Lower learning_rate under [fit] in a recipe, "
                "and start again with another --out."
            )
        if any(has_error_by_rank) and self.progress < 1:  # A finished run does not use `next_batch`.
            raise UserError(broadcast_object(next_batch.get(ERROR_KEY), has_error_by_rank.index(True)))

    def _run_validation(self, val_datasets: Mapping[str, Dataset], verbose: bool) -> ValidationScores:
        scores = validate_network(self._network, self._plan.model_config, val_datasets)
        for name, metrics in scores.items():
            self._fabric.log_dict({f"{name}/{key}": value for key, value in metrics.items()}, self.step)
            if verbose:
                logger.info("Step %d, %s: %s", self.step, name, format_scores(metrics))
        return scores

    def save_checkpoint(self) -> None:
        """Write the weights, the checkpoint and the buffered logs on rank 0. Every rank must call this."""
        if self._fabric.is_global_zero:
            save_weights(self._network, self._plan.run_directory)
        # These keys, and the "network." prefix of the weights, are those of format version 1.
        state = {
            "state_dict": nn.ModuleDict({"network": self._network}),
            "optimizer_states": [self._optimizer.state_dict()],
            "MixedPrecision": self._precision.state_dict(),
            "global_step": self.step,
            "seconds": self.seconds,
        }
        self._fabric.save(self._plan.run_directory / CHECKPOINT_FILE, state)
        for metrics_logger in self._fabric.loggers:
            metrics_logger.save()

    def load_checkpoint(self) -> None:
        """Restore the state that `save_checkpoint` wrote. Every rank must call this."""
        weights = {"state_dict": nn.ModuleDict({"network": self._network})}
        state = self._fabric.load(self._plan.run_directory / CHECKPOINT_FILE, weights)
        self._optimizer.load_state_dict(state["optimizer_states"][0])
        if state.get("MixedPrecision"):  # The gradient scaler's state, which only 16-mixed has.
            self._precision.load_state_dict(state["MixedPrecision"])
        self.step = state["global_step"]
        self.seconds = state["seconds"]
