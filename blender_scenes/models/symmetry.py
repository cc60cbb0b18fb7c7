"""Estimation of a model's three natural axes from its mirror symmetry and its face normals."""

import numpy as np
import scipy

from blender_scenes.mesh import Mesh, compute_area_vectors, normalize_vectors

_QUERY_POINT_COUNT = 600
_NORMAL_SAMPLE_COUNT = 4000
_ALIGNED_COSINE = np.cos(np.radians(1.5))  # A normal within this angle of an axis is aligned with it.
_MIN_WHOLE_MODEL_SYMMETRY = 0.8
_MAX_HEEL_SINE = np.sin(np.radians(20))  # A boat under sail keeps the heel that it was modeled with.
_DUPLICATE_AXIS_COSINE = np.cos(np.radians(0.2))
_FILE_AXES_BONUS = 0.2


class SymmetryScorer:
    """Measures how well (N, 3) surface points match their reflection in a plane."""

    def __init__(self, points: np.ndarray) -> None:
        self._points = points[:: max(1, len(points) // 20_000)]
        self._query_points = points[1 :: max(1, len(points) // _QUERY_POINT_COUNT)]
        self._slab_centroids = np.array([slab.mean(axis=0) for _, slab in _select_end_slabs(points)])
        self._tree = scipy.spatial.cKDTree(self._points, balanced_tree=False, compact_nodes=False)
        self._tolerance = 3 * np.median(self._tree.query(self._query_points, k=2)[0][:, 1]) + 1e-9

    def score_plane(self, normal: np.ndarray) -> float:
        """Return the symmetry, from 0 to 1, about the best plane with the unit vector `normal`."""
        projections = self._points @ normal
        midrange = (projections.min() + projections.max()) / 2
        offsets = np.array([projections.mean(), midrange, *(self._slab_centroids @ normal)])
        unique_indices = np.unique(np.rint(4 * (offsets - offsets[0]) / self._tolerance), return_index=True)[
            1
        ]
        best_offset = max(
            offsets[unique_indices], key=lambda offset: self._compute_match_fraction(normal, offset, stride=6)
        )
        return self._compute_match_fraction(normal, best_offset)

    def refine_normal(self, normal: np.ndarray) -> np.ndarray:
        """Refine the normal of a symmetry plane by iterative closest point.

        A sail or a crane on one side biases an initial estimate from principal components.
        """
        offset = (self._points @ normal).mean()
        for radius_factor in (6, 4, 3, 2, 2, 1, 1, 1):
            distances, indices = self._query_reflections(self._query_points, normal, offset, radius_factor)
            is_matched = np.isfinite(distances)
            if is_matched.sum() < 20:
                break
            sources = self._query_points[is_matched]
            targets = self._points[indices[is_matched]]
            center = (sources + targets).mean(axis=0) / 2
            cross_covariance = (sources - center).T @ (targets - center)
            normal = np.linalg.eigh(cross_covariance + cross_covariance.T)[1][:, 0]
            offset = center @ normal
        return normal

    def _compute_match_fraction(self, normal: np.ndarray, offset: float, stride: int = 1) -> float:
        # Points in the plane, such as those of a flat sail, match themselves and are excluded.
        points = self._query_points[::stride]
        points = points[np.abs(points @ normal - offset) > self._tolerance / 2]
        distances, _ = self._query_reflections(points, normal, offset, 1)
        return float(np.isfinite(distances).sum() / (len(points) + 1))

    def _query_reflections(
        self, points: np.ndarray, normal: np.ndarray, offset: float, radius_factor: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distance to, and the index of, the surface point nearest each point's reflection.

        A distance over `radius_factor` times the tolerance is returned as infinity.
        """
        reflections = points - 2 * np.outer(points @ normal - offset, normal)
        return self._tree.query(reflections, distance_upper_bound=radius_factor * self._tolerance)


def estimate_model_axes(mesh: Mesh, points: np.ndarray, scorer: SymmetryScorer) -> np.ndarray:
    """Return (3, 3) orthonormal rows: the file's axes, unless others fit the model clearly better.

    Args:
        points: (N, 3) samples of the mesh's surface, from which `scorer` was created.
    """
    area_vectors = compute_area_vectors(mesh.corners.astype(np.float64))
    areas = np.linalg.norm(area_vectors, axis=1)
    quantiles = (np.arange(_NORMAL_SAMPLE_COUNT) + 0.5) / _NORMAL_SAMPLE_COUNT
    normals = normalize_vectors(area_vectors[np.searchsorted(np.cumsum(areas), quantiles * areas.sum())])
    sparse_points = points[:: len(points) // _NORMAL_SAMPLE_COUNT]

    def compute_log_volume(axes: np.ndarray) -> float:
        extents = np.ptp(axes @ sparse_points.T, axis=1)
        return np.log(extents + 1e-3 * extents.max()).sum()

    def score_axes(axes: np.ndarray) -> float:
        aligned_fraction = (np.abs(axes @ normals.T).max(axis=0) > _ALIGNED_COSINE).mean()
        return max(map(scorer.score_plane, axes)) + 0.5 * aligned_fraction - 0.25 * compute_log_volume(axes)

    file_axes = np.eye(3)
    principal_axes = np.linalg.eigh(np.cov(points.T))[1].T
    is_compact = compute_log_volume(file_axes) < compute_log_volume(principal_axes) + 0.05
    if is_compact and max(map(scorer.score_plane, file_axes)) > 0.95:
        return file_axes  # Nearly every file is axis-aligned.

    plane_normals = [*map(scorer.refine_normal, principal_axes), *principal_axes]
    if max(map(scorer.score_plane, plane_normals)) < _MIN_WHOLE_MODEL_SYMMETRY:
        hull_axes = _estimate_hull_axes(points)
        if hull_axes is not None:
            return hull_axes

    candidates = [(score_axes(file_axes) + _FILE_AXES_BONUS, file_axes)]
    tested_axes: list[np.ndarray] = []
    for plane_normal in plane_normals:
        transverse_axis = _snap_to_face_normals(plane_normal, normals)
        if any(abs(transverse_axis @ tested) > _DUPLICATE_AXIS_COSINE for tested in tested_axes):
            continue
        symmetry = scorer.score_plane(transverse_axis)
        if symmetry < 0.4:
            continue
        tested_axes.append(transverse_axis)
        # Models are often rotated about their up axis but seldom pitched; sheer and rake only resemble that.
        for file_axis in file_axes[np.abs(transverse_axis) < 0.15]:
            axes = _build_orthonormal_basis(file_axis, transverse_axis)
            candidates.append((score_axes(axes) + 0.7 * _FILE_AXES_BONUS, axes))
        if symmetry > 0.6:
            axes = _estimate_level_axes(transverse_axis, normals, sparse_points)
            candidates.append((score_axes(axes), axes))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _select_end_slabs(points: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each signed file axis, with the points in the lowest sixth of the model along it."""
    # One of the six slabs is the hull without its sails.
    slabs = []
    for axis in (*np.eye(3), *-np.eye(3)):
        projections = points @ axis
        slabs.append((axis, points[projections <= projections.min() + np.ptp(projections) / 6]))
    return slabs


def _estimate_hull_axes(points: np.ndarray) -> np.ndarray | None:
    """Return the axes of the hull alone, for an asymmetric model such as a boat with its sails eased."""
    candidates = []
    for axis, slab in _select_end_slabs(points):
        if len(slab) < 1000:
            continue
        scorer = SymmetryScorer(slab)
        projected_points = slab - np.outer(slab @ axis, axis)
        _, minor_axis, major_axis = np.linalg.eigh(np.cov(projected_points.T))[1].T
        transverse_axis = scorer.refine_normal(scorer.refine_normal(minor_axis))
        if abs(transverse_axis @ axis) >= _MAX_HEEL_SINE:
            continue
        symmetry = scorer.score_plane(transverse_axis)
        if symmetry > 0.6:
            axes = _build_orthonormal_basis(axis, transverse_axis)
            is_axis_aligned = np.abs(axes[1]).max() > _ALIGNED_COSINE
            candidates.append((symmetry * np.ptp(slab @ major_axis), np.eye(3) if is_axis_aligned else axes))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _snap_to_face_normals(direction: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return the median of the normals aligned with `direction`, which is more exact than a fit to points."""
    cosines = normals @ direction
    is_aligned = np.abs(cosines) > _ALIGNED_COSINE
    if is_aligned.mean() < 0.03:
        return direction
    return normalize_vectors(np.median(normals[is_aligned] * np.sign(cosines[is_aligned])[:, None], axis=0))


def _build_orthonormal_basis(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    third = normalize_vectors(np.cross(first, second))
    return np.array([first, np.cross(third, first), third])


def _estimate_level_axes(transverse_axis: np.ndarray, normals: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Search the pitch angles for axes that align decks and bulkheads, and give a small bounding box."""
    axes = _build_orthonormal_basis(transverse_axis, np.eye(3)[np.abs(transverse_axis).argmin()])
    angles = np.radians(np.arange(0, 90, 0.5))
    rotations = scipy.spatial.transform.Rotation.from_rotvec(np.outer(angles, transverse_axis)).as_matrix()
    axis_pairs = (rotations @ axes[1:].T).transpose(0, 2, 1)
    directions = axis_pairs.reshape(-1, 3).astype(np.float32)
    aligned_fractions = (np.abs(directions @ normals[::2].T.astype(np.float32)) > _ALIGNED_COSINE).mean(
        axis=1
    )
    extents = np.ptp(directions @ (points - points[0]).T.astype(np.float32), axis=1)
    scores = (aligned_fractions - 0.25 * np.log(extents + 1e-3 * extents.max())).reshape(-1, 2).sum(axis=1)
    best_pair = axis_pairs[scores.argmax()]
    best_axis = max(best_pair, key=lambda axis: (np.abs(normals @ axis) > _ALIGNED_COSINE).mean())
    return _build_orthonormal_basis(transverse_axis, _snap_to_face_normals(best_axis, normals))
