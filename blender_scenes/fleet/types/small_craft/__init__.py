"""Small craft with people aboard: RIBs, speedboats, open skiffs, cuddy boats and kayaks."""

from blender_scenes.fleet.ship import Ship
from blender_scenes.fleet.types.small_craft import kayak, motorboats, rib


def build(ship: Ship) -> None:
    """Add the hull, parts and crew of a small craft to `ship`, in a random variant that suits its length."""
    length_m = ship.length_m
    variant_weights = {
        kayak.add_kayak: 1.6 if length_m < 6 else 0,
        motorboats.add_skiff: 1 if length_m < 8 else 0,
        rib.add_rigid_inflatable: 1.4,
        motorboats.add_speedboat: 1.4 if length_m > 4.5 else 0,
        motorboats.add_cuddy_boat: 1 if length_m > 5.5 else 0,
    }
    add_variant = ship.dice.sample_weighted(variant_weights)
    add_variant(ship)
