"""Resuming `train predict`, identifying its job, and what it stores about each frame."""

import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from itertools import count

import numpy as np
import onnx
import pytest
from dataset_samples import read_directory_files, write_video
from PIL import ExifTags, Image, ImageFile

from blender_scenes.errors import UserError
from synthgen.dataset.footage_provenance import FootageProvenance
from synthgen.dataset.reader import Dataset
from synthgen.media.images import read_image
from synthgen.media.videos import read_video_frames
from synthgen.utils.parallel import THREAD_COUNT
from train.inference.predict import predict
from train.inference.predictor import Predictor

from .synthetic_data import create_sample_pair

VIDEO_FRAME_COUNT = 20
FRAME_COUNT = 2 + 2 * VIDEO_FRAME_COUNT
MAX_IN_FLIGHT = 2 * THREAD_COUNT + 2


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    directory = tmp_path_factory.mktemp("footage")
    images = [sample.image for seed in range(VIDEO_FRAME_COUNT // 2) for sample in create_sample_pair(seed)]
    Image.fromarray(images[0]).save(directory / "a.png")
    write_video(directory / "b.mp4", images)
    write_video(directory / "c.mp4", images[::-1])
    Image.fromarray(images[1]).save(directory / "d.jpg")
    return directory


@pytest.fixture(scope="module")
def expected_files(tmp_path_factory, onnx_path, footage):
    """The files of an uninterrupted job, by `ships_only`."""
    files = {}
    for ships_only in (False, True):
        output_directory = tmp_path_factory.mktemp("uninterrupted")
        result = predict(onnx_path, footage, output_directory, ships_only=ships_only, progress=False)
        assert (result.frames, result.ships) == (FRAME_COUNT, FRAME_COUNT)
        files[ships_only] = read_directory_files(output_directory)
    return files


def patch_predictor(monkeypatch, failing_call=None, error=None):
    """Return a counter of calls to Predictor. Call number `failing_call`, from 0, raises `error`."""
    calls = count()
    original = Predictor.__call__

    def call_predictor(*arguments):
        if next(calls) == failing_call:
            raise error
        return original(*arguments)

    monkeypatch.setattr(Predictor, "__call__", call_predictor)
    return calls


@pytest.mark.parametrize("ships_only", [False, True])
@pytest.mark.parametrize(
    ("failing_call", "error"), [(0, MemoryError), (10, KeyboardInterrupt), (35, RuntimeError)]
)
def test_predict_resumes_to_the_files_of_an_uninterrupted_job(
    tmp_path, onnx_path, footage, expected_files, monkeypatch, ships_only, failing_call, error
):
    calls = patch_predictor(monkeypatch, failing_call, error)
    with pytest.raises(error):
        predict(onnx_path, footage, tmp_path, ships_only=ships_only, progress=False)
    assert not (tmp_path / "annotations.json").exists()
    result = predict(onnx_path, footage, tmp_path, ships_only=ships_only, progress=False)
    assert (result.frames, result.ships) == (FRAME_COUNT, FRAME_COUNT)
    assert next(calls) <= FRAME_COUNT + MAX_IN_FLIGHT
    assert read_directory_files(tmp_path) == expected_files[ships_only]


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_predict_resumes_after_a_signal(
    tmp_path, onnx_path, footage, expected_files, monkeypatch, signal_name
):
    script = f"""
import os, signal
from synthgen.dataset.writer import DatasetWriter
from train.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
add = DatasetWriter.add
def add_or_signal(writer, frames):
    if frames[0][0].id == 31:
        os.kill(os.getpid(), signal.{signal_name})
    add(writer, frames)
DatasetWriter.add = add_or_signal
main()
"""
    command = [sys.executable, "-c", script, "predict", onnx_path, footage, "--out", tmp_path]
    process = subprocess.run(command, capture_output=True, text=True)
    signal_number = signal.Signals[signal_name]
    assert process.returncode in (-signal_number, 128 + signal_number) and "Traceback" not in process.stderr
    calls = patch_predictor(monkeypatch)
    predict(onnx_path, footage, tmp_path, progress=False)
    assert next(calls) == FRAME_COUNT - 30
    assert read_directory_files(tmp_path) == expected_files[False]
    assert len(list(read_video_frames(tmp_path / "overlays/c.mp4", None))) == VIDEO_FRAME_COUNT


@pytest.mark.parametrize("ships_only", [False, True])
def test_predict_repeats_a_finished_job_without_work(tmp_path, onnx_path, footage, monkeypatch, ships_only):
    output_directory = tmp_path / "out"
    first = predict(onnx_path, footage, output_directory, ships_only=ships_only, progress=False)
    times = {path: path.stat().st_mtime_ns for path in output_directory.rglob("*")}
    monkeypatch.setattr(Predictor, "__call__", None)
    moved_model = shutil.copy(onnx_path, tmp_path / "moved.onnx")
    moved_footage = shutil.copytree(footage, tmp_path / "moved")
    second = predict(moved_model, moved_footage, output_directory, ships_only=ships_only, progress=False)
    assert (second.frames, second.ships) == (first.frames, first.ships)
    assert {path: path.stat().st_mtime_ns for path in output_directory.rglob("*")} == times


@pytest.mark.parametrize("failing_call", [None, 5], ids=["finished", "interrupted"])
def test_predict_rejects_another_job_in_the_same_directory(
    tmp_path, onnx_path, footage, monkeypatch, failing_call
):
    output_directory = tmp_path / "out"
    job = {"model": onnx_path, "source": footage, "progress": False}
    patch_predictor(monkeypatch, failing_call, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt) if failing_call else nullcontext():
        predict(out=output_directory, **job)
    images = read_directory_files(output_directory / "images")
    model = onnx.load(onnx_path)
    model.graph.initializer[0].raw_data = bytes(len(model.graph.initializer[0].raw_data))
    onnx.save(model, tmp_path / onnx_path.name)
    other_footage = shutil.copytree(footage, tmp_path / "footage")
    Image.fromarray(create_sample_pair()[1].image).save(other_footage / "a.png")
    for key, change in {
        "model_digest": {"model": tmp_path / onnx_path.name},
        "footage_digest": {"source": other_footage},
        "fps": {"per_second": 1},
        "ships_only": {"ships_only": True},
        "detail_px": {"detail_px": 1024},
    }.items():
        with pytest.raises(UserError, match=f"different dataset: prediction.{key} was"):
            predict(out=output_directory, **job | change)
    assert read_directory_files(output_directory / "images") == images


def test_predict_rejects_an_invalid_frame_rate_before_creating_the_output(tmp_path, onnx_path, footage):
    with pytest.raises(UserError, match="-1"):
        predict(onnx_path, footage, tmp_path / "out", per_second=-1, progress=False)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".webp"])
