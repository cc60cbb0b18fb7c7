"""Box-local masks agree with pycocotools and with full-frame arrays."""

import tracemalloc

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco_mask

from synthgen.dataset.mask_resizing import MaskResizer
from synthgen.dataset.records import Annotation
from synthgen.dataset.rle import BoxMask, find_connected_components, merge_masks
from synthgen.importing.exif_orientation import apply_exif_orientation

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9))
offsets = st.integers(-12, 12)
seeded = settings(max_examples=150, derandomize=True, deadline=None)


@seeded
@given(masks)
def test_box_mask_matches_pycocotools(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    for box_mask in (BoxMask.from_array(mask), BoxMask.from_rle(rle)):
        assert box_mask.to_rle() == rle
        assert box_mask.bbox_xywh == tuple(coco_mask.toBbox(rle))
        assert box_mask.area == coco_mask.area(rle)
        assert box_mask.is_empty == (not mask.any())
        assert np.array_equal(box_mask.to_array(), mask)


def test_from_rle_skips_runs_of_zero_length():
    rle = coco_mask.frPyObjects({"size": [3, 4], "counts": [1, 0, 3, 1, 0, 1, 6, 0]}, 3, 4)
    mask = BoxMask.from_rle(rle)
    assert mask.bbox_xywh == (1, 1, 1, 2)
    assert np.array_equal(mask.to_array(), coco_mask.decode(rle))


@seeded
@given(masks, offsets, offsets)
def test_translate_and_crop_match_a_padded_array(mask, dx, dy):
    height, width = mask.shape
    expected = np.pad(mask, 12)[12 - dy :, 12 - dx :][:height, :width]
    box_mask = BoxMask.from_array(mask)
    window = np.s_[-dy : height - dy, -dx : width - dx]
    assert np.array_equal(box_mask.translate(dx, dy).to_array(), expected)
    assert np.array_equal(box_mask.crop(window), expected)
    assert np.array_equal(
        merge_masks([box_mask, BoxMask.from_array(~mask)], np.s_[0:height, 0:width]), mask | ~mask
    )


@seeded
@given(masks, st.tuples(*[st.integers(0, 20)] * 4), st.integers(1, 60), st.integers(1, 60))
def test_resize_nearest_matches_opencv_on_a_crop(mask, padding, width, height):
    frame = np.pad(mask, np.reshape(padding, (2, 2)))
    top, left = len(frame) // 3, frame.shape[1] // 4
    crop = frame[top:, left:].view(np.uint8)
    expected = cv2.resize(crop, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    resized = MaskResizer(crop.shape, (height, width), (left, top)).resize_nearest(BoxMask.from_array(frame))
    assert np.array_equal(resized.to_array(), expected)


@seeded
@given(masks, st.tuples(*[st.integers(0, 20)] * 4), st.floats(0.1, 3), st.sampled_from([0.01, 0.4]))
def test_resize_by_coverage_matches_opencv(mask, padding, scale, min_coverage):
    frame = np.pad(mask, np.reshape(padding, (2, 2)))
    shape = [max(round(side * scale), 1) for side in frame.shape]
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    coverage = cv2.resize(frame.astype(np.float32), shape[::-1], interpolation=interpolation)
    resized = MaskResizer(frame.shape, shape).resize_by_coverage(BoxMask.from_array(frame), min_coverage)
    is_unambiguous = np.abs(coverage - min_coverage) > 0.005
    assert np.array_equal(resized.to_array()[is_unambiguous], coverage[is_unambiguous] > min_coverage)


@seeded
@given(masks)
def test_find_connected_components_matches_the_label_image(mask):
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    for label, component in zip(range(1, count), find_connected_components(mask), strict=True):
        assert np.array_equal(component.to_array(), labels == label)


@seeded
@given(masks, st.sampled_from([(5, "TRANSPOSE"), (6, "ROTATE_270"), (7, "TRANSVERSE"), (8, "ROTATE_90")]))
def test_apply_exif_orientation_matches_pillow_transpose(mask, case):
    orientation, method = case
    upright = Image.fromarray(mask).transpose(Image.Transpose[method])
    annotation = apply_exif_orientation(Annotation.from_mask("tug", mask), orientation, upright.size)
    assert annotation == Annotation.from_mask("tug", np.asarray(upright))


def test_rle_round_trip_allocates_no_frame():
    mask = BoxMask.from_window(np.s_[9000:9010, 7000:7030], (20_000, 20_000))
    tracemalloc.start()
    decoded = BoxMask.from_rle(mask.to_rle())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (decoded.bbox_xywh, decoded.area) == ((7000, 9000, 30, 10), 300)
    assert peak_bytes < 100_000
