"""The builder that collects a ship's hull, paint and parts into one mesh."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.fleet.hull import Hull
from blender_scenes.fleet.livery import Livery
from blender_scenes.fleet.plating import build_hull_mesh
from blender_scenes.fleet.ship_random import ShipRandom
from blender_scenes.fleet.topsides import Topsides
from blender_scenes.fleet.weathering import stain_mesh
from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives import replicate_mesh, stack_xyz, transform_mesh
from blender_scenes.primitives.surfaces import compute_cross_product


class Ship:
    """A ship builder. A type's `build` calls `lay_down` once, then paints `topsides` and adds parts."""

    hull: Hull
    livery: Livery
    topsides: Topsides

    def __init__(self, rng: ShipRandom, length_m: float) -> None:
        self.dice = rng
        self.length_m = length_m
        self.heel_deg = 0.0  # Positive is to port.
        self.is_mirrored = False  # Mirroring reverses text, so it requires a ship with no lettering.
        self._parts: list[Mesh] = []

    def lay_down(self, hull: Hull, livery: Livery, hull_y_m: tuple[float, ...] = (0,)) -> None:
        """Set the hull and the livery. `hull_y_m` holds the centerline of each hull: two for a catamaran."""
        self.hull = hull
        self.livery = livery
        self.hull_y_m = hull_y_m
        self.topsides = Topsides(hull, livery, self.dice)

    def add_parts(self, *parts: Mesh) -> None:
        """Add meshes to the ship."""
        self._parts.extend(parts)

    @contextmanager
    def offset_parts(self, y_m: float) -> Iterator[None]:
        """Translate the parts that are added inside the `with` block by `y_m` to port."""
        first_index = len(self._parts)
        yield
        self._parts[first_index:] = [
            concatenate_meshes(self._parts[first_index:]).apply_transform(offset=(0, y_m, 0))
        ]

    def compute_deck_points(self, x_m: ArrayLike, y_m: ArrayLike = 0, above_m: ArrayLike = 0) -> np.ndarray:
        """Return (..., 3) points that are `above_m` above the deck. The arguments broadcast."""
        return stack_xyz(x_m, y_m, self.hull.compute_deck_z(x_m) + above_m)

    def build_mesh(self, length_m: float, max_beam_m: float) -> Mesh:
        """Build the final mesh, centered amidships.

        Args:
            length_m: Overall length to scale to, including parts that overhang the hull.
            max_beam_m: A wider mesh is compressed along Y to fit this width.
        """
        hulls = replicate_mesh(
            build_hull_mesh(self.hull, self.topsides, self.livery), stack_xyz(0, self.hull_y_m, 0)
        )
        mesh = _remove_degenerate_triangles(
            concatenate_meshes([hulls, stain_mesh(concatenate_meshes(self._parts), self.livery.wear)])
        )
        if self.heel_deg:
            mesh = transform_mesh(mesh, roll_deg=-self.heel_deg)
        if self.is_mirrored:
            mesh = transform_mesh(mesh, scale=(1, -1, 1))
        x, y, _ = mesh.vertices.T
        scale = np.full(3, length_m / (x.max() - x.min()), np.float32)
        scale[1] = min(scale[1], 0.4999 * max_beam_m / abs(y).max())
        center = np.array([(x.max() + x.min()) / 2, 0, 0], np.float32)
        # Normals are not updated: the beam is compressed rarely, and only by a few percent.
        return replace(mesh, vertices=(mesh.vertices - center) * scale)


def _remove_degenerate_triangles(mesh: Mesh) -> Mesh:
    """Remove the zero-area triangles that a loft has wherever it converges to a point."""
    first, second, third = mesh.vertices.take(mesh.triangles.T, axis=0)
    area_vectors = compute_cross_product(second - first, third - first)
    return mesh.select_triangles(np.flatnonzero(np.einsum("tx,tx->t", area_vectors, area_vectors) > 1e-12))
