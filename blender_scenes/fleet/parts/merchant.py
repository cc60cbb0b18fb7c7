"""Parts of all cargo ships: a full hull with a forecastle, and an accommodation tower with a bridge."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Castle, Hull, Stern
from blender_scenes.fleet.livery import BLACK, WHITE
from blender_scenes.fleet.parts import boats, deck_gear, markings, masts
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import (
    STORY_HEIGHT_M,
    DeckPlan,
    add_roof_railing,
    add_slab,
    add_stories,
    foundation,
    wheelhouse,
)
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_mirrored_pair, build_struts, build_tube, stack_xyz


def sample_merchant_hull(
    ship: Ship, beam_m: float, laden_freeboard_m: float, load_fraction: float, fullness: float
) -> Hull:
    """Sample the hull of a cargo ship.

    Args:
        ship: Supplies the length and the random number generator.
        beam_m: Maximum width.
        laden_freeboard_m: Freeboard at full load.
        load_fraction: 0 in ballast, 1 at full load.
        fullness: 0 for the fine lines of a fast ship, 1 for blunt ones.
    """
    rng = ship.dice
    length_m = ship.length_m
    laden_draught_m = min(0.058 * length_m, 5 + 0.035 * length_m)
    draught_reduction_m = 0.5 * laden_draught_m * (1 - load_fraction)
    has_upright_stem = rng.sample_bool(0.15)
    has_forecastle = length_m < 230 or rng.sample_bool(0.6)
    return Hull(
        length_m,
        beam_m=beam_m,
        freeboard_m=laden_freeboard_m + draught_reduction_m,
        draught_m=laden_draught_m - draught_reduction_m,
        boot_m=draught_reduction_m + rng.uniform(0.2, 0.8),
        bow=Bow(
            entrance=0.17 - 0.06 * fullness,
            flare=0.13 - 0.1 * fullness,
            sharpness=0.68 - 0.16 * fullness,
            rake=0.04 if has_upright_stem else rng.about(0.7 - 0.35 * fullness, 0.25),
        ),
        stern=Stern(
            run=0.16,
            transom=rng.about(0.88 - 0.25 * fullness, 0.1),
            tuck=0.25 + 0.4 * load_fraction,
            rake=rng.uniform(0.2, 0.6),
        ),
        sheer_m=rng.uniform(0.2, 1.2),
        forecastle=Castle(rng.uniform(0.07, 0.09) * length_m, rng.uniform(2, 3) * has_forecastle),
        poop=Castle(0.17 * length_m, 2.5) if length_m < 170 and rng.sample_bool(0.6) else Castle(),
        bulwark_m=1.3,
        has_bulb=not has_upright_stem,
    )


def sample_load_fraction(ship: Ship) -> float:
    """Sample a load fraction from a U-shaped distribution: most ships sail either full or empty."""
    return ship.dice.betavariate(0.7, 0.55)


def add_merchant_fittings(ship: Ship, suffixes: tuple[str, ...], owner_name_probability: float) -> None:
    """Add hull markings, railings, mooring gear, a foremast and an ensign.

    Args:
        ship: The ship to modify.
        suffixes: Possible last words of the owner's name.
        owner_name_probability: Probability that the owner's name is painted on the hull.
    """
    rng = ship.dice
    hull = ship.hull
    length_m = ship.length_m
    if rng.sample_bool(0.25):
        ship.topsides.draw_band(
            hull.freeboard_m + rng.uniform(0.3, 2), hull.freeboard_m + 9, ship.livery.house
        )
    if rng.sample_bool(0.2):
        ship.topsides.draw_band(hull.boot_m, hull.boot_m + 0.3, rng.choice((WHITE, BLACK)))
    if rng.sample_bool(owner_name_probability):
        markings.add_owner_name(ship, suffixes, hull.boot_m, hull.freeboard_m)
    markings.add_ship_name(ship)
    deck_gear.add_anchors(ship)
    deck_gear.add_guard_rails(
        ship, end_fraction=0.92, color=rng.choice((ship.livery.house, ship.livery.deck))
    )
    deck_gear.add_winches(ship, length_m * np.array([0.025, 0.94, 0.96]), 0.07 * hull.beam_m)
    masts.add_pole_masts(
        ship, ship.compute_deck_points(0.965 * length_m), rng.about(6 + length_m / 28), ship.livery.gear
    )
    masts.add_ensign(ship, ship.compute_deck_points(hull.deck_edge[0, 0] + 2), 3.5)


def add_aft_island(ship: Ship, story_count: int) -> float:
    """Add an island at the stern, and return the x at which the cargo deck starts."""
    rng = ship.dice
    aft_m = 3 + rng.about(0.028 * ship.length_m)
    if rng.sample_bool(0.6):
        boat_length_m = min(3 + ship.length_m / 35, 8)
        boats.add_free_fall_lifeboat(
            ship, max(aft_m - 3, 4), rng.choice((0, 0.15)) * ship.hull.beam_m, boat_length_m
        )
    return add_island(ship, aft_m, story_count)


def add_island(ship: Ship, aft_m: float, story_count: int) -> float:
    """Add the funnel, cabins and bridge forward of `aft_m`, and return the x where the free deck starts."""
    rng = ship.dice
    length_m = ship.length_m
    funnel_length_m = rng.about(3 + 0.03 * length_m)
    cabins_length_m = rng.about(5 + 0.036 * length_m, 0.25)
    floor = foundation(
        ship, aft_m, aft_m + funnel_length_m + cabins_length_m, rng.uniform(0.38, 0.48) * ship.hull.beam_m
    )
    wide_story_count = 2 if story_count > 4 else 1
    boat_deck = add_stories(
        ship, floor, "portholes", story_count=wide_story_count, roof_color=ship.livery.deck
    )
    add_roof_railing(ship, boat_deck)
    roof = add_accommodation_tower(
        ship, boat_deck.inset_edges(aft_m=funnel_length_m), max(story_count - wide_story_count, 1)
    )
    add_engine_casing(
        ship, boat_deck.inset_edges(aft_m=0.5, fore_m=cabins_length_m + 0.8), roof.z_m + rng.uniform(-2, 2)
    )
    return floor.fore_m + 2


def add_accommodation_tower(ship: Ship, deck: DeckPlan, story_count: int) -> DeckPlan:
    """Add cabins, stairs, lifeboats and a bridge with full-width wings, and return the bridge's roof."""
    rng = ship.dice
    house_color = ship.livery.house
    boat_length_m = min(8, 0.65 * deck.length_m)
    floor = deck.inset_edges(0, 0.05, max(0.4 * boat_length_m, rng.uniform(0.15, 0.35) * deck.half_width_m))
    top = add_stories(ship, floor, "cabins", story_count=story_count)
    _add_external_stairs(ship, floor, story_count)
    boat_y_m = min(floor.half_width_m + 0.22 * boat_length_m, ship.hull.beam_m / 2 - 0.2 * boat_length_m)
    boats.add_lifeboats(ship, (deck.compute_x(0.55), boat_y_m, deck.z_m), boat_length_m * rng.uniform(0.7, 1))

    half_beam_m = ship.hull.beam_m / 2
    wings = replace(
        top, aft_m=top.fore_m - 4, fore_m=top.fore_m + 0.1, half_width_m=half_beam_m, can_overhang=True
    )
    add_slab(ship, replace(wings, z_m=top.z_m - 0.2), 1.3)
    drop_m = min(0.9 * (half_beam_m - top.half_width_m), story_count * STORY_HEIGHT_M)
    brace = stack_xyz(
        wings.compute_x(0.5), (top.half_width_m, half_beam_m - 0.8), (top.z_m - drop_m, top.z_m)
    )
    ship.add_parts(build_mirrored_pair(build_struts(brace[0], brace[1], 0.2 + half_beam_m / 60, house_color)))
    is_enclosed = rng.sample_bool(0.25)
    bridge = replace(top.select_section(0.3, 1, 0.8), fore_m=top.fore_m + 0.3, can_overhang=True)
    roof = wheelhouse(ship, replace(bridge, half_width_m=half_beam_m + 0.1) if is_enclosed else bridge)
    add_roof_railing(ship, roof)
    deck_gear.add_clutter(ship, roof, 5, 1.2)
    mast_color = rng.choice((house_color, house_color, ship.livery.gear))
    masts.radar_mast(ship, roof.at(0.5), rng.about(4.5 + ship.length_m / 36), mast_color)
    masts.add_radomes(ship, [roof.at(0.3, 0.55), roof.at(0.4, -0.7)], rng.uniform(0.4, 0.9))
    masts.add_antennas(ship, roof, 6)
    return roof


