"""Decoding, encoding, transforming and drawing on images and video."""
