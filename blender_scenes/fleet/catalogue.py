"""The table of built-in ship types, and the function that builds a ship."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from types import MappingProxyType

from blender_scenes.errors import UserError, format_suggestion
from blender_scenes.mesh import Mesh


@dataclass(frozen=True)
class ShipType:
    """The (minimum, maximum) length and speed of a type of ship, and the upper bound of its beam."""

    length_m: tuple[float, float]
    speed_kn: tuple[float, float]
    max_beam_share: float  # Every vertex has abs(y) <= max_beam_share * length / 2.


SHIP_TYPES: Mapping[str, ShipType] = MappingProxyType(
    {
        "container": ShipType((110, 400), (10, 23), 0.2),
        "cargo": ShipType((70, 290), (8, 15), 0.19),
        "tanker": ShipType((80, 333), (8, 16), 0.2),
        "car-carrier": ShipType((140, 230), (10, 20), 0.2),
        "cruise": ShipType((130, 360), (10, 22), 0.19),
        "ferry": ShipType((28, 220), (10, 28), 0.3),
        "warship": ShipType((45, 230), (8, 28), 0.2),
        "tug": ShipType((17, 58), (4, 12), 0.42),
        "fishing": ShipType((8, 60), (3, 11), 0.51),
        "sailboat": ShipType((7, 28), (2, 8), 0.66),
        "yacht": ShipType((10, 95), (6, 24), 0.42),
        "small-craft": ShipType((3.6, 9.5), (2, 25), 0.54),
    }
)


def get_ship_type(name: str) -> ShipType:
    """Return `SHIP_TYPES[name]`, or raise a `UserError` that suggests the closest valid name."""
    if name not in SHIP_TYPES:
        raise UserError(f"There is no ship type {name!r}; {format_suggestion(name, SHIP_TYPES)}")
    return SHIP_TYPES[name]


def build_ship(type_name: str, seed: int, length_m: float | None = None) -> Mesh:
    """Build the mesh of a floating ship. The result depends only on the arguments.

    Args:
        type_name: A key of `SHIP_TYPES`.
        seed: Seed of every random choice.
        length_m: Exact overall length. By default it is sampled log-uniformly from the type's range. A length
            outside that range gives a scaled copy of a ship at the nearest limit.
    """
    # Imported here so that reading the catalogue does not load Pillow and the generators.
    from blender_scenes.fleet.ship import Ship
    from blender_scenes.fleet.ship_random import ShipRandom

    ship_type = get_ship_type(type_name)
    min_length_m, max_length_m = ship_type.length_m
    rng = ShipRandom(f"{type_name} {seed}")
    sampled_length_m = min_length_m * (max_length_m / min_length_m) ** rng.random()
    length_m = sampled_length_m if length_m is None else length_m
    if not 0 < length_m < math.inf:
        raise UserError(f"length_m must be finite and above zero, got {length_m}.")
    ship = Ship(rng, min(max(length_m, min_length_m), max_length_m))
    import_module(f"blender_scenes.fleet.types.{type_name.replace('-', '_')}").build(ship)
    return ship.build_mesh(length_m, ship_type.max_beam_share * length_m)
