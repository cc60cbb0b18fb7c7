"""The sky as a texture whose texels are concentrated in the camera's view, so it is sharp at any zoom.

A unit direction (x, y, z) maps to u = 1/2 + x / (|x| + t) * (1 + t) / 2 and v = |z| / (|z| + t) * (1 + t),
where t is the camera's `tan_half_fov`. The sky behind the camera is a mirror image of the sky in front.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from blender_scenes.camera import Camera
from blender_scenes.environment.illumination import Illumination
from blender_scenes.environment.waves import compute_slope_deviation
from blender_scenes.noise import blend_colors, compute_smoothstep, generate_fractal_tile, sample_tile
from blender_scenes.scene import Environment, Panorama

_HAZE_DEPTH_M = 350.0
_SUN_RADIUS_RAD = 0.02  # Includes the lens bloom around the disc.


@dataclass(frozen=True, eq=False)
class SkyTextures:
    """(H, W, 3) linear RGB textures in this module's mapping, with the zenith in the first row."""

    image: np.ndarray
    reflection: np.ndarray  # The image, blurred by sub-pixel ripples.
    airlight: np.ndarray  # The color that a distant object fades to: the sky with no clouds or sun.


def generate_sky_textures(
    camera: Camera, environment: Environment, illumination: Illumination
) -> SkyTextures:
    """Generate the sky for `camera`, from the environment's panorama if it has one, else procedurally."""
    width = min(max(camera.width_px, 256), 1536)
    height = min(max(camera.width_px // 2, 128), 768)
    tan_half_fov = camera.tan_half_fov
    rays = _compute_texel_directions(tan_half_fov, width, height)
    coarse_rays = _compute_texel_directions(tan_half_fov, 128, 64)
    if environment.panorama:
        image, airlight = _resample_panorama(
            environment.panorama, environment.sun_bearing_deg, rays, coarse_rays
        )
        sun = np.zeros_like(image)
    else:
        rng = np.random.default_rng([environment.seed, 2])
        clear_sky = _generate_clear_sky(coarse_rays, illumination, rng)
        airlight = blend_colors(
            clear_sky,
            _compute_haze_color(coarse_rays, illumination),
            _compute_haze_opacity(coarse_rays, illumination),
        )
        image = cv2.resize(clear_sky, (width, height))
        image, cloud_transmittance = _add_clouds(image, rays, environment.cloud_cover, illumination, rng)
        if environment.smoke:
            image = _add_smoke(image, rays, tan_half_fov, environment.smoke, illumination, rng)
        haze_opacity = _compute_haze_opacity(rays, illumination)
        image = blend_colors(image, cv2.resize(airlight, (width, height)), haze_opacity)
        sun = _compute_sun_disc(rays, illumination) * (cloud_transmittance * (1 - haze_opacity))[..., None]

    # Remove detail finer than a pixel, so that one sample per pixel gives the converged value.
    texels_per_pixel = width * (1 + tan_half_fov) / camera.width_px / 2
    image = cv2.GaussianBlur(image, (0, 0), 0.3 + 0.6 * texels_per_pixel)
    kernel_height = int(min(compute_slope_deviation(environment.wind_m_s) / tan_half_fov, 0.12) * height) | 1
    reflection = cv2.blur(image, (kernel_height // 4 | 1, kernel_height))
    return SkyTextures(image + sun, reflection + sun, airlight)


def sample_airlight(sky: SkyTextures, tan_half_fov: float, rays: np.ndarray) -> np.ndarray:
    """Return the airlight along (H, W, 3) unit directions. Rays below the horizon get the horizon's."""
    x = rays[..., 0]
    z = np.maximum(rays[..., 2], 0)
    u = 0.5 + x / (np.abs(x) + tan_half_fov) * (1 + tan_half_fov) / 2
    v = z / (z + tan_half_fov) * (1 + tan_half_fov)
    return _sample_image(sky.airlight, u, 1 - v, cv2.BORDER_REPLICATE)


def _resample_panorama(
    panorama: Panorama, sun_bearing_deg: float, rays: np.ndarray, coarse_rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sky along `rays`, and the airlight along `coarse_rays` from the colors near the horizon."""

    def sample_hemisphere(image: np.ndarray, directions: np.ndarray) -> np.ndarray:
        x = 0.5 + np.arctan2(directions[..., 0], directions[..., 1]) / (2 * np.pi) - sun_bearing_deg / 360
        half_texel = 0.5 / len(image)
        y = np.clip(1 - np.arcsin(directions[..., 2]) * 2 / np.pi, half_texel, 1 - half_texel)
        return _sample_image(image, x, y, cv2.BORDER_WRAP)

    pixels = np.load(panorama.path)
    horizon_rows = np.minimum(pixels[-max(len(pixels) // 16, 1) :], 1.5)
    horizon_colors = cv2.resize(horizon_rows, (32, 1), interpolation=cv2.INTER_AREA)
    return sample_hemisphere(pixels, rays), sample_hemisphere(horizon_colors, coarse_rays)


def _compute_texel_directions(tan_half_fov: float, width: int, height: int) -> np.ndarray:
    """Return the (height, width, 3) unit directions of the texel centers."""
    signed_u = (np.arange(width, dtype=np.float32) + 0.5) / width * 2 - 1
    v = 1 - (np.arange(height, dtype=np.float32)[:, None] + 0.5) / height
    x, z = np.broadcast_arrays(*(tan_half_fov * uv / (1 + tan_half_fov - np.abs(uv)) for uv in (signed_u, v)))
    return np.stack([x, np.sqrt(np.maximum(1 - x * x - z * z, 0)), z], axis=-1)


def _sample_image(image: np.ndarray, x: np.ndarray, y: np.ndarray, border_mode: int) -> np.ndarray:
    """Sample `image` bilinearly at coordinates that run from 0 to 1, from its top left corner."""
    height, width = image.shape[:2]
    columns = (x * width - 0.5).astype(np.float32)
    rows = (y * height - 0.5).astype(np.float32)
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=border_mode)


def _compute_haze_opacity(rays: np.ndarray, illumination: Illumination) -> np.ndarray:
    """Return the fraction of the sky's light that a shallow haze layer removes along each ray."""
    return 1 - np.exp(np.float32(-_HAZE_DEPTH_M / illumination.haze_length_m) / (rays[..., 2] + 0.004))


def _compute_sun_angle(rays: np.ndarray, illumination: Illumination) -> np.ndarray:
    """Approximate each ray's angle to the sun, in radians, by the chord length."""
    return np.sqrt(np.maximum(2 - 2 * (rays @ illumination.sun_direction.astype(np.float32)), 0))


def _compute_haze_color(rays: np.ndarray, illumination: Illumination) -> np.ndarray:
    angle = _compute_sun_angle(rays, illumination)
    halo = 0.55 * np.exp(-angle / 0.7) + 0.9 * np.exp(-angle / 0.14)
    return (illumination.horizon_color + halo[..., None] * illumination.halo_color).astype(np.float32)


def _generate_clear_sky(rays: np.ndarray, illumination: Illumination, rng: np.random.Generator) -> np.ndarray:
    halo = 1.2 * np.exp(-_compute_sun_angle(rays, illumination) / 0.15)
    upper_color = illumination.zenith_color + halo[..., None] * illumination.halo_color
    haze_fraction = np.exp(-rays[..., 2] / rng.uniform(0.06, 0.3))
    return blend_colors(upper_color, _compute_haze_color(rays, illumination), haze_fraction)


def _compute_sun_disc(rays: np.ndarray, illumination: Illumination) -> np.ndarray:
    squared_radius = np.minimum(_compute_sun_angle(rays, illumination) / _SUN_RADIUS_RAD, 50) ** 2
    return (60 / (1 + squared_radius) ** 2)[..., None] * (illumination.sun_color**2).astype(np.float32)


def _add_clouds(
    image: np.ndarray, rays: np.ndarray, cover: float, illumination: Illumination, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return `image` with clouds, and the fraction of sunlight that they transmit at each texel."""
    # Clouds shrink toward the horizon. The offset keeps some of their height, as in a side view of cumulus.
    elevation = rays[..., 2] + np.float32(rng.uniform(0.07, 0.2))
    scale = rng.uniform(0.04, 0.11)
    aspect_ratio = float(np.exp(rng.uniform(np.log(1.6), np.log(5))))
    u = rays[..., 0] / elevation * scale + rng.random()
    v = np.log(elevation) * scale * aspect_ratio + rng.random()
    base_tile = generate_fractal_tile(1.8)
    base_density = sample_tile(base_tile, u, v)
    detail = sample_tile(generate_fractal_tile(1.4), 4 * u, 3.3 * v)
    density = base_density + rng.uniform(0.2, 0.45) * detail

    threshold = float(np.interp(cover, (0, 0.15, 0.5, 0.85, 1), (5, 1, 0, -1.2, -4)))
    opacity = compute_smoothstep(density, threshold - 0.2, threshold + np.exp(rng.uniform(-0.9, 1)))
    # Cloud tops, where the density decreases upward, are lit; cloud bases are in shadow.
    density_gradient = sample_tile(base_tile, u, v + 0.008) - base_density
    occlusion = 2.2 * density_gradient + 0.45 * (density - max(threshold, -1.5))
    shadow = compute_smoothstep(occlusion - 0.15 * detail, -0.7, 2.2) * (1 - 0.4 * cover**4)
    halo = np.exp(-_compute_sun_angle(rays, illumination) / 0.45)[..., None]
    lit_color = (1.2 * illumination.ambient_color + 0.42 * illumination.sun_color).astype(np.float32)
    lit_color = lit_color + halo * illumination.halo_color.astype(np.float32)
    cloud_color = blend_colors(lit_color, illumination.ambient_color * rng.uniform(0.45, 1), shadow)
    return blend_colors(image, cloud_color, opacity), 1 - 0.97 * opacity


def _add_smoke(
    image: np.ndarray,
    rays: np.ndarray,
    tan_half_fov: float,
    smoke: float,
    illumination: Illumination,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `image` with smoke plumes that rise from the horizon, slanting and widening with height."""
    x = rays[..., 0] / tan_half_fov
    z = rays[..., 2] / tan_half_fov
    turbulence = sample_tile(generate_fractal_tile(), 0.25 * x + rng.random(), 0.3 * z + rng.random())
    slant = rng.uniform(-3, 3)
    for source_x in rng.uniform(-1, 1, rng.integers(1, 4)):
        width = 0.02 + rng.uniform(0.2, 0.7) * z
        profile = np.exp(-(((x - source_x - slant * z**1.4) / width + 0.35 * turbulence) ** 2))
        opacity = smoke * profile * (1 + 0.3 * turbulence) / (0.4 + 3 * z)
        color = illumination.ambient_color * rng.uniform(0.1, 0.7)
        image = blend_colors(image, color, np.clip(opacity, 0, 0.95))
    return image
