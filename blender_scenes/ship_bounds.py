"""A ship's bounding geometry and pose, used to position it and to bound its projection in a frame."""

import itertools
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from blender_scenes.camera import compute_axis_rotation, compute_direction
from blender_scenes.mesh import Mesh, compute_area_vectors, sample_surface_points
from blender_scenes.scene import ShipInstance

_SLAB_COUNT = 16
_SURFACE_POINT_COUNT = 4000
_BOX_CORNER_MASK = np.array(list(itertools.product((False, True), repeat=3)))


@dataclass(frozen=True, eq=False)
class ShipBounds:
    """A simplified proxy of a ship's mesh, in the ship's coordinates and in metres."""

    outline: np.ndarray  # (N, 2) dense points on the convex hull, in plan view, of the part above water.
    waterline: np.ndarray  # (N, 2) vertices of the convex hull of the waterline.
    slabs: np.ndarray  # (N, 8, 3) corners of boxes whose union contains the mesh.
    surface_points: np.ndarray  # (N, 3) points sampled on the surface above the water.
    area_per_point_m2: float

    @classmethod
    def from_mesh(cls, mesh: Mesh) -> "ShipBounds":
        """Compute the bounds of a ship's mesh, whose waterline is at z = 0."""
        waterline_points = _intersect_edges_with_plane(mesh, _get_edges(mesh), 2, 1e-4)[:, :2]
        above_water = mesh.vertices[mesh.vertices[:, 2] >= 0, :2]
        footprint = _compute_convex_hull(np.concatenate([above_water, waterline_points]))
        waterline = _compute_convex_hull(waterline_points) if len(waterline_points) else footprint
        points = sample_surface_points(mesh, _SURFACE_POINT_COUNT)
        area_m2 = float(np.linalg.norm(compute_area_vectors(mesh.corners), axis=1).sum())
        return cls(
            outline=shapely.get_coordinates(footprint.segmentize(footprint.length / 400)),
            waterline=shapely.get_coordinates(waterline),
            slabs=compute_bounding_slabs(mesh),
            surface_points=points[points[:, 2] >= 0],
            area_per_point_m2=area_m2 / _SURFACE_POINT_COUNT,
        )

    @property
    def height_m(self) -> float:
        """The height of the highest point above the waterline."""
        return float(self.slabs[..., 2].max())

    @property
    def length_m(self) -> float:
        """The length of the part above the water."""
        return float(np.ptp(self.outline[:, 0]))


@dataclass(frozen=True, eq=False)
class ShipPose:
    """A ship's position and orientation in the world."""

    position: np.ndarray  # (3,) amidships on the waterline.
    heading_matrix: np.ndarray  # (3, 3) rotation by the heading only, which also applies to the wake.
    rotation_matrix: np.ndarray  # (3, 3) rotation by the heading, pitch and roll.

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        """Transform (..., 3) points from the ship's coordinates to the world's."""
        return points @ self.rotation_matrix.T + self.position

    def transform_outline(self, outline: np.ndarray) -> np.ndarray:
        """Transform (N, 2) plan-view points to world coordinates, ignoring pitch and roll."""
        return outline @ self.heading_matrix[:2, :2].T + self.position[:2]


def compute_ship_pose(ship: ShipInstance, bounds: ShipBounds) -> ShipPose:
    """Compute the pose on `ship.bearing_deg` that puts the ship's nearest point at `ship.range_m`."""
    aspect = compute_axis_rotation("z", ship.heading_deg - 90)
    lateral_m, radial_m = (bounds.outline @ aspect[:2, :2].T).T
    is_within_range = np.abs(lateral_m) < max(ship.range_m, np.abs(lateral_m).min() + 1e-6)
    depths_m = np.sqrt(np.maximum(ship.range_m**2 - lateral_m[is_within_range] ** 2, 0))
    distance_m = np.max(depths_m - radial_m[is_within_range])
    heading = compute_axis_rotation("z", -ship.bearing_deg) @ aspect
    rotation = (
        heading @ compute_axis_rotation("y", -ship.pitch_deg) @ compute_axis_rotation("x", ship.roll_deg)
    )
    return ShipPose(compute_direction(ship.bearing_deg) * distance_m, heading, rotation)


def compute_bounding_slabs(mesh: Mesh) -> np.ndarray:
    """Return the (N, 8, 3) corners of boxes, adjacent along X, that together contain every triangle."""
    x = mesh.vertices[:, 0]
    boundaries = np.linspace(x.min(), x.max(), _SLAB_COUNT + 1)
    slab_indices = np.searchsorted(boundaries[1:-1], x).astype(np.int8)
    edges = _get_edges(mesh)
    edges = edges[slab_indices[edges[:, 0]] != slab_indices[edges[:, 1]]]
    sections = [_intersect_edges_with_plane(mesh, edges, 0, boundary) for boundary in boundaries]
    boxes = []
    for index in range(_SLAB_COUNT):
        points = np.concatenate([mesh.vertices[slab_indices == index], *sections[index : index + 2]]).T.copy()
        if points.size:
            boxes.append(compute_box_corners(points.min(axis=1), points.max(axis=1)))
    return np.array(boxes, float)


def compute_box_corners(min_xyz: ArrayLike, max_xyz: ArrayLike) -> np.ndarray:
    """Return the (..., 8, 3) corners of axis-aligned boxes, given (3,) or (..., 1, 3) limits."""
    return np.where(_BOX_CORNER_MASK, max_xyz, min_xyz)


def _get_edges(mesh: Mesh) -> np.ndarray:
    return mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def _intersect_edges_with_plane(mesh: Mesh, edges: np.ndarray, axis: int, offset: float) -> np.ndarray:
    """Return the (N, 3) points at which (E, 2) edges cross the plane at `offset` along `axis`."""
    is_above = mesh.vertices[:, axis].astype(float) > offset
    crossing_edges = edges[is_above[edges[:, 0]] != is_above[edges[:, 1]]]
    start, end = mesh.vertices[crossing_edges].transpose(1, 0, 2)
    fraction = (offset - start[:, axis]) / (end[:, axis] - start[:, axis])
    return start + fraction[:, None] * (end - start)


def _compute_convex_hull(points: np.ndarray) -> shapely.Geometry:
    return shapely.linestrings(np.concatenate([points, points[:1]])).convex_hull
