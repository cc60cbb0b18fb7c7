"""Bounds on low-confidence candidates. They grow with the image, and never drop a confident ship."""

import numpy as np

MIN_SCORE = 0.05
CANDIDATES_PER_FULL_HD = 100
_FULL_HD_PIXEL_COUNT = 1920 * 1080


def scale_limit(limit_per_full_hd: int, shape: tuple[int, int]) -> int:
    """Scale a limit by the area of an image of `shape`. Images up to 1080p get `limit_per_full_hd`."""
    return limit_per_full_hd * max(round(shape[0] * shape[1] / _FULL_HD_PIXEL_COUNT), 1)


def compute_limit(limit_per_full_hd: int, shape: tuple[int, int], is_confident: np.ndarray) -> int:
    """Return how many of the best candidates to keep.

    If the confident candidates alone exceed the scaled limit, it applies only to the others.
    """
    limit = scale_limit(limit_per_full_hd, shape)
    confident_count = int(np.count_nonzero(is_confident))
    return limit if confident_count <= limit else confident_count + limit
