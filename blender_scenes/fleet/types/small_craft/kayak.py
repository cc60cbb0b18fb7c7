"""Single and double sea kayaks."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Hull, Stern
from blender_scenes.fleet.livery import BLACK, WHITE, YELLOW, choose_livery
from blender_scenes.fleet.parts.open_boats import add_crowned_deck
from blender_scenes.fleet.parts.people import HAND_OFFSETS, add_people
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_ellipsoid, build_struts, stack_xyz

_HULL_PALETTE = {"#d8321f": 3, "#e8bd1e": 3, "#ea701c": 3, "#2a7cc4": 2, "#6db33a": 1, "#e8e8e4": 1}


def add_kayak(ship: Ship) -> None:
    """Add the hull of a kayak and its one or two paddlers to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    hull = Hull(
        length_m,
        beam_m=rng.uniform(0.58, 0.72),
        freeboard_m=0.16,
        draught_m=0.15,
        bow=Bow(entrance=0.48, flare=0, sharpness=1, rake=1.6),
        stern=Stern(run=0.48, transom=0.04, tuck=1, rake=1.2),
        sheer_m=0.12,
        slope=0.1,
        bulwark_m=0.02,
        bulwark_fraction=1,
    )
    livery = choose_livery(rng, _HULL_PALETTE, max_wear=0.05)
    ship.lay_down(hull, replace(livery, bottom=livery.hull))
    add_crowned_deck(ship, 0, 0.35, livery.hull)
    seats = stack_xyz(np.array([0.33, 0.62] if length_m > 5.2 else [0.46]) * length_m, 0, 0.12)
    add_people(ship, seats, "paddling")
    _add_paddles_and_spray_skirts(ship, seats)


def _add_paddles_and_spray_skirts(ship: Ship, seats: np.ndarray) -> None:
    rng = ship.dice
    tilt_rad = np.radians(rng.uniform(-28, 28))
    half_shaft = 0.95 * stack_xyz(0.15, np.cos(tilt_rad), np.sin(tilt_rad))
    for seat in seats:
        grip = seat + HAND_OFFSETS.mean(axis=0) + (0, 0, 0.1)
        tips = grip + np.array([half_shaft, -half_shaft])
        blades = build_struts(
            tips,
            grip + 0.58 * (tips - grip),
            0.09,
            rng.choice((YELLOW, WHITE, BLACK)),
            taper=0.4,
            capped=True,
        )
        skirt = build_ellipsoid(seat + stack_xyz(0.15, 0, 0.12), (0.45, 0.24, 0.09), BLACK, side_count=8)
        ship.add_parts(build_struts(tips[0], tips[1], 0.018, BLACK), blades, skirt)
