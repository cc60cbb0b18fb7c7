"""Annotations of shapes whose pixels are known: in `CAMERA`, at 100 m, x = 100 + 10 X and y = 80 - 10 Z."""

from dataclasses import replace

import numpy as np
import pytest
from render.scene_helpers import CAMERA, build_box_mesh, build_scene, render_scenes, save_ship_asset
from scipy import ndimage

from blender_scenes.mesh import concatenate_meshes
from blender_scenes.primitives import build_boxes, build_loft, build_struts
from blender_scenes.scene import ShipInstance, StaticObject
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.rendering.frame_metadata import build_frame_metadata


@pytest.fixture
def render_ship(in_blender, tmp_path):
    def render_mesh(mesh, range_m=100, heading_deg=90, bearing_deg=0, speed_kn=0, **scene_options):
        asset = replace(save_ship_asset(mesh, tmp_path), speed_kn=speed_kn)
        scene = build_scene(ShipInstance(asset, range_m, bearing_deg, heading_deg), **scene_options)
        return in_blender(render_scenes, [scene])[0].fast

    return render_mesh


def test_annotate_frame_excludes_reflection_and_submerged_hull(render_ship):
    result, (ship,), semantic_mask = render_ship(build_box_mesh(draught_m=2))
    assert (ship.bbox, ship.area) == ((50, 50, 100, 30), 3000)
    red, _, blue = result.image[95, 100].astype(int)
    assert red > blue + 40, "calm water must reflect the red hull"
    assert semantic_mask[95, 100] == 1


def test_annotate_frame_gives_one_instance_for_a_mesh_of_300_parts(render_ship):
    x, z = np.meshgrid(np.arange(30) / 3 - 5 + 1 / 6, np.arange(10) * 0.3)
    _, (ship,), _ = render_ship(build_boxes(np.dstack([x, 0 * x, z]), (1 / 3, 2, 0.3), (0.3, 0.02, 0.02)))
    assert (ship.bbox, ship.area) == ((50, 50, 100, 30), 3000)


def test_annotate_frame_is_unaffected_by_sun_glare(render_ship):
    result, (ship,), _ = render_ship(
        build_box_mesh(), sun_bearing_deg=0, sun_elevation_deg=1.5, exposure=(4, 4, 4)
    )
    assert result.image[40, 100].min() == 255
    assert (ship.bbox, ship.area) == ((50, 50, 100, 30), 3000)


def test_renderer_shows_starboard_at_heading_90_and_bow_at_heading_0(render_ship):
    starboard = build_boxes((0, -0.5, 0), (8, 1, 1), (0, 0.5, 0))
    port = build_boxes((0, 0.5, 0), (8, 1, 1), (0.5, 0, 0))
    bow = build_boxes((4.5, 0, 0), (1, 2, 3), (0, 0, 0.5))
    mesh = concatenate_meshes([starboard, port, bow])
    assert render_ship(mesh, heading_deg=90).result.image[75, [100, 145]].argmax(axis=1).tolist() == [1, 2]
    assert render_ship(mesh, heading_deg=270).result.image[75, [100, 55]].argmax(axis=1).tolist() == [0, 2]
    assert render_ship(mesh, heading_deg=0).result.image[75, 100].argmax() == 2


def test_annotate_frame_excludes_transparent_texels(render_ship):
    texture = np.full((8, 100, 4), (90, 10, 10, 255), np.uint8)
    texture[:, 40:60, 3] = 0
    grid = [[(-5, 0, 1), (5, 0, 1)], [(-5, 0, 3), (5, 0, 3)]]
    panel = build_loft(grid, (1, 1, 1), uvs=[[(0, 0), (1, 0)], [(0, 1), (1, 1)]], texture=texture)
    _, (ship,), semantic_mask = render_ship(
        concatenate_meshes([build_box_mesh(beam_m=0.01, height_m=1), panel])
    )
    assert ship.area == 3000 - 20 * 20
    assert (semantic_mask[55, 100], semantic_mask[65, 100]) == (0, 1)


def test_annotate_frame_connects_parts_through_a_subpixel_mast(render_ship):
    hull = build_box_mesh(beam_m=0.02, height_m=1)
    mast = build_boxes((0.03, 0, 1), (0.025, 0.02, 3), (0.1,) * 3)
    masthead = build_boxes((0, 0, 4), (1, 0.02, 1), (0.1,) * 3)
    _, (ship,), _ = render_ship(concatenate_meshes([hull, mast, masthead]))
    assert ndimage.label(ship.mask(), np.ones((3, 3)))[1] == 1
    assert ship.area == pytest.approx(1000 + 100 + 30, abs=3)


