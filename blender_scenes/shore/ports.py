"""Quays, port terminals and breakwaters."""

import itertools

import numpy as np

from blender_scenes.mesh import Mesh
from blender_scenes.primitives import build_boxes, build_loft, stack_xyz, transform_mesh
from blender_scenes.shore import buildings, industry, sea_marks
from blender_scenes.shore.nature import ROCK_PALETTE, build_boulders, build_trees, sample_foliage_palette
from blender_scenes.shore.site import Site

_CONCRETE_PALETTE = "#a8a49a #8b8880 #c4bba6 #6d6a66 #6a5646"
_VEHICLE_PALETTE = "#e8e8e8 #b02a22 #2a4a86 #30343a #d8b22a #9aa0a6"


def build_quay(site: Site, quay_height_m: float) -> list[Mesh]:
    """Build a quay wall with a tide mark and fenders along the whole waterfront, and the apron behind it."""
    wall_color = site.sample_colors(_CONCRETE_PALETTE)
    half_width_m = site.width_m / 2
    x_m = np.array([-1, -1, 1, 1]) * half_width_m
    y_m = np.array([site.depth_m, 0.4, 0.4, site.depth_m])
    heights = np.array(
        [
            -1,
            0.25 * quay_height_m,
            0.4 * quay_height_m,
            quay_height_m - 0.4,
            quay_height_m - 0.35,
            quay_height_m,
        ]
    )[:, None]
    shades = np.array([0.15, 0.25, 0.8, 0.85, 1.15, 1.15])[:, None, None]
    spacing_m = max(site.rng.uniform(3, 14), site.width_m / 150)
    fenders = stack_xyz(
        np.arange(spacing_m / 2 - half_width_m, half_width_m, spacing_m), 0.25, 0.2 * quay_height_m
    )
    return [
        site.apply_noise_texture(build_loft(stack_xyz(x_m, y_m, heights), wall_color * shades)),
        site.apply_noise_texture(
            build_loft(
                stack_xyz(x_m[1:3], y_m[[1, 0], None], quay_height_m), site.sample_colors(_CONCRETE_PALETTE)
            )
        ),
        build_boxes(fenders, (site.rng.uniform(0.4, 1.3), 0.5, 0.7 * quay_height_m), (0.02, 0.02, 0.02)),
        build_boxes(
            fenders * (1, 0, 0) + (0, 1.2, quay_height_m),
            (0.5, 0.5, 0.6),
            site.sample_colors("#222222 #d8b22a"),
        ),
    ]


def build_port(site: Site) -> list[Mesh]:
    """Build a quay that is divided into terminals, each for one type of cargo."""
    rng = site.rng
    quay_height_m = site.rng.uniform(1.5, 4.5)
    # Each layout lists (builder, spacing_m along the quay, min_y_m, max_y_m).
    terminal_layouts = [
        [(industry.build_gantry_cranes, 110, 7, 7), (industry.build_container_stacks, 22, 45, 140)],
        [(industry.build_tanks, 20, 35, 160), (industry.build_chimneys, 300, 90, 200)],
        [(industry.build_jib_cranes, 80, 9, 9), (buildings.build_warehouses, 60, 40, 130)],
        [
            (industry.build_jib_cranes, 120, 9, 9),
            (industry.build_stockpiles, 50, 40, 90),
            (industry.build_tanks, 70, 80, 130),
        ],
        [(buildings.build_warehouses, 45, 30, 120), (buildings.build_houses, 25, 25, 150)],
    ]
    parts = build_quay(site, quay_height_m)
    edges_m = np.linspace(-0.47, 0.47, int(np.clip(site.width_m / 250, 1, 6)) + 1) * site.width_m
    for start_m, end_m in itertools.pairwise(edges_m):
        layout = terminal_layouts[rng.integers(len(terminal_layouts))]
        for build_structures, spacing_m, min_y_m, max_y_m in layout:
            position_count = min(
                round((end_m - start_m) / spacing_m * rng.uniform(0.6, 1.3)), 25 if spacing_m < 70 else 5
            )
            jitter = rng.uniform(0.2, 0.8, position_count)
            fractions = (np.arange(position_count) + jitter) / max(position_count, 1)
            x_m = start_m + fractions * (end_m - start_m)
            parts += build_structures(
                site, stack_xyz(x_m, rng.uniform(min_y_m, max_y_m, position_count), quay_height_m)
            )

    def sample_row_positions(spacing_m: float, max_count: int, row_y_m: float) -> np.ndarray:
        position_count = site.sample_count(spacing_m, max_count)
        return stack_xyz(
            site.sample_x_positions(position_count, margin_m=10),
            row_y_m * rng.uniform(0.6, 1, position_count),
            quay_height_m,
        )

    vehicle_positions = sample_row_positions(14, 90, 22)
    sizes = rng.uniform((2, 1.8, 1.2), (9, 2.5, 3), vehicle_positions.shape)
    return [
        *parts,
        build_boxes(
            vehicle_positions,
            sizes,
            site.sample_colors(_VEHICLE_PALETTE, len(vehicle_positions)),
            taper=(0.85, 0.95),
        ),
        industry.build_lamp_posts(site, sample_row_positions(70, 40, 40), rng.uniform(12, 30)),
        build_trees(
            site,
            sample_row_positions(rng.uniform(4, 60), 400, site.depth_m - 15),
            14,
            sample_foliage_palette(site),
        ),
        *buildings.build_city_blocks(site, sample_row_positions(120, 30, site.depth_m - 20), max_height_m=45),
    ]


def build_breakwater(site: Site) -> list[Mesh]:
    """Build a mound of armor stone or a plain wall, usually with a light at one end."""
    rng = site.rng
    center_y_m = site.depth_m / 2
    height_m = rng.uniform(2, 6)
    length_m = site.width_m - site.depth_m
    concrete_color = site.sample_colors(_CONCRETE_PALETTE)
    parts = [
        site.apply_noise_texture(
            build_boxes((0, center_y_m, 0.7), (length_m, 0.35 * site.depth_m, height_m), concrete_color)
        )
    ]
    parts.append(
        build_boxes((0, center_y_m, -1), (length_m + 0.2, 0.36 * site.depth_m, 1.7), 0.25 * concrete_color)
    )
    if site.sample_bool(0.7):
        stone_size_m = max(rng.uniform(1.5, 2.6), 1.5 * site.pixel_m)
        slope_fractions = rng.random(min(int(5 * length_m / stone_size_m), 600))
        stone_positions = stack_xyz(
            site.sample_x_positions(len(slope_fractions), center_y_m - 2),
            2 + slope_fractions * 0.25 * site.depth_m,
            slope_fractions * rng.uniform(0.5, 1) * height_m,
        )
        parts.append(
            build_boulders(
                site, stone_positions, stone_size_m, site.sample_colors(f"{ROCK_PALETTE} {_CONCRETE_PALETTE}")
            )
        )
    if site.sample_bool(0.75):
        end_m = rng.choice([-1, 1]) * (length_m / 2 - 3)
        parts.append(
            transform_mesh(
                sea_marks.build_light_tower(site), (end_m, center_y_m, height_m + 0.7), rng.uniform(6, 16)
            )
        )
    return parts
