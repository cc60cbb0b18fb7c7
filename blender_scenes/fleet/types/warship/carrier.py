"""Carriers: a flight deck that overhangs the hull, with aircraft on it and an island to starboard."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Hull, Stern
from blender_scenes.fleet.livery import DARK_STEEL
from blender_scenes.fleet.parts import masts, weapons
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import DeckPlan, add_slab, add_stories
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import concatenate_meshes
from blender_scenes.primitives import (
    build_boxes,
    build_ellipsoid,
    build_mirrored_pair,
    build_struts,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)


def sample_hull(ship: Ship) -> Hull:
    """Sample the hull of a carrier."""
    rng = ship.dice
    length_m = ship.length_m
    return Hull(
        length_m,
        beam_m=rng.about(3.5 + 0.12 * length_m, 0.06),
        freeboard_m=rng.about(0.07 * length_m),
        draught_m=0.035 * length_m,
        boot_m=rng.uniform(0.3, 0.8),
        bow=Bow(entrance=0.2, flare=0.14, sharpness=0.6, rake=rng.uniform(0.5, 1)),
        stern=Stern(run=0.25, transom=0.82, tuck=0.95, rake=rng.uniform(0, 0.3)),
        slope=0.1,
        bulwark_m=0.1,
    )


def add_fittings(ship: Ship) -> None:
    """Add the flight deck, the island and parked aircraft."""
    deck = _add_flight_deck(ship)
    with ship.offset_parts(y_m=-0.42 * ship.hull.beam_m):
        _add_island(ship, deck)
    _add_aircraft(ship, deck)


def _add_flight_deck(ship: Ship) -> DeckPlan:
    hull = ship.hull
    length_m = ship.length_m
    gallery = DeckPlan(0, 0.99 * length_m, 0.6 * hull.beam_m, hull.freeboard_m - 1.2, 0.14 * length_m)
    gallery = add_slab(ship, replace(gallery, can_overhang=True), 0.6)
    boat_bays_m = np.array([0.2, 0.4, 0.74]) * length_m
    ship.topsides.draw_ports(boat_bays_m, 0.6 * hull.freeboard_m, (12, 4.5), DARK_STEEL)
    sponsons = stack_xyz(np.array([0.1, 0.3, 0.5, 0.68]) * length_m, 0.5 * hull.beam_m, gallery.z_m - 4.6)
    ship.add_parts(
        build_mirrored_pair(build_boxes(sponsons, (10, 2.5, 4), ship.livery.house, taper=(1.6, 2.4)))
    )
    return add_stories(ship, gallery, "doors", 1.8, roof_color=ship.livery.deck)


def _add_island(ship: Ship, deck: DeckPlan) -> None:
    rng = ship.dice
    aft_fraction = rng.uniform(0.34, 0.45)
    fore_fraction = rng.uniform(0.63, 0.7)
    floor = replace(deck.select_section(aft_fraction, fore_fraction, 0.24), nose_m=3)
    roof = add_stories(ship, floor, "doors", story_count=rng.randint(2, 4), rake=0.2, tumblehome=0.05)
    bridge = add_stories(ship, roof.select_section(0.65, 1.02, 1.15), "bridge", story_count=2)
    weapons.add_sensor_mast(ship, bridge.at(0.4), rng.about(20), is_stealthy=rng.sample_bool(0.5))
    weapons.add_sensor_mast(ship, roof.at(0.1), rng.about(14), is_stealthy=False)
    add_funnels(ship, np.array([roof.at(0.3), roof.at(0.53)]), (8, 5, 6.5), color=ship.livery.house)
    masts.add_radomes(ship, [deck.at(aft_fraction - 0.03), deck.at(fore_fraction + 0.03)], 1.6)


def _add_aircraft(ship: Ship, deck: DeckPlan) -> None:
    color = 0.8 * ship.livery.house
    fuselage = build_ellipsoid((0, 0, 1.6), (7, 0.9, 0.9), color, side_count=6)
    wings_and_wheels = build_boxes([(-1.5, 0, 1.5), (0, 0, 0)], [(3.5, 9, 0.25), (3, 1, 1)], color)
    fin = build_struts((-5, 0, 1.8), (-6.5, 0, 4.4), 0.9, color, side_count=3, taper=0.4)
    positions = [
        deck.at(fraction, 0.35) for fraction in np.arange(0.06, 0.8, 0.08) if ship.dice.sample_bool(0.6)
    ]
    ship.add_parts(
        replicate_mesh(
            transform_mesh(concatenate_meshes([fuselage, wings_and_wheels, fin]), yaw_deg=-35), positions
        )
    )
