"""A colored triangle mesh as plain arrays: the output of importers and generators, and Blender's input."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

NO_TEXTURE = -1


@dataclass(frozen=True, eq=False)
class Mesh:
    """Two-sided triangles. The albedo is the vertex color times the texture; alpha below 0.5 is a hole.

    A normalized ship is in metres, with its bow toward +X, port toward +Y and up toward +Z. The origin is
    amidships on the waterline. The field names are the keys of the .npz file.
    """

    vertices: np.ndarray  # (V, 3) float32
    triangles: np.ndarray  # (T, 3) int32
    normals: np.ndarray  # (T, 3, 3) float32, a unit vector for each corner
    colours: np.ndarray  # (T, 3, 3) float32, linear RGB for each corner
    uvs: np.ndarray  # (T, 3, 2) float32; v increases upward and textures repeat
    texture_ids: np.ndarray  # (T,) int32 indices into `textures`, or NO_TEXTURE
    textures: tuple[np.ndarray, ...] = ()  # each (H, W, 4) uint8 sRGB, top row first

    @classmethod
    def from_triangles(cls, vertices: ArrayLike, triangles: ArrayLike, color: ArrayLike) -> "Mesh":
        """Create a flat-shaded, untextured mesh. `color` is linear RGB that broadcasts to (T, 3, 3)."""
        points = np.asarray(vertices, np.float32)
        faces = np.asarray(triangles, np.int32)
        face_normals = normalize_vectors(compute_area_vectors(points[faces]))
        return cls(
            vertices=points,
            triangles=faces,
            normals=np.repeat(face_normals[:, None], 3, axis=1),
            colours=np.broadcast_to(np.asarray(color, np.float32), (len(faces), 3, 3)),
            uvs=np.zeros((len(faces), 3, 2), np.float32),
            texture_ids=np.full(len(faces), NO_TEXTURE, np.int32),
        )

    @property
    def corners(self) -> np.ndarray:
        """The (T, 3, 3) positions of each triangle's corners."""
        return self.vertices[self.triangles]

    def apply_transform(self, matrix: ArrayLike | None = None, offset: ArrayLike = (0, 0, 0)) -> "Mesh":
        """Return a copy transformed by a 3x3 `matrix`, which may be a reflection, and then by `offset`."""
        translation = np.asarray(offset, np.float32)
        if matrix is None:
            return replace(self, vertices=self.vertices + translation)
        linear = np.asarray(matrix, np.float32)
        winding = slice(None, None, -1 if np.linalg.det(linear) < 0 else 1)
        return replace(
            self,
            vertices=self.vertices @ linear.T + translation,
            triangles=self.triangles[:, winding],
            normals=normalize_vectors(self.normals[:, winding] @ np.linalg.inv(linear)),
            colours=self.colours[:, winding],
            uvs=self.uvs[:, winding],
        )

    def select_triangles(self, selection: np.ndarray) -> "Mesh":
        """Return the triangles that a boolean mask or an index array selects, without unused vertices."""
        vertex_indices, triangles = np.unique(self.triangles[selection], return_inverse=True)
        return Mesh(
            self.vertices[vertex_indices],
            triangles.reshape(-1, 3).astype(np.int32),
            self.normals[selection],
            self.colours[selection],
            self.uvs[selection],
            self.texture_ids[selection],
            self.textures,
        )

    def save(self, path: Path) -> None:
        """Write the mesh to an .npz file."""
        arrays = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        with path.open("wb") as file:
            np.savez(file, *self.textures, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Mesh":
        """Read a mesh from an .npz file that `save` wrote."""
        with np.load(path) as archive:
            textures = tuple(archive[f"arr_{index}"] for index in range(len(archive) - len(_ARRAY_FIELDS)))
            return cls(**{name: archive[name] for name in _ARRAY_FIELDS}, textures=textures)


_ARRAY_FIELDS = [field.name for field in fields(Mesh) if field.name != "textures"]


def concatenate_meshes(meshes: Sequence[Mesh]) -> Mesh:
    """Combine meshes into one. A texture array that several of them share is stored once."""
    textures = {id(texture): texture for mesh in meshes for texture in mesh.textures}
    texture_indices = {key: index for index, key in enumerate(textures)}
    offsets = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]], dtype=np.int32)

    def remap_texture_ids(mesh: Mesh) -> np.ndarray:
        lookup_table = [texture_indices[id(texture)] for texture in mesh.textures] + [NO_TEXTURE]
        return np.array(lookup_table, np.int32)[mesh.texture_ids]

    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.triangles + offset for mesh, offset in zip(meshes, offsets, strict=True)]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.colours for mesh in meshes]),
        np.concatenate([mesh.uvs for mesh in meshes]),
        np.concatenate([remap_texture_ids(mesh) for mesh in meshes]),
        tuple(textures.values()),
    )


def compute_area_vectors(corners: np.ndarray) -> np.ndarray:
    """Return the (T, 3) normals of (T, 3, 3) triangles, each with its triangle's area as its length."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale the vectors along the last axis to unit length. A zero vector stays zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None], 1e-30)


def sample_barycentric_points(triangle_weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sample points deterministically on triangles, in proportion to the (T,) `triangle_weights`.

    Returns:
        The (count,) triangle indices and the (count, 3) barycentric coordinates.
    """
    cumulative_weights = np.cumsum(triangle_weights, dtype=np.float64)
    indices = np.searchsorted(cumulative_weights, (np.arange(count) + 0.5) / count * cumulative_weights[-1])
    return indices, np.random.default_rng(0).dirichlet(np.ones(3), count)


def sample_surface_points(mesh: Mesh, count: int) -> np.ndarray:
    """Sample (count, 3) points deterministically on the surface, uniformly by area."""
    corners = mesh.corners.astype(np.float64)
    areas = np.linalg.norm(compute_area_vectors(corners), axis=1)
    indices, barycentric = sample_barycentric_points(areas, count)
    return np.einsum("nc,ncx->nx", barycentric, corners[indices])
