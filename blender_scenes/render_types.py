"""The settings and the result of a render, which need no Blender."""

from dataclasses import dataclass

import numpy as np

SKY = 0
SEA = 1
LAND = 2
FULL_COVERAGE = 255
"""The coverage value of a pixel in which every sample hit the object."""


@dataclass(frozen=True)
class RenderQuality:
    """Cycles' samples per pixel, thread count and device."""

    sample_count: int
    thread_count: int = 1
    device: str = "CPU"


@dataclass(frozen=True, eq=False)
class RenderResult:
    """A rendered image and its per-pixel object coverage, computed from the same samples."""

    image: np.ndarray  # (H, W, 3) uint8 sRGB.
    background_image: np.ndarray  # (H, W, 3) uint8 sRGB: the same scene with no ships.
    background_class_ids: np.ndarray  # (H, W) uint8: SKY, SEA or LAND, whichever most non-ship samples hit.
    land_coverage: np.ndarray  # (H, W) uint8: the fraction of samples that hit land, times FULL_COVERAGE.
    ship_coverage: np.ndarray  # (ships, H, W) uint8: the same for each ship.
