"""Foreground objects at the camera's position, which fill the bottom of the frame."""

import numpy as np

from blender_scenes.mesh import Mesh
from blender_scenes.noise import blend_colors, compute_smoothstep
from blender_scenes.primitives import (
    build_boxes,
    build_loft,
    build_railing,
    build_revolved_surface,
    build_struts,
    stack_xyz,
)
from blender_scenes.shore.nature import ROCK_PALETTE, build_boulders, build_trees, sample_foliage_palette
from blender_scenes.shore.site import Site, scatter_mesh

_METAL_PALETTE = "#d8dadc #8b9094 #2e3134 #c9582a #e8e8e4"


def build_bow(site: Site) -> list[Mesh]:
    """Build the foredeck of the ship that carries the camera."""
    rng = site.rng
    length_m = site.depth_m
    freeboard_m = min(0.09 * length_m, 0.2 * site.camera.height_m)
    deck_m = _sample_visible_height(site, length_m) - freeboard_m
    length_fractions = np.linspace(0, 1, 14) ** 0.6
    half_beams_m = min(0.3 * length_m, 0.45 * site.width_m) * (1 - length_fractions ** rng.uniform(2, 4))
    offset_m = rng.uniform(-0.05, 0.05) * site.width_m
    edge = stack_xyz(offset_m + np.array([[-1], [1]]) * half_beams_m, length_fractions * length_m, deck_m)
    rim = np.vstack([edge[0], edge[1, ::-1]])
    hull_color = site.sample_colors("#e8e8e4 #e8e8e4 #7d848a #c9582a #24365a")
    gear_positions = stack_xyz(
        offset_m + rng.uniform(-0.07, 0.07, 5) * length_m, rng.uniform(0.5, 0.85, 5) * length_m, deck_m
    )
    parts = [
        site.apply_noise_texture(
            build_loft(edge, site.sample_colors("#3f6a50 #7a3c30 #8d9296 #dcdad2 #a98a5e")), 0.15
        ),
        build_loft([rim * (1, 1, 0), rim + stack_xyz(0, 0, freeboard_m * rng.choice([0.15, 1]))], hull_color),
        build_boxes(
            gear_positions,
            rng.uniform(0.02, 0.07, gear_positions.shape) * length_m,
            site.sample_colors(_METAL_PALETTE, 5),
        ),
        build_railing(
            rim, site.sample_colors(_METAL_PALETTE), 1.3 * freeboard_m, 0.12 * length_m, 0.006 * length_m
        ),
    ]
    if site.sample_bool(0.4):
        staff = stack_xyz(offset_m, 0.96 * length_m, deck_m)
        parts.append(
            build_struts(
                staff, staff + stack_xyz(0, 0, 3 * freeboard_m), 0.005 * length_m, hull_color, side_count=6
            )
        )
    return parts


def build_rail(site: Site) -> list[Mesh]:
    """Build the edge of a deck or a pier, with a railing across the field of view."""
    rng = site.rng
    far_m = 0.95 * site.depth_m
    top_m = _sample_visible_height(site, far_m)
    height_m = min(1.05, 0.6 * top_m)
    near_end_fraction = rng.uniform(0.6, 1)
    edge = stack_xyz(
        np.array([-0.5, 0.5]) * site.width_m,
        rng.permutation([near_end_fraction, 1]) * far_m,
        top_m - height_m,
    )
    floor = build_loft(
        [edge * (1, 0, 1), edge, edge * (1, 1, 0)], site.sample_colors("#8d9296 #a8a49a #3f6a50 #8a6f4e")
    )
    railing = build_railing(
        edge,
        site.sample_colors(_METAL_PALETTE),
        height_m,
        rng.uniform(0.3, 1.6),
        0.05,
        bar_count=rng.integers(1, 5),
    )
    return [site.apply_noise_texture(floor), railing]


