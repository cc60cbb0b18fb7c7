"""Container ships. Feeders have the bridge aft; it is farther forward on larger ships."""

import numpy as np

from blender_scenes.fleet.livery import DARK_STEEL, STEEL, choose_livery
from blender_scenes.fleet.parts import containers, merchant
from blender_scenes.fleet.parts.cranes import add_deck_cranes
from blender_scenes.fleet.parts.houses import STORY_HEIGHT_M, add_stories, foundation
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, stack_xyz

_BAY_M = containers.LENGTH_M + 1.8
_COAMING_M = 2.2


def build(ship: Ship) -> None:
    """Add the hull and parts of a container ship to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    load_fraction = rng.betavariate(2.2, 1)
    beam_m = rng.about(5 + 0.128 * length_m, 0.07)
    hull = merchant.sample_merchant_hull(
        ship, beam_m, rng.about(0.5 + length_m / 32), 0.3 + 0.7 * load_fraction, fullness=0
    )
    ship.lay_down(hull, choose_livery(rng, max_wear=0.8))
    merchant.add_merchant_fittings(ship, ("Line", "Lines", "Shipping", ""), owner_name_probability=0.7)

    max_tier_count = round(1.8 + length_m / 50)
    x_ranges_m = _add_superstructure(ship, story_count=max_tier_count + (2 if length_m > 150 else 1))
    bay_x_m = np.concatenate([_compute_bay_centers(*x_range_m) for x_range_m in x_ranges_m])
    _add_hatches_and_lashing_bridges(ship, bay_x_m)
    _add_cargo(ship, bay_x_m, max_tier_count, load_fraction)
    if length_m < 210 and rng.sample_bool(0.4):
        base_points = ship.compute_deck_points(bay_x_m[1:-1:3] - _BAY_M / 2, rng.choice((0, 0.36)) * beam_m)
        add_deck_cranes(
            ship, base_points, _COAMING_M + max_tier_count * containers.HEIGHT_M + 1, 2 * _BAY_M, 3.2
        )


def _add_superstructure(ship: Ship, story_count: int) -> list[tuple[float, float]]:
    """Add one or two islands, and return the x ranges that are left for cargo."""
    rng = ship.dice
    length_m = ship.length_m
    bow_x_m = 0.925 * length_m
    half_width_m = 0.47 * ship.hull.beam_m
    if length_m < rng.uniform(170, 240):
        return [(merchant.add_aft_island(ship, story_count), bow_x_m)]
    has_two_islands = length_m > rng.uniform(290, 350)
    funnel_x_m = 4 + _BAY_M * round(rng.uniform(0.15, 0.23) * length_m / _BAY_M)
    island_gap_m = _BAY_M * round(0.4 * length_m / _BAY_M) if has_two_islands else 0
    cabins_x_m = funnel_x_m + 12 + island_gap_m
    engine_deck = add_stories(ship, foundation(ship, funnel_x_m, funnel_x_m + 11.9, half_width_m), "doors")
    boat_deck = add_stories(ship, foundation(ship, cabins_x_m, cabins_x_m + 13, half_width_m), "portholes")
    merchant.add_accommodation_tower(ship, boat_deck, story_count - 1)
    merchant.add_engine_casing(ship, engine_deck, engine_deck.z_m + story_count * STORY_HEIGHT_M)
    return [(3.9, funnel_x_m), (funnel_x_m + 11.9, cabins_x_m), (cabins_x_m + 13, bow_x_m)]


def _compute_bay_centers(aft_m: float, fore_m: float) -> np.ndarray:
    return aft_m + _BAY_M * (0.5 + np.arange(int((fore_m - aft_m) / _BAY_M)))


def _compute_bay_floor_z(ship: Ship, bay_x_m: np.ndarray) -> np.ndarray:
    return (
        np.maximum(ship.hull.compute_deck_z(bay_x_m - 6), ship.hull.compute_deck_z(bay_x_m + 6)) + _COAMING_M
    )


def _compute_bay_half_width(ship: Ship, bay_x_m: np.ndarray) -> np.ndarray:
    return np.minimum(
        ship.hull.compute_deck_half_width(bay_x_m - 6), ship.hull.compute_deck_half_width(bay_x_m + 6)
    )


def _add_hatches_and_lashing_bridges(ship: Ship, bay_x_m: np.ndarray) -> None:
    floor_m = _compute_bay_floor_z(ship, bay_x_m)
    width_m = 2 * _compute_bay_half_width(ship, bay_x_m)
    color = ship.dice.choice((ship.livery.deck, STEEL, ship.livery.hull))
    coamings = ship.compute_deck_points(bay_x_m)
    frames = ship.compute_deck_points(bay_x_m - 6.6)
    frame_top_m = floor_m + containers.HEIGHT_M * int(ship.length_m / 120)
    ship.add_parts(
        build_boxes(coamings, stack_xyz(12, 0.8 * width_m, floor_m - coamings[:, 2] - 0.5), 0.5 * DARK_STEEL),
        build_boxes(stack_xyz(bay_x_m, 0, floor_m - 0.5), stack_xyz(12.4, width_m - 0.4, 0.5), color),
        build_boxes(frames, stack_xyz(0.7, 0.95 * width_m, frame_top_m - frames[:, 2]), color),
    )


def _add_cargo(ship: Ship, bay_x_m: np.ndarray, max_tier_count: int, load_fraction: float) -> None:
    """Add container stacks in blocks of equal height, lower toward the bow to clear the bridge's view."""
    array_rng = ship.dice.array_rng
    row_y_m = containers.compute_row_positions(ship.hull.beam_m)
    height_factors = np.interp(bay_x_m / ship.length_m, (0.6, 0.92), (1, 0.6))
    bay_tier_counts = (
        max_tier_count
        * height_factors
        * (0.45 + 0.6 * load_fraction - array_rng.random(len(bay_x_m)) ** 2 * (0.95 - 0.7 * load_fraction))
    )
    sampled_offsets = array_rng.choice((0, 0, 0, -1, -1, -2), (len(bay_x_m), len(row_y_m)))
    block_tier_offsets = sampled_offsets.repeat(3, axis=1)[:, : len(row_y_m)]
    tier_counts = np.minimum(np.ceil(bay_tier_counts[:, None]) + block_tier_offsets, max_tier_count)
    tier_counts *= abs(row_y_m) + 1.1 < _compute_bay_half_width(ship, bay_x_m)[:, None]
    base_points = stack_xyz(bay_x_m[:, None], row_y_m, _compute_bay_floor_z(ship, bay_x_m)[:, None])
    containers.add_container_stacks(ship, base_points.reshape(-1, 3), tier_counts.ravel())
