"""Reading and writing the checkpoint file from which an interrupted run resumes."""

import io
import pickle
from pathlib import Path
from typing import Any, override

import torch
from lightning.fabric.plugins import TorchCheckpointIO

from blender_scenes.errors import UserError
from synthgen.utils.atomic_io import write_atomically
from train.model_config import FORMAT_VERSION, check_format_version


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load a checkpoint to the CPU without executing code, or raise UserError if it is invalid."""
    try:
        checkpoint = torch.load(path, "cpu", weights_only=True)
        check_format_version(checkpoint["format_version"], path)
    except (RuntimeError, OSError, EOFError, KeyError, IndexError, pickle.UnpicklingError):
        raise UserError(f"{path} is corrupt. Delete it to train from the beginning.") from None
    return checkpoint


class LocalCheckpointIO(TorchCheckpointIO):
    """Fabric's checkpoint storage for versioned local files.

    The default plugin does not fsync, ignores PermissionError, and downloads a path that starts with "http".
    """

    @override
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Path, storage_options: Any = None) -> None:
        """Replace the file at `path` atomically."""
        # On a full disk, torch.save to a path would raise RuntimeError in place of OSError.
        buffer = io.BytesIO()
        torch.save({**checkpoint, "format_version": FORMAT_VERSION}, buffer)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(buffer.getbuffer())

    @override
    def load_checkpoint(self, path: Path, *_args: Any, **_kwargs: Any) -> dict[str, Any]:
        """Load the file at `path` with `read_checkpoint`."""
        return read_checkpoint(path)
