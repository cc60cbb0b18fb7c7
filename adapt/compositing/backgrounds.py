"""The target images that have water to paste a ship on, with estimates of their blur and noise."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from adapt.background_analysis.analysis import BackgroundAnalysis, NoWaterError, analyze_background
from adapt.background_analysis.horizon import Horizon
from adapt.defaults import DEFAULT_MAX_TARGETS
from adapt.features import map_feature_extraction
from adapt.targets import Targets
from blender_scenes.errors import UserError
from synthgen.media.image_ops import blur_image
from synthgen.utils.formatting import format_truncated_list
from synthgen.utils.progress import show_progress

_MAX_RELATIVE_SIZE = 2
"""Backgrounds are kept at up to this many times a frame's size, so that they can be cropped."""
_HIGH_PASS_KERNEL = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6
"""Has unit gain for white noise."""


@dataclass(frozen=True, eq=False)
class Background:
    """One usable target image.

    Attributes:
        index: Its index in the targets.
        size_wh: Its size in pixels.
        analysis: Its horizon, water mask and ship mask.
        blur_sigma_px: The result of `estimate_blur_sigma`.
        noise_std: The result of `estimate_noise_std`.
    """

    index: int
    size_wh: tuple[int, int]
    analysis: BackgroundAnalysis
    blur_sigma_px: float
    noise_std: float


class Backgrounds:
    """Analyzes the images in `source`, and holds those that have water.

    Args:
        source: An image, a video, or a directory of either.
        frame_size: The approximate (width, height) of the frames to composite.
        max_count: The maximum number of images to analyze.
        ship_free: The images are known to hold no ships, so their ship masks are left empty.
        progress: Show progress bars.

    Attributes:
        targets: All analyzed images.
        usable: The backgrounds that have water.
        skip_reasons: The reason why each other image is unusable, by name.
    """

    def __init__(
        self,
        source: Path | str,
        frame_size: tuple[int, int] = (512, 256),
        max_count: int = DEFAULT_MAX_TARGETS,
        ship_free: bool = False,
        progress: bool = False,
    ) -> None:
        min_size_wh = frame_size[0] * _MAX_RELATIVE_SIZE, frame_size[1] * _MAX_RELATIVE_SIZE
        self.targets = Targets(source, min_size_wh, max_count, progress)
        self.usable: list[Background] = []
        self.skip_reasons: dict[str, str] = {}
        with show_progress("Finding the water", len(self.targets), enabled=progress) as advance:
            analyze_target = partial(self._analyze_target, ship_free=ship_free)
            results = map_feature_extraction(analyze_target, range(len(self.targets)))
            for name, result in zip(self.targets.names, results, strict=True):
                if isinstance(result, NoWaterError):
                    self.skip_reasons[name] = str(result)
                else:
                    self.usable.append(result)
                advance(1)
        if not self.usable:
            reasons = format_truncated_list(
                [f"{name}: {reason}" for name, reason in self.skip_reasons.items()]
            )
            raise UserError(
                f"No image in {source} has water to paste a ship on. Add images that show open water and the "
                f"horizon or a far shore.\n{reasons}"
            )

    def get_name(self, background: Background) -> str:
        """Return the name of the background's image within the source."""
        return self.targets.names[background.index]

    def _analyze_target(self, index: int, ship_free: bool) -> Background | NoWaterError:
        image = self.targets[index]
        try:
            analysis = analyze_background(image)
        except NoWaterError as error:
            return error
        if ship_free:
            analysis = replace(analysis, ship_mask=np.zeros_like(analysis.ship_mask))
        gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
        height, width = gray.shape
        noise_std = estimate_noise_std(gray, analysis.horizon)
        return Background(index, (width, height), analysis, estimate_blur_sigma(gray), noise_std)


def estimate_blur_sigma(gray: np.ndarray) -> float:
    """Estimate the Gaussian sigma, in pixels, of the strongest edges in an (H, W) float32 image.

    The estimate comes from the ratio of their gradients after two further blurs of known sigma.
    """
    fine_gradient = _compute_gradient_magnitude(blur_image(gray, 0.8))
    coarse_gradient = _compute_gradient_magnitude(blur_image(gray, 2))
    is_edge = fine_gradient >= max(np.percentile(fine_gradient, 99.7), 1e-3)
    if not is_edge.any():
        return 0.0
    # An edge's gradient is proportional to 1 / sqrt(sigma^2 + blur^2). The difference operator adds 1/3.
    squared_ratio = max(np.median(fine_gradient[is_edge] / coarse_gradient[is_edge].clip(1e-3)) ** 2, 1.05)
    variance = (2**2 - squared_ratio * 0.8**2) / (squared_ratio - 1) - 1 / 3
    return float(np.sqrt(np.clip(variance, 0.45**2, 2.5**2)))


def estimate_noise_std(gray: np.ndarray, horizon: Horizon) -> float:
    """Estimate the noise's standard deviation in 8-bit levels, above `horizon` so that waves are excluded."""
    is_above_horizon = horizon.compute_offset_map(*gray.shape) < 0
    residuals = np.abs(cv2.filter2D(gray, -1, _HIGH_PASS_KERNEL))[is_above_horizon]
    return min(1.48 * float(np.median(residuals)), 12) if residuals.size else 0.0


def _compute_gradient_magnitude(gray: np.ndarray) -> np.ndarray:
    return cv2.magnitude(cv2.Sobel(gray, -1, 1, 0, ksize=1), cv2.Sobel(gray, -1, 0, 1, ksize=1))
