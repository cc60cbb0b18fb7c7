"""The complete network, and EfficientDet's compound scaling table."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from train.boxes import STRIDES_PX
from train.model_config import ModelConfig
from train.models.anchor_head import AnchorHead
from train.models.backbone import Backbone
from train.models.bifpn import BiFPN
from train.models.layers import NORM_FACTORIES
from train.models.semantic_head import SemanticHead


class ScalingConfig(NamedTuple):
    """One of EfficientDet's D0 to D7. `width` and `depth` are the BiFPN's channel and layer counts."""

    backbone: str
    width: int
    depth: int
    head_depth: int
    weighted_fusion: bool = True


SCALING_CONFIGS = (
    ScalingConfig("efficientnet_b0.ra_in1k", 64, 3, 3),
    ScalingConfig("efficientnet_b1.ft_in1k", 88, 4, 3),
    ScalingConfig("efficientnet_b2.ra_in1k", 112, 5, 3),
    ScalingConfig("efficientnet_b3.ra2_in1k", 160, 6, 4),
    ScalingConfig("efficientnet_b4.ra2_in1k", 224, 7, 4),
    ScalingConfig("tf_efficientnet_b5.ns_jft_in1k", 288, 7, 4),
    ScalingConfig("tf_efficientnet_b6.ns_jft_in1k", 384, 8, 5, weighted_fusion=False),
    ScalingConfig("tf_efficientnet_b6.ns_jft_in1k", 384, 8, 5, weighted_fusion=False),
)
_LITE_BACKBONE = "efficientnet_lite0.ra_in1k"
"""EfficientDet-Lite0's backbone: B0 with ReLU6 and no squeeze-and-excitation, a third faster on a CPU."""
_SEMANTIC_LEVEL_COUNT = 2


class ShipNetwork(nn.Module):
    """A backbone, a BiFPN, and the heads that the recipe enables.

    Args:
        model_config: The classes and the recipe.
        download: Load the backbone's pretrained weights, for a network that is about to be trained.
    """

    def __init__(self, model_config: ModelConfig, download: bool = False) -> None:
        super().__init__()
        recipe = model_config.recipe.network
        class_count = len(model_config.types)
        scaling = SCALING_CONFIGS[recipe.scale]
        norm = NORM_FACTORIES[recipe.norm]
        default_backbone = _LITE_BACKBONE if recipe.lite and recipe.scale == 0 else scaling.backbone
        self.backbone = Backbone(recipe.backbone or default_backbone, recipe.pretrained, download)
        channels = self.backbone.channels
        level_count = len(STRIDES_PX) if recipe.detector else _SEMANTIC_LEVEL_COUNT
        self.pyramid = BiFPN(
            channels[1:], scaling.width, scaling.depth, norm, scaling.weighted_fusion, level_count
        )
        self.detector = None
        if recipe.detector:
            self.detector = AnchorHead(scaling.width, scaling.head_depth, norm, class_count)
        self.segmenter = None
        if recipe.segmenter != "off":
            per_class = recipe.segmenter == "per_class"
            background_count = len(model_config.scenery)
            self.segmenter = SemanticHead(
                channels, scaling.width, norm, background_count, class_count, per_class
            )
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Return the heads' outputs by name for (N, H, W, 3) uint8 RGB. H and W are multiples of 32."""
        c2, c3, c4, c5 = self.backbone(images)
        levels = self.pyramid([c3, c4, c5])
        outputs: dict[str, Tensor] = {}
        if self.segmenter:
            outputs |= self.segmenter(c2, c5, *levels[:_SEMANTIC_LEVEL_COUNT])
        if self.detector:
            outputs |= self.detector(levels)
        return outputs
