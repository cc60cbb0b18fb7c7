"""Properties of planned scenes, which need no Blender."""

from collections import Counter

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from render.scene_helpers import build_box_mesh, save_ship_asset
from scipy.stats import chi2_contingency

from blender_scenes.fleet import SHIP_TYPES
from blender_scenes.scene import ShipAsset, ShipInstance
from blender_scenes.ship_assets import get_ship_bounds, load_ship_mesh
from blender_scenes.ship_bounds import compute_ship_pose
from blender_scenes.shore import STATIC_OBJECT_BUILDERS, build_static_object
from synthgen.planning.sweep import SweepPlan
from synthgen.planning.traffic import TrafficPlan
from synthgen.recipe import load_recipe

BUILT_IN_MODELS = tuple(ShipAsset(name, name, 0) for name in SHIP_TYPES)
CAMERA_POINT = shapely.Point(0, 0)


def build_all_scenes(plan):
    return [scene for index in range(plan.group_count) for scene in plan.build_scenes(index)]


def compute_world_vertices(ship):
    pose = compute_ship_pose(ship, get_ship_bounds(ship.asset))
    return pose.transform_points(load_ship_mesh(ship.asset).vertices)


def test_sweep_plan_has_100_environments_independent_of_range_and_heading(tmp_path):
    scenes = build_all_scenes(
        SweepPlan(load_recipe(), (save_ship_asset(build_box_mesh(60, 10, 12), tmp_path),))
    )
    assert sorted(scene.index for scene in scenes) == list(range(3600))
    assert len({(scene.ships[0].range_m, scene.ships[0].heading_deg) for scene in scenes}) == 3600
    assert len({scene.background.environment.seed for scene in scenes}) == 100
    for get_bin_index in (lambda ship: (ship.range_m - 1) // 1000, lambda ship: ship.heading_deg // 72):
        contingency_table = np.zeros((100, 5))
        for scene in scenes:
            contingency_table[scene.background.environment.id - 1, int(get_bin_index(scene.ships[0]))] += 1
        assert chi2_contingency(contingency_table).pvalue > 0.01


@pytest.mark.parametrize("size_m", [(6, 2, 1.5), (12, 4, 17), (60, 10, 12), (300, 45, 50)])
def test_sweep_plan_shows_most_ships_untruncated_and_at_least_20_pixels(tmp_path, size_m):
    plan = SweepPlan(
        load_recipe(sweep={"headings_deg": "0:355:30"}), (save_ship_asset(build_box_mesh(*size_m), tmp_path),)
    )
    sizes_px = []
    is_fully_visible = []
    for scene in build_all_scenes(plan):
        pixels, _ = scene.background.camera.project_points(compute_world_vertices(scene.ships[0]))
        sizes_px.append(np.ptp(pixels, axis=0).max())
        is_fully_visible.append(((pixels >= 0) & (pixels <= (512, 256))).all())
    assert np.mean(np.array(sizes_px) >= 20) > 0.75
    assert np.mean(is_fully_visible) > 0.96


def test_plans_use_fixed_camera_parameters_from_recipe(tmp_path):
    fixed_parameters = {"fov_deg": 41.5, "height_m": 7, "pitch_deg": 0, "roll_deg": 1}
    plan = SweepPlan(
        load_recipe(camera=fixed_parameters, sweep={"headings_deg": 0}),
        (save_ship_asset(build_box_mesh(), tmp_path),),
    )
    traffic = TrafficPlan(load_recipe(camera=fixed_parameters, traffic={"frames": 2}), plan.models)
    for scene in build_all_scenes(plan) + build_all_scenes(traffic):
        assert {key: getattr(scene.background.camera, key) for key in fixed_parameters} == fixed_parameters


@given(st.floats(2, 3000), st.floats(0, 360), st.floats(-60, 60))
def test_compute_ship_pose_puts_nearest_hull_point_at_range(
    tmp_path_factory, range_m, heading_deg, bearing_deg
):
    asset = save_ship_asset(build_box_mesh(300, 40, 30), tmp_path_factory.mktemp("hull"))
    ship = ShipInstance(asset, range_m, bearing_deg, heading_deg)
    footprint = shapely.MultiPoint(compute_world_vertices(ship)[:, :2]).convex_hull
    assert footprint.distance(CAMERA_POINT) == pytest.approx(range_m, abs=0.25)


@settings(max_examples=25)
@given(st.integers(0, 2**31), st.sampled_from(["open", "coast", "harbour"]))
def test_traffic_plan_has_no_collisions_between_ships_land_and_camera(seed, location_type):
    traffic = {"frames": 36, "ships": [4, 6], "obstacles": [2, 6], "foreground_share": 0.6}
    recipe = load_recipe(seed=seed, traffic=traffic, mix={"scenes": {location_type: 1}})
    scenes = TrafficPlan(recipe, BUILT_IN_MODELS).build_scenes(0)
    camera = scenes[0].background.camera
    land_vertices = [
        build_static_object(static_object, camera).vertices
        for static_object in scenes[0].background.static_objects
    ]
    shores = [shapely.linestrings(vertices[:, :2]).convex_hull for vertices in land_vertices]
    assert camera.height_m >= 0.5
    assert all(np.isfinite(vertices).all() for vertices in land_vertices)
    assert not shapely.intersects(CAMERA_POINT, shores).any()
    for scene in scenes:
        hulls = [shapely.linestrings(compute_world_vertices(ship)[:, :2]).convex_hull for ship in scene.ships]
        for index, hull in enumerate(hulls):
            assert not shapely.intersects(hull, [*hulls[:index], *shores, CAMERA_POINT]).any()


def test_traffic_plan_covers_all_ship_counts_sizes_objects_and_weather(tmp_path):
    models = tuple(
        save_ship_asset(build_box_mesh(length, length / 5, length / 6), tmp_path, f"{length}")
        for length in (6, 30, 150)
    )
    scenes = build_all_scenes(
        TrafficPlan(load_recipe(traffic={"frames": 900, "frames_per_environment": 5}), models)
    )
    assert sorted(scene.index for scene in scenes) == list(range(900))
    assert set(Counter(len(scene.ships) for scene in scenes)) == set(range(11))
    kinds = {static_object.kind for scene in scenes for static_object in scene.background.static_objects}
    assert kinds == set(STATIC_OBJECT_BUILDERS)
    assert {scene.background.environment.weather for scene in scenes} == set(load_recipe().mix.weather)
    lengths_px = [
        ship.asset.length_m * scene.background.camera.focal_px / ship.range_m
        for scene in scenes
        for ship in scene.ships
    ]
    assert min(lengths_px) < 3.5
    assert max(lengths_px) > 512
    gaps_m = [
        shapely.linestrings(compute_world_vertices(ship)[:, :2]).distance(
            scene.background.static_objects[0].footprint_polygon
        )
        for scene in scenes
        if scene.background.location_type == "harbour"
        for ship in scene.ships
    ]
    assert np.mean(np.array(gaps_m) < 2.5) > 0.1, "some ships must be moored at the quay"


@pytest.mark.parametrize("fov_interval", [(2, 6), (30, 60), (80, 120)])
def test_traffic_plan_samples_distinct_fovs_within_interval(fov_interval):
    recipe = load_recipe(camera={"fov_deg": fov_interval}, traffic={"frames": 12, "empty_share": 1})
    fovs_deg = {
        scene.background.camera.fov_deg for scene in build_all_scenes(TrafficPlan(recipe, BUILT_IN_MODELS))
    }
    assert len(fovs_deg) == 12
    assert fov_interval[0] <= min(fovs_deg) < max(fovs_deg) <= fov_interval[1]


def test_sweep_plan_widens_fov_to_keep_ship_in_view_at_recipe_pitch(tmp_path):
    recipe = load_recipe(camera={"pitch_deg": [-3, 5]}, sweep={"headings_deg": 90})
    for scene in build_all_scenes(SweepPlan(recipe, (save_ship_asset(build_box_mesh(), tmp_path),))):
        pixels, _ = scene.background.camera.project_points(compute_world_vertices(scene.ships[0]))
        assert ((pixels >= 0) & (pixels <= (512, 256))).all()
