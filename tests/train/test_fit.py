"""`fit` and its run directory: training, resuming, fine-tuning and input validation."""

import json
import logging
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from blender_scenes.errors import UserError
from train.checkpoints import load_run
from train.fingerprints import compute_dataset_fingerprint
from train.fitting.fit import fit
from train.recipe import load_recipe
from train.run_files import read_curves, read_training_fingerprints
from train.scoring.evaluation import evaluate

from .corruption import corrupt_pixel_data
from .synthetic_data import CLASS_NAMES, build_tiny_recipe, create_sample_pair, write_samples

KILL_AFTER_STEP_3_SCRIPT = """
import multiprocessing, os, signal, sys, torch
from train.fitting.fit import fit
from train.fitting.trainer import Trainer
from train.recipe import TrainingRecipe

def save_and_kill(trainer, save_checkpoint=Trainer.save_checkpoint):
    save_checkpoint(trainer)
    if trainer.step == 3:
        os.kill(os.getpid(), signal.SIGKILL)

torch.set_num_threads(1)
Trainer.save_checkpoint = save_and_kill
multiprocessing.set_start_method("forkserver")  # The default from Python 3.14.
dataset, targets, out, recipe = sys.argv[1:]
fit([dataset], out, recipe=TrainingRecipe.model_validate_json(recipe), targets=targets, workers=1)
"""


def assert_overfitted(run_directory, dataset, has_masks=True):
    scores = evaluate(run_directory, dataset, allow_overlap=True, progress=False).to_json()
    assert (scores["recall"], scores["precision"], scores["type_accuracy"]) == (1, 1, 1)
    assert scores["ship_iou"] > 0.85 if has_masks else scores["ship_iou"] is None


def test_fit_overfits_both_heads_with_batch_norm(trained_run, train_dataset):
    assert_overfitted(trained_run, train_dataset)
    evaluation = evaluate(trained_run, train_dataset, allow_overlap=True, progress=False)
    assert evaluation.class_iou["sky"].value > 0.9


@pytest.mark.parametrize(
    "network",
    [
        {"norm": "domain", "segmenter": "per_class", "scenery": False, "detector": False},
        {"norm": "group", "segmenter": "off"},
    ],
)
def test_fit_overfits_single_head_with_other_norms(tmp_path, train_dataset, network):
    fit([train_dataset.root], tmp_path, recipe=build_tiny_recipe(network, epochs=60), progress=False)
    assert_overfitted(tmp_path, train_dataset, has_masks=network["segmenter"] != "off")


def test_fit_resumes_after_sigkill_with_forkserver_workers(tmp_path, train_dataset, val_dataset, monkeypatch):
    recipe = build_tiny_recipe(
        data={"augment": "published", "fda_share": 0.5}, epochs=5, checkpoint_seconds=0
    )
    recipe = load_recipe(recipe, teacher={"share": 0})
    killed_run = tmp_path / "killed"
    arguments = [train_dataset.root, val_dataset.root, killed_run, recipe.model_dump_json(exclude_unset=True)]
    command = [sys.executable, "-c", KILL_AFTER_STEP_3_SCRIPT, *arguments]
    # An orphaned loader worker would keep the pipes open until the timeout.
    process = subprocess.run(command, capture_output=True, timeout=600)
    assert process.returncode == -signal.SIGKILL, process.stderr.decode()
    assert torch.load(killed_run / "checkpoint.ckpt", weights_only=True)["global_step"] == 3

    options = {"recipe": recipe, "targets": val_dataset.root, "progress": False}
    fit([train_dataset.root], tmp_path / "uninterrupted", **options)
    monkeypatch.setattr(torch, "manual_seed", lambda _: None)  # A restart from step 0 would then differ.
    assert fit([train_dataset.root], killed_run, **options).steps == 5
    actual = load_run(killed_run)[0].state_dict()
    expected = load_run(tmp_path / "uninterrupted")[0].state_dict()
    assert all(torch.equal(actual[name], expected[name]) for name in expected)


def test_fit_writes_csv_and_tensorboard_logs(trained_run):
    curves = read_curves(trained_run)
    assert curves["held out/ship_iou"][80] > 0.8
    assert list(curves["loss"]) == list(range(4, 80, 5))
    assert list(trained_run.glob("logs/000/events.out.tfevents*"))


def test_fit_returns_cached_result_of_finished_run(trained_run, train_dataset, val_dataset):
    weights_path = trained_run / "weights.safetensors"
    modified_time_ns = weights_path.stat().st_mtime_ns
    result = fit(
        [train_dataset.root], trained_run, recipe=build_tiny_recipe(epochs=80), val=[val_dataset.root]
    )
    assert result.steps == 80
    assert weights_path.stat().st_mtime_ns == modified_time_ns


def test_fit_prefers_minutes_to_epochs(tmp_path, train_dataset):
    recipe = build_tiny_recipe(minutes=1e-9, epochs=50)
    assert fit([train_dataset.root], tmp_path, recipe=recipe, progress=False).steps == 1


