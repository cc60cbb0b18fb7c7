"""Users' HDRI skies, and the built-in fleet mixed with users' models."""

import cv2
import numpy as np
import pytest
from models import authoring
from render.scene_helpers import CAMERA, build_scene, render_scenes

from blender_scenes.camera import Camera, compute_direction
from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.rendering import render
from synthgen.rendering.skies import prepare_skies
from synthgen.workers import Workers


@pytest.fixture(scope="module")
def workers():
    with Workers(1) as pool:
        yield pool


def write_green_sky(path):
    """Write a green HDRI whose sun is at an elevation of 20 degrees, off center."""
    pixels = np.full((180, 360, 3), (30, 90, 30), np.float32)
    pixels[69:72, 100:103] = 1e5
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(".hdr", pixels)[1].tobytes())


def test_renderer_puts_hdri_sun_at_the_environment_bearing(tmp_path, workers, in_blender):
    write_green_sky(tmp_path / "skies" / "Grün.HDR")
    (sky,) = prepare_skies(tmp_path / "skies", tmp_path, workers)
    assert (sky.name, sky.sun_elevation_deg) == ("Grün.HDR", pytest.approx(20, abs=1))
    camera = Camera(200, 120, 80, CAMERA.height_m, pitch_deg=10)
    scene = build_scene(
        camera=camera, panorama=sky, sun_bearing_deg=-15, sun_elevation_deg=sky.sun_elevation_deg
    )
    image = in_blender(render_scenes, [scene])[0].fast.result.image[:75]
    rows, columns = np.nonzero(image.min(axis=2) > 250)
    assert [columns.mean() + 0.5, rows.mean() + 0.5] == pytest.approx(
        camera.project_points(1e6 * compute_direction(-15, 20))[0], abs=2
    )
    assert np.median(image, axis=(0, 1)).argmax() == 1


def test_prepare_skies_reports_missing_and_invalid_files(tmp_path, workers):
    with pytest.raises(UserError, match=r"no \.hdr or \.exr file"):
        prepare_skies(tmp_path, tmp_path, workers)
    cv2.imwrite(str(tmp_path / "square.hdr"), np.ones((32, 32, 3), np.float32))
    with pytest.raises(UserError, match=r"square\.hdr is 32x32"):
        prepare_skies(tmp_path, tmp_path, workers)
    (tmp_path / "corrupt.exr").write_text("not an image")
    with pytest.raises(UserError, match=r"corrupt\.exr cannot be read"):
        prepare_skies(tmp_path / "corrupt.exr", tmp_path, workers)


def test_prepare_skies_estimates_plausible_illumination_for_real_hdris(shared, tmp_path, workers):
    skies = prepare_skies(shared / "skies", tmp_path, workers)
    assert len(skies) == 3
    assert all(0 < sky.sun_elevation_deg < 90 and 0.1 < np.mean(sky.ambient_color) < 1.5 for sky in skies)


def test_render_traffic_mixes_user_models_built_in_ships_and_user_skies(tmp_path, in_blender):
    write_green_sky(tmp_path / "skies" / "green.hdr")
    in_blender(
        authoring.export_scene, tmp_path / "hulls/barge/a.glb", authoring.add_cube, "a", (0, 0, 0), (40, 9, 4)
    )
    recipe = {
        "size": "128x64",
        "traffic": {"frames": 12, "ships": [3, 4]},
        "fleet": {"built_in": "Tug", "repaint_share": 1},
    }
    render(tmp_path / "hulls", tmp_path / "out", recipe, skies=tmp_path / "skies", progress=False)
    dataset = Dataset.open(tmp_path / "out")
    ships = {
        (ship.category, ship.attributes["model"]) for frame in dataset.frames for ship in frame.annotations
    }
    assert ships == {("barge", "barge/a.glb"), ("tug", "built-in/tug")}
    assert {frame.details["environment"].get("sky") for frame in dataset.frames} == {"green.hdr", None}
