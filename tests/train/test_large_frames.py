"""Full-resolution inference on large frames, and frames with many ships."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from train import boxes
from train.inference.limits import compute_limit
from train.inference.predictor import Predictor
from train.inference.tiling import MAX_TILE_SIDE_PX, run_network, split_axis
from train.model_config import ModelConfig
from train.recipe import load_recipe

from .synthetic_data import CLASS_NAMES, COLORS, ColorThresholdBackend

SEA, RED = COLORS[1], COLORS[3]


def draw_ships(bboxes_xywh, width, height):
    image = np.tile(SEA, (height, width, 1))
    for left, top, box_width, box_height in bboxes_xywh:
        image[top : top + box_height, left : left + box_width] = RED
    return image


def build_grid(count, width):
    """Return the boxes of `count` ships of 16x8 px, in rows."""
    column_count = width // 40
    return [
        (12 + 40 * (index % column_count), 8 + 24 * (index // column_count), 16, 8) for index in range(count)
    ]


def assert_boxes_match(ships, expected_xywh, min_iou=0.7):
    assert len(ships) == len(expected_xywh)
    ious = boxes.compute_pairwise_iou(
        boxes.convert_xywh_to_xyxy(expected_xywh), boxes.convert_xywh_to_xyxy([ship.bbox for ship in ships])
    )
    assert ious.max(axis=1).min() > min_iou


class ShapeRecordingBackend(ColorThresholdBackend):
    def __init__(self):
        super().__init__()
        self.shapes = []

    def __call__(self, image):
        self.shapes.append(image.shape[:2])
        return super().__call__(image)


class SegmenterOnlyBackend(ColorThresholdBackend):
    """Has no detector. Its training size gives one pyramid level, since a coarser one joins dense ships."""

    model_config = ModelConfig.from_recipe(load_recipe(data={"width": 1920, "height": 544}), CLASS_NAMES)

    def __call__(self, image):
        outputs = super().__call__(image)
        return {name: outputs[name] for name in ("surfaces", "pixel_types")}


@given(st.integers(1, 40_000))
def test_split_axis_partitions_the_axis_into_cores_with_margins(length_px):
    spans = split_axis(length_px)
    assert (spans[0].core_start, spans[-1].core_stop, spans[-1].stop) == (0, length_px, length_px)
    assert all(span.stop - span.start <= MAX_TILE_SIDE_PX and span.start % 128 == 0 for span in spans)
    assert all(span.core_start < span.core_stop for span in spans)
    for first, second in pairwise(spans):
        assert first.stop - 128 == first.core_stop == second.core_start == second.start + 128


def test_run_network_gives_the_same_outputs_with_and_without_tiles():
    seam_px = split_axis(2304)[0].core_stop
    bboxes = [(seam_px - 60 + 7 * index, 8 + 16 * index, 64, 8) for index in range(9)]
    image = draw_ships([*bboxes, (8, 8, 16, 8), (2280, 240, 24, 16)], 2304, 256)
    for oriented in (image, image.swapaxes(0, 1)):
        tiled, whole = (run_network(ColorThresholdBackend(), oriented, tiled=flag) for flag in (True, False))
        assert np.array_equal(tiled["surfaces"], whole["surfaces"])
        tiled_boxes, whole_boxes = (
            sorted(outputs["anchor_boxes"].round(2).tolist()) for outputs in (tiled, whole)
        )
        assert tiled_boxes == whole_boxes and len(whole_boxes) == 11


def test_predictor_finds_small_ships_in_a_4k_frame_in_bounded_tiles():
    x, y = (split_axis(side)[0].core_stop for side in (3840, 2176))
    small = [(100, 700, 8, 4), (3828, 2152, 8, 4), (x - 4, y - 4, 8, 8), (x - 32, 200, 72, 16)]
    expected = [*small, (x - 500, 1500, 1200, 400)]
    backend = ShapeRecordingBackend()
    image = draw_ships(expected, 3840, 2160)
    prediction = Predictor(backend)(image)
    assert_boxes_match(prediction.ships, expected)
    assert np.max(backend.shapes) <= MAX_TILE_SIDE_PX
    is_sea = prediction.semantic == backend.model_config.semantic_classes.index("sea")
    assert np.mean(is_sea != (image == SEA).all(axis=2)) < 0.002
    assert len(Predictor(backend, detail_px=1024)(image, ships_only=True).ships) == 2


def test_predictor_does_not_tile_a_1080p_frame():
    backend = ShapeRecordingBackend()
    Predictor(backend)(draw_ships([], 1920, 1080))
    assert backend.shapes == [(1088, 1920), (544, 960), (256, 480)]


@pytest.mark.parametrize(
    "backend", [ColorThresholdBackend(), SegmenterOnlyBackend()], ids=["detector", "segmenter"]
)
@pytest.mark.parametrize(("count", "width", "height"), [(119, 512, 256), (1000, 1920, 540)])
def test_predictor_returns_every_confident_ship(backend, count, width, height):
    expected = build_grid(count, width)
    assert_boxes_match(Predictor(backend)(draw_ships(expected, width, height)).ships, expected)


def test_predictor_bounds_low_confidence_candidates():
    class LowConfidenceBackend(ColorThresholdBackend):
        def __call__(self, image):
            outputs = super().__call__(image)
            return outputs | {"anchor_ships": np.minimum(outputs["anchor_ships"], -2)}

    prediction = Predictor(LowConfidenceBackend())(draw_ships(build_grid(119, 512), 512, 256))
    assert (len(prediction.candidates), len(prediction.ships)) == (100, 0)


def test_predictor_memory_does_not_grow_with_ships_times_pixels():
    peaks = []
    for count in (1, 300):
        image = draw_ships(build_grid(count, 1920), 1920, 540)
        tracemalloc.start()
        Predictor(ColorThresholdBackend())(image)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < image.nbytes


@pytest.mark.parametrize(
    ("shape", "confident_count", "expected"),
    [((256, 512), 0, 100), ((1088, 1920), 100, 100), ((1080, 1920), 150, 250), ((2160, 3840), 150, 400)],
)
def test_compute_limit_grows_with_area_and_with_confident_candidates(shape, confident_count, expected):
    assert compute_limit(100, shape, np.arange(5000) < confident_count) == expected
