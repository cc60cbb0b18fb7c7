"""Pydantic types and validators for recipe values: intervals, step sequences, sizes and name lists."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AfterValidator, BeforeValidator

_MAX_STEP_COUNT = 100_000
_MIN_SIDE_PX = 16
_MAX_SIDE_PX = 8192
_MAX_PIXEL_COUNT = 4096 * 2304


class _Interval(NamedTuple):
    low: float
    high: float

    def sample_uniform(self, rng: np.random.Generator) -> float:
        """Sample from the uniform distribution over the interval."""
        return rng.uniform(self.low, self.high)

    def sample_log_uniform(self, rng: np.random.Generator) -> float:
        """Sample from the log-uniform distribution over the interval, which must be positive."""
        return self.low * (self.high / self.low) ** rng.random()


def _parse_interval(value: Any) -> Any:
    if isinstance(value, str):
        value = value.split(":")
    endpoints = list(value) if isinstance(value, list | tuple) else [value]
    if len(endpoints) not in (1, 2):
        raise ValueError("give one number, or two as [low, high]")
    return sorted([_parse_number(endpoints[0]), _parse_number(endpoints[-1])])


Interval = Annotated[_Interval, BeforeValidator(_parse_interval)]
"""Written as one number, as [low, high] or as "low:high"."""


def require_range(minimum: float, maximum: float) -> AfterValidator:
    """Return a validator that rejects a number, or any element of a tuple, outside `minimum`..`maximum`."""

    def check_range(value: Any) -> Any:
        for number in value if isinstance(value, tuple) else [value]:
            if number is not None and not minimum <= number <= maximum:
                nearest = min(max(number, minimum), maximum)
                raise ValueError(
                    f"must be from {minimum:g} to {maximum:g}; the nearest valid value is {nearest:g}"
                )
        return value

    return AfterValidator(check_range)


def _parse_steps(value: Any) -> Any:
    if isinstance(value, str):
        value = value.split(",")
    terms = value if isinstance(value, list | tuple) else [value]
    steps = [round(step, 6) for term in terms if str(term).strip() for step in _expand_term(term)]
    if not steps:
        raise ValueError("give at least one value")
    return list(dict.fromkeys(steps))


def _expand_term(term: Any) -> list[float]:
    numbers = [_parse_number(text) for text in str(term).split(":")]
    if len(numbers) == 1:
        return numbers
    if len(numbers) != 3 or numbers[2] <= 0 or numbers[1] < numbers[0]:
        raise ValueError("write START:END:STEP, with END at least START and STEP above 0")
    start, end, step = numbers
    if (end - start) / step >= _MAX_STEP_COUNT:
        raise ValueError(f"that is more than {_MAX_STEP_COUNT:,} values; use a larger step")
    return [start + step * index for index in range(math.floor((end - start) / step + 1e-9) + 1)]


Steps = Annotated[tuple[float, ...], BeforeValidator(_parse_steps)]
"""Written as a list or a comma-separated string of numbers and inclusive START:END:STEP terms."""


def reject_thousands_separator(value: Any) -> Any:
    """Raise ValueError for a string such as "1,500", which could be one value or two."""
    if isinstance(value, str) and re.search(r"(?<![\d.])\d,\d{3}\b|,000\b|:\d\d,\d{3}:", value):
        raise ValueError("write thousands with no comma, and put a space after a comma between values")
    return value


def _parse_image_size(value: Any) -> Any:
    sides = re.split(r"[x\u00d7*]", value.lower()) if isinstance(value, str) else value
    if not isinstance(sides, list | tuple) or len(sides) != 2:
        raise ValueError("write WIDTHxHEIGHT, such as 512x256")
    if math.prod(_parse_number(side) for side in sides) > _MAX_PIXEL_COUNT:
        raise ValueError("the pixel count must not exceed that of 4096x2304")
    return sides


ImageSize = Annotated[
    tuple[int, int], BeforeValidator(_parse_image_size), require_range(_MIN_SIDE_PX, _MAX_SIDE_PX)
]
"""Written as [width, height] or as "WIDTHxHEIGHT", in pixels."""


def normalize_case(value: Any) -> Any:
    """Strip a string and convert it to lower case. Return any other value unchanged."""
    return value.strip().lower() if isinstance(value, str) else value


def create_name_list_validator(normalize_name: Callable[[str], str]) -> BeforeValidator:
    """Return a validator that applies `normalize_name` to a list, or a comma-separated string, of names."""

    def parse_names(value: Any) -> Any:
        names = value.split(",") if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            return names
        return [normalize_name(str(name)) for name in names if str(name).strip()]

    return BeforeValidator(parse_names)


def _parse_number(value: Any) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{value!r} is not a number; write digits with a decimal point and no unit")
    return number
