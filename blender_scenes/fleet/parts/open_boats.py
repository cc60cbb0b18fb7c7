"""The hull and fittings of a small open boat."""

import numpy as np

from blender_scenes.fleet.hull import Bow, Hull, Stern
from blender_scenes.fleet.lettering import generate_registration
from blender_scenes.fleet.livery import (
    BLACK,
    GLASS,
    PLEASURE_BOTTOM_PALETTE,
    STEEL,
    WHITE,
    Palette,
    choose_contrasting_color,
    choose_livery,
)
from blender_scenes.fleet.parts.people import add_people
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_loft, build_mirrored_pair, build_struts, stack_xyz

FLOOR_M = 0.28  # Above the sea surface, which would otherwise be visible inside an open boat.


def add_open_hull(
    ship: Ship, palette: Palette, side_height_m: float, beam_scale: float = 1, foredeck_fraction: float = 0
) -> None:
    """Set and paint the hull of an open boat.

    Args:
        ship: The ship to modify.
        palette: Palette of the topsides.
        side_height_m: Height of the sides above the floor.
        beam_scale: Factor applied to the typical beam for the length.
        foredeck_fraction: Fraction of the length, from the bow, that is decked.
    """
    rng = ship.dice
    length_m = ship.length_m
    hull = Hull(
        length_m,
        beam_m=beam_scale * rng.about(0.85 + 0.23 * length_m, 0.06),
        freeboard_m=FLOOR_M,
        draught_m=0.35,
        boot_m=0.06,
        bow=Bow(entrance=0.42, flare=0.08, sharpness=rng.uniform(0.62, 0.8), rake=rng.uniform(0.7, 1.3)),
        stern=Stern(run=0.3, transom=0.9, tuck=0.95, rake=0.15),
        sheer_m=rng.uniform(0.02, 0.04) * length_m,
        slope=0.15,
        bulwark_m=side_height_m,
        bulwark_fraction=1,
    )
    livery = choose_livery(
        rng, palette, {"#c9c9c3": 2, "#7c8083": 1}, bottoms=PLEASURE_BOTTOM_PALETTE, max_wear=0.25
    )
    ship.lay_down(hull, livery)
    trim_color = choose_contrasting_color(livery.hull, livery.accent)
    top_m = FLOOR_M + side_height_m
    ship.topsides.draw_band(rng.uniform(0.65, 0.85) * top_m, rng.choice((0.9, 1.1)) * top_m, trim_color)
    ship.topsides.write(generate_registration(rng), 0.75 * length_m, 0.5 * top_m, (0.7, 0.12), trim_color)
    if foredeck_fraction:
        add_crowned_deck(ship, 1 - foredeck_fraction, 0.14, livery.house)


def add_crowned_deck(ship: Ship, start_fraction: float, camber: float, color: np.ndarray) -> None:
    """Add a deck from `start_fraction` of the length to the bow. `camber` is its rise over its half width."""
    edge = ship.hull.rail[ship.hull.stations >= start_fraction * ship.length_m]
    arc = np.linspace(0, np.pi, 7)[:, None]
    deck = stack_xyz(edge[:, 0], -edge[:, 1] * np.cos(arc), edge[:, 2] + camber * edge[:, 1] * np.sin(arc))
    x_m = edge[0, 0]
    sill = ship.compute_deck_points(x_m, -0.95 * ship.hull.compute_deck_half_width(x_m) * np.cos(arc[:, 0]))
    bulkhead = np.stack([sill, deck[:, 0]])
    ship.add_parts(build_loft(deck, color, smooth=True), build_loft(bulkhead, 0.7 * color))


def add_outboard_motors(ship: Ship) -> None:
    """Add one outboard motor, or sometimes two on a boat longer than 7.5 m."""
    rng = ship.dice
    size_m = 0.3 + ship.length_m / 18
    y_m = np.array([-0.33, 0.33]) if ship.length_m > 7.5 and rng.sample_bool(0.6) else np.zeros(1)
    mounts = stack_xyz(-0.2 * size_m, y_m, float(ship.hull.compute_rail_z(0)) - 0.1)
    cowl_color = rng.choice((BLACK, BLACK, WHITE, 0.4 * STEEL))
    ship.add_parts(
        build_boxes(mounts, np.multiply(size_m, (1, 0.62, 0.5)), cowl_color, taper=1.05),
        build_boxes(
            mounts + stack_xyz(0, 0, 0.5 * size_m),
            np.multiply(size_m, (1.05, 0.65, 0.25)),
            cowl_color,
            taper=0.7,
        ),
        build_struts(mounts * (1, 1, 0) - (0, 0, 0.3), mounts, 0.25 * size_m, cowl_color),
    )


def add_seated_crew(ship: Ship, length_fractions: tuple[float, ...], color: np.ndarray) -> None:
    """Add a bench at each of `length_fractions`. The first seat is always occupied, the others at random."""
    rng = ship.dice
    beam_m = ship.hull.beam_m
    benches = ship.compute_deck_points(np.array(length_fractions) * ship.length_m)
    ship.add_parts(build_boxes(benches, (0.35, 0.62 * beam_m, 0.32), color))
    seats = (benches[:, None] + stack_xyz(0, (-0.18 * beam_m, 0.18 * beam_m), 0.32)).reshape(-1, 3)
    add_people(ship, seats[np.append(True, rng.array_rng.random(len(seats) - 1) < 0.4)], "sitting")


def add_console(ship: Ship) -> None:
    """Add a helm console amidships with a standing person, and sometimes a T-top on a larger boat."""
    base_point = ship.compute_deck_points(0.5 * ship.length_m)
    ship.add_parts(
        build_boxes(base_point, (0.65, 0.7, 0.95), ship.livery.house, taper=(0.6, 0.9)),
        build_boxes(base_point + stack_xyz(0.12, 0, 0.95), (0.04, 0.6, 0.35), 3 * GLASS, lean=-0.4),
    )
    add_people(ship, base_point - (0.6, 0, 0))
    if ship.length_m > 6.5 and ship.dice.sample_bool(0.5):
        legs = base_point + stack_xyz(np.array([[-0.4], [0.35]]), (-0.45, 0.45), 0)
        top = build_boxes(
            base_point + stack_xyz(-0.3, 0, 1.95),
            (1.9, 1.4, 0.08),
            ship.dice.choice((WHITE, ship.livery.accent)),
            0.9,
        )
        ship.add_parts(build_struts(legs, legs + stack_xyz(-0.1, 0, 1.95), 0.03, STEEL), top)


def add_fishing_rods(ship: Ship) -> None:
    """Add a fishing rod on each quarter, with probability 0.5."""
    if ship.dice.sample_bool(0.5):
        holder = ship.hull.rail[3]
        ship.add_parts(
            build_mirrored_pair(
                build_struts(
                    holder, holder + stack_xyz(-0.5, 0.1, 1.8), 0.014, BLACK, side_count=3, taper=0.5
                )
            )
        )
