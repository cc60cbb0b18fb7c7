"""Loading of timm's pretrained networks. Hugging Face is contacted only for weights that are not cached."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from blender_scenes.errors import UserError


def has_fast_bfloat16() -> bool:
    """Return whether the device has native bfloat16 instructions. Emulation is far slower than float32."""
    import torch

    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def load_pretrained_network(name: str, advice: str = "", **options: Any) -> Any:
    """Return a timm model with pretrained weights, from the local cache if they are there.

    Args:
        name: timm's name for the model.
        advice: Appended to the error message if the weights are unavailable.
        options: Passed to `timm.create_model`.
    """
    import timm
    from huggingface_hub import try_to_load_from_cache

    try:
        # timm warns when a classifier's weights go unused.
        with _suppress_log_warnings("huggingface_hub"), _suppress_log_warnings("timm"):
            cached_path = try_to_load_from_cache(timm.get_pretrained_cfg(name).hf_hub_id, "model.safetensors")
            overlay = {"file": cached_path, "custom_load": False} if isinstance(cached_path, str) else None
            return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library it is built on.
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"Could not get the pretrained weights timm/{name} from Hugging Face: {cause} Run once with a "
            f"connection, or copy ~/.cache/huggingface from a machine that has them. {advice}".strip()
        ) from error


@contextmanager
def _suppress_log_warnings(logger_name: str) -> Iterator[None]:
    """Set a library's logger to the ERROR level, and restore its level afterwards."""
    logger = logging.getLogger(logger_name)
    original_level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(original_level)
