"""The horizon, water mask and ship mask of a real image, which determine where a ship can be pasted."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from adapt.background_analysis.horizon import Horizon, fit_upper_edge, refine_horizon
from adapt.background_analysis.local_contrast import compute_local_contrast
from adapt.background_analysis.patch_classifier import SEA_ID, SHIP_ID, SKY_ID, classify_patches
from blender_scenes.color import LUMINANCE_WEIGHTS
from synthgen.media.image_ops import blur_image, dilate_mask, downscale_image, resize_image, srgb_to_linear

_MASK_SIDE_PX = 384
_HORIZON_SEARCH_SIDE_PX = 640
_TEXTURE_TEST_SIDE_PX = 128
_MIN_TEXTURE_CONTRAST = 1.0  # In 8-bit levels.
_MIN_WATER_FRACTION = 0.04
_MIN_WATER_PROBABILITY = 0.7
_MIN_RELATIVE_WATER_LUMINANCE = 0.1
_SHIP_HIGH_THRESHOLD = 0.85
_SHIP_LOW_THRESHOLD = 0.15
_MIN_SMALL_OBJECT_CONTRAST = 6  # In 8-bit levels.
_MIN_SMALL_OBJECT_CONTRAST_RATIO = 13
_MAX_SMALL_OBJECT_COUNT = 25


@dataclass(frozen=True, eq=False)
class BackgroundAnalysis:
    """The result of `analyze_background`. Both masks cover the whole image at a lower resolution.

    Attributes:
        horizon: The horizon or far shore, in the image's pixels.
        water_mask: True where there is open water.
        ship_mask: True where there may be a ship.
    """

    horizon: Horizon
    water_mask: np.ndarray
    ship_mask: np.ndarray


class NoWaterError(Exception):
    """No ship can be placed in an image. The message gives the reason."""


def analyze_background(image: np.ndarray) -> BackgroundAnalysis:
    """Find the horizon, the water and any suspected ships in an (H, W, 3) uint8 RGB image.

    Raises:
        NoWaterError: The image has too little water, or no horizon.
    """
    probabilities = classify_patches(image)
    sea_probability = _remove_small_water_regions(probabilities[..., SEA_ID])
    if (sea_probability > _MIN_WATER_PROBABILITY).mean() < _MIN_WATER_FRACTION:
        raise NoWaterError("too little open water")
    downscaled = _limit_longer_side(image, _HORIZON_SEARCH_SIDE_PX)
    downscaled_size_wh = downscaled.shape[1::-1]
    horizon = _find_horizon(downscaled, sea_probability)

    mask_size_wh = _limit_longer_side(downscaled, _MASK_SIDE_PX).shape[1::-1]
    mask_horizon = horizon.scale_axes(*np.divide(mask_size_wh, downscaled_size_wh))
    horizon_offsets = mask_horizon.compute_offset_map(*mask_size_wh[::-1])
    # A sky patch that is surrounded by water is a reflection.
    is_within_water = cv2.blur(sea_probability, (5, 3)) > 0.5
    sea_or_sky_probability = probabilities[..., SEA_ID] + probabilities[..., SKY_ID]
    sea_probability = np.maximum(sea_probability, sea_or_sky_probability * is_within_water)
    patch_height_px = mask_size_wh[1] / len(sea_probability)
    water_mask = _compute_water_mask(
        resize_image(sea_probability, *mask_size_wh), horizon_offsets, patch_height_px
    )
    water_mask = _remove_silhouettes(water_mask, resize_image(downscaled, *mask_size_wh))
    if _is_featureless(_limit_longer_side(downscaled, _TEXTURE_TEST_SIDE_PX), water_mask, horizon_offsets):
        raise NoWaterError("no visible waves or horizon")

    search_mask = ndimage.binary_fill_holes(water_mask | (horizon_offsets < 0)) & (horizon_offsets > 1)
    ship_mask = _compute_ship_mask(probabilities[..., SHIP_ID], mask_size_wh)
    ship_mask |= _find_small_objects(image, search_mask)
    image_horizon = horizon.scale_axes(*np.divide(image.shape[1::-1], downscaled_size_wh))
    return BackgroundAnalysis(image_horizon, water_mask, ship_mask)


def _limit_longer_side(image: np.ndarray, max_side_px: float) -> np.ndarray:
    return downscale_image(image, max_side_px / max(image.shape))


def _remove_small_water_regions(sea_probability: np.ndarray) -> np.ndarray:
    """Smooth the map, and zero the regions far smaller than the largest, such as a wave-like cloud."""
    sea_probability = cv2.medianBlur(sea_probability, 3) * 0.6 + sea_probability * 0.4
    labels, _ = ndimage.label(sea_probability > 0.5)
    areas = np.bincount(labels.ravel())
    is_small = (areas < 0.2 * areas[1:].max(initial=0))[labels] & (labels > 0)
    return np.where(is_small, 0, sea_probability).astype(np.float32)


def _find_horizon(image: np.ndarray, sea_probability: np.ndarray) -> Horizon:
    """Fit the horizon on the patch grid of `sea_probability`, and refine it in the pixels of `image`."""
    fit = fit_upper_edge(sea_probability)
    if fit is None:
        raise NoWaterError("no horizon or far shore")
    coarse, is_inlier = fit
    patch_width_px, patch_height_px = np.divide(image.shape[1::-1], sea_probability.shape[::-1])
    inlier_columns = np.flatnonzero(is_inlier[(np.arange(image.shape[1]) / patch_width_px).astype(int)])
    coarse = coarse.scale_axes(patch_width_px, patch_height_px)
    return refine_horizon(coarse, image, inlier_columns[::2], search_radius_px=0.9 * patch_height_px)


def _compute_water_mask(
    sea_probability: np.ndarray, horizon_offsets: np.ndarray, patch_height_px: float
) -> np.ndarray:
    """Threshold `sea_probability` below the horizon."""
    # A patch on the horizon is partly sky, so its pixels take the probability from one patch below the line.
    height = len(sea_probability)
    rows = np.arange(height)[:, None] + (patch_height_px - horizon_offsets).clip(0).astype(int)
    probability = np.take_along_axis(sea_probability, rows.clip(max=height - 1), axis=0)
    return (horizon_offsets > 0) & (probability > _MIN_WATER_PROBABILITY)


def _remove_silhouettes(water_mask: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Remove pixels far darker than the water. A backlit mud bank has no texture for the classifier."""
    if not water_mask.any():
        return water_mask
    luminance = blur_image(srgb_to_linear(image) @ LUMINANCE_WEIGHTS, 3, 1)
    return water_mask & (
        luminance >= _MIN_RELATIVE_WATER_LUMINANCE * np.percentile(luminance[water_mask], 60)
    )


