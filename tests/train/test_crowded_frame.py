"""No operation allocates a full frame for each annotation. benchmarks/crowded_frame.py measures the time."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from adapt.augmentation.augment import Augment
from adapt.augmentation.mosaic import build_mosaic
from adapt.compositing.cutouts import find_cutouts
from adapt.sample import Instance, Sample, sample_rng
from synthgen.dataset.reader import Dataset
from synthgen.dataset.rle import BoxMask
from synthgen.exporting import export
from synthgen.importing.exif_orientation import apply_exif_orientation
from synthgen.preview import preview
from synthgen.report import write_report
from train.data.copy_paste import SmallObjectCopyPaste
from train.data.crops import crop_and_resize
from train.data.target_encoding import encode_targets
from train.scoring.evaluation import evaluate

from .synthetic_data import SEMANTIC_CLASSES, build_tiny_model_config, create_seascape, write_samples

WIDTH, HEIGHT, SHIP_COUNT = 1024, 512, 240
MAX_BYTES_PER_PIXEL = 60  # A quarter of one bool frame for each ship.


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """One frame. Its ships have scores, so that it serves as predictions too."""
    sample = create_seascape([], WIDTH, HEIGHT)
    ships = []
    for index in range(SHIP_COUNT):
        left, top = 8 + 50 * (index % 20), 140 + 30 * (index // 20)
        mask = BoxMask.from_window(np.s_[top : top + 6, left : left + 32], (HEIGHT, WIDTH))
        mask.fill(sample.image, (230, 30, 30))
        mask.fill(sample.semantic, SEMANTIC_CLASSES.index("red"))
        ships.append(Instance("red", mask, score=0.9))
    return write_samples(
        tmp_path_factory.mktemp("crowded") / "data", [replace(sample, instances=tuple(ships))]
    )


def read_sample(dataset):
    return Sample.read(dataset.files, dataset.frames[0])


OPERATIONS = {
    "augment": lambda dataset, _: Augment("segmentation")(read_sample(dataset), sample_rng(0, 0)),
    "mosaic": lambda dataset, _: build_mosaic([read_sample(dataset)] * 4, sample_rng(0, 0)),
    "cutouts": lambda dataset, _: find_cutouts(read_sample(dataset), land_id=2),
    "crop": lambda dataset, _: crop_and_resize(
        read_sample(dataset), np.array([9, 9]), np.array([990, 500]), (960, 480)
    ),
    "targets": lambda dataset, _: encode_targets(
        read_sample(dataset), SEMANTIC_CLASSES, build_tiny_model_config()
    ),
    "evaluate": lambda dataset, _: evaluate(dataset.root, dataset, progress=False),
    "preview": lambda dataset, directory: preview(dataset.root, directory / "preview.png"),
    "report": lambda dataset, directory: write_report(dataset.root, directory / "report.html"),
    "yolo-seg": lambda dataset, directory: export(dataset.root, "yolo-seg", directory / "yolo"),
    "exif": lambda dataset, _: [
        apply_exif_orientation(ship, 6, (HEIGHT, WIDTH)) for ship in dataset.frames[0].ships
    ],
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_dataset_operation_allocates_no_full_frame_masks(dataset, tmp_path, monkeypatch, name):
    for owner, function in ((coco_mask, "decode"), (coco_mask, "encode"), (BoxMask, "to_array")):
        monkeypatch.setattr(owner, function, lambda *_: pytest.fail("a full-frame mask was built"))
    tracemalloc.start()
    try:
        OPERATIONS[name](dataset, tmp_path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < MAX_BYTES_PER_PIXEL * WIDTH * HEIGHT


def test_copy_paste_decodes_each_frame_once(dataset, monkeypatch):
    frames = []
    read_image = Dataset.image
    monkeypatch.setattr(Dataset, "image", lambda self, frame: frames.append(frame) or read_image(self, frame))
    SmallObjectCopyPaste([dataset])
    assert len(frames) == 1
