import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from synthgen.media.image_ops import dilate_mask, erode_mask


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)), st.integers(0, 3))
def test_dilate_mask_and_erode_mask_match_scipy(mask, radius_px):
    kernel = np.ones((2 * radius_px + 1, 2 * radius_px + 1), bool)
    assert np.array_equal(dilate_mask(mask, radius_px), ndimage.maximum_filter(mask, footprint=kernel))
    assert np.array_equal(erode_mask(mask, radius_px), ndimage.minimum_filter(mask, footprint=kernel))


@pytest.mark.parametrize("operation", [dilate_mask, erode_mask])
def test_dilate_mask_and_erode_mask_reject_a_negative_radius(operation):
    with pytest.raises(ValueError, match="radius_px must be at least 0, got -1"):
        operation(np.ones((3, 3), bool), -1)
