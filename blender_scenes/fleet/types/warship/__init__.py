"""Warships: patrol ships, faceted frigates, older destroyers with lattice masts, and carriers."""

from dataclasses import replace

from blender_scenes.fleet.lettering import generate_registration
from blender_scenes.fleet.livery import BLACK, RED, WHITE, choose_contrasting_color, choose_livery
from blender_scenes.fleet.parts import deck_gear, markings
from blender_scenes.fleet.ship import Ship
from blender_scenes.fleet.types.warship import carrier, escort

_HULL_PALETTE = {"#9aa1a6": 4, "#858d94": 3, "#aab3b5": 2, "#6f7880": 1.5, "#93a3a8": 1}
_DECK_PALETTE = {"#55595e": 3, "#45504f": 1}


def build(ship: Ship) -> None:
    """Add the hull and parts of a warship to `ship`: a carrier above 185 m, otherwise an escort."""
    rng = ship.dice
    variant = carrier if ship.length_m > 185 else escort
    is_coast_guard = ship.length_m < 90 and rng.sample_bool(0.22)
    livery = choose_livery(rng, _HULL_PALETTE, _DECK_PALETTE, bottoms={"#1e1f22": 1}, max_wear=0.55)
    paint_color = WHITE if is_coast_guard else livery.hull
    ship.lay_down(
        variant.sample_hull(ship),
        replace(livery, hull=paint_color, house=paint_color, lining=paint_color, gear=paint_color),
    )
    if is_coast_guard:
        markings.add_diagonal_stripes(ship, 0.74, (RED, livery.accent))
    _add_pennant_number(ship)
    deck_gear.add_anchors(ship)
    variant.add_fittings(ship)


def _add_pennant_number(ship: Ship) -> None:
    rng = ship.dice
    hull = ship.hull
    x_m = rng.choice((0.84, 0.6)) * hull.length_m
    size_m = (0.07 * hull.length_m, 0.45 * hull.freeboard_m)
    text_color = rng.choice((choose_contrasting_color(ship.livery.hull), BLACK))
    ship.topsides.write(generate_registration(rng, "DFPL"), x_m, 0.6 * hull.freeboard_m, size_m, text_color)
