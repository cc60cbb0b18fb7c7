"""Boxes, struts and surfaces of revolution."""

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.mesh import Mesh, concatenate_meshes, normalize_vectors
from blender_scenes.primitives.surfaces import build_loft, compute_cross_product
from blender_scenes.primitives.transforms import stack_xyz

_BOX_CORNERS = np.array([(x, y, z) for z in (0, 1) for y in (-0.5, 0.5) for x in (-0.5, 0.5)])
_BOX_FACES = np.array([0, 1, 4, 5, 1, 3, 5, 7, 3, 2, 7, 6, 2, 0, 6, 4, 4, 5, 6, 7, 2, 3, 0, 1])


def build_boxes(
    base_points: ArrayLike, sizes: ArrayLike, color: ArrayLike, taper: ArrayLike = 1, lean: float = 0
) -> Mesh:
    """Build upright boxes. `base_points`, `sizes` and `color` broadcast against each other.

    Args:
        base_points: (..., 3) centers of the bottom faces.
        sizes: (..., 3) extents along X, Y and Z.
        color: (..., 3) linear RGB.
        taper: Scale of the top face: one factor, or one each for X and Y.
        lean: Shift of the top face along X, as a fraction of the height.
    """
    return build_loft(
        compute_box_faces(base_points, sizes, taper, lean), np.asarray(color)[..., None, None, None, :]
    )


def compute_box_faces(
    base_points: ArrayLike, sizes: ArrayLike, taper: ArrayLike = 1, lean: float = 0
) -> np.ndarray:
    """Return the (..., 6, 2, 2, 3) face grids of `build_boxes`, in the order -Y, +X, +Y, -X, top, bottom."""
    unit_corners = _BOX_CORNERS.copy()
    unit_corners[4:, :2] *= taper
    corners = unit_corners * np.asarray(sizes)[..., None, :]
    corners[..., 0] += lean * corners[..., 2]
    corners = corners + np.asarray(base_points)[..., None, :]
    return corners.take(_BOX_FACES, axis=-2).reshape(*corners.shape[:-2], 6, 2, 2, 3)


def make_rectangle_ring(
    x_range: tuple[float, float], y_range: tuple[float, float], z: float = 0
) -> np.ndarray:
    """Return the (4, 3) corners of a horizontal rectangle, counterclockwise from above."""
    (x_min, x_max) = x_range
    (y_min, y_max) = y_range
    return stack_xyz((x_min, x_max, x_max, x_min), (y_min, y_min, y_max, y_max), z)


def build_struts(
    starts: ArrayLike,
    ends: ArrayLike,
    radius_m: ArrayLike,
    color: ArrayLike,
    *,
    side_count: int = 4,
    taper: float = 1,
    capped: bool = False,
) -> Mesh:
    """Build straight rods between pairs of points. The array arguments broadcast against each other.

    Args:
        starts: (..., 3) start points.
        ends: (..., 3) end points.
        radius_m: Radius at the start.
        color: (..., 3) linear RGB.
        side_count: Sides of the cross-section. More than four gives smooth shading.
        taper: Radius at the end divided by `radius_m`; 0 gives cones.
        capped: Whether to close both ends.
    """
    start_points, end_points = np.broadcast_arrays(np.asarray(starts, float), np.asarray(ends, float))
    axes = normalize_vectors(end_points - start_points)
    perpendiculars = normalize_vectors(
        compute_cross_product(axes, np.where(abs(axes[..., 1:2]) < 0.9, (0.0, 1.0, 0.0), (1.0, 0.0, 0.0)))
    )
    angles = ((np.arange(side_count) + 0.5) * 2 * np.pi / side_count)[:, None]
    binormals = compute_cross_product(axes, perpendiculars)
    ring = perpendiculars[..., None, :] * np.cos(angles) + binormals[..., None, :] * np.sin(angles)
    ring = ring * np.asarray(radius_m)[..., None, None]
    centers = np.stack([start_points, end_points], axis=-2)[..., None, :]
    rims = centers + np.stack([ring, ring * taper], axis=-3)
    colors = np.asarray(color)[..., None, None, :]
    barrel = build_loft(rims, colors, closed=True, smooth=side_count > 4)
    if not capped:
        return barrel
    discs = np.stack([np.broadcast_to(centers, rims.shape), rims], axis=-3)
    discs[..., 1, :, :, :] = discs[..., 1, ::-1, :, :].copy()  # The far cap faces the other way.
    return concatenate_meshes([barrel, build_loft(discs, colors[..., None, :], closed=True)])


def build_tube(path: ArrayLike, radius_m: float, color: ArrayLike, side_count: int = 4) -> Mesh:
    """Build a strut from each point of an (..., N, 3) path to the next."""
    points = np.asarray(path)
    return build_struts(points[..., :-1, :], points[..., 1:, :], radius_m, color, side_count=side_count)


def build_revolved_surface(
    radii: ArrayLike, heights: ArrayLike, color: ArrayLike, side_count: int = 12, smooth: bool = True
) -> Mesh:
    """Revolve a profile of (N,) `radii` and `heights` about the Z axis. `color` is (3,) or (N, 3)."""
    angles = np.arange(side_count) * 2 * np.pi / side_count
    radius_column = np.asarray(radii)[:, None]
    grid = stack_xyz(
        radius_column * np.cos(angles), radius_column * np.sin(angles), np.asarray(heights)[:, None]
    )
    return build_loft(grid, np.asarray(color)[..., None, :], closed=True, smooth=smooth)


def build_ellipsoid(center: ArrayLike, radii: ArrayLike, color: ArrayLike, side_count: int = 10) -> Mesh:
    """Build an axis-aligned ellipsoid. `radii` is one radius, for a sphere, or one per axis."""
    latitudes = np.linspace(0, np.pi, side_count // 2 + 2)
    sphere = build_revolved_surface(np.sin(latitudes).round(6), -np.cos(latitudes), color, side_count)
    return sphere.apply_transform(np.eye(3) * np.asarray(radii), center)
