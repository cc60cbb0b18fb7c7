"""Counting a dataset's frames and annotations."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from synthgen.dataset.reader import Dataset
from synthgen.utils.formatting import format_count


@dataclass(frozen=True)
class DatasetStatistics:
    """The counts that commands print. The field names are --json keys.

    `weak_candidates` counts the low-confidence predictions, which every other count excludes.
    """

    frames: int
    ships: int
    ships_by_type: dict[str, int]
    box_only_ships: int
    ignore_regions: int
    weak_candidates: int
    frames_with_no_ships: int
    frames_without_ship_labels: int
    semantic_masks: int

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Count the records of `dataset`, without reading its files."""
        frames = dataset.without_weak_candidates().frames
        ships = [ship for frame in frames for ship in frame.ships]
        category_counts = Counter(ship.category for ship in ships)
        return cls(
            frames=len(frames),
            ships=len(ships),
            ships_by_type={name: category_counts[name] for name in dataset.categories},
            box_only_ships=sum(ship.segmentation is None for ship in ships),
            ignore_regions=sum(len(frame.annotations) for frame in frames) - len(ships),
            weak_candidates=sum(
                annotation.is_low_confidence for frame in dataset.frames for annotation in frame.annotations
            ),
            frames_with_no_ships=sum(frame.has_ship_labels and not frame.ships for frame in frames),
            frames_without_ship_labels=sum(not frame.has_ship_labels for frame in frames),
            semantic_masks=sum(frame.mask_file_name is not None for frame in frames),
        )

    def __str__(self) -> str:
        ships_text = format_count(self.ships, "ship")
        if self.box_only_ships:
            ships_text += f" ({self.box_only_ships:,} as boxes only)"
        optional_counts = [
            (self.ignore_regions, "ignore region", ""),
            (self.weak_candidates, "low-confidence detection", ""),
            (self.semantic_masks, "semantic mask", ""),
            (self.frames_with_no_ships, "frame", " with no ships"),
            (self.frames_without_ship_labels, "frame", " whose ships are not labelled"),
        ]
        parts = [format_count(count, noun) + qualifier for count, noun, qualifier in optional_counts if count]
        return ", ".join([format_count(self.frames, "frame"), ships_text, *parts])
