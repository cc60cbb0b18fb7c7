"""The parametric shape of a hull. During construction, x is 0 at the stern and `length_m` at the bow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.primitives import stack_xyz


@dataclass(frozen=True)
class Bow:
    """The shape of the forward end of a hull."""

    entrance: float  # Fraction of the length over which the deck narrows.
    flare: float  # Added to `entrance` at the waterline.
    sharpness: float  # 0.5 is round in plan, 1 is pointed.
    rake: float  # Overhang per meter of height. Negative leans aft.


@dataclass(frozen=True)
class Stern:
    """The shape of the aft end of a hull."""

    run: float  # Fraction of the length over which the hull narrows.
    transom: float  # Width of the transom at the deck, as a fraction of the beam. 0 is a round stern.
    tuck: float  # Fraction of the transom's width that remains at the waterline.
    rake: float  # Overhang per meter of height. Negative leans forward.


@dataclass(frozen=True)
class Castle:
    """A raised deck at one end of a hull: a forecastle or a poop."""

    length_m: float = 0
    rise_m: float = 0
    sweep: float = 1.3  # Horizontal run per meter that the side plating drops.
    is_ramped: bool = False  # The deck slopes down with the plating, rather than ending in a wall.

    def get_run_per_rise(self, is_deck: bool) -> float:
        """Return the horizontal run per meter of rise at the break, for the deck or for the side plating."""
        return 0.05 if is_deck and not self.is_ramped else self.sweep


@dataclass(frozen=True)
class Hull:
    """The dimensions and lines of a hull. Methods take x and z in meters, as arrays that broadcast."""

    length_m: float
    beam_m: float
    freeboard_m: float  # The height of the deck amidships.
    draught_m: float
    bow: Bow
    stern: Stern
    boot_m: float = 0.1  # Height of bottom paint above the waterline. It increases as the ship unloads.
    sheer_m: float = 0  # Rise of the deck at the bow. The rise at the stern is a quarter of it.
    slope: float = 0  # Fraction by which the waterline is narrower than the deck.
    forecastle: Castle = Castle()
    poop: Castle = Castle()
    bulwark_m: float = 1.1
    bulwark_fraction: float = 0.08  # Fraction of the length, from the bow, that has a bulwark.
    has_bulb: bool = False

    def compute_sheer(self, x: ArrayLike) -> np.ndarray:
        """Return the rise of the deck above its height amidships, castles excluded."""
        signed_position = 2 * np.asarray(x) / self.length_m - 1
        return self.sheer_m * signed_position**2 * np.where(signed_position > 0, 1, 0.25)

    def compute_deck_z(self, x: ArrayLike) -> np.ndarray:
        """Return the height of the deck above the waterline."""
        return np.interp(np.asarray(x), self.stations, self._deck_heights)

    def compute_rail_z(self, x: ArrayLike) -> np.ndarray:
        """Return the height of the top of the side plating, which slopes down from castles and bulwark."""
        start_m = self._bulwark_start_m
        bulwark_height_m = (
            np.interp(np.asarray(x), (start_m - 2 * self.bulwark_m, start_m), (0.02, 1)) * self.bulwark_m
        )
        return self._compute_profile_z(x, is_deck=False) + bulwark_height_m

    def compute_stem_x(self, z: ArrayLike) -> np.ndarray:
        """Return the x of the stem at each height."""
        return self.length_m - _compute_rake_setback(z, self._bow_rail_z_m, self.bow.rake, 1.35)

    def compute_stern_x(self, z: ArrayLike) -> np.ndarray:
        """Return the x of the stern at each height."""
        return _compute_rake_setback(
            z, self._stern_rail_z_m, self.stern.rake, 0.6 if self.stern.rake > 0 else 1
        )

    def compute_half_beam(self, x: ArrayLike, z: ArrayLike) -> np.ndarray:
        """Return the distance from the centerline to the plating."""
        z = np.asarray(z)
        bow = self.bow
        stern = self.stern
        below_bow = 1 - _clip_fraction(z / self._bow_rail_z_m) ** 1.4
        side_height_m = self.freeboard_m + (self.bulwark_m if self.bulwark_fraction >= 1 else 0)
        below_deck = (1 - _clip_fraction(z / side_height_m)) ** 2
        entrance_fraction = _clip_fraction(
            1 - (self.compute_stem_x(z) - x) / (self.length_m * (bow.entrance + bow.flare * below_bow))
        )
        bow_factor = (1 - entrance_fraction**2) ** (bow.sharpness + 3 * bow.flare * below_bow)
        run_fraction = _clip_fraction(1 - (x - self.compute_stern_x(z)) / (self.length_m * stern.run))
        transom = stern.transom * (1 - (1 - stern.tuck) * below_deck)
        stern_factor = transom + (1 - transom) * (1 - run_fraction**2) ** (0.5 + 0.5 * stern.transom)
        bilge_factor = np.sqrt(1 - _clip_fraction(-z / self.draught_m) ** 3)
        return self.beam_m / 2 * bow_factor * stern_factor * bilge_factor * (1 - self.slope * below_deck)

    def compute_port_points(self, z: ArrayLike) -> np.ndarray:
        """Return (..., stations, 3) points on the port plating. `z` broadcasts against `stations`."""
        length_fractions = self.stations / self.length_m
        # Only the ends follow the rake, so that steps in the deck keep their x.
        x = self.stations + _clip_fraction(1 - length_fractions / 0.3) ** 2 * self.compute_stern_x(z)
        bow_weights = _clip_fraction(1 - (1 - length_fractions) / 0.4) ** 2
        x = x - bow_weights * (self.length_m - self.compute_stem_x(z))
        points = stack_xyz(x, self.compute_half_beam(x, z), z)
        points[..., -1, 1] = 0  # Rounding error would leave a gap along a blunt stem.
        return points

    def compute_deck_half_width(self, x: ArrayLike) -> np.ndarray:
        """Return the distance from the centerline to the deck edge."""
        return np.interp(np.asarray(x), self.deck_edge[:, 0], self.deck_edge[:, 1])

    @cached_property
    def deck_edge(self) -> np.ndarray:
        """(stations, 3) points along the port edge of the deck."""
        return self.compute_port_points(self._deck_heights)

    @cached_property
    def rail(self) -> np.ndarray:
        """(stations, 3) points along the top of the port plating."""
        return self.compute_port_points(self.compute_rail_z(self.stations))

    @cached_property
    def stations(self) -> np.ndarray:
        """The x positions at which the hull is sampled: dense at both ends, and at each profile corner."""
        stern_fractions = self.stern.run * np.linspace(0, 1, 8) ** 2
        bow_fractions = 1 - (self.bow.entrance + self.bow.flare) * np.linspace(0, 1, 15) ** 2
        fractions = np.concatenate(
            [stern_fractions, np.linspace(stern_fractions[-1], bow_fractions[-1], 6), bow_fractions]
        )
        corners_m = [self._bulwark_start_m, self._bulwark_start_m - 2 * self.bulwark_m]
        for castle, end_m, inward_sign in ((self.poop, 0, 1), (self.forecastle, self.length_m, -1)):
            for run in (0, castle.get_run_per_rise(is_deck=True), castle.get_run_per_rise(is_deck=False)):
                corners_m.append(end_m + inward_sign * (castle.length_m + run * castle.rise_m))
        return np.unique(np.append(fractions * self.length_m, corners_m).round(3).clip(0, self.length_m))

    @cached_property
    def _deck_heights(self) -> np.ndarray:
        return self._compute_profile_z(self.stations, is_deck=True)

    @cached_property
    def _bow_rail_z_m(self) -> float:
        return float(self.compute_rail_z(self.length_m))

    @cached_property
    def _stern_rail_z_m(self) -> float:
        return float(self.compute_rail_z(0))

    @property
    def _bulwark_start_m(self) -> float:
        return self.length_m * (1 - self.bulwark_fraction)

    def _compute_profile_z(self, x: ArrayLike, is_deck: bool) -> np.ndarray:
        z = self.freeboard_m + self.compute_sheer(x)
        for castle, from_end_m in (
            (self.poop, np.asarray(x)),
            (self.forecastle, self.length_m - np.asarray(x)),
        ):
            drop_m = (from_end_m - castle.length_m) / castle.get_run_per_rise(is_deck)
            z = z + np.clip(castle.rise_m - drop_m, 0, castle.rise_m)
        return z


def _clip_fraction(values: ArrayLike) -> np.ndarray:
    return np.minimum(np.maximum(values, 0), 1)


def _compute_rake_setback(z: ArrayLike, top_m: float, rake: float, exponent: float) -> np.ndarray:
    """Return the distance from the end of the overall length to a raked stem or stern, at each height."""
    height_fraction = _clip_fraction(np.asarray(z) / top_m) ** exponent
    return abs(rake) * top_m * (1 - height_fraction if rake > 0 else height_fraction)
