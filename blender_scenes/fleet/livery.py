"""Color palettes of real fleets, and the sampling of one ship's colors from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from blender_scenes.fleet.ship_random import ShipRandom
from blender_scenes.primitives import parse_color

Palette = Mapping[str, float]  # Maps sRGB strings to sampling weights.

WHITE = parse_color("#e9e9e6")
BLACK = parse_color("#1d1e21")
GLASS = parse_color("#1f2833")
STEEL = parse_color("#8b8f92")
DARK_STEEL = parse_color("#45484c")
ORANGE = parse_color("#e8561c")
RED = parse_color("#b3261e")
YELLOW = parse_color("#d9ac24")
TEAK = parse_color("#9c7b55")

WHITE_PALETTE: Palette = {"#ecece9": 6, "#e4e6e8": 3, "#e8e3d3": 1.5}
ACCENT_PALETTE: Palette = {
    "#16306b": 5,
    "#1f5aa8": 4,
    "#b5221f": 4,
    "#e0b020": 2,
    "#1b6b48": 1,
    "#2c9bc4": 1,
    "#dd5f1b": 1,
    "#1d1e22": 2,
}
WORKING_HULL_PALETTE: Palette = {
    "#1f2024": 7,
    "#1b2742": 4,
    "#1f4685": 4,
    "#2f69a8": 1.5,
    "#9c2822": 3,
    "#c2371f": 1.5,
    "#5e2624": 1,
    "#1f5a42": 1.5,
    "#70777d": 1.5,
    "#393e45": 1.5,
    "#d5d5cf": 1,
    "#d4701c": 0.5,
    "#5ca5c6": 0.5,
}
WORKING_DECK_PALETTE: Palette = {"#71382d": 5, "#3d5f4a": 3, "#63676b": 2, "#8a4a38": 1}
BOTTOM_PALETTE: Palette = {
    "#8a3128": 6,
    "#a5483c": 3,
    "#5f2925": 3,
    "#b0605a": 1,
    "#25262a": 1,
    "#27493c": 0.5,
}
PLEASURE_BOTTOM_PALETTE: Palette = {"#1b1d22": 4, "#1a2c55": 4, "#7a2622": 2, "#b9bcbd": 1}
_GEAR_PALETTE: Palette = {"#dfdfd9": 5, "#d3bf86": 3, "#9a9fa2": 2, "#d6a92c": 1.5, "#c9622a": 0.5}


@dataclass(frozen=True, eq=False)
class Livery:
    """The linear RGB colors of one ship, and its degree of wear."""

    hull: np.ndarray
    bottom: np.ndarray
    deck: np.ndarray
    lining: np.ndarray  # The inside of the bulwarks.
    house: np.ndarray
    accent: np.ndarray  # The owner's color, for funnels and stripes.
    gear: np.ndarray  # Cranes and masts.
    wear: float  # 0 is new paint; 1 is heavy rust.


def choose_livery(
    dice: ShipRandom,
    hulls: Palette = WORKING_HULL_PALETTE,
    decks: Palette = WORKING_DECK_PALETTE,
    houses: Palette = WHITE_PALETTE,
    bottoms: Palette = BOTTOM_PALETTE,
    max_wear: float = 1,
) -> Livery:
    """Sample a livery.

    Args:
        dice: The ship's random number generator.
        hulls: Palette of the topsides.
        decks: Palette of the decks.
        houses: Palette of the deckhouses.
        bottoms: Palette of the bottom paint.
        max_wear: Upper bound of `Livery.wear`.
    """
    wear = max_wear * dice.uniform(0.3, 1) ** 1.5
    hull_color = sample_color(dice, hulls)
    hull_color = hull_color + 0.1 * wear * (hull_color.mean() + 0.05 - hull_color)  # Fade toward gray.
    house_color = parse_color(dice.sample_weighted(houses)) * (1 - 0.12 * wear)
    deck_color = sample_color(dice, decks)
    return Livery(
        hull=hull_color,
        bottom=sample_color(dice, bottoms),
        deck=deck_color,
        lining=house_color if dice.sample_bool(0.6) else hull_color,
        house=house_color,
        accent=sample_color(dice, ACCENT_PALETTE),
        gear=sample_color(dice, _GEAR_PALETTE),
        wear=wear,
    )


def sample_color(rng: ShipRandom, palette: Palette) -> np.ndarray:
    """Sample a linear RGB color from `palette`, with jitter that is largest in the darkest channels."""
    base_color = parse_color(rng.sample_weighted(palette))
    return base_color * (
        1 + (1 - base_color) * (rng.uniform(-0.2, 0.2) + rng.array_rng.uniform(-0.04, 0.04, 3))
    )


def choose_contrasting_color(background: np.ndarray, preferred: np.ndarray = BLACK) -> np.ndarray:
    """Return white for a dark `background`; otherwise `preferred` if it is dark, or else black."""
    if background.mean() < 0.33:
        return WHITE
    return preferred if preferred.mean() < 0.33 else BLACK
