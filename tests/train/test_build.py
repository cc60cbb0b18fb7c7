"""`train build`, from footage to an exported model."""

import json

import pytest
from PIL import Image
from typer.testing import CliRunner

from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from train.building import _compute_training_minutes, build
from train.cli import app
from train.inference.predictor import Predictor

from .synthetic_data import create_sample_pair

SCENES = """
size = "128x64"
samples = 1
[traffic]
frames = 3
close_share = 1
empty_share = 0
ships = 1
[fleet]
built_in = ["tug"]
[mix]
scenes = { open = 1 }
"""
RECIPE = """
[network]
backbone = "test_efficientnet"
pretrained = false
[data]
width = 128
height = 64
[teacher]
views = 4
steps = 5
[fit]
batch_size = 2
"""


def invoke_json_command(arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.mark.usefixtures("fast_export")
def test_build_creates_model_once_and_rejects_changed_footage(tmp_path):
    footage_directory = tmp_path / "my footage"
    output_directory = tmp_path / "out"
    footage_directory.mkdir()
    Image.fromarray(create_sample_pair()[0].image).save(footage_directory / "quay.png")
    (tmp_path / "scenes.toml").write_text(SCENES)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    arguments = ["build", "--unlabelled", footage_directory, "--out", output_directory, "--minutes", 0.05]
    arguments += ["--scenes", tmp_path / "scenes.toml", "--recipe", tmp_path / "recipe.toml"]
    result = invoke_json_command(arguments)

    assert Predictor.open(result["model"]).model_config.types == ["tug"]
    report_names = sorted(path.name for path in (output_directory / "reports").iterdir())
    assert report_names == ["footage.png", "new-renders.html"]
    assert "While training: loss" in (output_directory / "reports/new-renders.html").read_text()
    train_seed = Dataset.open(output_directory / "renders").info["seed"]
    assert Dataset.open(output_directory / "new-renders").info["seed"] != train_seed

    model_paths = [output_directory / "run" / name for name in ("weights.safetensors", "model.onnx")]
    modified_times_ns = [path.stat().st_mtime_ns for path in model_paths]
    assert invoke_json_command(arguments)["scores"] == result["scores"]
    assert [path.stat().st_mtime_ns for path in model_paths] == modified_times_ns

    with next(output_directory.glob("labels/*/annotations.json")).open("a") as label_file:
        label_file.write(" ")
    with pytest.raises(UserError, match=r"corrections, run `train fit \S*renders --labels"):
        build(output_directory, unlabelled=[footage_directory])
    with pytest.raises(UserError, match="built from other footage"):
        build(output_directory)
    Image.fromarray(create_sample_pair()[1].image).save(footage_directory / "new.png")
    with pytest.raises(UserError, match="built from other footage"):
        build(output_directory, unlabelled=[footage_directory])


def test_build_rejects_invalid_arguments_before_rendering(tmp_path, val_dataset):
    options_by_message = {
        "would be trained on": {"unlabelled": [val_dataset.root], "val": [val_dataset.root]},
        "does not exist": {"targets": tmp_path / "absent"},
        "number above 0": {"minutes": 0},
        "--targets": {"recipe": "method-3"},
        "nothing with --targets": {"recipe": "method-1", "targets": val_dataset.root},
    }
    for message, options in options_by_message.items():
        with pytest.raises(UserError, match=message):
            build(tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())


def test_compute_training_minutes_subtracts_elapsed_time_down_to_minimum():
    assert _compute_training_minutes(55, 600, []) == _compute_training_minutes(55, 0, []) - 10
    assert _compute_training_minutes(20, 3600, []) == 5
