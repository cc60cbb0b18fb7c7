"""Measure time and peak memory on one 4K frame of many small ships.

python benchmarks/crowded_frame.py [--ships N] [--seeds N] [--boxes] [CASE...]

Each case runs in a process of its own. Time is CPU time, workers included, less that of the same call on a
tiny frame, which is the start-up. Memory is the peak resident size of the largest process, start-up included.
No case runs a network: `fit` is one training sample with its targets; `evaluate` scores stored predictions.
"""

import argparse
import json
import math
import multiprocessing
import os
import resource
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from adapt.datasets import augment
from adapt.torch_exclusion import exclude_torch_transforms
from synthgen.dataset.pictures import encode_image, encode_semantic
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import BACKGROUND_CLASSES, Annotation, Frame
from synthgen.dataset.rle import BoxMask
from synthgen.dataset.writer import writing
from synthgen.exporting import export
from synthgen.preview import preview
from synthgen.report import write_report

PRESET_NAMES = ["published", "segmentation", "detection", "light", "camera"]
CATEGORIES = ["cargo", "tug", "yacht"]
type Case = Callable[[Path, Path, int], object]
"""Takes the directory that `write_inputs` wrote, an output path and a seed."""


def write_inputs(directory: Path, width: int, height: int, ship_count: int, box_only: bool) -> None:
    """Write one frame as `labels`, the same with scores as `predictions`, and `pipeline.json`."""
    rng = np.random.default_rng(0)
    semantic = np.ones((height, width), np.uint8)
    semantic[: height // 4] = 0
    column_count = math.ceil(math.sqrt(ship_count))
    hull = cv2.ellipse(np.zeros((11, 25), np.uint8), (12, 5), (12, 5), 0, 0, 360, [1], cv2.FILLED)
    annotations = []
    for index in range(ship_count):
        row, column = divmod(index, column_count)
        left, top = (
            4 + column * (width - 8) // column_count,
            height // 4 + row * (height * 3 // 4) // column_count,
        )
        mask, category_index = BoxMask.from_crop(hull, left, top, (height, width)), index % len(CATEGORIES)
        mask.fill(semantic, len(BACKGROUND_CLASSES) + category_index)
        annotation = Annotation.from_rle(CATEGORIES[category_index], mask.to_rle())
        annotations.append(replace(annotation, segmentation=None) if box_only else annotation)
    colors = np.array(
        [(170, 200, 240), (20, 60, 110), (0, 0, 0), (200, 60, 50), (230, 230, 230), (220, 180, 40)]
    )
    image = colors.astype(np.uint8)[semantic] + rng.integers(0, 6, (height, width, 1), np.uint8)
    files = {"images/frame.jpg": encode_image(image), "masks/frame.png": encode_semantic(semantic)}
    predictions = [replace(annotation, score=rng.uniform(0.5, 1)) for annotation in annotations]
    for name, contents in (("labels", annotations), ("predictions", predictions)):
        frame = Frame(1, "images/frame.jpg", width, height, "masks/frame.png", tuple(contents))
        with writing(
            directory / name, {"semantic_classes": [*BACKGROUND_CLASSES, *CATEGORIES]}, CATEGORIES
        ) as writer:
            writer.add([(frame, files)])
    steps = [{"__class_fullname__": name, "p": 1} for name in ("HorizontalFlip", "Rotate", "RGBShift")]
    pipeline = {"transform": {"__class_fullname__": "Compose", "transforms": steps}}
    (directory / "pipeline.json").write_text(json.dumps(pipeline))


def run_augment(preset: str | None, inputs: Path, output: Path, seed: int) -> None:
    pipeline = preset or inputs / "pipeline.json"
    augment(inputs / "labels", output, pipeline=pipeline, seed=seed, workers=1, progress=False)


def run_sample_stream(inputs: Path, output: Path, seed: int) -> None:
    from train.data.mixture_dataset import MixtureDataset
    from train.model_config import ModelConfig
    from train.recipe import TrainingRecipe

    MixtureDataset(
        [Dataset.open(inputs / "labels")], [1], ModelConfig.from_recipe(TrainingRecipe(), CATEGORIES)
    )[seed]


def run_evaluate(inputs: Path, output: Path, seed: int) -> None:
    from train.scoring.evaluation import evaluate

    evaluate(inputs / "predictions", inputs / "labels", progress=False)


CASES: dict[str, Case] = {
    **{f"augment-{name}": partial(run_augment, name) for name in PRESET_NAMES},
    "augment-saved": partial(run_augment, None),
    "fit": run_sample_stream,
    "preview": lambda inputs, output, _: preview(inputs / "labels", output.with_suffix(".png")),
    "evaluate": run_evaluate,
    "report": lambda inputs, output, _: write_report(inputs / "labels", output.with_suffix(".html")),
    "yolo-seg": lambda inputs, output, _: export(inputs / "labels", "yolo-seg", output, progress=False),
}


def measure_case(name: str, scratch: Path, seed_count: int) -> tuple[list[float], float]:
    """Return the CPU seconds beyond start-up for each seed, and the peak memory in MB."""

    def measure_seconds(inputs_name: str, seed: int) -> float:
        with tempfile.TemporaryDirectory(dir=scratch) as directory:
            start = sum(os.times()[:4])
            CASES[name](scratch / inputs_name, Path(directory, "output"), seed)
            return sum(os.times()[:4]) - start

    exclude_torch_transforms()  # As the `adapt` command does.
    startup_seconds = min(measure_seconds("tiny", 0) for _ in range(2))
    seconds = [measure_seconds("crowded", seed) - startup_seconds for seed in range(seed_count)]
    peak_kb = max(
        resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return seconds, peak_kb / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", choices=list(CASES), metavar="CASE")
    parser.add_argument("--ships", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--boxes", action="store_true", help="Label the ships with boxes and no masks.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        write_inputs(scratch / "tiny", 128, 64, 1, arguments.boxes)
        write_inputs(scratch / "crowded", 3840, 2160, arguments.ships, arguments.boxes)
        print("| Case | Median s | Max s | Peak MB |\n|---|---|---|---|")
        for name in arguments.cases or [
            name for name in CASES if not (arguments.boxes and name == "yolo-seg")
        ]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
                seconds, peak_mb = executor.submit(measure_case, name, scratch, arguments.seeds).result()
            print(
                f"| {name} | {statistics.median(seconds):.2f} | {max(seconds):.2f} | {peak_mb:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
