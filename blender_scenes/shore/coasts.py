"""Natural coasts: terrain, and the vegetation and buildings on it."""

from dataclasses import dataclass

import numpy as np

from blender_scenes.mesh import Mesh
from blender_scenes.noise import blend_colors, compute_smoothstep
from blender_scenes.primitives import build_loft, stack_xyz
from blender_scenes.shore import buildings
from blender_scenes.shore.nature import (
    ROCK_PALETTE,
    build_boulders,
    build_surf,
    build_trees,
    sample_foliage_palette,
)
from blender_scenes.shore.site import Site

_FIELD_PALETTE = "#66753a #8a8a4e #a29664 #55683a #7b6d4a"
_SAND_PALETTE = "#d8c7a2 #c2ad86 #e6dcc4 #8f8572"
_TERRAIN_ROW_COUNT = 36


@dataclass(frozen=True, eq=False)
class Terrain:
    """A height field on a site."""

    points: np.ndarray  # (rows, columns, 3), from the shoreline inland.

    @property
    def shoreline(self) -> tuple[np.ndarray, np.ndarray]:
        """The (columns,) x and y coordinates of the shoreline."""
        return self.points[0, :, 0], self.points[0, :, 1]

    def sample_positions(
        self, site: Site, position_count: int, density: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """Sample (N, 3) positions on dry terrain, weighted by `density`: a scalar or (rows, columns).

        The result is empty if no dry cell has a positive density.
        """
        weights = (density * (self.points[..., 2] > 1))[:-1, :-1]
        if not weights.any():
            return np.zeros((0, 3))
        cell_indices = site.rng.choice(
            weights.size, position_count, p=weights.ravel() / weights.sum(dtype=float)
        )
        rows, columns = np.unravel_index(cell_indices, weights.shape)
        cell_origins = self.points[rows, columns]
        row_fractions, column_fractions = site.rng.random((2, position_count, 1))
        return (
            cell_origins
            + row_fractions * (self.points[rows + 1, columns] - cell_origins)
            + column_fractions * (self.points[rows, columns + 1] - cell_origins)
        )


def build_hills(site: Site) -> list[Mesh]:
    """Build hills with forests and fields, and often a town."""
    height_m = min(np.exp(site.rng.uniform(np.log(6), np.log(260))), 0.25 * site.depth_m, 0.15 * site.width_m)
    terrain = _generate_terrain(site, height_m, profile_exponent=0.8)
    palette = sample_foliage_palette(site)
    x_m, y_m, _ = np.moveaxis(terrain.points, -1, 0)
    forest_density = compute_smoothstep(
        site.sample_noise_field(x_m, y_m, 180) + site.rng.uniform(-0.5, 2), 0, 0.4
    )
    cover_color = blend_colors(
        site.sample_colors(_FIELD_PALETTE), 0.8 * site.sample_colors(palette), forest_density
    )
    parts = [
        _build_terrain_mesh(
            site,
            terrain,
            cover_color,
            site.sample_colors(f"{ROCK_PALETTE} {_SAND_PALETTE}"),
            bare_height_m=2.5,
        )
    ]
    parts.append(
        build_trees(
            site,
            terrain.sample_positions(site, site.sample_count(1.2, 3000), forest_density + 0.03),
            13,
            palette,
        )
    )
    if site.sample_bool(0.65):
        settlement_density = np.exp(
            1.5 * site.sample_noise_field(x_m, y_m, 350) - y_m / site.rng.uniform(60, 600)
        )
        parts += buildings.build_houses(
            site,
            terrain.sample_positions(
                site, site.sample_count(site.rng.uniform(2, 25), 700), settlement_density
            ),
        )
        parts += buildings.build_city_blocks(
            site,
            terrain.sample_positions(site, site.sample_count(150, 30), settlement_density),
            max_height_m=30,
        )
    return parts + build_surf(site, *terrain.shoreline, line_count=site.sample_bool(0.25))


def build_beach(site: Site) -> list[Mesh]:
    """Build a low sandy coast with surf, and trees and houses inland."""
    terrain = _generate_terrain(site, site.rng.uniform(4, 14), profile_exponent=0.45)
    palette = sample_foliage_palette(site)
    parts = [
        _build_terrain_mesh(
            site,
            terrain,
            site.sample_colors(_FIELD_PALETTE),
            site.sample_colors(_SAND_PALETTE),
            bare_height_m=5,
        )
    ]
    inland_density = compute_smoothstep(terrain.points[..., 2], 3, 5)
    parts.append(
        build_trees(
            site,
            terrain.sample_positions(site, site.sample_count(site.rng.uniform(2, 15), 1500), inland_density),
            9,
            palette,
        )
    )
    parts += buildings.build_houses(
        site, terrain.sample_positions(site, site.sample_count(70, 60), inland_density)
    )
    return parts + build_surf(site, *terrain.shoreline, line_count=site.rng.integers(1, 4))


def build_cliffs(site: Site) -> list[Mesh]:
    """Build cliffs with boulders and surf at their base."""
    height_m = min(site.rng.uniform(12, 110), 0.3 * site.width_m)
    terrain = _generate_terrain(site, height_m, profile_exponent=0.22, roughness=0.07)
    rock_color = site.sample_colors(ROCK_PALETTE)
    cover_color = site.sample_colors(f"{_FIELD_PALETTE} {sample_foliage_palette(site)}")
    parts = [
        _build_terrain_mesh(
            site, terrain, cover_color, rock_color, bare_height_m=site.rng.uniform(0.3, 0.9) * height_m
        )
    ]
    x_m, y_m = terrain.shoreline
    boulder_indices = site.rng.integers(len(x_m), size=site.sample_count(12, 150))
    boulder_positions = stack_xyz(
        x_m[boulder_indices], y_m[boulder_indices] * site.rng.uniform(0.5, 1.1, len(boulder_indices)), 0
    )
    return [
        *parts,
        build_boulders(site, boulder_positions, 0.12 * height_m, rock_color),
        *build_surf(site, x_m, y_m, site.rng.integers(3)),
    ]


def build_mountains(site: Site) -> list[Mesh]:
    """Build mountains whose color changes with height from foliage to rock to snow."""
    height_m = min(site.rng.uniform(150, 1100), 0.07 * site.width_m)
    terrain = _generate_terrain(site, height_m, profile_exponent=1.1, roughness=0.05)
    x_m, y_m, z_m = np.moveaxis(terrain.points, -1, 0)
    cover_color = blend_colors(
        site.sample_colors(sample_foliage_palette(site)),
        site.sample_colors(ROCK_PALETTE),
        compute_smoothstep(z_m, 100, 700),
    )
    snow_fractions = compute_smoothstep(
        z_m + 90 * site.sample_noise_field(x_m, y_m, 300, 1.2) - site.rng.uniform(300, 1800), 0, 60
    )
    return [
        _build_terrain_mesh(
            site,
            terrain,
            blend_colors(cover_color, (0.9, 0.9, 0.95), snow_fractions),
            site.sample_colors(ROCK_PALETTE),
            bare_height_m=4,
        )
    ]


def build_rocks(site: Site) -> list[Mesh]:
    """Build a reef or rocky islet of about the size and outline of a ship."""
    boulder_count = site.rng.integers(4, 40)
    size_m = site.width_m * site.rng.uniform(0.08, 0.22)
    offsets = site.rng.normal(0, 0.17, (boulder_count, 2)).clip(-0.35, 0.35)
    pile_heights_m = (
        size_m
        * site.rng.uniform(0, 1.2)
        * np.exp(-((offsets[:, 0] / 0.12) ** 2))
        * site.rng.random(boulder_count)
    )
    positions = stack_xyz(
        offsets[:, 0] * site.width_m, (0.55 + 0.5 * offsets[:, 1]) * site.depth_m, 0.5 * pile_heights_m
    )
    x_m = np.linspace(-0.45, 0.45, 40) * site.width_m
    surf = build_surf(
        site, x_m, np.full(40, 0.3 * site.depth_m), line_count=site.width_m > 20 and site.sample_bool(0.5)
    )
    return [build_boulders(site, positions, size_m, site.sample_colors(ROCK_PALETTE)), *surf]


def _generate_terrain(
    site: Site, height_m: float, profile_exponent: float, roughness: float = 0.03
) -> Terrain:
    """Generate terrain that rises from an irregular shoreline and falls to sea level at both ends.

    A low `profile_exponent` gives a cliff.
    """
    column_count = int(np.clip(site.width_m / site.pixel_m / 3, 24, 190))
    x_fractions = np.linspace(-1, 1, column_count)[None]
    y_fractions = np.linspace(0, 1, _TERRAIN_ROW_COUNT)[:, None] ** 2
    x_m = x_fractions * site.width_m / 2
    shoreline_offsets_m = min(0.12 * site.depth_m, 45) * (
        1 + 0.35 * site.sample_noise_field(x_m, 0, 200).clip(-2, 2)
    )
    shoreline_m = shoreline_offsets_m + 0.3 * site.depth_m * x_fractions**6
    y_m = shoreline_m + y_fractions * (site.depth_m - shoreline_m)

    coarse_relief = np.exp(
        0.3 * site.sample_noise_field(x_m, y_m, max(9 * height_m, 0.15 * site.width_m), 2.4)
    )
    fine_feature_m = max(1.5 * height_m, 25 * site.pixel_m)
    fine_relief = 1 + roughness * site.sample_noise_field(x_m, 3 * y_m, fine_feature_m, 1.6)
    end_falloff = compute_smoothstep(
        1 - np.abs(x_fractions),
        0,
        min(site.rng.uniform(4, 14) * profile_exponent * height_m / site.width_m, 1),
    )
    profile = np.sin(np.pi * np.minimum(y_fractions * 0.62, 1)) ** profile_exponent * (y_fractions < 1)
    return Terrain(
        stack_xyz(x_m, y_m, (height_m + 1) * profile * end_falloff * coarse_relief * fine_relief - 0.3)
    )


def _build_terrain_mesh(
    site: Site, terrain: Terrain, cover_color: np.ndarray, bare_color: np.ndarray, bare_height_m: float
) -> Mesh:
    x_m, y_m, z_m = np.moveaxis(terrain.points, -1, 0)
    noise = site.sample_noise_field(x_m, y_m, 30 * site.pixel_m, 1.2)
    colors = blend_colors(
        bare_color,
        cover_color,
        compute_smoothstep(z_m * (1 + 0.3 * noise), 0.7 * bare_height_m, 1.2 * bare_height_m),
    )
    wet_shades = 0.5 + 0.5 * compute_smoothstep(z_m, 0, 1)
    return site.apply_noise_texture(
        build_loft(terrain.points, colors * wet_shades[..., None], smooth=True), 0.45
    )
