"""Deck cranes and derricks."""

import numpy as np

from blender_scenes.fleet.livery import GLASS
from blender_scenes.fleet.parts.masts import add_stays
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import concatenate_meshes
from blender_scenes.primitives import build_boxes, build_struts, replicate_mesh, stack_xyz, transform_mesh


def add_deck_cranes(
    ship: Ship, base_points: np.ndarray, pedestal_m: float, jib_m: float, width_m: float
) -> None:
    """Add identical slewing cranes. Most have a level jib, as stowed at sea.

    Args:
        ship: The ship to modify.
        base_points: (N, 3) bases of the pedestals.
        pedestal_m: Height of the pedestal.
        jib_m: Length of the jib. A negative value points it aft.
        width_m: Width of the crane house.
    """
    rng = ship.dice
    color = ship.livery.gear
    house_height_m = rng.uniform(1.9, 2.5) * width_m
    elevation_rad = np.radians(rng.uniform(20, 50) if rng.sample_bool(0.2) else rng.uniform(-2, 6))
    heel = stack_xyz(0.4 * width_m, 0.36 * width_m * np.array([-1, 1]), pedestal_m + 0.3 * width_m)
    tip = heel * (1, 0.3, 1) + abs(jib_m) * stack_xyz(np.cos(elevation_rad), 0, np.sin(elevation_rad))
    ties = np.linspace(heel, tip, 5)[1:]
    crane = [
        build_struts((0, 0, 0), (0, 0, pedestal_m), 0.45 * width_m, color, side_count=8),
        build_boxes((0, 0, pedestal_m), (width_m, width_m, house_height_m), color, taper=(0.6, 0.85)),
        build_boxes(
            (0.4 * width_m, 0, pedestal_m + 0.45 * house_height_m),
            np.multiply(width_m, (0.4, 0.5, 0.35)),
            GLASS,
        ),
        build_struts(heel, tip, 0.17 * width_m, color, taper=0.6),
        build_struts(ties[:, 0], ties[:, 1], 0.08 * width_m, color),
    ]
    yaw_deg = 180 if jib_m < 0 else 0
    ship.add_parts(replicate_mesh(transform_mesh(concatenate_meshes(crane), yaw_deg=yaw_deg), base_points))
    add_stays(
        ship,
        base_points[:, None] + (0, 0, pedestal_m + house_height_m),
        base_points[:, None] + tip * (np.sign(jib_m), 1, 1),
    )


def add_derricks(ship: Ship, base_points: np.ndarray, height_m: float, boom_m: float) -> None:
    """Add a goalpost mast, with booms forward and aft, at each of the (N, 3) `base_points`."""
    color = ship.livery.gear
    radius_m = 0.03 * height_m
    posts = stack_xyz(0, 0.2 * ship.hull.beam_m * np.array([-1, 1]), 0)
    heads = posts + stack_xyz(0, 0, height_m)
    elevation_rad = np.radians(ship.dice.choice((5, 12, 40, 55)))
    heels = posts + stack_xyz(0, 0, 0.28 * height_m)
    tips = heels + boom_m * stack_xyz(np.array([[-1], [1]]) * np.cos(elevation_rad), 0, np.sin(elevation_rad))
    gear = [
        build_boxes((0, 0, 0), (3, 0.5 * ship.hull.beam_m, 0.22 * height_m), ship.livery.house),
        build_struts(posts, heads, radius_m, color, side_count=6, taper=0.7),
        build_struts(
            [heads[0], (0, 0, height_m)], [heads[1], (0, 0, 1.3 * height_m)], 0.55 * radius_m, color
        ),
        build_struts(heels, tips, 0.5 * radius_m, color),
    ]
    ship.add_parts(replicate_mesh(concatenate_meshes(gear), base_points))
    add_stays(ship, base_points[:, None, None] + heads, base_points[:, None, None] + tips)
