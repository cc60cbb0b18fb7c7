"""Height maps of a model from above and below, which describe its shape independently of tessellation."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class HeightMaps:
    """The maximum and minimum z in each cell. Rows are along X and columns along Y; empty cells are NaN."""

    top: np.ndarray
    bottom: np.ndarray
    min_xyz: np.ndarray  # (3,)
    extents: np.ndarray  # (3,)

    @classmethod
    def from_points(cls, points: np.ndarray, row_count: int = 64, column_count: int = 24) -> Self:
        """Rasterize (N, 3) surface points on a grid over their bounding box."""
        coordinates = np.ascontiguousarray(points.T)
        min_xyz = coordinates.min(axis=1)
        extents = coordinates.max(axis=1) - min_xyz
        extents = np.maximum(extents, 1e-6 * extents.max())
        rows = compute_bin_indices(coordinates[0], min_xyz[0], extents[0], row_count)
        columns = compute_bin_indices(coordinates[1], min_xyz[1], extents[1], column_count)
        cells = rows * column_count + columns
        bottom, top = compute_cell_min_max(cells, coordinates[2], row_count * column_count)
        return cls(top.reshape(row_count, -1), bottom.reshape(row_count, -1), min_xyz, extents)

    def compute_cell_indices(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and the column of the cell that contains each of the (N, 3) points."""
        rows = compute_bin_indices(points[:, 0], self.min_xyz[0], self.extents[0], self.top.shape[0])
        columns = compute_bin_indices(points[:, 1], self.min_xyz[1], self.extents[1], self.top.shape[1])
        return rows, columns


def compute_bin_indices(values: np.ndarray, start: float, extent: float, bin_count: int) -> np.ndarray:
    """Assign values to equal bins from `start` to `start + extent`. Values outside go to the end bins."""
    return ((values - start) * (bin_count / extent)).astype(np.intp).clip(0, bin_count - 1)


def compute_cell_min_max(
    cell_indices: np.ndarray, values: np.ndarray, cell_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and the maximum value in each cell, each (cell_count,), with NaN for empty cells."""
    minima = np.full(cell_count, np.inf)
    maxima = np.full(cell_count, -np.inf)
    np.minimum.at(minima, cell_indices, values)
    np.maximum.at(maxima, cell_indices, values)
    is_empty = np.isinf(minima)
    minima[is_empty] = maxima[is_empty] = np.nan
    return minima, maxima
