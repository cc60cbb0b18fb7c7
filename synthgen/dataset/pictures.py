"""Encoding and decoding a dataset's images and semantic masks, and the color of each class."""

import colorsys
import io

import numpy as np
from PIL import Image

from blender_scenes.errors import UserError
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.media.images import open_image

_BACKGROUND_COLORS = [(150, 200, 240), (20, 70, 130), (110, 130, 70)]
_GOLDEN_RATIO_STEP = 0.618  # Separates the hues of any number of categories.
# Hues run from violet through red to green, since a blue mask has no contrast with the sea.
_HUE_SPAN = 0.68
_VIOLET_TO_RED_HUE = 0.22


def _compute_category_color(category_index: int) -> tuple[int, ...]:
    span_fraction = (_VIOLET_TO_RED_HUE / _HUE_SPAN + category_index * _GOLDEN_RATIO_STEP) % 1
    hue = (span_fraction * _HUE_SPAN - _VIOLET_TO_RED_HUE) % 1
    saturation = 0.5 if category_index // 5 % 2 else 0.95
    return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, saturation, 1))


_CATEGORY_COLORS = [_compute_category_color(index) for index in range(IGNORE_INDEX - len(_BACKGROUND_COLORS))]
IGNORE_COLOR = (255, 255, 255)
PALETTE = np.array([*_BACKGROUND_COLORS, *_CATEGORY_COLORS, IGNORE_COLOR], np.uint8)
"""(256, 3): the RGB color of each semantic class id."""

SUFFIX_BY_IMAGE_FORMAT = {"jpeg": ".jpg", "png": ".png"}


def get_category_color(category_index: int) -> tuple[int, ...]:
    """Return the RGB color of the ship category at `category_index`, counted from 0."""
    return _CATEGORY_COLORS[category_index % len(_CATEGORY_COLORS)]


def encode_image(pixels: np.ndarray, image_format: str = "jpeg", jpeg_quality: int = 95) -> bytes:
    """Encode (H, W, 3) uint8 RGB `pixels` as a "jpeg" or "png" file."""
    # Chroma subsampling is off, since a distant ship is only a few pixels wide.
    return _save_to_bytes(Image.fromarray(pixels), image_format, quality=jpeg_quality, subsampling=0)


def encode_semantic(class_ids: np.ndarray) -> bytes:
    """Encode (H, W) uint8 `class_ids` as a PNG with PALETTE."""
    image = Image.fromarray(class_ids)
    image.putpalette(PALETTE.tobytes())
    return _save_to_bytes(image, "png")


def decode_semantic(content: bytes, name: str) -> np.ndarray:
    """Decode a semantic mask as (H, W) uint8 class ids. `name` identifies the file in errors."""
    with open_image(content, name) as image:
        validate_semantic_mode(image, name)
        return np.array(image)


def validate_semantic_mode(image: Image.Image, name: str) -> None:
    """Raise UserError about `name` unless `image` is a palette or 8-bit grayscale image."""
    if image.mode not in ("P", "L"):
        raise UserError(f"{name} contains colors, not class ids. Restore the original file.")


def _save_to_bytes(image: Image.Image, image_format: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, image_format, compress_level=2, **options)
    return file.getvalue()
