"""Sailboats: sloops, ketches, catamarans and gaff schooners, with their sails set or furled."""

from dataclasses import dataclass, replace

import numpy as np

from blender_scenes.fleet.hull import Bow, Hull, Stern
from blender_scenes.fleet.livery import (
    PLEASURE_BOTTOM_PALETTE,
    STEEL,
    TEAK,
    WHITE,
    choose_contrasting_color,
    choose_livery,
    sample_color,
)
from blender_scenes.fleet.parts import deck_gear, masts, sails
from blender_scenes.fleet.parts.houses import DeckPlan, add_slab, add_stories
from blender_scenes.fleet.parts.people import add_people
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_boxes, build_mirrored_pair, build_struts, stack_xyz

_HULL_PALETTE = {"#ececea": 12, "#17244a": 3, "#1c1d22": 1, "#9b2420": 1, "#1d4a38": 0.7, "#9fa6ab": 0.7}
_SAIL_PALETTE = {"#f0efe9": 10, "#e6dcc2": 2, "#4a4d52": 1}
_CANVAS_PALETTE = {"#1b2c5e": 5, "#2456a0": 2, "#d8d4c6": 2, "#6c7075": 2, "#6e2026": 1}


@dataclass(frozen=True)
class MastLayout:
    """The position, height and boom length of a mast, as fractions of the boat's length."""

    x_fraction: float
    height_fraction: float
    boom_fraction: float


_RIGS = {
    "sloop": (MastLayout(0.57, 1.2, 0.36),),
    "catamaran": (MastLayout(0.58, 1.25, 0.42),),
    "ketch": (MastLayout(0.63, 1.05, 0.33), MastLayout(0.22, 0.72, 0.21)),
    "schooner": (MastLayout(0.7, 0.78, 0.27), MastLayout(0.39, 0.9, 0.38)),
}


