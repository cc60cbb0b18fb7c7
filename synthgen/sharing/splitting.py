"""Splitting of a dataset into train, val and test datasets."""

import logging
from dataclasses import replace
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.saving import save_dataset
from synthgen.dataset.shards import remove_shard_key
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.dataset.writer import is_dataset_directory
from synthgen.importing import open_any
from synthgen.importing.source import get_input_paths
from synthgen.sharing.assignment import UnsplittableError, assign_subsets
from synthgen.utils.filesystem import is_system_entry
from synthgen.utils.outputs import check_output_directory

logger = logging.getLogger(__name__)


def split(
    dataset: Path | str,
    out: Path | str,
    *,
    val: float = 0.2,
    test: float = 0,
    seed: int = 0,
    group_by: str | None = None,
    progress: bool = True,
) -> dict[str, DatasetStatistics]:
    """Split `dataset` into the datasets `out`/train, val and test, and return their statistics by name.

    The frames of one environment or video stay in one subset, as does a frame with its adapted copies.

    Args:
        dataset: A directory or archive in any supported format.
        out: The output directory.
        val: The approximate fraction of the frames to validate on.
        test: The approximate fraction of the frames to test on.
        seed: Selects among the possible splits.
        group_by: A regular expression. Frames whose file names have the same match also stay in one subset.
        progress: Whether to show progress bars.
    """
    if not (val >= 0 and test >= 0 and 0 < val + test < 1):
        raise UserError(
            f"val is {val:g} and test is {test:g}. Give non-negative fractions whose sum is between 0 and 1, "
            "such as --val 0.2."
        )
    check_output_directory(Path(out), get_input_paths(dataset), _is_split_directory)
    requested_fractions = {"train": 1 - val - test, "val": val, "test": test}
    fractions = {name: fraction for name, fraction in requested_fractions.items() if fraction}
    source = add_missing_provenance(open_any(dataset))
    try:
        assignment = assign_subsets(source.frames, fractions, seed, group_by)
    except UnsplittableError as error:
        raise UserError(f"Cannot split {dataset}: {error}. Add frames from another source.") from None
    for message in assignment.warnings:
        logger.warning("%s: %s", dataset, message)

    statistics_by_subset = {}
    for name, frames in assignment.subsets.items():
        renumbered_frames = [
            replace(frame, id=frame_id, details={**frame.details, "subset": name})
            for frame_id, frame in enumerate(frames, 1)
        ]
        info = {
            **remove_shard_key(source.info),
            "split": {"part": name, "val": val, "test": test, "seed": seed, "group_by": group_by},
        }
        subset = replace(source, info=info, frames=renumbered_frames)
        save_dataset(subset, Path(out) / name, progress=progress)
        statistics_by_subset[name] = DatasetStatistics.from_dataset(subset)
    return statistics_by_subset


def _is_split_directory(path: Path) -> bool:
    """Return whether `path` has a train dataset, and its val and test entries, if any, are datasets too."""
    # `split` writes train first, and the dataset writer rejects a train dataset from any other command.
    entries = [entry for entry in path.iterdir() if not is_system_entry(entry.name)]
    subset_paths = [entry for entry in entries if entry.name in ("train", "val", "test")]
    return (path / "train") in subset_paths and all(map(is_dataset_directory, subset_paths))
