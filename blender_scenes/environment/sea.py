"""The sea surface as two screen-space textures: its specular reflection and its emission."""

from dataclasses import dataclass

import numpy as np

from blender_scenes.camera import Camera
from blender_scenes.environment.illumination import Illumination
from blender_scenes.environment.sky import SkyTextures, sample_airlight
from blender_scenes.environment.waves import WaveField, compute_slope_deviation, generate_wave_field
from blender_scenes.mesh import normalize_vectors
from blender_scenes.noise import blend_colors, compute_smoothstep
from blender_scenes.scene import Environment

FOAM_ALBEDO = 0.8
_WATER_REFLECTANCE = 0.02
_BAND_PIXEL_COUNT = 2**14  # Small enough for a band's temporary arrays to stay in the CPU cache.


@dataclass(frozen=True)
class ReflectionLimits:
    """Bounds on every reflected ray, from which the fast path computes the extent of a reflection.

    A facet that tilts far away from the camera is occluded by the wave in front of it. So a ray that descends
    with gradient g is reflected with a gradient of at least `gradient_gain * g + min_gradient`, and moves
    sideways by at most `max_drift` metres for each metre that it rises.
    """

    min_gradient: float
    max_drift: float
    gradient_gain: float = 0.9


@dataclass(frozen=True, eq=False)
class SeaTextures:
    """Textures with one texel per pixel, from just above the horizon to the bottom of the frame."""

    specular: np.ndarray  # (rows, columns, 4): the normal, then the fraction of light reflected.
    emission: np.ndarray  # (rows, columns, 3): the water color, foam and haze.
    reflection_strength: float  # The weight of an object, against the sky, in its reflection.


def compute_reflection_limits(environment: Environment) -> ReflectionLimits:
    """Compute the bounds on reflected rays at the environment's wind speed."""
    deviation = compute_slope_deviation(environment.wind_m_s)
    return ReflectionLimits(min_gradient=0.5 * deviation, max_drift=min(1.5 * deviation, 0.1))


def generate_sea_textures(
    camera: Camera, environment: Environment, illumination: Illumination, sky: SkyTextures
) -> SeaTextures:
    """Generate the waves in the camera's view, and shade them."""
    top = int(np.clip(camera.compute_horizon_y([0, camera.width_px]).min() - 2, 0, camera.height_px - 1))
    x_px = np.arange(camera.width_px) + 0.5
    y_px = np.arange(top, camera.height_px)[:, None] + 0.5
    band_height = max(_BAND_PIXEL_COUNT // camera.width_px, 1)
    bands = [slice(start, start + band_height) for start in range(0, len(y_px), band_height)]
    rays = np.concatenate([camera.compute_rays(x_px, y_px[band]).astype(np.float32) for band in bands])
    waves = generate_wave_field(camera, environment, rays)
    specular = np.empty((*rays.shape[:2], 4), np.float32)
    emission = np.empty((*rays.shape[:2], 3), np.float32)
    for band in bands:
        specular[band], emission[band] = _shade_surface(
            camera, environment, illumination, sky, rays[band], waves.select_rows(band)
        )
    # Sub-pixel ripples mix the sky into an object's reflection, which weakens it.
    reflection_strength = 1 / (1 + 12 * compute_slope_deviation(environment.wind_m_s))
    return SeaTextures(specular, emission, reflection_strength)


def _shade_surface(
    camera: Camera,
    environment: Environment,
    illumination: Illumination,
    sky: SkyTextures,
    rays: np.ndarray,
    waves: WaveField,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the specular and emission texels of `SeaTextures` for (H, W, 3) camera rays."""
    limits = compute_reflection_limits(environment)
    horizontal_length = np.maximum(np.hypot(rays[..., 0], rays[..., 1]), 1e-3)
    forward_x = rays[..., 0] / horizontal_length
    forward_y = rays[..., 1] / horizontal_length
    descent = np.maximum(-rays[..., 2] / horizontal_length, 0.25 / camera.focal_px)

    deviation = compute_slope_deviation(environment.wind_m_s) * np.exp(0.16 * waves.gusts) + 1e-5
    min_gradient = limits.gradient_gain * descent + limits.min_gradient

    def compute_reflected_gradient(radial_slope: np.ndarray) -> np.ndarray:
        # At a grazing angle, most visible facets tilt toward the camera.
        tilt = deviation * (1.2 * deviation / (deviation + descent) + radial_slope)
        excess = descent + 2 * tilt * (1 + descent**2) - min_gradient
        return min_gradient + (excess + np.hypot(excess, 0.5 * deviation)) / 2

    # Fine waves affect the Fresnel term but not the normal, or reflections would break into single pixels.
    ascent = compute_reflected_gradient(0.9 * waves.smooth_radial_slope - 0.35)
    drift = ascent * np.clip(
        0.7 * deviation * waves.smooth_lateral_slope, -limits.max_drift, limits.max_drift
    )
    incoming = normalize_vectors(np.stack([forward_x, forward_y, -descent], axis=-1))
    outgoing = normalize_vectors(
        np.stack([forward_x + drift * forward_y, forward_y - drift * forward_x, ascent], axis=-1)
    )

    fine_ascent = compute_reflected_gradient(0.9 * waves.radial_slope)
    grazing = 1 - np.sin((np.arctan(descent) + np.arctan(fine_ascent)) / 2)
    fresnel = _WATER_REFLECTANCE + (1 - _WATER_REFLECTANCE) * np.square(np.square(grazing)) * grazing
    fresnel *= 1 - np.minimum(3 * deviation, 0.55)  # On a rough sea, waves also reflect other waves.

    foam_threshold = np.interp(environment.wind_m_s, (5, 7, 10, 16), (9, 2.6, 1.9, 1.2))
    foam = compute_smoothstep(waves.crests + 0.15 * waves.gusts, foam_threshold, foam_threshold + 0.5)
    water_weight = (1 - fresnel) * (1 + 1.5 * deviation * waves.crests)
    water_albedo = water_weight[..., None] * np.array(environment.water_color, np.float32)
    diffuse = blend_colors(water_albedo, (FOAM_ALBEDO,) * 3, foam)
    diffuse = diffuse * illumination.horizontal_irradiance.astype(np.float32)
    transmittance = np.exp(-camera.height_m * np.hypot(1, 1 / descent) / illumination.haze_length_m)
    airlight = sample_airlight(sky, camera.tan_half_fov, rays)
    specular = np.dstack([normalize_vectors(outgoing - incoming), fresnel * (1 - foam) * transmittance])
    return specular, blend_colors(airlight, diffuse, transmittance)
