"""The mesh of the water that a ship disturbs: the waves along its sides, its bow wave and its wake.

The mesh is a low ridge around the waterline that is shaded like the sea, so its only visible effects are its
foam and its occlusion of the hull. A station is a position along it, in ship lengths from the bow.
"""

from dataclasses import replace

import numpy as np

from blender_scenes.environment.waves import GRAVITY_M_S2, compute_peak_wavelength_m, compute_wave_height_m
from blender_scenes.mesh import Mesh
from blender_scenes.noise import compute_smoothstep, generate_fractal_tile, sample_tile
from blender_scenes.scene import Environment
from blender_scenes.ship_bounds import ShipBounds

KNOT_M_S = 1852 / 3600
_HULL_STATION_COUNT = 56
_WAKE_STATION_COUNT = 24
_RIDGE_OFFSETS = np.array([0, 0.25, 0.55, 1])
_RIDGE_HEIGHTS = np.array([0.3, 1, 0.45, 0])
_FOAM_TEXTURE_SHAPE = (32, 256)


def build_wake_mesh(bounds: ShipBounds, speed_kn: float, environment: Environment) -> Mesh | None:
    """Build the wake in the ship's coordinates, or return None for a ship at rest on calm water.

    The alpha channel of the mesh's texture is the foam's opacity.
    """
    bow_x_m = bounds.waterline[:, 0].max()
    length_m = bow_x_m - bounds.waterline[:, 0].min()
    speed_m_s = speed_kn * KNOT_M_S
    max_height_m = min(0.07 * length_m**0.7, 0.15 * bounds.height_m)
    swell_m = min(0.7 * compute_wave_height_m(environment.wind_m_s), 0.6 * max_height_m)
    bow_wave_m = min(0.45 * speed_m_s**2 / (2 * GRAVITY_M_S2), max_height_m)
    if length_m <= 0 or max(swell_m, bow_wave_m) < 0.02:
        return None
    rng = np.random.default_rng([environment.seed, 4, round(length_m * 100)])
    froude_number = speed_m_s / np.sqrt(GRAVITY_M_S2 * length_m)
    wake_length = min(0.04 + 2.5 * froude_number, 2.0)  # In ship lengths.

    hull_stations = np.linspace(-0.015, 1, _HULL_STATION_COUNT)
    wake_stations = 1 + wake_length * np.linspace(0.01, 1, _WAKE_STATION_COUNT)
    stations = np.concatenate([hull_stations, wake_stations])
    x_m = bow_x_m - stations * length_m
    wake_fraction = np.maximum(stations - 1, 0) / wake_length
    is_beside_hull = wake_fraction == 0
    turbulence = _compute_turbulence(stations, wake_length)
    width_m = 4 * max(swell_m, bow_wave_m) * (0.4 + 0.6 * compute_smoothstep(stations, 0, 0.1))
    width_m = width_m + 0.12 * wake_fraction * wake_length * length_m
    wavelength_m = np.clip(compute_peak_wavelength_m(environment.wind_m_s), length_m / 10, length_m / 2)

    sides = []
    for sign in (1, -1):
        u = x_m[None] / wavelength_m / 5 + rng.random()
        noise = sample_tile(generate_fractal_tile(), u, rng.random((1, 1)))[0]
        heights_m = swell_m * compute_smoothstep(noise, -0.8, 1.8) * is_beside_hull
        heights_m = heights_m + bow_wave_m * turbulence * (1 + 0.25 * noise)
        heights_m[[0, -1]] = 0
        half_breadth_m = _compute_half_breadths(bounds.waterline * (1, sign), x_m) * is_beside_hull
        y_m = sign * (half_breadth_m[:, None] + width_m[:, None] * _RIDGE_OFFSETS)
        z_m = np.maximum(heights_m, 0)[:, None] * _RIDGE_HEIGHTS - 0.002
        sides.append(np.dstack(np.broadcast_arrays(x_m[:, None], y_m, z_m)))

    grid = np.arange(2 * sides[0][..., 0].size).reshape(2, len(stations), -1)
    quads = np.stack([grid[:, :-1, :-1], grid[:, 1:, :-1], grid[:, 1:, 1:], grid[:, :-1, 1:]], axis=-1)
    triangles = quads.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    uvs = np.dstack(np.broadcast_arrays(stations[:, None] / (1 + wake_length), 1 - _RIDGE_OFFSETS))
    return replace(
        Mesh.from_triangles(np.reshape(sides, (-1, 3)), triangles, (1, 1, 1)),
        uvs=np.tile(uvs.reshape(-1, 2), (2, 1))[triangles],
        texture_ids=np.zeros(len(triangles), np.int32),
        textures=(_generate_foam_texture(wake_length, float(compute_smoothstep(speed_kn, 2, 14)), rng),),
    )


def _compute_turbulence(stations: np.ndarray, wake_length: float) -> np.ndarray:
    """Return the turbulence, from 0 to 1, which peaks at the bow and again behind the stern."""
    bow = np.exp(-np.maximum(stations - 0.03, 0) / 0.09) * compute_smoothstep(stations, -0.02, 0.02)
    stern = compute_smoothstep(stations, 0.75, 1.02) * compute_smoothstep(stations, 1 + wake_length, 1.02)
    return np.maximum(bow, 0.15 * (stations < 1) + 0.55 * stern)


def _generate_foam_texture(wake_length: float, strength: float, rng: np.random.Generator) -> np.ndarray:
    row_count, column_count = _FOAM_TEXTURE_SHAPE
    offsets = np.linspace(0, 1, row_count)[:, None]
    stations = np.linspace(0, 1 + wake_length, column_count)[None]
    noise = sample_tile(
        generate_fractal_tile(1.0), 1.5 * stations + rng.random(), 0.1 * offsets + rng.random()
    )
    density = strength * np.sqrt(_compute_turbulence(stations, wake_length)) * (1.25 - offsets**2)
    texture = np.full((row_count, column_count, 4), 255, np.uint8)
    texture[..., 3] = 255 * compute_smoothstep(density * (1 + 0.4 * noise), 0.3, 0.85)
    return texture


def _compute_half_breadths(waterline: np.ndarray, x_m: np.ndarray) -> np.ndarray:
    """Return the maximum y of a closed convex (N, 2) outline at each of `x_m`, or 0 beyond its ends."""
    start = waterline[:-1]
    end = waterline[1:]
    delta_x = end[:, 0] - start[:, 0]
    fraction = (x_m[:, None] - start[:, 0]) / np.where(delta_x == 0, np.inf, delta_x)
    intersects = (fraction >= 0) & (fraction <= 1) & (delta_x != 0)
    return np.where(intersects, start[:, 1] + fraction * (end[:, 1] - start[:, 1]), 0).max(axis=1)
