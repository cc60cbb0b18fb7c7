"""Loading or generating the mesh and the bounds of a `ShipAsset`, with caching."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from blender_scenes.fleet import build_ship
from blender_scenes.mesh import Mesh
from blender_scenes.models.paint import repaint
from blender_scenes.scene import ShipAsset
from blender_scenes.ship_bounds import ShipBounds


def get_ship_bounds(asset: ShipAsset) -> ShipBounds:
    """Return the bounds of the asset's mesh, from a cache if possible."""
    if asset.mesh_path:
        return _load_stored_bounds(asset.mesh_path)
    return _generate_mesh_and_bounds(asset.type, asset.seed, asset.length_m)[1]


def load_ship_mesh(asset: ShipAsset) -> Mesh:
    """Generate a built-in ship's mesh, or load a stored one and repaint it if `asset.seed` is set."""
    if not asset.mesh_path:
        return _generate_mesh_and_bounds(asset.type, asset.seed, asset.length_m)[0]
    mesh = Mesh.load(asset.mesh_path)
    return mesh if asset.seed is None else repaint(mesh, np.random.default_rng(asset.seed))


@lru_cache(maxsize=256)
def _load_stored_bounds(path: Path) -> ShipBounds:
    return ShipBounds.from_mesh(Mesh.load(path))


@lru_cache(maxsize=32)
def _generate_mesh_and_bounds(type_name: str, seed: int, length_m: float) -> tuple[Mesh, ShipBounds]:
    mesh = build_ship(type_name, seed, length_m)
    return mesh, ShipBounds.from_mesh(mesh)
