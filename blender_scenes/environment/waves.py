"""Wind waves in screen space: slopes from a wave spectrum, band-limited to the pixel size.

Waves smaller than a pixel are excluded from its slope, so the sea has no noise at low sample counts.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from blender_scenes.camera import Camera
from blender_scenes.noise import (
    compute_fft_frequencies,
    compute_smoothstep,
    sample_random_spectrum,
    sample_tile,
    synthesize_tile,
)
from blender_scenes.scene import Environment

GRAVITY_M_S2 = 9.81
_TILE_SIZE = 256
_WAVES_PER_TILE = 22
_BAND_WAVELENGTH_RATIO = 2.4  # Between consecutive bands.
_MIN_WAVELENGTH_PX = 3.5
_RIPPLE_WAVELENGTH_M = 0.04
_MAX_WAVES_PER_ROW = 0.3
_WAVE_STEEPNESS = 0.11


@dataclass(frozen=True, eq=False)
class WaveField:
    """Wave slopes and heights in standard deviations, as (H, W) arrays with one value per ray."""

    radial_slope: np.ndarray  # Positive tilts the surface toward the camera.
    smooth_radial_slope: np.ndarray  # The same without the finest waves.
    smooth_lateral_slope: np.ndarray
    crests: np.ndarray  # High where waves would break first.
    gusts: np.ndarray  # The low-frequency variation of the roughness.

    def select_rows(self, rows: slice) -> "WaveField":
        """Return a view of a range of rows."""
        return WaveField(*(array[rows] for array in vars(self).values()))


def compute_slope_deviation(wind_m_s: float) -> float:
    """Return the standard deviation of the sea's slope along one axis.

    This is Cox and Munk's fit, without its constant term for swell in a flat calm.
    """
    return math.sqrt(0.00512 * wind_m_s / 2) * min(1.0, wind_m_s / 4.5)


def compute_peak_wavelength_m(wind_m_s: float) -> float:
    """Return the Pierson-Moskowitz peak wavelength, shortened because a sea is seldom fully developed."""
    return max(1.5, 0.45 * 2 * math.pi * (wind_m_s / 0.877) ** 2 / GRAVITY_M_S2)


def compute_wave_height_m(wind_m_s: float) -> float:
    """Return the significant wave height at a wind speed."""
    return 0.1 * wind_m_s**2 / GRAVITY_M_S2


def generate_wave_field(camera: Camera, environment: Environment, rays: np.ndarray) -> WaveField:
    """Generate the waves that the camera's (H, W, 3) rays hit.

    The waves are first generated on a level grid, with columns at uniform steps of x / y and rows at uniform
    steps of camera height / y (the depression), so a cell is about a pixel and a row has one distance. Each
    band's wavelength is a fixed number of cells, and its amplitude in a row is the spectrum's value for that
    wavelength in metres.
    """
    rng = np.random.default_rng([environment.seed, 3])
    x_slopes, depression = _compute_grid(camera)
    x_px = x_slopes[None] * camera.focal_px
    cell_size_m = camera.height_m / depression / camera.focal_px
    slope_tile = _generate_slope_tile(environment.wind_bearing_deg, rng)
    peak_wavelength_m = compute_peak_wavelength_m(environment.wind_m_s)
    gust_wavelength_m = rng.uniform(30, 150)

    def sample_band(
        tile: np.ndarray, wavelength_px: float, steepness: float, amplitude: np.ndarray
    ) -> np.ndarray:
        # At a grazing angle a wave occludes the water behind it, so a row crosses far fewer waves than it
        # would on a flat sea. Waves that are still too dense average out, which reduces the amplitude.
        waves_per_row = 1 / (depression + steepness) / wavelength_px
        resolved_waves_per_row = np.minimum(waves_per_row, _MAX_WAVES_PER_ROW)
        u = x_px / wavelength_px / _WAVES_PER_TILE
        v = np.cumsum(resolved_waves_per_row, axis=0) / _WAVES_PER_TILE
        field = np.atleast_3d(sample_tile(tile, u + rng.random(), v + rng.random()))
        field *= (amplitude * np.sqrt(resolved_waves_per_row / waves_per_row))[..., None].astype(np.float32)
        return field

    waves = np.zeros((len(depression), len(x_slopes), 3), np.float32)
    gusts = np.zeros((len(depression), len(x_slopes), 1), np.float32)
    scale = 1 / math.sqrt(0.5 * math.log(peak_wavelength_m / _RIPPLE_WAVELENGTH_M, _BAND_WAVELENGTH_RATIO))
    wavelength_px = _MIN_WAVELENGTH_PX
    while wavelength_px < 2 * camera.width_px:
        wavelength_m = wavelength_px * cell_size_m
        amplitude = scale * _compute_slope_spectrum(wavelength_m, peak_wavelength_m)
        if amplitude.max() > 0.02:
            waves += sample_band(slope_tile, wavelength_px, _WAVE_STEEPNESS, amplitude)
        amplitude = np.exp(-(np.log(wavelength_m / gust_wavelength_m) ** 2) / 2)
        if amplitude.max() > 0.05 and wavelength_px > 40:
            gusts += sample_band(slope_tile[..., 2].copy(), wavelength_px, 0.01, amplitude)
        wavelength_px *= _BAND_WAVELENGTH_RATIO

    depth = np.maximum(rays[..., 1], 0.05)
    columns = _compute_cell_coordinates(rays[..., 0] / depth, x_slopes)
    rows = _compute_cell_coordinates(-rays[..., 2] / depth, depression[:, 0])
    radial_slope, lateral_slope, crests, gusts = (
        cv2.remap(channel, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for channel in (*cv2.split(waves), gusts)
    )
    return WaveField(
        radial_slope=radial_slope,
        smooth_radial_slope=cv2.GaussianBlur(radial_slope, (0, 0), 2, sigmaY=1),
        smooth_lateral_slope=cv2.blur(lateral_slope, (5, 3)),
        crests=crests,
        gusts=gusts,
    )


def _compute_slope_spectrum(wavelength_m: np.ndarray, peak_wavelength_m: float) -> np.ndarray:
    """Return a band's slope amplitude: a Pierson-Moskowitz cutoff above the peak, and a tail to ripples."""
    ratio = np.minimum(wavelength_m / peak_wavelength_m, 20)
    ripple_cutoff = compute_smoothstep(wavelength_m, _RIPPLE_WAVELENGTH_M / 2, 2 * _RIPPLE_WAVELENGTH_M)
    return np.exp(-0.625 * ratio**2) * ratio**0.12 * 1.35 * ripple_cutoff


