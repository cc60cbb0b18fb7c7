"""Comparison of labels with pinhole geometry, computed only from the values in annotations.json."""

import itertools

import numpy as np
import pytest
import shapely
from models import authoring, shapes
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from synthgen.dataset.reader import Dataset
from synthgen.rendering import render

LENGTH_M = 40
BEAM_M = 12
HEIGHT_M = 10
DRAUGHT_M = 2
UP_AXES = {
    "glb": "+Y",
    "gltf": "+Y",
    "obj": "+Y",
    "fbx": "+Y",
    "stl": "+Z",
    "ply": "+Z",
    "dae": "+Z",
    "usd": "+Z",
    "blend": "+Z",
}
STATIONARY_RECIPE = {
    "sea": {"wind_m_s": 0},
    "fleet": {"under_way_share": 0, "motion": 0},
    "mix": {"weather": {"clear": 1}},
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, in_blender):
    directory = tmp_path_factory.mktemp("blocks")
    manifest = []
    for suffix, up in UP_AXES.items():
        size = (LENGTH_M, BEAM_M, HEIGHT_M + DRAUGHT_M)
        in_blender(
            authoring.export_scene,
            directory / "hulls" / f"block.{suffix}",
            authoring.add_cube,
            "block",
            (7, -3, 50),
            size,
        )
        manifest.append(
            f'["block.{suffix}"]\nup = "{up}"\nbow = "+X"\nlength_m = {LENGTH_M}\ndraught_m = {DRAUGHT_M}\n'
        )
    (directory / "hulls" / "ships.toml").write_text("".join(manifest))
    sweep = {"ranges_m": [100, 700, 5000], "headings_deg": [0, 35, 90, 250]}
    recipe = {**STATIONARY_RECIPE, "size": "256x128", "sweep": sweep, "camera": {"roll_deg": [-5, 5]}}
    render(directory / "hulls", directory / "out", recipe, progress=False)
    return Dataset.open(directory / "out")


def compute_expected_box_xyxy(frame, attributes):
    corners = np.array(
        list(itertools.product((-LENGTH_M / 2, LENGTH_M / 2), (-BEAM_M / 2, BEAM_M / 2), (0, HEIGHT_M)))
    )
    corners = Rotation.from_euler("z", attributes["heading_deg"] - 90, degrees=True).apply(corners)
    footprint = shapely.MultiPoint(corners[:, :2]).convex_hull
    distance = brentq(lambda y: footprint.distance(shapely.Point(0, -y)) - attributes["range_m"], 0, 1e5)
    world_corners = Rotation.from_euler("z", -attributes["bearing_deg"], degrees=True).apply(
        corners + np.array([0, distance, 0])
    )

    camera = frame.details["camera"]
    camera_rotation = Rotation.from_euler("XY", [camera["pitch_deg"], camera["roll_deg"]], degrees=True)
    right, depth, up = camera_rotation.inv().apply(world_corners - (0, 0, camera["height_m"])).T
    focal_px = frame.width / 2 / np.tan(np.radians(camera["fov_deg"] / 2))
    x = frame.width / 2 + focal_px * right / depth
    y = frame.height / 2 - focal_px * up / depth
    return np.array([x.min(), y.min(), x.max(), y.max()])


@pytest.mark.parametrize("suffix", UP_AXES)
def test_render_boxes_match_pinhole_projection_within_one_pixel(dataset, suffix):
    frames = [
        frame for frame in dataset.frames if frame.annotations[0].attributes["model"] == f"block.{suffix}"
    ]
    assert len(frames) == 12
    for frame in frames:
        (ship,) = frame.annotations
        left, top, width, height = ship.bbox
        assert not ship.iscrowd
        assert [left, top, left + width, top + height] == pytest.approx(
            compute_expected_box_xyxy(frame, ship.attributes), abs=1
        )


def test_render_semantic_horizon_matches_camera_metadata(dataset):
    for frame in dataset.frames[::7]:
        camera = frame.details["camera"]
        camera_rotation = Rotation.from_euler("XY", [camera["pitch_deg"], camera["roll_deg"]], degrees=True)
        y, x = np.mgrid[: frame.height, : frame.width] + 0.5
        focal_px = frame.width / 2 / np.tan(np.radians(camera["fov_deg"] / 2))
        elevation_px = (
            np.dstack([x - frame.width / 2, 0 * x + focal_px, frame.height / 2 - y])
            @ camera_rotation.as_matrix()[2]
        )
        semantic_mask = dataset.semantic(frame)
        (ship,) = frame.annotations
        assert np.array_equal(semantic_mask == 3, ship.mask())
        assert (semantic_mask[(elevation_px > 0.6) & ~ship.mask()] == 0).all()
        assert (semantic_mask[(elevation_px < -0.6) & ~ship.mask()] == 1).all()


def render_box_side_view():
    from blender_scenes.blender.views import render_orthographic_views

    return render_orthographic_views(shapes.build_box((-2, -1, 1), (2, 1, 3)), (128, 64, 128), 64)[0]


def test_render_orthographic_views_shades_flat_faces_uniformly(in_blender):
    # Blender 4.5 gave each vertex one normal, which shaded a box like a rounded shape.
    side = in_blender(render_box_side_view)[16:48, 32:96]
    assert np.ptp(side, axis=(0, 1)).max() <= 1