def build(ship: Ship) -> None:
    """Add the hull, rig and crew of a sailboat to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    rig_weights = {
        "sloop": 5,
        "ketch": 1 if length_m > 11 else 0,
        "catamaran": 1 if 10 < length_m < 20 else 0,
        "schooner": 4 if length_m > 17 else 0,
    }
    rig = rng.sample_weighted(rig_weights)
    livery = choose_livery(
        rng, _HULL_PALETTE, {"#dcdcd6": 2, "#a58a66": 1}, bottoms=PLEASURE_BOTTOM_PALETTE, max_wear=0.12
    )
    hull_y_m = (-0.19 * length_m, 0.19 * length_m) if rig == "catamaran" else (0,)
    ship.lay_down(_sample_hull(ship, rig), livery, hull_y_m)
    freeboard_m = ship.hull.freeboard_m
    trim_color = choose_contrasting_color(livery.hull, livery.accent)
    ship.topsides.draw_band(0.8 * freeboard_m, rng.uniform(0.83, 0.9) * freeboard_m, trim_color)
    ship.topsides.draw_band(0.13, 0.19, trim_color)
    if rig != "schooner" and length_m > 10:
        ship.topsides.draw_ports(
            np.array([0.35, 0.5, 0.65]) * length_m, 0.62 * freeboard_m, (0.05 * length_m, 0.14)
        )
    canvas_color = sample_color(rng, _CANVAS_PALETTE)
    cabin_top = _add_catamaran_saloon(ship) if rig == "catamaran" else _add_coachroof(ship, canvas_color)
    is_sailing = rng.sample_bool(0.65)
    ship.is_mirrored = rng.sample_bool(0.5)  # Mirroring puts the boat on the other tack.
    _add_rig(ship, rig, cabin_top.z_m, canvas_color, is_sailing)
    crew_count = rng.randint(int(is_sailing), 3)
    seats = ship.compute_deck_points(
        length_m * np.array([0.12, 0.18, 0.24]), ship.hull.beam_m * np.array([0, -0.25, 0.22]), 0.3
    )
    add_people(ship, seats[:crew_count], "sitting")
    if rig != "catamaran":
        masts.add_ensign(ship, ship.compute_deck_points(ship.hull.deck_edge[0, 0] + 0.2), 0.6 + length_m / 18)
        ship.heel_deg = rng.uniform(2, 10) * is_sailing
        if not is_sailing and rng.sample_bool(0.5):
            deck_gear.add_fenders(ship, (0.3, 0.45, 0.6), 0.6, rng.choice((WHITE, canvas_color)))


def _sample_hull(ship: Ship, rig: str) -> Hull:
    rng = ship.dice
    length_m = ship.length_m
    is_classic = rig == "schooner" or (rig != "catamaran" and rng.sample_bool(0.3))
    beam_m = (
        0.14 * length_m
        if rig == "catamaran"
        else rng.about(1.4 + 0.19 * length_m, 0.06) * (0.88 if is_classic else 1)
    )
    freeboard_scale = 1.3 if rig == "catamaran" else (0.8 if is_classic else 1)
    return Hull(
        length_m,
        beam_m=beam_m,
        freeboard_m=(0.45 + 0.05 * length_m) * freeboard_scale,
        draught_m=0.06 * length_m,
        boot_m=0.08,
        bow=Bow(
            entrance=0.52,
            flare=0.02,
            sharpness=0.85,
            rake=rng.uniform(0.9, 1.4) if is_classic else rng.uniform(0.05, 0.6),
        ),
        stern=Stern(run=0.4, transom=0.45, tuck=0.4, rake=1.5)
        if is_classic
        else Stern(run=0.35, transom=0.8, tuck=0.85, rake=-rng.uniform(0.1, 0.7)),
        sheer_m=(0.035 if is_classic else 0.012) * length_m,
        slope=0.16,
        bulwark_m=0.3 if rig == "schooner" else 0.06,
        bulwark_fraction=1,
    )


def _add_coachroof(ship: Ship, canvas_color: np.ndarray) -> DeckPlan:
    """Add a low cabin, a spray hood and cockpit coamings, and return the cabin's roof."""
    rng = ship.dice
    hull = ship.hull
    length_m = ship.length_m
    floor = DeckPlan(0.3 * length_m, 0.72 * length_m, 0.3 * hull.beam_m, hull.freeboard_m, 0.2 * length_m)
    facade = rng.choice(("saloon", "windows", "ribbon"))
    roof = add_stories(ship, floor, facade, 0.3 + length_m / 55, rake=2, tumblehome=0.3, bay_m=0.8)
    coaming = build_boxes(
        ship.compute_deck_points(0.19 * length_m, 0.26 * hull.beam_m),
        (0.22 * length_m, 0.35, 0.28),
        ship.livery.house,
        0.9,
    )
    ship.add_parts(
        build_mirrored_pair(coaming),
        build_boxes(ship.compute_deck_points(0.12 * length_m), (0.5, 0.6, 0.3), ship.livery.house),
    )
    if rng.sample_bool(0.65):
        hood = replace(roof, aft_m=roof.aft_m - 0.2, fore_m=roof.aft_m + 1.3, nose_m=0.5).inset_edges(
            side_m=0.1
        )
        add_stories(ship, hood, "plain", 0.55, rake=1, tumblehome=0.3, color=canvas_color)
    deck_gear.add_guard_rails(ship, color=STEEL, height_m=0.6)
    return roof


def _add_catamaran_saloon(ship: Ship) -> DeckPlan:
    length_m = ship.length_m
    freeboard_m = ship.hull.freeboard_m
    cross_deck = DeckPlan(
        0.08 * length_m, 0.72 * length_m, 0.21 * length_m, 0.6 * freeboard_m, can_overhang=True
    )
    deck = add_slab(ship, cross_deck, 0.4 * freeboard_m + 0.08)
    floor = replace(deck.select_section(0.36, 0.97, 0.9), nose_m=0.14 * length_m)
    roof = add_stories(ship, floor, "ribbon", 1.2, rake=0.7, tumblehome=0.2)
    crossbeam = ship.compute_deck_points(0.95 * length_m, ship.hull_y_m)
    ship.add_parts(
        build_struts(crossbeam[0], crossbeam[1], 0.08, STEEL),
        build_mirrored_pair(build_boxes(deck.at(0.1, 0.7), (0.08, 0.08, 1.2), STEEL)),
    )
    return add_slab(ship, replace(roof, aft_m=deck.compute_x(0.07)), 0.1)


