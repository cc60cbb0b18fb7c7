"""A process-wide setting that keeps torch out of the memory of `adapt augment`.

albumentations imports torch for two tensor conversions, which a pipeline that writes images cannot use.
"""

import sys

_TORCH_TRANSFORMS_MODULE = "albumentations.pytorch"


def exclude_torch_transforms() -> None:
    """Make a later import of albumentations omit its torch transforms, for the rest of this process.

    Call this only in an entry point or a worker process, since a user's own code may need those transforms.
    """
    sys.modules.setdefault(_TORCH_TRANSFORMS_MODULE, None)  # type: ignore[arg-type]


def has_torch_transforms() -> bool:
    """Return whether this process has imported albumentations' torch transforms."""
    return sys.modules.get(_TORCH_TRANSFORMS_MODULE) is not None
