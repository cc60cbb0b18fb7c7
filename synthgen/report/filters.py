"""The gallery's filters, and the sampling of frames that covers every combination of them."""

import bisect
import random
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.preview import sample_stratified

ANY = -1
_RANGE_EDGES_M = (250, 500, 1000, 2000, 3000, 4000, 5000)
RANGE_BAND_LABELS = [
    f"under {_RANGE_EDGES_M[0]} m",
    *(f"{low:,} to {high - 1:,} m" for low, high in pairwise(_RANGE_EDGES_M)),
    f"{_RANGE_EDGES_M[-1]:,} m and over",
]

type FilterSelection = tuple[int, int, int]
"""The selected type, range band and weather. Each is an index, or ANY."""


@dataclass(frozen=True)
class GalleryFilters:
    """The options of the type and weather filters."""

    types: list[str]  # the dataset's categories, then an option for frames with no ships
    weathers: list[str]

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Collect the categories and the weather names of `dataset`."""
        weathers = {frame.weather for frame in dataset.frames if frame.weather}
        return cls([*dataset.categories, "(no ships)"], sorted(weathers))

    def find_selections(self, frame: Frame) -> set[FilterSelection]:
        """Return the selections that match `frame`. The type and the range must match the same ship."""
        ship_keys = {
            (self.types.index(ship.category), _find_range_band(ship.measure("range_m")))
            for ship in frame.ships
        }
        if not ship_keys:
            ship_keys = {(len(self.types) - 1 if frame.has_ship_labels else ANY, ANY)}
        weather_index = self.weathers.index(frame.weather) if frame.weather else ANY
        return {
            selection
            for type_index, band_index in ship_keys
            for selection in product((type_index, ANY), (band_index, ANY), (weather_index, ANY))
        }

    def sample_frames(self, frames: list[Frame], count: int) -> tuple[list[Frame], Counter[FilterSelection]]:
        """Return at most `count` frames, and the number of all `frames` that each selection matches."""
        frame_counts: Counter[FilterSelection] = Counter()
        first_matches: dict[FilterSelection, Frame] = {}
        for frame in frames:
            for selection in self.find_selections(frame):
                frame_counts[selection] += 1
                first_matches.setdefault(selection, frame)

        # Half of the sample is stratified, to be representative. The other half first covers the selections
        # that have no frame yet, starting with the broadest.
        sampled = {frame.id: frame for frame in sample_stratified(frames, count // 2)}
        covered = {selection for frame in sampled.values() for selection in self.find_selections(frame)}
        for selection in sorted(frame_counts, key=lambda key: (-key.count(ANY), -frame_counts[key], key)):
            if selection not in covered and len(sampled) < count:
                frame = first_matches[selection]
                sampled[frame.id] = frame
                covered |= self.find_selections(frame)
        remaining_frames = [frame for frame in frames if frame.id not in sampled]
        sample = [*sampled.values(), *sample_stratified(remaining_frames, count - len(sampled))]
        random.Random(0).shuffle(sample)  # Otherwise a sweep's first page would be one ship at one range.
        return sample, frame_counts


def _find_range_band(range_m: float | None) -> int:
    return ANY if range_m is None else bisect.bisect_right(_RANGE_EDGES_M, range_m)
