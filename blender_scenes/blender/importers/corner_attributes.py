"""The mesh attributes that a shader can read, gathered over all triangles that use one material."""

import numpy as np

type AttributeArrays = dict[str, np.ndarray]
"""The attributes of one object by name, each (T, 3, channels)."""


class CornerAttributes:
    """The attributes of the N triangle corners that share one material."""

    # Reserved keys. UV maps and color attributes are also stored under their names in the file.
    UV = "\0uv"
    COLOR = "\0color"
    POSITION = "\0position"
    OBJECT_COLOR = "\0object color"

    def __init__(self, selections: list[tuple[AttributeArrays, np.ndarray]]) -> None:
        """Store each object's attributes, with the indices of its triangles that have the material."""
        self._selections = selections
        self.count = 3 * sum(len(face_indices) for _, face_indices in selections)

    def has_attribute(self, name: str) -> np.ndarray:
        """Return a mask of the triangles whose object has the attribute."""
        return np.concatenate(
            [np.full(len(face_indices), name in attributes) for attributes, face_indices in self._selections]
        )

    def read_attribute(self, name: str, fill_value: float) -> np.ndarray:
        """Return (N, 4) values, with `fill_value` for missing channels and missing attributes."""
        values = np.full((self.count, 4), fill_value, np.float32)
        start = 0
        for attributes, face_indices in self._selections:
            end = start + 3 * len(face_indices)
            if name in attributes:
                channel_count = attributes[name].shape[-1]
                values[start:end, :channel_count] = attributes[name][face_indices].reshape(-1, channel_count)
            start = end
        return np.nan_to_num(values, copy=False)

    def compute_generated_coordinates(self) -> np.ndarray:
        """Return (N, 3) positions, scaled from 0 to 1 across the bounding box of each object."""
        coordinates = []
        for attributes, face_indices in self._selections:
            positions = attributes[self.POSITION]
            extents = np.maximum(np.ptp(positions, axis=(0, 1)), 1e-12)
            coordinates.append(
                (positions[face_indices].reshape(-1, 3) - positions.min(axis=(0, 1))) / extents
            )
        return np.concatenate(coordinates)
