"""`synthgen render` as a long job: determinism, resumption, and protection of the output directory."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from render.scene_helpers import render_blend_file

from blender_scenes.color import encode_srgb8
from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.writer import writing
from synthgen.rendering import render, save_blend

RECIPE = {
    "size": "96x48",
    "sweep": {"ranges_m": "100:500:200", "headings_deg": "0:300:60"},
    "fleet": {"built_in": ["tug"]},
}
OPTIONS = ["--size", "96x48", "--ranges", "100:500:200", "--headings", "0:300:60", "--built-in", "tug"]


def read_all_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def start_render_command(output_directory, *options):
    command = [sys.executable, "-m", "synthgen", "render", *OPTIONS, "--out", str(output_directory), *options]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background ignores Ctrl-C, and the job would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def list_worker_pids(process):
    result = subprocess.run(
        ["pgrep", "-s", str(process.pid), "-f", "LokyProcess"], capture_output=True, text=True
    )
    return [int(pid) for pid in result.stdout.split()]


@pytest.fixture(scope="module")
def reference_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("job") / "été 1"
    assert render(None, directory, RECIPE, workers=1, progress=False).rendered == 18
    return directory


def test_render_writes_each_range_and_heading_once_as_valid_coco(reference_directory):
    ground_truth = COCO(reference_directory / "annotations.json")
    ships = list(ground_truth.anns.values())
    poses = [(ship["attributes"]["range_m"], ship["attributes"]["heading_deg"]) for ship in ships]
    assert poses == [(range_m, heading) for range_m in (100, 300, 500) for heading in range(0, 360, 60)]
    assert list(ground_truth.anns) == list(ground_truth.imgs) == list(range(1, 19))
    for iou_type in ("bbox", "segm"):
        coco_eval = COCOeval(
            ground_truth, ground_truth.loadRes([{**ship, "score": 1.0} for ship in ships]), iou_type
        )
        coco_eval.evaluate()
        coco_eval.accumulate()
        coco_eval.summarize()
        assert coco_eval.stats[0] == pytest.approx(1)


def test_render_writes_no_temporary_files_or_absolute_paths(reference_directory):
    assert sorted(path.name for path in reference_directory.iterdir()) == [
        "annotations.json",
        "images",
        "masks",
    ]
    assert '"/' not in (reference_directory / "annotations.json").read_text()


@pytest.mark.parametrize("stop_method", ["ctrl-c", "kill -9"])
def test_render_resumes_interrupted_job_to_identical_bytes(reference_directory, tmp_path, stop_method):
    process = start_render_command(tmp_path, "--workers", "2")
    wait_until(lambda: len(list(tmp_path.glob("masks/*"))) >= 5)
    if stop_method == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
        _, stderr = process.communicate()
        assert process.returncode == 130
        assert "same command to resume" in stderr
        assert "Traceback" not in stderr
    else:
        process.kill()
        process.wait()
    wait_until(lambda: not list_worker_pids(process))
    assert not (tmp_path / "annotations.json").exists()
    with pytest.raises(UserError, match="seed was 0 and is now 1"):
        render(None, tmp_path, {**RECIPE, "seed": 1}, workers=1, progress=False)
    assert 0 < render(None, tmp_path, RECIPE, workers=2, progress=False).rendered < 18
    assert read_all_files(tmp_path) == read_all_files(reference_directory)


def test_render_restarts_crashed_worker_without_extra_output(reference_directory, tmp_path):
    process = start_render_command(tmp_path, "--json", "--workers", "2")
    wait_until(lambda: any(tmp_path.glob("masks/*")))
    os.kill(list_worker_pids(process)[0], signal.SIGSEGV)
    stdout, stderr = process.communicate()
    assert json.loads(stdout)["frames"] == 18
    assert all(line.startswith("Rendering") for line in stderr.splitlines())
    assert read_all_files(tmp_path) == read_all_files(reference_directory)


def test_render_rejects_locked_output_directory(tmp_path):
    with writing(tmp_path, {}, []), pytest.raises(UserError, match="Another job is writing"):
        render(None, tmp_path, RECIPE, workers=1, progress=False)


def test_render_reports_full_disk_and_resumes(reference_directory, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes
    written_paths = []

    def write_until_full(path, content):
        written_paths.append(path)
        if len(written_paths) > 11:
            write_bytes(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        with pytest.raises(UserError, match=r"No space left.*same command to resume"):
            render(None, tmp_path, RECIPE, workers=1, progress=False)
    (tmp_path / "images" / min(path.name for path in tmp_path.glob("images/*"))).write_bytes(b"truncated")
    render(None, tmp_path, RECIPE, workers=1, progress=False)
    assert read_all_files(tmp_path) == read_all_files(reference_directory)


def test_render_restores_only_missing_frames_of_complete_dataset(reference_directory, tmp_path):
    directory = shutil.copytree(reference_directory, tmp_path / "copy")
    (directory / "masks" / "000007.png").unlink()
    assert render(None, directory, RECIPE, workers=1, progress=False).rendered == 1
    assert read_all_files(directory) == read_all_files(reference_directory)


def test_render_rejects_different_recipe_or_unrelated_directory_without_changes(
    reference_directory, tmp_path
):
    original_files = read_all_files(reference_directory)
    with pytest.raises(UserError, match=r"recipe\.size was \[96, 48\] and is now \[64, 48\]"):
        render(None, reference_directory, {**RECIPE, "size": "64x48"}, workers=1, progress=False)
    assert read_all_files(reference_directory) == original_files
    (tmp_path / "thesis.txt").write_text("user data")
    with pytest.raises(UserError, match="already holds other files"):
        render(None, tmp_path, RECIPE, workers=1, progress=False)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_render_rejects_corrupt_model_before_creating_output_directory(tmp_path):
    (tmp_path / "hulls").mkdir()
    (tmp_path / "hulls" / "empty.glb").touch()
    process = start_render_command(tmp_path / "out", "--ships", str(tmp_path / "hulls"), "--workers", "1")
    _, stderr = process.communicate()
    assert process.returncode == 1
    assert "empty.glb" in stderr
    assert "Traceback" not in stderr
    assert not (tmp_path / "out").exists()


def test_save_blend_writes_file_that_renders_the_same_frame(tmp_path, in_blender):
    neutral_camera = {"exposure_ev": 0, "colour_cast": 0, "vignette": 0, "contrast": 1, "blur_px": 0}
    recipe = {**RECIPE, "camera": neutral_camera, "image_format": "png", "mix": {"weather": {"clear": 1}}}
    recipe["sweep"] = {"ranges_m": 100, "headings_deg": 60}
    render(None, tmp_path / "out", recipe, full_frames=True, workers=1, progress=False)
    save_blend(1, tmp_path / "frame.blend", recipe=recipe)
    linear = in_blender(render_blend_file, tmp_path / "frame.blend")
    dataset = Dataset.open(tmp_path / "out")
    is_unclipped = linear < 0.7
    assert is_unclipped.mean() > 0.5
    assert (
        np.abs(encode_srgb8(linear).astype(int) - dataset.image(dataset.frames[0]))[is_unclipped].mean() < 0.5
    )
    with pytest.raises(UserError, match="already exists"):
        save_blend(1, tmp_path / "frame.blend", recipe=recipe)
