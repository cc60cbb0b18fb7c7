"""Kernel distance between two sets of feature vectors: the unbiased squared maximum mean discrepancy."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

_DISTANCE_SCALE = 100
_KERNEL_SIGMA = 1.0  # Unrelated unit vectors are about 1.4 apart.
_Z_SCORE_95 = 1.96


@dataclass(frozen=True)
class KernelDistance:
    """A distance, and `margin`, the half-width of its 95% interval. Samples of one source give about 0."""

    value: float
    margin: float


def compute_kernel_distance(first: np.ndarray, second: np.ndarray) -> KernelDistance:
    """Return 100 times the squared MMD with a Gaussian kernel, and its jackknife interval.

    Args:
        first: (N, D) unit vectors, with N at least 3.
        second: (M, D) unit vectors, with M at least 3.
    """
    cross_kernel = _compute_gaussian_kernel(first, second)
    first_kernel = _compute_gaussian_kernel(first, first) - np.eye(len(first))
    second_kernel = _compute_gaussian_kernel(second, second) - np.eye(len(second))
    within = sum(kernel.sum() / (len(kernel) * (len(kernel) - 1)) for kernel in (first_kernel, second_kernel))
    squared_mmd = within - 2 * cross_kernel.mean()
    variance = _compute_jackknife_variance(first_kernel, cross_kernel)
    variance += _compute_jackknife_variance(second_kernel, cross_kernel.T)
    margin = _DISTANCE_SCALE * _Z_SCORE_95 * float(np.sqrt(variance))
    return KernelDistance(_DISTANCE_SCALE * float(squared_mmd), margin)


def _compute_gaussian_kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(first, second, "sqeuclidean") / (2 * _KERNEL_SIGMA**2))


def _compute_jackknife_variance(within_kernel: np.ndarray, cross_kernel: np.ndarray) -> float:
    """Return the variance of the squared MMD as each row's vector is left out in turn."""
    count = len(within_kernel)
    within = (within_kernel.sum() - 2 * within_kernel.sum(axis=1)) / ((count - 1) * (count - 2))
    row_means = cross_kernel.mean(axis=1)
    between = (row_means.sum() - row_means) / (count - 1)
    return (count - 1) * float(np.var(within - 2 * between))
