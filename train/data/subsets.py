"""Opening a dataset for training, without its val and test frames."""

import logging
from pathlib import Path

from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.subsets import select_training_frames
from synthgen.importing import open_labelled
from synthgen.utils.formatting import format_count

logger = logging.getLogger(__name__)


def open_training_subset(path: Path | str) -> Dataset:
    """Open the labelled dataset at `path`, excluding its val and test frames if it has a train subset."""
    dataset = open_labelled(path)
    subset = select_training_frames(dataset)
    if excluded_count := len(dataset.frames) - len(subset.frames):
        excluded = format_count(excluded_count, "val or test frame")
        logger.info("%s: Training on its train subset, excluding %s.", path, excluded)
    return add_missing_provenance(subset)
