"""Comparison of the fast path with full-frame renders of the same scenes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from render.scene_helpers import CAMERA, build_box_mesh, build_scene, render_scenes, save_ship_asset

from blender_scenes.fleet import SHIP_TYPES
from blender_scenes.render_regions import compute_min_cost_cover
from blender_scenes.render_types import LAND, RenderQuality
from blender_scenes.scene import ShipAsset, ShipInstance, StaticObject
from synthgen.dataset.records import BACKGROUND_CLASSES
from synthgen.planning.sweep import SweepPlan
from synthgen.planning.traffic import TrafficPlan
from synthgen.recipe import load_recipe
from synthgen.rendering.batches import RenderBatch, render_batch

BUILT_IN_MODELS = tuple(ShipAsset(name, name, 0) for name in SHIP_TYPES)


def assert_fast_matches_full(pairs):
    for fast, full in pairs:
        difference = fast.result.image.astype(float) - full.result.image
        assert np.mean(difference**2) < 255**2 / 10**4.5, "the PSNR is below 45 dB"
        assert np.abs(difference).max() <= 16, "a truncated reflection or shadow leaves a seam"
        assert fast.annotations == full.annotations
        assert np.array_equal(fast.semantic_mask, full.semantic_mask)


@pytest.mark.parametrize(("seed", "wind_m_s"), list(enumerate([0, 0.8, 3, 14])))
def test_fast_path_matches_full_frames_in_sweep_at_any_wind_speed(in_blender, seed, wind_m_s):
    sweep = {"ranges_m": [40, 100, 900, 5000], "headings_deg": [10, 100]}
    recipe = load_recipe(
        seed=seed, size="256x128", sweep=sweep, sea={"wind_m_s": wind_m_s}, camera={"roll_deg": [-9, 9]}
    )
    scenes = SweepPlan(recipe, BUILT_IN_MODELS).build_scenes(3 * seed + 1)
    assert_fast_matches_full(in_blender(render_scenes, scenes))


@pytest.mark.parametrize(
    ("seed", "weather"), list(enumerate(["sunset", "clear", "dusk", "rain", "backlight", "smoke"]))
)
def test_fast_path_matches_full_frames_in_traffic(in_blender, seed, weather):
    traffic = {"frames": 36, "ships": [3, 6], "empty_share": 0, "foreground_share": 0.5}
    mix = {"weather": {weather: 1}, "scenes": {"harbour" if seed % 2 else "coast": 1}}
    recipe = load_recipe(seed=seed, size="256x128", traffic=traffic, mix=mix, sea={"wind_m_s": [0, 6]})
    pairs = in_blender(render_scenes, TrafficPlan(recipe, BUILT_IN_MODELS).build_scenes(0))
    assert any(pair.fast.annotations for pair in pairs)
    assert_fast_matches_full(pairs)


def test_fast_path_renders_ship_shadow_on_land(in_blender, tmp_path):
    quay = StaticObject("port", 3, 0, 103, 0, 300, 250)
    camera = replace(CAMERA, fov_deg=40, height_m=25, pitch_deg=-12)
    ship = ShipInstance(save_ship_asset(build_box_mesh(height_m=25), tmp_path), 100, -8, 90)
    scenes = [
        build_scene(*ships, camera=camera, static_objects=(quay,), sun_bearing_deg=-110)
        for ships in ([ship], [])
    ]
    pairs = in_blender(render_scenes, scenes)
    with_ship, without_ship = (pair.full for pair in pairs)
    (annotation,) = with_ship.annotations
    is_darker = without_ship.result.image.sum(axis=2) > with_ship.result.image.sum(axis=2) + 60
    shadow_mask = is_darker & (with_ship.semantic_mask == LAND)
    assert shadow_mask[:, annotation.bbox[0] + annotation.bbox[2] + 25 :].sum() > 20
    assert_fast_matches_full(pairs)


def test_renderer_leaves_no_seams_between_bands_of_a_large_frame(in_blender, tmp_path):
    camera = replace(CAMERA, width_px=600, height_px=480)  # A metre is 30 pixels, and a band is 218 rows.
    ship = ShipInstance(save_ship_asset(build_box_mesh(), tmp_path), 100, 0, 90)
    pairs = in_blender(render_scenes, [build_scene(ship, camera=camera)])
    assert pairs[0].full.annotations[0].bbox == pytest.approx((150, 210, 300, 90), abs=1)
    assert_fast_matches_full(pairs)


def test_render_batch_gives_identical_frame_after_a_camera_change(in_blender, tmp_path):
    sweep = {"ranges_m": [100, 5000], "headings_deg": "0:355:5"}
    plan = SweepPlan(
        load_recipe(size="128x64", sweep=sweep, fleet={"under_way_share": 1}), BUILT_IN_MODELS[:1]
    )
    first, *_, last = plan.build_scenes(0)
    assert first.background.camera != last.background.camera
    semantic_classes = [*BACKGROUND_CLASSES, BUILT_IN_MODELS[0].type]
    batch = RenderBatch(plan, 0, [first.index, last.index], semantic_classes, RenderQuality(6), tmp_path)
    expected = in_blender(render_batch, replace(batch, frame_indices=[last.index]))
    assert in_blender(render_batch, batch)[1:] == expected


def test_renderer_does_not_reuse_the_sky_of_a_previous_background(in_blender):
    scenes = [build_scene(), build_scene(sun_elevation_deg=1, sun_bearing_deg=20), build_scene()]
    noon, sunset, second_noon = (pair.fast.result.image for pair in in_blender(render_scenes, scenes))
    assert (noon[30].mean(axis=0).argmax(), sunset[30].mean(axis=0).argmax()) == (2, 0)
    assert np.array_equal(noon, second_noon)


@given(st.lists(st.tuples(*[st.integers(0, 199)] * 2, *[st.integers(1, 100)] * 2), max_size=12))
def test_compute_min_cost_cover_covers_each_box_pixel_once(boxes_xywh):
    boxes_xyxy = np.array([(x, y, x + width, y + height) for x, y, width, height in boxes_xywh], int).reshape(
        -1, 4
    )
    cover_counts = np.zeros((300, 300), int)
    for region in compute_min_cost_cover([boxes_xyxy]):
        cover_counts[region.slices] += 1
    assert cover_counts.max() <= 1
    assert all(cover_counts[top:bottom, left:right].all() for left, top, right, bottom in boxes_xyxy)


def test_compute_min_cost_cover_separates_distant_boxes():
    regions = compute_min_cost_cover([np.array([(0, 10, 20, 30), (460, 200, 480, 220)])])
    assert regions == [(0, 10, 20, 30), (460, 200, 480, 220)]
