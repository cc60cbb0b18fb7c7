"""A perceptual hash for seascapes that is robust to resizing, re-encoding and color changes."""

import hashlib
import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageOps

from synthgen.media.images import open_image

_THUMBNAIL_PX = 64
_HASH_BITS = 256


def compute_perceptual_hash(content: bytes | Path, name: object) -> int:
    """Return the SimHash of an image file's local contrast. `name` identifies the file in errors."""
    with open_image(content, name) as image:
        image.draft("L", (2 * _THUMBNAIL_PX,) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        gray = np.asarray(image.convert("F"))
    thumbnail = cv2.resize(gray, (_THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA)
    contrast = thumbnail - cv2.GaussianBlur(thumbnail, (0, 0), 2)
    contrast -= contrast.mean(axis=1, keepdims=True)  # Any two seascapes share a horizon.
    return int.from_bytes(np.packbits(np.einsum("ij,j", _get_projections(), contrast.ravel()) > 0).tobytes())


def estimate_correlation(first_hash: int, second_hash: int) -> float:
    """Return the approximate correlation of two images' local contrast, from -1 to 1.

    An image without contrast has the hash 0, and correlates with nothing.
    """
    if not (first_hash and second_hash):
        return 0.0
    return math.cos(math.pi * (first_hash ^ second_hash).bit_count() / _HASH_BITS)


@cache
def _get_projections() -> np.ndarray:
    """Return the (bits, pixels) projection matrix of +1 and -1."""
    # Hashes are stored, so the matrix must not depend on NumPy's random generators.
    stream = hashlib.shake_256(b"perceptual hash").digest(_HASH_BITS * _THUMBNAIL_PX**2 // 8)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(_HASH_BITS, -1)
    return bits.astype(np.float32) * 2 - 1
