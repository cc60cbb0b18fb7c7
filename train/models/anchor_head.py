"""EfficientDet's anchor-based classification and box regression head."""

import math

import torch
from torch import Tensor, nn

from train.boxes import ANCHORS_PER_CELL, STRIDES_PX
from train.models.layers import NormFactory, build_depthwise_conv

_SHIP_PRIOR_PROBABILITY = 0.01


class _ConvTower(nn.Module):
    """Separable convolutions that all pyramid levels share, with separate norms for each level."""

    def __init__(self, width: int, depth: int, norm: NormFactory) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            nn.Sequential(build_depthwise_conv(width), nn.Conv2d(width, width, 1, bias=False))
            for _ in range(depth)
        )
        self.norms = nn.ModuleList(nn.ModuleList(norm(width) for _ in range(depth)) for _ in STRIDES_PX)
        self.last = build_depthwise_conv(width)

    def forward(self, levels: list[Tensor]) -> Tensor:
        """Return the features of all levels' cells as (N, cells, width)."""
        cell_features = []
        for features, norms in zip(levels, self.norms, strict=True):
            for conv, norm in zip(self.convs, norms, strict=True):
                features = norm(conv(features)).relu()
            cell_features.append(self.last(features).permute(0, 2, 3, 1).flatten(1, 2))
        return torch.cat(cell_features, 1)


class AnchorHead(nn.Module):
    """Predicts a ship logit and box offsets for each anchor, and class logits for each cell.

    Objectness is separate from classification, so an uncertain class never lowers a ship's score, and a label
    with no class still trains objectness.
    """

    def __init__(self, width: int, depth: int, norm: NormFactory, class_count: int) -> None:
        super().__init__()
        self.class_tower = _ConvTower(width, depth, norm)
        self.box_tower = _ConvTower(width, depth, norm)
        self.ships = nn.Linear(width, ANCHORS_PER_CELL)
        self.types = nn.Linear(width, class_count)
        self.offsets = nn.Linear(width, ANCHORS_PER_CELL * 4)
        nn.init.constant_(self.ships.bias, math.log(_SHIP_PRIOR_PROBABILITY / (1 - _SHIP_PRIOR_PROBABILITY)))
        nn.init.zeros_(self.offsets.bias)

    def forward(self, levels: list[Tensor]) -> dict[str, Tensor]:
        """Return ship logits (N, anchors), offsets (N, anchors, 4) and class logits (N, cells, classes)."""
        class_features = self.class_tower(levels)
        box_features = self.box_tower(levels)
        return {
            "anchor_ships": self.ships(class_features).flatten(1),
            "anchor_offsets": self.offsets(box_features).reshape(box_features.shape[0], -1, 4),
            "cell_types": self.types(class_features),
        }
