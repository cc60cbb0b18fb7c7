"""Typical dimensions of each ship type, and the length estimate that they give."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from blender_scenes.models.overrides import Estimate


@dataclass(frozen=True)
class ShipTypePrior:
    """The length range, draught and livery that are typical of one ship type."""

    name: str
    min_length_m: float
    typical_length_m: float
    max_length_m: float
    draught_fraction: float  # of the hull's depth
    livery: str  # a key of paint.LIVERIES
    synonyms: str = ""  # separated by spaces


# If a name matches two priors, as "fishing yacht" does, the earlier one is used.
TYPE_PRIORS = (
    ShipTypePrior("buoy", 0.5, 2.5, 12, 0.5, "bright", "beacon marker"),
    ShipTypePrior("canoe", 2.5, 5, 12, 0.3, "bright", "kayak paddleboard"),
    ShipTypePrior("jet ski", 2, 3.2, 4.5, 0.3, "bright", "pwc waverunner"),
    ShipTypePrior("dinghy", 2, 4, 8, 0.3, "pleasure", "rowboat rowing skiff raft"),
    ShipTypePrior("drone", 0.8, 5, 45, 0.4, "bright", "usv asv roboboat"),
    ShipTypePrior("submarine", 15, 90, 180, 0.7, "naval", "uboat"),
    ShipTypePrior("aircraft carrier", 150, 300, 345, 0.35, "naval"),
    ShipTypePrior("patrol", 8, 35, 130, 0.35, "naval", "coastguard cutter police gunboat"),
    ShipTypePrior(
        "warship", 40, 140, 345, 0.45, "naval", "navy naval military frigate destroyer corvette battleship"
    ),
    ShipTypePrior("tug", 10, 28, 60, 0.5, "working", "towboat pusher"),
    ShipTypePrior(
        "fishing", 6, 22, 145, 0.45, "working", "trawler seiner longliner fisher fisherman crabber"
    ),
    ShipTypePrior("pilot", 8, 16, 30, 0.35, "bright", "lifeboat rescue sar"),
    ShipTypePrior("workboat", 5, 15, 45, 0.4, "working"),
    ShipTypePrior("offshore", 35, 80, 200, 0.5, "working", "supply psv research icebreaker dredger"),
    ShipTypePrior("barge", 15, 60, 140, 0.5, "merchant", "pontoon"),
    ShipTypePrior("tanker", 45, 220, 460, 0.5, "merchant", "lng lpg vlcc supertanker"),
    ShipTypePrior("container", 70, 260, 400, 0.45, "merchant", "feeder"),
    ShipTypePrior("bulk carrier", 70, 200, 365, 0.5, "merchant", "bulk bulker laker"),
    ShipTypePrior("cruise", 70, 260, 365, 0.35, "passenger", "liner"),
    ShipTypePrior("ferry", 12, 110, 240, 0.35, "passenger", "ferries roro ropax"),
    ShipTypePrior(
        "cargo", 40, 150, 400, 0.45, "merchant", "freighter freight merchant coaster reefer carcarrier"
    ),
    ShipTypePrior("passenger", 20, 180, 365, 0.35, "passenger"),
    ShipTypePrior(
        "tall ship", 15, 45, 150, 0.4, "wooden", "sailingship galleon pirate schooner clipper barque brig"
    ),
    ShipTypePrior(
        "sailboat", 4, 12, 60, 0.3, "pleasure", "sail sailing sailyacht sloop ketch catamaran trimaran"
    ),
    ShipTypePrior(
        "speedboat", 4, 7, 18, 0.3, "pleasure", "speed motorboat powerboat rib rhib inflatable runabout"
    ),
    ShipTypePrior("yacht", 7, 24, 180, 0.3, "pleasure", "superyacht motoryacht"),
    ShipTypePrior("small craft", 2.5, 7, 24, 0.3, "pleasure", "small pleasure recreational leisure"),
)
_GENERIC_BOAT_PRIOR = ShipTypePrior("boat", 2.5, 10, 60, 0.35, "pleasure")
_BROAD_TYPE_NAMES = ("cargo", "passenger", "sailboat", "small craft", "yacht", "warship")
_SUBMETER_UNITS = {"centimetres": 0.01, "millimetres": 0.001}


def find_prior_by_name(text: str, priors: Iterable[ShipTypePrior] = TYPE_PRIORS) -> ShipTypePrior | None:
    """Return the first prior that a directory or file name mentions, ignoring case, plurals and spacing."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    terms = {*words, *map("".join, pairwise(words))}
    terms |= {re.sub(suffix, "", term) for term in terms for suffix in ("s$", "es$", "(boat|ship|vessel)s?$")}
    for prior in priors:
        if terms & {prior.name.replace(" ", ""), *prior.synonyms.split()}:
            return prior
    return None


