"""Fishing vessels: inshore potters, beam trawlers with outriggers, and stern trawlers."""

import numpy as np

from blender_scenes.fleet.hull import Bow, Castle, Hull, Stern
from blender_scenes.fleet.lettering import generate_registration
from blender_scenes.fleet.livery import (
    BLACK,
    ORANGE,
    WHITE,
    WHITE_PALETTE,
    YELLOW,
    choose_contrasting_color,
    choose_livery,
)
from blender_scenes.fleet.parts import boats, deck_gear, masts
from blender_scenes.fleet.parts.cranes import add_deck_cranes
from blender_scenes.fleet.parts.funnels import add_funnels
from blender_scenes.fleet.parts.houses import DeckPlan, add_roof_railing, add_stories, foundation, wheelhouse
from blender_scenes.fleet.parts.people import add_people
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import (
    build_boxes,
    build_ellipsoid,
    build_mirrored_pair,
    build_struts,
    build_tube,
    parse_color,
    replicate_mesh,
    stack_xyz,
)

_HULL_PALETTE = {
    "#1f4f96": 5,
    "#1a2848": 3,
    "#ad2a20": 4,
    "#e0e0da": 4,
    "#22664a": 2,
    "#4b9cc2": 2,
    "#232427": 2,
}
_HOUSE_PALETTE = {**WHITE_PALETTE, "#8fb6cc": 0.5, "#8a5a34": 0.5}
_NET_COLORS = ("#2f6b57", "#2c5e86", "#b5542a", "#33363a")


def build(ship: Ship) -> None:
    """Add the hull and parts of a fishing vessel to `ship`."""
    rng = ship.dice
    length_m = ship.length_m
    variant_weights = {
        _add_potter_fittings: 2 if length_m < 15 else 0,
        _add_beam_trawler_fittings: 1 if 12 < length_m < 45 else 0,
        _add_stern_trawler_fittings: 1 if length_m > 16 else 0,
    }
    add_fittings = rng.sample_weighted(variant_weights)
    has_shelter_deck = length_m > 22 and add_fittings is _add_stern_trawler_fittings
    forecastle = Castle(0.68 * length_m, 2.05) if has_shelter_deck else Castle(0.17 * length_m, length_m / 40)
    hull = Hull(
        length_m,
        beam_m=rng.about(1.5 + 0.2 * length_m, 0.07),
        freeboard_m=0.25 + length_m / 26,
        draught_m=0.09 * length_m,
        boot_m=rng.uniform(0.08, 0.15 + length_m / 90),
        bow=Bow(entrance=0.34, flare=0.1, sharpness=rng.uniform(0.6, 0.85), rake=rng.uniform(0.2, 0.75)),
        stern=Stern(
            run=0.25,
            transom=0 if add_fittings is _add_beam_trawler_fittings and rng.sample_bool(0.4) else 0.8,
            tuck=0.85,
            rake=0.3,
        ),
        sheer_m=rng.about(0.02 if has_shelter_deck else 0.055, 0.3) * length_m,
        slope=0.1,
        forecastle=forecastle,
        bulwark_m=min(0.25 + length_m / 40, 0.9),
        bulwark_fraction=1,
    )
    ship.lay_down(hull, choose_livery(rng, _HULL_PALETTE, houses=_HOUSE_PALETTE))
    _paint_topsides(ship)
    add_fittings(ship)


def _paint_topsides(ship: Ship) -> None:
    """Paint a contrasting sheer stripe or upper hull, and a large registration on both sides of the bow."""
    rng = ship.dice
    hull = ship.hull
    livery = ship.livery
    trim_color = choose_contrasting_color(livery.hull, livery.accent)
    stripe_z_m = hull.freeboard_m + 0.75 * hull.bulwark_m
    ship.topsides.draw_band(stripe_z_m, stripe_z_m + rng.choice((0.2 * hull.bulwark_m, 9)), trim_color)
    if rng.sample_bool(0.5):
        ship.topsides.draw_band(hull.boot_m, 1.5 * hull.boot_m, trim_color)
    deck_gear.rubbing_strake(ship, 0.02, 0.03 + hull.length_m / 600, trim_color)
    scuppers_m = np.linspace(0.12, 0.62, 6) * hull.length_m
    ship.topsides.draw_ports(scuppers_m, hull.freeboard_m + 0.1, (0.025 * hull.length_m, 0.12), BLACK)
    if hull.forecastle.rise_m > 2:
        ship.topsides.draw_ports(
            np.linspace(0.4, 0.88, 9) * hull.length_m, hull.freeboard_m + 1.7, (0.4, 0.4)
        )
    registration = generate_registration(rng)
    ship.topsides.write(
        registration,
        0.78 * hull.length_m,
        0.68 * stripe_z_m,
        (0.14 * hull.length_m, 0.4 * stripe_z_m),
        trim_color,
    )
    ship.topsides.write_on_transom(registration, 0.68 * stripe_z_m, 0.25 * stripe_z_m, trim_color)


