"""The training loop: mixed precision, gradient clipping, signals and failures."""

import logging
import signal
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from lightning import Fabric
from lightning.fabric.plugins import MixedPrecision
from torch.optim.optimizer import register_optimizer_step_pre_hook

from blender_scenes.errors import UserError
from train.export import export
from train.fitting.fit import fit
from train.inference.predict import predict
from train.losses import compute_losses
from train.scoring.evaluation import evaluate

from .synthetic_data import build_tiny_recipe

LOSS_FUNCTION = "train.fitting.trainer.compute_losses"


def raise_signal_in_step(monkeypatch, signal_number, step):
    """Make the process receive a signal after `step` steps have finished."""
    steps = count()

    def compute_losses_or_signal(*arguments):
        if next(steps) == step:
            signal.raise_signal(signal_number)
        return compute_losses(*arguments)

    monkeypatch.setattr(LOSS_FUNCTION, compute_losses_or_signal)


def use_gradient_scaler(monkeypatch, initial_scale):
    """Train as under 16-mixed, which Fabric would replace with bf16-mixed on a CPU, and return the scaler."""
    precision = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", init_scale=initial_scale))
    monkeypatch.setattr(precision, "forward_context", torch.enable_grad)  # CPU float16 kernels are very slow.

    def create_fabric(**options):
        return Fabric(**options | {"precision": None, "plugins": [*options["plugins"], precision]})

    monkeypatch.setattr("train.fitting.trainer.Fabric", create_fabric)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return precision.scaler


@pytest.mark.parametrize("has_scaler", [False, True])
def test_trainer_clips_unscaled_gradients_to_norm_10(tmp_path, train_dataset, monkeypatch, has_scaler):
    norms = []

    def record_gradient_norm(optimizer, *_):
        gradients = [parameter.grad for group in optimizer.param_groups for parameter in group["params"]]
        norms.append(torch.nn.utils.get_total_norm(gradients).item())

    def compute_large_losses(*arguments):
        return {name: 1000 * loss for name, loss in compute_losses(*arguments).items()}

    monkeypatch.setattr(LOSS_FUNCTION, compute_large_losses)
    if has_scaler:
        use_gradient_scaler(monkeypatch, initial_scale=64)
    with register_optimizer_step_pre_hook(record_gradient_norm):
        fit([train_dataset.root], tmp_path, recipe=build_tiny_recipe(epochs=2), progress=False)
    assert norms == pytest.approx([10, 10], rel=1e-3)


def test_trainer_restores_gradient_scale_from_checkpoint(tmp_path, train_dataset, monkeypatch):
    recipe = build_tiny_recipe(epochs=2, checkpoint_seconds=0)
    raise_signal_in_step(monkeypatch, signal.SIGINT, step=1)
    use_gradient_scaler(monkeypatch, initial_scale=64)
    with pytest.raises(KeyboardInterrupt):
        fit([train_dataset.root], tmp_path, recipe=recipe, progress=False)
    scaler = use_gradient_scaler(monkeypatch, initial_scale=2)
    assert fit([train_dataset.root], tmp_path, recipe=recipe, progress=False).precision == "16-mixed"
    assert scaler.get_scale() == 64


def test_fit_reports_sigterm_and_leaves_run_unfinished(tmp_path, train_dataset, monkeypatch, caplog):
    run_directory = tmp_path / "run"
    recipe = build_tiny_recipe(epochs=3, checkpoint_seconds=0)
    raise_signal_in_step(monkeypatch, signal.SIGTERM, step=1)
    with pytest.raises(UserError, match="Repeat the command to resume"):
        fit([train_dataset.root], run_directory, recipe=recipe, progress=False)
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    with pytest.raises(UserError, match="only partly trained"):
        export(run_directory)
    evaluation = evaluate(run_directory, train_dataset, allow_overlap=True, progress=False)
    assert "only partly trained" in evaluation.notes[0]
    predict(run_directory, train_dataset.root, tmp_path / "predictions", progress=False)
    assert "only partly trained" in caplog.text


def test_fit_propagates_keyboard_interrupt_and_resumes(tmp_path, train_dataset, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_directory = Path("http-run")  # Fabric's default checkpoint plugin would read this path as a URL.
    recipe = build_tiny_recipe(epochs=3, checkpoint_seconds=0)
    sigint_handler = signal.getsignal(signal.SIGINT)
    raise_signal_in_step(monkeypatch, signal.SIGINT, step=1)
    with pytest.raises(KeyboardInterrupt):
        fit([train_dataset.root], run_directory, recipe=recipe, progress=False)
    assert signal.getsignal(signal.SIGINT) == sigint_handler
    assert torch.load(run_directory / "checkpoint.ckpt", weights_only=True)["global_step"] == 1
    assert fit([train_dataset.root], run_directory, recipe=recipe, progress=False).steps == 3


def test_fit_validates_at_equal_intervals(tmp_path, train_dataset, val_dataset, caplog):
    caplog.set_level(logging.INFO, "train")
    fit([train_dataset.root], tmp_path, recipe=build_tiny_recipe(epochs=4, checks=2), val=[val_dataset.root])
    prefixes = [message.partition(":")[0] for message in caplog.messages if message.startswith("Step")]
    assert prefixes == ["Step 2, held out", "Step 4, held out"]


def test_fit_rejects_non_finite_loss_before_saving(tmp_path, train_dataset, monkeypatch):
    def compute_nan_losses(*arguments):
        return {name: torch.nan * loss for name, loss in compute_losses(*arguments).items()}

    monkeypatch.setattr(LOSS_FUNCTION, compute_nan_losses)
    with pytest.raises(UserError, match="not finite at step 1"):
        fit([train_dataset.root], tmp_path, recipe=build_tiny_recipe(checkpoint_seconds=0), progress=False)
    assert not (tmp_path / "weights.safetensors").exists()


def raise_gpu_out_of_memory():
    raise torch.OutOfMemoryError


@pytest.mark.parametrize(
    "allocate, device",
    [
        (raise_gpu_out_of_memory, "GPU"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "CPU"),
        (lambda: np.empty(2**60, np.uint8), "CPU"),
        (lambda: cv2.resize(np.zeros((1, 1), np.uint8), (2**30, 2**30)), "CPU"),
    ],
    ids=["cuda", "torch", "numpy", "opencv"],
)
def test_fit_reports_failed_allocation_with_batch_size(
    tmp_path, train_dataset, monkeypatch, allocate, device
):
    monkeypatch.setattr(LOSS_FUNCTION, lambda *_: allocate())
    with pytest.raises(UserError, match=f"batch of 2 does not fit in the {device}.*smaller --batch-size"):
        fit([train_dataset.root], tmp_path, recipe=build_tiny_recipe(), progress=False)


def test_fit_propagates_other_runtime_errors(tmp_path, train_dataset, monkeypatch):
    monkeypatch.setattr(LOSS_FUNCTION, lambda *_: torch.ones(2) + torch.ones(3))
    with pytest.raises(RuntimeError, match="must match the size"):
        fit([train_dataset.root], tmp_path, recipe=build_tiny_recipe(), progress=False)
