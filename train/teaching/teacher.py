"""The teacher: a small head on frozen DINOv2 features, which transfer from renders to real frames."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adapt.features import FEATURE_DIM, PATCH_PX, extract_features, pool_features
from blender_scenes.mesh import normalize_vectors
from synthgen.dataset.records import BACKGROUND_CLASSES
from synthgen.media.image_ops import resize_image
from train.inference.level_outputs import get_box_window, softmax
from train.model_config import SHIP
from train.models.layers import upsample_bilinear

TEACHER_CLASSES = (*BACKGROUND_CLASSES, SHIP)
CELLS_PER_PATCH = 4
"""Output cells along each side of a patch. A patch's features also locate the edges within it."""

_BLOCKS = (2, 5, 8, 11)  # Early blocks encode edges, and late blocks semantics.
_HEAD_WIDTH = 96
_CROP_PATCH_GRID = (18, 9)
_CROP_MARGIN_FRACTIONS = (0.05, 0.12)
_CLASS_LOGIT_SCALE = 12


def extract_patch_features(image: np.ndarray, patch_count: int) -> Tensor:
    """Return (rows, columns, features) float16 features, on a grid of about `patch_count` patches."""
    return torch.from_numpy(extract_features(image, patch_count, _BLOCKS)[1]).half()


def extract_crop_embedding(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return the embedding of the xyxy `box`, resized to a fixed shape so that scale has no effect."""
    margins = (box[2:] - box[:2]) * _CROP_MARGIN_FRACTIONS
    crop = image[get_box_window(box + np.concatenate([-margins, margins]), image.shape)]
    columns, rows = _CROP_PATCH_GRID
    class_token, patch_tokens = extract_features(
        resize_image(crop, columns * PATCH_PX, rows * PATCH_PX), columns * rows
    )
    return pool_features(class_token, patch_tokens[1:-1])


class Teacher(nn.Module):
    """A segmentation head and a linear ship classifier. Its attribute names are stored weight keys."""

    def __init__(self, types: list[str]) -> None:
        super().__init__()
        self.types = types
        features = len(_BLOCKS) * FEATURE_DIM
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))
        self.register_buffer("mean_portrait", torch.zeros(2 * FEATURE_DIM))
        self.register_buffer("type_weights", torch.zeros(2 * FEATURE_DIM, len(types)))
        self.entry = nn.Sequential(nn.Dropout2d(0.4), nn.Conv2d(features, _HEAD_WIDTH, 1), nn.GELU())
        self.context = nn.ModuleList(_build_context_block() for _ in range(2))
        self.exit = nn.Conv2d(_HEAD_WIDTH, len(TEACHER_CLASSES) * 4, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Map (N, rows, columns, features) to the logits of TEACHER_CLASSES in each cell."""
        maps = self.entry(features.float().sub_(self.mean).div_(self.deviation).permute(0, 3, 1, 2))
        for block in self.context:
            maps = maps + block(maps)
        return upsample_bilinear(functional.pixel_shuffle(self.exit(maps), 2), CELLS_PER_PATCH // 2)

    @torch.no_grad()
    def predict_semantic_probabilities(self, image: np.ndarray, patch_count: int) -> np.ndarray:
        """Return the (H, W, 4) probabilities of TEACHER_CLASSES for `image`."""
        probabilities = self(extract_patch_features(image, patch_count)[None])[0].softmax(0).permute(1, 2, 0)
        return cv2.resize(probabilities.numpy(), image.shape[1::-1])

    def predict_class_probabilities(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        """Return the probability of each of `types` for the ship in the xyxy `box`."""
        embedding = normalize_vectors(extract_crop_embedding(image, box) - self.mean_portrait.numpy())
        return softmax(_CLASS_LOGIT_SCALE * (torch.from_numpy(embedding) @ self.type_weights).numpy())


def _build_context_block() -> nn.Module:
    width = _HEAD_WIDTH
    spatial = nn.Conv2d(width, width, 3, padding=1, groups=width // 8, padding_mode="replicate")
    return nn.Sequential(spatial, nn.GELU(), nn.Conv2d(width, width, 1))
