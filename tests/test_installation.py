"""Each distribution, installed with no constraints into an empty environment outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from dataset_samples import write_video
from stored_files import VERSION_1, extract_outputs

from synthgen.dataset.reader import Dataset

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on PATH; `make test` adds it")

ROOT = Path(__file__).parents[1]
EXPECTED_CATEGORIES = [
    [ship["category"] for ship in ships]
    for ships in json.loads((VERSION_1 / "expected.json").read_bytes())["predictions"][:8]
]
PREDICT_IMAGE = """
import sys, numpy
from PIL import Image
from train.inference.predictor import Predictor
for ship in Predictor.open("model.onnx")(numpy.asarray(Image.open(sys.argv[1]))).ships:
    print(ship.category, ship.mask().shape)
"""


@pytest.fixture
def run_command(tmp_path):
    """Run a command in `tmp_path`, which holds an empty virtual environment, model.onnx and clip.mp4."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["VIRTUAL_ENV"] = str(tmp_path / "venv")

    def run_process(*command, exit_code=0):
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == exit_code, result.stderr
        return result

    dataset = Dataset.open(VERSION_1 / "dataset")
    write_video(tmp_path / "clip.mp4", [dataset.image(frame) for frame in dataset.frames], rate=1)
    extract_outputs(tmp_path)
    run_process("uv", "venv", "--python", sys.executable, "venv")
    yield run_process
    shutil.rmtree(tmp_path / "venv")  # pytest keeps tmp_path, and torch is several GB.


def read_categories(directory):
    return [[ship.category for ship in frame.ships] for frame in Dataset.open(directory).frames]


def test_wheel_renders_imports_video_and_predicts(tmp_path, run_command):
    run_command("uv", "build", "--wheel", "--out-dir", "dist", ROOT)
    run_command("uv", "pip", "install", *tmp_path.glob("dist/*.whl"))

    sweep = ["--built-in", "tug", "--ranges", "200", "--headings", "90", "--size", "128x64", "--workers", "1"]
    run_command("venv/bin/synthgen", "render", *sweep, "--out", "rendered")
    assert read_categories(tmp_path / "rendered") == [["tug"]]
    run_command("venv/bin/synthgen", "import", "clip.mp4", "--fps", "1", "--out", "imported")
    assert len(Dataset.open(tmp_path / "imported").frames) == 8
    run_command("venv/bin/train", "predict", "model.onnx", "clip.mp4", "--out", "predictions")
    assert read_categories(tmp_path / "predictions") == EXPECTED_CATEGORIES


def test_onboard_distribution_predicts_without_torch_or_bpy(tmp_path, run_command):
    run_command("uv", "pip", "install", ROOT / "onboard")
    packages = json.loads(run_command("uv", "pip", "list", "--format", "json").stdout)
    versions = {package["name"]: package["version"] for package in packages}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert versions["maritime-synthgen-onboard"] == project["version"]
    assert versions.keys().isdisjoint({"torch", "bpy", "av"})

    image_path = VERSION_1 / "dataset/images/000001.jpg"
    assert run_command("venv/bin/python", "-c", PREDICT_IMAGE, image_path).stdout == "tug (64, 128)\n"

    for arguments in (["fit", "merged"], ["predict", "model.onnx", "clip.mp4"]):
        message = run_command("venv/bin/train", *arguments, "--out", "unused", exit_code=1).stderr
        assert message.startswith("Error: this command needs the module") and message.count("\n") == 1

    run_command("uv", "pip", "install", f"{ROOT / 'onboard'}[video]")
    run_command("venv/bin/train", "predict", "model.onnx", "clip.mp4", "--out", "predictions")
    assert read_categories(tmp_path / "predictions") == EXPECTED_CATEGORIES


def test_onboard_distribution_has_aarch64_wheels(run_command):
    platform = ["--python-platform", "aarch64-manylinux_2_28", "--only-binary", ":all:"]
    resolved = run_command("uv", "pip", "compile", *platform, "--all-extras", ROOT / "onboard/pyproject.toml")
    assert "onnxruntime==" in resolved.stdout