def _add_wheelhouse(ship: Ship, aft_fraction: float, fore_fraction: float) -> DeckPlan:
    """Add a wheelhouse, on a deckhouse if the ship is longer than 17 m, and return its roof."""
    rng = ship.dice
    length_m = ship.length_m
    floor = foundation(
        ship,
        aft_fraction * length_m,
        fore_fraction * length_m,
        rng.uniform(0.26, 0.34) * ship.hull.beam_m,
        0.03 * length_m,
    )
    if length_m > 17:
        deck = add_stories(ship, floor, "portholes", min(length_m / 12, 2.4), roof_color=ship.livery.deck)
        add_roof_railing(ship, deck, 0.9)
        add_funnels(
            ship, deck.at(0.13, 0.4), (0.05 * length_m, 0.035 * length_m, 2 + length_m / 25), rake=0.15
        )
        boats.add_life_rafts(ship, deck.at(0.2, 0.8))
        deck_gear.add_clutter(ship, deck, 6, 1)
        floor = deck.select_section(0.35, 0.95, 0.88)
    else:
        floor = add_stories(ship, floor, "plain", rng.uniform(0.02, 0.05) * length_m)
    roof = wheelhouse(ship, floor, min(1.6 + length_m / 35, 2.5), rake=rng.uniform(-0.22, 0.15))
    masts.radar_mast(ship, roof.at(0.35), rng.about(1 + length_m / 6.5), style=rng.choice(("pole", "tripod")))
    masts.add_antennas(ship, roof, 2.5 + length_m / 12)
    deck_gear.add_lifebuoys(ship, floor.at(0.3, 1) + stack_xyz(0, 0.05, 0.4))
    return roof


def _add_working_deck(ship: Ship, aft_fraction: float, fore_fraction: float) -> None:
    """Add fish boxes, a pile of net, floats and up to two people between two fractions of the length."""
    rng = ship.dice
    hull = ship.hull
    center_x_m = (aft_fraction + fore_fraction) / 2 * hull.length_m
    deck = DeckPlan(
        aft_fraction * hull.length_m,
        fore_fraction * hull.length_m,
        0.42 * hull.beam_m,
        float(hull.compute_deck_z(center_x_m)) - 0.1,
    )
    net_color = parse_color(rng.choice(_NET_COLORS))
    deck_gear.add_clutter(
        ship, deck, 12, 0.6 + hull.length_m / 25, [net_color, net_color, ORANGE, YELLOW, WHITE, BLACK]
    )
    ship.add_parts(
        build_ellipsoid(
            deck.at(0.3),
            (0.2 * deck.length_m, 0.25 * hull.beam_m, 1.5 * hull.bulwark_m),
            net_color,
            side_count=7,
        )
    )
    x_m = rng.array_rng.uniform(deck.aft_m, deck.fore_m, 4)
    floats = stack_xyz(
        x_m, hull.compute_half_beam(x_m, hull.compute_rail_z(x_m)) + 0.1, hull.compute_rail_z(x_m) - 0.25
    )
    ship.add_parts(
        build_mirrored_pair(
            replicate_mesh(build_ellipsoid((0, 0, 0), (0.16, 0.16, 0.21), ORANGE, side_count=6), floats)
        )
    )
    add_people(ship, ship.compute_deck_points(x_m[: rng.randint(0, 2)], 0.2 * hull.beam_m))


def _add_potter_fittings(ship: Ship) -> None:
    """Add a small wheelhouse at either end, a hauling davit, and marker buoys with flags."""
    rng = ship.dice
    length_m = ship.length_m
    is_forward = rng.sample_bool(0.6)
    roof = _add_wheelhouse(ship, *((0.5, 0.74) if is_forward else (0.17, 0.39)))
    _add_working_deck(ship, *((0.08, 0.46) if is_forward else (0.44, 0.76)))
    base_point = ship.compute_deck_points((0.12 if is_forward else 0.78) * length_m)
    masts.add_pole_masts(ship, base_point, 0.42 * length_m, ship.livery.gear)
    head = base_point + stack_xyz(0, 0, 0.4 * length_m)
    masts.add_stays(ship, head, roof.at(0.4))
    davit = ship.compute_deck_points(
        0.45 * length_m, -ship.hull.beam_m * np.array([0.36, 0.36, 0.52]), (0, 1.7, 2)
    )
    ship.add_parts(build_tube(davit, 0.05, ship.livery.gear))
    poles = ship.compute_deck_points(0.06 * length_m, rng.array_rng.uniform(-0.3, 0.3, 3) * ship.hull.beam_m)
    tops = poles + rng.array_rng.uniform((-0.5, -0.2, 2.2), (0.1, 0.2, 3), (3, 3))
    flag_color = rng.choice((BLACK, ORANGE))
    ship.add_parts(
        build_struts(poles, tops, 0.02, BLACK, side_count=3),
        build_boxes(tops - (0.2, 0, 0.3), (0.4, 0.02, 0.3), flag_color),
    )
    if rng.sample_bool(0.5):
        deck_gear.add_tire_fenders(ship, (0.3, 0.45, 0.6), 0.28)