def _is_featureless(thumbnail: np.ndarray, water_mask: np.ndarray, horizon_offsets: np.ndarray) -> bool:
    """Return whether neither the horizon nor the water has any contrast.

    In a clear sky, fog or a black frame, DINOv2 features encode only position, and the lower part is
    classified as sea.
    """
    # Odd reflection continues a smooth gradient past the top and bottom, which avoids a response there.
    padded = np.pad(thumbnail.astype(np.float32), ((8, 8), (0, 0), (0, 0)), "reflect", reflect_type="odd")
    band_pass = np.abs(blur_image(padded, 2, 0.7) - blur_image(padded, 2, 2.5))[8:-8].max(axis=2)
    band_pass = resize_image(band_pass, *water_mask.shape[::-1])
    horizon_mask = np.abs(horizon_offsets) < 3 * len(water_mask) / len(thumbnail)
    return not any(
        mask.any() and np.percentile(band_pass[mask], percentile) >= _MIN_TEXTURE_CONTRAST
        for mask, percentile in ((horizon_mask, 75), (water_mask, 90))
    )


def _compute_ship_mask(ship_probability: np.ndarray, size_wh: tuple[int, ...]) -> np.ndarray:
    """Apply hysteresis thresholding to the patches, and return a dilated mask of `size_wh`."""
    is_ship = ndimage.binary_propagation(
        ship_probability > _SHIP_HIGH_THRESHOLD, np.ones((3, 3)), ship_probability > _SHIP_LOW_THRESHOLD
    )
    # Extend large ships upward, since masts and superstructures are misclassified more often than hulls.
    for shift in (1, 2):
        is_ship[:-shift] |= is_ship[shift:] & (ndimage.uniform_filter(is_ship * 1.0, 3)[shift:] > 0.8)
    radius_px = round(0.6 * size_wh[0] / ship_probability.shape[1])
    return dilate_mask(resize_image(is_ship.astype(np.float32), *size_wh) > 0.3, radius_px)


def _find_small_objects(image: np.ndarray, search_mask: np.ndarray) -> np.ndarray:
    """Return a mask of the high-contrast blobs in `search_mask`, which may be boats far smaller than a patch.

    More than _MAX_SMALL_OBJECT_COUNT blobs are taken to be waves, and the mask is then empty.
    """
    gray = downscale_image(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 2.5 * _MASK_SIDE_PX / max(image.shape))
    is_salient = compute_local_contrast(gray, _MIN_SMALL_OBJECT_CONTRAST) > _MIN_SMALL_OBJECT_CONTRAST_RATIO
    coverage = resize_image(is_salient.astype(np.float32), *search_mask.shape[::-1])
    mask = dilate_mask(search_mask & (coverage > 0.1), 3)
    _, blob_count = ndimage.label(mask)
    return mask if blob_count <= _MAX_SMALL_OBJECT_COUNT else np.zeros_like(mask)
