"""Random sampling that all plans use: the environment, a ship asset, and its roll and pitch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from blender_scenes.color import decode_srgb
from blender_scenes.environment.waves import compute_wave_height_m
from blender_scenes.fleet import SHIP_TYPES
from blender_scenes.scene import Color, Environment, Panorama, ShipAsset
from blender_scenes.ship_bounds import ShipBounds
from synthgen.recipe import RenderRecipe

MIN_ENVIRONMENT_COUNT = 12
"""Even a short job has this many environments, if it has as many frames."""


def sample_weighted_name(weights: Mapping[str, float], rng: np.random.Generator) -> str:
    """Sample a key of `weights` with a probability proportional to its value."""
    values = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(values), p=values / values.sum())]


def sample_seed(rng: np.random.Generator) -> int:
    """Sample a 31-bit seed for another generator."""
    return int(rng.integers(2**31))


def sample_environment(
    recipe: RenderRecipe,
    environment_id: int,
    panoramas: Sequence[Panorama],
    rng: np.random.Generator,
    wind_scale: float = 1.0,
) -> Environment:
    """Sample the weather, sea state and camera response.

    Args:
        recipe: The distributions to sample from.
        environment_id: The id that the dataset records.
        panoramas: The user's HDRIs, one of which replaces the sky with probability `recipe.hdri.share`.
        rng: The random generator.
        wind_scale: Scales the part of the wind speed above the recipe's minimum, for sheltered water.
    """
    panorama = None
    if panoramas and rng.random() < recipe.hdri.share:
        panorama = panoramas[rng.integers(len(panoramas))]
    weather_name = sample_weighted_name(recipe.mix.weather, rng)
    weather = recipe.weather[weather_name]
    camera = recipe.camera
    wind = recipe.sea.wind_m_s
    water_color = decode_srgb(np.divide(recipe.water[sample_weighted_name(recipe.mix.water, rng)], 255))
    channel_gains = 1 + camera.colour_cast.sample_uniform(rng) * rng.uniform(-1, 1, 3)
    environment = Environment(
        id=environment_id,
        seed=sample_seed(rng),
        weather=weather_name,
        sun_elevation_deg=round(weather.sun_elevation_deg.sample_uniform(rng), 2),
        sun_bearing_deg=round(weather.sun_bearing_deg.sample_uniform(rng) * float(rng.choice([-1, 1])), 2),
        cloud_cover=round(weather.cloud_cover.sample_uniform(rng), 2),
        visibility_m=round(1000 * weather.visibility_km.sample_log_uniform(rng)),
        wind_m_s=round(wind.low + (wind.high - wind.low) * wind_scale * rng.beta(1.5, 2.4), 2),
        wind_bearing_deg=round(rng.uniform(0, 360), 1),
        water_color=_convert_to_color(water_color * rng.uniform(0.7, 1.3) * rng.uniform(0.85, 1.15, 3)),
        rain=round(weather.rain.sample_uniform(rng), 2) if weather.rain else 0.0,
        smoke=round(weather.smoke.sample_uniform(rng), 2) if weather.smoke else 0.0,
        exposure=_convert_to_color(2 ** camera.exposure_ev.sample_uniform(rng) * channel_gains),
        vignette=camera.vignette.sample_uniform(rng),
        contrast=camera.contrast.sample_uniform(rng),
        blur_px=camera.blur_px.sample_uniform(rng),
    )
    if panorama is None:
        return environment
    return replace(
        environment,
        weather="hdri",
        panorama=panorama,
        sun_elevation_deg=panorama.sun_elevation_deg,
        sun_bearing_deg=round(rng.uniform(-180, 180), 2),
        visibility_m=round(1000 * recipe.hdri.visibility_km.sample_log_uniform(rng)),
        cloud_cover=0.0,
        rain=0.0,
        smoke=0.0,
    )


def sample_ship_asset(recipe: RenderRecipe, model: ShipAsset, rng: np.random.Generator) -> ShipAsset:
    """Sample a variant of `model` and its speed: a repaint of a stored model, or a new built-in ship."""
    seed = sample_seed(rng)
    if model.mesh_path:
        asset = replace(model, seed=seed if rng.random() < recipe.fleet.repaint_share else None)
        hull_speed_kn = min(2.6 * math.sqrt(model.length_m), 20)
        speed_kn = rng.uniform(0.3, 1) * hull_speed_kn
    else:
        ship_type = SHIP_TYPES[model.type]
        length_m = round(math.exp(rng.uniform(*np.log(ship_type.length_m))), 1)
        asset = replace(model, seed=seed, length_m=length_m)
        speed_kn = min(rng.uniform(*ship_type.speed_kn), 2 * length_m)  # The smallest craft may be paddled.
    is_under_way = rng.random() < recipe.fleet.under_way_share
    return replace(asset, speed_kn=round(speed_kn, 1) if is_under_way else 0.0)


def sample_roll_and_pitch(
    recipe: RenderRecipe, bounds: ShipBounds, environment: Environment, rng: np.random.Generator
) -> tuple[float, float]:
    """Sample roll and pitch in degrees. Larger ships move less, and the keel stays submerged."""
    wave_height_m = compute_wave_height_m(environment.wind_m_s) * recipe.fleet.motion
    draught_m = max(-float(bounds.slabs[..., 2].min()), 0)
    beam_m = max(float(np.ptp(bounds.outline[:, 1])), 0.1)

    def sample_angle_deg(extent_m: float, max_angle_deg: float) -> float:
        amplitude_rad = min(
            wave_height_m / (extent_m + 4), 1.2 * draught_m / extent_m, math.radians(max_angle_deg)
        )
        angle_deg = math.degrees(amplitude_rad) * math.sin(rng.uniform(0, 2 * math.pi))
        return round(angle_deg, 2) + 0.0  # The addition converts -0.0 to 0.0.

    return sample_angle_deg(beam_m, 9), sample_angle_deg(bounds.length_m, 4)


def _convert_to_color(channels: np.ndarray) -> Color:
    red, green, blue = channels.tolist()
    return red, green, blue