def _add_beam_trawler_fittings(ship: Ship) -> None:
    """Add an aft wheelhouse, and a goalpost mast with raised outriggers from which the nets hang."""
    rng = ship.dice
    hull = ship.hull
    color = ship.livery.gear
    roof = _add_wheelhouse(ship, 0.12, 0.38)
    _add_working_deck(ship, 0.42, 0.78)
    x_m = 0.62 * hull.length_m
    height_m = rng.about(0.3 * hull.length_m)
    radius_m = 0.04 + hull.length_m / 250
    heel = ship.compute_deck_points(x_m, 0.36 * hull.beam_m)
    head = ship.compute_deck_points(x_m, 0, height_m)
    tip = heel + stack_xyz(-0.04 * hull.length_m, rng.uniform(0.03, 0.14) * hull.length_m, 1.3 * height_m)
    frame = build_struts(heel, [head, tip], radius_m, color, side_count=5, taper=0.7)
    brace = build_struts(ship.compute_deck_points(0.85 * hull.length_m), head, 0.7 * radius_m, color)
    net_base = ship.compute_deck_points(x_m - 0.08 * hull.length_m, 0.35 * hull.beam_m)
    net = build_struts(
        net_base,
        (heel + 4 * tip) / 5,
        0.022 * hull.length_m,
        parse_color(rng.choice(_NET_COLORS)),
        side_count=5,
        taper=0.1,
    )
    ship.add_parts(build_mirrored_pair(frame), brace, build_mirrored_pair(net))
    masts.add_pole_masts(ship, head, 0.35 * height_m, color)
    masts.add_stays(ship, head, [tip, tip * (1, -1, 1), roof.at(0.4), hull.rail[-1]])
    masts.add_stays(ship, [tip, tip * (1, -1, 1)], roof.at(0.8))


def _add_stern_trawler_fittings(ship: Ship) -> None:
    """Add a forward wheelhouse, and gantries, a net drum and trawl doors aft."""
    rng = ship.dice
    hull = ship.hull
    color = ship.livery.gear
    roof = _add_wheelhouse(ship, rng.uniform(0.42, 0.52), 0.76)
    _add_working_deck(ship, 0.06, 0.28)
    height_m = rng.about(2 + 0.11 * hull.length_m)
    radius_m = 0.08 + hull.length_m / 130
    gantry_fractions = [0.07, 0.36] if hull.length_m > 28 else [0.07]
    x_m = np.array(gantry_fractions)[:, None] * hull.length_m
    gantries = ship.compute_deck_points(
        x_m, hull.beam_m * np.array([-0.37, -0.3, 0.3, 0.37]), height_m * np.array([0, 1, 1, 0])
    )
    gantry_tops = gantries[:, 1] * (1, 0, 1)
    drum = ship.compute_deck_points(
        0.22 * hull.length_m, 0.2 * hull.beam_m * np.array([-1, 1]), 0.22 * height_m
    )
    doors = ship.compute_deck_points(0.05 * hull.length_m, 0.44 * hull.beam_m, 0.2)
    ship.add_parts(
        build_tube(gantries, radius_m, color),
        build_mirrored_pair(
            build_struts(
                gantries[0, 2],
                ship.compute_deck_points(0.18 * hull.length_m, 0.4 * hull.beam_m),
                radius_m / 2,
                color,
            )
        ),
        build_struts(drum[0], drum[1], 0.18 * height_m, parse_color(rng.choice(_NET_COLORS)), side_count=8),
        build_struts(drum, drum * (1, 1.06, 1), 0.25 * height_m, color, side_count=10, capped=True),
        build_mirrored_pair(
            build_boxes(doors, (0.3 * height_m, 0.2, 0.38 * height_m), parse_color("#5c3a28"))
        ),
    )
    masts.add_pole_masts(
        ship, np.vstack([gantry_tops, ship.compute_deck_points(0.9 * hull.length_m)]), 0.65 * height_m, color
    )
    masts.add_stays(ship, gantry_tops[0], roof.at(0.3))
    if hull.length_m > 28:
        add_deck_cranes(
            ship,
            ship.compute_deck_points([0.83 * hull.length_m], 0.1 * hull.beam_m),
            2.2,
            0.1 * hull.length_m,
            0.7,
        )
    deck_gear.add_guard_rails(ship, 0.78, height_m=0.5)
