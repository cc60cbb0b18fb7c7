"""Files of each released format version open, and give the labels and predictions that they gave then."""

import csv
import hashlib
import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from stored_files import VERSION_1, extract_outputs

from synthgen.dataset.reader import Dataset
from synthgen.sharing import check, split
from train.checkpoints import load_run, read_model_config
from train.fitting.fit import fit
from train.inference.predictor import Predictor
from train.teaching.teacher import Teacher

EXPECTED = json.loads((VERSION_1 / "expected.json").read_bytes())


@pytest.fixture(scope="module")
def version_1(tmp_path_factory):
    """A copy of formats/version-1, with outputs.tar.xz extracted."""
    return extract_outputs(shutil.copytree(VERSION_1, tmp_path_factory.mktemp("formats") / "version-1"))


@pytest.fixture(scope="module")
def images():
    """The render's frames, and the first again at twice the size, which needs a second pyramid level."""
    dataset = Dataset.open(VERSION_1 / "dataset")
    images = [dataset.image(frame) for frame in dataset.frames]
    return [*images, images[0].repeat(2, axis=0).repeat(2, axis=1)]


@pytest.fixture(autouse=True)
def single_thread():
    """On a busy machine, torch's threads spend longer waiting for each other than these networks take."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


def encode_mask(mask):
    return coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()


def compute_mask_iou(mask, expected_counts):
    actual, expected = ({"size": mask.shape, "counts": rle} for rle in (encode_mask(mask), expected_counts))
    return coco_mask.iou([actual], [expected], [False]).item()


@pytest.mark.parametrize("name", EXPECTED["labels"])
def test_dataset_reads_version_1_labels(version_1, name):
    dataset = Dataset.open(version_1 / name)
    labels = {
        frame.file_name: {
            "semantic_sha256": hashlib.sha256(dataset.semantic(frame).tobytes()).hexdigest()[:16],
            "annotations": [
                {
                    "category": annotation.category,
                    "bbox": list(annotation.bbox),
                    "score": annotation.score,
                    "mask": encode_mask(annotation.mask()),
                    "iscrowd": annotation.iscrowd,
                }
                for annotation in frame.annotations
            ],
        }
        for frame in dataset.frames
    }
    assert labels == EXPECTED["labels"][name]
    assert check(version_1 / name, progress=False).problems == []


@pytest.mark.parametrize("is_unpacked", [False, True])
def test_dataset_reads_version_1_archive_attributes(tmp_path, is_unpacked):
    shutil.unpack_archive(VERSION_1 / "dataset.zip", tmp_path)
    source = tmp_path if is_unpacked else VERSION_1 / "dataset.zip"
    dataset = Dataset.open(source)
    ships = [ship for frame in dataset.frames for ship in frame.annotations]
    views = [(ship.category, ship.attributes["range_m"], ship.attributes["heading_deg"]) for ship in ships]
    assert views == [("tug", 100, 0), ("tug", 100, 90), ("tug", 200, 0), ("tug", 200, 90)]
    assert all(dataset.image(frame).shape == (64, 128, 3) for frame in dataset.frames)
    assert check(source, progress=False).problems == []


def test_split_keeps_version_1_adapted_copies_with_their_renders(version_1, tmp_path):
    split(version_1 / "merged", tmp_path / "split", val=0.25, progress=False)
    train_numbers, val_numbers = (
        {frame.file_name.rpartition("-")[2] for frame in Dataset.open(tmp_path / "split" / subset).frames}
        for subset in ("train", "val")
    )
    assert (len(train_numbers), len(val_numbers)) == (6, 2)
    assert train_numbers.isdisjoint(val_numbers)


@pytest.mark.parametrize("model", ["run", "model.onnx"])
def test_predictor_reproduces_version_1_predictions(version_1, images, model):
    predictions = list(map(Predictor.open(version_1 / model), images))
    for prediction, expected_ships in zip(predictions, EXPECTED["predictions"], strict=True):
        for ship, expected in zip(prediction.ships, expected_ships, strict=True):
            assert ship.category == expected["category"]
            assert ship.score == pytest.approx(expected["score"], abs=0.002)
            assert ship.bbox == pytest.approx(expected["bbox"], abs=0.1)
            assert compute_mask_iou(ship.mask(), expected["mask"]) > 0.99
    semantic = np.vstack([prediction.semantic for prediction in predictions[:-1]])
    assert np.mean(semantic == np.asarray(Image.open(VERSION_1 / "predicted-semantic.png"))) > 0.999


def test_fit_resumes_version_1_checkpoint(version_1):
    run = version_1 / "unfinished-run"
    saved_weights = load_run(run)[0].detector.ships.weight
    result = fit(
        [version_1 / "dataset"], run, recipe=read_model_config(run).recipe, processes=1, progress=False
    )
    logged_rows = csv.DictReader((run / "logs/001/metrics.csv").read_text().splitlines())
    assert result.steps == 240 and [row["step"] for row in logged_rows] == ["239"]
    # The last two steps change the weights slightly, since the learning rate has almost decayed to 0.
    assert 0 < (load_run(run)[0].detector.ships.weight - saved_weights).abs().max() < 0.002


def test_teacher_loads_version_1_weights(version_1):
    (weights_path,) = version_1.glob("labels/teacher-*.safetensors")
    teacher = Teacher(read_model_config(version_1 / "run").types).eval()
    teacher.load_state_dict(safetensors.torch.load_file(weights_path))
    logits = teacher(torch.arange(4 * 1536.0).sin().view(1, 2, 2, 1536))
    assert logits.mean((0, 2, 3)).tolist() == pytest.approx(EXPECTED["teacher_mean_logits"], abs=1e-3)


def test_load_run_accepts_version_1_default_network_shapes(tmp_path):
    shutil.copy(VERSION_1 / "model.json", tmp_path)
    shapes = json.loads((VERSION_1 / "weight-shapes.json").read_bytes())
    weights = {name: torch.ones(shape) for name, shape in shapes.items()}
    safetensors.torch.save_file(weights, tmp_path / "weights.safetensors")
    network, card = load_run(tmp_path)
    assert "tug" in card.types
    assert all((tensor == 1).all() for tensor in network.state_dict().values())
