"""Process-wide settings for the commands that train and for their worker processes."""

import logging

from train.memory import retain_freed_memory

# Lightning resets its top-level loggers to INFO when it is imported, but not these, which print its banners.
_LIGHTNING_BANNER_LOGGERS = ("lightning.fabric.utilities.rank_zero", "lightning.pytorch.utilities.rank_zero")


def configure_training_process() -> None:
    """Tune the memory allocator and silence Lightning's banners. Library functions must not call this."""
    retain_freed_memory()
    for name in _LIGHTNING_BANNER_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)
