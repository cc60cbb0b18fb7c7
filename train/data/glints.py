"""Synthetic sun glints and whitecaps: hard negatives that a network may detect as small white boats."""

import numpy as np

from synthgen.media.image_ops import blur_image, clip_to_uint8

_WATER_PIXELS_PER_CLUSTER_RANGE = (300, 8000)
_MAX_GLINTS_PER_CLUSTER = 9


def add_glints(image: np.ndarray, water_mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add short horizontal clusters of highlights, with the dark halo that in-camera sharpening causes.

    Args:
        image: (H, W, 3) uint8 RGB. It is not modified.
        water_mask: (H, W) bool. Only these pixels change.
        rng: The source of all random choices.
    """
    water_indices = np.flatnonzero(water_mask)
    if not len(water_indices):
        return image
    height, width = water_mask.shape
    pixels_per_cluster = np.exp(rng.uniform(*np.log(_WATER_PIXELS_PER_CLUSTER_RANGE)))
    cluster_count = 1 + int(len(water_indices) / pixels_per_cluster)
    radius_px = rng.uniform(0.7, 1.8)
    cluster_sizes = rng.integers(1, _MAX_GLINTS_PER_CLUSTER, cluster_count, endpoint=True)
    cluster_ids = np.repeat(np.arange(cluster_count), cluster_sizes)
    glint_count = len(cluster_ids)
    rows, columns = np.divmod(rng.choice(water_indices, cluster_count)[cluster_ids], width)
    rows = np.rint(rows + rng.normal(0, 0.9 * radius_px, glint_count)).astype(int).clip(0, height - 1)
    columns = np.rint(columns + rng.normal(0, 3.5 * radius_px, glint_count)).astype(int).clip(0, width - 1)
    peaks = rng.lognormal(-0.5, 0.8, cluster_count)[cluster_ids] * rng.lognormal(0, 0.5, glint_count)

    impulses = np.zeros(water_mask.shape, np.float32)
    np.add.at(impulses, (rows, columns), 2 * np.pi * radius_px**2 * peaks)
    noise = blur_image(rng.lognormal(0, 0.7, water_mask.shape).astype(np.float32), 0.7)
    highlight = (noise * blur_image(impulses, radius_px) - 0.1).clip(0, 1)
    halo = (blur_image(highlight, radius_px + 1) - highlight).clip(0) * rng.uniform(0, 2.5)
    pixels = image.astype(np.float32)
    brightening = highlight[..., None] * (255 - pixels) * rng.uniform(0.6, 1)
    darkening = halo[..., None].clip(0, 0.7) * pixels
    return clip_to_uint8(pixels + (brightening - darkening) * water_mask[..., None])
