import hashlib
import os
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from blender_scenes.errors import UserError
from blender_scenes.fleet import SHIP_TYPES, build_ship
from blender_scenes.mesh import compute_area_vectors, sample_surface_points

parametrize_ship_types = pytest.mark.parametrize("type_name", SHIP_TYPES)


@cache
def build_sample_ships(type_name):
    """Build six ships whose lengths span the range of the type."""
    lengths_m = np.geomspace(*SHIP_TYPES[type_name].length_m, 6)
    return [build_ship(type_name, seed, length_m) for seed, length_m in enumerate(lengths_m)]


def measure_length(mesh):
    return float(np.ptp(mesh.vertices[:, 0]))


def compute_mesh_digest(mesh):
    arrays = (mesh.vertices, mesh.triangles, mesh.colours, mesh.uvs, *mesh.textures)
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def find_vertical_intersections(mesh, x, y):
    """Return the sorted heights at which the vertical line through (x, y) intersects the mesh."""
    corners = mesh.corners.astype(float)
    offsets = corners[..., :2] - (x, y)
    next_offsets = np.roll(offsets, -1, axis=1)
    previous_offsets = np.roll(offsets, 1, axis=1)
    weights = (
        next_offsets[..., 0] * previous_offsets[..., 1] - next_offsets[..., 1] * previous_offsets[..., 0]
    )
    is_hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    return np.sort(np.average(corners[is_hit, :, 2], axis=1, weights=weights[is_hit]))


def find_disconnected_components(mesh, voxel_count=160):
    """Return the centroids of the components that are disconnected from the largest one in a voxel grid."""
    voxel_size_m = measure_length(mesh) / voxel_count
    starts = mesh.corners.reshape(-1, 3)
    ends = np.roll(mesh.corners, 1, axis=1).reshape(-1, 3)
    step_counts = (np.linalg.norm(ends - starts, axis=1) / voxel_size_m).astype(int) + 1
    edge_indices = np.repeat(np.arange(len(step_counts)), step_counts)
    edge_fractions = (
        np.arange(len(edge_indices)) - (step_counts.cumsum() - step_counts)[edge_indices]
    ) / step_counts[edge_indices]
    edge_points = starts[edge_indices] + edge_fractions[:, None] * (ends - starts)[edge_indices]
    points = np.vstack([edge_points, sample_surface_points(mesh, 3 * voxel_count**2)])
    origin = points.min(axis=0)
    voxel_indices = ((points - origin) / voxel_size_m).astype(int)
    occupancy = np.zeros(voxel_indices.max(axis=0) + 1, bool)
    occupancy[tuple(voxel_indices.T)] = True
    component_ids = ndimage.label(occupancy, np.ones((3, 3, 3)))[0][tuple(voxel_indices.T)]
    disconnected_ids = set(component_ids[: len(edge_points)]) - {np.bincount(component_ids).argmax()}
    return [points[component_ids == component_id].mean(axis=0) for component_id in disconnected_ids]


@given(st.sampled_from(list(SHIP_TYPES)), st.integers(0, 2**63), st.floats(1, 1000))
def test_build_ship_has_exact_centered_length_and_bounded_beam(type_name, seed, length_m):
    x, y, _ = build_ship(type_name, seed, length_m).vertices.T
    assert (x.min(), x.max()) == pytest.approx((-length_m / 2, length_m / 2), rel=1e-5)
    assert abs(y).max() <= SHIP_TYPES[type_name].max_beam_share * length_m / 2


@parametrize_ship_types
def test_build_ship_samples_distinct_ships_within_length_range(type_name):
    ships = [build_ship(type_name, seed) for seed in range(4)]
    min_length_m, max_length_m = SHIP_TYPES[type_name].length_m
    assert all(min_length_m <= measure_length(ship) <= max_length_m for ship in ships)
    assert len({len(ship.triangles) for ship in ships}) > 2


def test_build_ship_is_deterministic_across_processes_and_call_order():
    script = (
        "import pickle, sys; from blender_scenes.fleet import SHIP_TYPES, build_ship;"
        "assert 'PIL' not in sys.modules;"
        "pickle.dump({name: build_ship(name, 5) for name in reversed(SHIP_TYPES)}, sys.stdout.buffer)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    subprocess_ships = pickle.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))
    for name in SHIP_TYPES:
        assert compute_mesh_digest(subprocess_ships[name]) == compute_mesh_digest(build_ship(name, 5))


@parametrize_ship_types
def test_build_ship_returns_valid_mesh_within_size_limits(type_name):
    for ship in build_sample_ships(type_name):
        assert len(ship.triangles) < 16_000
        assert len(ship.textures) <= 3
        assert all((texture[..., 3] == 255).all() for texture in ship.textures)
        assert ship.vertices.dtype == ship.normals.dtype == ship.colours.dtype == np.float32
        assert ship.colours.min() >= 0 and ship.colours.max() <= 1
        assert np.isfinite(ship.uvs).all()
        assert np.allclose(np.linalg.norm(ship.normals, axis=2), 1, atol=1e-3)
        assert np.linalg.norm(compute_area_vectors(ship.corners), axis=1).min() > 0


@parametrize_ship_types
def test_build_ship_has_bottom_below_and_deck_above_waterline(type_name):
    for ship in build_sample_ships(type_name):
        length_m = measure_length(ship)
        _, keel_y, keel_z = ship.vertices[ship.vertices[:, 2].argmin()]
        assert keel_z < -0.015 * length_m
        for length_fraction in (-0.2, 0.01, 0.2):
            heights_m = find_vertical_intersections(
                ship, length_fraction * length_m, keel_y + 0.011 * length_m
            )
            assert heights_m[0] < 0 < 0.1 < heights_m[-1]


@parametrize_ship_types
def test_build_ship_has_no_disconnected_parts(type_name):
    for ship in build_sample_ships(type_name)[1::4]:
        assert find_disconnected_components(ship) == []


@pytest.mark.parametrize("type_name", ["container", "tanker", "cruise", "warship", "yacht"])
def test_build_ship_has_bow_at_positive_x(type_name):
    for ship in build_sample_ships(type_name):
        x, y, _ = ship.vertices.T / measure_length(ship)
        assert abs(y[x > 0.495]).max() < abs(y[x < -0.42]).max()


def test_build_ship_suggests_closest_type_name():
    with pytest.raises(UserError, match=r"'tanekr'; did you mean 'tanker'"):
        build_ship("tanekr", 0)


@pytest.mark.parametrize("length_m", [0, -5, float("nan"), float("inf")])
def test_build_ship_rejects_invalid_length(length_m):
    with pytest.raises(UserError, match="above zero"):
        build_ship("tug", 0, length_m)
