"""Sample points on a mesh's surface, and the colors at those points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from blender_scenes.color import decode_srgb
from blender_scenes.mesh import Mesh, sample_barycentric_points


@dataclass(frozen=True, eq=False)
class SurfaceSamples:
    """N points on a mesh, in barycentric coordinates."""

    mesh: Mesh
    face_indices: np.ndarray  # (N,)
    barycentric_weights: np.ndarray  # (N, 3)

    @classmethod
    def from_face_weights(cls, mesh: Mesh, face_weights: np.ndarray, count: int) -> Self:
        """Sample `count` points deterministically, in proportion to the (T,) `face_weights`."""
        face_indices, barycentric_weights = sample_barycentric_points(face_weights, count)
        return cls(mesh, face_indices, barycentric_weights.astype(np.float32))

    def compute_points(self) -> np.ndarray:
        """Return the (N, 3) positions."""
        return self._interpolate_corners(self.mesh.vertices[self.mesh.triangles[self.face_indices]])

    def compute_colors(self) -> np.ndarray:
        """Return the (N, 3) linear RGB colors, including textures."""
        colors = self._interpolate_corners(self.mesh.colours[self.face_indices])
        uvs = self._interpolate_corners(self.mesh.uvs[self.face_indices])
        for texture_id, texture in enumerate(self.mesh.textures):
            has_texture = self.mesh.texture_ids[self.face_indices] == texture_id
            size_wh = texture.shape[1::-1]
            columns, rows = (np.floor(uvs[has_texture] * size_wh) % size_wh).astype(int).T
            colors[has_texture] *= decode_srgb(texture[-1 - rows, columns, :3] / 255)
        return colors

    def _interpolate_corners(self, corner_values: np.ndarray) -> np.ndarray:
        return np.einsum("nc,ncx->nx", self.barycentric_weights, corner_values)
