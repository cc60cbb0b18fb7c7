import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from models import shapes
from scipy.spatial.transform import Rotation

from blender_scenes.mesh import sample_surface_points
from blender_scenes.models.orientation import estimate_orientation
from blender_scenes.models.overrides import ModelOverrides
from blender_scenes.models.source import CoordinateConvention, get_axis_vector

AXIS_ALIGNED_ROTATIONS = Rotation.create_group("O").as_matrix().round()
MESH_BUILDERS = [
    shapes.build_coaster,
    shapes.build_sloop,
    shapes.build_catamaran,
    shapes.build_hull,
    shapes.build_rowing_boat,
    shapes.build_waterline_model,
]


def estimate_mesh_orientation(mesh, convention=None, **overrides):
    return estimate_orientation(
        mesh,
        sample_surface_points(mesh, 60_000),
        convention or CoordinateConvention(),
        ModelOverrides(**overrides),
    )


@pytest.mark.parametrize("build_mesh", MESH_BUILDERS)
@settings(max_examples=4, phases=[Phase.generate])
@given(rotation_index=st.integers(0, 23), yaw_deg=st.just(0) | st.floats(8, 82), exponent=st.integers(-3, 4))
def test_estimate_orientation_inverts_any_rotation_at_any_scale(
    build_mesh, rotation_index, yaw_deg, exponent
):
    pose = (
        AXIS_ALIGNED_ROTATIONS[rotation_index] @ Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    )
    orientation = estimate_mesh_orientation(
        build_mesh().apply_transform(pose * 10.0**exponent, np.array([3, -40, 7]) * 10.0**exponent)
    )
    assert np.degrees(Rotation.from_matrix(orientation.rotation @ pose).magnitude()) < 1.5


def test_estimate_orientation_levels_rolled_and_pitched_model():
    pose = Rotation.from_euler("xyz", (25, -130, 62), degrees=True).as_matrix()
    orientation = estimate_mesh_orientation(shapes.build_coaster().apply_transform(pose))
    assert np.degrees(Rotation.from_matrix(orientation.rotation @ pose).magnitude()) < 1
    assert "off that axis" in orientation.up.reason


@pytest.mark.parametrize("up", ["+Y", "+Z"])
def test_estimate_orientation_uses_convention_for_ambiguous_shape(up):
    orientation = estimate_mesh_orientation(
        shapes.build_box((0, 0, 0), (20, 4, 4)), CoordinateConvention(up, True)
    )
    assert orientation.up.value == up
    assert orientation.bow.value[1] == "X"
    assert orientation.bow.is_guess


@pytest.mark.parametrize(("up", "bow"), [("-Z", "-X"), ("+X", "+Y"), ("-Y", "+Z")])
def test_estimate_orientation_applies_overrides_exactly(up, bow):
    orientation = estimate_mesh_orientation(shapes.build_coaster(), up=up, bow=bow)
    expected = [
        get_axis_vector(bow),
        np.cross(get_axis_vector(up), get_axis_vector(bow)),
        get_axis_vector(up),
    ]
    np.testing.assert_array_equal(orientation.rotation, expected)


def test_estimate_orientation_with_overrides_keeps_trim_and_corrects_yaw():
    pose = Rotation.from_euler("yz", (4, 30), degrees=True).as_matrix()
    orientation = estimate_mesh_orientation(shapes.build_coaster().apply_transform(pose), up="+Z", bow="+X")
    np.testing.assert_allclose(orientation.rotation[[2, 0]], [(0, 0, 1), (0.866, 0.5, 0)], atol=0.01)
