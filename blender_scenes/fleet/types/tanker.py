"""Tankers: crude and product carriers with deck piping, and gas carriers with three kinds of tank."""

import numpy as np

from blender_scenes.fleet.livery import (
    STEEL,
    WHITE,
    WORKING_HULL_PALETTE,
    YELLOW,
    choose_livery,
    sample_color,
)
from blender_scenes.fleet.parts import deck_gear, masts, merchant
from blender_scenes.fleet.parts.cranes import add_deck_cranes
from blender_scenes.fleet.parts.houses import (
    DeckPlan,
    add_roof_railing,
    add_stories,
    compute_railing_dimensions,
)
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import (
    build_boxes,
    build_mirrored_pair,
    build_railing,
    build_revolved_surface,
    build_struts,
    build_tube,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)

_HULL_PALETTE = {**WORKING_HULL_PALETTE, "#1f2024": 12, "#c2371f": 6, "#d9541e": 3}
_TANK_PALETTE = {"#e2e2dc": 4, "#a5533a": 2, "#c8ccc9": 2, "#d9b77a": 1, "#d4622a": 1}


def build(ship: Ship) -> None:
    """Add the hull and parts of a tanker to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    is_large = length_m > 200
    variant_weights = {
        "oil": 4,
        "spheres": int(is_large),
        "membrane": int(is_large),
        "cylinders": int(length_m < 150),
    }
    variant = rng.sample_weighted(variant_weights)
    is_oil_tanker = variant == "oil"
    freeboard_m = rng.about(length_m / (46 if is_oil_tanker else 23 if is_large else 36))
    load_fraction = merchant.sample_load_fraction(ship) if is_oil_tanker else rng.uniform(0.6, 1)
    fullness = 1 if is_oil_tanker else 0.5
    hull = merchant.sample_merchant_hull(
        ship, rng.about(0.168 * length_m, 0.07), freeboard_m, load_fraction, fullness
    )
    ship.lay_down(hull, choose_livery(rng, _HULL_PALETTE))
    merchant.add_merchant_fittings(
        ship,
        ("Tankers", "") if is_oil_tanker else ("LNG" if is_large else "LPG", "Gas"),
        owner_name_probability=0.35,
    )

    extra_story_count = 2 if is_large and not is_oil_tanker else 0
    story_count = round(rng.about(2.2 + length_m / 80)) + extra_story_count
    deck = DeckPlan(
        merchant.add_aft_island(ship, story_count), 0.9 * length_m, hull.beam_m / 2, hull.freeboard_m
    )
    deck_builders = {
        "oil": _add_oil_deck,
        "spheres": _add_spherical_tanks,
        "membrane": _add_membrane_trunk,
        "cylinders": _add_cylindrical_tanks,
    }
    deck_builders[variant](ship, deck)
    _add_manifold(ship, deck)


def _add_oil_deck(ship: Ship, deck: DeckPlan) -> None:
    rng = ship.dice
    livery = ship.livery
    _add_pipe_rack(ship, deck, rng.uniform(2, 3))
    deck_gear.add_clutter(ship, deck, 70, 1.8, [livery.deck] * 4 + [STEEL, WHITE, YELLOW])
    masts.add_pole_masts(
        ship, np.array([deck.at(fraction, 0.25) for fraction in (0.2, 0.8)]), rng.uniform(7, 13), livery.gear
    )
    if ship.length_m < 190 and rng.sample_bool(0.6):  # Chemical tankers have external deck frames.
        x_m = np.arange(deck.compute_x(0.03), deck.compute_x(0.95), 3.6)
        ship.add_parts(
            build_boxes(
                ship.compute_deck_points(x_m),
                stack_xyz(0.3, 1.85 * ship.hull.compute_deck_half_width(x_m), 1),
                livery.deck,
            )
        )


def _add_spherical_tanks(ship: Ship, deck: DeckPlan) -> None:
    tank_count = ship.dice.choice((4, 4, 5))
    radius_m = min(0.88 * deck.half_width_m, 0.48 * 0.94 * deck.length_m / tank_count)
    latitudes = np.linspace(0, np.pi / 2, 7)
    profile = np.append(1, np.cos(latitudes)), np.append(-0.1, 0.8 * np.sin(latitudes) + 0.05)
    dome = transform_mesh(
        build_revolved_surface(*profile, sample_color(ship.dice, _TANK_PALETTE), side_count=20),
        scale=radius_m,
    )
    centers = ship.compute_deck_points(
        deck.aft_m + 0.94 * deck.length_m * (np.arange(tank_count) + 0.5) / tank_count
    )
    tank_tops = centers + stack_xyz(0, 0, 0.83 * radius_m)
    ship.add_parts(
        replicate_mesh(dome, centers),
        build_boxes(tank_tops, (5, 5, 2.2), STEEL),
        build_tube(tank_tops + stack_xyz(0, 0, 1.2), 0.7, STEEL),
    )
    masts.add_pole_masts(ship, tank_tops, 9, ship.livery.gear)


def _add_membrane_trunk(ship: Ship, deck: DeckPlan) -> None:
    color = ship.dice.choice((ship.livery.deck, ship.livery.hull, STEEL))
    floor = deck.select_section(0.01, 0.97, 0.88)
    top = add_stories(ship, floor, "plain", ship.dice.uniform(6, 8), rake=1.2, tumblehome=0.8, color=color)
    add_roof_railing(ship, top)
    _add_pipe_rack(ship, top, 2.2)
    deck_gear.add_clutter(ship, top, 30, 3)
    add_stories(ship, top.select_section(0.12, 0.24, 0.8), "louvres", story_count=2)
    masts.add_pole_masts(
        ship, np.array([top.at(fraction) for fraction in (0.08, 0.35, 0.62, 0.88)]), 14, ship.livery.gear
    )


def _add_cylindrical_tanks(ship: Ship, deck: DeckPlan) -> None:
    radius_m = 0.68 * deck.half_width_m
    half_length_m = 0.23 * deck.length_m
    cap_angles = np.linspace(0, np.pi / 2, 4)
    axial_positions_m = half_length_m - 0.7 * radius_m * (1 - np.cos(cap_angles))
    radii_m = radius_m * np.sin(cap_angles)
    tank = build_revolved_surface(
        np.append(radii_m, radii_m[::-1]),
        np.append(-axial_positions_m, axial_positions_m[::-1]),
        sample_color(ship.dice, _TANK_PALETTE),
        14,
    )
    centers = np.array([deck.at(0.25), deck.at(0.73)]) - (0, 0, 0.2 * radius_m)
    ship.add_parts(replicate_mesh(transform_mesh(tank, pitch_deg=90), centers))
    _add_pipe_rack(ship, deck, 0.8 * radius_m + 1.2)
    masts.add_pole_masts(ship, centers, radius_m + 8, ship.livery.gear)


def _add_pipe_rack(ship: Ship, deck: DeckPlan, height_m: float) -> None:
    """Add cargo pipes and a catwalk on trestles along the centerline."""
    color = ship.dice.choice((ship.livery.deck, STEEL, 0.8 * WHITE))
    ends_m = np.array([deck.aft_m - 1, deck.fore_m])
    top_m = deck.z_m + height_m
    half_width_m = 0.2 * deck.half_width_m
    pipes = stack_xyz(ends_m, half_width_m * np.linspace(-0.9, 0.9, 4)[:, None], top_m - 0.7)
    x_m = np.arange(deck.aft_m + 2, deck.fore_m, 6)[:, None]
    trestles = stack_xyz(x_m, half_width_m * np.array([-1, -1, 1, 1]), (deck.z_m, top_m, top_m, deck.z_m))
    ship.add_parts(
        build_tube(pipes, 0.15 + ship.length_m / 900, color, side_count=5),
        build_tube(trestles, 0.18, color, side_count=3),
        build_boxes((ends_m.mean(), 0, top_m), (deck.length_m + 1, 1.4, 0.2), color),
        build_mirrored_pair(
            build_railing(
                stack_xyz(ends_m, 0.7, top_m + 0.2), ship.livery.gear, 1.05, *compute_railing_dimensions(ship)
            )
        ),
    )


def _add_manifold(ship: Ship, deck: DeckPlan) -> None:
    """Add the hose connections amidships, and the cranes that lift the hoses."""
    x_m = deck.compute_x(0.48) + 2.2 * np.arange(-2, 3)[:, None]
    y_m = 0.88 * deck.half_width_m * np.array([-1, -1, 1, 1])
    ship.add_parts(
        build_tube(
            stack_xyz(x_m, y_m, deck.z_m + np.array([0, 1.7, 1.7, 0])), 0.35, ship.livery.deck, side_count=5
        )
    )
    base_points = stack_xyz(deck.compute_x(0.48) + 7, 0.8 * deck.half_width_m * np.array([-1, 1]), deck.z_m)
    crane_count = 2 if ship.length_m > 200 else 1
    add_deck_cranes(ship, base_points[:crane_count], 4 + ship.length_m / 60, -0.06 * ship.length_m, 1.6)
    ship.add_parts(
        build_struts(base_points - (14, 0, 0), base_points + stack_xyz(-14, 0, 5), 0.25, ship.livery.gear)
    )
