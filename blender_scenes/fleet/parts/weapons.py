"""Weapons and sensors of warships, in the ship's house color."""

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.fleet.livery import DARK_STEEL, WHITE
from blender_scenes.fleet.parts import masts
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import concatenate_meshes
from blender_scenes.primitives import (
    build_boxes,
    build_ellipsoid,
    build_mirrored_pair,
    build_revolved_surface,
    build_struts,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)


def add_gun(ship: Ship, base_point: np.ndarray, size_m: float, yaw_deg: float = 0) -> None:
    """Add a faceted or domed gun turret of length `size_m`."""
    color = ship.livery.house
    if ship.dice.sample_bool(0.6):
        turret = build_boxes((0, 0, 0.12), (1, 0.75, 0.55), color, taper=(0.55, 0.6), lean=-0.2)
    else:
        turret = build_ellipsoid((0, 0, 0.28), (0.45, 0.42, 0.42), color)
    barrel = build_struts((0.1, 0, 0.4), (1.65, 0, ship.dice.uniform(0.45, 0.9)), 0.06, DARK_STEEL, taper=0.6)
    base = build_struts((0, 0, -0.1), (0, 0, 0.14), 0.38, color, side_count=8)
    ship.add_parts(transform_mesh(concatenate_meshes([base, turret, barrel]), base_point, size_m, yaw_deg))


def add_close_in_guns(ship: Ship, base_points: ArrayLike) -> None:
    """Add a rotary cannon with a white radome at each of the (..., 3) `base_points`."""
    parts = [
        build_boxes((0, 0, 0), (1.8, 1.8, 1.7), ship.livery.house, taper=0.7),
        build_revolved_surface((0.55, 0.55, 0.35, 0), (1.7, 3.2, 3.6, 3.75), WHITE, side_count=8),
        build_struts((0, 0, 1.5), (1.9, 0, 1.8), 0.14, DARK_STEEL),
    ]
    ship.add_parts(replicate_mesh(concatenate_meshes(parts), base_points))


def add_missile_cells(ship: Ship, base_point: np.ndarray, width_m: float) -> None:
    """Add a vertical launching system: a raised block with a grid of hatches."""
    hatches = stack_xyz(
        np.linspace(-0.36, 0.36, 4)[:, None] * width_m, np.linspace(-0.36, 0.36, 4) * width_m, 1
    )
    block = build_boxes((0, 0, -0.5), (width_m, width_m, 1.5), ship.livery.house)
    hatch_covers = build_boxes(hatches, (0.18 * width_m, 0.18 * width_m, 0.1), DARK_STEEL)
    ship.add_parts(concatenate_meshes([block, hatch_covers]).apply_transform(offset=base_point))


def add_missile_tubes(ship: Ship, base_point: np.ndarray) -> None:
    """Add missile canisters that point upward and outboard on both sides."""
    breeches = base_point + stack_xyz(np.array([[-0.4], [0.4]]), 0.4, (0.3, 1.1))
    ship.add_parts(
        build_mirrored_pair(
            build_struts(
                breeches, breeches + stack_xyz(0, 3, 1.9), 0.36, ship.livery.house, side_count=6, capped=True
            )
        )
    )


def add_sensor_mast(ship: Ship, base_point: np.ndarray, height_m: float, is_stealthy: bool) -> None:
    """Add a plated pyramid with radar panels if `is_stealthy`, or an open mast with a search antenna."""
    rng = ship.dice
    color = ship.livery.house
    if not is_stealthy:
        masts.radar_mast(
            ship,
            base_point,
            height_m,
            rng.choice((color, color, DARK_STEEL)),
            rng.choice(("lattice", "tripod")),
        )
        antenna = transform_mesh(
            build_boxes((0, 0, 0), (0.02, 0.26, 0.1), DARK_STEEL), yaw_deg=rng.uniform(0, 180)
        )
        ship.add_parts(transform_mesh(antenna, base_point + height_m * stack_xyz(0.15, 0, 0.51), height_m))
        return
    tower_height_m = 0.55 * height_m
    width_m = 0.25 * height_m
    ship.add_parts(build_boxes(base_point, (1.15 * width_m, width_m, tower_height_m), color, taper=0.45))
    ship.add_parts(
        build_boxes(
            base_point + stack_xyz(0, 0, 0.6 * tower_height_m),
            np.multiply(width_m, (0.85, 0.75, 0.35)),
            0.75 * color,
            0.9,
        )
    )
    top = base_point + stack_xyz(0, 0, tower_height_m)
    if rng.sample_bool(0.5):
        masts.add_radomes(ship, top - (0, 0, 0.2 * width_m), 0.36 * width_m, 1.15 * color)
    masts.radar_mast(ship, top - (0.2 * width_m, 0, 0), 0.5 * height_m, style="pole")
