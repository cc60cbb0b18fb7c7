"""Time Fourier adaptation against albumentations 2.0.8's, as a transform and as a command.

python benchmarks/adapt_fda.py DATASET TARGETS
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from adapt.fda import FourierAdaptation, compute_default_beta
from adapt.fourier import swap_low_frequencies
from adapt.sample import Sample
from adapt.targets import Targets
from synthgen.dataset.reader import Dataset
from synthgen.footage import find_footage
from synthgen.media.image_ops import resize_image

import albumentations as A  # isort: skip

BETAS = (0, 0.005, 0.01, 0.03, 0.06, 0.07, 0.1, 0.25, 0.5)
COMMAND_BETA = 0.01
TIMED_FRAME_COUNT = 20
DEFAULT_REPEATS = 50


def create_baseline_pipeline(beta: float) -> A.Compose:
    return A.Compose([A.FDA(beta_limit=(beta, beta), p=1)], strict=True)


def measure_best_ms(transform: Callable[[np.ndarray], object], images: list[np.ndarray]) -> float:
    transform(images[0])
    times = []
    for image in images:
        start = time.perf_counter()
        transform(image)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def compare_transforms(images: list[np.ndarray], targets: Targets, beta: float) -> None:
    """Print the time for one frame. Both sides get one target, already resized to the frame."""
    target, rng = resize_image(targets[0], *images[0].shape[1::-1]), np.random.default_rng(0)
    pipeline, adaptation = create_baseline_pipeline(beta), FourierAdaptation(targets, beta)
    baseline_ms = measure_best_ms(lambda image: pipeline(image=image, fda_metadata=[target]), images)
    cached_ms = measure_best_ms(lambda image: adaptation(Sample(image), rng), images)
    uncached_ms = measure_best_ms(lambda image: swap_low_frequencies(image, target, beta), images)
    print(
        f"beta {beta:<5}  albumentations {baseline_ms:5.1f} ms  "
        f"adapt {cached_ms:4.2f} ms ({baseline_ms / cached_ms:.0f}x)  "
        f"with a new target {uncached_ms:4.2f} ms ({baseline_ms / uncached_ms:.0f}x)"
    )


def measure_default_beta(images: list[np.ndarray], targets: Targets) -> None:
    """Print the mean processor time of the default and of its largest beta, with the spectra cached."""
    for beta in (None, compute_default_beta(*images[0].shape[:2])):
        adaptation, rng = FourierAdaptation(targets, beta), np.random.default_rng(0)
        for _ in range(2):  # The first pass fills the cache.
            start = time.process_time()
            for image in images * DEFAULT_REPEATS:
                adaptation(Sample(image), rng)
        mean_ms = 1000 * (time.process_time() - start) / (len(images) * DEFAULT_REPEATS)
        print(f"beta {beta or 'matched'}, {len(targets)} targets: {mean_ms:.2f} ms")


def run_baseline_loop(dataset: Dataset, targets: Path, output_directory: Path) -> None:
    """Adapt the images with albumentations. It copies no labels, and its imports are not timed."""
    pipeline, references = (
        create_baseline_pipeline(COMMAND_BETA),
        [cv2.imread(str(file)) for file in find_footage(targets)],
    )
    for frame in dataset.frames:
        image = cv2.imread(str(dataset.root / frame.file_name))
        result = pipeline(image=image, fda_metadata=[random.choice(references)])["image"]
        cv2.imwrite(str(output_directory / Path(frame.file_name).name), result)


def compare_commands(dataset: Dataset, targets: Path) -> None:
    """Print both times. The baseline is charged at most its CPU time, so that load cannot inflate it."""
    with tempfile.TemporaryDirectory() as scratch:
        start, start_cpu_s = time.perf_counter(), time.process_time()
        run_baseline_loop(dataset, targets, Path(scratch))
        baseline_s = min(time.perf_counter() - start, time.process_time() - start_cpu_s)
        options = [str(dataset.root), "--targets", str(targets), "--beta", str(COMMAND_BETA)]
        command_times_s = [measure_command_s([*options, "--out", f"{scratch}/{index}"]) for index in range(3)]
    print(
        f"{len(dataset.frames)} frames: baseline {baseline_s:.1f} s, "
        f"adapt fda {np.round(command_times_s, 2)} s "
        f"({baseline_s / min(command_times_s):.1f}x at best, "
        f"{baseline_s / max(command_times_s):.1f}x at worst)"
    )


def measure_command_s(options: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "adapt", "fda", *options], check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    source_dataset, targets_directory = Dataset.open(sys.argv[1]), Path(sys.argv[2])
    frames = [source_dataset.image(frame) for frame in source_dataset.frames[:TIMED_FRAME_COUNT]]
    for timed_beta in BETAS:
        compare_transforms(frames, Targets(find_footage(targets_directory)[0]), timed_beta)
    measure_default_beta(frames, Targets(targets_directory, frames[0].shape[1::-1]))
    compare_commands(source_dataset, targets_directory)
