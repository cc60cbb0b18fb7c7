"""Masts, antennas, radars and flags."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.fleet.livery import ACCENT_PALETTE, DARK_STEEL, WHITE, sample_color
from blender_scenes.fleet.parts.houses import DeckPlan
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives import (
    build_boxes,
    build_ellipsoid,
    build_lattice,
    build_loft,
    build_struts,
    make_rectangle_ring,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)


def radar_mast(
    ship: Ship,
    base_point: np.ndarray,
    height_m: float,
    color: np.ndarray | None = None,
    style: str | None = None,
) -> None:
    """Add a mast with yards, lamps and radar scanners.

    Args:
        ship: The ship to modify.
        base_point: (3,) position of the base.
        height_m: Height of the mast.
        color: Linear RGB. Defaults to `ship.livery.house`.
        style: "pole", "tripod", "lattice" or "pylon". Defaults to a random one.
    """
    rng = ship.dice
    color = ship.livery.house if color is None else color
    style = style or rng.choice(("pole", "tripod", "lattice", "pylon"))
    lean = -rng.uniform(0.1, 0.3) if style == "pylon" else 0
    parts = [build_struts((0, 0, 0), (0, 0, 1), 0.026, color, side_count=5, taper=0.35)]
    if style == "tripod":
        parts.append(build_struts(stack_xyz(-0.16, (-0.12, 0.12), 0), (0, 0, 0.62), 0.016, color))
    elif style == "lattice":
        square = make_rectangle_ring((-0.09, 0.09), (-0.09, 0.09))
        parts.append(build_lattice(square, 0.45 * square + (0, 0, 0.68), 4, 0.012, color))
    elif style == "pylon":
        parts.append(build_boxes((0, 0, 0), (0.2, 0.13, 0.66), color, taper=0.4))

    yards = stack_xyz(0, (rng.uniform(0.18, 0.3), 0.12), (rng.uniform(0.58, 0.68), 0.82))
    platforms = stack_xyz(0.08, 0, (rng.uniform(0.22, 0.32), 0.5))
    lamps = np.vstack([yards, yards * (1, -1, 1), stack_xyz(0.025, 0, (0.72, 0.9))])
    parts += [
        build_struts(yards, yards * (1, -1, 1), 0.01, color),
        build_boxes(platforms, (0.22, 0.14, 0.018), color),
        build_boxes(lamps, (0.02, 0.02, 0.04), DARK_STEEL),
        replicate_mesh(
            transform_mesh(_build_radar_scanner(), yaw_deg=rng.uniform(0, 180)),
            platforms + stack_xyz(0.06, 0, 0.018),
        ),
    ]
    ship.add_parts(
        concatenate_meshes(parts).apply_transform(
            height_m * np.array([[1, 0, lean], [0, 1, 0], [0, 0, 1]]), base_point
        )
    )


def add_pole_masts(ship: Ship, base_points: np.ndarray, height_m: float, color: np.ndarray) -> None:
    """Add a pole mast, with a yard and a lamp platform, at each of the (..., 3) `base_points`."""
    parts = [
        build_struts((0, 0, 0), (0, 0, 1), 0.023, color, side_count=6, taper=0.4),
        build_struts((0, -0.12, 0.8), (0, 0.12, 0.8), 0.01, color),
        build_boxes(stack_xyz(0.02, 0, (0.6, 0.92)), [(0.1, 0.09, 0.018), (0.04, 0.03, 0.03)], color),
    ]
    ship.add_parts(replicate_mesh(transform_mesh(concatenate_meshes(parts), scale=height_m), base_points))


def add_radomes(ship: Ship, base_points: ArrayLike, radius_m: float, color: np.ndarray = WHITE) -> None:
    """Add a radome on a pedestal at each of the (..., 3) `base_points`."""
    ship.add_parts(replicate_mesh(transform_mesh(_build_radome(), scale=radius_m), base_points, color))


def add_antennas(ship: Ship, roof: DeckPlan, height_m: float, antenna_count: int = 4) -> None:
    """Add whip antennas of up to `height_m` at random positions on `roof`."""
    samples = ship.dice.array_rng.uniform((0.1, -0.8, 0.5), (0.6, 0.8, 1), (antenna_count, 3))
    length_fractions, width_fractions, height_fractions = samples.T
    base_points = stack_xyz(
        roof.aft_m + length_fractions * roof.length_m, width_fractions * roof.half_width_m, roof.z_m
    )
    ship.add_parts(
        build_struts(
            base_points,
            base_points + stack_xyz(0, 0, height_fractions * height_m),
            0.008 * height_m,
            WHITE,
            side_count=3,
            taper=0.5,
        )
    )


def add_stays(ship: Ship, starts: ArrayLike, ends: ArrayLike) -> None:
    """Add wires between (..., 3) points, thicker than real ones so that pixel sampling does not miss them."""
    ship.add_parts(build_struts(starts, ends, 0.008 + ship.length_m / 4500, DARK_STEEL, side_count=3))


def add_ensign(ship: Ship, base_point: np.ndarray, staff_m: float) -> None:
    """Add a staff of height `staff_m`, with a flag of three bands that extends aft."""
    rng = ship.dice
    fly_fractions = np.linspace(0, 1, 5)
    hoist_fractions = np.array([[0, 1], [1, 2], [2, 3]])[..., None] / 3
    cloth = stack_xyz(
        -0.42 * fly_fractions,
        0.06 * np.sin(6 * fly_fractions),
        1 - 0.28 * hoist_fractions - rng.uniform(0.05, 0.35) * fly_fractions**1.5,
    )
    band_colors = np.array(
        [
            sample_color(rng, ACCENT_PALETTE),
            WHITE if rng.sample_bool(0.6) else sample_color(rng, ACCENT_PALETTE),
            sample_color(rng, ACCENT_PALETTE),
        ]
    )
    flag = concatenate_meshes(
        [
            build_loft(cloth, band_colors[:, None, None]),
            build_struts((0, 0, 0), (0, 0, 1), 0.014, WHITE, side_count=3),
        ]
    )
    ship.add_parts(transform_mesh(flag, base_point, staff_m))


@cache
def _build_radar_scanner() -> Mesh:
    return build_boxes([(0, 0, 0), (0, 0, 0.045)], [(0.045, 0.045, 0.045), (0.022, 0.26, 0.022)], WHITE)


@cache
def _build_radome() -> Mesh:
    return concatenate_meshes(
        [
            build_struts((0, 0, 0), (0, 0, 1.2), 0.45, (1, 1, 1), side_count=6),
            build_ellipsoid((0, 0, 1.8), 1, (1, 1, 1)),
        ]
    )
