import numpy as np
import pytest

from blender_scenes import primitives
from blender_scenes.mesh import Mesh, compute_area_vectors, concatenate_meshes, normalize_vectors

WHITE = (1, 1, 1)


def compute_volume(mesh):
    """Compute the volume by the divergence theorem, which requires a closed, outward-facing surface."""
    corners = mesh.corners.astype(float) + np.array([3, 5, 7])
    return (corners.mean(axis=1) * compute_area_vectors(corners)).sum() / 3


def compute_area(mesh):
    return np.linalg.norm(compute_area_vectors(mesh.corners), axis=1).sum()


def build_prism(ring, extrusion, color):
    top_ring = ring + extrusion
    sides = primitives.build_loft([ring, top_ring], color, closed=True)
    caps = [primitives.build_cap(top_ring, color), primitives.build_cap(ring[::-1], color)]
    return concatenate_meshes([sides, *caps])


HEXAGON_AREA = 1.5 * np.sqrt(3)
SOLIDS = {
    "box": (primitives.build_boxes((1, 2, 3), (2, 3, 4), WHITE), 24),
    "leaning boxes": (primitives.build_boxes([(0, 0, 0), (9, 0, 0)], (2, 3, 4), WHITE, lean=0.5), 48),
    "pyramid": (primitives.build_boxes((0, 0, 0), (2, 3, 4), WHITE, taper=0), 8),
    "prism": (build_prism(primitives.make_rectangle_ring((0, 2), (0, 3)), (1, 0, 5), WHITE), 30),
    "strut": (
        primitives.build_struts((0, 0, 0), (3, 0, 4), 1, WHITE, side_count=6, capped=True),
        5 * HEXAGON_AREA,
    ),
    "cone along y": (
        primitives.build_struts((0, 0, 0), (0, 6, 0), 1, WHITE, side_count=6, taper=0, capped=True),
        2 * HEXAGON_AREA,
    ),
    "revolved cylinder": (
        primitives.build_revolved_surface((0, 1, 1, 0), (0, 0, 2, 2), WHITE, 6, smooth=False),
        2 * HEXAGON_AREA,
    ),
    "ellipsoid": (primitives.build_ellipsoid((1, 1, 1), (1, 2, 3), WHITE, side_count=64), 8 * np.pi),
    "mirrored box": (primitives.build_mirrored_pair(primitives.build_boxes((0, 5, 0), (1, 2, 3), WHITE)), 12),
}


@pytest.mark.parametrize(("mesh", "expected"), SOLIDS.values(), ids=SOLIDS)
def test_solid_builders_return_closed_outward_facing_meshes(mesh, expected):
    assert compute_volume(mesh) == pytest.approx(expected, rel=0.01)
    area_vectors = compute_area_vectors(mesh.corners)
    has_area = np.linalg.norm(area_vectors, axis=1) > 1e-6
    assert ((mesh.normals * normalize_vectors(area_vectors)[:, None]).sum(axis=2)[has_area] > 0.3).all()


def test_build_ellipsoid_has_radial_normals():
    sphere = primitives.build_ellipsoid((0, 0, 0), 1, WHITE, side_count=24)
    assert (sphere.normals * sphere.corners).sum(axis=2).min() > 0.99


@pytest.mark.parametrize(
    ("angles", "vector", "expected"),
    [
        ({"yaw_deg": 90}, (1, 0, 0), (0, 1, 0)),
        ({"pitch_deg": 90}, (1, 0, 0), (0, 0, 1)),
        ({"roll_deg": 90}, (0, 1, 0), (0, 0, 1)),
        ({"roll_deg": 90, "pitch_deg": 90, "yaw_deg": 90}, (0, 1, 0), (0, -1, 0)),
    ],
)
def test_transform_mesh_applies_roll_then_pitch_then_yaw(angles, vector, expected):
    triangle = Mesh.from_triangles(np.eye(3), [(0, 1, 2)], WHITE)
    rotated_axes = primitives.transform_mesh(triangle, **angles).vertices
    assert np.dot(vector, rotated_axes) == pytest.approx(expected)


def test_replicate_mesh_applies_offset_and_tint_per_copy():
    cube = primitives.build_boxes((0, 0, 0), (1, 1, 1), (0.5, 0.5, 0.5))
    pair = primitives.replicate_mesh(cube, [(-5, 0, 0), (5, 0, 0)], [(1, 0, 0), (0, 0, 1)])
    is_left = pair.corners[..., 0] < 0
    assert compute_volume(pair) == pytest.approx(2)
    assert (pair.colours[is_left] == (0.5, 0, 0)).all()
    assert (pair.colours[~is_left] == (0, 0, 0.5)).all()


def test_build_walls_keeps_whole_bays_and_vertical_windows_when_raked():
    floor, roof = (
        primitives.make_rectangle_ring((0, 10.4), (0, 6)),
        primitives.make_rectangle_ring((0, 7), (0, 6), 3),
    )
    walls = primitives.build_walls(floor, roof, "windows", WHITE, bay_m=2)
    is_on_side = (walls.corners[..., 1] == 0).all(axis=1)
    bays = 8 * walls.uvs[is_on_side][..., 0]
    assert bays == pytest.approx(walls.corners[is_on_side][..., 0] / 10.4 * 5, abs=1e-5)


@pytest.mark.parametrize(("facade", "is_glazed"), [("plain", False), ("bridge", True), ("ribs", False)])
def test_build_walls_maps_requested_facade_to_every_story(facade, is_glazed):
    walls = primitives.build_walls(
        primitives.make_rectangle_ring((0, 8), (0, 8)),
        primitives.make_rectangle_ring((0, 8), (0, 8), 9),
        facade,
        WHITE,
        story_count=3,
    )
    (texture,) = walls.textures
    rows = (1 - walls.uvs[..., 1]) * len(texture)
    strip = texture[int(rows.min()) : int(rows.max()) + 1, :, :3]
    assert compute_area(walls) == pytest.approx(4 * 8 * 9)
    assert ((strip < 80).mean() > 0.25) == is_glazed


def test_build_railing_follows_sloping_path():
    rail = primitives.build_railing([(0, 0, 0), (10, 0, 5)], WHITE, height_m=1)
    heights_above_path = rail.vertices[:, 2] - rail.vertices[:, 0] / 2
    assert (heights_above_path.min(), heights_above_path.max()) == pytest.approx((0, 1), abs=0.03)
