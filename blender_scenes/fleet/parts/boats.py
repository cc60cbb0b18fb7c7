"""Lifeboats and life rafts."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.fleet.livery import GLASS, ORANGE, WHITE
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives import (
    build_boxes,
    build_loft,
    build_mirrored_pair,
    build_struts,
    build_tube,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)


def add_lifeboats(
    ship: Ship,
    port_keel_points: ArrayLike,
    length_m: float,
    top_color: np.ndarray = ORANGE,
    bottom_color: np.ndarray = ORANGE,
) -> None:
    """Add boats in davits on both sides. The (..., 3) keel points lie on the deck that carries the davits."""
    davits = stack_xyz(np.array([[-0.33], [0.33]]), (-0.2, -0.2, 0.02, 0.02), (0, 0.46, 0.54, 0.36))
    stowed_boat = concatenate_meshes(
        [_build_lifeboat(top_color, bottom_color), build_tube(davits, 0.022, ship.livery.house)]
    )
    ship.add_parts(
        build_mirrored_pair(replicate_mesh(transform_mesh(stowed_boat, scale=length_m), port_keel_points))
    )


def add_free_fall_lifeboat(ship: Ship, x_m: float, y_m: float, length_m: float) -> None:
    """Add a lifeboat on a ramp that slopes down toward the stern."""
    base_point = ship.compute_deck_points(x_m, y_m)
    ramp = stack_xyz(np.array([-0.45, -0.45, 0.45, 0.45]), np.array([[-0.15], [0.15]]), (0, 0.35, 0.9, 0))
    boat = transform_mesh(_build_lifeboat(ORANGE, ORANGE), (0, 0, 0.6), yaw_deg=180, pitch_deg=-31)
    ship.add_parts(
        transform_mesh(
            concatenate_meshes([build_tube(ramp, 0.03, ship.livery.house), boat]), base_point, length_m
        )
    )


def add_life_rafts(ship: Ship, port_base_points: ArrayLike) -> None:
    """Add a life raft canister at each of the (..., 3) port points, and its mirror image to starboard."""
    ship.add_parts(build_mirrored_pair(replicate_mesh(_build_life_raft(), port_base_points)))


def _build_lifeboat(top_color: np.ndarray, bottom_color: np.ndarray) -> Mesh:
    """Build an enclosed boat of unit length, with the center of its keel at the origin."""
    x = np.array([-0.5, -0.48, -0.3, 0.25, 0.43, 0.5])[:, None]
    section_scales = np.array([0, 0.7, 1, 1, 0.65, 0])[:, None]
    y = np.array([0, 0.13, 0.17, 0.17, 0.12, 0])
    z = np.array([-0.18, -0.14, 0, 0.01, 0.15, 0.18])
    shell = stack_xyz(x, section_scales * y, 0.18 + np.sqrt(section_scales) * z)
    colors = np.array([bottom_color] * 3 + [top_color] * 3)
    turret = build_boxes(
        [(-0.25, 0, 0.33), (-0.25, 0, 0.37)], [(0.16, 0.14, 0.1), (0.165, 0.145, 0.03)], [top_color, GLASS]
    )
    return concatenate_meshes([build_mirrored_pair(build_loft(shell, colors, smooth=True)), turret])


@cache
def _build_life_raft() -> Mesh:
    return build_struts((-0.6, 0, 0.3), (0.6, 0, 0.3), 0.33, WHITE, side_count=6, capped=True)
