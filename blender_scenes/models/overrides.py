"""An estimated property of a model, and the user's overrides of the estimates."""

from dataclasses import dataclass

from blender_scenes.models.source import Axis

OVERRIDE_REASON = "set in ships.toml"


@dataclass(frozen=True)
class Estimate[Value]:
    """A value with the reason for it, as `synthgen ships` prints them."""

    value: Value
    reason: str
    is_guess: bool = False  # The evidence is weak, so the user should check the value.


@dataclass(frozen=True)
class ModelOverrides:
    """Values from ships.toml; None selects the estimate. Axes and `waterline` are in file coordinates."""

    up: Axis | None = None
    bow: Axis | None = None
    length_m: float | None = None
    draught_m: float | None = None
    waterline: float | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    paint: bool | None = None
