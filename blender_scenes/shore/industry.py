"""Port structures that are often mistaken for ships: tanks, cranes and container stacks.

Each function builds one structure at each of (N, 3) `base_points`.
"""

import numpy as np

from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives import (
    build_boxes,
    build_ellipsoid,
    build_facade_panels,
    build_lattice,
    build_revolved_surface,
    build_struts,
    compute_box_faces,
    make_rectangle_ring,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)
from blender_scenes.shore.site import Site, scatter_mesh

_STEEL_PALETTE = "#2b5c9a #b8382c #d8d8d2 #d9a520 #3d7a6a #7f8a92 #d96a22"
_TANK_PALETTE = "#e9e9e4 #d5d5d0 #a9adb0 #c9c2ae #6f8478"
_CONTAINER_PALETTE = "#8c3324 #a8442a #24487c #3b6ea5 #b9bcbd #2f6b4a #d0742a #d9d6cc #6c2a2a"
_WHITE = (1, 1, 1)


def build_tanks(site: Site, base_points: np.ndarray) -> list[Mesh]:
    """Build oil tanks, gas spheres or silos."""
    drum = build_revolved_surface(
        (1, 1, 1, 1.01, 0), (0, 0.12, 0.94, 0.95, 1.06), np.outer((0.6, 0.95, 1, 0.7, 0.9), _WHITE), 18
    )
    sphere = concatenate_meshes(
        [
            build_ellipsoid((0, 0, 1.2), 1, _WHITE, 12),
            build_revolved_surface((0.9, 0.9), (0, 1), (0.3, 0.3, 0.3), 6),
        ]
    )
    variants = [(drum, 17, 15), (drum, 9, 13), (sphere, 9, 9), (drum, 5, 32)]
    shape, radius_m, height_m = variants[site.rng.integers(4)]
    scales = site.rng.uniform(0.75, 1.2, (len(base_points), 1)) * (radius_m, radius_m, height_m)
    return [
        site.apply_noise_texture(
            scatter_mesh(shape, base_points, scales, site.sample_colors(_TANK_PALETTE, len(base_points))), 0.1
        )
    ]


def build_container_stacks(site: Site, base_points: np.ndarray) -> list[Mesh]:
    """Build container yard blocks of four bays."""
    slots = base_points[:, None, None] + stack_xyz(np.arange(-2, 2)[:, None] * 12.7, 0, np.arange(5) * 2.6)
    slots = slots[np.arange(5) < site.rng.integers(1, 6, (len(base_points), 4, 1))]
    colors = site.sample_colors(_CONTAINER_PALETTE, len(slots))[:, None, None, None]
    return [
        build_facade_panels(compute_box_faces(slots, (12.2, 7.4, 2.6))[:, :5], (0, 8), "container", colors)
    ]


def build_gantry_cranes(site: Site, base_points: np.ndarray) -> list[Mesh]:
    """Build ship-to-shore cranes with their booms raised clear of the berth."""
    color = site.sample_colors(_STEEL_PALETTE)
    legs = make_rectangle_ring((-9, 9), (0, 26))
    apex = stack_xyz(0, 6, 72)
    hinge = stack_xyz((-3, 3), 0, 44)
    tip = stack_xyz((-3, 3), -4, 100)
    frame = [
        build_struts(legs, legs + stack_xyz(0, 0, 44), 1.1, color),
        *(
            build_struts(legs + stack_xyz(0, 0, z_m), np.roll(legs, 1, 0) + stack_xyz(0, 0, z_m), 0.9, color)
            for z_m in (15, 43)
        ),
        build_struts(legs[:2] + stack_xyz(0, 0, 43), legs[[3, 2]] + stack_xyz(0, 0, 16), 0.6, color),
        build_struts(hinge, stack_xyz((-3, 3), 46, 44), 1.3, color),
        build_struts(hinge, tip, 1.2, color),
        build_struts(np.vstack([legs + stack_xyz(0, 0, 44), stack_xyz(0, 44, 45), tip]), apex, 0.5, color),
        build_boxes((0, 32, 45), (11, 14, 6), site.sample_colors("#e4e4e0 #c8ccd0")),
    ]
    return [
        replicate_mesh(
            transform_mesh(concatenate_meshes(frame), scale=site.rng.uniform(0.55, 1)), base_points
        )
    ]


