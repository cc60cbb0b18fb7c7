"""Data-parallel training, under torchrun and with processes that `fit` starts."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import pytest
import torch

from blender_scenes.errors import UserError
from train.checkpoints import load_run
from train.data.mixture_dataset import MixtureDataset
from train.fitting.distributed import broadcast_object, spawn_workers
from train.fitting.fit import fit
from train.fitting.trainer import Trainer
from train.model_config import ModelConfig
from train.scoring.evaluation import evaluate

from .corruption import corrupt_pixel_data
from .synthetic_data import build_tiny_recipe, create_seascape, write_samples

RECIPE = """
[network]
backbone = "test_efficientnet"
pretrained = false
[data]
width = 96
height = 64
[fit]
batch_size = 4
epochs = 6
precision = "32-true"
checkpoint_seconds = 0
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    samples = [
        create_seascape([("red", (8 + 10 * index, 24, 40, 16))], seed=10 + index) for index in range(4)
    ]
    return write_samples(tmp_path_factory.mktemp("distributed") / "dataset", samples)


def load_objectness_weights(run_directory):
    return load_run(run_directory)[0].detector.ships.weight


def test_fit_matches_between_torchrun_and_resumed_local_ranks(tmp_path, dataset, val_dataset, monkeypatch):
    recipe_path = tmp_path / "recipe.toml"
    recipe_path.write_text(RECIPE)
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    command += ["-m", "train", "fit", dataset.root, "--val", val_dataset.root, "--recipe", recipe_path]
    command += ["--out", tmp_path / "torchrun", "--json"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    reported = json.loads(process.stdout)["val"]["held out"]
    metrics = evaluate(tmp_path / "torchrun", val_dataset, progress=False).figures
    assert reported == pytest.approx({name: metrics[name].value for name in reported})
    assert reported["mean_iou"]

    def save_and_interrupt(trainer, save_checkpoint=Trainer.save_checkpoint):
        save_checkpoint(trainer)
        if trainer.step == 3:
            raise KeyboardInterrupt

    fit([dataset.root], tmp_path / "single", recipe=recipe_path, processes=1, progress=False)
    monkeypatch.setattr(Trainer, "save_checkpoint", save_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit([dataset.root], tmp_path / "local", recipe=recipe_path, processes=2, progress=False)
    fit([dataset.root], tmp_path / "local", recipe=recipe_path, processes=2, progress=False)
    assert not any("gloo" in path.read_text() for path in Path("/proc/self/task").glob("*/comm"))
    local_weights = load_objectness_weights(tmp_path / "local")
    assert torch.allclose(load_objectness_weights(tmp_path / "torchrun"), local_weights, atol=1e-4)
    # Batch norm computes its statistics within a rank, so one process trains differently.
    assert not torch.allclose(load_objectness_weights(tmp_path / "single"), local_weights, atol=1e-4)


def test_fit_reports_corrupt_image_that_only_rank_1_reads(tmp_path, dataset):
    recipe = build_tiny_recipe(batch_size=4, epochs=1)
    _, frame = MixtureDataset([dataset], [1], ModelConfig.from_recipe(recipe, ["red"])).select_frame(3)
    assert frame.id != 1  # Rank 0 reads the first frame for the dataset's fingerprint.
    corrupt_root = shutil.copytree(dataset.root, tmp_path / "corrupt")
    corrupt_pixel_data(corrupt_root / frame.file_name)
    with pytest.raises(UserError, match=rf"^\S*{frame.file_name} cannot be read"):
        fit([corrupt_root], tmp_path / "run", recipe=recipe, processes=2, workers=1, progress=False)
    assert not torch.distributed.is_initialized()


def test_fit_stops_workers_when_only_rank_0_fails(tmp_path, dataset, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("train.fitting.trainer.save_weights", raise_disk_full)
    recipe = build_tiny_recipe(batch_size=4, checkpoint_seconds=0)
    initial_children = set(multiprocessing.active_children())
    with pytest.raises(UserError, match="No space"):
        fit([dataset.root], tmp_path, recipe=recipe, processes=2, progress=False)
    assert set(multiprocessing.active_children()) <= initial_children


def test_fit_rejects_batch_size_not_divisible_by_processes(tmp_path, dataset):
    with pytest.raises(UserError, match="3 processes cannot share a batch of 8"):
        fit([dataset.root], tmp_path / "run", recipe=build_tiny_recipe(batch_size=8), processes=3)


def test_spawn_workers_removes_temporary_files_and_restores_settings():
    def create_temporary_file():
        broadcast_object(tempfile.mkstemp()[1], source_rank=1)
        time.sleep(60)

    def get_settings():
        return torch.get_num_threads(), cv2.getNumThreads(), os.environ.get("GLOO_SOCKET_IFNAME")

    initial_settings = get_settings()
    with spawn_workers(2, create_temporary_file):
        path = Path(broadcast_object(source_rank=1))
        assert path.exists()
    assert not path.exists()
    assert get_settings() == initial_settings
