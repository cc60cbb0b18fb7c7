"""Finding a model's images, including moved ones, and reading them at a limited size."""

import os
import re
import unicodedata
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import bpy
import numpy as np

from blender_scenes.color import decode_srgb

MAX_TEXTURE_PX = 1024

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tga", ".bmp", ".tif", ".tiff", ".webp", ".dds", ".exr"}
_TEXTURE_DIRECTORY_NAME = re.compile(r"tex|ima?ge?s?$|maps?$|materials?$", re.IGNORECASE)
_SRGB_TO_LINEAR_TABLE = decode_srgb(np.arange(256) / 255)


class TextureLoader:
    """Loads and caches the images of one model file, and records those that are moved or missing."""

    def __init__(self, model_path: Path) -> None:
        self._model_directory = model_path.parent
        self._pixel_cache: dict[Any, np.ndarray | None] = {}
        self._moved_names: set[str] = set()
        self._missing_names: set[str] = set()

    def format_notes(self) -> list[str]:
        """Return one note that lists the moved images, and one that lists the missing ones, if any."""
        groups = {"found moved textures": self._moved_names, "textures missing": self._missing_names}
        return [f"{label}: {', '.join(sorted(names))}" for label, names in groups.items() if names]

    def get_pixels(self, image: Any) -> np.ndarray | None:
        """Return a Blender image as (H, W, 4) linear RGBA, top row first, or None if it is missing."""
        if image not in self._pixel_cache:
            self._pixel_cache[image] = self._read_pixels(image)
        return self._pixel_cache[image]

    def find_image(self, reference: str) -> Path | None:
        """Return the referenced file, or else the nearest one with its stem, in any case or image format."""
        exact_path = self._model_directory / reference.replace("\\", "/")
        if os.path.isfile(exact_path):  # noqa: PTH113 - Path.is_file raises on an inaccessible path
            return exact_path
        requested_path = PureWindowsPath(reference)
        requested_stem = _normalize_stem(requested_path.stem)
        matches = [file for file in self._candidate_paths if _normalize_stem(file.stem) == requested_stem]
        if not matches:
            self._missing_names.add(requested_path.name)
            return None
        self._moved_names.add(requested_path.name)
        return min(matches, key=lambda file: file.suffix.lower() != requested_path.suffix.lower())

    @cached_property
    def _candidate_paths(self) -> list[Path]:
        """Images under the model's directory, then in nearby texture directories, then in its parent."""
        # Other sibling directories are not searched, because they hold the textures of other models.
        files = _list_nested_paths(self._model_directory)
        for parent in self._model_directory.parents[:2]:
            for entry in sorted(parent.glob("*")):
                if _TEXTURE_DIRECTORY_NAME.match(entry.name):
                    files += _list_nested_paths(entry)
        files += sorted(self._model_directory.parent.glob("*"))
        return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES and file.is_file()]

    def _read_pixels(self, image: Any) -> np.ndarray | None:
        if not all(image.size):
            reference = bpy.path.abspath(image.filepath, library=image.library) or image.name
            path = self.find_image(reference.replace("<UDIM>", "1001"))
            if path is None:
                return None
            image = bpy.data.images.load(str(path))
            if not all(image.size):
                self._missing_names.add(path.name)
                return None
        if max(image.size) > MAX_TEXTURE_PX:
            image.scale(*(max(1, side * MAX_TEXTURE_PX // max(image.size)) for side in image.size))
        width, height = image.size
        values = np.empty(width * height * image.channels, np.float32)
        image.pixels.foreach_get(values)
        pixels = np.ones((height, width, 4), np.float32)
        pixels[..., : max(image.channels, 3)] = values.reshape(height, width, -1)[::-1]
        if not image.is_float and image.colorspace_settings.name == "sRGB":
            pixels[..., :3] = _SRGB_TO_LINEAR_TABLE[(pixels[..., :3] * 255 + 0.5).astype(np.uint8)]
        if image.alpha_mode == "NONE":
            pixels[..., 3] = 1
        return pixels


def _list_nested_paths(directory: Path) -> list[Path]:
    """List the entries up to three levels below `directory`, shallowest first."""
    return [path for pattern in ("*", "*/*", "*/*/*") for path in sorted(directory.glob(pattern))]


def _normalize_stem(stem: str) -> str:
    return re.sub(r"[ _]|%20", "", unicodedata.normalize("NFC", stem).casefold())
