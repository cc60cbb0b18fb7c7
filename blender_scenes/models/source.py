"""The content of a model file before normalization, and the error for a file that cannot be used."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from blender_scenes.mesh import Mesh

Axis = Literal["+X", "-X", "+Y", "-Y", "+Z", "-Z"]

MAX_TRIANGLES = 5_000_000


class ModelError(Exception):
    """The reason that one model cannot be used, and the fix. The caller adds the file's name."""


def check_triangle_count(triangle_count: int) -> None:
    """Raise ModelError if `triangle_count` exceeds MAX_TRIANGLES."""
    if triangle_count > MAX_TRIANGLES:
        raise ModelError(
            f"it has more than {MAX_TRIANGLES:,} triangles. Simplify it, for example with Blender's Decimate "
            "modifier."
        )


@dataclass(frozen=True)
class CoordinateConvention:
    """The up axis and unit that a file or its format specifies. Exporters often write incorrect ones."""

    up: Axis = "+Z"
    is_up_declared: bool = False  # False if the axis is only customary for the format.
    meters_per_unit: float | None = None


@dataclass(frozen=True, eq=False)
class SourceModel:
    """The triangles of a model file, in the file's axes and units."""

    mesh: Mesh
    part_ids: np.ndarray  # (T,) indices into `part_names`
    part_names: tuple[str, ...]
    is_unpainted: np.ndarray  # (T,) bool: the triangle has no material, or its texture is missing
    convention: CoordinateConvention = CoordinateConvention()
    notes: tuple[str, ...] = ()
    included_paths: tuple[Path, ...] = ()  # other model files that this one references


def get_axis_vector(axis: Axis) -> np.ndarray:
    """Return the (3,) unit vector of a signed axis."""
    return np.eye(3)["XYZ".index(axis[1])] * (1 if axis[0] == "+" else -1)


def find_nearest_axis(direction: np.ndarray) -> Axis:
    """Return the signed axis that makes the smallest angle with the (3,) `direction`."""
    return max(get_args(Axis), key=lambda axis: round(float(get_axis_vector(axis) @ direction), 6))
