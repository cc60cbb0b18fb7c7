import io
import os
import signal
import warnings
from pathlib import Path

import pytest
from hypothesis import settings

from synthgen.workers import Workers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# Tests run in parallel, so OpenMP threads that spin while they wait would slow the other tests.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# A background shell starts its jobs with SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def trace_to_onnx():
    """Return a replacement for `convert_to_onnx`, for tests that are not about the exporter itself.

    It uses torch's TorchScript exporter, which takes about a second. The dynamo exporter takes twenty.
    """
    import onnx
    import torch

    def convert_with_torchscript(network, example, output_names, dynamic_axes):
        file = io.BytesIO()
        names = {"input_names": ["images"], "output_names": output_names}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network, (example,), file, dynamic_axes={"images": dynamic_axes}, dynamo=False, **names
            )
        return onnx.load_from_string(file.getvalue())

    return convert_with_torchscript


@pytest.fixture
def fast_export(monkeypatch, trace_to_onnx):
    """Make `train export` use `trace_to_onnx` for one test."""
    monkeypatch.setattr("train.export.convert_to_onnx", trace_to_onnx)


@pytest.fixture(scope="session")
def shared():
    """Return the directory of third-party models, skies and real frames, which is not part of the project."""
    if not os.environ.get("SYNTHGEN_TEST_DATA"):
        pytest.skip("SYNTHGEN_TEST_DATA is not set")
    return Path(os.environ["SYNTHGEN_TEST_DATA"])


@pytest.fixture(scope="session")
def in_blender():
    """Call a function in a worker process, where it may import bpy."""
    with Workers(1) as workers:

        def call_in_worker(function, *args):
            ((_, result),) = workers.run_tasks(lambda arguments: function(*arguments), [args], max_attempts=1)
            return result

        yield call_in_worker
