"""Cars and trucks on an open deck."""

import numpy as np

from blender_scenes.fleet.livery import BLACK, DARK_STEEL, GLASS, RED, STEEL, WHITE
from blender_scenes.fleet.parts.houses import DeckPlan
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import concatenate_meshes
from blender_scenes.primitives import build_boxes, parse_color, replicate_mesh, stack_xyz


def add_parked_vehicles(ship: Ship, deck: DeckPlan, is_truck_deck: bool) -> None:
    """Add cars, or trucks if `is_truck_deck`, in a random subset of the parking positions on `deck`."""
    length_m, width_m, height_m = (13.5, 2.5, 4) if is_truck_deck else (4.4, 1.8, 1.5)
    x_m = np.arange(deck.aft_m + length_m / 2, deck.fore_m - length_m / 2, length_m + 1.2)
    y_m = np.arange(0.7 * width_m, deck.half_width_m - width_m / 2, 1.4 * width_m)
    positions = stack_xyz(x_m[:, None], np.append(y_m, -y_m), deck.z_m).reshape(-1, 3)
    positions = positions[ship.dice.array_rng.random(len(positions)) < ship.dice.uniform(0.2, 0.9)]
    colors = np.array([WHITE, WHITE, STEEL, RED, DARK_STEEL, parse_color("#27508f")])
    body_height_m = (0.72 if is_truck_deck else 0.45) * height_m
    parts = [
        build_boxes((0, 0, 0), (0.75 * length_m, 0.95 * width_m, 0.28 * height_m), BLACK),
        build_boxes((0, 0, 0.22 * height_m), (length_m, width_m, body_height_m), (1, 1, 1)),
    ]
    if not is_truck_deck:
        parts.append(build_boxes((-0.3, 0, 0.67 * height_m), (2.8, 1.7, 0.5), 4 * GLASS, taper=0.7))
    ship.add_parts(
        replicate_mesh(
            concatenate_meshes(parts), positions, ship.dice.array_rng.choice(colors, len(positions))
        )
    )