def select_type_prior(type_name: str, file_name: str, length_beam_ratio: float) -> ShipTypePrior:
    """Select a prior from `type_name`, refined by `file_name`; if neither matches, from the proportions."""
    prior = find_prior_by_name(type_name)
    if prior is None:
        return find_prior_by_name(file_name) or _create_fallback_prior(type_name, length_beam_ratio)
    if prior.name not in _BROAD_TYPE_NAMES:
        return prior
    subtypes = [
        other for other in TYPE_PRIORS if prior.min_length_m <= other.typical_length_m <= prior.max_length_m
    ]
    return find_prior_by_name(file_name, subtypes) or prior


def estimate_length(
    prior: ShipTypePrior, length: float, length_beam_ratio: float, meters_per_unit: float | None
) -> Estimate[float]:
    """Estimate the length in meters: the file's size if some unit makes it plausible, or the typical one.

    Args:
        length: The model's length in the file's units.
        meters_per_unit: The unit that the file declares, if any.
    """
    units = {"metres": 1.0}
    if meters_per_unit is None:
        if length > 1000:
            units |= _SUBMETER_UNITS
    elif abs(meters_per_unit - 1) > 1e-6:
        units = {f"its declared unit of {meters_per_unit:g} m": meters_per_unit, **units}
    plausible_units = [
        name for name, scale in units.items() if prior.min_length_m <= length * scale <= prior.max_length_m
    ]
    if plausible_units == list(_SUBMETER_UNITS):
        # Millimeters are more common, so centimeters are used only if they give nearly the typical length.
        unit = "centimetres" if length * 0.01 < 1.8 * prior.typical_length_m else "millimetres"
        return Estimate(length * units[unit], f"the file's own size, if it is in {unit}", is_guess=True)
    if plausible_units:
        unit = plausible_units[0]
        return Estimate(length * units[unit], f"the file's own size, in {unit}")

    # Length / beam increases with size, so a stylized model at the typical length would be too wide.
    min_ratio = 1.15 * prior.typical_length_m**0.26
    length_m = prior.typical_length_m
    if length_beam_ratio < min_ratio and prior.typical_length_m > 20:
        length_m = max(prior.min_length_m, round(prior.typical_length_m * length_beam_ratio / min_ratio))
    qualifier = "" if length_m == prior.typical_length_m else " with this beam"
    reason = f"typical of {prior.name!r}{qualifier}; the file's {length:.4g} units are implausible"
    return Estimate(float(length_m), reason, is_guess=True)


def _create_fallback_prior(type_name: str, length_beam_ratio: float) -> ShipTypePrior:
    if "boat" in type_name.lower():
        return _GENERIC_BOAT_PRIOR
    if length_beam_ratio < 3:
        return ShipTypePrior("ship", 3, 12, 460, 0.4, "working")
    if length_beam_ratio < 4.5:
        return ShipTypePrior("ship", 3, 30, 460, 0.4, "working")
    return ShipTypePrior("ship", 10, 80 if length_beam_ratio < 6 else 150, 460, 0.4, "merchant")
