"""Normalization layers and convolution blocks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

NormFactory = Callable[[int], nn.Module]
"""Builds a normalization layer for a channel count."""
_CHANNELS_PER_GROUP = 8
_EPSILON = 1e-5


class DomainNorm(nn.Module):
    """Domain normalization (Zhang et al., 2020): instance norm, per-pixel L2 norm, then an affine map."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels, 1, 1))
        self.bias = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        """Normalize (N, C, H, W) `features` in float32, and return them in their original dtype."""
        centered = features.float() - features.float().mean((2, 3), keepdim=True)
        standardized = centered * torch.rsqrt(centered.square().mean((2, 3), keepdim=True) + _EPSILON)
        normalized = standardized * torch.rsqrt(standardized.square().sum(1, keepdim=True) + _EPSILON)
        return (normalized * self.weight + self.bias).to(features.dtype)


def _build_domain_norm(channels: int) -> DomainNorm:
    norm = DomainNorm(channels)
    # This gives unit variance. The components of a unit vector are small, and a weight of 1 would take
    # thousands of steps to grow.
    nn.init.constant_(norm.weight, channels**0.5)
    return norm


def _build_group_norm(channels: int) -> nn.GroupNorm:
    return nn.GroupNorm(channels // _CHANNELS_PER_GROUP, channels)


NORM_FACTORIES: dict[str, NormFactory] = {
    "batch": nn.BatchNorm2d,
    "group": _build_group_norm,
    "domain": _build_domain_norm,
}


def build_pointwise_conv(in_channels: int, out_channels: int, norm: NormFactory) -> nn.Sequential:
    """Build a 1x1 convolution followed by a norm."""
    return nn.Sequential(nn.Conv2d(in_channels, out_channels, 1, bias=False), norm(out_channels))


def build_depthwise_conv(channels: int, dilation: int = 1) -> nn.Conv2d:
    """Build a 3x3 depthwise convolution that preserves the height and width."""
    return nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation, groups=channels, bias=False)


def build_separable_conv(channels: int, norm: NormFactory, dilation: int = 1) -> nn.Sequential:
    """Build a depthwise separable convolution followed by a norm and ReLU."""
    # EfficientDet uses SiLU, but inference runtimes fuse ReLU into the convolution.
    return nn.Sequential(
        build_depthwise_conv(channels, dilation),
        *build_pointwise_conv(channels, channels, norm),
        nn.ReLU(inplace=True),
    )


def upsample_bilinear(features: Tensor, factor: int = 2) -> Tensor:
    """Upsample (N, C, H, W) `features` to (N, C, factor * H, factor * W)."""
    return functional.interpolate(features, scale_factor=factor, mode="bilinear")
