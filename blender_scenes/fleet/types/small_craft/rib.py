"""Rigid inflatable boats."""

import numpy as np

from blender_scenes.fleet.livery import BLACK, STEEL, WHITE, sample_color
from blender_scenes.fleet.parts.open_boats import (
    add_console,
    add_open_hull,
    add_outboard_motors,
    add_seated_crew,
)
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import normalize_vectors
from blender_scenes.primitives import build_loft, build_struts, build_tube, stack_xyz

_COLLAR_PALETTE = {"#8e9397": 4, "#26272a": 3, "#e0561d": 3, "#d9d9d4": 2, "#b3261e": 1}
_HULL_PALETTE = {"#e4e4e0": 2, "#2a2b2e": 1, "#8e9397": 1}


def add_rigid_inflatable(ship: Ship) -> None:
    """Add the hull, collar, motors and crew of a rigid inflatable boat to `ship`."""
    add_open_hull(ship, _HULL_PALETTE, side_height_m=0.05, beam_scale=0.82)
    _add_collar(ship)
    add_outboard_motors(ship)
    if ship.length_m < 4.6:
        add_seated_crew(ship, (0.2, 0.55), STEEL)
        return
    add_console(ship)
    add_seated_crew(ship, (0.2,), BLACK)
    if ship.dice.sample_bool(0.6):
        arch = ship.compute_deck_points(
            0.35, ship.hull.beam_m * np.array([-0.4, -0.3, 0.3, 0.4]), (0, 1.5, 1.5, 0)
        )
        ship.add_parts(
            build_tube(arch, 0.035, STEEL),
            build_struts(arch[1], arch[1] + stack_xyz(-0.2, 0, 1.2), 0.012, WHITE),
        )


def _add_collar(ship: Ship) -> None:
    """Add the inflatable tube around the hull, which ends in a cone at each quarter."""
    rail = ship.hull.rail
    radius_m = 0.16 + ship.length_m / 60
    path = np.vstack([rail[0] - (0.45, 0, 0), rail[0] - (0.15, 0, 0), rail[1:]])
    path = np.vstack([path * (1, -1, 1), path[-2::-1]])
    outward_normals = normalize_vectors(np.gradient(path, axis=0)[:, [1, 0, 2]] * (1, -1, 0))
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)[:, None]
    radii_m = np.pad(np.full(len(path) - 2, radius_m), 1)[:, None, None]
    unit_sections = outward_normals[:, None] * np.cos(angles) + np.sin(angles) * (0, 0, 1)
    collar = path[:, None] + radii_m * unit_sections
    strake_shades = np.where(angles == 0, 0.25, 1)
    ship.add_parts(
        build_loft(collar, sample_color(ship.dice, _COLLAR_PALETTE) * strake_shades, closed=True, smooth=True)
    )
