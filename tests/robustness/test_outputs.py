"""Full disks, and concurrent jobs with the same output."""

import errno
import resource
import shutil
from contextlib import contextmanager

import pytest
import typer
from dataset_samples import read_directory_files, write_rendered_dataset

from blender_scenes.errors import UserError
from synthgen.cli import run_command
from synthgen.dataset import writer
from synthgen.dataset.saving import save_dataset
from synthgen.utils.atomic_io import write_atomically
from synthgen.utils.outputs import open_output_file, stage_output_directory
from train.fitting.run_directory import lock_run_directory, write_job
from train.model_config import ModelConfig
from train.recipe import load_recipe

MODEL_CONFIG = ModelConfig.from_recipe(load_recipe(), ["tug"])


@contextmanager
def limit_file_size(max_bytes):
    """Simulate a full disk: within the block, no file can grow past `max_bytes`."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("max_bytes", [0, 2000, 20_000, 36_000])
def test_save_dataset_resumes_after_full_disk(tmp_path, max_bytes):
    source = write_rendered_dataset(tmp_path / "source")
    output_path = tmp_path / "côté mer"
    with pytest.raises(UserError, match=r"Could not write .*côté mer.*to resume"), limit_file_size(max_bytes):
        save_dataset(source, output_path, progress=False)
    save_dataset(source, output_path, progress=False)
    save_dataset(source, tmp_path / "expected", progress=False)
    assert read_directory_files(output_path) == read_directory_files(tmp_path / "expected")


def test_stage_output_directory_reports_full_disk_as_not_resumable(tmp_path):
    with (
        pytest.raises(UserError) as error,
        limit_file_size(2000),
        stage_output_directory(tmp_path / "found") as staging_directory,
    ):
        write_rendered_dataset(staging_directory)
    assert str(error.value).startswith(f"Could not write {tmp_path / 'found'}: ")
    assert "resume" not in str(error.value)
    assert not any(tmp_path.iterdir())


def test_run_directory_keeps_last_checkpoint_on_full_disk(tmp_path):
    checkpoint = tmp_path / ".checkpoint"
    checkpoint.write_text("good")
    with (
        pytest.raises(UserError, match="run the same command"),
        lock_run_directory(tmp_path, MODEL_CONFIG, {}),
        limit_file_size(100),
        write_atomically(checkpoint) as temporary_path,
    ):
        temporary_path.write_bytes(bytes(10_000))
    assert (checkpoint.read_text(), temporary_path.exists()) == ("good", False)


def test_run_command_reports_full_temporary_directory(monkeypatch):
    app = typer.Typer()

    @app.command()
    def raise_disk_full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("sys.argv", ["fill"])
    monkeypatch.setattr("threading.excepthook", None)  # Restores the hook that run_command replaces.
    with pytest.raises(SystemExit, match=r"temporary directory .* is full.*TMPDIR"):
        run_command(app, "fill")


@pytest.mark.parametrize(
    "open_output",
    [
        stage_output_directory,
        lambda output_path: open_output_file(output_path, [".zip"]),
        lambda output_path: lock_run_directory(output_path, MODEL_CONFIG, {}),
    ],
    ids=["directory", "file", "run"],
)
def test_output_lock_rejects_concurrent_job(tmp_path, open_output):
    output_path = tmp_path / "out.zip"
    with (
        open_output(output_path),
        pytest.raises(UserError, match="Another job is writing"),
        open_output(output_path),
    ):
        pytest.fail("The second job acquired the lock.")
    assert list(tmp_path.iterdir()) == [output_path]


def test_stage_output_directory_removes_staging_files_of_killed_job(tmp_path):
    output_path = tmp_path / "disk" / "out"
    with stage_output_directory(output_path) as staging_directory:
        (staging_directory / "stale").touch()
        shutil.copytree(tmp_path / "disk", tmp_path / "killed")
    shutil.rmtree(output_path)
    shutil.copytree(tmp_path / "killed", tmp_path / "disk", dirs_exist_ok=True)
    with stage_output_directory(output_path):
        pass
    assert list(output_path.parent.rglob("*")) == [output_path]


def test_writing_keeps_dataset_that_concurrent_job_finished(tmp_path, monkeypatch):
    expected_files = read_directory_files(write_rendered_dataset(tmp_path).root)
    # Simulate a check that ran before the other job finished.
    monkeypatch.setattr(writer, "_open_finished_dataset", lambda *_: None)
    with pytest.raises(UserError, match="Another job"):
        write_rendered_dataset(tmp_path, seed=1)
    assert read_directory_files(tmp_path) == expected_files


@pytest.mark.parametrize("datasets", [["a"], ["b"]])
def test_lock_run_directory_keeps_run_that_concurrent_job_finished(tmp_path, datasets):
    with lock_run_directory(tmp_path, MODEL_CONFIG, {"datasets": ["a"]}):
        write_job(tmp_path, {"datasets": ["a"]}, {"steps": 1})
    expected_files = read_directory_files(tmp_path)
    with pytest.raises(UserError), lock_run_directory(tmp_path, MODEL_CONFIG, {"datasets": datasets}):
        pass
    assert read_directory_files(tmp_path) == expected_files


def test_writing_reports_corrupt_journal(tmp_path):
    (tmp_path / ".unfinished").mkdir()
    journal = tmp_path / ".unfinished" / "journal.sqlite"
    journal.write_bytes(b"noise" * 999)
    with pytest.raises(UserError, match=r"journal .* is corrupt"):
        write_rendered_dataset(tmp_path)
    journal.unlink()
    assert len(write_rendered_dataset(tmp_path).frames) == 12
