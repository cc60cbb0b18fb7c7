"""Segmentation of a normalized ship into the zones that a livery colors."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from blender_scenes.mesh import Mesh, compute_area_vectors, normalize_vectors, sample_surface_points
from blender_scenes.models.components import compute_group_bounds, label_smooth_groups
from blender_scenes.models.hull_measurements import measure_hull
from blender_scenes.models.slicing import split_mesh_at_height


class PaintZone(IntEnum):
    """A region of a ship that has one color."""

    BOTTOM = 0
    STRIPE = 1  # the boot top, just above the waterline
    HULL = 2
    DECK = 3
    HOUSE = 4
    TOP = 5  # funnel tops and mastheads


@dataclass(frozen=True, eq=False)
class ZonedMesh:
    """A mesh that is split along its horizontal zone boundaries."""

    mesh: Mesh
    source_indices: np.ndarray  # (T,) each triangle's index before the splits
    zones: np.ndarray  # (T,) PaintZone values


def assign_paint_zones(mesh: Mesh, face_mask: np.ndarray) -> ZonedMesh:
    """Assign a zone to each triangle. Zones end at horizontal planes or creases, so no boundary is jagged.

    Args:
        mesh: A normalized ship.
        face_mask: (T,) mask of the triangles that can be split.
    """
    hull = measure_hull(sample_surface_points(mesh, 30_000))
    # A cruise ship's side continues to the top deck, but its hull color does not.
    max_freeboard = min(0.42 * hull.beam, 1.5 + 0.06 * hull.length)
    freeboard = max(min(hull.deck_z, max_freeboard), 0.01 * hull.length)
    stripe_z = min(0.2 * freeboard, 0.012 * hull.length)
    sheer_z = freeboard * (2.0 if hull.deck_z < 1.2 * freeboard else 1.0)
    max_z = float(mesh.vertices[:, 2].max())
    top_zone_z = max(freeboard + 0.7 * (max_z - freeboard), sheer_z)

    corners = mesh.corners
    group_ids = label_smooth_groups(mesh)
    area_vectors = compute_area_vectors(corners)
    group_min, group_max = compute_group_bounds(corners, group_ids)
    group_extents = group_max - group_min
    group_areas = np.maximum(np.bincount(group_ids, np.linalg.norm(area_vectors, axis=1)), 1e-30)
    is_horizontal = (np.bincount(group_ids, np.abs(area_vectors[:, 2])) / group_areas > 0.9)[group_ids]
    # Masts and deckhouses also start below the rail, but are neither outboard nor long and immersed.
    is_outboard = np.maximum(group_max[:, 1], -group_min[:, 1]) > 0.4 * hull.beam
    is_immersed = (group_min[:, 2] < stripe_z) & (group_extents[:, :2].max(axis=1) > 0.04 * hull.length)
    is_shell = ((group_min[:, 2] < 0.7 * freeboard) & (is_outboard | is_immersed))[group_ids]
    # Where rounded edges join the deck and the side in one group, each face is classified by its slope.
    is_deck = is_horizontal | (is_shell & (np.abs(normalize_vectors(area_vectors)[:, 2]) > 0.95))
    is_deck &= (group_min[:, 2] < sheer_z + 0.3 * freeboard)[group_ids]
    is_deck &= corners[..., 2].min(axis=1) > stripe_z / 10
    is_top = ((group_min[:, 2] > top_zone_z) & (group_extents[:, 0] < 0.12 * hull.length))[group_ids]
    is_below_rail = (group_max[:, 2] < 1.15 * freeboard)[group_ids]

    source_indices = np.arange(len(face_mask))
    for z, split_mask in (
        (0.0, face_mask),
        (stripe_z, face_mask),
        (sheer_z, face_mask & is_shell & ~is_deck),
    ):
        mesh, parent_indices = split_mesh_at_height(mesh, z, split_mask[source_indices])
        source_indices = source_indices[parent_indices]
    center_z = mesh.vertices[:, 2][mesh.triangles].mean(axis=1)
    zone_masks = {  # The first match applies.
        PaintZone.BOTTOM: center_z < 0,
        PaintZone.DECK: is_deck[source_indices]
        & ((center_z > 0.7 * freeboard) | is_horizontal[source_indices]),
        PaintZone.STRIPE: center_z < stripe_z,
        PaintZone.HULL: (is_shell[source_indices] & (center_z < sheer_z)) | is_below_rail[source_indices],
        PaintZone.TOP: is_top[source_indices],
    }
    zones = np.select(list(zone_masks.values()), list(zone_masks), PaintZone.HOUSE)
    return ZonedMesh(mesh, source_indices, zones)
