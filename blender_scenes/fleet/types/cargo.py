"""Dry cargo ships: bulk carriers, low coasters, and general cargo ships with cranes or derricks."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.livery import (
    STEEL,
    WORKING_DECK_PALETTE,
    WORKING_HULL_PALETTE,
    choose_livery,
    sample_color,
)
from blender_scenes.fleet.parts import containers, deck_gear, masts, merchant
from blender_scenes.fleet.parts.cranes import add_deck_cranes, add_derricks
from blender_scenes.fleet.parts.houses import DeckPlan, add_slab, add_stories, foundation
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import (
    build_boxes,
    build_mirrored_pair,
    build_struts,
    build_tube,
    parse_color,
    stack_xyz,
)

_GENERAL_CARGO_HULL_PALETTE = {**WORKING_HULL_PALETTE, "#e2e2dc": 6}  # Reefers are white.


def build(ship: Ship) -> None:
    """Add the hull and parts of a dry cargo ship to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    variant = rng.sample_weighted(
        {
            "coaster": 2 if length_m < 125 else 0,
            "general": 1.3 if length_m < 190 else 0,
            "bulk": 1.5 if length_m > 135 else 0,
        }
    )
    is_general = variant == "general"
    freeboard_m = rng.about(length_m / (28 if is_general else 42))
    fullness = {"coaster": 0.6, "general": 0.2, "bulk": 1}[variant]
    load_fraction = merchant.sample_load_fraction(ship)
    hull = merchant.sample_merchant_hull(
        ship, rng.about(0.155 * length_m, 0.08), freeboard_m, load_fraction, fullness
    )
    ship.lay_down(
        replace(hull, sheer_m=rng.uniform(1, 2.5)) if is_general else hull,
        choose_livery(rng, _GENERAL_CARGO_HULL_PALETTE if is_general else WORKING_HULL_PALETTE),
    )
    merchant.add_merchant_fittings(ship, ("Bulk", "Carriers", "Shipping", ""), owner_name_probability=0.3)

    add_house = rng.sample_weighted(
        {
            _add_house_aft: 3,
            _add_house_forward: 0.4 if length_m < 230 else 0,
            _add_house_amidships: 2 if is_general and length_m > 100 else 0,
        }
    )
    start_m, end_m = add_house(ship, round(rng.about(1.5 + length_m / 62)))
    hold_count = 2 if variant == "coaster" else round(1 + (end_m - start_m) / 33)
    hold_edges_m = np.linspace(start_m, end_m, hold_count + 1)
    hatches = _add_hatches(
        ship, hold_edges_m, *((0.8, 1.2) if variant == "coaster" else (rng.uniform(0.55, 0.7), 7))
    )
    if variant == "coaster":
        _add_hatch_gantry(ship, hatches[0])
    elif is_general or length_m < rng.uniform(180, 230):
        _add_cargo_gear(ship, hold_edges_m, has_derricks=is_general and rng.sample_bool(0.4))
    else:
        masts.add_pole_masts(ship, ship.compute_deck_points(hold_edges_m[2:-1:2]), 8, ship.livery.gear)
    if variant != "bulk" and rng.sample_bool(0.3):
        _add_deck_cargo(ship, hatches)
    elif variant == "bulk" and length_m < 190 and rng.sample_bool(0.3):
        _add_log_stanchions(ship, hold_edges_m)


def _add_house_aft(ship: Ship, story_count: int) -> tuple[float, float]:
    """Add the house at the stern, and return the x range that is left for the holds."""
    return merchant.add_aft_island(ship, story_count), 0.9 * ship.length_m


def _add_house_amidships(ship: Ship, story_count: int) -> tuple[float, float]:
    """Add the house forward of one hold, as on reefers and older liners; return the other holds' x range."""
    aft_m = ship.dice.uniform(0.19, 0.26) * ship.length_m
    hatch = foundation(ship, 0.06 * ship.length_m, aft_m - 5, 0.25 * ship.hull.beam_m)
    add_stories(ship, hatch, "ribs", 1.4, color=ship.livery.deck)
    add_deck_cranes(ship, ship.compute_deck_points([aft_m - 2.5]), 6, -hatch.length_m, 2.4)
    return merchant.add_island(ship, aft_m, story_count), 0.9 * ship.length_m


def _add_house_forward(ship: Ship, story_count: int) -> tuple[float, float]:
    """Add the bridge at the bow and the funnel aft, as on lake freighters and heavy-lift ships.

    Return the x range that is left for the holds.
    """
    length_m = ship.length_m
    half_width_m = 0.44 * ship.hull.beam_m
    engine_deck = add_stories(
        ship, foundation(ship, 0.04 * length_m, 0.12 * length_m, half_width_m), "portholes"
    )
    merchant.add_engine_casing(ship, engine_deck, engine_deck.z_m + 5 + length_m / 30)
    floor = foundation(ship, 0.85 * length_m - 4, 0.91 * length_m, half_width_m)
    merchant.add_accommodation_tower(ship, add_stories(ship, floor, "portholes"), max(story_count - 1, 1))
    return engine_deck.fore_m + 2, floor.aft_m - 1


