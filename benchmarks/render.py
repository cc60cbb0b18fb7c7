"""Time `synthgen render` against `--full-frames`, and compare their frames.

    python benchmarks/render.py [--every N] [any options of synthgen render]

The fast path runs as the command, start-up and file writing included. Whole frames take hours for a sweep,
so the baseline renders every Nth environment of the same job on the same workers; it is not charged for
start-up or idle workers. Those frames are then compared, losslessly, with the fast path's.
"""

import argparse
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
from PIL import Image

from synthgen.dataset.reader import Dataset
from synthgen.rendering import open_render_job
from synthgen.rendering.batches import EncodedFrame, RenderBatch, render_batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=10)
    parser.add_argument("--out", help="Keep the dataset in this new directory.")
    parser.add_argument("--ships")
    parser.add_argument("--skies")
    arguments, options = parser.parse_known_args()
    options += [
        f"--{name}={getattr(arguments, name)}" for name in ("ships", "skies") if getattr(arguments, name)
    ]

    with tempfile.TemporaryDirectory() as scratch:
        output_directory = arguments.out or scratch
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "synthgen", "render", "--out", output_directory, *options], check=True
        )
        seconds = time.perf_counter() - start
        peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        dataset = Dataset.open(output_directory)

    recipe = {**dataset.info["recipe"], "image_format": "png"}
    with open_render_job(arguments.ships, arguments.skies, recipe) as job:
        sample = [job.create_batch(group) for group in range(0, job.plan.group_count, arguments.every)]

        def render_frames(batches: list[RenderBatch]) -> tuple[dict[int, EncodedFrame], float]:
            """Return the frames by id, and their render time in seconds, excluding idle workers."""
            results = [result for _, result in job.workers.run_tasks(render_timed_batch, batches)]
            frames = {
                frame.id: (frame, files) for encoded_frames, _ in results for frame, files in encoded_frames
            }
            return frames, sum(busy_s for _, busy_s in results) / job.workers.worker_count

        whole, whole_seconds = render_frames([replace(batch, full_frames=True) for batch in sample])
        fast, _ = render_frames(sample)

    fast_rate, whole_rate = len(dataset.frames) / seconds, len(whole) / whole_seconds
    ships = [ship for frame in dataset.frames for ship in frame.annotations]
    results = {
        "frames": len(dataset.frames),
        "seconds": round(seconds, 1),
        "frames_per_second": round(fast_rate, 2),
        "whole_frames_per_second": round(whole_rate, 2),
        "ratio": round(fast_rate / whole_rate, 1),
        "peak_mb_of_any_process": round(peak_mb),
        "frames_compared": len(whole),
        "min_psnr_db": round(min(compute_psnr_db(fast[key], whole[key]) for key in whole), 1),
        "frames_with_other_labels": sum(get_labels(fast[key]) != get_labels(whole[key]) for key in whole),
        "median_ship_px": np.median([max(ship.bbox[2:]) for ship in ships]),
        "ignored_fraction": round(np.mean([ship.iscrowd for ship in ships]), 3),
    }
    print(json.dumps(results, indent=2))


def render_timed_batch(batch: RenderBatch) -> tuple[list[EncodedFrame], float]:
    start = time.perf_counter()
    return render_batch(batch), time.perf_counter() - start


def compute_psnr_db(first: EncodedFrame, second: EncodedFrame) -> float:
    first_image, second_image = (
        np.asarray(Image.open(io.BytesIO(files[frame.file_name])), float) for frame, files in (first, second)
    )
    return 10 * np.log10(255**2 / max(np.mean((first_image - second_image) ** 2), 1e-6))


def get_labels(encoded_frame: EncodedFrame) -> tuple[object, bytes]:
    frame, files = encoded_frame
    return frame, files[frame.mask_file_name]


if __name__ == "__main__":
    main()
