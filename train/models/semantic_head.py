"""A DeepLabV3 decoder on the feature pyramid, with a stride-4 skip connection for small ships."""

import torch
from torch import Tensor, nn

from train.models.layers import NormFactory, build_pointwise_conv, build_separable_conv, upsample_bilinear

_ATROUS_RATES = (6, 12, 18)
_SHIP_PRIOR_LOGIT = -2.0
_SHORTCUT_WIDTH = 256


class ASPP(nn.Module):
    """Atrous spatial pyramid pooling: a 1x1 branch, three dilated branches and global average pooling."""

    def __init__(self, width: int, norm: NormFactory) -> None:
        super().__init__()
        pointwise_branch = nn.Sequential(*build_pointwise_conv(width, width, norm), nn.ReLU(inplace=True))
        atrous_branches = [build_separable_conv(width, norm, rate) for rate in _ATROUS_RATES]
        self.branches = nn.ModuleList([pointwise_branch, *atrous_branches])
        # A 1x1 map has no spatial statistics, so this branch has no norm. It is projected, then broadcast.
        self.pooled = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, width, 1)
        )
        self.project = build_pointwise_conv(len(self.branches) * width, width, norm)

    def forward(self, features: Tensor) -> Tensor:
        """Return multi-scale context features with the (N, width, H, W) shape of `features`."""
        concatenated = torch.cat([branch(features) for branch in self.branches], 1)
        # The pooled branch is added after the norm, because domain norm would subtract a constant.
        return (self.project(concatenated) + self.pooled(features)).relu()


class SemanticHead(nn.Module):
    """Predicts semantic logits (the background classes, then ship) and ship class logits.

    Args:
        backbone_channels: The channel count of each backbone feature map, from stride 4 to 32.
        width: The channel count of the pyramid levels.
        norm: Builds a normalization layer.
        background_count: The number of background classes.
        class_count: The number of ship classes.
        per_class: Predict each ship class at stride 4, and use their logsumexp as the ship logit. Otherwise
            the ship logit is a separate channel, and the classes are predicted at stride 16 with a shortcut
            from the last backbone map, which separates ship classes much earlier in training than the narrow
            pyramid does.
    """

    def __init__(
        self,
        backbone_channels: list[int],
        width: int,
        norm: NormFactory,
        background_count: int,
        class_count: int,
        per_class: bool,
    ) -> None:
        super().__init__()
        decoder_width = width // 16 * 8
        self.per_class = per_class
        self.context = ASPP(width, norm)
        self.from_context = build_pointwise_conv(width, decoder_width, norm)
        self.from_p3 = build_pointwise_conv(width, decoder_width, norm)
        self.from_skip = build_pointwise_conv(backbone_channels[0], decoder_width, norm)
        self.at_stride_8 = build_separable_conv(decoder_width, norm)
        self.at_stride_4 = build_separable_conv(decoder_width, norm)
        self.surfaces = nn.Conv2d(decoder_width, background_count if per_class else background_count + 1, 1)
        self.types = nn.Conv2d(decoder_width if per_class else width, class_count, 1)
        self.type_shortcut = None
        if not per_class:
            self.type_shortcut = nn.Sequential(
                *build_pointwise_conv(backbone_channels[-1], _SHORTCUT_WIDTH, norm),
                nn.ReLU(inplace=True),
                nn.Conv2d(_SHORTCUT_WIDTH, class_count, 1),
            )
        nn.init.constant_(self.types.bias if per_class else self.surfaces.bias[-1:], _SHIP_PRIOR_LOGIT)

    def forward(self, c2: Tensor, c5: Tensor, p3: Tensor, p4: Tensor) -> dict[str, Tensor]:
        """Return `surfaces`, the semantic logits at stride 4, and `pixel_types`, the ship class logits.

        Args:
            c2: Backbone features at stride 4.
            c5: Backbone features at stride 32.
            p3: The pyramid level at stride 8.
            p4: The pyramid level at stride 16.
        """
        context = self.context(p4)
        features = self.at_stride_8((self.from_p3(p3) + upsample_bilinear(self.from_context(context))).relu())
        features = self.at_stride_4((self.from_skip(c2) + upsample_bilinear(features)).relu())
        semantic_logits = self.surfaces(features)
        class_logits = self.types(features if self.per_class else context)
        if self.type_shortcut:
            class_logits = class_logits + upsample_bilinear(self.type_shortcut(c5))
        else:
            semantic_logits = torch.cat([semantic_logits, class_logits.logsumexp(1, keepdim=True)], 1)
        return {"surfaces": semantic_logits, "pixel_types": class_logits}