def _add_hatches(ship: Ship, hold_edges_m: np.ndarray, width_fraction: float, gap_m: float) -> list[DeckPlan]:
    """Add ribbed coamings with steel covers, and return the tops of the covers."""
    rng = ship.dice
    hull = ship.hull
    cover_color = rng.choice(
        (ship.livery.deck, sample_color(rng, WORKING_DECK_PALETTE), STEEL, ship.livery.hull)
    )
    height_m = rng.uniform(1.3, 2.2)
    covers = []
    for aft_m, fore_m in zip(hold_edges_m[:-1] + gap_m / 2, hold_edges_m[1:] - gap_m / 2, strict=True):
        half_width_m = min(width_fraction * hull.beam_m / 2, float(hull.compute_deck_half_width(fore_m)) - 1)
        floor = DeckPlan(aft_m, fore_m, half_width_m, hull.freeboard_m)
        rise_m = height_m + float(hull.compute_sheer(floor.compute_x(0.7)))
        coaming = add_stories(ship, floor, "ribs", rise_m, color=0.8 * ship.livery.deck, bay_m=5)
        covers.append(add_slab(ship, coaming.inset_edges(-0.3, -0.3, -0.3), 0.7, cover_color))
    deck_gear.add_clutter(
        ship, DeckPlan(hold_edges_m[0], hold_edges_m[-1], hull.beam_m / 2, hull.freeboard_m), 40, 1.6
    )
    return covers


def _add_cargo_gear(ship: Ship, hold_edges_m: np.ndarray, has_derricks: bool) -> None:
    rng = ship.dice
    hold_length_m = hold_edges_m[1] - hold_edges_m[0]
    if has_derricks:
        add_derricks(
            ship,
            ship.compute_deck_points(hold_edges_m[1:-1]),
            rng.about(8 + ship.length_m / 14),
            0.45 * hold_length_m,
        )
        return
    base_points = ship.compute_deck_points(hold_edges_m[1:-1], rng.choice((0, 0, 0.38)) * ship.hull.beam_m)
    jib_m = rng.choice((-0.85, 0.85)) * hold_length_m
    add_deck_cranes(
        ship, base_points, rng.about(3 + ship.length_m / 30, 0.25), jib_m, rng.about(1.6 + ship.length_m / 90)
    )


def _add_hatch_gantry(ship: Ship, hatch: DeckPlan) -> None:
    """Add the traveling gantry that lifts a coaster's hatch covers."""
    x_m = hatch.compute_x(ship.dice.uniform(0.05, 0.6)) + np.array([[-1], [1]])
    y_m = (hatch.half_width_m + 0.3) * np.array([-1, -1, 1, 1])
    deck_m = ship.hull.freeboard_m
    top_m = hatch.z_m + 2.6
    ship.add_parts(build_tube(stack_xyz(x_m, y_m, (deck_m, top_m, top_m, deck_m)), 0.35, ship.livery.gear))


def _add_deck_cargo(ship: Ship, hatches: list[DeckPlan]) -> None:
    """Add containers, or packs of sawn timber, on the hatch covers."""
    array_rng = ship.dice.array_rng
    is_timber = ship.dice.sample_bool(0.35)
    hatch_positions = []
    for hatch in hatches:
        bay_count = int(hatch.length_m / 12.5)
        x_m = hatch.compute_x(0.5) + 12.5 * (np.arange(bay_count) - (bay_count - 1) / 2)
        hatch_positions.append(
            stack_xyz(x_m[:, None], containers.compute_row_positions(2 * hatch.half_width_m), hatch.z_m)
        )
    base_points = np.concatenate([positions.reshape(-1, 3) for positions in hatch_positions])
    if not is_timber:
        containers.add_container_stacks(ship, base_points, array_rng.choice((0, 1, 2, 2), len(base_points)))
    elif len(base_points):
        shades = array_rng.uniform(0.6, 1.1, (len(base_points), 1)) * parse_color("#b99a68")
        ship.add_parts(
            build_boxes(base_points, stack_xyz(12.1, 2.4, array_rng.uniform(2, 3, len(base_points))), shades)
        )


def _add_log_stanchions(ship: Ship, hold_edges_m: np.ndarray) -> None:
    x_m = np.arange(hold_edges_m[0] + 3, hold_edges_m[-1] - 3, 4.5)
    base_points = ship.compute_deck_points(x_m, ship.hull.compute_deck_half_width(x_m) - 0.5)
    ship.add_parts(
        build_mirrored_pair(
            build_struts(base_points, base_points + stack_xyz(0, 0, 7.5), 0.3, ship.livery.deck)
        )
    )
