"""Funnels in the owner's colors."""

import numpy as np

from blender_scenes.fleet.livery import (
    ACCENT_PALETTE,
    BLACK,
    DARK_STEEL,
    choose_contrasting_color,
    sample_color,
)
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import concatenate_meshes
from blender_scenes.primitives import build_cap, build_loft, build_struts, replicate_mesh, stack_xyz

_SECTION_ANGLES = (np.arange(12) + 0.5) * np.pi / 6


def add_funnels(
    ship: Ship,
    base_points: np.ndarray,
    size_m: tuple[float, float, float],
    rake: float = 0.05,
    taper: float = 0.85,
    color: np.ndarray | None = None,
) -> None:
    """Add identical funnels, round or rectangular in section, with a band or a badge and exhaust pipes.

    Args:
        ship: The ship to modify.
        base_points: (3,) or (N, 3) centers of the bases.
        size_m: Length, width and height.
        rake: Aft shift of the top per meter of height.
        taper: Scale of the top relative to the base.
        color: Linear RGB of the body and its markings. Defaults to a sample from the livery.
    """
    rng = ship.dice
    length_m, width_m, height_m = size_m
    superellipse_exponent = rng.choice((0.25, 0.5, 0.9))
    circle = stack_xyz(np.cos(_SECTION_ANGLES), np.sin(_SECTION_ANGLES), 0)
    section = np.sign(circle) * abs(circle) ** superellipse_exponent * (length_m / 2, width_m / 2, 0)

    def compute_section_scale(height_fractions: np.ndarray) -> np.ndarray:
        return 1 + (taper - 1) * height_fractions

    def compute_rings(height_fractions: np.ndarray) -> np.ndarray:
        fractions = height_fractions[..., None, None]
        return section * compute_section_scale(fractions) + fractions * (-rake * height_m, 0, height_m)

    if color is None:
        body_color = ship.livery.accent if rng.sample_bool(0.8) else ship.livery.house
        mark_color = (
            choose_contrasting_color(body_color, ship.livery.accent)
            if rng.sample_bool(0.7)
            else sample_color(rng, ACCENT_PALETTE)
        )
    else:
        body_color = mark_color = color
    has_badge = rng.sample_bool(0.45)
    band_edges = np.array([0, rng.uniform(0.35, 0.55), rng.uniform(0.65, 0.78), rng.uniform(0.84, 0.95), 1])
    band_colors = np.array(
        [
            body_color,
            body_color if has_badge else mark_color,
            body_color,
            BLACK if rng.sample_bool(0.7) else body_color,
        ]
    )
    top_ring = compute_rings(band_edges[-1:])[0]
    pipes = top_ring.mean(axis=0) + stack_xyz(np.array([-0.22, 0, 0.2]) * length_m * taper, 0, 0)
    pipe_radius_m = min(0.14 * width_m, 0.1 * length_m, 0.7)
    parts = [
        build_loft(
            compute_rings(np.column_stack([band_edges[:-1], band_edges[1:]])),
            band_colors[:, None, None],
            closed=True,
            smooth=superellipse_exponent > 0.3,
        ),
        build_cap(top_ring, BLACK),
        build_struts(
            pipes,
            pipes + pipe_radius_m * stack_xyz(-0.6, 0, (2.5, 4, 3)),
            pipe_radius_m,
            DARK_STEEL,
            side_count=6,
        ),
    ]
    if has_badge:
        badge_ring = compute_rings(np.array([0.6]))[0]
        badge_center = stack_xyz(
            badge_ring[:, 0].mean(), badge_ring[:, 1].max() + 0.02 * width_m, badge_ring[0, 2]
        )
        radius_m = 0.24 * min(length_m, height_m)
        corner_count = rng.choice((3, 4, 10))
        badge = build_struts(
            badge_center,
            badge_center * (1, -1, 1),
            radius_m,
            mark_color,
            side_count=corner_count,
            capped=True,
        )
        vertex_scales = compute_section_scale(badge.vertices[:, 2] / height_m)
        badge.vertices[:, 1] *= vertex_scales / compute_section_scale(np.array(0.6))
        parts.append(badge)
    ship.add_parts(replicate_mesh(concatenate_meshes(parts), base_points))