def _compute_cell_coordinates(positions: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Convert positions to fractional indices into uniformly spaced `centers`."""
    step = (float(centers[-1]) - float(centers[0])) / (len(centers) - 1)
    return np.clip((positions - centers[0]) / step, 0, len(centers) - 1).astype(np.float32)


def _compute_grid(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Return the (W,) x / y of the grid's columns and the (H, 1) depression of its rows."""
    left, right, bottom, top = camera.view_bounds
    pixel_size = 1 / camera.focal_px
    min_depression = max(-top - 2 * pixel_size, 0)
    max_depression = max(-bottom, min_depression) + 4 * pixel_size

    def compute_centers(start: float, end: float) -> np.ndarray:
        cell_count = min(math.ceil((end - start) / pixel_size), 2 * max(camera.width_px, camera.height_px))
        return (start + (np.arange(cell_count) + 0.5) * (end - start) / cell_count).astype(np.float32)

    x_slopes = compute_centers(left - 2 * pixel_size, right + 2 * pixel_size)
    return x_slopes, compute_centers(min_depression, max_depression)[:, None]


def _generate_slope_tile(wind_bearing_deg: float, rng: np.random.Generator) -> np.ndarray:
    """Generate one band of the spectrum's scale-invariant tail, with channels y slope, x slope and height."""
    kx, ky = compute_fft_frequencies(_TILE_SIZE)
    k = np.maximum(np.hypot(kx, ky), 1e-3)
    wind_bearing_rad = math.radians(wind_bearing_deg)
    spreading = 1 + ((kx * math.sin(wind_bearing_rad) + ky * math.cos(wind_bearing_rad)) / k) ** 2
    band_pass = np.exp(-((np.log(k / _WAVES_PER_TILE) / math.log(_BAND_WAVELENGTH_RATIO) * 1.5) ** 2))
    height_spectrum = sample_random_spectrum(band_pass * spreading / k**2, rng)
    spectra = (1j * ky * height_spectrum, 1j * kx * height_spectrum, height_spectrum)
    return np.stack([synthesize_tile(spectrum) for spectrum in spectra], axis=-1)
