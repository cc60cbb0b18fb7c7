"""Assigning frames to train, val and test, so that no held-out frame is seen in training."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from blender_scenes.errors import UserError
from synthgen.dataset.records import Frame
from synthgen.sharing.grouping import group_frames
from synthgen.utils.formatting import format_count


class UnsplittableError(UserError):
    """Every assignment would leave a subset empty, or leak training frames into it."""


@dataclass(frozen=True)
class SubsetAssignment:
    """The frames of each subset, and warnings about frames that were omitted or kept in train."""

    subsets: dict[str, list[Frame]]
    warnings: list[str]


def assign_subsets(
    frames: Sequence[Frame], fractions: Mapping[str, float], seed: int = 0, group_by: str | None = None
) -> SubsetAssignment:
    """Divide `frames`, which all have a provenance, into non-empty subsets.

    Args:
        frames: The frames to divide. A mosaic whose tiles fall in different subsets is omitted.
        fractions: Each subset's requested fraction of the frames. One subset is named "train".
        seed: Selects among the possible assignments.
        group_by: As for `group_frames`.
    """
    groups = group_frames(frames, group_by, int(min(fractions.values()) * len(frames)))
    target_keys = {key for frame in frames if frame.provenance for key in frame.provenance.target_keys}
    target_groups: list[list[Frame]] = []
    free_groups: list[list[Frame]] = []
    for group in groups:
        is_target = any(not target_keys.isdisjoint(_get_provenance_keys(frame)) for frame in group)
        if is_target:
            target_groups.append(group)
        else:
            free_groups.append(group)
    if len(free_groups) + bool(target_groups) < len(fractions):
        raise UnsplittableError(
            f"the dataset has {format_count(len(free_groups), 'group')} (such as videos) "
            f"that can be held out: too few for {len(fractions)} subsets without data leakage"
        )
    target_frames = [frame for group in target_groups for frame in group]
    subsets = _remove_mixed_mosaics(_assign_groups(free_groups, target_frames, fractions, seed))
    if not all(subsets.values()):
        raise UnsplittableError("the mosaics mix frames of all the groups; split before `adapt augment`")
    warnings = []
    if target_frames:
        warnings.append(
            f"Kept {format_count(len(target_frames), 'frame')} in train, since `adapt` used them as targets"
        )
    if mixed_count := len(frames) - sum(map(len, subsets.values())):
        warnings.append(
            f"Omitted {format_count(mixed_count, 'mosaic')} with tiles from different subsets; to keep every "
            "mosaic, split before `adapt augment`"
        )
    return SubsetAssignment(subsets, warnings)


def _assign_groups(
    groups: list[list[Frame]], train_frames: list[Frame], fractions: Mapping[str, float], seed: int
) -> dict[str, list[Frame]]:
    """Assign each group, largest first, to the subset with the largest sum of total and class deficit."""
    random.Random(seed).shuffle(groups)
    groups.sort(key=len, reverse=True)
    subsets: dict[str, list[Frame]] = {name: [] for name in fractions}
    subsets["train"] += train_frames
    class_deficits: dict[str | None, dict[str, float]] = defaultdict(lambda: dict.fromkeys(fractions, 0.0))
    deficits = {
        name: fraction * len(train_frames) - len(subsets[name]) for name, fraction in fractions.items()
    }
    for index, group in enumerate(groups):
        class_deficit = class_deficits[_find_most_common_class(group)]
        for name, fraction in fractions.items():
            class_deficit[name] += fraction * len(group)
            deficits[name] += fraction * len(group)
        empty_names = [name for name in fractions if not subsets[name]]
        allowed_names = empty_names if len(groups) - index <= len(empty_names) else fractions
        selected_name = max(allowed_names, key=lambda name: class_deficit[name] + deficits[name])
        subsets[selected_name] += group
        class_deficit[selected_name] -= len(group)
        deficits[selected_name] -= len(group)
    return {name: sorted(frames, key=lambda frame: frame.id) for name, frames in subsets.items()}


def _remove_mixed_mosaics(subsets: Mapping[str, list[Frame]]) -> dict[str, list[Frame]]:
    subset_by_key = {
        key: name
        for name, frames in subsets.items()
        for frame in frames
        for key in _get_provenance_keys(frame)
    }

    def has_all_tiles_in_subset(frame: Frame, name: str) -> bool:
        assert frame.provenance
        return all(subset_by_key.get(tile.group, "train") == name for tile in frame.provenance.tiles)

    return {
        name: [frame for frame in frames if has_all_tiles_in_subset(frame, name)]
        for name, frames in subsets.items()
    }


def _get_provenance_keys(frame: Frame) -> tuple[str, str]:
    assert frame.provenance
    return frame.provenance.group, frame.provenance.source_digest


def _find_most_common_class(group: list[Frame]) -> str | None:
    counts = Counter(ship.category for frame in group for ship in frame.ships)
    return counts.most_common(1)[0][0] if counts else None
