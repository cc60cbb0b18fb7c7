"""Decoding image files as upright (H, W, 3) uint8 RGB arrays."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from blender_scenes.errors import UserError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif"})
MAX_PIXEL_COUNT = 80_000_000
_IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "GIF")
# Thermal and machine vision cameras store 8 or 12 bits in a 16-bit file.
_FULL_SCALE_VALUES = (255, 4095, 65535)
_END_MARKERS = {".jpg": b"\xff\xd9", ".jpeg": b"\xff\xd9", ".png": b"IEND\xaeB`\x82"}


@dataclass(frozen=True)
class FootageFrame:
    """A still image, or one frame of a video.

    Attributes:
        name: The file's relative path in the searched directory, plus "#INDEX" for a video frame.
        pixels: (H, W, 3) uint8 RGB.
        file: The image or video file.
        index: The index among all of the video's frames, from 0. None for a still image.
        time_s: The time since the video's first frame. None for a still image.
    """

    name: str
    pixels: np.ndarray
    file: Path
    index: int | None = None
    time_s: float | None = None

    @property
    def source_metadata(self) -> dict[str, Any]:
        """The `source_file` and `video` entries of `Frame.details`, which identify frames of one video."""
        if self.index is None:
            return {"source_file": self.name}
        name = self.name.removesuffix(f"#{self.index}")
        return {"source_file": name, "video": {"name": name, "frame": self.index, "time_s": self.time_s}}

    def add_frame_number(self, stem: str) -> str:
        """Return `stem` followed by the index of a video frame, or unchanged for a still image."""
        return stem if self.index is None else f"{stem}-{self.index:06}"


def is_image(path: Path) -> bool:
    """Return whether `path` has the suffix of a supported image format."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_image(path: Path) -> np.ndarray:
    """Read an image file as an upright (H, W, 3) uint8 RGB array. Raises UserError if it is corrupt."""
    return decode_image(path, path)


def get_exif_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, from 1 to 8. Invalid values, which some cameras write, count as 1."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(2, 9) else 1


def get_upright_size(image: Image.Image) -> tuple[int, int]:
    """Return the width and height that `decode_image` gives, from the header alone."""
    # The PNG override of getexif decodes the pixels, and a TIFF's size is upright already.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    is_transposed = orientation in (5, 6, 7, 8) and image.format != "TIFF"
    return (image.height, image.width) if is_transposed else image.size


def decode_image(content: bytes | Path, name: object) -> np.ndarray:
    """Decode an image as (H, W, 3) uint8 RGB, applying its EXIF orientation and dropping its alpha channel.

    `name` identifies the file in errors.
    """
    with open_image(content, name) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if not image.mode.startswith(("I", "F")):
            return np.array(image if image.mode == "RGB" else image.convert("RGBA").convert("RGB"))
        values = np.asarray(image, np.float32)
        scales = (1, *_FULL_SCALE_VALUES) if image.mode == "F" else _FULL_SCALE_VALUES
    full_scale = next((scale for scale in scales if values.max() <= scale), values.max())
    gray = np.rint(values.clip(0) * (255 / full_scale)).astype(np.uint8)
    return np.dstack([gray] * 3)


def verify_decodable(image: Image.Image) -> None:
    """Decode an open image to detect corruption. For speed, a JPEG is decoded in grayscale at 1/8 scale."""
    image.draft("L", (1, 1))
    image.load()


def has_end_marker(content: bytes, name: str) -> bool:
    """Return False if `name` has a JPEG or PNG suffix, and `content` lacks that format's end marker."""
    return content.endswith(_END_MARKERS.get(name[name.rfind(".") :].lower(), b""))


def validate_not_truncated(content: bytes, name: str) -> None:
    """Raise UserError for a truncated JPEG or PNG. Only a file without its end marker is decoded."""
    if not has_end_marker(content, name):
        with open_image(content, name) as image:
            verify_decodable(image)


@contextmanager
def open_image(content: bytes | Path, name: object) -> Iterator[Image.Image]:
    """Yield an undecoded Pillow image. A decoding error in the block becomes a UserError about `name`."""
    try:
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        with Image.open(file, formats=_IMAGE_FORMATS) as image:
            if image.width * image.height > MAX_PIXEL_COUNT:
                raise create_too_large_error(name)
            yield image
    except Image.DecompressionBombError:
        raise create_too_large_error(name) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        cause = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise UserError(f"{name} cannot be read ({cause}). Replace it or remove it.") from None


def create_too_large_error(name: object) -> UserError:
    """Return the error for an image or video `name` that exceeds MAX_PIXEL_COUNT."""
    return UserError(
        f"{name} has more than {MAX_PIXEL_COUNT:,} pixels. Downscale it, or split it into tiles."
    )