def build_jib_cranes(site: Site, base_points: np.ndarray) -> list[Mesh]:
    """Build lattice jib cranes with random sizes and headings."""
    color = site.sample_colors(_STEEL_PALETTE)
    cranes = []
    for base_point in base_points:
        tip = stack_xyz(site.rng.uniform(8, 28), 0, site.rng.uniform(42, 58))
        jib = build_lattice(
            make_rectangle_ring((1, 3.5), (-1.3, 1.3), 21),
            make_rectangle_ring((-0.4, 0.4), (-0.4, 0.4)) + tip,
            6,
            0.3,
            color,
        )
        crane = [
            build_lattice(
                make_rectangle_ring((-5, 5), (-5, 5)),
                make_rectangle_ring((-2, 2), (-2, 2), 18),
                2,
                0.6,
                color,
            ),
            build_boxes((-1.5, 0, 18), (10, 5, 4.5), color),
            jib,
            build_struts(
                [stack_xyz(-5, 0, 22), tip, tip],
                [stack_xyz(-2, 0, 34), stack_xyz(-2, 0, 34), tip * (1, 1, 0.5)],
                0.18,
                0.5 * color,
            ),
        ]
        cranes.append(
            transform_mesh(
                concatenate_meshes(crane),
                base_point,
                site.rng.uniform(0.6, 1.1),
                yaw_deg=site.rng.uniform(0, 180),
            )
        )
    return cranes


def build_chimneys(site: Site, base_points: np.ndarray) -> list[Mesh]:
    """Build banded chimneys, each with a boiler house beside it."""
    concrete_color = site.sample_colors("#c9c5bc #9a958c #8d5a44")
    warning_color = site.sample_colors("#b5392c #c9c5bc")
    height_fractions = np.array([0, 0.7, 0.7, 0.8, 0.8, 0.9, 0.9, 1])
    stack = build_revolved_surface(
        0.04 - 0.018 * height_fractions,
        height_fractions,
        [concrete_color] * 2 + [warning_color] * 2 + [concrete_color] * 2 + [warning_color] * 2,
        8,
    )
    plant = concatenate_meshes(
        [
            stack,
            build_boxes([(0.2, 0, 0), (0.42, 0, 0)], [(0.22, 0.2, 0.36), (0.3, 0.2, 0.17)], concrete_color),
        ]
    )
    return [
        site.apply_noise_texture(
            scatter_mesh(plant, base_points, site.rng.uniform(45, 130, (len(base_points), 1))), 0.1
        )
    ]


def build_stockpiles(site: Site, base_points: np.ndarray) -> list[Mesh]:
    """Build conical piles of coal, ore or gravel."""
    cone = build_revolved_surface(
        (1, 0.55, 0.15, 0), (0, 0.55, 0.95, 1), site.sample_colors("#2a2a2c #6b4434 #a79e8c"), 10
    )
    return [
        site.apply_noise_texture(
            scatter_mesh(cone, base_points, site.rng.uniform((18, 12, 6), (45, 18, 15), base_points.shape))
        )
    ]


def build_lamp_posts(site: Site, base_points: np.ndarray, height_m: float) -> Mesh:
    """Build identical lamp posts of `height_m`."""
    color = site.sample_colors("#9a9da0 #4a4d50")
    post = build_struts((0, 0, 0), (0, 0, height_m), 0.012 * height_m, color, taper=0.6)
    return replicate_mesh(
        concatenate_meshes(
            [post, build_boxes((0, 0, height_m), np.multiply((0.1, 0.04, 0.025), height_m), color)]
        ),
        base_points,
    )
