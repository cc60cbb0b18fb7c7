import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_scenes.models.type_priors import (
    TYPE_PRIORS,
    estimate_length,
    find_prior_by_name,
    select_type_prior,
)


@pytest.mark.parametrize(
    ("text", "expected_name"),
    [
        ("Tugs", "tug"),
        ("TUGBOATS", "tug"),
        ("Container_Ships", "container"),
        ("containerships", "container"),
        ("oil tankers", "tanker"),
        ("Ferries", "ferry"),
        ("small-craft", "small craft"),
        ("SailingYacht02", "sailboat"),
        ("fishing vessels", "fishing"),
        ("Portugal", None),
    ],
)
def test_find_prior_by_name_ignores_case_plurals_and_separators(text, expected_name):
    assert getattr(find_prior_by_name(text), "name", None) == expected_name


@pytest.mark.parametrize(
    ("type_name", "file_name", "length", "meters_per_unit", "expected_m"),
    [
        ("tug", "a.glb", 31, 1.0, 31),
        ("tug", "a.fbx", 3100, 0.01, 31),
        ("tug", "a.fbx", 31, 0.01, 31),
        ("tug", "a.stl", 31_000, None, 31),
        ("tug", "a.glb", 3.1, 1.0, 28),
        ("tug", "towing_a_tanker.glb", 3.1, 1.0, 28),
        ("small craft", "canoe.dae", 1.1, 1.0, 5),
        ("ship", "OilTanker.glb", 0.2, 1.0, 220),
        ("unknown type", "a.glb", 0.2, 1.0, 150),
    ],
)
def test_estimate_length_uses_file_size_only_if_plausible(
    type_name, file_name, length, meters_per_unit, expected_m
):
    prior = select_type_prior(type_name, file_name, 7)
    assert estimate_length(prior, length, 7, meters_per_unit).value == pytest.approx(expected_m)


@given(
    prior=st.sampled_from(TYPE_PRIORS),
    length=st.floats(1e-4, 1e7),
    length_beam_ratio=st.floats(0.5, 15),
    meters_per_unit=st.sampled_from([None, 0.001, 0.0254, 1]),
)
def test_estimate_length_stays_within_prior_range(prior, length, length_beam_ratio, meters_per_unit):
    estimate = estimate_length(prior, length, length_beam_ratio, meters_per_unit)
    assert prior.min_length_m <= estimate.value <= prior.max_length_m


@pytest.mark.parametrize(
    ("type_name", "length", "expected_m"), [("yacht", 14000, 14), ("ship", 8300, 8.3), ("yacht", 2400, 24)]
)
def test_estimate_length_distinguishes_millimeters_from_centimeters(type_name, length, expected_m):
    prior = select_type_prior(type_name, "a", 3.5)
    assert estimate_length(prior, length, 3.5, None).value == pytest.approx(expected_m)


@pytest.mark.parametrize(("length", "expected_m", "is_guess"), [(0.2, 80, True), (70, 70, False)])
def test_estimate_length_marks_typical_length_as_guess(length, expected_m, is_guess):
    estimate = estimate_length(select_type_prior("unknown type", "a.glb", 5), length, 5, 1.0)
    assert (estimate.value, estimate.is_guess) == (expected_m, is_guess)
