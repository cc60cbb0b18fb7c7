"""Motor yachts, from sports cruisers and flybridge boats to superyachts of four decks."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Castle, Hull, Stern
from blender_scenes.fleet.lettering import generate_ship_name
from blender_scenes.fleet.livery import (
    GLASS,
    PLEASURE_BOTTOM_PALETTE,
    STEEL,
    TEAK,
    WHITE,
    choose_contrasting_color,
    choose_livery,
)
from blender_scenes.fleet.parts import deck_gear, masts
from blender_scenes.fleet.parts.houses import DeckPlan, add_roof_railing, add_slab, add_stories
from blender_scenes.fleet.parts.people import add_people
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_mirrored_pair, stack_xyz

_HULL_PALETTE = {"#efefed": 12, "#15203f": 3, "#1b1c20": 1, "#7d858c": 1.2, "#e3dbc4": 1}


def build(ship: Ship) -> None:
    """Add the hull and parts of a motor yacht to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    freeboard_m = rng.about(0.75 + 0.036 * length_m, 0.08)
    is_large = length_m > 28
    hull = Hull(
        length_m,
        beam_m=rng.about(2 + 0.15 * length_m, 0.05),
        freeboard_m=freeboard_m,
        draught_m=0.05 * length_m,
        boot_m=0.06 + length_m / 300,
        bow=Bow(
            entrance=0.38,
            flare=0.1,
            sharpness=0.72,
            rake=0.05 if is_large and rng.sample_bool(0.2) else rng.uniform(0.9, 1.4),
        ),
        stern=Stern(run=0.2, transom=0.9, tuck=0.98, rake=-rng.uniform(0.3, 1)),
        sheer_m=rng.uniform(0.01, 0.035) * length_m,
        slope=0.08,
        forecastle=Castle(rng.uniform(0.35, 0.6) * length_m, 0.016 * length_m, sweep=5, is_ramped=True),
        bulwark_m=0.55 if is_large else 0.1,
        bulwark_fraction=1,
    )
    deck_palette = {"#a98c66": 2, "#e2e2de": 0 if is_large else 3}
    ship.lay_down(
        hull, choose_livery(rng, _HULL_PALETTE, deck_palette, bottoms=PLEASURE_BOTTOM_PALETTE, max_wear=0.06)
    )
    _add_hull_windows(ship)
    deck_gear.add_guard_rails(ship, start_fraction=0.35, color=STEEL, height_m=0.35 if is_large else 0.6)
    ship.add_parts(
        build_boxes(
            (0.02 * length_m, 0, 0.15),
            (0.08 * length_m, 0.78 * hull.beam_m, 0.3),
            TEAK if is_large else WHITE,
        )
    )
    masts.add_ensign(ship, ship.compute_deck_points(hull.deck_edge[0, 0] + 0.3), 1 + length_m / 25)
    if rng.sample_bool(0.25):
        deck_gear.add_fenders(ship, (0.2, 0.35, 0.5, 0.62), 0.55 * freeboard_m, rng.choice((WHITE, GLASS)))
    deck_count = 1 + sum(length_m > threshold_m for threshold_m in (rng.uniform(27, 36), 55, 85))
    top = _add_decks(ship, deck_count=deck_count)
    if length_m > 22 or rng.sample_bool(0.65):
        top = _add_flybridge(ship, top)
    masts.radar_mast(ship, top.at(0.4), rng.about(0.6 + length_m / 14), style="pylon")
    masts.add_radomes(ship, [top.at(0.25, 0.6), top.at(0.25, -0.6)], 0.1 + length_m / 85)
    masts.add_antennas(ship, top, 1.5 + length_m / 15, antenna_count=2)


def _add_hull_windows(ship: Ship) -> None:
    """Paint portholes or long slanted windows, a stripe, and the name on the transom."""
    rng = ship.dice
    hull = ship.hull
    length_m = ship.length_m
    z_m = 0.62 * hull.freeboard_m
    height_m = 0.2 * hull.freeboard_m
    trim_color = choose_contrasting_color(ship.livery.hull, ship.livery.accent)
    if rng.sample_bool(0.5):
        ship.topsides.draw_ports(
            np.linspace(0.25, 0.8, 4 + int(length_m / 6)) * length_m, z_m, (1.8 * height_m, 0.8 * height_m)
        )
    else:
        for start_fraction, end_fraction in ((0.28, rng.uniform(0.45, 0.55)), (0.6, rng.uniform(0.72, 0.82))):
            x_m = (
                np.array([start_fraction, end_fraction - 0.02, end_fraction, start_fraction + 0.02])
                * length_m
            )
            ship.topsides.draw_polygon(x_m, z_m + height_m * np.array([-0.6, -0.3, 0.7, 0.7]), GLASS)
    ship.topsides.draw_band(1.5 * hull.boot_m, 2 * hull.boot_m, trim_color)
    ship.topsides.write_on_transom(generate_ship_name(rng), 0.75 * hull.freeboard_m, height_m, trim_color)


