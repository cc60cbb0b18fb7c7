"""EfficientDet's bidirectional feature pyramid network (BiFPN), over levels P3 to P7."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.boxes import STRIDES_PX
from train.models.layers import NormFactory, build_pointwise_conv, build_separable_conv

_EPSILON = 1e-4
_LEVEL_COUNT = len(STRIDES_PX)
_BACKBONE_LEVEL_COUNT = 3


class FeatureFusion(nn.Module):
    """Fast normalized fusion, sum(relu(w) * x) / (sum(relu(w)) + 1e-4), or a plain sum if not `weighted`."""

    def __init__(self, input_count: int, weighted: bool) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(input_count)) if weighted else None

    def forward(self, inputs: list[Tensor]) -> Tensor:
        """Fuse feature maps of equal shape."""
        if self.weights is not None:
            weights = self.weights.relu()
            weights = weights / (weights.sum() + _EPSILON)
            inputs = [features * weights[index] for index, features in enumerate(inputs)]
        return sum(inputs[1:], inputs[0])


class _BiFPNLayer(nn.Module):
    """One top-down pass and one bottom-up pass, which stops after `output_level_count` levels."""

    def __init__(self, width: int, norm: NormFactory, weighted: bool, output_level_count: int) -> None:
        super().__init__()

        def build_node(input_count: int) -> nn.Module:
            return nn.Sequential(FeatureFusion(input_count, weighted), build_separable_conv(width, norm))

        self.down = nn.ModuleList(build_node(2) for _ in range(_LEVEL_COUNT - 1))
        self.up = nn.ModuleList(
            build_node(2 if level == _LEVEL_COUNT - 1 else 3) for level in range(1, output_level_count)
        )

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        top_down = list(levels)
        for level in reversed(range(_LEVEL_COUNT - 1)):
            upsampled = functional.interpolate(top_down[level + 1], scale_factor=2)
            if level >= _BACKBONE_LEVEL_COUNT - 1:  # From P5 on, the height or width may be odd.
                upsampled = upsampled[:, :, : levels[level].shape[2], : levels[level].shape[3]]
            top_down[level] = self.down[level]([levels[level], upsampled])
        outputs = top_down[:1]
        for level, node in enumerate(self.up, 1):
            inputs = [levels[level]] if level == _LEVEL_COUNT - 1 else [levels[level], top_down[level]]
            outputs.append(node([*inputs, _downsample_features(outputs[-1])]))
        return outputs


class BiFPN(nn.Module):
    """Computes the finest `output_level_count` of P3 to P7 from backbone features at strides 8, 16 and 32.

    Args:
        in_channels: The channel count of each backbone feature map.
        width: The channel count of every pyramid level.
        depth: The number of BiFPN layers.
        norm: Builds a normalization layer.
        weighted: Whether the fusion weights are learned.
        output_level_count: The number of levels that the last layer computes.
    """

    def __init__(
        self,
        in_channels: list[int],
        width: int,
        depth: int,
        norm: NormFactory,
        weighted: bool,
        output_level_count: int,
    ) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(build_pointwise_conv(channels, width, norm) for channels in in_channels)
        self.to_p6 = build_pointwise_conv(in_channels[-1], width, norm)
        level_counts = [_LEVEL_COUNT] * (depth - 1) + [output_level_count]
        self.layers = nn.Sequential(*(_BiFPNLayer(width, norm, weighted, count) for count in level_counts))

    def forward(self, feature_maps: list[Tensor]) -> list[Tensor]:
        """Return the pyramid levels, finest first, each (N, width, H / stride, W / stride)."""
        levels = [lateral(features) for lateral, features in zip(self.laterals, feature_maps, strict=True)]
        p6 = _downsample_features(self.to_p6(feature_maps[-1]))
        return self.layers([*levels, p6, _downsample_features(p6)])


def _downsample_features(features: Tensor) -> Tensor:
    return functional.max_pool2d(features, 3, stride=2, padding=1)