def test_fit_keeps_start_weights_and_appends_new_classes(tmp_path, trained_run):
    sample = create_sample_pair()[0]
    ferry = replace(sample, semantic=None, instances=(replace(sample.instances[0], category="ferry"),))
    dataset = write_samples(tmp_path / "ferries", [ferry], categories=["ferry"])
    recipe = load_recipe(data={"width": 96, "height": 64}, fit={"epochs": 1, "learning_rate": 1e-9})
    fit([dataset.root], tmp_path / "next", recipe=recipe, start=trained_run, progress=False)
    network, model_config = load_run(tmp_path / "next")
    start_network, _ = load_run(trained_run)
    assert model_config.types == [*CLASS_NAMES, "ferry"]
    assert torch.allclose(network.detector.types.weight[:2], start_network.detector.types.weight, atol=1e-6)


def test_fit_rejects_invalid_arguments_before_writing(tmp_path, trained_run, train_dataset, val_dataset):
    unrelated_directory = tmp_path / "unrelated"
    unrelated_directory.mkdir()
    (unrelated_directory / "notes.txt").write_text("text")
    overrides_by_message = {
        "would be trained on": {"val": [train_dataset.root]},
        "one number above 0 for each": {"weights": [1, 2]},
        "--targets": {"recipe": "method-3"},
        "did you mean 'method-": {"recipe": "method3"},
        "already holds other files": {"out": unrelated_directory},
        r"different run: fit\.epochs was 80": {"out": trained_run},
        "different run: datasets was": {"out": trained_run, "datasets": [val_dataset.root]},
        "2 frames that would be trained on": {
            "start": trained_run,
            "datasets": [val_dataset.root],
            "val": [train_dataset.root],
        },
        "has norm = 'batch'": {"start": trained_run, "recipe": build_tiny_recipe({"norm": "group"})},
    }
    defaults = {"datasets": [train_dataset.root], "out": tmp_path / "run", "recipe": build_tiny_recipe()}
    for message, overrides in overrides_by_message.items():
        with pytest.raises(UserError, match=message):
            fit(**defaults | overrides)
    assert list(tmp_path.iterdir()) == [unrelated_directory]


def test_fit_reports_corrupt_image_without_traceback(tmp_path, train_dataset):
    corrupt_root = shutil.copytree(train_dataset.root, tmp_path / "corrupt")
    corrupt_pixel_data(corrupt_root / "images/frame2.png")
    with pytest.raises(UserError, match=r"^\S*frame2.png cannot be read"):
        fit([corrupt_root], tmp_path / "run", recipe=build_tiny_recipe(), workers=1, progress=False)


def test_fit_rejects_resuming_after_later_image_changed(tmp_path, trained_run, train_dataset, val_dataset):
    edited_root = shutil.copytree(train_dataset.root, tmp_path / "edited")
    shutil.copy(val_dataset.root / "images/other2.png", edited_root / "images/frame2.png")
    with pytest.raises(UserError, match=r"different run.*contents"):
        fit([edited_root], trained_run, recipe=build_tiny_recipe(epochs=80), progress=False)


def test_load_run_rejects_corrupt_weights_and_newer_format(tmp_path, trained_run):
    run_copy = shutil.copytree(trained_run, tmp_path / "copy")
    (run_copy / "weights.safetensors").write_bytes((trained_run / "weights.safetensors").read_bytes()[:5000])
    with pytest.raises(UserError, match=r"weights\.safetensors is corrupt"):
        load_run(run_copy)
    (run_copy / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="format version 99"):
        load_run(run_copy)


def test_fit_rejects_checkpoint_that_executes_code(tmp_path, trained_run, train_dataset):
    class TouchOnUnpickle:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    run_copy = shutil.copytree(trained_run, tmp_path / "copy")
    job = json.loads((run_copy / "job.json").read_text())
    (run_copy / "job.json").write_text(json.dumps({**job, "result": None}))
    torch.save({"format_version": 1, "state_dict": TouchOnUnpickle()}, run_copy / "checkpoint.ckpt")
    with pytest.raises(UserError, match="is corrupt"):
        fit([train_dataset.root], run_copy, recipe=build_tiny_recipe(epochs=80), progress=False)
    assert not (tmp_path / "touched").exists()


def test_fit_rejects_val_that_start_run_used_as_targets(tmp_path, train_dataset, val_dataset):
    recipe = load_recipe(build_tiny_recipe(data={"fda_share": 1}, epochs=1), teacher={"share": 0})
    fit([train_dataset.root], tmp_path / "first", recipe=recipe, targets=val_dataset.root, progress=False)
    with pytest.raises(UserError, match="would be trained on"):
        fit([train_dataset.root], tmp_path / "next", start=tmp_path / "first", val=[val_dataset.root])


def test_fit_excludes_val_and_test_subsets(tmp_path, caplog):
    caplog.set_level(logging.INFO, "train")
    subsets = ["train", "val", "train", "test"]
    samples = [create_sample_pair(seed)[0].add_details(subset=subset) for seed, subset in enumerate(subsets)]
    dataset = write_samples(tmp_path / "all", samples)
    for frame in dataset.frames[1::2]:  # Any rank that reads one of these fails.
        corrupt_pixel_data(dataset.root / frame.file_name)
    recipe = build_tiny_recipe(batch_size=4, epochs=4)
    assert fit([dataset.root], tmp_path / "run", recipe=recipe, processes=2, progress=False).steps == 2
    train_subset = replace(dataset, frames=dataset.frames[::2])
    assert read_training_fingerprints(tmp_path / "run") == [compute_dataset_fingerprint(train_subset)]
    assert "excluding 2 val or test frames" in caplog.text
