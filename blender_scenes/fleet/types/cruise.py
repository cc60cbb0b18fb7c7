"""Cruise ships: modern ones with balconies above a row of lifeboats, and older terraced liners."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Stern
from blender_scenes.fleet.livery import ACCENT_PALETTE, ORANGE, WHITE, YELLOW, choose_livery, sample_color
from blender_scenes.fleet.parts import boats, deck_gear, markings, masts, passenger
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import DeckPlan, add_roof_railing, add_slab, add_stories, foundation
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_tube, parse_color, stack_xyz


def build(ship: Ship) -> None:
    """Add the hull and parts of a cruise ship to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    is_modern = length_m > rng.uniform(140, 230)
    freeboard_m = rng.about(4.5 + length_m / 30, 0.08)
    hull = passenger.sample_passenger_hull(
        ship, rng.about(6 + 0.105 * length_m, 0.06), freeboard_m, rng.uniform(0.8, 1.25)
    )
    if not is_modern:
        hull = replace(
            hull, stern=Stern(run=0.16, transom=rng.choice((0, 0.6)), tuck=0.5, rake=0.5), sheer_m=1.5
        )
    ship.lay_down(
        hull,
        choose_livery(rng, {**passenger.HULL_PALETTE, "#ececea": 16}, passenger.DECK_PALETTE, max_wear=0.2),
    )
    if rng.sample_bool(0.6):
        passenger.add_stripes(ship, rng.choice((2.2, freeboard_m - 0.2)))
    passenger.add_port_rows(ship, np.arange(3.5, freeboard_m - 1.2, 2.8).tolist())
    passenger.add_mooring_decks(ship, 0.62 * freeboard_m)
    markings.add_ship_name(ship, freeboard_m - 0.6)
    deck_gear.add_guard_rails(ship, end_fraction=0.8)
    masts.add_ensign(ship, ship.compute_deck_points(1.5 + hull.deck_edge[0, 0]), 4)

    cabins_top = _add_balcony_block(ship) if is_modern else _add_liner_decks(ship)
    _add_sun_decks(ship, cabins_top, is_modern)


def _add_balcony_block(ship: Ship) -> DeckPlan:
    """Add cabin decks that overhang a lifeboat recess, and return their top."""
    rng = ship.dice
    length_m = ship.length_m
    half_beam_m = ship.hull.beam_m / 2
    rake = rng.uniform(0.6, 1.2)
    aft_m = ship.hull.deck_edge[0, 0] + rng.uniform(0.01, 0.03) * length_m
    floor = foundation(ship, aft_m, rng.uniform(0.89, 0.92) * length_m, half_beam_m, 0.05 * length_m, 4)
    forward_roof = add_stories(
        ship, replace(floor.select_section(0.8, 1), tail_m=0), "cabins", story_count=2, rake=rake
    )
    add_stories(ship, replace(floor.select_section(0, 0.12), nose_m=0), "saloon", story_count=2)
    recess = DeckPlan(floor.compute_x(0.12), floor.compute_x(0.8), half_beam_m - 3.8, floor.z_m)
    add_stories(ship, recess, "saloon", story_count=2, color=0.6 * ship.livery.house)
    x_m = np.arange(recess.aft_m + 7, recess.fore_m - 6, 13.5)
    keel_points = stack_xyz(
        x_m, np.minimum(half_beam_m, ship.hull.compute_deck_half_width(x_m)) - 1.4, floor.z_m + 0.1
    )
    boats.add_lifeboats(ship, keel_points, 10.5, rng.choice((ORANGE, ORANGE, YELLOW)), WHITE)

    floor = add_slab(ship, replace(floor, fore_m=forward_roof.fore_m, z_m=forward_roof.z_m), 0.3)
    story_count = round(rng.about(length_m / 55))
    facades = ["windows" if index < rng.randint(-1, 2) else "balconies" for index in range(story_count)]
    deck = passenger.add_terraces(ship, floor, facades[:-1], rng.choice((0, 2, 3.5)), rake)
    for length_fraction in rng.sample((0.28, 0.42, 0.55, 0.68), rng.randint(0, 3)):  # Stair towers.
        tower = replace(
            floor.select_section(length_fraction, length_fraction + 0.035, 1.02),
            nose_m=0,
            tail_m=0,
            can_overhang=True,
        )
        add_stories(ship, tower, rng.choice(("cabins", "glass")), story_count=story_count - 1)
    passenger.add_wide_bridge(ship, deck)
    return passenger.add_terraces(ship, deck.inset_edges(fore_m=2), facades[-1:], 0, rake)


