"""Classification of image patches as sky, sea, land or ship.

Each patch's DINOv2 features are compared with prototypes from renders (benchmarks/adapt_fit_prototypes.py).
Unlike a linear classifier, this detects a patch that resembles no prototype, and classifies it as land.
"""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import softmax

from adapt.features import extract_features
from blender_scenes.mesh import normalize_vectors

SKY_ID, SEA_ID, LAND_ID, SHIP_ID = range(4)
PROTOTYPES_FILE = Path(__file__).with_name("surfaces.npy")
_PATCH_COUNT_RANGE = (400, 1000)
_PIXELS_PER_PATCH = 330
_MIN_LAND_SIMILARITY = 0.45
_INVERSE_TEMPERATURE = 30


def classify_patches(image: np.ndarray) -> np.ndarray:
    """Return the (rows, columns, 4) probabilities of SKY, SEA, LAND and SHIP, on a grid of patches."""
    patch_count = int(np.clip(image[..., 0].size / _PIXELS_PER_PATCH, *_PATCH_COUNT_RANGE))
    _, features = extract_features(image, patch_count)
    similarities = np.tensordot(normalize_vectors(features), _load_prototypes(), (2, 2)).max(axis=3)
    similarities[..., LAND_ID] = similarities[..., LAND_ID].clip(_MIN_LAND_SIMILARITY)
    return softmax(_INVERSE_TEMPERATURE * similarities, axis=2)


@cache
def _load_prototypes() -> np.ndarray:
    return np.load(PROTOTYPES_FILE).astype(np.float32)
