"""The footprint of a static object, with helpers that sample positions, colors and noise on it."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.camera import Camera
from blender_scenes.color import encode_srgb8
from blender_scenes.mesh import Mesh
from blender_scenes.noise import generate_fractal_tile, sample_tile
from blender_scenes.primitives import parse_color, replicate_mesh
from blender_scenes.scene import StaticObject


@dataclass(frozen=True, eq=False)
class Site:
    """The local frame of a static object: X runs along the waterfront, centered on 0, and Y runs inland."""

    rng: np.random.Generator
    static_object: StaticObject
    camera: Camera
    pixel_m: float  # The size of a pixel at the waterfront.

    @property
    def width_m(self) -> float:
        """The extent along the waterfront."""
        return self.static_object.width_m

    @property
    def depth_m(self) -> float:
        """The extent inland."""
        return self.static_object.depth_m

    def sample_bool(self, probability: float) -> bool:
        """Return True with the given probability."""
        return self.rng.random() < probability

    def sample_colors(self, palette: str, count: int | None = None) -> np.ndarray:
        """Sample linear RGB colors with brightness jitter.

        Args:
            palette: sRGB strings, separated by spaces.
            count: Number of colors, for a (count, 3) result. None gives one (3,) color.
        """
        palette_colors = np.array([parse_color(color_string) for color_string in palette.split()])
        colors = palette_colors[self.rng.integers(len(palette_colors), size=count)]
        return np.minimum(colors * self.rng.uniform(0.8, 1.15, (*colors.shape[:-1], 1)), 0.9)

    def sample_x_positions(self, count: int, margin_m: float = 0) -> np.ndarray:
        """Sample (count,) uniform positions along the waterfront, at least `margin_m` from its ends."""
        return self.rng.uniform(-1, 1, count) * max(self.width_m / 2 - margin_m, 0)

    def sample_count(self, spacing_m: float, max_count: int) -> int:
        """Sample a Poisson count of objects with mean spacing `spacing_m`, limited to `max_count`."""
        return min(int(self.rng.poisson(self.width_m / spacing_m)), max_count)

    def sample_noise_field(
        self, x_m: ArrayLike, y_m: ArrayLike, feature_m: float, falloff: float = 1.8
    ) -> np.ndarray:
        """Sample a new fractal noise field of unit variance on a 2D grid of positions.

        Args:
            x_m: Positions along the waterfront.
            y_m: Positions inland, which broadcast against `x_m`.
            feature_m: Typical size of a feature.
            falloff: Spectral exponent. Higher values give a smoother field.
        """
        u, v = (np.atleast_2d(coordinate) / (8 * feature_m) + self.rng.random() for coordinate in (x_m, y_m))
        return sample_tile(generate_fractal_tile(falloff), u, v)

    def apply_noise_texture(self, mesh: Mesh, strength: float = 0.3, has_holes: bool = False) -> Mesh:
        """Return `mesh` with a noise texture, projected from the camera so that a texel is about one pixel.

        `has_holes` makes parts of the texture transparent, as in foam.
        """
        x, y, z = np.moveaxis(mesh.corners, -1, 0)
        depression_slope = min(self.camera.height_m / (self.pixel_m * self.camera.focal_px), 1)
        texture = _render_noise_texture(strength, has_holes)
        tile_m = len(texture) * 0.9 * self.pixel_m
        uvs = np.stack([x + 0.2 * depression_slope * y, z + depression_slope * y], axis=-1) / np.float32(
            tile_m
        )
        texture_ids = np.zeros(len(mesh.triangles), np.int32)
        return replace(mesh, uvs=uvs, texture_ids=texture_ids, textures=(texture,))


def scatter_mesh(mesh: Mesh, positions: np.ndarray, scales: ArrayLike, tints: ArrayLike = (1, 1, 1)) -> Mesh:
    """Return one mesh with a copy of `mesh` at each of (N, 3) `positions`, scaled by (N, 1) or (N, 3)."""
    replicated = replicate_mesh(mesh, np.zeros_like(positions), tints)
    sizes = np.broadcast_to(scales, positions.shape)[:, None]
    return replace(
        replicated, vertices=(mesh.vertices * sizes + positions[:, None]).reshape(-1, 3).astype(np.float32)
    )


@cache
def _render_noise_texture(strength: float, has_holes: bool) -> np.ndarray:
    gray = encode_srgb8(np.exp(strength * (generate_fractal_tile(0.9, 256) - 1.2)))
    alpha = np.where(has_holes & (generate_fractal_tile(1.2, 256) < -0.55), 0, 255).astype(np.uint8)
    return np.dstack([gray, gray, gray, alpha])
