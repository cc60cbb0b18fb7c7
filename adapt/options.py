"""Validation of the numeric options of the adapt commands, and sampling of beta."""

from typing import Annotated

import numpy as np
from pydantic import Field

from synthgen.utils.config import Settings, validate_settings
from synthgen.utils.config_values import Interval, require_range

Beta = float | tuple[float, float] | str | None
"""A number, a range as a pair or as "LOW:HIGH", or None for the default."""


class _AdaptOptions(Settings):
    beta: Annotated[Interval, require_range(0, 0.5)] | None = None
    seed: int = Field(0, ge=0)
    copies: int = Field(1, ge=1, le=1000)
    workers: int | None = Field(None, ge=1)
    max_targets: int = Field(1, ge=1)
    frames: int = Field(8, ge=8)


def check_options(**options: object) -> None:
    """Raise UserError if any of `options` is outside its valid range."""
    validate_settings(options, _AdaptOptions, "")


def parse_beta_range(beta: Beta) -> tuple[float, float] | None:
    """Validate `beta` and return it as (low, high), or None for the default."""
    interval = validate_settings({"beta": beta}, _AdaptOptions, "").beta
    return interval and (interval.low, interval.high)


def sample_beta(beta_range: tuple[float, float], rng: np.random.Generator) -> float:
    """Sample uniformly from `beta_range`, rounded to six decimals so that the recorded value is short."""
    return float(np.clip(round(rng.uniform(*beta_range), 6), *beta_range))
