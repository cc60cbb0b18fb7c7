"""Speedboats, open skiffs and cuddy boats."""

import numpy as np

from blender_scenes.fleet.livery import BLACK, GLASS, STEEL, TEAK, WHITE
from blender_scenes.fleet.parts import deck_gear, masts
from blender_scenes.fleet.parts.houses import DeckPlan, add_stories, wheelhouse
from blender_scenes.fleet.parts.open_boats import (
    FLOOR_M,
    add_console,
    add_fishing_rods,
    add_open_hull,
    add_outboard_motors,
    add_seated_crew,
)
from blender_scenes.fleet.parts.people import add_people
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import (
    build_boxes,
    build_loft,
    build_mirrored_pair,
    build_struts,
    build_tube,
    stack_xyz,
)

_GELCOAT_PALETTE = {"#ececea": 9, "#17244a": 2, "#a8241f": 1.5, "#1c1d22": 1, "#2a6db0": 1, "#9aa0a4": 1.5}
_SKIFF_PALETTE = {"#9aa0a4": 3, "#e2e2dc": 3, "#2d5f9c": 2, "#3b5a42": 2, "#5b4330": 2, "#26272a": 1}


def add_speedboat(ship: Ship) -> None:
    """Add a hull with a long foredeck, a wraparound windshield, and sometimes an awning."""
    add_open_hull(ship, _GELCOAT_PALETTE, side_height_m=0.2 + ship.length_m / 28, foredeck_fraction=0.5)
    rng = ship.dice
    hull = ship.hull
    dashboard_x_m = float(hull.stations[hull.stations >= 0.5 * hull.length_m][0])
    _add_windshield(ship, dashboard_x_m)
    add_seated_crew(ship, ((dashboard_x_m - 0.8) / hull.length_m, 0.14), WHITE)
    deck_gear.rubbing_strake(ship, 0.03, 0.025)
    if rng.sample_bool(0.6):
        add_outboard_motors(ship)
    else:
        ship.add_parts(build_boxes((-0.15, 0, 0.15), (0.6, 0.75 * hull.beam_m, 0.08), ship.livery.house))
    if rng.sample_bool(0.3):
        _add_awning(ship)


def add_skiff(ship: Ship) -> None:
    """Add an open hull with outboard motors, and benches or a console."""
    add_open_hull(ship, _SKIFF_PALETTE, side_height_m=0.1 + ship.length_m / 32, beam_scale=0.8)
    deck_gear.rubbing_strake(ship, 0.01, 0.03, ship.dice.choice((TEAK, BLACK, WHITE)))
    add_outboard_motors(ship)
    if ship.length_m > 5.5 and ship.dice.sample_bool(0.5):
        add_console(ship)
        add_seated_crew(ship, (0.15,), TEAK)
    else:
        add_seated_crew(ship, (0.15, 0.42, 0.64), TEAK)
    add_fishing_rods(ship)


def add_cuddy_boat(ship: Ship) -> None:
    """Add the hull of an angling boat, with a small wheelhouse aft of the foredeck."""
    add_open_hull(ship, _GELCOAT_PALETTE, side_height_m=0.25 + ship.length_m / 25, foredeck_fraction=0.38)
    length_m = ship.length_m
    floor = DeckPlan(0.42 * length_m, 0.72 * length_m, 0.36 * ship.hull.beam_m, FLOOR_M, nose_m=0.4)
    roof = wheelhouse(ship, add_stories(ship, floor, "plain", 0.45), 1.5, rake=ship.dice.uniform(-0.1, 0.4))
    masts.radar_mast(ship, roof.at(0.4), 0.9, style="pylon")
    masts.add_antennas(ship, roof, 2.2, antenna_count=2)
    deck_gear.add_guard_rails(ship, start_fraction=0.6, color=STEEL, height_m=0.4)
    add_people(
        ship,
        ship.compute_deck_points(length_m * np.array([0.3, 0.16]), (0.4, -0.4))[: ship.dice.randint(1, 2)],
    )
    add_outboard_motors(ship)
    add_fishing_rods(ship)


def _add_windshield(ship: Ship, dashboard_x_m: float) -> None:
    arc = np.linspace(-np.pi / 2, np.pi / 2, 9)
    bulge = np.cos(arc) ** 0.5
    sill = stack_xyz(
        dashboard_x_m - 0.5 + 1.1 * bulge,
        0.45 * ship.hull.beam_m * np.sin(arc),
        ship.hull.compute_rail_z(dashboard_x_m),
    )
    top = sill * (1, 0.88, 1) + stack_xyz(-0.45 * np.cos(arc), 0, 0.15 + 0.38 * bulge)
    ship.add_parts(build_loft([sill, top], 2.5 * GLASS, smooth=True), build_tube(top, 0.02, STEEL))


def _add_awning(ship: Ship) -> None:
    hull = ship.hull
    awning = DeckPlan(0.15 * hull.length_m, 0.48 * hull.length_m, 0.38 * hull.beam_m, FLOOR_M + 1.65)
    add_stories(ship, awning, "plain", 0.12, rake=2, aft_rake=2, tumblehome=1.5, color=ship.livery.accent)
    hinge = hull.rail[hull.stations >= awning.compute_x(0.4)][0]
    ship.add_parts(build_mirrored_pair(build_struts(hinge, [awning.at(0, 1), awning.at(1, 1)], 0.018, STEEL)))
