"""Small deck fittings: railings, winches, anchors, lockers and fenders."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.fleet.livery import BLACK, DARK_STEEL, ORANGE, RED, STEEL, YELLOW
from blender_scenes.fleet.parts.houses import DeckPlan, compute_railing_dimensions
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives import (
    build_boxes,
    build_mirrored_pair,
    build_railing,
    build_revolved_surface,
    build_struts,
    build_tube,
    parse_color,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)


def add_guard_rails(
    ship: Ship,
    start_fraction: float = 0,
    end_fraction: float = 1,
    color: np.ndarray | None = None,
    height_m: float = 1.05,
) -> None:
    """Add railings along the rail, between two fractions of the length. From 0, they also cross the stern."""
    hull = ship.hull
    path = hull.rail[
        (hull.stations >= start_fraction * hull.length_m) & (hull.stations <= end_fraction * hull.length_m)
    ]
    if start_fraction == 0:
        path = np.vstack([path[0] * (1, 0, 1), path])
    color = ship.livery.house if color is None else color
    ship.add_parts(
        build_mirrored_pair(build_railing(path, color, height_m, *compute_railing_dimensions(ship)))
    )


def rubbing_strake(ship: Ship, below_rail_m: float, radius_m: float, color: np.ndarray = BLACK) -> None:
    """Add a rubbing strake of radius `radius_m` around the whole hull, `below_rail_m` below the rail."""
    path = ship.hull.compute_port_points(ship.hull.rail[:, 2] - below_rail_m)
    ship.add_parts(
        build_mirrored_pair(build_tube(np.vstack([path[0] * (1, 0, 1), path]), radius_m, color, side_count=5))
    )


def add_winches(ship: Ship, x_m: ArrayLike, size_m: float) -> None:
    """Add a mooring winch and a pair of bitts on both sides, at each of `x_m`."""
    half_width_m = ship.hull.compute_deck_half_width(x_m)
    winch = replicate_mesh(
        transform_mesh(_build_winch(), scale=size_m), ship.compute_deck_points(x_m, 0.4 * half_width_m)
    )
    bitts = ship.compute_deck_points(np.add.outer((-0.3 * size_m, 0.3 * size_m), x_m), 0.72 * half_width_m)
    ship.add_parts(
        build_mirrored_pair(
            concatenate_meshes([winch, build_boxes(bitts, np.multiply(size_m, (0.2, 0.2, 0.45)), BLACK)])
        )
    )


def add_anchors(ship: Ship) -> None:
    """Add an anchor on each side of the bow, and paint its pocket and a rust streak below it."""
    hull = ship.hull
    size_m = 0.6 + hull.length_m / 110
    z_m = max(0.72 * hull.freeboard_m + 0.6 * hull.forecastle.rise_m, hull.boot_m + size_m)
    x_m = float(hull.compute_stem_x(z_m)) - 0.04 * hull.length_m
    rust_fraction = min(0.8 * ship.livery.wear, 0.6)
    stain_color = ship.livery.hull + rust_fraction * (parse_color("#7d4522") - ship.livery.hull)
    ship.topsides.draw_polygon(
        x_m + size_m * np.array([-0.4, 0.4, 0.1]), (z_m, z_m, 0.3 * hull.boot_m), stain_color
    )
    ship.topsides.draw_ports(x_m, z_m, (0.9 * size_m, size_m), 0.4 * stain_color)
    x = x_m + size_m * np.array([[0, 0, 0], [-0.45, 0, 0.45]])
    z = z_m + float(hull.compute_sheer(x_m)) * 0.7 + size_m * np.array([[0.5, 0, -0.5], [-0.1, -0.5, -0.1]])
    ship.add_parts(
        build_mirrored_pair(
            build_tube(stack_xyz(x, hull.compute_half_beam(x, z) + 0.05, z), 0.12 * size_m, DARK_STEEL)
        )
    )


def add_clutter(
    ship: Ship, area: DeckPlan, box_count: int, size_m: float, colors: ArrayLike | None = None
) -> None:
    """Add random boxes of up to `size_m` (lockers, vents and stores) on a roof or a level deck area."""
    array_rng = ship.dice.array_rng
    livery = ship.livery
    x = array_rng.uniform(area.aft_m + area.tail_m + size_m / 2, area.fore_m, box_count) - size_m / 4
    x = np.minimum(x, area.fore_m - 0.6 * area.nose_m - size_m / 2)
    half_widths_m = (
        area.half_width_m
        if area.can_overhang
        else np.minimum(area.half_width_m, ship.hull.compute_deck_half_width(x))
    )
    y = array_rng.uniform(-1, 1, box_count) * np.maximum(0.85 * half_widths_m - size_m / 2, 0)
    if colors is None:
        colors = [livery.house] * 4 + [livery.deck, livery.gear, STEEL, DARK_STEEL, DARK_STEEL, RED, YELLOW]
    sizes = size_m * array_rng.uniform(0.3, 1, (box_count, 3))
    ship.add_parts(
        build_boxes(stack_xyz(x, y, area.z_m), sizes, array_rng.choice(np.asarray(colors), box_count))
    )


def add_tire_fenders(ship: Ship, length_fractions: ArrayLike, radius_m: float) -> None:
    """Add tires on both sides of the hull, at each of `length_fractions`."""
    hull = ship.hull
    x = np.asarray(length_fractions) * hull.length_m
    z = np.maximum(hull.compute_rail_z(x) - 1.5 * radius_m, 0.8 * radius_m)
    centers = stack_xyz(x, hull.compute_half_beam(x, z + 0.5 * radius_m) + 0.25 * radius_m, z)
    ship.add_parts(
        build_mirrored_pair(replicate_mesh(transform_mesh(_build_ring(), scale=radius_m), centers, BLACK))
    )


def add_lifebuoys(ship: Ship, port_centers: ArrayLike) -> None:
    """Add a lifebuoy at each of the (..., 3) `port_centers`, and its mirror image to starboard."""
    ship.add_parts(
        build_mirrored_pair(
            replicate_mesh(transform_mesh(_build_ring(), scale=(0.38, 0.2, 0.38)), port_centers, ORANGE)
        )
    )


def add_fenders(ship: Ship, length_fractions: ArrayLike, length_m: float, color: np.ndarray) -> None:
    """Add cylindrical fenders of `length_m` on both sides of the hull, at each of `length_fractions`."""
    x = np.asarray(length_fractions) * ship.length_m
    z = ship.hull.compute_deck_z(x)
    tops = stack_xyz(x, ship.hull.compute_half_beam(x, z) + 0.15 * length_m, 0.9 * z)
    ship.add_parts(
        build_mirrored_pair(
            build_struts(tops, tops - (0, 0, length_m), 0.17 * length_m, color, side_count=6, capped=True)
        )
    )


@cache
def _build_winch() -> Mesh:
    drum = build_struts((0, -0.4, 0.42), (0, 0.4, 0.42), 0.3, parse_color("#8f8668"), side_count=6)
    return concatenate_meshes(
        [drum, build_boxes(stack_xyz(0, (-0.45, 0.5), 0), [(0.8, 0.1, 0.85), (0.7, 0.3, 0.7)], DARK_STEEL)]
    )


@cache
def _build_ring() -> Mesh:
    """Build a white ring of unit radius whose axis is Y."""
    ring = build_revolved_surface(
        (0.5, 0.85, 1, 0.85, 0.5, 0.5), (-0.25, -0.3, 0, 0.3, 0.25, -0.25), (1, 1, 1), side_count=9
    )
    return transform_mesh(ring, roll_deg=90)
