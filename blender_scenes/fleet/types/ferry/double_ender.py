"""Double-ended ferries: an open car deck with a ramp at each end, and a saloon above it."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Hull, Stern
from blender_scenes.fleet.livery import STEEL, Livery
from blender_scenes.fleet.parts import boats, deck_gear, markings, masts, passenger
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import DeckPlan, add_roof_railing, add_slab, add_stories, wheelhouse
from blender_scenes.fleet.parts.vehicles import add_parked_vehicles
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_mirrored_pair

_DECK_M = 2
_HEADROOM_M = 4.6


def add_double_ended_ferry(ship: Ship, livery: Livery) -> None:
    """Add the hull and parts of a double-ended ferry to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    hull = Hull(
        length_m,
        beam_m=rng.about(7 + 0.11 * length_m, 0.08),
        freeboard_m=_DECK_M,
        draught_m=3,
        bow=Bow(entrance=0.14, flare=0.08, sharpness=0.5, rake=2),
        stern=Stern(run=0.2, transom=0.45, tuck=0.2, rake=2),
        boot_m=0.3,
        bulwark_m=rng.uniform(1.2, 2.4),
        bulwark_fraction=1,
    )
    ship.lay_down(hull, livery)
    ship.topsides.draw_band(_DECK_M, _DECK_M + hull.bulwark_m, livery.house)
    markings.add_owner_name(
        ship, passenger.FERRY_OWNER_SUFFIXES, _DECK_M, _DECK_M + hull.bulwark_m, livery.house
    )
    deck_gear.rubbing_strake(ship, hull.bulwark_m, 0.2)
    _add_car_deck(ship)
    _add_bridge_deck(ship, _add_saloon(ship))


def _add_car_deck(ship: Ship) -> None:
    length_m = ship.length_m
    beam_m = ship.hull.beam_m
    add_parked_vehicles(
        ship, DeckPlan(0.15 * length_m, 0.85 * length_m, beam_m / 2 - 2.2, _DECK_M), is_truck_deck=False
    )
    for fraction, lean in ((0.085, -0.5), (0.915, 0.5)):
        ship.add_parts(
            build_boxes(
                ship.compute_deck_points(fraction * length_m), (0.5, 0.4 * beam_m, 3.6), STEEL, lean=lean
            )
        )


def _add_saloon(ship: Ship) -> DeckPlan:
    """Add the saloon on piers along both sides, and return its roof."""
    center_x_m = ship.length_m / 2
    half_length_m = ship.dice.uniform(0.2, 0.3) * ship.length_m
    saloon_plan = DeckPlan(
        center_x_m - half_length_m,
        center_x_m + half_length_m,
        ship.hull.beam_m / 2 - 0.3,
        _DECK_M + _HEADROOM_M,
    )
    piers = ship.compute_deck_points(
        np.linspace(saloon_plan.compute_x(0.08), saloon_plan.compute_x(0.92), 5),
        saloon_plan.half_width_m - 0.8,
    )
    ship.add_parts(
        build_mirrored_pair(
            build_boxes(piers, (0.13 * saloon_plan.length_m, 1.5, _HEADROOM_M), ship.livery.house)
        )
    )
    floor = add_slab(ship, saloon_plan, 0.5, ship.livery.accent)
    return add_stories(ship, floor.inset_edges(1, 1, 0.1), "saloon", rake=0.3, aft_rake=0.3)


def _add_bridge_deck(ship: Ship, deck: DeckPlan) -> None:
    add_roof_railing(ship, deck)
    facade, height_m = ("cabins", 2.6) if ship.length_m > 70 else ("plain", 0.4)
    plinth = add_stories(ship, deck.select_section(0.3, 0.7, 0.5), facade, height_m)
    roof = wheelhouse(ship, replace(plinth.select_section(0.2, 0.8), nose_m=1.2, tail_m=1.2))
    masts.radar_mast(ship, roof.at(0.5), ship.dice.uniform(5, 8))
    add_funnels(ship, np.array([deck.at(0.15, 0.6), deck.at(0.85, -0.6)]), (2.2, 1.5, 2 + ship.length_m / 35))
    boats.add_life_rafts(ship, [deck.at(fraction, 0.9) for fraction in (0.35, 0.5, 0.65)])
