"""Parts of cruise ships and ferries: a fine hull with rows of ports, terraced decks and a wide bridge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Castle, Hull, Stern
from blender_scenes.fleet.livery import ACCENT_PALETTE, DARK_STEEL, sample_color
from blender_scenes.fleet.parts import deck_gear, masts
from blender_scenes.fleet.parts.houses import DeckPlan, add_roof_railing, add_slab, add_stories, wheelhouse
from blender_scenes.fleet.ship import Ship

HULL_PALETTE = {"#ececea": 9, "#17244a": 3, "#1c1d22": 1, "#1d4b98": 1.5, "#b3231f": 1}
FERRY_OWNER_SUFFIXES = ("Ferries", "Line", "Seaways", "Link", "Express")
DECK_PALETTE = {"#3d6a52": 2, "#3a5f8c": 3, "#9c7b55": 2, "#777b7e": 1}


def sample_passenger_hull(
    ship: Ship, beam_m: float, freeboard_m: float, rake: float, garage_m: float = 0
) -> Hull:
    """Sample the hull of a passenger ship. `garage_m` raises the sides everywhere but on the foredeck."""
    rng = ship.dice
    length_m = ship.length_m
    return Hull(
        length_m,
        beam_m=beam_m,
        freeboard_m=freeboard_m,
        draught_m=1 + 0.025 * length_m,
        boot_m=rng.uniform(0.3, 1),
        bow=Bow(entrance=rng.uniform(0.15, 0.2), flare=0.14, sharpness=rng.uniform(0.58, 0.75), rake=rake),
        stern=Stern(run=0.1, transom=rng.uniform(0.82, 0.97), tuck=0.95, rake=rng.uniform(-0.25, 0.1)),
        sheer_m=rng.uniform(0, 0.8),
        poop=Castle(0.86 * length_m, garage_m, sweep=rng.uniform(1, 2)),
        bulwark_fraction=0.2,
        has_bulb=True,
    )


def add_stripes(ship: Ship, z_m: float) -> None:
    """Paint one to three stripes: level ones below `z_m`, or curves that rise toward the stern."""
    rng = ship.dice
    hull = ship.hull
    color_sequence = [ship.livery.accent, sample_color(rng, ACCENT_PALETTE), ship.livery.accent]
    colors = color_sequence[: rng.randint(1, 3)]
    width_m = rng.uniform(0.03, 0.07) * hull.freeboard_m
    if rng.sample_bool(0.7):
        for index, color in enumerate(colors):
            ship.topsides.draw_band(z_m - (1.5 * index + 1) * width_m, z_m - 1.5 * index * width_m, color)
        return
    curve_fractions = np.linspace(0, 1, 12)
    for index, color in enumerate(colors):
        x_m = hull.length_m * (0.42 + 0.04 * index - 0.3 * curve_fractions)
        edge_m = hull.boot_m + curve_fractions**2 * hull.rail[:, 2].max()
        ship.topsides.draw_polygon(
            np.append(x_m, (x_m - 0.035 * hull.length_m)[::-1]), np.append(edge_m, edge_m[::-1]), color
        )


def add_port_rows(
    ship: Ship, heights_m: Sequence[float], start_fraction: float = 0.08, end_fraction: float = 0.84
) -> None:
    """Paint a row of cabin windows at each height, with gaps for stairwells. Later rows are larger."""
    x_m = np.arange(start_fraction * ship.length_m, end_fraction * ship.length_m, 2.7)
    for row_index, z_m in enumerate(heights_m):
        is_cabin = (ship.dice.array_rng.random(len(x_m)) > 0.18).repeat(3)[: len(x_m)]
        size_m = min(0.6 + 0.3 * row_index, 1.3)
        ship.topsides.draw_ports(x_m[is_cabin], z_m, (1.1 * size_m, size_m))


def add_mooring_decks(ship: Ship, z_m: float) -> None:
    """Add openings for mooring lines at height `z_m`, anchors, winches and a foremast."""
    length_fractions = np.array([0.025, 0.045, 0.065, 0.905, 0.92])
    ship.topsides.draw_ports(
        length_fractions * ship.length_m, z_m, (0.012 * ship.length_m, 1.3), 0.5 * DARK_STEEL
    )
    deck_gear.add_anchors(ship)
    if not ship.hull.poop.is_ramped:
        deck_gear.add_winches(ship, 0.945 * ship.length_m, 0.06 * ship.hull.beam_m)
    masts.add_pole_masts(
        ship, ship.compute_deck_points(0.97 * ship.length_m), 4 + ship.length_m / 50, ship.livery.house
    )


def add_terraces(
    ship: Ship, floor: DeckPlan, facades: Sequence[str], aft_step_m: float, rake: float, height_m: float = 2.8
) -> DeckPlan:
    """Add one story per facade, each `aft_step_m` shorter at its aft end, and return the next floor."""
    for facade in facades:
        roof = add_stories(ship, floor, facade, height_m, rake=rake, roof_color=ship.livery.deck)
        if aft_step_m > 1:
            add_roof_railing(ship, replace(roof, fore_m=roof.aft_m + aft_step_m + roof.tail_m + 2, nose_m=0))
        floor = roof.inset_edges(aft_m=aft_step_m)
    return floor


def add_wide_bridge(ship: Ship, deck: DeckPlan) -> DeckPlan:
    """Add a bridge across the front of `deck`, with wings that overhang the sides, and return its roof."""
    depth_m = deck.nose_m + 4
    floor = replace(
        deck, aft_m=deck.fore_m - depth_m, half_width_m=0.54 * ship.hull.beam_m, can_overhang=True
    )
    return wheelhouse(ship, add_slab(ship, floor.inset_edges(fore_m=-0.5), 0.2), 2.7, rake=-0.25)


def add_mast_and_radomes(ship: Ship, deck: DeckPlan) -> None:
    """Add a radar mast, two radomes and antennas on `deck`."""
    rng = ship.dice
    style = rng.sample_weighted({"pylon": 3, "tripod": 1, "lattice": 1})
    masts.radar_mast(ship, deck.at(0.7), rng.about(4 + ship.length_m / 24), style=style)
    base_points = [deck.at(0.25, 0.55), deck.at(0.25, -0.55)]
    masts.add_radomes(ship, base_points, rng.about(0.3 + ship.length_m / 170, 0.3))
    masts.add_antennas(ship, deck, 3 + ship.length_m / 60)
