"""Reading and writing a run directory's model config and weights. Loading them executes no code."""

from pathlib import Path

import safetensors.torch

from blender_scenes.errors import UserError
from synthgen.utils.atomic_io import write_atomically
from train.model_config import ModelConfig
from train.models.ship_network import ShipNetwork
from train.run_files import MODEL_CONFIG_FILE, WEIGHTS_FILE


def read_model_config(run_directory: Path) -> ModelConfig:
    """Read a run's model.json, or raise UserError if it is missing or invalid."""
    path = run_directory / MODEL_CONFIG_FILE
    if not path.is_file():
        raise UserError(
            f"{run_directory} holds no {MODEL_CONFIG_FILE}. Give the directory that `train fit --out` wrote."
        )
    return ModelConfig.from_json(path.read_bytes(), path)


def load_run(run_directory: Path | str) -> tuple[ShipNetwork, ModelConfig]:
    """Return a run's network, on the CPU and in evaluation mode, and its config."""
    model_config = read_model_config(Path(run_directory))
    weights_path = Path(run_directory) / WEIGHTS_FILE
    if not weights_path.is_file():
        raise UserError(
            f"{run_directory} has no weights yet. Repeat the `train fit` command that started it."
        )
    network = ShipNetwork(model_config)
    try:
        network.load_state_dict(safetensors.torch.load_file(weights_path))
    except (safetensors.SafetensorError, RuntimeError):
        raise UserError(
            f"{weights_path} is corrupt, or does not match {MODEL_CONFIG_FILE}. Restore both files."
        ) from None
    return network.eval(), model_config


def save_weights(network: ShipNetwork, run_directory: Path) -> None:
    """Replace the run's weights file atomically."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with write_atomically(run_directory / WEIGHTS_FILE) as temporary_path:
        temporary_path.write_bytes(safetensors.torch.save(tensors))
