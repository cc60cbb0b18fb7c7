"""Selection of the CPU or a GPU by timing both, since small regions often render faster on the CPU."""

import math
from dataclasses import replace
from time import perf_counter

from synthgen.rendering.batches import RenderBatch, render_batch
from synthgen.workers import WorkerCrash, Workers


def select_fastest_device(batch: RenderBatch, workers: Workers) -> str:
    """Return "CPU" or the name of a Cycles GPU backend, whichever renders `batch` faster."""
    ((_, gpu_backend),) = workers.run_tasks(_find_gpu_backend, [None], max_attempts=1)
    if not isinstance(gpu_backend, str):
        return "CPU"
    return min(("CPU", gpu_backend), key=lambda device: measure_render_seconds(device, batch, workers))


def measure_render_seconds(device: str, batch: RenderBatch, workers: Workers) -> float:
    """Time `batch` on all workers at once, since they would share one GPU. Return inf if `device` fails."""
    timed_batch = replace(batch, quality=replace(batch.quality, device=device))
    warmup_batch = replace(timed_batch, frame_indices=batch.frame_indices[:1])  # Loads the kernels.
    for task in (warmup_batch, timed_batch):
        start_time = perf_counter()
        results = list(workers.run_tasks(_try_render_batch, [task] * workers.worker_count, max_attempts=1))
        if any(isinstance(result, WorkerCrash) or not result for _, result in results):
            return math.inf
    return perf_counter() - start_time


def _try_render_batch(batch: RenderBatch) -> bool:
    try:
        render_batch(batch)
    except RuntimeError:  # bpy raises this if a driver or a kernel fails.
        return False
    return True


def _find_gpu_backend(_: None) -> str | None:
    from blender_scenes.blender.cycles import find_gpu_backend

    return find_gpu_backend()
