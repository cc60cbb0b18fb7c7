"""Triangulation of a hull: shell, transom, bulwarks, deck and bulbous bow."""

import numpy as np

from blender_scenes.fleet.hull import Hull
from blender_scenes.fleet.livery import Livery
from blender_scenes.fleet.topsides import Topsides
from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives import build_ellipsoid, build_loft

_TO_STARBOARD = np.array([1, -1, 1])


def build_hull_mesh(hull: Hull, topsides: Topsides, livery: Livery) -> Mesh:
    """Build the textured mesh of one hull, with its deck."""
    parts = [_build_shell(hull, topsides), _build_deck(hull, livery)]
    if hull.has_bulb:
        parts.append(_build_bulb(hull, livery))
    return concatenate_meshes(parts)


def _build_shell(hull: Hull, topsides: Topsides) -> Mesh:
    rail_z = hull.rail[:, 2]
    underwater_z = np.outer((-1, -0.8, -0.4), np.full_like(rail_z, hull.draught_m))
    port = hull.compute_port_points(np.vstack([underwater_z, np.outer(np.linspace(0, 1, 8), rail_z)]))
    starboard = port * _TO_STARBOARD
    sides = np.stack([starboard, port[:, ::-1]])
    transom = np.stack([port[:, 0], starboard[:, 0]], axis=1)
    texture = topsides.render_texture()
    return concatenate_meshes(
        [
            build_loft(sides, 1, smooth=True, uvs=topsides.compute_side_uvs(sides), texture=texture),
            build_loft(transom, 1, uvs=topsides.compute_transom_uvs(transom), texture=texture),
        ]
    )


def _build_deck(hull: Hull, livery: Livery) -> Mesh:
    """Build the deck, and the inner face and top of the plating above it."""
    thickness_m = min(0.25, 0.03 * hull.beam_m)
    inner_edges = np.stack([hull.rail, hull.deck_edge])
    inner_rail, inner_deck_edge = inner_edges  # Views, which the next two assignments update.
    inner_edges[..., 1] = np.maximum(inner_edges[..., 1] - thickness_m, 0)
    inner_edges[..., 0] = inner_edges[..., 0].clip(
        inner_edges[:, :1, 0] + thickness_m, inner_edges[:, -1:, 0] - thickness_m
    )
    lining = np.stack([hull.rail, inner_rail, inner_deck_edge])
    lining = np.concatenate([lining * _TO_STARBOARD, lining[:, ::-1]], axis=1)
    run, _, rise = np.diff(inner_deck_edge, axis=0).T
    is_wall = abs(rise) > 0.4 * run
    edges = np.stack([inner_deck_edge[:-1], inner_deck_edge[1:]], axis=1)
    colors = np.where(is_wall[:, None], livery.house, livery.deck)
    deck = build_loft(np.stack([edges * _TO_STARBOARD, edges], axis=1), colors[:, None, None])
    return concatenate_meshes([build_loft(lining, livery.lining, closed=True), deck])


def _build_bulb(hull: Hull, livery: Livery) -> Mesh:
    """Build the bulbous bow. Its top is just below the boot stripe, so it shows on an unloaded ship."""
    half_height_m = 0.3 * (hull.draught_m + hull.boot_m)
    half_length_m = 0.055 * hull.length_m
    tip_x_m = min(hull.length_m, float(hull.compute_stem_x(0)) + 0.5 * half_length_m)
    center = (tip_x_m - half_length_m, 0, 0.8 * hull.boot_m - 0.4 - half_height_m)
    return build_ellipsoid(
        center, (half_length_m, 0.085 * hull.beam_m, half_height_m), 0.7 * livery.bottom, side_count=12
    )
