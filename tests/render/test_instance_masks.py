"""Conversion of per-pixel coverage to instance masks."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from synthgen.rendering.instance_masks import (
    HALF_COVERAGE,
    connect_components,
    find_thin_ridges,
    remove_small_components,
)

EIGHT_CONNECTIVITY = np.ones((3, 3))


@given(st.integers(0, 2**31))
def test_connect_components_leaves_one_component_per_reachable_region(seed):
    rng = np.random.default_rng(seed)
    coverage = (rng.integers(0, 256, (20, 30)) * (rng.random((20, 30)) < 0.12)).astype(np.uint8)
    mask = coverage >= HALF_COVERAGE
    reachable_mask = ndimage.binary_dilation(coverage > 0, EIGHT_CONNECTIVITY)
    connected_mask = connect_components(mask, coverage, np.ones(mask.shape, bool))
    assert (connected_mask >= mask).all()
    assert (connected_mask <= reachable_mask).all()
    component_labels, _ = ndimage.label(connected_mask, EIGHT_CONNECTIVITY)
    region_labels, _ = ndimage.label(reachable_mask, EIGHT_CONNECTIVITY)
    assert len(set(component_labels[mask])) == len(set(region_labels[mask]))


def test_connect_components_uses_only_allowed_pixels():
    coverage = np.array([[255, 255, 40, 0, 40, 255]], np.uint8)
    mask = coverage >= HALF_COVERAGE
    allowed_mask = np.array([[1, 1, 1, 0, 1, 1]], bool)
    assert np.array_equal(connect_components(mask, coverage, allowed_mask), mask)
    assert connect_components(mask, coverage, np.ones_like(allowed_mask)).all()


def test_find_thin_ridges_requires_half_a_pixel_of_coverage():
    def find_ridge_row(*coverage_values):
        return find_thin_ridges(np.tile(np.array([0, *coverage_values, 0], np.uint8), (9, 1)))[4].tolist()

    assert find_ridge_row(60, 80) == [False, False, True, False]
    assert not any(find_ridge_row(50, 60))


def test_remove_small_components_uses_area_relative_to_the_largest():
    mask = np.zeros((20, 40), bool)
    mask[0, 0] = True
    mask[10:, 5:] = True
    assert remove_small_components(mask).sum() == 350
    assert remove_small_components(mask[:11, :9].copy()).sum() == 5
