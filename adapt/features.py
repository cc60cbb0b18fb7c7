"""Feature extraction with a pretrained DINOv2 vision transformer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from adapt.pretrained import has_fast_bfloat16, load_pretrained_network
from blender_scenes.mesh import normalize_vectors
from synthgen.media.image_ops import resize_image
from synthgen.utils.parallel import THREAD_COUNT, map_in_threads

DINOV2_MODEL_NAME = "vit_small_patch14_dinov2.lvd142m"
PATCH_PX = 14
FEATURE_DIM = 384


def extract_features(
    image: np.ndarray, patch_count: int, block_indices: Sequence[int] = (-1,)
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (D,) class token and the (rows, columns, D) patch features of an image.

    Args:
        image: (H, W, 3) uint8 RGB.
        patch_count: The image is resized to about this many patches, keeping its aspect ratio.
        block_indices: Which of the twelve transformer blocks to concatenate. Each adds FEATURE_DIM to D.
    """
    import torch

    height, width = image.shape[:2]
    row_count = max(round((patch_count * height / width) ** 0.5), 1)
    column_count = max(round(patch_count / row_count), 1)
    pixels = resize_image(image, column_count * PATCH_PX, row_count * PATCH_PX).astype(np.float32) / 255
    model = _load_model()
    pixels = (pixels - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    autocast = torch.autocast(model.cls_token.device.type, torch.bfloat16, enabled=has_fast_bfloat16())
    with torch.inference_mode(), autocast:
        batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].to(model.cls_token)
        block_outputs = model.forward_intermediates(
            batch,
            block_indices,
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        patch_tokens, prefix_tokens = (
            torch.cat(tokens, 2)[0].float().cpu().numpy() for tokens in zip(*block_outputs, strict=True)
        )
    return prefix_tokens[0], patch_tokens.reshape(row_count, column_count, -1)


def pool_features(class_token: np.ndarray, patch_features: np.ndarray) -> np.ndarray:
    """Return a (2 * D,) image embedding: the class token and the mean patch feature, each L2-normalized."""
    mean_patch_feature = patch_features.mean(axis=(0, 1))
    return np.concatenate([normalize_vectors(class_token), normalize_vectors(mean_patch_feature)])


def map_feature_extraction[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Map `function`, which calls `extract_features`, over `items` in threads, keeping their order.

    One image per core is faster than all cores on one image, so torch's thread count is divided among the
    threads until the iteration ends.
    """
    import torch

    _load_model()
    torch_thread_count = torch.get_num_threads()
    torch.set_num_threads(max(torch_thread_count // THREAD_COUNT, 1))
    try:
        yield from map_in_threads(function, items, batch_size=1)
    finally:
        torch.set_num_threads(torch_thread_count)


@cache
def _load_model() -> Any:
    import torch

    model = load_pretrained_network(DINOV2_MODEL_NAME, dynamic_img_size=True)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear) and has_fast_bfloat16():
            layer.bfloat16()  # Otherwise autocast converts the weights again for each image.
    return model.eval().to("cuda" if torch.cuda.is_available() else "cpu")
