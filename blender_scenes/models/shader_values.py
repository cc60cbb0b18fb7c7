"""Arithmetic on shader values, in the form that a Mesh can store: per-corner values times one texture."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class ShaderValue:
    """A scalar (one channel), or a color or vector (three channels), that can vary over a surface."""

    corner_values: np.ndarray  # (N, channels), or (1, channels) if constant
    texels: np.ndarray | None = None  # (H, W, channels)
    uvs: np.ndarray | None = None  # (N, 2); set together with `texels`

    @classmethod
    def from_constant(cls, value: ArrayLike) -> "ShaderValue":
        """Create a uniform value from a scalar, a vector or a color. An alpha channel is discarded."""
        return cls(np.array(value, np.float32).reshape(1, -1)[:, :3])

    @property
    def is_uniform(self) -> bool:
        """Whether the value is the same on the whole surface."""
        return self.texels is None and not np.ptp(self.corner_values, axis=0).any()

    def average_texture(self) -> "ShaderValue":
        """Return the value with its texture replaced by the texture's mean."""
        if self.texels is None:
            return self
        return ShaderValue(self.corner_values * self.texels.mean(axis=(0, 1)))


def multiply_values(first: ShaderValue, second: ShaderValue) -> ShaderValue:
    """Return the product. If both have textures on different UV maps, that of `second` is averaged."""
    if first.texels is None:
        return ShaderValue(first.corner_values * second.corner_values, second.texels, second.uvs)
    if second.texels is None or not _has_same_uvs(first, second):
        corner_values = first.corner_values * second.average_texture().corner_values
        return ShaderValue(corner_values, first.texels, first.uvs)
    texels = np.multiply(*_resize_to_common_size([first.texels, second.texels]))
    return ShaderValue(first.corner_values * second.corner_values, texels, first.uvs)


def apply_operation(operation: Callable[..., np.ndarray], *operands: ShaderValue) -> ShaderValue:
    """Apply a function of (..., channels) arrays to the operands.

    If any operand has a texture, the result is a texture on the first such operand's UV map. Per-corner
    values and textures on other UV maps are then averaged.
    """
    reference = next((operand for operand in operands if operand.texels is not None), None)
    if reference is None:
        return ShaderValue(operation(*(operand.corner_values for operand in operands)))
    images = [
        operand.texels * operand.corner_values.mean(axis=0)
        if operand.texels is not None and _has_same_uvs(reference, operand)
        else operand.average_texture().corner_values.mean(axis=0)[None, None]
        for operand in operands
    ]
    return ShaderValue(np.ones((1, 1), np.float32), operation(*_resize_to_common_size(images)), reference.uvs)


def _has_same_uvs(first: ShaderValue, second: ShaderValue) -> bool:
    return first.uvs is not None and second.uvs is not None and np.array_equal(first.uvs, second.uvs)


def _resize_to_common_size(images: list[np.ndarray]) -> list[np.ndarray]:
    """Upsample the images to the largest size by nearest neighbor. 1x1 images are left to broadcast."""
    height, width = np.max([image.shape[:2] for image in images], axis=0)

    def resize_image(image: np.ndarray) -> np.ndarray:
        if image.shape[:2] in ((1, 1), (height, width)):
            return image
        rows = np.arange(height) * image.shape[0] // height
        columns = np.arange(width) * image.shape[1] // width
        return image[rows][:, columns]

    return [resize_image(image) for image in images]