def test_renderer_renders_a_ship_beyond_the_default_far_clip(render_ship):
    _, (ship,), _ = render_ship(build_box_mesh(length_m=2000, height_m=600), range_m=20_000)
    assert ship.bbox == (50, 30, 100, 30)


@pytest.mark.parametrize(
    ("range_m", "visibility_m", "is_scored"),
    [(100, 200, True), (100, 40, False), (2000, 1e6, True), (9000, 1e6, False)],
    ids=["light fog", "dense fog", "five pixels long", "one pixel long"],
)
def test_annotate_frame_ignores_only_invisible_ships(render_ship, range_m, visibility_m, is_scored):
    _, (ship,), semantic_mask = render_ship(build_box_mesh(height_m=4), range_m, visibility_m=visibility_m)
    assert ship.iscrowd != is_scored
    assert (semantic_mask[ship.mask()] == (3 if is_scored else IGNORE_INDEX)).all()


def test_annotate_frame_records_truncated_fraction(render_ship):
    _, (ship,), _ = render_ship(build_box_mesh(beam_m=0.1), bearing_deg=CAMERA.fov_deg / 2)
    assert ship.attributes["cut_off_share"] == pytest.approx(0.5, abs=0.04)
    assert ship.attributes["hidden_share"] == 0


def test_annotate_frame_labels_wake_foam_as_sea(render_ship):
    camera = replace(CAMERA, fov_deg=30, height_m=20, pitch_deg=-11)
    stationary, (stationary_ship,), _ = render_ship(build_box_mesh(draught_m=1), camera=camera)
    moving, (moving_ship,), semantic_mask = render_ship(
        build_box_mesh(draught_m=1), speed_kn=16, camera=camera
    )
    astern = np.s_[:, : stationary_ship.bbox[0]]
    foam_mask = moving.image[astern].min(axis=2) > stationary.image[astern].min(axis=2) + 30.0
    assert foam_mask.sum() > 50
    assert (semantic_mask[astern][foam_mask] == 1).all()
    assert not (moving_ship.mask() & ~ndimage.binary_dilation(stationary_ship.mask())).any()


def test_annotate_frame_separates_overlapping_ships_and_records_occlusion(in_blender, tmp_path):
    near_asset = save_ship_asset(build_box_mesh(5, 0.1, 4), tmp_path, "near")
    far_asset = save_ship_asset(build_box_mesh(20, 0.1, 4), tmp_path, "far")
    scene = build_scene(ShipInstance(far_asset, 200, 0, 90), ShipInstance(near_asset, 100, 0, 90))
    ships = in_blender(render_scenes, [scene])[0].fast.annotations
    assert [ship.area for ship in ships] == [100 * 20 - 50 * 20, 50 * 40]
    assert not (ships[0].mask() & ships[1].mask()).any()
    assert [ship.attributes["hidden_share"] for ship in ships] == pytest.approx([0.5, 0], abs=0.05)
    assert build_frame_metadata(scene, ships)["difficulties"] == ["overlap"]
    assert build_frame_metadata(scene, ships[:1])["scene"] == "simple"


def test_annotate_frame_labels_breakwater_as_occluding_land(render_ship):
    breakwater = StaticObject("breakwater", 1, 0, 60, 0, 80, 16)
    _, (ship,), semantic_mask = render_ship(
        build_box_mesh(height_m=60), range_m=1200, static_objects=(breakwater,)
    )
    assert (semantic_mask[70] == 2).all()
    assert ship.attributes["hidden_share"] > 0.1


def test_annotate_frame_ignores_ship_in_haze_despite_contrast_with_the_sea(render_ship):
    camera = replace(CAMERA, fov_deg=30, height_m=1)
    result, (ship,), _ = render_ship(
        build_box_mesh(300, 40, 40), 4500, camera=camera, visibility_m=3000, wind_m_s=9, rain=1.0
    )
    assert result.image[58, 100].min() > result.image[64, 100].max() + 6.0
    assert ship.iscrowd


def test_annotate_frame_does_not_count_land_behind_rigging_as_occlusion(render_ship):
    stays = build_struts([(-5, 0, 1), (5, 0, 1), (-2, 0, 1), (2, 0, 1)], (0, 0, 7), 0.005, (0.1,) * 3)
    mesh = concatenate_meshes([build_box_mesh(height_m=1), stays])
    cliffs = StaticObject("cliffs", 1, 0, 400, 0, 900, 300)
    _, (ship,), semantic_mask = render_ship(mesh, static_objects=(cliffs,))
    assert semantic_mask[50, 40] == 2
    assert ship.attributes["hidden_share"] == 0
