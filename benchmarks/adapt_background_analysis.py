"""Measure the water and ship masks of `adapt composite`'s background analysis against real labels.

    python benchmarks/adapt_background_analysis.py REAL

REAL holds usv/train (MaSTr1325: 1 is water, 4 is unlabelled), the COCO datasets portraits/train and
far-boats/train, and ship-free backgrounds/.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO

from adapt.background_analysis.analysis import BackgroundAnalysis, NoWaterError, analyze_background
from synthgen.footage import find_footage
from synthgen.media.image_ops import resize_image
from synthgen.media.images import read_image
from synthgen.utils.sampling import subsample_evenly

MAX_FRAME_COUNT = 75
WATER_CLASS_ID = 1
UNLABELED_CLASS_ID = 4
MIN_MARKED_FRACTION = 0.4


def analyze_file(path: Path) -> BackgroundAnalysis | None:
    """Return the analysis of an image file, or None if it has no usable water."""
    try:
        return analyze_background(read_image(path))
    except NoWaterError:
        return None


def resize_mask(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return a boolean mask at the image's size."""
    return resize_image(mask * np.uint8(255), width, height) > 127


def measure_water_masks(directory: Path) -> None:
    """Print the water mask's precision and recall, and the horizon's error in pixels."""
    paths = subsample_evenly(find_footage(directory / "images"), MAX_FRAME_COUNT)
    intersection_area = predicted_area = true_area = 0
    errors_px = []
    for path in paths:
        if analysis := analyze_file(path):
            class_ids = np.asarray(Image.open(next((directory / "masks").glob(f"{path.stem}*"))))
            predicted = resize_mask(analysis.water_mask, *class_ids.shape[::-1])
            predicted &= class_ids != UNLABELED_CLASS_ID
            ground_truth = class_ids == WATER_CLASS_ID
            intersection_area += (predicted & ground_truth).sum()
            predicted_area += predicted.sum()
            true_area += ground_truth.sum()
            x = np.flatnonzero(ground_truth.any(axis=0))
            errors_px.append(
                np.median(np.abs(analysis.horizon.compute_y(x) - ground_truth.argmax(axis=0)[x]))
            )
    print(
        f"{directory}: {len(errors_px)} of {len(paths)} usable; precision "
        f"{intersection_area / predicted_area:.3f}, recall {intersection_area / true_area:.3f}; horizon "
        f"error {np.median(errors_px):.1f} px (90th percentile {np.percentile(errors_px, 90):.1f})"
    )


def measure_ship_recall(directory: Path) -> None:
    """Print how many labelled ships the analysis marks."""
    coco = COCO(directory / "annotations.json")
    is_marked = []
    for image in subsample_evenly(coco.dataset["images"], MAX_FRAME_COUNT // 2):
        if analysis := analyze_file(directory / image["file_name"]):
            ship_mask = resize_mask(analysis.ship_mask, image["width"], image["height"])
            for annotation in coco.imgToAnns[image["id"]]:
                left, top, width, height = np.int32(annotation["bbox"])
                crop = ship_mask[top : top + height + 1, left : left + width + 1]
                is_marked.append(crop.mean() > MIN_MARKED_FRACTION)
    print(f"{directory}: {sum(is_marked)} of {len(is_marked)} ships are marked")


def measure_false_positives(directory: Path) -> None:
    """Print how much of a ship-free directory is marked as ships."""
    analyses = [analyze_file(path) for path in find_footage(directory)]
    fractions = [analysis.ship_mask.mean() for analysis in analyses if analysis]
    print(
        f"{directory}: {len(fractions)} of {len(analyses)} usable; {np.count_nonzero(fractions)} have a "
        f"false positive, {np.mean(fractions):.2%} of all pixels"
    )


if __name__ == "__main__":
    real_directory = Path(sys.argv[1])
    measure_water_masks(real_directory / "usv/train")
    measure_ship_recall(real_directory / "portraits/train")
    measure_ship_recall(real_directory / "far-boats/train")
    measure_false_positives(real_directory / "backgrounds")