def add_engine_casing(ship: Ship, deck: DeckPlan, top_m: float) -> None:
    """Add the engine casing, with vents and stores around it and a funnel that ends near z = `top_m`."""
    rng = ship.dice
    floor = deck.select_section(0.05, 1, rng.uniform(0.35, 0.55))
    story_count = max(round(rng.uniform(0.3, 0.55) * (top_m - deck.z_m) / STORY_HEIGHT_M), 1)
    roof = add_stories(ship, floor, "louvres", story_count=story_count)
    size_m = (0.8 * roof.length_m, min(1.4 * roof.half_width_m, 8), max(top_m - roof.z_m, 4))
    add_funnels(ship, roof.at(0.5), size_m, rake=rng.uniform(0, 0.12))
    deck_gear.add_clutter(ship, deck, 10, 2.2)


def _add_external_stairs(ship: Ship, floor: DeckPlan, story_count: int) -> None:
    """Add a landing at each deck on both sides, and alternating flights of stairs between them."""
    levels_m = floor.z_m + STORY_HEIGHT_M * np.arange(story_count + 1)
    y_m = floor.half_width_m + 0.6
    x_m = floor.aft_m + 0.3
    length_m = ship.dice.choice((0.45, 0.95)) * floor.length_m
    first_landing_index = 2 if story_count > 1 else 1
    decks_m = levels_m[first_landing_index:] - 0.17
    landings = build_boxes(
        stack_xyz(x_m + length_m / 2, y_m, decks_m), (length_m, 1.3, 0.15), ship.livery.house
    )
    flights = build_tube(
        stack_xyz(x_m + 2.6 * (np.arange(story_count + 1) % 2), y_m, levels_m), 0.22, 0.45 * ship.livery.house
    )
    ship.add_parts(build_mirrored_pair(landings), build_mirrored_pair(flights))
