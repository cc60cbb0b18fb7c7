"""Inference backends: ONNX Runtime for an exported file, and torch for a run directory."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from blender_scenes.errors import UserError
from synthgen.utils.parallel import map_in_threads
from train.model_config import ModelConfig

MODEL_CONFIG_KEY = "card"
INPUT_NAME = "images"


class InferenceBackend(Protocol):
    """Runs the network that `model_config` describes."""

    model_config: ModelConfig

    def __call__(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """Return the network's outputs for one (H, W, 3) uint8 image whose sides are multiples of 32."""


class OnnxBackend:
    """Runs an ONNX file, or its content, on the CPU with `threads` threads per image (0: one per core)."""

    def __init__(self, model: Path | bytes, threads: int = 0) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # For a program that imported it before `train`.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Spinning threads would delay the work between calls, such as decoding the next image.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            config_json = self.metadata[MODEL_CONFIG_KEY]
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise UserError(
                f"{model!s} is missing, corrupt or from another program. Create it with `train export`."
            ) from error
        self.model_config = ModelConfig.from_json(config_json, model)
        self._output_names = [output.name for output in self._session.get_outputs()]

    def __call__(self, image: np.ndarray) -> dict[str, np.ndarray]:
        outputs = self._session.run(None, {INPUT_NAME: image[None]})
        return {name: batch[0] for name, batch in zip(self._output_names, outputs, strict=True)}


def is_onnx_path(model: Path) -> bool:
    """Return whether `model` has the suffix .onnx, in any case."""
    return model.suffix.lower() == ".onnx"


def select_map_function(model: Path) -> Callable[..., Iterator]:
    """Return an order-preserving `map` for running `model` on many frames."""
    # ONNX Runtime has more throughput with one frame per core than with all cores on one frame.
    return partial(map_in_threads, batch_size=1) if is_onnx_path(model) else map


def load_backend(model: Path, threads: int = 0) -> InferenceBackend:
    """Load an ONNX file or a run directory. `threads` is as in OnnxBackend; torch ignores it."""
    if is_onnx_path(model):
        return OnnxBackend(model, threads)
    from train.inference.torch_backend import TorchBackend

    return TorchBackend.from_run(model)
