"""Fit the DINOv2 prototypes by which the background analysis classifies sky, sea, land and ship patches.

    python benchmarks/adapt_fit_prototypes.py RENDERS...

Give it a sweep of the built-in fleet and a traffic dataset. Beaches, rocks and hills are added procedurally.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from adapt.background_analysis.patch_classifier import LAND_ID, PROTOTYPES_FILE, SEA_ID, SHIP_ID, SKY_ID
from adapt.features import extract_features
from blender_scenes.mesh import normalize_vectors
from blender_scenes.noise import blend_colors, generate_fractal_tile, sample_tile
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.media.image_ops import blur_image, clip_to_uint8, resize_image

SAMPLE_COUNT = 600
PATCH_COUNT = 330
PROTOTYPE_COUNT = 80
TEXTURELESS_PROBABILITY = 0.15
SAND_COLORS = [(215, 195, 160), (235, 225, 200), (160, 130, 100), (190, 150, 110), (150, 140, 130)]
GROUND_COLORS = [(60, 80, 40), (40, 35, 30), (15, 15, 15), (110, 95, 80), (90, 110, 60), (70, 85, 105)]


def sample_noise(
    shape: tuple[int, ...], feature_px: float, rng: np.random.Generator, y_frequency: float = 1
) -> np.ndarray:
    y, x = np.indices(shape) / (8 * feature_px) + rng.random((2, 1, 1))
    return sample_tile(generate_fractal_tile(float(rng.choice([1.6, 2.0]))), x, y * y_frequency)


def add_land(image: np.ndarray, class_ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the image with a beach, rocks or hills, and mark those in `class_ids` in place."""
    shape = class_ids.shape
    rows, columns = np.indices(shape)
    horizon = np.argmax((class_ids == SEA_ID).mean(axis=1) > 0.3)
    outline = sample_noise(shape, rng.uniform(200, 900), rng, y_frequency=0)
    kind = rng.choice(["beach", "rocks", "hills"])
    if kind == "beach":
        edge = horizon + (shape[0] - horizon) * rng.uniform(0.15, 0.7) + 2 * outline
        region = rows > np.maximum(edge + rng.normal(0, 0.2) * (columns - shape[1] / 2), horizon + 4)
        color, relief = SAND_COLORS[rng.integers(len(SAND_COLORS))], rng.uniform(0.005, 0.04)
    else:
        if kind == "hills":
            region = (rows < horizon + 3) & (
                rows > horizon - rng.uniform(5, 35) * (0.6 * outline + rng.random())
            )
        else:
            region = (rows > horizon) & (
                sample_noise(shape, rng.uniform(300, 900), rng, 2) > rng.uniform(0, 1)
            )
        color, relief = GROUND_COLORS[rng.integers(len(GROUND_COLORS))], rng.uniform(0.05, 0.4)
    region &= class_ids != SHIP_ID
    bumps = sample_noise(shape, rng.uniform(30, 200), rng, rng.uniform(1, 2))
    shade = np.exp(
        relief * (0.5 * bumps + 2 * (bumps - np.roll(bumps, 2, axis=0)) + rng.normal(0, 0.3, shape))
    )
    class_ids[region] = LAND_ID
    return blend_colors(image, shade[..., None] * color, blur_image(region.astype(np.float32), 0.6))


def remove_texture(image: np.ndarray, region: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replace a region's texture with noise, as in a low-quality or thermal camera."""
    grain = blur_image(rng.standard_normal(region.shape, np.float32), rng.uniform(0, 5), rng.uniform(0, 1))
    ripples = grain / grain.std() * rng.uniform(0, 3) ** 2
    shade = ripples + rng.normal(0, 25) * np.linspace(-1, 1, len(region))[:, None]
    return (
        blend_colors(image, np.median(image[region], axis=0) + shade[..., None], region)
        if region.any()
        else image
    )


def sample_augmented_frame(dataset: Dataset, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a random augmented (H, W, 3) frame and its (H, W) class ids."""
    frame = dataset.frames[rng.integers(len(dataset.frames))]
    image, semantic = dataset.image(frame).astype(np.float32), dataset.semantic(frame)
    class_ids = np.where(semantic == IGNORE_INDEX, SEA_ID, np.minimum(semantic, SHIP_ID)).astype(np.uint8)
    if rng.random() < TEXTURELESS_PROBABILITY:
        image = remove_texture(remove_texture(image, class_ids == SEA_ID, rng), class_ids == SKY_ID, rng)
    for _ in range(rng.choice([0, 1, 2]) if LAND_ID not in class_ids else rng.choice([0, 0, 1])):
        image = add_land(image, class_ids, rng)
    width = int(frame.width * rng.uniform(0.5, 1))
    left = rng.integers(frame.width - width + 1)
    image, class_ids = image[:, left : left + width], class_ids[:, left : left + width]
    gray = image.mean(axis=2, keepdims=True)
    image = (gray + (image - gray) * rng.uniform(0, 1.6)) * np.exp(
        rng.normal(0, 0.12, 3) + rng.normal(0, 0.15)
    )
    image = 255 * (image.clip(0) / 255) ** np.exp(rng.normal(0.1, 0.3))
    image = blur_image(image + rng.normal(0, rng.uniform(0, 5), image.shape), rng.uniform(0, 1))
    encoded = cv2.imencode(
        ".jpg", clip_to_uint8(image), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))]
    )[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR), class_ids


def extract_patch_examples(datasets: list[Dataset]) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 384) patch features, and the (N, 4) fraction of each patch that each class covers."""
    rng = np.random.default_rng(0)
    features = []
    fractions = []
    for index in range(SAMPLE_COUNT):
        image, class_ids = sample_augmented_frame(datasets[index % len(datasets)], rng)
        patches = extract_features(image, PATCH_COUNT)[1]
        features.append(patches.reshape(-1, patches.shape[2]))
        fractions.append(
            resize_image(np.eye(4, dtype=np.float32)[class_ids], *patches.shape[1::-1]).reshape(-1, 4)
        )
    return np.concatenate(features), np.concatenate(fractions)


def fit_prototypes(features: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return (4, PROTOTYPE_COUNT, 384) unit vectors: the k-means centers of single-class patches."""
    rng = np.random.default_rng(0)
    prototypes = []
    for is_pure in fractions.T > 0.9:
        points = normalize_vectors(rng.permutation(features[is_pure])[:20_000])
        centers = points[:PROTOTYPE_COUNT]
        for _ in range(12):
            members = np.eye(PROTOTYPE_COUNT, dtype=np.float32)[(points @ centers.T).argmax(axis=1)]
            centers = normalize_vectors(members.T @ points + centers)
        prototypes.append(centers)
    return np.array(prototypes, np.float16)


if __name__ == "__main__":
    np.save(
        PROTOTYPES_FILE,
        fit_prototypes(*extract_patch_examples([Dataset.open(Path(path)) for path in sys.argv[1:]])),
    )
