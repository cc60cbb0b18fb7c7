"""The fast paths for large frames approximate the full-resolution computations."""

import numpy as np
import pytest

from adapt.augmentation.camera import _apply_defocus_blur
from adapt.comparison_sheet import _draw_frame
from adapt.sample import Sample
from synthgen.dataset.pictures import encode_image
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Annotation, Frame
from synthgen.dataset.writer import writing
from synthgen.media.image_ops import blur_image, resize_image
from synthgen.media.visualization import draw_annotations


def create_image(width, height):
    return resize_image(
        np.random.default_rng(0).integers(256, size=(9, 16, 3), dtype=np.uint8), width, height
    )


def test_apply_defocus_blur_approximates_gaussian_blur():
    image = create_image(380, 440)
    assert np.abs(_apply_defocus_blur(image, 32) - blur_image(image, 32).astype(int)).mean() < 2


@pytest.mark.parametrize("image_format", ["jpeg", "png"])
def test_draw_frame_matches_overlay_of_full_image(tmp_path, image_format):
    image = create_image(2560, 1440)
    name = f"images/frame.{image_format}"
    frame = Frame(1, name, 2560, 1440, annotations=(Annotation("tug", (800, 400, 960, 480), 460_800),))
    with writing(tmp_path / "dataset", {}, ["tug"]) as writer:
        writer.add([(frame, {name: encode_image(image, image_format)})])
    expected = draw_annotations(
        image, frame.annotations, ["tug"], width_px=320, draw_masks=False, draw_labels=False
    )
    assert np.abs(_draw_frame(Dataset.open(tmp_path / "dataset"), frame) - expected.astype(int)).max() < 20


@pytest.mark.parametrize("scale", [0.3, 0.5, 0.55, 0.8])
def test_scale_and_translate_keeps_one_pixel_lines_in_position(scale):
    for column in range(90, 110):
        image = np.zeros((20, 200, 3), np.uint8)
        image[:, column] = 255
        row = Sample(image).scale_and_translate(scale, (0, 0), 200, 20).image[0, :, 0]
        assert row.max() > 30
        assert abs(np.average(np.arange(200) + 0.5, weights=row) - (column + 0.5) * scale) <= 0.5
