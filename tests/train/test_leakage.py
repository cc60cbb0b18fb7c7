"""Data leakage: no metric is measured on frames that the model was trained on."""

import json
import logging
import shutil

import pytest
from dataset_samples import create_noise_image, write_video
from PIL import Image
from typer.testing import CliRunner

from adapt.datasets import augment, fda
from adapt.sample import Sample
from blender_scenes.errors import UserError
from synthgen.dataset.overlap import check_validation_disjoint
from synthgen.dataset.reader import Dataset
from synthgen.exporting import export as export_dataset
from synthgen.importing import open_any
from synthgen.media.image_ops import resize_image
from train.cli import app
from train.fitting.fit import fit
from train.fitting.inputs import create_training_record
from train.inference.predict import predict
from train.run_files import TRAINING_RECORD_FILE
from train.scoring.evaluation import evaluate

from .synthetic_data import HEIGHT, WIDTH, build_tiny_recipe, create_sample_pair, write_samples


def check_disjoint(datasets, footage, validation):
    check_validation_disjoint(create_training_record(datasets, footage).frames, validation)


def create_texture(seed):
    return resize_image(create_noise_image(seed, 24, 16), WIDTH, HEIGHT)


@pytest.mark.parametrize("name", ["frame1.bmp", f"frame1_png.rf.{0:032x}.jpg"])
def test_check_validation_disjoint_finds_footage_in_another_format(tmp_path, name):
    validation = write_samples(tmp_path / "val", [Sample(create_texture(0))])
    (tmp_path / "footage").mkdir()
    Image.fromarray(create_texture(0)).convert("L").save(tmp_path / "footage" / name)
    with pytest.raises(UserError, match="1 frame that would be trained on"):
        check_disjoint([], [tmp_path / "footage"], validation)


def test_check_validation_disjoint_finds_renamed_and_recolored_copies(tmp_path):
    image = create_texture(0)
    validation = write_samples(tmp_path / "val", [Sample(image)])
    check_disjoint([write_samples(tmp_path / "same stem", [Sample(create_texture(1))])], [], validation)
    renamed = write_samples(tmp_path / "renamed", [Sample(image)], prefix="copy")
    darker = write_samples(tmp_path / "darker", [Sample(resize_image(image // 2, 2 * WIDTH, 2 * HEIGHT))])
    footage = shutil.copytree(validation.root / "images", tmp_path / "footage")
    for datasets, targets in (([renamed], []), ([darker], []), ([], [footage])):
        with pytest.raises(UserError, match="1 frame that would be trained on"):
            check_disjoint(datasets, targets, validation)


def test_check_validation_disjoint_finds_frames_of_a_footage_video(tmp_path):
    write_video(tmp_path / "clip.mp4", [sample.image for sample in create_sample_pair()], rate=1)
    with pytest.raises(UserError, match=r"would be trained on[\s\S]*clip\.mp4"):
        check_disjoint([], [tmp_path], open_any(tmp_path))


def test_check_validation_disjoint_finds_adapt_targets_and_augmented_sources(
    tmp_path, train_dataset, val_dataset
):
    fda(
        train_dataset.root,
        val_dataset.root / "images/other1.png",
        tmp_path / "fda",
        workers=1,
        progress=False,
    )
    augment(tmp_path / "fda", tmp_path / "augmented", pipeline="detection", workers=1, progress=False)
    training = [Dataset.open(tmp_path / "augmented")]
    with pytest.raises(UserError, match=r"1 frame that would be trained on.*\nimages/other1"):
        check_disjoint(training, [], val_dataset)
    with pytest.raises(UserError, match="2 frames that would be trained on"):
        check_disjoint(training, [], train_dataset)


def test_evaluate_rejects_training_frames_for_every_kind_of_model(
    tmp_path, trained_run, train_dataset, val_dataset, onnx_path
):
    predict(onnx_path, train_dataset.root, tmp_path / "predictions", ships_only=True, progress=False)
    export_dataset(train_dataset.root, "voc", tmp_path / "voc", progress=False)
    for model in (trained_run, onnx_path, tmp_path / "predictions"):
        for ground_truth in (train_dataset.root, tmp_path / "voc"):
            with pytest.raises(UserError, match=r"2 frames that .* was trained on"):
                evaluate(model, ground_truth, progress=False)
    assert evaluate(onnx_path, val_dataset, progress=False).to_json()["measured_on"] == {"real": 2}
    notes = evaluate(onnx_path, train_dataset, allow_overlap=True, progress=False).notes
    assert any("include 2 frames that" in note for note in notes)


def test_evaluate_rejects_the_training_dataset_of_a_version_1_run(
    tmp_path, trained_run, train_dataset, val_dataset
):
    copy = shutil.copytree(trained_run, tmp_path / "run")
    (copy / TRAINING_RECORD_FILE).unlink()
    with pytest.raises(UserError, match="was trained on"):
        evaluate(copy, train_dataset, progress=False)
    fit([val_dataset.root], tmp_path / "next", start=copy, recipe=build_tiny_recipe(epochs=1), progress=False)
    for ground_truth in (train_dataset, val_dataset):
        with pytest.raises(UserError, match="was trained on"):
            evaluate(tmp_path / "next", ground_truth, progress=False)


def test_fit_and_evaluate_split_a_dataset_by_its_subsets(tmp_path, caplog):
    caplog.set_level(logging.INFO, "train")
    subsets = ["train", "val", "train", "test"]
    samples = [create_sample_pair(seed)[0].add_details(subset=name) for seed, name in enumerate(subsets)]
    dataset = write_samples(tmp_path / "dataset", samples)
    fit(
        [dataset.root],
        tmp_path / "run",
        recipe=build_tiny_recipe(epochs=1),
        val=[dataset.root],
        progress=False,
    )
    assert "excluding 2 val or test frames" in caplog.text
    arguments = ["evaluate", str(tmp_path / "run"), str(dataset.root)]
    assert CliRunner().invoke(app, arguments).stdout.startswith("Measured on 2 real frames")
    assert json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["frames"] == 2
