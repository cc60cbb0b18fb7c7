"""Foliage, boulders and surf."""

from dataclasses import replace

import numpy as np

from blender_scenes.mesh import Mesh, normalize_vectors
from blender_scenes.noise import compute_smoothstep
from blender_scenes.primitives import build_ellipsoid, build_loft, stack_xyz
from blender_scenes.shore.site import Site, scatter_mesh

ROCK_PALETTE = "#6f6a62 #4c4845 #8a8071 #a39a8a #5d4a3c #37383a"
_FOLIAGE_PALETTES = (
    "#3d5a2a #2f4a26 #52692f #44602f",
    "#26402a #2d452e #1f3526",
    "#5b6b35 #6f7440 #47582e",
    "#7a5a28 #8a6e2c #4c5a2a #6b4424",
    "#5a5044 #4a463c #39422f",
)
_MAX_LEAF_COUNT = 14_000


def sample_foliage_palette(site: Site) -> str:
    """Sample the palette of one type of vegetation or one season."""
    return str(site.rng.choice(_FOLIAGE_PALETTES, p=(0.35, 0.25, 0.2, 0.1, 0.1)))


def build_trees(site: Site, base_points: np.ndarray, height_m: float, palette: str) -> Mesh:
    """Build a tree crown at each of (N, 3) `base_points`, as a cloud of triangles that are finer nearby."""
    rng = site.rng
    tree_count = len(base_points)
    clump_count = int(
        np.clip((height_m / site.pixel_m) ** 2 / 4, 3, max(min(_MAX_LEAF_COUNT / max(tree_count, 1), 900), 3))
    )
    sizes_m = height_m * rng.uniform(0.55, 1.25, (tree_count, 1, 1))
    directions = normalize_vectors(rng.standard_normal((tree_count, clump_count, 3)))
    radii = rng.uniform(0.4, 1, (tree_count, clump_count, 1)) * (0.45, 0.45, 0.5)
    centers = base_points[:, None] + sizes_m * (directions * radii + (0, 0, 0.45))
    angles = rng.uniform(0, 2 * np.pi, (tree_count, clump_count, 1)) + np.arange(3) * 2 * np.pi / 3
    corner_offsets = stack_xyz(np.cos(angles), rng.uniform(-0.4, 0.4, angles.shape), np.sin(angles))
    corners = centers[:, :, None] + corner_offsets * sizes_m[..., None] * min(1.15 / clump_count**0.5, 0.5)
    tints = site.sample_colors(palette, tree_count)[:, None] * rng.uniform(
        0.6, 1.3, (tree_count, clump_count, 1)
    )
    tints = tints * (1 + 0.35 * directions[..., 2:])
    leaves = Mesh.from_triangles(
        corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3), tints.reshape(-1, 1, 3)
    )
    # Bending the normals outward shades the triangles as one rounded crown.
    return replace(
        leaves, normals=normalize_vectors(leaves.normals + np.float32(0.9) * directions.reshape(-1, 1, 3))
    )


def build_boulders(site: Site, positions: np.ndarray, size_m: float, color: np.ndarray) -> Mesh:
    """Build an irregular boulder of about `size_m` at each of the (N, 3) `positions`."""
    rng = site.rng
    boulder = build_ellipsoid(
        (0, 0, 0.15), (0.7, 0.7, 0.55), color, side_count=5 if size_m < 12 * site.pixel_m else 8
    )
    scales = size_m * rng.uniform(0.4, 1.3, (len(positions), 1)) * rng.uniform(0.7, 1.3, positions.shape)
    boulders = scatter_mesh(
        boulder, positions, scales, rng.uniform(0.6, 1.2, (len(positions), 1)) * np.ones(3)
    )
    displacements = np.sin(boulders.vertices[:, [1, 2, 0]] * (9 / size_m))
    displaced_vertices = boulders.vertices + 0.12 * size_m * displacements
    wet_shades = 0.35 + 0.65 * compute_smoothstep(displaced_vertices[boulders.triangles][..., 2:], 0.1, 0.9)
    return site.apply_noise_texture(
        Mesh.from_triangles(displaced_vertices, boulders.triangles, boulders.colours * wet_shades)
    )


def build_surf(site: Site, x_m: np.ndarray, shoreline_m: np.ndarray, line_count: int) -> list[Mesh]:
    """Build `line_count` broken lines of foam, seaward of the shoreline y = `shoreline_m` at `x_m`."""
    breakers = []
    for line_index in range(line_count):
        height_m = site.rng.uniform(0.5, 1.8) * compute_smoothstep(
            site.sample_noise_field(x_m, 0, 25, 1.2)[0], -0.5 + 0.5 * line_index, 1.2
        )
        height_m *= 1 + 0.25 * site.rng.standard_normal(len(x_m)).clip(-2, 2)
        y_m = (
            shoreline_m * (1 - (line_index + 0.3) / (line_count + 0.3))
            + 2 * site.sample_noise_field(x_m, 0, 40)[0]
        )
        section = np.array([(-3, 0), (-1, 0.8), (0.5, 1), (6, 0)])[:, None]
        grid = stack_xyz(x_m, y_m + section[..., 0] * height_m, section[..., 1] * height_m - 0.05)
        breakers.append(
            site.apply_noise_texture(build_loft(grid, (0.95, 0.97, 0.98), smooth=True), 0.1, has_holes=True)
        )
    return breakers
