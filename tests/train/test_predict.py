"""The predictor, its backends, and the outputs of `train predict`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from dataset_samples import write_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from typer.testing import CliRunner

from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.media.videos import read_video_frames
from synthgen.utils.parallel import THREAD_COUNT
from train.cli import app
from train.inference.backends import select_map_function
from train.inference.predict import predict
from train.inference.predictor import Predictor
from train.inference.pyramid import compute_pyramid_levels
from train.scoring.evaluation import evaluate

from .synthetic_data import ColorThresholdBackend, create_sample_pair, create_seascape, write_samples


def assert_instances_match(sample, backend, min_iou):
    prediction = Predictor(backend)(sample.image)
    expected_categories = sorted(instance.category for instance in sample.instances)
    assert sorted(ship.category for ship in prediction.ships) == expected_categories
    for ship in prediction.ships:
        mask = ship.mask()
        expected = next(instance.mask for instance in sample.instances if instance.category == ship.category)
        assert (mask & expected).sum() / (mask | expected).sum() > min_iou
        class_id = backend.model_config.semantic_classes.index(ship.category)
        assert (mask == (prediction.semantic == class_id)).all()


def test_predictor_detects_a_tiny_and_a_frame_filling_ship_together():
    sample = create_seascape([("red", (20, 400, 1880, 660)), ("green", (1500, 300, 20, 8))], 1920, 1080)
    assert_instances_match(sample, ColorThresholdBackend(), 0.8)


def test_predictor_refines_a_large_mask_with_a_finer_pyramid_level():
    sample = create_seascape([("red", (103, 205, 404, 94))], 640, 640)
    expected = sample.instances[0].mask
    coarse, refined = (
        Predictor(ColorThresholdBackend(), detail_px)(sample.image).ships[0].mask()
        for detail_px in (256, 640)
    )
    assert (refined ^ expected).sum() < (coarse ^ expected).sum()


def test_predictor_averages_the_detector_box_and_the_mask_box():
    class WideBoxBackend(ColorThresholdBackend):
        def __call__(self, image):
            outputs = super().__call__(image)
            outputs["anchor_offsets"][:, 2] += np.log(1.2)
            return outputs

    image = create_seascape([("red", (100, 100, 200, 60))], 512, 256).image
    (ship,) = Predictor(WideBoxBackend())(image).ships
    assert ship.bbox == pytest.approx((90, 100, 220, 60), abs=0.5)


def test_predictor_halves_the_score_of_a_detection_on_land():
    class LandBackend(ColorThresholdBackend):
        def __call__(self, image):
            outputs = super().__call__(image)
            outputs["surfaces"] = outputs["surfaces"][[0, 2, 1, 3]]
            return outputs

    image = create_seascape([("red", (100, 100, 200, 60))], 512, 256).image
    sea_score = Predictor(ColorThresholdBackend())(image).candidates[0].score
    land_score = Predictor(LandBackend())(image).candidates[0].score
    assert land_score == pytest.approx(sea_score / 2, abs=0.02)


def test_predictor_separates_touching_ships():
    sample = create_seascape([("red", (40, 100, 200, 60)), ("green", (240, 110, 120, 60))], 512, 256)
    assert_instances_match(sample, ColorThresholdBackend(), 0.9)


def test_predictor_suppresses_a_box_nested_in_a_ship():
    sample = create_seascape([("red", (40, 100, 300, 60))], 512, 256)
    assert_instances_match(sample, ColorThresholdBackend(detect_parts=True), 0.95)


@given(st.integers(1, 8000), st.integers(1, 8000), st.floats(0, 1))
def test_compute_pyramid_levels_covers_every_ship_size(width, height, length_fraction):
    levels = compute_pyramid_levels((width, height), (512, 256))
    length_px = length_fraction * max(width, height)
    assert any(level.min_size_px <= length_px <= level.max_size_px for level in levels)
    assert width * levels[0].scale <= 512 * 1.25 and height * levels[0].scale <= 256 * 1.25
    assert levels[-1].scale == pytest.approx(1)


def test_evaluate_gives_equal_metrics_for_a_model_and_its_stored_predictions(
    tmp_path, trained_run, onnx_path, val_dataset
):
    result = predict(trained_run, val_dataset.root, tmp_path / "out", progress=False)
    assert (result.frames, result.ships) == (2, 2)
    assert sorted(path.name for path in (tmp_path / "out/overlays").iterdir()) == ["other1.jpg", "other2.jpg"]
    direct, written, onnx = (
        evaluate(model, val_dataset, progress=False) for model in (trained_run, tmp_path / "out", onnx_path)
    )
    assert (direct.figures, direct.class_iou) == (written.figures, written.class_iou)
    assert onnx.figures["ship_iou"].value == pytest.approx(direct.figures["ship_iou"].value, abs=0.002)


def test_predict_command_runs_an_onnx_model_on_video_without_torch(tmp_path, onnx_path):
    write_video(
        tmp_path / "clip é.mp4", [sample.image for sample in create_sample_pair() for _ in range(5)], rate=5
    )
    script = (
        "import sys; sys.modules.update(torch=None, bpy=None, timm=None); from train.cli import main; main()"
    )
    command = ["predict", onnx_path, tmp_path / "clip é.mp4", "--out", tmp_path / "out", "--json"]
    result = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["frames"] == 10
    frames = Dataset.open(tmp_path / "out").frames
    assert [frame.annotations[0].category for frame in frames] == ["red"] * 5 + ["green"] * 5
    times = [frame.time_s for frame in read_video_frames(tmp_path / "out/overlays/clip é.mp4", None)]
    assert (
        times == [frame.details["video"]["time_s"] for frame in frames] == [index / 5 for index in range(10)]
    )


def test_evaluate_command_compares_models_in_one_report(tmp_path, trained_run, onnx_path, val_dataset):
    command = [
        "evaluate",
        trained_run,
        val_dataset.root,
        "--against",
        onnx_path,
        "--out",
        tmp_path / "r.html",
        "--json",
    ]
    result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    scores = json.loads(result.stdout)
    page = (tmp_path / "r.html").read_text()
    assert scores["against"][0]["recall"] == scores["recall"] == 1
    assert f"{scores['ship_iou']:.3f} (" in page and "ships.onnx" in page and "While training: loss" in page
    assert "data:image/jpeg" in page and "http" not in page.replace("http-equiv", "").split("data:image")[0]


def test_evaluate_rejects_predictions_of_other_images_with_the_same_names(tmp_path, trained_run, val_dataset):
    predict(trained_run, val_dataset.root, tmp_path / "out", ships_only=True, progress=False)
    swapped = write_samples(tmp_path / "swapped", create_sample_pair(seed=1)[::-1], prefix="other")
    with pytest.raises(UserError, match="another image named other1"):
        evaluate(tmp_path / "out", swapped, progress=False)


def test_predict_applies_exif_orientation(tmp_path, trained_run):
    sample = create_sample_pair(seed=1)[0]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(sample.image)).save(tmp_path / "phone.png", exif=exif)
    predict(trained_run, tmp_path / "phone.png", tmp_path / "out", progress=False)
    (frame,) = Dataset.open(tmp_path / "out").frames
    assert frame.annotations[0].bbox == pytest.approx(sample.instances[0].box, abs=2)
    with Image.open(tmp_path / "out" / frame.file_name) as stored:
        assert stored.size == (frame.width, frame.height) == (96, 64) and not stored.getexif()


def test_select_map_function_bounds_the_frames_in_flight():
    frames = iter(range(1000))
    next(select_map_function(Path("model.onnx"))(str, frames))
    assert next(frames) == 2 * THREAD_COUNT + 1


def test_predict_reports_an_unreadable_file_before_inference(tmp_path, trained_run, monkeypatch):
    footage = tmp_path / "footage"
    footage.mkdir()
    Image.fromarray(create_sample_pair()[0].image).save(footage / "a.png")
    (footage / "z.jpg").write_bytes(b"not an image")
    monkeypatch.setattr(Predictor, "__call__", None)
    with pytest.raises(UserError, match=r"z\.jpg cannot be read"):
        predict(trained_run, footage, tmp_path / "out", progress=False)
    assert not (tmp_path / "out").exists()


def test_torch_backend_disables_tf32_during_inference(trained_run):
    predictor = Predictor.open(trained_run)
    tf32_flags = []
    predictor.backend.network.register_forward_hook(
        lambda *_: tf32_flags.append(torch.backends.cudnn.allow_tf32)
    )
    predictor(create_sample_pair()[0].image)
    assert tf32_flags == [False] and torch.backends.cudnn.allow_tf32


def test_predictor_runs_without_torch_rich_or_loky(onnx_path):
    script = (
        "import sys, numpy; sys.modules.update(torch=None, rich=None, loky=None);"
        "from train.inference.predictor import Predictor;"
        "Predictor.open(sys.argv[1])(numpy.zeros((64, 96, 3), 'uint8'))"
    )
    subprocess.run([sys.executable, "-c", script, onnx_path], check=True)
