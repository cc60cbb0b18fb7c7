"""Parsed labels that are not yet validated against their images, and the parsers of their values."""

import math
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.utils.control_characters import validate_class_name

COORDINATE_DECIMALS = 4
LABELME_IGNORE_CLASS = "__ignore__"
LABELME_BACKGROUND_CLASS = "_background_"
_TRUE_TEXTS = ("1", "true", "yes")
_FALSE_TEXTS = ("0", "false", "no", "", "none", "unspecified")


@dataclass(slots=True)
class RawAnnotation:
    """One object, with any of a box, polygons and RLE. `location` identifies its record in messages."""

    location: str
    category: str
    bbox_xywh: list[float] | None = None
    polygons: list[list[float]] = field(default_factory=list)
    rle: dict[str, Any] | None = None
    iscrowd: bool = False
    attributes: dict[str, Any] = field(default_factory=dict)
    score: float | None = None


@dataclass(slots=True)
class RawFrame:
    """One frame and its labels.

    Attributes:
        location: The label file or record, for messages.
        image_path: None if no image was matched.
        size_wh: The image size in pixels, if the labels declare it.
        is_normalized: Whether the coordinates are fractions of the width and height.
        load_semantic: Returns the (H, W) uint8 semantic mask.
        is_invalid: Whether an error was recorded for the frame.
    """

    location: str
    image_path: Path | None = None
    size_wh: tuple[int, int] | None = None
    annotations: list[RawAnnotation] = field(default_factory=list)
    is_normalized: bool = False
    load_semantic: Callable[[], np.ndarray] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    is_invalid: bool = False


@dataclass
class RawDataset:
    """The result of a format's reader."""

    frames: list[RawFrame]
    categories: list[str]
    info: dict[str, Any] = field(default_factory=dict)


def list_annotations(raw_frames: Iterable[RawFrame]) -> list[RawAnnotation]:
    """Return the annotations of all of `raw_frames`, in order."""
    return [annotation for raw_frame in raw_frames for annotation in raw_frame.annotations]


def parse_number(value: Any) -> float:
    """Parse a finite number. Booleans and digit separators are rejected."""
    try:
        if not isinstance(value, bool) and "_" not in str(value) and math.isfinite(float(value)):
            return float(value)
    except (ValueError, TypeError, OverflowError):
        pass
    hint = "; use a decimal point, and no other separator" if "," in str(value) else ""
    raise ValueError(f"{str(value)[:40]!r} is not a number{hint}")


def parse_numbers(values: Iterable[Any]) -> list[float]:
    """Parse a list of finite numbers."""
    if isinstance(values, str):
        raise ValueError(f"{values[:40]!r} is not a list of numbers")
    return [parse_number(value) for value in values]


def parse_flag(value: Any) -> bool:
    """Parse a boolean such as 1, "true" or "no". An absent value is false."""
    text = str(value).strip().lower().removesuffix(".0")
    if text not in _TRUE_TEXTS and text not in _FALSE_TEXTS:
        raise ValueError(f"{value!r} is neither 0 nor 1")
    return text in _TRUE_TEXTS


def parse_class_name(value: Any) -> str:
    """Validate a class name, and normalize its whitespace and Unicode form, for comparison."""
    if not isinstance(value, str | int):
        raise ValueError("a class has no name")
    name = unicodedata.normalize("NFC", " ".join(str(value).split()))
    validate_class_name(name)
    return name


def parse_declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Parse an image size as (width, height). Return None if a side is absent or zero."""
    size_wh = round(parse_number(width or 0)), round(parse_number(height or 0))
    return size_wh if all(size_wh) else None


def compute_bbox_xywh(points: Any) -> list[float]:
    """Return the axis-aligned bounds of `points`, which is any array-like of alternating x and y."""
    points_xy = np.reshape(points, (-1, 2))
    return [*points_xy.min(axis=0).tolist(), *np.ptp(points_xy, axis=0).tolist()]


def compute_rotated_bbox_xywh(bbox_xywh: list[float], attributes: dict[str, Any]) -> list[float]:
    """Return the axis-aligned bounds of a box rotated about its center by `attributes["rotation"]` degrees.

    CVAT stores a rotated box in this form.
    """
    angle_rad = math.radians(parse_number(attributes.get("rotation") or 0))
    if not angle_rad:
        return bbox_xywh
    left, top, width, height = bbox_xywh
    cosine = abs(math.cos(angle_rad))
    sine = abs(math.sin(angle_rad))
    bounds_width = width * cosine + height * sine
    bounds_height = width * sine + height * cosine
    return [
        left + (width - bounds_width) / 2,
        top + (height - bounds_height) / 2,
        bounds_width,
        bounds_height,
    ]
