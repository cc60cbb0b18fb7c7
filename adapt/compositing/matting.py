"""Alpha matting: separation of a ship from its original background, as a layer that can be pasted."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from synthgen.dataset.rle import BoxMask
from synthgen.media.image_ops import blur_image, dilate_mask, erode_mask, resize_image, srgb_to_linear

_MARGIN_PX = 5
_EDGE_ALPHA_PRIOR = 0.7
_MIN_EXTRAPOLATION_WEIGHT = 2e-3


@dataclass(frozen=True, eq=False)
class ForegroundLayer:
    """A ship on a transparent background, in a window of a frame.

    Attributes:
        color: (h, w, 3) float32 linear RGB, premultiplied by `alpha`.
        alpha: (h, w, 1) float32 coverage.
        left: The window's first column in the frame.
        top: The window's first row in the frame.
    """

    color: np.ndarray
    alpha: np.ndarray
    left: int
    top: int

    def to_rgba(self) -> np.ndarray:
        """Return the color and alpha as one (h, w, 4) array."""
        return np.dstack([self.color, self.alpha])

    def translate(self, offset_x: int, offset_y: int) -> Self:
        """Return the layer moved right by `offset_x` and down by `offset_y` pixels."""
        return replace(self, left=self.left + offset_x, top=self.top + offset_y)

    def resize(self, width: int, height: int, *, is_mirrored: bool = False) -> "ForegroundLayer":
        """Return the layer at a new size, at position (0, 0), and flipped horizontally if `is_mirrored`."""
        rgba = resize_image(self.to_rgba(), width, height).clip(0, 1)
        if is_mirrored:
            rgba = cv2.flip(rgba, 1)
        return ForegroundLayer(rgba[..., :3], rgba[..., 3:], 0, 0)

    def replace_color(self, color: np.ndarray) -> Self:
        """Return the layer with a new premultiplied `color`, clipped to white."""
        return replace(self, color=np.minimum(color, self.alpha).astype(np.float32))

    def apply_mask(self, mask: BoxMask) -> "ForegroundLayer":
        """Return the part of the layer under `mask`, a subset of the mask given to `extract_foreground`."""
        window = mask.pad_window(_MARGIN_PX)
        rows, columns = window
        local_window = (
            slice(rows.start - self.top, rows.stop - self.top),
            slice(columns.start - self.left, columns.stop - self.left),
        )
        is_inside = mask.crop(window)[..., None]
        color = self.color[local_window] * is_inside
        alpha = self.alpha[local_window] * is_inside
        return ForegroundLayer(color, alpha, columns.start, rows.start)


def extract_foreground(image: np.ndarray, box_mask: BoxMask) -> ForegroundLayer:
    """Extract the ship under `box_mask` from an (H, W, 3) uint8 RGB image.

    Edge pixels are a mixture of ship and background. Their alpha is estimated by least squares from the
    nearby colors of both, and the background's contribution is subtracted.
    """
    window = box_mask.pad_window(_MARGIN_PX)
    mask = box_mask.crop(window)
    observed = srgb_to_linear(image[window])
    is_interior = erode_mask(mask, 1)
    background, _ = _extrapolate_colors(observed, ~dilate_mask(mask, 2), 2)
    foreground, has_foreground = _extrapolate_colors(observed, is_interior, 0.8)
    contrast = foreground - background
    # Where ship and background have similar colors, the prior from the binary mask dominates.
    prior = np.where(mask, _EDGE_ALPHA_PRIOR, 0.1)
    prior_weight = 0.004 * np.square(background).sum(axis=2) + 1e-6
    projection = ((observed - background) * contrast).sum(axis=2) * has_foreground
    squared_contrast = (contrast * contrast).sum(axis=2) * has_foreground
    estimate = (projection + prior * prior_weight) / (squared_contrast + prior_weight)
    alpha = np.select(
        [is_interior, mask, dilate_mask(mask, 1) & has_foreground],
        [1, estimate.clip(0.5, 1), estimate.clip(0, 0.5)],
        0,
    )
    alpha = alpha.astype(np.float32)[..., None]
    # Without this bound, an underestimated alpha would turn a pale mast black.
    min_color = 0.25 * alpha * np.minimum(foreground, background)
    unmixed = (observed - (1 - alpha) * background).clip(min_color, alpha)
    color = np.where(mask[..., None], unmixed, alpha * foreground)
    return ForegroundLayer(color, alpha, window[1].start, window[0].start)


def _extrapolate_colors(
    image: np.ndarray, is_known: np.ndarray, sigma_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """Extend the known pixels' colors by normalized convolution. Also return where the result is valid."""
    weight = blur_image(is_known.astype(np.float32), sigma_px)
    is_valid = weight > _MIN_EXTRAPOLATION_WEIGHT
    weighted_sum = blur_image(image * is_known[..., None], sigma_px)
    extrapolated = weighted_sum / weight.clip(_MIN_EXTRAPOLATION_WEIGHT)[..., None]
    return np.where(is_valid[..., None], extrapolated, image), is_valid
