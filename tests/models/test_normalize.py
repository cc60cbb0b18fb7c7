from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.shapes import (
    GRAY,
    build_box,
    build_catamaran,
    build_coaster,
    build_grid_surface,
    build_rowing_boat,
    build_sloop,
    build_source_model,
    build_waterline_model,
    cast_ray,
)

from blender_scenes.mesh import compute_area_vectors, concatenate_meshes
from blender_scenes.models.coplanar_faces import separate_coplanar_faces
from blender_scenes.models.normalize import normalize_model
from blender_scenes.models.overrides import ModelOverrides
from blender_scenes.models.paint import repaint
from blender_scenes.models.slicing import split_mesh_at_height
from blender_scenes.models.source import ModelError

BLUE = (0.02, 0.05, 0.4)
RED = (0.4, 0.03, 0.02)


def normalize_mesh(mesh, type_name="ship", **overrides):
    # The offset makes the file's origin an implausible waterline.
    source = build_source_model(mesh.apply_transform(offset=(5, -3, 50)))
    return normalize_model(source, type_name, overrides=ModelOverrides(**overrides))


def get_visible_color(mesh, axis, position):
    _, face_index = cast_ray(mesh, axis, 1, position)
    return mesh.colours[face_index, 0]


def build_coaster_with_sonar_dome():
    return concatenate_meshes([build_coaster(), build_box((11, -0.5, -1.5), (14, 0.5, 0.5))])


@pytest.mark.parametrize(
    ("build_mesh", "type_name", "min_draught_m", "max_draught_m"),
    [
        (build_coaster, "ship", 0.9, 1.8),
        (build_sloop, "sailboat", 2.2, 2.7),
        (build_catamaran, "ship", 0.3, 1.0),
        (build_waterline_model, "ship", 0.01, 0.15),
        (build_coaster_with_sonar_dome, "ship", 2.4, 3.3),
    ],
)
def test_normalize_model_estimates_waterline_without_fins_and_domes(
    build_mesh, type_name, min_draught_m, max_draught_m
):
    model = normalize_mesh(build_mesh(), type_name)
    draught_m = -model.mesh.vertices[:, 2].min()
    assert min_draught_m < draught_m < max_draught_m
    assert model.estimates.draught_m.value == pytest.approx(draught_m, abs=0.01)
    assert not model.notes


def test_normalize_model_uses_plausible_origin_as_waterline():
    model = normalize_model(build_source_model(build_coaster().apply_transform(offset=(0, 0, -1.7))))
    assert model.estimates.draught_m.value == pytest.approx(1.7)


def test_normalize_model_finds_waterline_from_antifouling_paint():
    mesh, _ = split_mesh_at_height(build_coaster(BLUE), 0.8, np.True_)
    is_bottom = mesh.corners[..., 2].mean(axis=1) < 0.8
    mesh = replace(mesh, colours=np.where(is_bottom[:, None, None], np.float32(RED), mesh.colours))
    assert 0.6 < normalize_mesh(mesh).estimates.draught_m.value < 0.8


@pytest.mark.parametrize("overrides", [{}, {"draught_m": 0.4}])
def test_normalize_model_adds_floor_to_open_hull(overrides):
    mesh = normalize_mesh(build_rowing_boat(), **overrides).mesh
    assert mesh.vertices[:, 2].min() < -0.1
    for x in np.linspace(-1.9, 1.5, 9):
        for y in (-0.21, 0.01, 0.23):
            assert cast_ray(mesh, 2, 1, (x, y))[0] > 0
    assert cast_ray(mesh, 2, 1, (1.9, 0.5)) is None


def test_normalize_model_adds_no_floor_between_two_hulls():
    hulls = [build_rowing_boat().apply_transform(offset=(0, y, 0)) for y in (-1, 1)]
    mesh = normalize_mesh(concatenate_meshes(hulls), up="+Z", bow="+X", draught_m=0.3).mesh
    assert cast_ray(mesh, 2, 1, (-0.51, 1.01))[0] > 0
    assert cast_ray(mesh, 2, 1, (-0.51, 0.01)) is None


@pytest.mark.parametrize(("overrides", "draught_m"), [({"draught_m": 0}, 0), ({"waterline": 51}, 2)])
def test_normalize_model_applies_overrides_exactly(overrides, draught_m):
    cuboid = build_box((0, 0, 0), (4, 10, 3), BLUE)
    mesh = normalize_mesh(cuboid, up="+Z", bow="-Y", length_m=20, **overrides).mesh
    np.testing.assert_allclose(mesh.vertices.min(axis=0), (-10, -4, -draught_m), atol=1e-5)
    np.testing.assert_allclose(mesh.vertices.max(axis=0), (10, 4, 6 - draught_m), atol=1e-5)
    assert len(mesh.triangles) == 12


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"draught_m": 9.5}, "would submerge the ship"),
        ({"waterline": 3}, "from 50 to 59"),
        ({"waterline": 3, "up": "-Z"}, "from 50 to 59"),
        ({"waterline": 0, "up": "-Z"}, "from 50 to 59"),
        ({"drop": ("shpi",)}, "did you mean 'ship'"),
        ({"drop": ("*",)}, "matches every part"),
    ],
)
def test_normalize_model_rejects_invalid_overrides(overrides, message):
    with pytest.raises(ModelError, match=message):
        normalize_mesh(build_coaster(), **overrides)


