"""Bridges that cross the field of view."""

import numpy as np

from blender_scenes.mesh import Mesh
from blender_scenes.primitives import (
    build_boxes,
    build_lattice,
    build_loft,
    build_struts,
    build_tube,
    stack_xyz,
)
from blender_scenes.shore.site import Site


def build_bridge(site: Site) -> list[Mesh]:
    """Build a viaduct whose main span is suspended, cable-stayed, trussed or a plain girder."""
    rng = site.rng
    center_y_m = site.depth_m / 2
    concrete_color = site.sample_colors("#b5b1a6 #8f8c85 #d2cec4")
    steel_color = site.sample_colors("#a8402c #70787e #d8d8d4 #4a6f62")
    clearance_m = min(rng.uniform(12, 55), 0.08 * site.width_m)
    span_m = min(rng.uniform(5, 11) * clearance_m, 0.45 * site.width_m)
    center_x_m = 0.2 * site.sample_x_positions(1)[0]
    side_y_m = np.array([[0.15], [0.85]]) * site.depth_m

    def compute_deck_z(x_m: np.ndarray) -> np.ndarray:
        return 3 + clearance_m * np.cos(np.pi * x_m / site.width_m).clip(0) ** 0.6

    x_m = np.linspace(-0.5, 0.5, 41)[:, None] * site.width_m
    girder = stack_xyz(
        x_m,
        side_y_m[[0, 0, 1, 1], 0],
        compute_deck_z(x_m) + np.array([0, -1, -1, 0]) * (1 + 0.05 * clearance_m),
    )
    pier_x_m = np.arange(-0.48, 0.49, max(2 * clearance_m / site.width_m, 0.015)) * site.width_m
    pier_x_m = pier_x_m[np.abs(pier_x_m - center_x_m) > span_m / 2]
    parts = [
        build_loft(girder, concrete_color, closed=True),
        build_boxes(
            stack_xyz(pier_x_m, center_y_m, -1),
            stack_xyz(0.1 * clearance_m + 1, 0.5 * site.depth_m, compute_deck_z(pier_x_m)),
            concrete_color,
        ),
    ]

    tower_x_m = center_x_m + np.array([-0.5, 0.5]) * span_m
    style_index = rng.integers(4)
    top_m = clearance_m + 0.2 * span_m if style_index < 2 else float(compute_deck_z(tower_x_m).min())
    parts.append(
        build_struts(
            stack_xyz(tower_x_m, side_y_m, -1),
            stack_xyz(tower_x_m, side_y_m, top_m),
            0.07 * clearance_m + 0.5,
            concrete_color,
        )
    )
    span_fractions = np.linspace(-1, 1, 33)
    deck_x_m = center_x_m + span_fractions * span_m
    deck = stack_xyz(deck_x_m, side_y_m, compute_deck_z(deck_x_m))
    if style_index == 0:
        sag = np.where(np.abs(span_fractions) < 0.5, 4 * span_fractions**2, 2 - 2 * np.abs(span_fractions))
        cable = deck + stack_xyz(0, 0, sag * (top_m - deck[..., 2]))
        parts += [
            build_tube(cable, 0.6, steel_color),
            build_struts(deck, cable + stack_xyz(0, 0, 0.5), 0.2, steel_color),
        ]
    elif style_index == 1:
        parts.append(
            build_struts(
                deck,
                stack_xyz(tower_x_m[(span_fractions > 0).astype(int)], side_y_m, top_m),
                0.25,
                steel_color,
            )
        )
    elif style_index == 2:
        start_ring, end_ring = (
            stack_xyz(x, side_y_m[[0, 0, 1, 1], 0], top_m + np.array([0, 1, 1, 0]) * 0.07 * span_m)
            for x in tower_x_m
        )
        parts.append(build_lattice(start_ring, end_ring, 10, 0.7, steel_color))
    return parts
