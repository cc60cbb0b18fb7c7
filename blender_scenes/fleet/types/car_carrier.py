"""Car carriers: high windowless sides, a quarter ramp, and a bridge near the bow."""

from dataclasses import replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Castle, Hull, Stern
from blender_scenes.fleet.livery import DARK_STEEL, choose_livery
from blender_scenes.fleet.parts import boats, deck_gear, markings, passenger
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import DeckPlan, add_stories
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import concatenate_meshes
from blender_scenes.primitives import (
    build_boxes,
    build_mirrored_pair,
    build_struts,
    stack_xyz,
    transform_mesh,
)

_HULL_PALETTE = {
    "#1b3268": 5,
    "#2462ad": 3,
    "#8b9196": 3,
    "#b9301f": 2,
    "#1f7350": 2,
    "#d8d8d2": 2,
    "#d2a22a": 1,
}
_HOUSE_PALETTE = {"#e6e6e2": 5, "#c3c7c9": 2, "#e4dfcc": 1}


def build(ship: Ship) -> None:
    """Add the hull and parts of a car carrier to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    roof_z_m = rng.about(4 + 0.115 * length_m, 0.07)
    foredeck_z_m = rng.uniform(0.62, 0.75) * roof_z_m
    sweep = rng.uniform(0.6, 1.8)
    garage_length_m = rng.uniform(0.95, 0.975) * length_m - sweep * (roof_z_m - foredeck_z_m)
    hull = Hull(
        length_m,
        beam_m=rng.about(0.168 * length_m, 0.06),
        freeboard_m=foredeck_z_m,
        draught_m=0.04 * length_m,
        boot_m=rng.uniform(0.5, 2.8),
        bow=Bow(entrance=0.16, flare=0.16, sharpness=0.55, rake=rng.uniform(0.3, 0.65)),
        stern=Stern(run=0.14, transom=0.94, tuck=0.55, rake=0.08),
        poop=Castle(garage_length_m, roof_z_m - foredeck_z_m, sweep=sweep, is_ramped=True),
        bulwark_fraction=0.04,
        has_bulb=True,
    )
    livery = choose_livery(rng, _HULL_PALETTE, passenger.DECK_PALETTE, _HOUSE_PALETTE, max_wear=0.7)
    ship.lay_down(hull, livery)
    _paint_topsides(ship, roof_z_m)
    passenger.add_mooring_decks(ship, 0.5 * roof_z_m)
    deck_gear.add_guard_rails(ship, end_fraction=garage_length_m / length_m)
    roof = DeckPlan(3, garage_length_m, hull.beam_m / 2, roof_z_m)
    _add_ventilators(ship, roof.select_section(0.03, 0.7))
    _add_accommodation(ship, roof.select_section(0.72, rng.uniform(0.93, 0.98), 0.72))
    ship.add_parts(build_boxes(roof.at(0.1, 0.45), (14, 8, 2.5), livery.house))
    add_funnels(
        ship,
        roof.at(0.1, 0.45) + stack_xyz(0, 0, 2.5),
        (rng.uniform(7, 11), 5.5, rng.uniform(5, 8)),
        rake=0.2,
    )
    _add_quarter_ramp(ship, roof_z_m)


def _paint_topsides(ship: Ship, roof_z_m: float) -> None:
    """Paint a pale band above a colored hull, with a boundary that is level or rises toward the bow."""
    rng = ship.dice
    livery = ship.livery
    length_m = ship.length_m
    boundary_z_m = rng.sample_weighted({0.4: 3, 0.55: 3, 0.85: 2}) * roof_z_m
    ship.topsides.draw_band(boundary_z_m, roof_z_m + 2, livery.house)
    if rng.sample_bool(0.35):
        curve_fractions = np.linspace(0, 1, 10)
        x_m = (0.68 + 0.32 * curve_fractions) * length_m
        z_m = boundary_z_m + curve_fractions**2 * roof_z_m
        ship.topsides.draw_polygon(np.append(x_m, length_m), np.append(z_m, boundary_z_m), livery.hull)
    elif rng.sample_bool(0.4):
        passenger.add_stripes(ship, boundary_z_m)
    suffixes = ("Auto Liners", "Lines", "Car Carriers", "RoRo")
    if boundary_z_m < 0.7 * roof_z_m:
        markings.add_owner_name(ship, suffixes, boundary_z_m, 0.95 * roof_z_m, livery.house)
    else:
        markings.add_owner_name(ship, suffixes, 0.35 * roof_z_m, boundary_z_m)
    markings.add_ship_name(ship, 0.35 * roof_z_m)
    ship.topsides.draw_ports(np.linspace(0.1, 0.8, 16) * length_m, roof_z_m - 1.3, (2.4, 1), DARK_STEEL)
    ship.topsides.draw_ports(
        0.4 * length_m, 0.3 * roof_z_m, (6, 0.2 * roof_z_m), 0.6 * livery.hull
    )  # Side door.


def _add_ventilators(ship: Ship, roof: DeckPlan) -> None:
    x_m = np.linspace(roof.aft_m, roof.fore_m, ship.dice.randint(9, 15))
    base_points = stack_xyz(x_m, ship.hull.compute_deck_half_width(x_m) - 1.8, roof.z_m)
    ship.add_parts(
        build_mirrored_pair(
            build_boxes(base_points, (ship.dice.uniform(2.5, 5), 2.6, 2.4), ship.livery.house, taper=0.85)
        )
    )
    deck_gear.add_clutter(ship, roof, 14, 3)


def _add_accommodation(ship: Ship, floor: DeckPlan) -> None:
    roof = add_stories(ship, floor, "cabins")
    passenger.add_mast_and_radomes(ship, passenger.add_wide_bridge(ship, replace(roof, nose_m=3)))
    boats.add_lifeboats(ship, (floor.compute_x(0.15), floor.half_width_m + 2, floor.z_m), 7.5)


def _add_quarter_ramp(ship: Ship, roof_z_m: float) -> None:
    """Add the ramp, stowed upright between two posts on the starboard quarter."""
    width_m = 0.36 * ship.hull.beam_m
    sill_m = 0.22 * roof_z_m
    height_m = roof_z_m + ship.dice.uniform(2, 6) - sill_m
    color = ship.dice.choice((ship.livery.hull, 0.6 * ship.livery.house))
    ribs = stack_xyz(-0.8, np.linspace(-0.45, 0.45, 5) * width_m, 0)
    ramp = [
        build_boxes((0, 0, 0), (1.2, width_m, height_m), color),
        build_struts(ribs, ribs + stack_xyz(0, 0, height_m), 0.4, 0.6 * color),
        build_boxes(
            stack_xyz(2.4, (-0.5 * width_m, 0.5 * width_m), 0), (4, 1.5, height_m + 1.5), ship.livery.house
        ),
    ]
    ship.add_parts(
        transform_mesh(concatenate_meshes(ramp), (-0.6, -0.26 * ship.hull.beam_m, sill_m), yaw_deg=12)
    )