def test_normalize_model_rejects_planar_model():
    with pytest.raises(ModelError, match="flat"):
        normalize_mesh(build_grid_surface([[(0, 0, 0), (0, 3, 0)], [(9, 0, 0), (9, 3, 0)]]))


def test_separate_coplanar_faces_puts_each_face_on_its_front_side():
    grid = np.array([[(0, 0, 0), (0, 1, 0)], [(1, 0, 0), (1, 1, 0)]])
    decal = build_grid_surface(grid * 0.2 + (0.4, 0.1, 0), GRAY)
    mesh = separate_coplanar_faces(
        concatenate_meshes([build_grid_surface(grid, RED), build_grid_surface(grid[::-1], BLUE), decal])
    )
    for position in [(0.11, 0.52), (0.52, 0.91), (0.9, 0.53), (0.3, 0.05)]:
        top_z, top_face = cast_ray(mesh, 2, 1, position)
        bottom_z, bottom_face = cast_ray(mesh, 2, -1, position)
        assert 0 < top_z - bottom_z < 1e-3
        np.testing.assert_allclose(mesh.colours[[top_face, bottom_face], 0], [RED, BLUE])
    np.testing.assert_allclose(get_visible_color(mesh, 2, (0.45, 0.21)), GRAY)


@given(st.floats(-1, 10))
def test_split_mesh_at_height_preserves_area_and_uvs(z):
    mesh = build_coaster()
    mesh = replace(mesh, uvs=mesh.corners[..., :2])
    split_mesh, source_indices = split_mesh_at_height(mesh, z, np.True_)
    area_sums = np.zeros((len(mesh.triangles), 3))
    np.add.at(area_sums, source_indices, compute_area_vectors(split_mesh.corners))
    np.testing.assert_allclose(area_sums, compute_area_vectors(mesh.corners), atol=1e-4)
    np.testing.assert_allclose(split_mesh.uvs, split_mesh.corners[..., :2], atol=1e-5)
    distances = split_mesh.corners[..., 2] - z
    assert not ((distances.max(axis=1) > 1e-5) & (distances.min(axis=1) < -1e-5)).any()


def test_normalize_model_paints_unpainted_ship_deterministically():
    mesh, repeated_mesh = (
        normalize_mesh(build_coaster(), "cargo", length_m=30, draught_m=1.2).mesh for _ in range(2)
    )
    stripe, side, deckhouse = (get_visible_color(mesh, 1, (-8.1, z)) for z in (0.1, 1.2, 4))
    deck = get_visible_color(mesh, 2, (1.1, 0.3))
    assert len({tuple(color) for color in (stripe, side, deckhouse, deck)}) == 4
    assert side.max() < 0.4 < deckhouse.min()
    np.testing.assert_array_equal(mesh.colours, repeated_mesh.colours)


def test_normalize_model_keeps_existing_paint_unless_overridden():
    assert (normalize_mesh(build_coaster(BLUE)).mesh.colours == np.float32(BLUE)).all()
    assert (normalize_mesh(build_coaster(), paint=False).mesh.colours == np.float32(GRAY)).all()
    assert (normalize_mesh(build_coaster(BLUE), paint=True).mesh.colours != np.float32(BLUE)).all()


def test_repaint_varies_color_and_keeps_luminance_detail_and_cutouts():
    texture = np.array([[(250, 250, 250, 255), (20, 20, 90, 255), (250, 0, 0, 0)]], np.uint8)
    mesh = normalize_mesh(build_coaster(BLUE)).mesh
    mesh = replace(mesh, texture_ids=np.zeros_like(mesh.texture_ids), textures=(texture,))
    ships = [repaint(mesh, np.random.default_rng(seed)) for seed in (0, 0, *range(1, 9))]
    np.testing.assert_array_equal(ships[0].colours, ships[1].colours)
    assert len({get_visible_color(ship, 1, (1.1, 1.2)).argmax() for ship in ships}) > 1
    for ship in ships:
        assert 0 <= ship.colours.min() <= ship.colours.max() <= 1
        assert ship.textures[0][0, :, 3].tolist() == [255, 255, 0]
        assert ship.textures[0][0, 0, 0] > 2 * int(ship.textures[0][0, 1, 0])
        np.testing.assert_allclose(np.ptp(ship.vertices, axis=0), np.ptp(mesh.vertices, axis=0))
