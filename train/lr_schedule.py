"""The learning rate schedule of the network and of the teacher."""

import math

_WARMUP_FRACTION = 0.04
_MIN_MULTIPLIER = 0.02


def compute_lr_multiplier(progress: float) -> float:
    """Return the fraction of the peak learning rate at `progress` (0 to 1): linear warmup, cosine decay."""
    warmup = progress / _WARMUP_FRACTION
    decay = (1 + math.cos(math.pi * progress)) / 2
    return max(min(warmup, decay), _MIN_MULTIPLIER)
