"""Isolated objects in the water: buoys, beacons, lighthouses and wind turbines.

Each is about as wide as its site.
"""

import numpy as np

from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives import (
    build_boxes,
    build_ellipsoid,
    build_lattice,
    build_revolved_surface,
    build_struts,
    make_rectangle_ring,
    stack_xyz,
    transform_mesh,
)
from blender_scenes.shore.nature import ROCK_PALETTE, build_boulders
from blender_scenes.shore.site import Site

_MARK_PALETTE = "#c42b1f #c42b1f #1f8a4c #1f8a4c #e2b81c #e8631c #e6e6e0"
_DARK_COLOR = np.full(3, 0.025)


def build_buoy(site: Site) -> list[Mesh]:
    """Build a can, conical, mooring, spar or pillar buoy."""
    color = site.sample_colors(_MARK_PALETTE)
    profile_colors = [0.2 * color, 0.5 * color, color, color]
    shapes = [
        [build_revolved_surface((0.3, 0.3, 0.3, 0), (-0.2, 0.08, 0.75, 0.75), profile_colors)],  # Can.
        [build_revolved_surface((0.3, 0.32, 0.3, 0.02), (-0.2, 0.08, 0.2, 0.9), profile_colors)],  # Conical.
        [
            build_ellipsoid((0, 0, 0.08), 0.16, color),
            build_struts((0, 0, 0), (0, 0, 0.45), 0.012, _DARK_COLOR),
        ],  # Mooring.
        [
            build_revolved_surface((0.08, 0.09, 0.08, 0.05), (-0.2, 0.1, 0.3, 1.3), profile_colors),
            _build_topmark(site, 1.3, color),
        ],  # Spar.
        [
            build_revolved_surface((0.33, 0.33, 0.33, 0), (-0.2, 0.06, 0.2, 0.24), profile_colors),
            build_lattice(
                make_rectangle_ring((-0.17, 0.17), (-0.17, 0.17), 0.2),
                make_rectangle_ring((-0.07, 0.07), (-0.07, 0.07), 1),
                2,
                0.018,
                color,
            ),
            build_boxes((0, 0, 0.72), (0.22, 0.22, 0.26), _DARK_COLOR if site.sample_bool(0.3) else color),
            _build_topmark(site, 1, color),
        ],
    ]
    shape = shapes[site.rng.choice(len(shapes), p=(0.15, 0.15, 0.15, 0.15, 0.4))]
    return [
        transform_mesh(
            concatenate_meshes(shape),
            (0, site.depth_m / 2, 0),
            site.width_m,
            pitch_deg=site.rng.uniform(-8, 8),
        )
    ]


def build_beacon(site: Site) -> list[Mesh]:
    """Build a pile or a braced platform with a daymark."""
    color = site.sample_colors(_MARK_PALETTE)
    steel_color = site.sample_colors("#3a3632 #77736c #5a4030")
    height = site.rng.uniform(1, 2)
    deck = make_rectangle_ring((-0.2, 0.2), (-0.2, 0.2), height)
    legs = (
        build_lattice(deck * (2, 2, 0), deck, 2, 0.03, steel_color)
        if site.sample_bool(0.5)
        else build_revolved_surface((0.09, 0.09), (0, height), steel_color)
    )
    top = build_boxes(
        [(0, 0, height), (0, 0, height + 0.05)], [(0.6, 0.6, 0.05), (0.26, 0.26, 0.35)], [steel_color, color]
    )
    return [
        transform_mesh(
            concatenate_meshes([legs, top, _build_topmark(site, height + 0.4, color)]),
            (0, site.depth_m / 2, 0),
            site.width_m,
        )
    ]


def build_lighthouse(site: Site) -> list[Mesh]:
    """Build a lighthouse and a keeper's house on a pile of boulders."""
    width_m = site.width_m
    center_y_m = site.depth_m / 2
    boulder_positions = stack_xyz(
        site.sample_x_positions(24, 0.2 * width_m), center_y_m * site.rng.uniform(0.6, 1.3, 24), 0
    )
    house = build_boxes(
        [(0.28, 0, 0), (0.28, 0, 0.2)],
        [(0.34, 0.2, 0.2), (0.36, 0.22, 0.04)],
        [(0.8,) * 3, (0.25, 0.07, 0.04)],
    )
    return [
        build_boulders(site, boulder_positions, 0.16 * width_m, site.sample_colors(ROCK_PALETTE)),
        transform_mesh(
            concatenate_meshes([build_light_tower(site), house]),
            (0, center_y_m, 0.02 * width_m),
            site.rng.uniform(0.4, 0.7) * width_m,
        ),
    ]


def build_wind_turbine(site: Site) -> list[Mesh]:
    """Build an offshore wind turbine with a random yaw and rotor angle."""
    base_color = site.sample_colors("#e6e8ea")
    hub = stack_xyz(0, -0.04, 0.8)
    angles = site.rng.uniform(0, 2 * np.pi) + np.arange(3) * 2 * np.pi / 3
    parts = [
        build_revolved_surface((0.025, 0.025), (0, 0.11), site.sample_colors("#e2b81c")),
        build_revolved_surface((0.02, 0.013), (0.11, 0.8), base_color),
        build_boxes((0, 0, 0.78), (0.04, 0.1, 0.04), base_color),
        build_struts(
            hub, hub + 0.48 * stack_xyz(np.cos(angles), 0, np.sin(angles)), 0.016, base_color, taper=0.2
        ),
    ]
    return [
        transform_mesh(
            concatenate_meshes(parts),
            (0, site.depth_m / 2, 0),
            site.width_m,
            yaw_deg=site.rng.uniform(-60, 60),
        )
    ]


def build_light_tower(site: Site) -> Mesh:
    """Build a plain or banded tower of unit height, with a gallery and a lantern."""
    base_color = site.sample_colors("#ecebe6 #ecebe6 #b9b2a2")
    color = site.sample_colors("#b52a20 #1f7a48 #222222 #ecebe6")
    band_count = site.rng.choice([1, 2, 3, 5])
    heights = np.repeat(np.linspace(0, 0.78, band_count + 1), 2)[1:-1]
    band_colors = np.repeat(
        [color if band_index % 2 else base_color for band_index in range(band_count)], 2, axis=0
    )
    lantern_colors = [color, color, color, _DARK_COLOR, _DARK_COLOR, color, color]
    return concatenate_meshes(
        [
            build_revolved_surface(0.12 - 0.06 * heights, heights, band_colors),
            build_revolved_surface(
                (0.07, 0.12, 0.12, 0.055, 0.055, 0.07, 0),
                (0.76, 0.78, 0.81, 0.81, 0.92, 0.92, 1),
                lantern_colors,
                10,
                False,
            ),
        ]
    )


def _build_topmark(site: Site, height: float, color: np.ndarray) -> Mesh:
    profiles = [(0.01, 0.01, 0.1, 0), (0.01, 0.07, 0.07, 0), (0.01, 0.01, 0.01, 0.1)]
    radii = profiles[site.rng.integers(3)]
    return build_revolved_surface(radii, height + np.array([0, 0.1, 0.12, 0.3]), color, 8)
