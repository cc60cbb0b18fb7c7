"""Harbor ferries: one or two saloons, with passengers on the open top deck."""

from dataclasses import replace

from blender_scenes.fleet.livery import BLACK, Livery
from blender_scenes.fleet.parts import deck_gear, markings, masts, passenger
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import (
    DeckPlan,
    add_roof_railing,
    add_slab,
    add_stories,
    foundation,
    wheelhouse,
)
from blender_scenes.fleet.parts.people import add_people
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_mirrored_pair, stack_xyz

_HEADROOM_M = 2.2


def add_harbor_ferry(ship: Ship, livery: Livery) -> None:
    """Add the hull and parts of a harbor ferry to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    beam_m = rng.about(2.5 + 0.15 * length_m, 0.08)
    freeboard_m = 0.7 + length_m / 40
    hull = passenger.sample_passenger_hull(ship, beam_m, freeboard_m, rake=rng.uniform(0.5, 1.1))
    hull = replace(hull, has_bulb=False, boot_m=0.2, sheer_m=0.8, bulwark_m=0.8, bulwark_fraction=0.3)
    ship.lay_down(hull, livery)
    passenger.add_stripes(ship, 0.7 * freeboard_m)
    markings.add_ship_name(ship)
    deck_gear.rubbing_strake(ship, 0.15, 0.1, rng.choice((BLACK, livery.accent)))
    deck_gear.add_guard_rails(ship, end_fraction=0.15)

    floor = foundation(ship, 0.09 * length_m, 0.82 * length_m, 0.46 * beam_m, nose_m=0.1 * length_m)
    saloon = add_stories(ship, floor, "saloon", 2.3, rake=0.5, bay_m=1.6)
    deck = add_slab(ship, saloon.inset_edges(aft_m=-1.5, side_m=-0.2), 0.2, livery.accent)
    _add_upper_saloon(ship, deck)
    _add_sun_deck(ship, deck)


def _add_upper_saloon(ship: Ship, deck: DeckPlan) -> None:
    """Add the upper saloon, whose roof extends aft as an awning and carries the mast and the funnel."""
    rng = ship.dice
    saloon = add_stories(
        ship, deck.select_section(rng.uniform(0.3, 0.65), 0.92, 0.78), "bridge", _HEADROOM_M, rake=0.4
    )
    roof = add_slab(ship, replace(saloon, aft_m=deck.compute_x(0.28)).inset_edges(0, -0.3, -0.2), 0.15)
    post = stack_xyz(roof.aft_m + 0.3, roof.half_width_m - 0.3, deck.z_m)
    ship.add_parts(build_mirrored_pair(build_boxes(post, (0.15, 0.15, _HEADROOM_M), ship.livery.house)))
    add_funnels(ship, roof.at(0.12), (2, 1.3, rng.uniform(1, 2.2)), rake=0.3)
    if ship.length_m > 36:
        roof = wheelhouse(ship, roof.select_section(0.65, 0.92, 0.65), _HEADROOM_M)
    masts.radar_mast(ship, roof.at(0.7), rng.uniform(3, 5))


def _add_sun_deck(ship: Ship, deck: DeckPlan) -> None:
    add_roof_railing(ship, deck)
    plan_fractions = ship.dice.array_rng.uniform((0.03, -0.85), (0.27, 0.85), (ship.dice.randint(2, 10), 2))
    add_people(ship, [deck.at(*fractions) for fractions in plan_fractions])
    deck_gear.add_lifebuoys(ship, [deck.at(fraction, 1.01) + stack_xyz(0, 0, 0.6) for fraction in (0.1, 0.4)])
    masts.add_ensign(ship, deck.at(0.01), 2)
