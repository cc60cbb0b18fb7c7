"""Fast ferries: two slim hulls under streamlined saloons."""

from dataclasses import replace

from blender_scenes.fleet.hull import Bow, Hull, Stern
from blender_scenes.fleet.livery import Livery
from blender_scenes.fleet.parts import boats, markings, passenger
from blender_scenes.fleet.parts.houses import DeckPlan, add_roof_railing, add_slab, wheelhouse
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_mirrored_pair


def add_catamaran_ferry(ship: Ship, livery: Livery) -> None:
    """Add the hulls and parts of a fast catamaran ferry to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    half_beam_m = rng.about(0.135 * length_m, 0.05)
    hull = Hull(
        length_m,
        beam_m=0.5 * half_beam_m,
        freeboard_m=1 + 0.045 * length_m,
        draught_m=1.8,
        bow=Bow(entrance=0.3, flare=0.05, sharpness=0.9, rake=rng.choice((-1.6, 1, 1.4))),
        stern=Stern(run=0.1, transom=0.95, tuck=1, rake=0),
        boot_m=0.3,
        bulwark_m=0.1,
    )
    ship.lay_down(hull, livery, hull_y_m=(-0.75 * half_beam_m, 0.75 * half_beam_m))
    passenger.add_stripes(ship, hull.freeboard_m)
    markings.add_owner_name(ship, passenger.FERRY_OWNER_SUFFIXES, 0.5, 0.85 * hull.freeboard_m)

    roof = _add_saloons(ship, half_beam_m)
    passenger.add_mast_and_radomes(ship, wheelhouse(ship, roof.select_section(0.45, 0.8, 0.5), 2.2, rake=0.9))
    boats.add_life_rafts(ship, [roof.at(fraction, 0.85) for fraction in (0.2, 0.28)])
    fin_size_m = (0.07 * length_m, 1, 0.04 * length_m)
    ship.add_parts(
        build_mirrored_pair(
            build_boxes(roof.at(0.06, 0.7), fin_size_m, livery.accent, taper=(0.5, 0.8), lean=-0.8)
        )
    )


def _add_saloons(ship: Ship, half_beam_m: float) -> DeckPlan:
    """Add the deck that joins the hulls and the saloons on it, and return their roof."""
    length_m = ship.length_m
    livery = ship.livery
    cross_deck = DeckPlan(0.01 * length_m, 0.93 * length_m, half_beam_m + 0.05, 0.9 * ship.hull.freeboard_m)
    cross_deck = replace(cross_deck, nose_m=0.22 * length_m, can_overhang=True)
    deck = add_slab(
        ship, cross_deck, 0.024 * length_m, ship.dice.choice((livery.hull, livery.house, livery.accent))
    )
    add_roof_railing(ship, replace(deck.select_section(0, 0.1), nose_m=0))
    floor = replace(deck.select_section(0.07, 0.93), nose_m=0.17 * length_m)
    facades = ["ribbon", "ribbon"] if length_m > 50 else ["ribbon"]
    return passenger.add_terraces(ship, floor, facades, 0.08 * length_m, rake=2, height_m=2.5)
