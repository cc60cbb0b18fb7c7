import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapt.transforms import BurntInText

BACKGROUND_INTENSITY = 128


def draw_text(width, height, seed):
    """Return the masks of the text's fill and of its outline, on a flat background."""
    image = np.full((height, width, 3), BACKGROUND_INTENSITY, np.uint8)
    green = BurntInText().transform_image(image, np.random.default_rng(seed))[..., 1]
    return green > BACKGROUND_INTENSITY + 20, green < BACKGROUND_INTENSITY - 40


def compute_distance_transform(mask):
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_C, 3)


@pytest.mark.parametrize("width", [1024, 1920])
def test_burnt_in_text_outline_surrounds_its_glyphs(width):
    for seed in range(12):
        fill, outline = draw_text(width, 200, seed)
        assert fill.any() and outline.any()
        assert compute_distance_transform(fill)[outline].max() <= 4
        rows, columns = np.nonzero(fill)
        outline_rows, outline_columns = np.nonzero(outline)
        assert outline_rows.min() <= rows.min() and rows.max() <= outline_rows.max()
        assert outline_columns.min() <= columns.min() and columns.max() <= outline_columns.max()


def test_burnt_in_text_height_is_a_fraction_of_the_image_width():
    for seed in range(12):
        fill, _ = draw_text(2000, 400, seed)
        heights = [half.any(axis=1).sum() for half in np.split(fill, 2) if half.any()]
        assert all(0.012 * 2000 - 2 <= height <= 0.026 * 2000 for height in heights)


@given(st.integers(1, 90), st.integers(1, 30), st.integers(0, 99))
def test_burnt_in_text_accepts_images_smaller_than_the_text(width, height, seed):
    assert draw_text(width, height, seed)[0].shape == (height, width)