def _add_decks(ship: Ship, deck_count: int) -> DeckPlan:
    """Add raked saloons, each with a roof that extends aft over an open deck, and return the top roof."""
    rng = ship.dice
    hull = ship.hull
    length_m = ship.length_m
    height_m = min(0.75 + length_m / 26, 2.4)
    rake = rng.uniform(1.2, 2.4) if deck_count == 1 else rng.uniform(0.5, 1.5)
    facade = rng.choice(("ribbon", "ribbon", "saloon"))
    lean = rng.choice((-0.8, 0.8))
    fore_m = rng.uniform(0.74, 0.82) * length_m
    deck = DeckPlan(
        0.21 * length_m, fore_m, 0.42 * hull.beam_m, hull.freeboard_m, rng.uniform(0.08, 0.16) * length_m
    )
    floor = add_stories(ship, deck, "plain", 0.012 * length_m, rake=rake)
    for _ in range(deck_count):
        roof = add_stories(ship, floor, facade, height_m, rake=rake, tumblehome=0.08, bay_m=0.9 * height_m)
        overhang_m = rng.uniform(0.07, 0.1) * length_m
        shelter = replace(roof.inset_edges(-overhang_m, -0.3, -0.05 * hull.beam_m), tail_m=0.02 * length_m)
        top = add_slab(ship, shelter, (0.26 if length_m > 28 else 0.12) * height_m)
        rise_m = roof.z_m - deck.z_m
        base_point = (floor.aft_m - 0.4 * lean * rise_m, roof.half_width_m + 0.025 * hull.beam_m, deck.z_m)
        ship.add_parts(
            build_mirrored_pair(
                build_boxes(base_point, (0.04 * length_m, 0.1, rise_m), ship.livery.house, lean=0.8 * lean)
            )
        )
        if length_m > 22:
            add_roof_railing(ship, replace(top.select_section(0, 0.35), nose_m=0), 0.6)
        insets_m = rng.uniform(0.04, 0.07) * length_m, rng.uniform(0.02, 0.06) * length_m
        deck = floor = replace(roof.inset_edges(*insets_m, 0.025 * hull.beam_m), z_m=top.z_m)
    return top


def _add_flybridge(ship: Ship, deck: DeckPlan) -> DeckPlan:
    """Add an open helm with a tinted windshield under a hardtop or an arch, and return the top of that."""
    rng = ship.dice
    house_color = ship.livery.house
    coaming = add_stories(ship, deck.select_section(0.25, 0.92, 0.85), "plain", 0.4, rake=1.5, aft_rake=1.5)
    add_stories(
        ship,
        coaming.select_section(0.6, 0.98, 0.95),
        "plain",
        0.28,
        rake=1.5,
        aft_rake=2,
        color=GLASS,
        roof_color=house_color,
    )
    seats = [coaming.at(0.5, 0.4), coaming.at(0.45, -0.4)]
    add_people(ship, seats[: rng.randint(0, 2)], "sitting")
    has_hardtop = rng.sample_bool(0.6)
    clearance_m = 1.5 if has_hardtop else 1
    top = replace(
        coaming.select_section(0.08, 0.7 if has_hardtop else 0.3, 0.95),
        z_m=coaming.z_m + clearance_m,
        nose_m=0.8,
    )
    legs = build_boxes(
        stack_xyz(top.compute_x(0.3) + 0.6 * clearance_m, 0.92 * top.half_width_m, coaming.z_m),
        (0.05 * ship.length_m, 0.14, clearance_m),
        house_color,
        taper=(0.6, 1),
        lean=-0.6,
    )
    ship.add_parts(build_mirrored_pair(legs))
    return add_slab(ship, top, 0.1 + ship.length_m / 250)
