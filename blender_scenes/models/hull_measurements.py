"""Measurements of a hull, excluding its keel, rig and superstructure."""

from dataclasses import dataclass

import numpy as np

from blender_scenes.models.height_maps import compute_bin_indices, compute_cell_min_max

_STATION_COUNT = 32  # bins along X
_LEVEL_COUNT = 64  # bins along Z


@dataclass(frozen=True, eq=False)
class HullMeasurements:
    """The dimensions of a hull's body, in the units of the measured points."""

    bottom_z: float  # Fins, skegs and sonar domes extend below it.
    deck_z: float  # the top of the side amidships
    length: float
    beam: float
    centerline_y: float
    level_heights: np.ndarray  # (levels,) ascending z
    breadths: np.ndarray  # (stations, levels) extent along Y; 0 in empty cells

    @property
    def depth(self) -> float:
        """The height from the bottom to the deck."""
        return self.deck_z - self.bottom_z

    def compute_waterplane_coefficient(self, z: float) -> float:
        """Return the area of the horizontal section at `z`, as a fraction of length times beam."""
        return float(self.breadths[:, np.abs(self.level_heights - z).argmin()].mean() / self.beam)


def measure_hull(points: np.ndarray) -> HullMeasurements:
    """Measure the hull from (N, 3) surface points of an upright model whose length is along X."""
    x, y, z = np.ascontiguousarray(points.T)
    # No hull is taller than 60% of its length. The limit keeps a tall rig from coarsening the levels.
    height = max(min(np.ptp(z), 0.6 * np.ptp(x)), 1e-6 * np.ptp(x))
    min_z = z.min()
    is_in_range = z <= min_z + height
    x, y, z = x[is_in_range], y[is_in_range], z[is_in_range]
    length = max(np.ptp(x), 1e-9)
    stations = compute_bin_indices(x, x.min(), length, _STATION_COUNT)
    levels = compute_bin_indices(z, min_z, height, _LEVEL_COUNT)
    min_y, max_y = compute_cell_min_max(stations * _LEVEL_COUNT + levels, y, _STATION_COUNT * _LEVEL_COUNT)
    port_offsets = _fill_sampling_gaps(max_y.reshape(_STATION_COUNT, _LEVEL_COUNT))
    starboard_offsets = _fill_sampling_gaps(-min_y.reshape(_STATION_COUNT, _LEVEL_COUNT))
    breadths = np.nan_to_num(port_offsets + starboard_offsets)

    first_level, last_level = _find_hull_levels(breadths.mean(axis=0))
    level_spacing = height / _LEVEL_COUNT
    bottom_z = min_z + first_level * level_spacing
    deck_z = min_z + (_find_deck_level(breadths, first_level, last_level) + 1) * level_spacing
    body_y = y[(z >= bottom_z) & (z <= deck_z)]
    return HullMeasurements(
        bottom_z=bottom_z,
        deck_z=deck_z,
        length=length,
        beam=max(np.ptp(body_y), 1e-6 * length),
        centerline_y=(body_y.min() + body_y.max()) / 2,
        level_heights=min_z + (np.arange(_LEVEL_COUNT) + 0.5) * level_spacing,
        breadths=breadths,
    )


def _fill_sampling_gaps(offsets: np.ndarray) -> np.ndarray:
    """Raise each cell to at least the smaller of its vertical neighbors, as samples can miss one side."""
    neighbor_minima = np.full_like(offsets, np.nan)
    neighbor_minima[:, 1:-1] = np.minimum(offsets[:, :-2], offsets[:, 2:])
    return np.fmax(offsets, neighbor_minima)


def _find_hull_levels(section_areas: np.ndarray) -> tuple[int, int]:
    """Return the first and the last level of the hull, given the section area at each level."""
    # The lowest wide level belongs to the hull, even if sails above it are wider.
    first = int(np.argmax(section_areas >= 0.3 * section_areas.max()))
    last = first
    while last + 1 < _LEVEL_COUNT and section_areas[last + 1] >= 0.72 * section_areas[first : last + 1].max():
        last += 1
    while first > 0 and section_areas[first - 1] >= 0.12 * section_areas[: last + 1].max():
        first -= 1
    return first, last


def _find_deck_level(breadths: np.ndarray, first_level: int, last_level: int) -> int:
    """Return the level at which the hull's side ends."""
    midbody = breadths[_STATION_COUNT // 10 : -_STATION_COUNT // 10, first_level : last_level + 1]
    running_max = np.maximum.accumulate(midbody, axis=1)
    is_above_side = (midbody < 0.8 * running_max) & (running_max > 0.6 * running_max[:, -1:])
    is_above_side[:, :-1] &= is_above_side[:, 1:]
    side_tops = np.where(
        is_above_side.any(axis=1), is_above_side.argmax(axis=1) - 1, last_level - first_level
    )
    # A low quantile, because a deckhouse or cargo continues the side upward at some stations.
    return first_level + int(np.quantile(side_tops, 0.3))
