"""The Python function behind `adapt gap`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adapt.defaults import DEFAULT_GAP_FRAME_COUNT
from adapt.gap.crops import CropSet
from adapt.gap.distance import KernelDistance, compute_kernel_distance
from adapt.gap.page import write_gap_page
from adapt.options import check_options
from synthgen.pages import PAGE_SUFFIXES
from synthgen.utils.formatting import get_distinct_path_names
from synthgen.utils.outputs import check_output_file

_LEAST_COVERED_COUNT = 12


@dataclass(frozen=True)
class DatasetGap:
    """One dataset's distance from the real footage.

    Attributes:
        dataset: The dataset's name.
        frames: The number of its frames that were compared.
        distance: The kernel distance.
        margin: The half-width of the distance's 95% interval.
        least_covered: The names of the real frames that are least similar to any compared frame.
    """

    dataset: str
    frames: int
    distance: float
    margin: float
    least_covered: list[str]


@dataclass(frozen=True)
class GapResult:
    """The result of `gap`.

    Attributes:
        datasets: The distance of each dataset, nearest first.
        halves: The distance between two random halves of the footage, as a baseline with no domain gap.
        real_frames: The number of real frames that were compared.
        page: The path of the HTML report.
    """

    datasets: list[DatasetGap]
    halves: KernelDistance
    real_frames: int
    page: Path


def gap(
    datasets: Sequence[Path | str],
    targets: Path | str,
    out: Path | str = "gap.html",
    *,
    frames: int = DEFAULT_GAP_FRAME_COUNT,
    seed: int = 0,
    progress: bool = True,
) -> GapResult:
    """Rank datasets, or directories of images, by their distance from `targets`, and write a report to `out`.

    Up to `frames` images of each are compared. Invalid input raises UserError.
    """
    check_options(frames=frames, seed=seed)
    page_path = Path(out)
    check_output_file(page_path, PAGE_SUFFIXES)
    paths = list(dict.fromkeys(Path(path) for path in datasets))
    real = CropSet.from_path(Path(targets), "your footage", frames, np.random.default_rng([seed, 1]))
    # All datasets share one seed, so that a dataset and its adapted copy are compared on the same frames.
    crop_sets = [
        CropSet.from_path(path, label, frames, np.random.default_rng([seed, 0]))
        for path, label in zip(paths, get_distinct_path_names(paths), strict=True)
    ]
    features = {crops: crops.compute_features(progress) for crops in (real, *crop_sets)}
    shuffled = np.random.default_rng([seed, 2]).permutation(features[real])
    baseline = compute_kernel_distance(shuffled[::2], shuffled[1::2])
    distances = {crops: compute_kernel_distance(features[crops], features[real]) for crops in crop_sets}
    distances = dict(sorted(distances.items(), key=lambda item: item[1].value))
    least_covered = {crops: find_least_covered(features[real], features[crops]) for crops in distances}

    write_gap_page(page_path, real, features, distances, baseline, least_covered)
    results = [
        DatasetGap(
            crops.label,
            len(crops.names),
            distance.value,
            distance.margin,
            [real.names[real_index] for real_index, _, _ in least_covered[crops]],
        )
        for crops, distance in distances.items()
    ]
    return GapResult(results, baseline, len(real.names), page_path)


def find_least_covered(
    real_features: np.ndarray, dataset_features: np.ndarray
) -> list[tuple[int, int, float]]:
    """Find the real frames whose nearest neighbors in the dataset are least similar, given unit vectors.

    Returns:
        The frame's index, its nearest neighbor's index and their cosine similarity, least similar first.
    """
    similarities = real_features @ dataset_features.T
    indices = np.argsort(similarities.max(axis=1))[:_LEAST_COVERED_COUNT]
    return [
        (int(index), int(similarities[index].argmax()), float(similarities[index].max())) for index in indices
    ]
