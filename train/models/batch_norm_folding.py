"""Folding batch norms with fixed statistics into the preceding convolutions."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize


class _ChannelScale(nn.Module):
    """A parametrization that scales each output channel, so the optimizer sees the pretrained magnitudes."""

    def __init__(self, factors: Tensor) -> None:
        super().__init__()
        self.register_buffer("factors", factors.view(-1, 1, 1, 1))

    def forward(self, weight: Tensor) -> Tensor:
        return weight * self.factors


@torch.no_grad()
def fold_batch_norms(network: nn.Module) -> None:
    """Replace each of timm's norm-and-activation layers by its activation, in place, preserving outputs."""
    for parent in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                factors = norm.weight / torch.sqrt(norm.running_var + norm.eps)
                conv.bias = nn.Parameter(norm.bias - norm.running_mean * factors)
                parametrize.register_parametrization(conv, "weight", _ChannelScale(factors))
                setattr(parent, name, norm.act)
