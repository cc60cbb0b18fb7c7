"""Ro-pax and freight ferries: enclosed car decks with the owner's name, a stern door, and cabins above."""

import numpy as np

from blender_scenes.fleet.livery import DARK_STEEL, ORANGE, STEEL, WHITE, Livery
from blender_scenes.fleet.parts import boats, deck_gear, markings, passenger
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import (
    STORY_HEIGHT_M,
    DeckPlan,
    add_roof_railing,
    add_stories,
    foundation,
)
from blender_scenes.fleet.parts.vehicles import add_parked_vehicles
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes


def add_roll_on_ferry(ship: Ship, livery: Livery) -> None:
    """Add the hull and parts of a ro-pax or freight ferry to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    is_freighter = length_m > 120 and rng.sample_bool(0.3)
    garage_story_count = 2 if length_m > 140 and not is_freighter else 1
    hull = passenger.sample_passenger_hull(
        ship,
        beam_m=rng.about(8 + 0.11 * length_m, 0.06),
        freeboard_m=rng.about(2.5 + length_m / 22, 0.1),
        rake=rng.uniform(0.5, 1),
        garage_m=STORY_HEIGHT_M * garage_story_count,
    )
    ship.lay_down(hull, livery)
    _paint_topsides(ship, has_cabins=not is_freighter)
    passenger.add_mooring_decks(ship, 0.75 * hull.freeboard_m)
    deck_gear.add_guard_rails(ship, end_fraction=0.6)
    _add_stern_door(ship)

    cabins_x_m = (0.62 if is_freighter else rng.uniform(0.08, 0.3)) * length_m
    top = _add_accommodation(ship, cabins_x_m, boat_fractions=(0.3,) if is_freighter else (0.3, 0.45))
    open_deck = DeckPlan(
        hull.deck_edge[0, 0] + 3, cabins_x_m, hull.beam_m / 2 - 1, float(hull.compute_deck_z(cabins_x_m))
    )
    if is_freighter:
        add_parked_vehicles(ship, open_deck.select_section(0.3, 1), is_truck_deck=True)
        _add_funnel(ship, open_deck.at(0.2, 0.7), extra_height_m=5)
    else:
        add_parked_vehicles(ship, open_deck, is_truck_deck=True)
        _add_funnel(ship, top.at(rng.uniform(0.12, 0.3)))


def _paint_topsides(ship: Ship, has_cabins: bool) -> None:
    rng = ship.dice
    length_m = ship.length_m
    freeboard_m = ship.hull.freeboard_m
    roof_z_m = freeboard_m + ship.hull.poop.rise_m
    window_z_m = freeboard_m + STORY_HEIGHT_M / 2
    ship.topsides.draw_band(rng.uniform(0.8, 1) * freeboard_m, roof_z_m + 2, ship.livery.house)
    if rng.sample_bool(0.6):
        passenger.add_stripes(ship, freeboard_m + 0.3)
    markings.add_owner_name(ship, passenger.FERRY_OWNER_SUFFIXES, 1.5, 0.85 * freeboard_m)
    markings.add_ship_name(ship, 0.68 * freeboard_m)
    vent_x_m = np.arange(0.1, 0.32, 0.03) * length_m
    ship.topsides.draw_ports(vent_x_m, window_z_m, (0.02 * length_m, 1.7))
    if has_cabins:
        passenger.add_port_rows(
            ship, np.arange(window_z_m, roof_z_m, STORY_HEIGHT_M).tolist(), start_fraction=0.36
        )


def _add_stern_door(ship: Ship) -> None:
    hull = ship.hull
    sill_m = 1.5
    x_m = float(hull.compute_stern_x([sill_m, hull.freeboard_m]).min()) + 1.2
    size_m = (3.2, 0.55 * hull.beam_m, 0.75 * hull.freeboard_m)
    ship.add_parts(build_boxes((x_m, 0, sill_m), size_m, ship.dice.choice((DARK_STEEL, STEEL))))


def _add_accommodation(ship: Ship, aft_m: float, boat_fractions: tuple[float, ...]) -> DeckPlan:
    """Add the saloons, the boat deck and the bridge, and return the top deck."""
    rng = ship.dice
    length_m = ship.length_m
    floor = foundation(ship, aft_m, 0.855 * length_m, ship.hull.beam_m / 2, nose_m=rng.uniform(2, 8))
    story_count = 2 if length_m > 105 else 1
    if rng.sample_bool(0.3):
        story_count += 1
    facades = rng.choices(("windows", "saloon", "cabins"), k=story_count)
    boat_deck = passenger.add_terraces(ship, floor, facades, rng.uniform(2, 6), rake=rng.uniform(0.2, 1))
    add_roof_railing(ship, boat_deck)
    keel_points = [boat_deck.at(fraction, 0.88) for fraction in boat_fractions]
    boats.add_lifeboats(ship, keel_points, 5 + length_m / 45, bottom_color=rng.choice((ORANGE, WHITE)))
    top = add_stories(ship, boat_deck.select_section(0.1, 0.985, 0.68), "windows", rake=0.5)
    passenger.add_mast_and_radomes(ship, passenger.add_wide_bridge(ship, rng.choice((top, top, boat_deck))))
    deck_gear.add_clutter(ship, top, 14, 2.5)
    return top


def _add_funnel(ship: Ship, base_point: np.ndarray, extra_height_m: float = 0) -> None:
    rng = ship.dice
    height_m = rng.about(4 + ship.length_m / 35) + extra_height_m
    size_m = (rng.about(3 + 0.055 * ship.length_m), 0.22 * ship.hull.beam_m, height_m)
    add_funnels(ship, base_point, size_m, rake=rng.uniform(0.1, 0.5), taper=rng.uniform(0.55, 0.85))
