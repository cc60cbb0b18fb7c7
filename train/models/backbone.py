"""The encoder: a timm EfficientNet with its input normalization."""

import timm
import torch
from torch import Tensor, nn

from adapt.pretrained import load_pretrained_network
from blender_scenes.errors import UserError, format_suggestion
from train.models.batch_norm_folding import fold_batch_norms


class Backbone(nn.Module):
    """Computes feature maps at strides 4, 8, 16 and 32 from uint8 RGB images.

    Args:
        name: The timm model name.
        pretrained: Fold the batch norms into the convolutions. This keeps the statistics of real photographs
            while the network trains on renders, and shortens a training step.
        download: Load timm's pretrained weights. Otherwise the structure is the same and the weights are
            random, to be overwritten by those of a run.
    """

    def __init__(self, name: str, pretrained: bool, download: bool) -> None:
        super().__init__()
        self.net = _create_efficientnet(name, pretrained and download)
        self.channels: list[int] = self.net.feature_info.channels()
        for statistic in ("mean", "std"):
            intensities = 255 * torch.tensor(self.net.pretrained_cfg[statistic])
            self.register_buffer(statistic, intensities.view(3, 1, 1))
        if pretrained:
            fold_batch_norms(self.net)

    def freeze_stages(self, stage_count: int) -> None:
        """Freeze the stem, all depthwise kernels and the first `stage_count` of 7 stages, unless it is 0."""
        if not stage_count:
            return
        # These layers have few weights, and their gradients are slow to compute.
        depthwise_convs = [conv for conv in self.modules() if isinstance(conv, nn.Conv2d) and conv.groups > 1]
        for module in (self.net.conv_stem, self.net.bn1, self.net.blocks[:stage_count], *depthwise_convs):
            module.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the four feature maps of (N, H, W, 3) uint8 `images`, finest first."""
        # The permuted view is in channels-last memory format, so it needs no copy.
        return self.net((images.permute(0, 3, 1, 2).float() - self.mean) / self.std)


def _create_efficientnet(name: str, download: bool) -> nn.Module:
    known_names = timm.list_pretrained("*efficientnet*") + timm.list_models("*efficientnet*")
    if name not in known_names:
        raise UserError(f"timm has no EfficientNet named {name!r}; {format_suggestion(name, known_names)}")
    options = {"features_only": True, "out_indices": (1, 2, 3, 4)}
    if not download:
        return timm.create_model(name, **options)
    advice = "To start from random weights instead, set pretrained = false under [network] in a recipe."
    return load_pretrained_network(name, advice, **options)
