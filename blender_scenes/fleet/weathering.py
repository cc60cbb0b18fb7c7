"""Rust, scuffs, repainted patches and waterline scum for the hull texture, and stains for other parts."""

from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from blender_scenes.fleet.ship_random import ShipRandom
from blender_scenes.mesh import Mesh

_MASK_SIZE_WH = (2048, 96)  # Each ship uses a random horizontal crop of the cached masks.


def apply_fading(image: Image.Image, rng: ShipRandom, wear: float) -> None:
    """Blend darker and paler patches into `image` in place, as on plates painted at different times."""
    _blend_overlay(image, rng, _render_patch_mask(), "#2a2622", 0.04 + 0.3 * wear, (0, image.height))
    _blend_overlay(image, rng, _render_patch_mask(), "#aaa8a2", 0.16 * wear, (0, image.height))


def apply_weathering(
    image: Image.Image, rng: ShipRandom, wear: float, deck_row: int, boot_row: int, waterline_row: int
) -> None:
    """Blend scuffs, rust streaks and scum into `image` in place.

    Args:
        image: One side of the hull.
        rng: The ship's random number generator.
        wear: Strength, from 0 to 1.
        deck_row: Pixel row of the deck edge, counted from the top.
        boot_row: Pixel row of the top of the bottom paint.
        waterline_row: Pixel row of the waterline.
    """
    scuff_color = rng.choice(("#8d857c", "#6f4630", "#302c2a"))
    _blend_overlay(
        image, rng, _render_scuff_mask(), scuff_color, wear, ((deck_row + boot_row) // 2, waterline_row)
    )
    _blend_overlay(
        image, rng, _render_streak_mask(), "#7d4522", 1.15 * wear, (deck_row, (boot_row + waterline_row) // 2)
    )
    _blend_overlay(
        image,
        rng,
        _render_scum_mask(),
        "#2f3122",
        0.35 + 0.6 * wear,
        (waterline_row - (waterline_row - deck_row) // 7, image.height),
    )


def stain_mesh(mesh: Mesh, wear: float) -> Mesh:
    """Darken each vertex toward brown by a pseudo-random amount, so that no surface has a uniform color."""
    # The stain is a hash of the position, so that coincident vertices get the same value.
    dirt = np.sin(mesh.vertices @ np.array([[12.9], [7.3], [5.1]], np.float32)) ** 4
    factors = 1 - dirt * np.multiply(wear, (0.3, 0.37, 0.45), dtype=np.float32)
    return replace(mesh, colours=mesh.colours * factors.take(mesh.triangles, axis=0))


def _blend_overlay(
    image: Image.Image,
    rng: ShipRandom,
    source_mask: Image.Image,
    color: str,
    strength: float,
    row_range: tuple[int, int],
) -> None:
    crop_width = rng.randint(600, 1200)
    crop_left = rng.randrange(source_mask.width - crop_width)
    size_wh = (image.width, max(row_range[1] - row_range[0], 2))
    mask = source_mask.resize(
        size_wh, Image.Resampling.NEAREST, (crop_left, 0, crop_left + crop_width, source_mask.height)
    )
    image.paste(
        color, (0, row_range[0]), mask.point((np.arange(256) * min(strength, 1)).astype(int).tolist())
    )


def _generate_noise(
    seed: int, column_count: int, row_count: int, resampling: Image.Resampling = Image.Resampling.BICUBIC
) -> np.ndarray:
    cells = np.random.default_rng(seed).random((row_count, column_count), np.float32)
    return np.asarray(Image.fromarray(cells).resize(_MASK_SIZE_WH, resampling)).clip(0, 1)


def _convert_to_mask(opacity: np.ndarray) -> Image.Image:
    return Image.fromarray((255 * opacity.clip(0, 1)).astype(np.uint8))


def _make_vertical_gradient() -> np.ndarray:
    return np.linspace(0, 1, _MASK_SIZE_WH[1])[:, None]


@cache
def _render_patch_mask() -> Image.Image:
    plates = _generate_noise(0, 70, 6, Image.Resampling.NEAREST)
    seams = abs(np.diff(plates, axis=0, prepend=plates[:1])) > 0
    blotches = 0.5 * _generate_noise(1, 30, 3) ** 2 + 0.3 * _generate_noise(2, 500, 3) * _generate_noise(
        3, 90, 9
    )
    return _convert_to_mask(0.45 * plates**3 + 0.3 * seams + blotches)


@cache
def _render_scuff_mask() -> Image.Image:
    scrapes = (
        _generate_noise(4, 160, 30) * _generate_noise(5, 36, 4) * (0.5 + 0.5 * _generate_noise(6, 700, 50))
    )
    return _convert_to_mask(3.5 * (scrapes - 0.3) * np.sin(np.pi * _make_vertical_gradient()))


@cache
def _render_streak_mask() -> Image.Image:
    streak_lengths = 0.15 + _generate_noise(7, 300, 1)
    streaks = (
        1.8 * _generate_noise(8, 800, 1) ** 5 * (0.15 + _generate_noise(9, 40, 1) ** 2)
        + 0.35 * _generate_noise(10, 120, 2) ** 4
    )
    return _convert_to_mask(
        streaks
        * (1 - _make_vertical_gradient() / streak_lengths).clip(0) ** 0.6
        * (0.6 + 0.5 * _generate_noise(11, 400, 14))
    )


@cache
def _render_scum_mask() -> Image.Image:
    return _convert_to_mask(2.2 * _make_vertical_gradient() - 0.7 * _generate_noise(12, 200, 3))
