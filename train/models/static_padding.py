"""Replacing timm's size-dependent "same" padding, which the tf_ backbones use, by constant padding."""

import copy

from timm.layers import Conv2dSame
from timm.layers.padding import pad_same_arg
from torch import Tensor, nn
from torch.nn import functional


class _StaticPaddingConv(nn.Module):
    """Equals a Conv2dSame if the input's height and width are multiples of the stride."""

    def __init__(self, conv: Conv2dSame) -> None:
        super().__init__()
        self.conv = conv
        self.padding = pad_same_arg(conv.stride, conv.kernel_size, conv.stride, conv.dilation)

    def forward(self, features: Tensor) -> Tensor:
        conv = self.conv
        padded = functional.pad(features, self.padding)
        return functional.conv2d(padded, conv.weight, conv.bias, conv.stride, 0, conv.dilation, conv.groups)


def copy_with_static_padding(network: nn.Module) -> nn.Module:
    """Return a copy of `network` with constant padding. Outputs are equal at multiples of its stride."""
    network = copy.deepcopy(network)
    for name, module in list(network.named_modules()):
        if isinstance(module, Conv2dSame):
            network.set_submodule(name, _StaticPaddingConv(module).train(module.training))
    return network