def build_bank(site: Site) -> list[Mesh]:
    """Build a bank of grass, sand or stones, with plants and posts."""
    rng = site.rng
    depth_m = site.depth_m
    x_m = np.linspace(-0.5, 0.5, 48)[None] * site.width_m
    y_fractions = np.linspace(0, 1, 20)[:, None]
    y_m = y_fractions * depth_m
    crest_z_m = _sample_visible_height(site, 0.75 * depth_m)
    drop_fractions = compute_smoothstep(
        site.sample_noise_field(x_m, 0, 0.5 * site.width_m, 2.2) + rng.uniform(-2, 2) * x_m / site.width_m,
        1.5,
        -1.5,
    )
    drop_m = min(0.25 * site.camera.tan_half_fov * depth_m, 0.8 * crest_z_m)
    z_m = (crest_z_m - drop_m * drop_fractions) * compute_smoothstep(y_fractions, 1, 0.75) - 0.05
    palette = sample_foliage_palette(site)
    rock_color = site.sample_colors(ROCK_PALETTE)
    soil_colors = blend_colors(
        site.sample_colors(f"{palette} #d8c7a2 #8a8a4e"),
        rock_color,
        compute_smoothstep(site.sample_noise_field(x_m, y_m, 0.2 * depth_m), 0, 1.5),
    )
    ground = stack_xyz(x_m, y_m, z_m)

    def sample_crest_points(point_count: int) -> np.ndarray:
        return (
            ground[rng.integers(11, 16, point_count), rng.integers(48, size=point_count)]
            + rng.normal(0, 0.005, (point_count, 3)) * depth_m
        )

    size_m = 0.09 * site.camera.tan_half_fov * depth_m
    roots = sample_crest_points(rng.integers(0, 900))
    posts = sample_crest_points(rng.poisson(1.2))
    blades = roots + size_m * rng.normal((0, 0, 0.6), 0.2, roots.shape)
    post = build_revolved_surface(
        (0.05, 0.05, 0), (-0.5, 1, 1), site.sample_colors("#5a4a38 #8b9094 #e8e8e4"), 6
    )
    return [
        site.apply_noise_texture(build_loft(ground, soil_colors, smooth=True), 0.45),
        build_trees(site, sample_crest_points(rng.poisson(6)), size_m * rng.uniform(0.7, 2.2), palette),
        build_boulders(site, sample_crest_points(rng.choice([1, 6, 60])), 0.7 * size_m, rock_color),
        build_struts(
            roots,
            blades,
            0.6 * site.pixel_m + 0.012 * size_m,
            site.sample_colors(f"{palette} #a29664", len(roots)),
            side_count=3,
            taper=0,
        ),
        scatter_mesh(post, posts, size_m * rng.uniform(1, 2.5, (len(posts), 1))),
    ]


def build_breakers(site: Site) -> list[Mesh]:
    """Build shallow water with bands of foam, and often rocks."""
    rng = site.rng
    x_m = np.linspace(-0.5, 0.5, 130)[None] * site.width_m
    y_m = np.linspace(0, 1, 56)[:, None] * site.depth_m
    spacing_m = site.depth_m / rng.uniform(1.5, 4)
    phase = (y_m + rng.uniform(-0.5, 0.5) * x_m) / spacing_m + 0.12 * site.sample_noise_field(
        x_m, y_m, 2 * spacing_m, 2.2
    )
    crest = compute_smoothstep(phase % 1, 0, 0.2) * compute_smoothstep(phase % 1, 0.8, 0.25)
    foam_noise = site.sample_noise_field(x_m, y_m, 0.15 * spacing_m, 1.1)
    foam_density = (
        crest
        * compute_smoothstep(site.sample_noise_field(x_m, y_m, spacing_m), -1.2, 0.8)
        * (1 + 0.1 * foam_noise)
        + 0.06 * foam_noise
        - 0.16
    )
    height_m = min(0.04 * spacing_m, 0.15 * site.camera.height_m, 2)
    edge_falloff = compute_smoothstep(np.minimum(y_m, site.depth_m - y_m), 0, 0.08 * site.depth_m)
    z_m = height_m * ((foam_density + 0.3) * edge_falloff - 0.3)
    foam_colors = blend_colors(
        (0.3, 0.42, 0.47), (0.97, 0.98, 0.98), compute_smoothstep(foam_density, -0.1, 0.4)
    )
    rock_count = rng.choice([0, 5, 30])
    rock_positions = stack_xyz(
        site.sample_x_positions(1) * 0.6 + rng.normal(0, 0.1, rock_count) * site.width_m,
        rng.uniform(0.1, 0.8, rock_count) * site.depth_m,
        0,
    )
    return [
        site.apply_noise_texture(
            build_loft(stack_xyz(x_m, y_m, z_m), foam_colors, smooth=True), 0.1, has_holes=True
        ),
        build_boulders(
            site,
            rock_positions,
            min(0.05 * site.width_m, 0.8 * site.camera.height_m),
            site.sample_colors(ROCK_PALETTE),
        ),
    ]


def _sample_visible_height(site: Site, distance_m: float) -> float:
    """Sample a height below the camera that projects just above the frame's bottom edge at `distance_m`."""
    camera = site.camera
    bottom_px = camera.height_px
    horizon_px = float(camera.compute_horizon_y(camera.width_px / 2))
    _, ray_y, ray_z = camera.compute_rays(
        camera.width_px / 2, bottom_px - site.rng.uniform(0.2, 0.5) * (bottom_px - horizon_px)
    )
    z_m = camera.height_m + (distance_m + site.static_object.y_m) * ray_z / ray_y
    return float(np.clip(z_m, 0.3 * camera.height_m, camera.height_m - 0.2))