def _add_rig(ship: Ship, rig: str, cabin_top_m: float, canvas_color: np.ndarray, is_sailing: bool) -> None:
    rng = ship.dice
    length_m = ship.length_m
    is_gaff = rig == "schooner"
    spar_color = TEAK if is_gaff else rng.sample_weighted({0.85: 4, 0.5: 3, 0.04: 1}) * np.ones(3)
    sail_color = sample_color(rng, {**_SAIL_PALETTE, "#8c4029": 3 if is_gaff else 0})
    sheet_deg = rng.uniform(8, 24) * is_sailing  # Zero if the sails are furled.
    height_scale = rng.uniform(0.92, 1.08)
    heads = []
    for mast in _RIGS[rig]:
        base_point = ship.compute_deck_points(mast.x_fraction * length_m)
        height_m = height_scale * mast.height_fraction * length_m
        head = base_point + stack_xyz(0, 0, 0.97 * height_m)
        tack = stack_xyz(base_point[0], 0, cabin_top_m + 0.85)
        sails.add_mast(ship, base_point, height_m, spar_color)
        clew = sails.add_boom(ship, tack, mast.boom_fraction * length_m, sheet_deg, spar_color)
        heads.append(head)
        masts.add_stays(ship, clew, [head, ship.compute_deck_points(max(clew[0], 0.1 * length_m))])
        if not is_sailing:
            sails.add_furled_sail(
                ship,
                tack + stack_xyz(0, 0, 0.22),
                clew + stack_xyz(0, 0, 0.12),
                0.12 + length_m / 100,
                canvas_color,
            )
        elif is_gaff:
            throat = tack + 0.62 * (head - tack)
            peak = throat + 0.7 * (clew - tack) + stack_xyz(0, 0, 0.22 * height_m)
            ship.add_parts(
                sails.build_sail(tack, throat, clew, peak, sail_color),
                build_struts(throat, peak, length_m / 250, spar_color),
            )
        else:
            ship.add_parts(
                sails.build_sail(tack, head, clew, head + 0.05 * (clew - tack), sail_color, roach=0.12)
            )
    stay_scale_y = 1 if rig == "catamaran" else 0
    masts.add_stays(ship, heads[-1], ship.hull.rail[0] * (1, stay_scale_y, 1))
    _add_headsails(ship, heads[0], sail_color, spar_color if is_gaff else None, is_sailing)


def _add_headsails(
    ship: Ship, head: np.ndarray, sail_color: np.ndarray, bowsprit_color: np.ndarray | None, is_sailing: bool
) -> None:
    """Add a jib or a spinnaker. If `bowsprit_color` is given, add a bowsprit with a second jib."""
    rng = ship.dice
    length_m = ship.length_m
    tacks = [ship.compute_deck_points((0.95 if len(ship.hull_y_m) > 1 else 0.985) * length_m, 0, 0.05)]
    if bowsprit_color is not None:
        tacks.append(tacks[0] + length_m * stack_xyz(0.14, 0, 0.03))
        ship.add_parts(
            build_struts(
                ship.compute_deck_points(0.9 * length_m),
                tacks[1],
                length_m / 160,
                bowsprit_color,
                side_count=5,
            )
        )
    masts.add_stays(ship, tacks, head)
    if is_sailing and bowsprit_color is None and rng.sample_bool(0.2):
        sails.add_spinnaker(ship, tacks[0], head)
        return
    for index, tack in enumerate(tacks):
        top = tack + 0.92 * (head - tack)
        if is_sailing:
            clew_x_fraction = -rng.uniform(0.85, 1.1) + 0.35 * index
            clew = tack + (tack[0] - head[0]) * stack_xyz(clew_x_fraction, 0.3, 0.12 + 0.3 * index)
            ship.add_parts(sails.build_sail(tack, top, clew, top, sail_color))
        else:
            sails.add_furled_sail(ship, tack, top, 0.03 + length_m / 300, sail_color)
