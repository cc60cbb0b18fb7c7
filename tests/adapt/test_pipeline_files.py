import json

import numpy as np
import pytest

from adapt.augmentation.augment import Augment
from adapt.sample import sample_rng
from adapt.transforms import ColourCast
from blender_scenes.errors import UserError

from .synthetic_images import create_sample

import albumentations as A  # isort: skip


@pytest.mark.parametrize("file_format", ["json", "yaml"])
def test_augment_loads_a_saved_pipeline(tmp_path, file_format):
    steps = [A.OneOf([A.HorizontalFlip(p=1)], p=1), ColourCast(strength=0, p=1)]
    A.save(
        A.Compose(steps, bbox_params=A.BboxParams("coco", ["names"])),
        tmp_path / f"pipeline.{file_format}",
        file_format,
    )
    result = Augment(tmp_path / f"pipeline.{file_format}")(create_sample(), sample_rng(0, 0))
    assert np.array_equal(result.image, create_sample().image[:, ::-1])


def serialize_pipeline(name, **arguments):
    step = {"__class_fullname__": name, "p": 1, **arguments}
    return json.dumps({"transform": {"__class_fullname__": "Compose", "transforms": [step]}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("!!python/object/apply:os.mkdir [RAN]", "not a pipeline"),
        (serialize_pipeline("os.mkdir", path="RAN"), "unknown transform"),
        (serialize_pipeline("Lambda", __name__="mine"), "needs code"),
        (serialize_pipeline("Normalize"), "not an 8-bit image"),
        (serialize_pipeline("HorizontalFlop"), "did you mean 'HorizontalFlip'"),
        (serialize_pipeline("GaussNoise", var_limit=[10, 50]), "var_limit"),
        (serialize_pipeline("HorizontalFlip", p=50), "from 0 to 1"),
        ("", "not a pipeline"),
        ("transform: &a {__class_fullname__: Compose, transforms: [*a]}", "not a pipeline"),
        (serialize_pipeline("Morphological"), "cannot follow"),
        (
            serialize_pipeline(
                "SelectiveChannelTransform", transforms=[{"__class_fullname__": "D4", "p": 1}]
            ),
            "not its masks",
        ),
    ],
)
def test_augment_rejects_an_invalid_pipeline_file_without_executing_it(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pipeline.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        Augment("pipeline.yaml")
    assert not (tmp_path / "RAN").exists()
