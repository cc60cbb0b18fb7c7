"""Running a network in torch, always in float32, so that scores do not depend on the device."""

from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np
import torch
from torch.backends import cudnn

from train.checkpoints import load_run
from train.model_config import ModelConfig
from train.models.ship_network import ShipNetwork

_CUDNN_FLAGS_LOCK = Lock()  # The flags are process-wide, and threads may share a backend.


class TorchBackend:
    """Runs `network` on the device that holds its weights."""

    def __init__(self, network: ShipNetwork, model_config: ModelConfig) -> None:
        self.network = network
        self.model_config = model_config

    @classmethod
    def from_run(cls, run_directory: Path) -> Self:
        """Load the network in `run_directory`, onto a CUDA device if there is one."""
        network, model_config = load_run(run_directory)
        return cls(network.to("cuda" if torch.cuda.is_available() else "cpu"), model_config)

    def __call__(self, image: np.ndarray) -> dict[str, np.ndarray]:
        with torch.no_grad(), _CUDNN_FLAGS_LOCK, cudnn.flags(enabled=cudnn.enabled, allow_tf32=False):
            batch = torch.tensor(image[None], device=self.network.backbone.mean.device)
            return {name: logits[0].cpu().numpy() for name, logits in self.network(batch).items()}
