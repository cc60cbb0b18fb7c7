"""Removing EXIF, XMP, IPTC, comments, thumbnails and trailing data from image files."""

import io
import re
import struct
from collections.abc import Iterator
from typing import Any

from PIL import ImageOps

from synthgen.media.images import get_exif_orientation, open_image

_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
# Byte stuffing (FF 00), restart markers and fill bytes belong to the entropy-coded data.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_START_OF_SCAN = 0xDA
_APP0 = 0xE0
_APP1 = 0xE1
_APP2 = 0xE2
_APP14 = 0xEE
_START_OF_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
_JPEG_PIXEL_MARKERS = frozenset([*range(0xC0, 0xD0), *range(0xD9, 0xE0)])  # Frames, tables, scans and EOI.
_COLOR_HEADER_BYTES = 12  # Of a JFIF segment before its thumbnail, and of an Adobe segment.
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP")
_FULL_QUALITY_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 100, "subsampling": "4:4:4"},
    "AVIF": {"quality": 100, "subsampling": "4:4:4"},
    "WEBP": {"lossless": True, "exact": True},
    "TIFF": {"compression": "tiff_lzw"},
}


def strip_metadata(content: bytes) -> bytes:
    """Return a JPEG or PNG file with only its pixels and color space. Other formats are returned as given.

    This also removes the EXIF orientation, so use `remove_metadata` for an output file. Stored provenance
    digests are computed from the result, so it must not change between releases.
    """
    if content.startswith(_JPEG_START):
        segments = (_strip_jpeg_segment(segment) for segment in _iterate_jpeg_segments(content))
        return b"".join([_JPEG_START, *segments])
    if content.startswith(_PNG_SIGNATURE):
        return _strip_png_metadata(content)
    return content


def remove_metadata(content: bytes, name: object, *, apply_orientation: bool = True) -> bytes:
    """Return a file of the same format that has no metadata and decodes to the same upright image.

    An upright JPEG or PNG keeps its compressed data. Any other file is encoded again without loss, except a
    rotated JPEG or an AVIF, which is encoded at quality 100.

    Args:
        content: The image file.
        name: Identifies the file in errors.
        apply_orientation: False for a semantic mask, whose EXIF orientation no reader applies.
    """
    stripped = strip_metadata(content)
    is_strippable = content.startswith((_JPEG_START, _PNG_SIGNATURE))
    if is_strippable and (stripped == content or not apply_orientation):
        return stripped
    with open_image(content, name) as image:
        if is_strippable and get_exif_orientation(image) == 1:
            return stripped
        image_format = "JPEG" if image.format == "MPO" else image.format or ""
        if apply_orientation:
            ImageOps.exif_transpose(image, in_place=True)
        pixels = image.copy()  # Unlike `image`, it has no TIFF tags.
        color_info = {key: image.info[key] for key in ("icc_profile", "transparency") if key in image.info}
        pixels.info = dict(color_info.items())
        file = io.BytesIO()
        pixels.save(file, image_format, **color_info, **_FULL_QUALITY_OPTIONS.get(image_format, {}))
    return strip_metadata(file.getvalue())


def parse_image_size(header: bytes) -> tuple[int, int] | None:
    """Return the width and height in the first bytes of a PNG, or of a JPEG without EXIF or XMP; else None.

    This takes a tenth of the time of opening the file with Pillow.
    """
    if header.startswith(_PNG_SIGNATURE) and len(header) >= 24:
        return struct.unpack_from(">II", header, 16)
    if header.startswith(_JPEG_START):
        for segment in _iterate_jpeg_segments(header):
            if segment[1] == _APP1:
                break
            if segment[1] in _START_OF_FRAME_MARKERS and len(segment) >= 9:
                height, width = struct.unpack_from(">HH", segment, 5)
                return width, height
    return None


def _iterate_jpeg_segments(content: bytes) -> Iterator[bytes]:
    """Yield each marker segment of the first image. A scan's segment includes its entropy-coded data."""
    marker = _JPEG_MARKER.search(content)
    while marker and marker[0] != _JPEG_END:
        start = marker.start()
        end = start + 2 + max(int.from_bytes(content[start + 2 : start + 4]), 2)
        marker = _JPEG_MARKER.search(content, end)
        if content[start + 1] == _START_OF_SCAN:
            end = marker.start() if marker else len(content)
        yield content[start:end]
    if marker:
        yield _JPEG_END  # Phones append previews and video clips after it.


def _strip_jpeg_segment(segment: bytes) -> bytes:
    marker = segment[1]
    if marker in _JPEG_PIXEL_MARKERS or (marker == _APP2 and segment.startswith(b"ICC_PROFILE\0", 4)):
        return segment
    header = segment[4 : 4 + _COLOR_HEADER_BYTES]
    if len(header) < _COLOR_HEADER_BYTES:
        return b""
    # These two tell a decoder whether the components are RGB or YCbCr.
    if marker == _APP0 and header.startswith(b"JFIF\0"):
        return b"\xff\xe0\x00\x10" + header + b"\0\0"  # A thumbnail of 0 x 0 pixels.
    if marker == _APP14 and header.startswith(b"Adobe"):
        return b"\xff\xee\x00\x0e" + header
    return b""


def _strip_png_metadata(content: bytes) -> bytes:
    parts = [_PNG_SIGNATURE]
    offset = len(_PNG_SIGNATURE)
    chunk_type = b""
    while offset < len(content) and chunk_type != b"IEND":
        end = offset + 12 + int.from_bytes(content[offset : offset + 4])  # Length, type, data and CRC.
        chunk_type = content[offset + 4 : offset + 8]
        if chunk_type in _PNG_PIXEL_CHUNKS:
            parts.append(content[offset:end])
        offset = end
    return b"".join(parts)
