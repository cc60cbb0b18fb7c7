"""The light colors of an environment, in linear RGB where 1 is white in the image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blender_scenes.camera import compute_direction
from blender_scenes.noise import blend_colors, compute_smoothstep
from blender_scenes.scene import Color, Environment

KOSCHMIEDER_CONSTANT = 3.912
"""Contrast falls to 2% at the visibility range, so it falls by a factor of e over visibility / 3.912."""

OCCLUSION_DISTANCE_M = 6.0
"""An object farther than this from a surface occludes none of its ambient light."""

# Each color table has a row for dusk, sunset, low sun and day.
_SUN_ELEVATIONS_DEG = (-5, 2, 12, 30)
_ZENITH_COLORS = ((0.012, 0.025, 0.08), (0.07, 0.12, 0.27), (0.10, 0.22, 0.52), (0.09, 0.25, 0.66))
_HORIZON_COLORS = ((0.07, 0.075, 0.13), (0.42, 0.33, 0.35), (0.58, 0.61, 0.67), (0.52, 0.68, 0.82))
_HALO_COLORS = ((0.28, 0.09, 0.025), (1.0, 0.38, 0.07), (0.75, 0.58, 0.36), (0.45, 0.44, 0.40))
_SUN_COLORS = ((0, 0, 0), (0.75, 0.36, 0.13), (1.1, 0.88, 0.62), (1.1, 1.04, 0.94))
_SMOKE_TINT = (0.86, 0.72, 0.55)


@dataclass(frozen=True, eq=False)
class Illumination:
    """The sun's direction, the (3,) light and sky colors, and the haze of one environment."""

    sun_direction: np.ndarray
    sun_color: np.ndarray  # The sun's contribution to a white surface that faces it.
    ambient_color: np.ndarray  # The contribution of the rest of the sky to a white surface.
    zenith_color: np.ndarray
    horizon_color: np.ndarray
    halo_color: np.ndarray  # Added to the sky around the sun.
    haze_length_m: float  # Contrast falls by a factor of e over this distance.

    @property
    def is_sun_below_horizon(self) -> bool:
        """Whether the sun has set, which turns on the lamps of ships and shores."""
        return bool(self.sun_direction[2] < 0)

    @property
    def horizontal_irradiance(self) -> np.ndarray:
        """The (3,) color of a white surface that faces up."""
        return self.ambient_color + self.sun_color * max(self.sun_direction[2], 0)


def compute_illumination(environment: Environment) -> Illumination:
    """Compute the light colors from the sun's elevation, the weather and the environment's seed."""
    rng = np.random.default_rng([environment.seed, 1])
    zenith = _interpolate_color(_ZENITH_COLORS, environment.sun_elevation_deg)
    horizon = _interpolate_color(_HORIZON_COLORS, environment.sun_elevation_deg)
    halo = _interpolate_color(_HALO_COLORS, environment.sun_elevation_deg)
    sun = _interpolate_color(_SUN_COLORS, environment.sun_elevation_deg)
    zenith = zenith * rng.uniform(0.7, 1.4) * rng.uniform((0.6, 1, 1), (1.2, 1.3, 1))
    clarity = compute_smoothstep(environment.visibility_m, 15e3, 50e3)
    horizon = blend_colors(horizon, zenith, rng.uniform(0, 0.6) * clarity)

    # Thick cloud and fog attenuate the sun and desaturate the whole sky.
    overcast_fraction = max(
        compute_smoothstep(environment.cloud_cover, 0.6, 1.0),
        compute_smoothstep(environment.visibility_m, 12e3, 2e3),
    )
    gray = horizon.mean() * rng.uniform(0.55, 1.3) * (1 - 0.35 * environment.rain)
    gray = gray * blend_colors((1, 1, 1), (0.86, 1, 1.18), rng.random())
    tint = blend_colors((1, 1, 1), _SMOKE_TINT, environment.smoke)
    zenith = blend_colors(zenith, 0.9 * gray, overcast_fraction) * tint
    horizon = blend_colors(horizon, gray, overcast_fraction) * tint
    halo = halo * (1 - 0.9 * overcast_fraction)
    sun = sun * (1 - 0.93 * overcast_fraction) * tint

    mean_sky = (zenith + horizon) / 2
    ambient = blend_colors(mean_sky, np.full(3, mean_sky.mean()), 0.65) * (0.85 + 0.35 * overcast_fraction)
    if environment.panorama:
        sun = np.array(environment.panorama.sun_color)
        ambient = np.array(environment.panorama.ambient_color)
    return Illumination(
        sun_direction=compute_direction(environment.sun_bearing_deg, environment.sun_elevation_deg),
        sun_color=sun,
        ambient_color=ambient,
        zenith_color=zenith,
        horizon_color=horizon,
        halo_color=halo,
        haze_length_m=environment.visibility_m / KOSCHMIEDER_CONSTANT,
    )


def _interpolate_color(colors: Sequence[Color], sun_elevation_deg: float) -> np.ndarray:
    channels = np.transpose(colors)
    return np.array([np.interp(sun_elevation_deg, _SUN_ELEVATIONS_DEG, channel) for channel in channels])
