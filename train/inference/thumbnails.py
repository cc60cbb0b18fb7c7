"""32-byte thumbnails, which identify a prediction's image even after it is re-encoded."""

import numpy as np

from synthgen.media.image_ops import resize_image

_SIZE_WH = (8, 4)
_MAX_INTENSITY_DIFFERENCE = 8


def compute_thumbnail(image: np.ndarray) -> bytes:
    """Return the green channel of an (H, W, 3) uint8 image, resized to 8x4 pixels."""
    return resize_image(np.ascontiguousarray(image[..., 1]), *_SIZE_WH).tobytes()


def matches_thumbnail(image: np.ndarray, thumbnail_hex: object) -> bool:
    """Return whether a thumbnail in hexadecimal matches `image`. An invalid value matches no image."""
    try:
        pairs = zip(bytes.fromhex(str(thumbnail_hex)), compute_thumbnail(image), strict=True)
        return all(abs(stored - computed) <= _MAX_INTENSITY_DIFFERENCE for stored, computed in pairs)
    except ValueError:
        return False
