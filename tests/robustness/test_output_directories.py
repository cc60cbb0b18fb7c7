"""Every command checks --out before it does any work, and cleans up when it is stopped."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from dataset_samples import read_directory_files, write_files, write_rendered_dataset
from PIL import Image
from typer.testing import CliRunner

from adapt.cli import app as adapt_app
from blender_scenes.errors import UserError
from synthgen.cli import app as synthgen_app
from synthgen.exporting import export
from synthgen.footage import find_footage
from synthgen.utils.outputs import check_output_directory, save_generated_image
from train.cli import app as train_app

APPS = {"synthgen": synthgen_app, "adapt": adapt_app, "train": train_app}
# The inputs are invalid, so a command that did any work first would report another error.
COMMANDS = [
    "synthgen render --ships INPUT",
    "synthgen render --skies INPUT",
    "synthgen import INPUT",
    "synthgen import INPUT/data.yaml",
    "synthgen import INPUT/annotations/instances_val.json",
    "synthgen import INPUT/_annotations.coco.json",
    "synthgen import OTHER --images INPUT",
    "synthgen merge OTHER INPUT",
    "synthgen split INPUT",
    "synthgen split INPUT/annotations.json",
    "synthgen export INPUT --format yolo",
    "synthgen export OTHER --val INPUT --format voc",
    "adapt augment INPUT",
    "adapt fda OTHER --targets INPUT",
    "adapt composite INPUT --targets OTHER",
    "train fit INPUT",
    "train fit OTHER --val INPUT",
    "train fit OTHER --unlabelled INPUT",
    "train label OTHER --unlabelled INPUT",
    "train build --targets INPUT",
    "train predict OTHER INPUT",
]


def run_command_line(command, output_directory):
    program, *arguments = command.split()
    CliRunner().invoke(APPS[program], [*arguments, "--out", output_directory], catch_exceptions=False)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path, {"INPUT/data.yaml": "?", "INPUT/annotations.json": "?", "OTHER/a.txt": "?"})


@pytest.mark.parametrize("command", COMMANDS)
def test_command_rejects_an_output_inside_its_input(workspace, command):
    (workspace / "link").symlink_to("INPUT")
    for output_directory in ("INPUT", "INPUT/new/deeper", "link/new"):
        with pytest.raises(UserError, match="the output would become input"):
            run_command_line(command, output_directory)
    assert len(list(workspace.rglob("*"))) == 6


@pytest.mark.parametrize("command", [*COMMANDS, "synthgen fleet"])
@pytest.mark.parametrize("name", ["notes.txt", ".git/HEAD", "train/a.txt", "annotations.json"])
def test_command_rejects_a_directory_that_it_did_not_create(workspace, command, name):
    expected_files = read_directory_files(write_files(workspace, {f"existing/{name}": "{}"}))
    with pytest.raises(UserError, match="already holds other files"):
        run_command_line(command, "existing")
    assert read_directory_files(workspace) == expected_files


@pytest.mark.parametrize(
    "command", [*COMMANDS, "synthgen fleet", "synthgen pack INPUT", "synthgen preview INPUT"]
)
def test_command_reports_an_impossible_output_path(workspace, command):
    (workspace / "loop").symlink_to("loop")
    for output_path in ("loop", "loop/a.png", "OTHER/a.txt/out", "x" * 300):
        with pytest.raises(UserError, match="Could not write"):
            run_command_line(command, output_path)


def test_check_output_directory_follows_links_within_an_input(tmp_path):
    write_files(tmp_path, {"footage/a.jpg": None, "camera/b.jpg": None, "empty/.DS_Store": ""})
    (tmp_path / "footage/camera").symlink_to(tmp_path / "camera")
    with pytest.raises(UserError, match="would become input"):
        check_output_directory(tmp_path / "camera/found", [tmp_path / "footage"])
    for allowed in ("footage-found", "empty"):
        check_output_directory(tmp_path / allowed, [tmp_path / "footage"])


def test_split_of_the_working_directory_writes_beside_it(tmp_path, monkeypatch):
    expected_files = read_directory_files(write_rendered_dataset(tmp_path / "source").root)
    monkeypatch.chdir(tmp_path / "source")
    for _ in range(2):
        CliRunner().invoke(synthgen_app, ["split", "."], catch_exceptions=False)
    assert read_directory_files(tmp_path / "source") == expected_files
    assert sorted(path.name for path in (tmp_path / "source-split").iterdir()) == ["train", "val"]


def test_find_footage_skips_contact_sheets(tmp_path):
    write_files(tmp_path, {"a.png": None})
    save_generated_image(Image.new("RGB", (8, 8)), tmp_path / "preview.png")
    assert find_footage(tmp_path) == [tmp_path / "a.png"]


@pytest.mark.parametrize("interruption", ["interrupt", "kill", "kill and edit"])
def test_export_recovers_from_interrupted_final_move(tmp_path, monkeypatch, interruption):
    source = write_rendered_dataset(tmp_path / "source").root
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    rename = Path.rename

    def interrupt_at_index_file(path, target):
        if target == output_directory / "data.yaml":
            shutil.copytree(output_directory, tmp_path / "snapshot")
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupt_at_index_file)
        export(source, "yolo", output_directory, progress=False)
    assert not any(output_directory.iterdir())
    if interruption != "interrupt":
        (tmp_path / "snapshot").replace(output_directory)
    if interruption == "kill and edit":
        label_path = output_directory / "labels/train/001.txt"
        os.utime(label_path, (2**32, 2**32))
        with pytest.raises(UserError, match="already holds"):
            export(source, "yolo", output_directory, progress=False)
        assert label_path.exists()
        return
    export(source, "yolo", output_directory, progress=False)
    export(source, "yolo", tmp_path / "expected", progress=False)
    assert read_directory_files(output_directory) == read_directory_files(tmp_path / "expected")


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_run_command_removes_temporary_files_on_a_signal(tmp_path, signal_name):
    script = f"""
import signal, tempfile, typer
from synthgen.cli import run_command
from synthgen.workers import Workers

app = typer.Typer()

@app.command()
def raise_signal_in_job():
    kept_until_exit = tempfile.TemporaryDirectory()
    with Workers(1):
        signal.raise_signal(signal.{signal_name})

signal.signal(signal.{signal_name}, signal.SIG_DFL)
run_command(app, "work")
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 128 + signal.Signals[signal_name]
    assert f"Stopped by {signal_name}" in result.stderr and not any(tmp_path.iterdir())
