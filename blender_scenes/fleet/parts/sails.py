"""Spars, standing rigging and sails. Set sails fill to port."""

import numpy as np

from blender_scenes.fleet.livery import ACCENT_PALETTE, WHITE, sample_color
from blender_scenes.fleet.parts.masts import add_stays
from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import Mesh
from blender_scenes.primitives import build_loft, build_struts, stack_xyz

_HEIGHT_FRACTIONS = np.linspace(0, 1, 9)[:, None, None]
_CHORD_FRACTIONS = np.linspace(0, 1, 6)[:, None]


def add_mast(ship: Ship, base_point: np.ndarray, height_m: float, color: np.ndarray) -> None:
    """Add a mast with two pairs of spreaders, and shrouds down to the deck edge."""
    x_m = base_point[0]
    half_width_m = max(ship.hull_y_m) + 0.95 * float(ship.hull.compute_deck_half_width(x_m))
    heights_m = np.append(
        ship.hull.compute_deck_z(x_m), base_point[2] + height_m * np.array([0.38, 0.68, 0.97])
    )
    shrouds = stack_xyz(
        x_m, np.outer((-1, 1), (half_width_m, 0.07 * height_m, 0.055 * height_m, 0)), heights_m
    )
    ship.add_parts(
        build_struts(
            base_point,
            base_point + stack_xyz(0, 0, height_m),
            0.008 * height_m,
            color,
            side_count=6,
            taper=0.7,
        ),
        build_struts(shrouds[0, 1:3], shrouds[1, 1:3], 0.003 * height_m, color),
    )
    add_stays(ship, shrouds[:, :-1], shrouds[:, 1:])


def add_boom(
    ship: Ship, tack: np.ndarray, length_m: float, angle_deg: float, color: np.ndarray
) -> np.ndarray:
    """Add a boom from `tack`, at `angle_deg` to port of the centerline, and return its outer end."""
    angle = np.radians(angle_deg)
    clew = tack + length_m * stack_xyz(-np.cos(angle), np.sin(angle), 0.04)
    ship.add_parts(build_struts(tack, clew, 0.02 * length_m, color, side_count=5))
    return clew


def build_sail(
    tack: np.ndarray,
    head: np.ndarray,
    clew: np.ndarray,
    peak: np.ndarray,
    color: np.ndarray,
    roach: float = 0,
) -> Mesh:
    """Build a sail between the luff (`tack` to `head`) and the leech (`clew` to `peak`).

    `roach` is the aft curvature of the leech, as a fraction of the distance from `tack` to `clew`.
    """
    luff = tack + _HEIGHT_FRACTIONS * (head - tack)
    leech = clew + _HEIGHT_FRACTIONS * (peak - clew)
    leech = leech + np.sin(np.pi * _HEIGHT_FRACTIONS) * np.linalg.norm(clew - tack) * stack_xyz(
        -roach, 0.08, 0
    )
    chord_m = np.linalg.norm(leech - luff, axis=-1, keepdims=True)
    camber_offsets = (
        0.13
        * chord_m
        * np.sin(np.pi * _CHORD_FRACTIONS**0.8)
        * np.minimum(0.2 + 4 * _HEIGHT_FRACTIONS, 1)
        * stack_xyz(0.2, 1, 0)
    )
    panel_shades = 1 - 0.07 * (np.arange(len(_HEIGHT_FRACTIONS)) % 2)[:, None, None]
    return build_loft(
        luff + _CHORD_FRACTIONS * (leech - luff) + camber_offsets, color * panel_shades, smooth=True
    )


def add_spinnaker(ship: Ship, tack: np.ndarray, head: np.ndarray) -> None:
    """Add a striped spinnaker between `tack` at the bow and `head` on the mast."""
    base_length_m = tack[0] - head[0]
    width_factors = np.cos(_HEIGHT_FRACTIONS * np.pi / 2) ** 0.6
    angles = (1.0 - 1.45 * _CHORD_FRACTIONS) * np.pi / 2
    luff = (
        tack
        + _HEIGHT_FRACTIONS * (head - tack)
        + np.sin(np.pi * _HEIGHT_FRACTIONS) * stack_xyz(0.22 * base_length_m, 0, 0)
    )
    arc = stack_xyz(
        0.62 * (np.sin(angles) - np.sin(angles[0])),
        0.62 * (np.cos(angles) - np.cos(angles[0])),
        0.25 * _CHORD_FRACTIONS,
    )
    grid = luff + base_length_m * width_factors * arc[:, 0]
    colors = [
        sample_color(ship.dice, ACCENT_PALETTE),
        ship.dice.choice((WHITE, sample_color(ship.dice, ACCENT_PALETTE))),
    ]
    band_colors = np.array(ship.dice.choices(colors, (2, 1), k=len(grid) - 1))
    ship.add_parts(
        build_loft(np.stack([grid[:-1], grid[1:]], axis=1), band_colors[:, None, None], smooth=True)
    )


def add_furled_sail(
    ship: Ship, start: np.ndarray, end: np.ndarray, radius_m: float, color: np.ndarray
) -> None:
    """Add a sail that is rolled around a stay or stowed on a boom, from `start` to `end`."""
    ship.add_parts(build_struts(start, end, radius_m, color, side_count=6, taper=0.5, capped=True))
