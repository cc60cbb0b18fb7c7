"""Device selection, with fake workers so that no GPU is needed."""

import pytest

from blender_scenes.render_types import RenderQuality
from synthgen.rendering import devices
from synthgen.rendering.batches import RenderBatch
from synthgen.workers import WorkerCrash


class FakeTimedWorkers:
    """Workers that advance a fake clock by 1 s on the CPU or `gpu_seconds` on the GPU, and crash if None."""

    worker_count = 2

    def __init__(self, gpu_backend, gpu_seconds):
        self.gpu_backend = gpu_backend
        self.gpu_seconds = gpu_seconds
        self.elapsed_seconds = 0.0

    def run_tasks(self, function, tasks, max_attempts):
        if tasks == [None]:
            return [(None, self.gpu_backend)]
        seconds = 1.0 if tasks[0].quality.device == "CPU" else self.gpu_seconds
        self.elapsed_seconds += seconds or 0
        return [(task, True if seconds else WorkerCrash(max_attempts)) for task in tasks]


@pytest.mark.parametrize(
    ("gpu_backend", "gpu_seconds", "expected_device"),
    [(None, 0.1, "CPU"), ("OPTIX", 0.5, "OPTIX"), ("OPTIX", 2.0, "CPU"), ("HIP", None, "CPU")],
    ids=["none found", "faster", "slower", "crashes"],
)
def test_select_fastest_device_returns_gpu_only_if_it_works_and_is_faster(
    monkeypatch, tmp_path, gpu_backend, gpu_seconds, expected_device
):
    workers = FakeTimedWorkers(gpu_backend, gpu_seconds)
    monkeypatch.setattr(devices, "perf_counter", lambda: workers.elapsed_seconds)
    batch = RenderBatch(None, 0, [0, 1], [], RenderQuality(1), tmp_path)
    assert devices.select_fastest_device(batch, workers) == expected_device
