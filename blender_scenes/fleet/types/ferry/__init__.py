"""Ferries: ro-pax and freight ships, double-enders, fast catamarans and harbor passenger boats."""

from blender_scenes.fleet.livery import choose_livery
from blender_scenes.fleet.parts import passenger
from blender_scenes.fleet.ship import Ship
from blender_scenes.fleet.types.ferry import catamaran, double_ender, harbor_boat, roll_on


def build(ship: Ship) -> None:
    """Add the hull and parts of a ferry to `ship`, in a random variant that suits its length."""
    rng = ship.dice
    length_m = ship.length_m
    variant_weights = {
        harbor_boat.add_harbor_ferry: 2 if length_m < 50 else 0,
        catamaran.add_catamaran_ferry: 1 if 35 < length_m < 110 else 0,
        double_ender.add_double_ended_ferry: 1.3 if 50 < length_m < 115 else 0,
        roll_on.add_roll_on_ferry: 3 if length_m > 75 else 0,
    }
    add_variant = rng.sample_weighted(variant_weights)
    add_variant(ship, choose_livery(rng, passenger.HULL_PALETTE, passenger.DECK_PALETTE, max_wear=0.5))
