"""Names and stripes on a hull."""

import numpy as np

from blender_scenes.fleet.lettering import generate_owner_name, generate_ship_name
from blender_scenes.fleet.livery import choose_contrasting_color
from blender_scenes.fleet.ship import Ship


def add_ship_name(ship: Ship, z_m: float | None = None, length_fraction: float = 0.85) -> None:
    """Paint a random name on both sides of the bow and on the transom, by default just below the deck."""
    hull = ship.hull
    height_m = min(0.25 + hull.length_m / 170, 0.3 * hull.freeboard_m)
    z_m = hull.freeboard_m - height_m if z_m is None else z_m
    text = generate_ship_name(ship.dice)
    color = choose_contrasting_color(ship.livery.hull)
    ship.topsides.write(text, length_fraction * hull.length_m, z_m, (0.085 * hull.length_m, height_m), color)
    ship.topsides.write_on_transom(text, z_m, height_m, color)


def add_owner_name(
    ship: Ship,
    suffixes: tuple[str, ...],
    low_m: float,
    high_m: float,
    background_color: np.ndarray | None = None,
) -> None:
    """Paint a random owner's name, ending in one of `suffixes`, in large letters between two heights."""
    rng = ship.dice
    color = choose_contrasting_color(
        ship.livery.hull if background_color is None else background_color, ship.livery.accent
    )
    max_size_m = (rng.uniform(0.22, 0.4) * ship.length_m, rng.uniform(0.5, 0.75) * (high_m - low_m))
    x_m = rng.uniform(0.42, 0.56) * ship.length_m
    ship.topsides.write(generate_owner_name(rng, suffixes), x_m, (low_m + high_m) / 2, max_size_m, color)


def add_diagonal_stripes(ship: Ship, length_fraction: float, colors: tuple[np.ndarray, ...]) -> None:
    """Paint one diagonal stripe per color, each narrower than the last, as on coast guard ships."""
    hull = ship.hull
    low_m = hull.boot_m
    high_m = float(hull.rail[:, 2].max())
    x_m = length_fraction * hull.length_m
    width_m = 0.045 * hull.length_m
    for color in colors:
        corners_m = x_m + np.array([0, -width_m, 0.6 * high_m - width_m, 0.6 * high_m])
        ship.topsides.draw_polygon(corners_m, (low_m, low_m, high_m, high_m), color)
        x_m = x_m - 1.2 * width_m
        width_m = 0.35 * width_m
