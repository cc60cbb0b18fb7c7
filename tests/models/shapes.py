"""Simple ship meshes with known dimensions: bow toward +X, up +Z, and the hull's bottom at z = 0."""

from itertools import product

import numpy as np

from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.models.source import CoordinateConvention, SourceModel

GRAY = (0.8, 0.8, 0.8)


def triangulate_quads(quads):
    """Return (2Q, 3) triangles for (Q, 4) vertex indices."""
    return np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])


def build_grid_surface(grid, color=GRAY):
    """Return the surface through a (rows, columns, 3) grid of points."""
    grid = np.asarray(grid, float)
    index = np.arange(grid[..., 0].size).reshape(grid.shape[:2])
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1).reshape(-1, 4)
    return Mesh.from_triangles(grid.reshape(-1, 3), triangulate_quads(quads), color)


def build_box(min_xyz, max_xyz, color=GRAY):
    """Return an axis-aligned box of 12 triangles."""
    vertices = list(product(*zip(min_xyz, max_xyz, strict=True)))
    quads = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    return Mesh.from_triangles(vertices, triangulate_quads(quads), color)


def build_hull(length=30.0, beam=6.0, depth=3.0, has_deck=True, color=GRAY):
    """Return a round-bilged hull with a transom and a pointed bow."""
    stations = np.linspace(0, 1, 21)[:, None]
    angles = np.linspace(-np.pi / 2, np.pi / 2, 13)
    half_breadths = beam / 2 * (1 - np.clip((stations - 0.6) / 0.4, 0, 1) ** 2)
    x = (stations - 0.5) * length
    grid = np.dstack(np.broadcast_arrays(x, half_breadths * np.sin(angles), depth * (1 - np.cos(angles))))
    transom = build_grid_surface([grid[0, :7], grid[0, :5:-1]], color)
    decks = [build_grid_surface(grid[:, [0, -1]], color)] if has_deck else []
    return concatenate_meshes([build_grid_surface(grid, color), transom, *decks])


def build_coaster(color=GRAY):
    """Return a ship of 30 x 6 m and 3 m depth, with a deckhouse aft and a mast forward."""
    deckhouse = build_box((-12, -2, 3), (-6, 2, 7), color)
    mast = build_box((8, -0.1, 3), (8.2, 0.1, 9), color)
    return concatenate_meshes([build_hull(color=color), deckhouse, mast])


def build_sloop():
    """Return a 10 m sailboat that is taller than it is long, with a 2 m fin keel and an eased sail."""
    sail = Mesh.from_triangles([(0.9, 0, 2), (0.9, 0, 14), (-4, 1.5, 2)], [(0, 1, 2)], GRAY)
    fin = build_box((-0.7, -0.08, -2), (0.7, 0.08, 0.05))
    mast = build_box((0.9, -0.07, 1.4), (1.05, 0.07, 14))
    return concatenate_meshes([build_hull(10, 3.2, 1.4), fin, mast, sail])


def build_catamaran():
    """Return a 12 m catamaran whose bridge deck is 1.4 m above the keels."""
    hulls = [build_hull(12, 1.6, 1.5).apply_transform(offset=(0, y, 0)) for y in (-2.4, 2.4)]
    bridge_deck = build_box((-5, -2.6, 1.4), (2, 2.6, 1.7))
    cabin = build_box((-3, -1.8, 1.7), (1, 1.8, 3))
    return concatenate_meshes([*hulls, bridge_deck, cabin])


def build_rowing_boat():
    """Return an open hull with no floor."""
    return build_hull(4, 1.4, 0.6, has_deck=False)


def build_waterline_model():
    """Return a ship with vertical sides that end at z = 0, and no bottom."""
    outline = [(-15, -3), (8, -3), (15, 0), (8, 3), (-15, 3), (-15, -3)]
    sides = build_grid_surface([[(x, y, z) for x, y in outline] for z in (0, 3)])
    deck = Mesh.from_triangles([(x, y, 3) for x, y in outline], [(0, 1, 2), (0, 2, 3), (0, 3, 4)], GRAY)
    return concatenate_meshes([sides, deck, build_box((-12, -2, 3), (-6, 2, 7))])


def build_source_model(ship, **extra_parts):
    """Return a SourceModel with the part "ship", and one part for each keyword."""
    parts = {"ship": ship, **extra_parts}
    part_ids = np.repeat(np.arange(len(parts)), [len(part.triangles) for part in parts.values()])
    mesh = concatenate_meshes(list(parts.values()))
    return SourceModel(mesh, part_ids, tuple(parts), np.zeros(len(part_ids), bool), CoordinateConvention())


def write_obj(path, mesh):
    """Write the vertices and triangles of `mesh`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    vertex_lines = [f"v {x} {y} {z}" for x, y, z in mesh.vertices]
    face_lines = [f"f {a} {b} {c}" for a, b, c in mesh.triangles + 1]
    path.write_text("\n".join(vertex_lines + face_lines))
    return path


def cast_ray(mesh, axis, sign, position):
    """Return the coordinate along `axis` and the triangle index of a ray's first hit, or None.

    Args:
        sign: 1 for a ray from the positive side of `axis`, or -1.
        position: The ray's other two coordinates.
    """
    corners = mesh.corners.astype(float)
    (ax, ay), (bx, by), (cx, cy) = (np.delete(corners, axis, 2) - position).transpose(1, 2, 0)
    weights = np.column_stack([bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx])
    hit_faces = np.flatnonzero((weights > 0).all(axis=1) | (weights < 0).all(axis=1))
    if not len(hit_faces):
        return None
    depths = (weights[hit_faces] * corners[hit_faces, :, axis]).sum(axis=1) / weights[hit_faces].sum(axis=1)
    nearest = (sign * depths).argmax()
    return depths[nearest], hit_faces[nearest]
