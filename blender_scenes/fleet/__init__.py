"""The built-in fleet: seeded generators for twelve types of ship."""

from blender_scenes.fleet.catalogue import SHIP_TYPES, ShipType, build_ship, get_ship_type

__all__ = ["SHIP_TYPES", "ShipType", "build_ship", "get_ship_type"]
