"""Conversion of CSS color strings to linear RGB."""

from functools import cache

import numpy as np
from PIL import ImageColor

from blender_scenes.color import decode_srgb


@cache
def parse_color(srgb: str) -> np.ndarray:
    """Convert an sRGB string such as "#1c3f7a" to a read-only (3,) linear RGB array."""
    linear = decode_srgb(np.array(ImageColor.getrgb(srgb)) / 255)
    linear.flags.writeable = False
    return linear
