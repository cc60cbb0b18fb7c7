"""Tugs: fendered harbor tugs with a tall wheelhouse, and offshore tugs with a long working deck."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Castle, Hull, Stern
from blender_scenes.fleet.livery import BLACK, DARK_STEEL, RED, WHITE_PALETTE, choose_livery
from blender_scenes.fleet.parts import boats, deck_gear, markings, masts
from blender_scenes.fleet.parts.cranes import add_deck_cranes
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import DeckPlan, add_roof_railing, add_stories, foundation, wheelhouse
from blender_scenes.fleet.parts.people import add_people
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_mirrored_pair, build_struts, build_tube, stack_xyz

_HULL_PALETTE = {"#1d1e21": 8, "#b32a1f": 4, "#1c3f7e": 3, "#1d5a3e": 1, "#d4611c": 1.5}
_HOUSE_PALETTE = {**WHITE_PALETTE, "#dcc48c": 1.2, "#b8382a": 0.7, "#dfb62e": 0.7}


def build(ship: Ship) -> None:
    """Add the hull and parts of a tug to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    is_offshore = length_m > 44
    is_classic = not is_offshore and rng.sample_bool(0.35)
    hull = _sample_hull(ship, is_offshore, is_classic)
    ship.lay_down(hull, choose_livery(rng, _HULL_PALETTE, houses=_HOUSE_PALETTE, max_wear=0.8))
    if rng.sample_bool(0.3):
        ship.topsides.draw_band(hull.freeboard_m + hull.forecastle.rise_m + 0.3, 12, ship.livery.house)
    markings.add_ship_name(ship, hull.freeboard_m + 0.4, length_fraction=0.74)
    _add_fendering(ship, is_offshore)
    boat_deck = _add_deckhouse(ship, is_offshore)
    _add_wheelhouse_and_mast(ship, boat_deck)
    _add_exhausts(ship, boat_deck, is_classic)
    _add_towing_gear(ship, boat_deck, is_offshore)
    add_people(
        ship, ship.compute_deck_points(length_m * rng.array_rng.uniform(0.1, 0.2, rng.randint(0, 2)), 1)
    )


def _sample_hull(ship: Ship, is_offshore: bool, is_classic: bool) -> Hull:
    rng = ship.dice
    length_m = ship.length_m
    beam_fraction = 0.25 if is_offshore else 0.28 if is_classic else 0.35
    return Hull(
        length_m,
        beam_m=rng.about(beam_fraction * length_m, 0.06),
        freeboard_m=0.4 + length_m / 45,
        draught_m=0.11 * length_m,
        boot_m=rng.uniform(0.05, 0.35),
        bow=Bow(entrance=0.28, flare=0.08, sharpness=0.7 if is_classic else 0.5, rake=rng.uniform(0.25, 0.7)),
        stern=Stern(run=0.1, transom=0.85, tuck=0.9, rake=0.3)
        if is_offshore
        else Stern(run=0.2, transom=rng.choice((0, 0.45)), tuck=0.7, rake=0.7),
        sheer_m=rng.about(0.015 if is_offshore else 0.055) * length_m,
        slope=0.05,
        forecastle=Castle(0.43 * length_m, rng.uniform(2.6, 4.5)) if is_offshore else Castle(),
        bulwark_m=0.55 + length_m / 90,
        bulwark_fraction=1,
    )


def _add_deckhouse(ship: Ship, is_offshore: bool) -> DeckPlan:
    """Add the deckhouse, and return its roof, which is the boat deck."""
    rng = ship.dice
    length_m = ship.length_m
    aft_fraction, fore_fraction = (
        (0.58, 0.88) if is_offshore else (rng.uniform(0.33, 0.42), rng.uniform(0.72, 0.77))
    )
    half_width_m = (0.44 if is_offshore else 0.3) * ship.hull.beam_m
    floor = foundation(
        ship, aft_fraction * length_m, fore_fraction * length_m, half_width_m, nose_m=0.05 * length_m
    )
    height_m = min(2.5, 1 + length_m / 20)
    story_count = 2 if length_m > 52 else 1
    deck = add_stories(
        ship, floor, "portholes", height_m, story_count=story_count, rake=0.15, roof_color=ship.livery.deck
    )
    add_roof_railing(ship, deck, 0.9)
    deck_gear.add_clutter(ship, deck, 8, 0.9)
    deck_gear.add_lifebuoys(ship, deck.at(0.55, 1.02) + stack_xyz(0, 0, 0.5))
    boats.add_life_rafts(ship, deck.at(0.48, 0.85))
    if is_offshore:
        boats.add_lifeboats(ship, deck.at(0.33, 0.85), 3.5)
    return deck


