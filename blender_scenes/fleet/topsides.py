"""The texture of a hull: boot stripe, bands, ports and lettering."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageOps

from blender_scenes.color import encode_srgb8
from blender_scenes.fleet.hull import Hull
from blender_scenes.fleet.lettering import render_text_mask
from blender_scenes.fleet.livery import GLASS, Livery
from blender_scenes.fleet.ship_random import ShipRandom
from blender_scenes.fleet.weathering import apply_fading, apply_weathering
from blender_scenes.primitives import stack_xyz


class Topsides:
    """A canvas for the paint of a hull.

    Positions are in meters. x is measured from the stern; z is the height amidships, because bands follow the
    sheer. The image holds the transom and then the starboard side. The texture holds the image twice; the
    second copy is for the port side, and has its lettering mirrored.
    """

    def __init__(self, hull: Hull, livery: Livery, rng: ShipRandom) -> None:
        self._hull = hull
        self._livery = livery
        self._rng = rng
        self._size_wh = (1024, 128) if hull.length_m > 40 else (512, 96)
        self._transom_px = self._size_wh[0] // 8
        self._top_m = float((hull.rail[:, 2] - hull.compute_sheer(hull.stations)).max())
        self._bottom_m = -0.06 * self._top_m
        self._image = Image.new("RGB", self._size_wh, _convert_to_pillow_color(livery.hull))
        self._draw = ImageDraw.Draw(self._image)
        self._queued_texts: list[tuple[Image.Image, tuple[int, int], tuple[int, ...]]] = []
        self.draw_band(self._bottom_m, hull.boot_m, livery.bottom)

    def draw_band(self, low_m: float, high_m: float, color: np.ndarray) -> None:
        """Draw a stripe around the whole hull, between two heights."""
        self._draw.rectangle(
            (0, self._compute_row(high_m), self._size_wh[0], self._compute_row(low_m)),
            _convert_to_pillow_color(color),
        )

    def draw_polygon(self, x_m: ArrayLike, z_m: ArrayLike, color: np.ndarray) -> None:
        """Draw a filled polygon on both sides."""
        corners = [
            (self._compute_column(x), self._compute_row(z)) for x, z, _ in stack_xyz(x_m, z_m, 0).tolist()
        ]
        self._draw.polygon(corners, _convert_to_pillow_color(color))

    def draw_ports(
        self, x_m: ArrayLike, z_m: float, size_m: tuple[float, float], color: np.ndarray = GLASS
    ) -> None:
        """Draw a row of windows or openings of `size_m` (width, height), centered on each of `x_m`."""
        top = self._compute_row(z_m + size_m[1] / 2)
        bottom = self._compute_row(z_m - size_m[1] / 2)
        width_px = max(self._compute_column(size_m[0]) - self._compute_column(0), 1)
        fill_color = _convert_to_pillow_color(color)
        for x in np.ravel(x_m).tolist():
            left = self._compute_column(x - size_m[0] / 2)
            self._draw.rectangle((left, top, left + width_px - 1, max(top, bottom - 1)), fill_color)

    def write(
        self, text: str, x_m: float, z_m: float, size_m: tuple[float, float], color: np.ndarray
    ) -> None:
        """Write `text` on both sides, centered on (`x_m`, `z_m`), scaled to fit `size_m` (width, height)."""
        px_per_m = (self._size_wh[0] - self._transom_px) / self._hull.length_m
        self._queue_text(text, self._compute_column(x_m), px_per_m, z_m, size_m, color)

    def write_on_transom(self, text: str, z_m: float, height_m: float, color: np.ndarray) -> None:
        """Write `text` across the transom, centered on `z_m` and at most `height_m` high."""
        max_size_m = (0.6 * self._hull.stern.transom * self._hull.beam_m, height_m)
        self._queue_text(
            text, self._transom_px // 2, self._transom_px / self._hull.beam_m, z_m, max_size_m, color
        )

    def render_texture(self) -> np.ndarray:
        """Return the weathered (2H, W, 4) uint8 sRGB texture: starboard above, port below."""
        starboard = self._image.copy()
        apply_fading(starboard, self._rng, self._livery.wear)
        sides = [starboard, starboard.copy()]
        for mask, origin_xy, fill_color in self._queued_texts:
            sides[0].paste(fill_color, origin_xy, mask)
            sides[1].paste(fill_color, origin_xy, ImageOps.mirror(mask))
        rows = [self._compute_row(z_m) for z_m in (self._hull.freeboard_m, self._hull.boot_m, 0)]
        for side_image in sides:
            apply_weathering(side_image, self._rng, self._livery.wear, *rows)
        return np.vstack([np.asarray(side_image.convert("RGBA")) for side_image in sides])

    def compute_side_uvs(self, sides: np.ndarray) -> np.ndarray:
        """Return texture coordinates for a (2, rows, columns, 3) grid of points: starboard, then port."""
        start_u = (self._transom_px + 0.5) / self._size_wh[0]
        u = np.interp(sides[..., 0], (0, self._hull.length_m), (start_u, 1 - 0.5 / self._size_wh[0]))
        return np.stack([u, self._compute_texture_v(sides) - np.array([0, 0.5])[:, None, None]], axis=-1)

    def compute_transom_uvs(self, points: np.ndarray) -> np.ndarray:
        """Return (..., 2) texture coordinates for (..., 3) points on the transom."""
        u = (0.5 - 0.98 * points[..., 1] / self._hull.beam_m) * self._transom_px / self._size_wh[0]
        return np.stack([u, self._compute_texture_v(points)], axis=-1)

    def _compute_texture_v(self, points: np.ndarray) -> np.ndarray:
        hull = self._hull
        x = points[..., 0]
        z = points[..., 2]
        # The boot stripe stays level; the sheer is applied in proportion to the height above it.
        sheer_m = hull.compute_sheer(x)
        level_m = z - sheer_m * np.clip((z - hull.boot_m) / (hull.freeboard_m + sheer_m - hull.boot_m), 0, 1)
        margin = 0.25 / self._size_wh[1]
        return np.interp(level_m, (self._bottom_m, self._top_m), (0.5 + margin, 1 - margin))

    def _queue_text(
        self,
        text: str,
        column: int,
        px_per_m: float,
        z_m: float,
        size_m: tuple[float, float],
        color: np.ndarray,
    ) -> None:
        mask = render_text_mask(text)
        aspect_ratio = 1.1 * mask.width / mask.height
        height_m = min(size_m[1], size_m[0] / aspect_ratio)
        top = self._compute_row(z_m + height_m / 2)
        bottom = self._compute_row(z_m - height_m / 2)
        width_px = max(round(height_m * aspect_ratio * px_per_m), 1)
        mask = mask.resize((width_px, max(bottom - top, 1)), Image.Resampling.BILINEAR)
        self._queued_texts.append((mask, (column - width_px // 2, top), _convert_to_pillow_color(color)))

    def _compute_column(self, x_m: float) -> int:
        return round(self._transom_px + x_m / self._hull.length_m * (self._size_wh[0] - self._transom_px))

    def _compute_row(self, z_m: float) -> int:
        return round((self._top_m - z_m) / (self._top_m - self._bottom_m) * self._size_wh[1])


def _convert_to_pillow_color(color: np.ndarray) -> tuple[int, ...]:
    return tuple(encode_srgb8(color).tolist())
