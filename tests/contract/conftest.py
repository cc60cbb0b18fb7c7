import functools
import json
import shutil
from contextlib import chdir

import pytest
import torch
from stored_files import VERSION_1, extract_outputs
from typer.testing import CliRunner

import adapt.cli
import synthgen.cli
import train.cli

RENDER_RECIPE = """
size = "128x64"
samples = 1
device = "cpu"
traffic = { frames = 2, close_share = 1, empty_share = 0, ships = 1 }
fleet = { built_in = ["tug"] }
mix = { scenes = { open = 1 } }
"""
TRAINING_RECIPE = """
network = { backbone = "test_efficientnet", pretrained = false }
data = { width = 128, height = 64 }
teacher = { views = 4, steps = 1 }
fit = { batch_size = 2, epochs = 0.5, checks = 1, precision = "32-true" }
"""
TETRAHEDRON_OBJ = "v 10 0 2\nv -10 3 2\nv -10 -3 2\nv -8 0 -1\nf 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n"
COMMAND_LINES = {
    "synthgen render": "--recipe scenes.toml --workers 1 --out rendered",
    "synthgen render --save-blend": "1 --recipe scenes.toml --out rendered",
    "synthgen ships": "hulls --workers 1",
    "synthgen fleet": "--types tug --workers 1 --out fleet",
    "synthgen import": "real_bg --out imported",
    "synthgen report": "dataset",
    "synthgen check": "dataset.zip",
    "synthgen pack": "dataset --out packed.zip",
    "synthgen merge": "dataset dataset.zip --out joined",
    "synthgen split": "merged --val 0.25",
    "synthgen export": "dataset --format yolo --out yolo",
    "adapt fda": "dataset.zip --targets real_bg --workers 1",
    "adapt augment": "dataset.zip --preset light --workers 1",
    "adapt composite": "dataset.zip --targets real_bg --workers 1",
    "adapt gap": "dataset --targets dataset/images",
    "train build": "--scenes scenes.toml --recipe training.toml --minutes 0.01 --out built",
    "train fit": "dataset --val dataset.zip --recipe training.toml --processes 1 --workers 0 --out fitted",
    "train label": "dataset.zip --unlabelled real_bg --recipe training.toml --out pseudo-labels",
    "train evaluate": "model.onnx dataset --allow-overlap",
    "train predict": "model.onnx real_bg --out predictions",
    "train export": "run --out exported.onnx",
}


@pytest.fixture(scope="package", autouse=True)
def single_torch_thread():
    """On a busy machine, torch's threads spend longer synchronizing than these networks take."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


@pytest.fixture(scope="package")
def apps():
    return {"synthgen": synthgen.cli.app, "adapt": adapt.cli.app, "train": train.cli.app}


@pytest.fixture(scope="package")
def input_directory(tmp_path_factory):
    """Tiny inputs, at the paths that the manual's examples use. Tests that write use a copy."""
    directory = extract_outputs(tmp_path_factory.mktemp("inputs"))
    shutil.rmtree(directory / "unfinished-run")
    shutil.copytree(VERSION_1 / "dataset", directory / "dataset")
    shutil.copytree(VERSION_1 / "dataset", directory / "labelled")
    shutil.copy(VERSION_1 / "dataset.zip", directory)
    (directory / "real_bg").mkdir()
    shutil.copy(VERSION_1 / "dataset/images/000001.jpg", directory / "real_bg")
    (directory / "hulls").mkdir()
    (directory / "hulls/boat.obj").write_text(TETRAHEDRON_OBJ)
    (directory / "hulls/ships.toml").write_text('["boat.obj"]\nup = "+z"\nbow = "+x"\nlength_m = 20\n')
    (directory / "scenes.toml").write_text(RENDER_RECIPE)
    (directory / "training.toml").write_text(TRAINING_RECIPE)
    return directory


@pytest.fixture(scope="package")
def working_directory(input_directory, tmp_path_factory):
    """The copy of `input_directory` in which `run_command` runs."""
    return shutil.copytree(input_directory, tmp_path_factory.mktemp("commands"), dirs_exist_ok=True)


@pytest.fixture(scope="package")
def run_command(apps, working_directory, trace_to_onnx):
    """A function that runs an entry of COMMAND_LINES, at most once, and returns its --json output."""

    @functools.cache
    def run_once(command):
        program, *arguments = f"{command} {COMMAND_LINES[command]} --json".split()
        with chdir(working_directory), pytest.MonkeyPatch.context() as patch:
            patch.setattr("train.export.convert_to_onnx", trace_to_onnx)
            result = CliRunner().invoke(apps[program], arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run_once