def _add_wheelhouse_and_mast(ship: Ship, deck: DeckPlan) -> None:
    rng = ship.dice
    length_m = ship.length_m
    corner_m = 0.025 * length_m
    floor = replace(deck.select_section(0.42, 0.92, 0.68), nose_m=corner_m, tail_m=corner_m)
    trunk_height_m = rng.uniform(0.02, 0.06) * min(length_m, 40) if length_m > 22 else 0.3
    trunk = add_stories(ship, floor, "doors" if trunk_height_m > 1.6 else "plain", trunk_height_m)
    roof = wheelhouse(ship, trunk, 2.4, rake=rng.uniform(-0.2, 0.1))
    color = rng.choice((ship.livery.house, BLACK, ship.livery.gear))
    masts.radar_mast(ship, roof.at(0.35), rng.about(2.5 + length_m / 7), color)
    masts.add_antennas(ship, roof, 3.5)
    fire_monitor = roof.at(0.75, 0.55) + stack_xyz((0, 0, 0.8), 0, (0, 0.7, 1))
    ship.add_parts(build_mirrored_pair(build_tube(fire_monitor, 0.11, RED)))
    if length_m > 26:
        add_roof_railing(ship, roof, 0.8)


def _add_exhausts(ship: Ship, deck: DeckPlan, is_classic: bool) -> None:
    """Add one wide funnel if `is_classic`, otherwise a narrow one on each side, clear of the view aft."""
    length_m = ship.length_m
    height_m = ship.dice.about(1 + ship.length_m / 10)
    if is_classic:
        add_funnels(ship, deck.at(0.2), (0.1 * length_m, 0.07 * length_m, height_m), rake=0.12)
    else:
        base_points = np.array([deck.at(0.16, 0.68), deck.at(0.16, -0.68)])
        add_funnels(
            ship, base_points, (0.06 * length_m, 0.032 * length_m, height_m), ship.dice.uniform(0, 0.25), 0.7
        )


def _add_towing_gear(ship: Ship, house: DeckPlan, is_offshore: bool) -> None:
    """Add the winch aft of the deckhouse, and the arch or crash rails that guide the towline."""
    hull = ship.hull
    size_m = 0.17 * ship.hull.beam_m
    deck = DeckPlan(
        0.08 * hull.length_m, house.aft_m - 0.08 * hull.length_m, 0.4 * hull.beam_m, hull.freeboard_m
    )
    drum = ship.compute_deck_points(deck.fore_m, 0.7 * size_m * np.array([-1, 1]), 0.55 * size_m)
    ship.add_parts(
        build_struts(drum[0], drum[1], 0.42 * size_m, DARK_STEEL, side_count=8),
        build_struts(
            drum, drum * (1, 1.15, 1), 0.62 * size_m, ship.livery.accent, side_count=10, capped=True
        ),
    )
    deck_gear.add_winches(ship, 0.86 * hull.length_m + (3 if is_offshore else 0), 0.9 * size_m)
    deck_gear.add_clutter(ship, deck, 7, size_m)
    if is_offshore:
        x_m = np.linspace(0.04, 0.52, 9) * hull.length_m
        tops = ship.compute_deck_points(x_m, 0.4 * hull.beam_m, 2.3)
        ship.add_parts(build_mirrored_pair(build_tube(tops, 0.25, ship.livery.hull)))
        ship.add_parts(
            build_mirrored_pair(
                build_boxes(
                    ship.compute_deck_points(x_m, 0.4 * hull.beam_m), (0.5, 0.3, 2.3), ship.livery.hull
                )
            )
        )
        add_deck_cranes(ship, ship.compute_deck_points([0.5 * hull.length_m], 0.3 * hull.beam_m), 4, -9, 1.1)
    else:
        arch = ship.compute_deck_points(
            0.22 * hull.length_m, size_m * np.array([-0.8, -0.5, 0.5, 0.8]), size_m * np.array([0, 1, 1, 0])
        )
        ship.add_parts(build_tube(arch, 0.1 * size_m, BLACK, side_count=6))


def _add_fendering(ship: Ship, is_offshore: bool) -> None:
    """Add a rubbing strake and tires, and anchors on an offshore tug or a bow fender on a harbor tug."""
    rng = ship.dice
    hull = ship.hull
    radius_m = 0.015 * ship.length_m
    deck_gear.rubbing_strake(ship, hull.bulwark_m, 0.16)
    length_fractions = np.linspace(0.14, 0.55 if is_offshore else 0.78, rng.randint(5, 11))
    deck_gear.add_tire_fenders(ship, length_fractions, rng.uniform(0.45, 0.6))
    if is_offshore:
        deck_gear.add_anchors(ship)
        return
    for below_m in (radius_m, 2.8 * radius_m):
        path = hull.compute_port_points(hull.rail[:, 2] - below_m)[hull.stations > 0.82 * hull.length_m]
        ship.add_parts(build_mirrored_pair(build_tube(path, radius_m, 1.4 * BLACK, side_count=6)))
