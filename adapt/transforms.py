"""Transforms for your own albumentations pipeline.

Import this module before albumentations, which then skips its online version check.
"""

from pathlib import Path
from typing import Any

import numpy as np

from adapt.augmentation.augment import reseed
from adapt.augmentation.camera import (
    BurntInText,
    ColourCast,
    LensDrops,
    LensFlare,
    SeededTransform,
    SensorNoise,
)
from adapt.augmentation.seeding import Compose, create_rng
from adapt.compositing.backgrounds import Backgrounds
from adapt.compositing.composite import composite_layers
from adapt.compositing.cutouts import estimate_horizon, group_touching_ships
from adapt.compositing.lighting import SceneLighting
from adapt.compositing.placement import sample_placement
from adapt.fda import FourierAdaptation
from adapt.options import Beta
from adapt.sample import Instance, Sample, sample_rng
from adapt.targets import Targets

__all__ = [
    "BurntInText",
    "ColourCast",
    "Compose",
    "FourierSwap",
    "LensDrops",
    "LensFlare",
    "PasteOnBackground",
    "SensorNoise",
    "create_rng",
    "reseed",
    "sample_rng",
]

_MAX_BACKGROUND_ATTEMPTS = 24


class FourierSwap(SeededTransform):
    """Applies the Fourier domain adaptation of `adapt fda`, with the images and videos in `source`."""

    def __init__(self, source: Path | str, beta: Beta = None, p: float = 0.5) -> None:
        super().__init__(p=p)
        self.source = str(source)
        self.beta = beta
        self._adaptation = FourierAdaptation(Targets(source), beta)

    def transform_image(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._adaptation(Sample(image), rng).image


class PasteOnBackground(SeededTransform):
    """Replaces everything but the ships, which are where `mask` is not 0, with a background from `source`.

    Ships keep their positions, so all labels stay valid. Background crops with a suspected ship are skipped,
    unless `ship_free` is true. If no background fits, the image is unchanged.
    """

    def __init__(self, source: Path | str, ship_free: bool = False, p: float = 0.5) -> None:
        super().__init__(p=p)
        self.source = str(source)
        self.ship_free = ship_free
        self._backgrounds = Backgrounds(source, ship_free=ship_free)

    @property
    def targets_as_params(self) -> list[str]:
        return ["mask"]

    def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        return {"ships": np.atleast_3d(data["mask"]).any(axis=2)}

    def apply(self, img: np.ndarray, seed: int, **params: Any) -> np.ndarray:
        rng = np.random.default_rng(seed)
        height, width = img.shape[:2]
        ship_mask = params["ships"]
        instances = (Instance("ship", ship_mask),) if ship_mask.any() else ()
        sample = Sample(self.validate_image(img), instances=instances)
        cutouts = group_touching_ships(instances)
        horizon = estimate_horizon(sample, cutouts, sea_id=None)
        for index in rng.integers(len(self._backgrounds.usable), size=_MAX_BACKGROUND_ATTEMPTS):
            background = self._backgrounds.usable[index]
            placement = sample_placement(cutouts, horizon, (width, height), background, rng, move_ships=False)
            if not placement or len(placement.placed_cutouts) < len(cutouts):
                continue
            if not placement.warp_background(background.analysis.ship_mask, width, height).any():
                lighting = SceneLighting.from_image(img, horizon, ship_mask)
                _, image = composite_layers(img, horizon, lighting, placement, self._backgrounds, rng)
                return image
        return img
