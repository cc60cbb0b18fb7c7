"""Patrol ships, frigates and destroyers. Stealthy ones have plain walls that lean in from the hull."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Castle, Hull, Stern
from blender_scenes.fleet.livery import DARK_STEEL
from blender_scenes.fleet.parts import boats, deck_gear, masts, weapons
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import DeckPlan, add_roof_railing, add_stories, foundation
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes


def sample_hull(ship: Ship) -> Hull:
    """Sample the hull of a patrol ship, frigate or destroyer."""
    rng = ship.dice
    length_m = ship.length_m
    return Hull(
        length_m,
        beam_m=rng.about(3.5 + 0.092 * length_m, 0.06),
        freeboard_m=rng.about(1.3 + 0.028 * length_m, 0.1),
        draught_m=0.035 * length_m,
        boot_m=rng.uniform(0.3, 0.8),
        bow=Bow(entrance=0.34, flare=0.1, sharpness=0.85, rake=rng.uniform(0.8, 1.25)),
        stern=Stern(run=0.25, transom=0.82, tuck=0.95, rake=rng.uniform(-0.1, 0.3)),
        sheer_m=rng.about(0.018 * length_m, 0.3),
        slope=0.1,
        forecastle=Castle(0.82 * length_m, 2.2) if length_m > 80 and rng.sample_bool(0.3) else Castle(),
        bulwark_m=0.8,
    )


def add_fittings(ship: Ship) -> None:
    """Add the superstructure, weapons, masts, funnels and boats."""
    rng = ship.dice
    length_m = ship.length_m
    is_stealthy = rng.sample_bool(0.5)
    deck_gear.add_guard_rails(ship, end_fraction=0.95)
    masts.add_ensign(ship, ship.compute_deck_points(ship.hull.deck_edge[0, 0] + 1), 3)
    weapons.add_gun(ship, ship.compute_deck_points(0.83 * length_m), 1.6 + length_m / 45)

    aft_m = rng.uniform(0.19, 0.27) * length_m
    fore_m = rng.uniform(0.68, 0.72) * length_m
    half_width_m = (0.5 if is_stealthy else 0.36) * ship.hull.beam_m
    floor = foundation(ship, aft_m, fore_m, half_width_m, nose_m=0.02 * length_m)
    deck = _add_deckhouse(ship, floor, "plain" if is_stealthy else "doors", is_stealthy)
    if length_m > 90:
        _add_hangar(ship, deck, is_stealthy)
        _add_missiles(ship, deck)
        story_count = 2 if length_m > 130 else 1
        bridge_deck = _add_deckhouse(
            ship, deck.select_section(0.58, 0.93, 0.97), "doors", is_stealthy, story_count
        )
    else:
        weapons.add_gun(ship, ship.compute_deck_points(0.12 * length_m), 1.6, yaw_deg=180)
        bridge_deck = deck.select_section(0.58, 0.97, 0.97)
    _add_bridge_and_mast(ship, bridge_deck, is_stealthy)
    _add_funnels_and_boats(ship, deck)
    if not is_stealthy:
        add_roof_railing(ship, deck)


def _add_deckhouse(
    ship: Ship, floor: DeckPlan, facade: str, is_stealthy: bool, story_count: int = 1
) -> DeckPlan:
    tumblehome, rake = (0.16, 0.4) if is_stealthy else (0, 0.05)
    roof = add_stories(
        ship,
        floor,
        facade,
        2.5,
        story_count=story_count,
        rake=rake,
        aft_rake=tumblehome,
        tumblehome=tumblehome,
        roof_color=ship.livery.deck,
    )
    clutter_colors = [ship.livery.house, ship.livery.house, DARK_STEEL]
    deck_gear.add_clutter(ship, roof, int(roof.length_m / 2), 0.8 + ship.length_m / 130, clutter_colors)
    return roof


def _add_hangar(ship: Ship, deck: DeckPlan, is_stealthy: bool) -> None:
    roof = _add_deckhouse(ship, replace(deck.select_section(0, 0.25, 0.97), nose_m=0), "doors", is_stealthy)
    door = build_boxes(deck.at(0) - (0, 0, 2.5), (1.2, 0.9 * deck.half_width_m, 4.2), 0.6 * ship.livery.house)
    ship.add_parts(door)
    weapons.add_close_in_guns(ship, [roof.at(0.2), deck.at(0.965)])
    weapons.add_sensor_mast(ship, roof.at(0.8), ship.dice.uniform(0.05, 0.1) * ship.length_m, is_stealthy)


def _add_missiles(ship: Ship, deck: DeckPlan) -> None:
    weapons.add_missile_cells(ship, ship.compute_deck_points(0.765 * ship.length_m), 0.35 * ship.hull.beam_m)
    weapons.add_missile_tubes(ship, deck.at(0.545))


def _add_bridge_and_mast(ship: Ship, deck: DeckPlan, is_stealthy: bool) -> None:
    roof = _add_deckhouse(ship, deck.select_section(0.35, 1, 0.92), "bridge", is_stealthy)
    if not is_stealthy:
        add_roof_railing(ship, roof)
    weapons.add_sensor_mast(ship, deck.at(0.24), ship.dice.about(3 + 0.135 * ship.length_m), is_stealthy)
    base_points = [roof.at(0.6), roof.at(0.25, 0.65), roof.at(0.25, -0.65)]
    masts.add_radomes(ship, base_points, 0.3 + ship.length_m / 200, 1.2 * ship.livery.house)


def _add_funnels_and_boats(ship: Ship, deck: DeckPlan) -> None:
    rng = ship.dice
    length_m = ship.length_m
    color = ship.livery.house
    size_m = (rng.about(0.06 * length_m), 0.35 * ship.hull.beam_m, rng.about(1 + length_m / 22))
    fractions = (0.31, 0.46) if length_m > 125 and rng.sample_bool(0.6) else (0.4,)
    add_funnels(
        ship,
        np.array([deck.at(fraction) for fraction in fractions]),
        size_m,
        rake=0.12,
        taper=0.68,
        color=color,
    )
    masts.add_antennas(ship, deck, 5 + length_m / 20, antenna_count=6)
    boats.add_life_rafts(ship, [deck.at(fraction, 0.9) for fraction in (0.25, 0.31, 0.5)])
    boats.add_lifeboats(ship, deck.at(0.4, 0.8), 3 + length_m / 40, top_color=color, bottom_color=DARK_STEEL)
