"""The optimizer, its parameter groups and their learning rates."""

import torch
from torch import Tensor
from torch.optim import Optimizer

from train.lr_schedule import compute_lr_multiplier
from train.model_config import ModelConfig
from train.models.ship_network import ShipNetwork

_PEAK_LR_KEY = "peak"  # Stored in checkpoints.


def build_optimizer(network: ShipNetwork, model_config: ModelConfig, fused: bool = True) -> Optimizer:
    """Build AdamW, with weight decay on convolution and linear weights only.

    A pretrained backbone gets a lower learning rate, and its first stages are frozen in place.

    Args:
        network: The network to optimize.
        model_config: The config whose recipe gives the learning rate and the weight decay.
        fused: Use the fused implementation, which is faster.
    """
    recipe = model_config.recipe.fit
    is_pretrained = model_config.recipe.network.pretrained
    if is_pretrained:
        network.backbone.freeze_stages(recipe.frozen_stages)
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            lr_factor = recipe.backbone_rate_share if is_pretrained and name.startswith("backbone") else 1
            weight_decay = recipe.weight_decay if parameter.ndim in (2, 4) else 0
            groups.setdefault((lr_factor * recipe.learning_rate, weight_decay), []).append(parameter)
    parameter_groups = [
        {"params": parameters, "lr": peak_lr, _PEAK_LR_KEY: peak_lr, "weight_decay": weight_decay}
        for (peak_lr, weight_decay), parameters in groups.items()
    ]
    return torch.optim.AdamW(parameter_groups, fused=fused or None)  # False would also disable foreach.


def update_learning_rates(optimizer: Optimizer, progress: float) -> None:
    """Set each group's learning rate for `progress`, from 0 to 1, which may count steps or seconds."""
    for group in optimizer.param_groups:
        group["lr"] = group[_PEAK_LR_KEY] * compute_lr_multiplier(progress)
