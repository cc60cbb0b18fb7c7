"""Exporting a run to ONNX: the Python call behind `train export`."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from blender_scenes.errors import UserError
from synthgen.dataset.provenance import compute_digest
from synthgen.media.image_ops import resize_image
from synthgen.utils.outputs import GENERATOR_MARKER, check_output_file, open_output_file
from train.checkpoints import load_run
from train.data.training_record import TRAINING_RECORD_KEY, TrainingRecord
from train.inference.backends import INPUT_NAME, MODEL_CONFIG_KEY, OnnxBackend
from train.inference.torch_backend import TorchBackend
from train.model_config import ModelConfig
from train.models.ship_network import ShipNetwork
from train.models.static_padding import copy_with_static_padding
from train.run_files import ONNX_FILE, is_unfinished, read_job_inputs

_SUFFIXES = (".onnx",)
_RUN_DIGEST_KEY = "run_digest"
_OPSET_VERSION = 18  # The oldest that the exporter emits without conversion.
_MAX_RELATIVE_DIFFERENCE = 1e-3
# Every pyramid level is larger than 1 at this size. torch.export would treat a dimension of 1 as a constant.
_EXAMPLE_SHAPE_HW = (288, 544)
_PARITY_SHAPE_HW = (160, 288)


@dataclass(frozen=True)
class OnnxExportResult:
    """The exported file, and its largest difference from torch, relative to the largest output value."""

    path: Path
    largest_difference: float


def export(run: Path | str, out: Path | str | None = None) -> OnnxExportResult:
    """Write a run's network and config to one ONNX file, after checking its outputs against torch.

    Args:
        run: A finished run directory.
        out: The file to write, by default model.onnx in `run`. An existing file must be an export of the same
            weights, or the run's own model.onnx. It is kept if it is up to date, and otherwise replaced.
    """
    run_directory = Path(run)
    network, model_config = load_run(run_directory)
    if is_unfinished(run_directory):
        raise UserError(f"{run} is only partly trained. Repeat the command that started it, then export it.")
    path = Path(out) if out else run_directory / ONNX_FILE
    check_output_file(path, _SUFFIXES)
    reference = TorchBackend(network, model_config)
    metadata = {
        _RUN_DIGEST_KEY: compute_digest(read_job_inputs(run_directory)),
        TRAINING_RECORD_KEY: TrainingRecord.from_run(run_directory).serialize_json(),
    }
    if path.exists():
        existing = _open_earlier_export(path, run_directory, model_config)
        # The exporter folds and renames the weights, so they are compared through their outputs.
        difference = _compute_max_difference(existing, reference)
        has_same_weights = difference < _MAX_RELATIVE_DIFFERENCE
        if has_same_weights and metadata.items() <= existing.metadata.items():
            return OnnxExportResult(path, difference)
        if not has_same_weights and not _is_default_export(path, existing, run_directory, metadata):
            raise _create_existing_file_error(path, run_directory)
    content = serialize_to_onnx(network, model_config, metadata)
    difference = _compute_max_difference(OnnxBackend(content), reference)
    if not difference < _MAX_RELATIVE_DIFFERENCE:
        raise UserError(
            f"In ONNX Runtime, {run} differs from torch by {difference:.2g} of its range, so nothing was "
            "written. Install the versions in constraints.txt, and export it again."
        )
    with open_output_file(path, _SUFFIXES) as file:
        file.write(content)
    return OnnxExportResult(path, difference)


def _open_earlier_export(path: Path, run_directory: Path, model_config: ModelConfig) -> OnnxBackend:
    """Open an existing output file, or raise UserError if it is not an export with `model_config`."""
    try:
        existing = OnnxBackend(path)
    except UserError:
        raise _create_existing_file_error(path, run_directory) from None
    if existing.model_config != model_config:
        raise _create_existing_file_error(path, run_directory)
    return existing


def _is_default_export(
    path: Path, existing: OnnxBackend, run_directory: Path, metadata: dict[str, str]
) -> bool:
    """Return whether `path` is the run's model.onnx, and was exported from a job with the same inputs."""
    # Release 0.1 stored no run digest, so its files are identified by the model config alone.
    is_same_job = existing.metadata.get(_RUN_DIGEST_KEY) in (None, metadata[_RUN_DIGEST_KEY])
    return is_same_job and path.resolve() == run_directory.resolve() / ONNX_FILE


def _create_existing_file_error(path: Path, run_directory: Path) -> UserError:
    return UserError(
        f"{path} already exists, and is not an export of the weights in {run_directory}. Move it, or choose "
        "another name with --out."
    )


def serialize_to_onnx(
    network: ShipNetwork, model_config: ModelConfig, metadata: Mapping[str, str] | None = None
) -> bytes:
    """Return an ONNX file with dynamic height and width that stores `model_config` and `metadata`."""
    example = torch.zeros(1, *_EXAMPLE_SHAPE_HW, 3, dtype=torch.uint8)
    with torch.no_grad():
        output_names = list(network(example))
    # The exporter takes many minutes to simplify padding that depends on the symbolic input size.
    static_network = copy_with_static_padding(network)
    model = convert_to_onnx(static_network, example, output_names, {1: "height", 2: "width"})
    model.producer_name = GENERATOR_MARKER
    onnx.helper.set_model_props(model, {MODEL_CONFIG_KEY: model_config.model_dump_json(), **(metadata or {})})
    return model.SerializeToString()


def convert_to_onnx(
    network: nn.Module, example: torch.Tensor, output_names: list[str], dynamic_axes: dict[int, str]
) -> onnx.ModelProto:
    """Convert a network with one input to an ONNX graph with the dynamo exporter.

    Args:
        network: A module in evaluation mode.
        example: An input to trace the network with.
        output_names: The name of each output.
        dynamic_axes: The name of each input axis whose size may vary, by index.
    """
    with torch.no_grad(), _silence_exporter():
        program = torch.onnx.export(
            network,
            (example,),
            input_names=[INPUT_NAME],
            output_names=output_names,
            dynamic_shapes=(dynamic_axes,) if dynamic_axes else None,
            opset_version=_OPSET_VERSION,
            verbose=False,
        )
    model = program.model_proto
    # The exporter's debugging metadata includes stack traces, which hold paths of the exporting machine.
    for element in (model.graph, *model.graph.node):
        element.ClearField("metadata_props")
    return model


@contextmanager
def _silence_exporter() -> Iterator[None]:
    """Suppress the exporter's warnings about torch's internals. The parity check detects real faults."""
    exporter_logger = logging.getLogger("torch.onnx")
    level = exporter_logger.level
    exporter_logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        exporter_logger.setLevel(level)


def _compute_max_difference(exported: OnnxBackend, reference: TorchBackend) -> float:
    """Return the largest difference between the backends, relative to each output's largest value."""
    rng = np.random.default_rng(0)
    data_recipe = reference.model_config.recipe.data
    differences = []
    # Two sizes detect a dimension that the exporter made constant.
    for height, width in ((data_recipe.height, data_recipe.width), _PARITY_SHAPE_HW):
        noise = rng.integers(256, size=(height // 16, width // 16, 3), dtype=np.uint8)
        image = resize_image(noise, width, height)
        actual = exported(image)
        for name, expected in reference(image).items():
            differences.append(np.abs(actual[name] - expected).max() / np.abs(expected).max())
    return float(np.max(differences))