def test_predict_rejects_a_truncated_image_before_creating_the_output(tmp_path, onnx_path, suffix):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(create_sample_pair()[0].image).save(path)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(UserError, match="cannot be read"):
        predict(onnx_path, path, tmp_path / "out", progress=False)
    assert not (tmp_path / "out").exists()


def test_predict_stores_the_provenance_of_each_frame(tmp_path, onnx_path, footage):
    predict(onnx_path, footage, tmp_path, per_second=1, ships_only=True, progress=False)
    provenances = FootageProvenance(sorted(footage.iterdir()))
    sources = [("a.png", None), ("b.mp4", 0), ("b.mp4", 10), ("c.mp4", 0), ("c.mp4", 10), ("d.jpg", None)]
    expected = [provenances.get_provenance(footage / name, index) for name, index in sources]
    assert [frame.provenance for frame in Dataset.open(tmp_path).frames] == expected


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_predict_stores_an_image_with_its_pixels_and_without_exif(tmp_path, onnx_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Private name"
    path = tmp_path / f"a{suffix}"
    Image.fromarray(create_sample_pair()[0].image).save(path, exif=exif)
    assert b"Private name" in path.read_bytes()
    predict(onnx_path, path, tmp_path / "out", progress=False)
    assert not any(b"Private name" in content for content in read_directory_files(tmp_path / "out").values())
    dataset = Dataset.open(tmp_path / "out")
    assert np.array_equal(dataset.image(dataset.frames[0]), read_image(path))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_predict_decodes_an_image_at_full_size_once(tmp_path, onnx_path, monkeypatch, suffix):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(create_sample_pair()[0].image).save(path)
    sizes = []
    original = ImageFile.ImageFile.load_prepare

    def record_size(image):
        sizes.append(image.size)
        original(image)

    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", record_size)
    predict(onnx_path, path, tmp_path / "out", progress=False)
    assert sizes.count((96, 64)) == 1


def test_predict_separates_an_image_from_a_video_frame_with_the_same_name(tmp_path, onnx_path):
    footage = tmp_path / "footage"
    footage.mkdir()
    red, green = (sample.image for sample in create_sample_pair())
    write_video(footage / "clip.mp4", [red])
    Image.fromarray(green).save(footage / "clip-000000.jpg")
    predict(onnx_path, footage, tmp_path / "out", progress=False)
    assert (
        len(list((tmp_path / "out/images").iterdir())) == len(list((tmp_path / "out/masks").iterdir())) == 2
    )
