"""Corrupt input that passes a dataset's validation."""


def corrupt_pixel_data(png_path):
    """Overwrite compressed pixels. The header and the end marker stay valid, so only decoding fails."""
    content = png_path.read_bytes()
    start = content.index(b"IDAT") + len(b"IDAT")
    png_path.write_bytes(content[:start] + b"\xff" * 64 + content[start + 64 :])