def _add_liner_decks(ship: Ship) -> DeckPlan:
    """Add a promenade, aft terraces and a high boat deck, and return the top deck."""
    rng = ship.dice
    length_m = ship.length_m
    floor = foundation(ship, 0.07 * length_m, 0.83 * length_m, ship.hull.beam_m / 2, 0.04 * length_m, 5)
    facades = [rng.choice(("gallery", "windows")), "saloon"]
    if length_m > 160:
        facades.append("windows")
    boat_deck = passenger.add_terraces(ship, floor, facades, 0.03 * length_m, rng.uniform(0.3, 0.9))
    x_m = np.arange(boat_deck.compute_x(0.15), boat_deck.compute_x(0.75), 11)
    keel_points = stack_xyz(x_m, boat_deck.half_width_m - 1.5, boat_deck.z_m + 0.3)
    boats.add_lifeboats(ship, keel_points, 8.5, rng.choice((ORANGE, WHITE)), WHITE)
    deck = passenger.add_terraces(ship, boat_deck.inset_edges(0, 2, 3.4), ["cabins"], 0.02 * length_m, 0.5)
    passenger.add_wide_bridge(ship, deck)
    return deck.inset_edges(fore_m=2)


def _add_sun_decks(ship: Ship, deck: DeckPlan, is_modern: bool) -> None:
    """Add forward and aft lounges with a pool between them, the mast and the funnels."""
    rng = ship.dice
    length_m = ship.length_m
    if is_modern:
        lido = add_slab(ship, replace(deck.inset_edges(0, 4, -0.8), can_overhang=True), 0.4)
        deck = add_stories(
            ship, lido, rng.choice(("glass", "ribbon")), 3.2, rake=1, roof_color=ship.livery.deck
        )
    add_roof_railing(ship, deck)
    lounge_facades = ["ribbon", "saloon"] if is_modern else ["ribbon"]
    forward_roof = passenger.add_terraces(ship, deck.select_section(0.7, 0.96, 0.85), lounge_facades, 6, 1.5)
    passenger.add_mast_and_radomes(ship, forward_roof.select_section(0, 0.8))
    aft_roof = add_stories(
        ship, deck.select_section(rng.uniform(0.08, 0.2), 0.42, 0.7), "saloon", 3.2, rake=1, aft_rake=0.6
    )
    size_m = (rng.about(4 + 0.05 * length_m, 0.25), 0.3 * ship.hull.beam_m, rng.about(5 + length_m / 36))
    has_two_funnels = length_m > 240 and rng.sample_bool(0.25)
    base_points = [aft_roof.at(0.25), aft_roof.at(0.75)] if has_two_funnels else [aft_roof.at(0.55)]
    add_funnels(
        ship, np.array(base_points), size_m, rake=rng.uniform(0.15, 0.55), taper=rng.uniform(0.5, 0.8)
    )
    masts.add_radomes(ship, [deck.at(0.46, 0.6), deck.at(0.46, -0.6)], rng.about(length_m / 150))
    ship.add_parts(build_boxes(deck.at(0.56), (0.05 * length_m, 6, 0.5), parse_color("#4aa9cf")))
    deck_gear.add_clutter(ship, deck, 40, 3, [WHITE, WHITE, WHITE, ship.livery.accent])
    if length_m > 270 and rng.sample_bool(0.5):
        angles = np.linspace(0, 5 * np.pi, 22)
        slide = deck.at(0.64) + stack_xyz(6 * np.cos(angles), 6 * np.sin(angles), 0.6 * angles)
        ship.add_parts(
            build_tube(slide, 0.8, sample_color(rng, ACCENT_PALETTE), side_count=5),
            build_boxes(deck.at(0.64), (2, 2, 10), WHITE),
        )
        ship.add_parts(build_boxes(deck.at(0.64) + stack_xyz(-2.5, 0, 9), (8, 3, 0.5), WHITE))
