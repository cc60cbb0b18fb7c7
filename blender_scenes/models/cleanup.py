"""Removal of non-ship geometry: ground planes, wakes, backdrops, collision shapes and distant objects."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from blender_scenes.errors import format_suggestion
from blender_scenes.mesh import Mesh, compute_area_vectors, normalize_vectors
from blender_scenes.models.components import compute_group_bounds, label_connected_components
from blender_scenes.models.overrides import OVERRIDE_REASON, ModelOverrides
from blender_scenes.models.source import ModelError, SourceModel

_COLLIDER_NAME = re.compile(
    r"^U(CX|BX|SP|CP)_|collider|(^|[\W_])collisions?($|[\W_\d])|-(conv)?colonly$", re.I
)
_LOD_NAME = re.compile(r"[\W_]LOD_?(\d+)", re.I)
_WATER_NAME = re.compile(r"(^|[^a-z])(water|ocean|sea|wakes?|waves?|ground|terrain)($|[^a-z])", re.I)
_MAX_BACKGROUND_CANDIDATES = 8  # Background geometry is large, so only the largest components are tested.
_MAX_PLANAR_THICKNESS_RATIO = 0.02  # thickness / width
_MAX_GAP_FRACTION = 0.25  # of the ship's size


def remove_non_ship_geometry(source: SourceModel, overrides: ModelOverrides) -> SourceModel:
    """Remove degenerate triangles and the parts that are not the ship, and name those parts in `notes`."""
    is_part_dropped = _match_part_names(source, overrides.drop, "drop")
    is_part_kept = _match_part_names(source, overrides.keep, "keep")
    with np.errstate(all="ignore"):
        areas = np.linalg.norm(compute_area_vectors(source.mesh.corners.astype(np.float64)), axis=1)
    source = _remove_triangles(source, ~(np.isfinite(areas) & (areas > 0)), None)
    if not len(source.part_ids):
        raise ModelError("all of its faces have zero area. Export the ship again as a mesh.")
    source = _remove_triangles(source, (is_part_dropped & ~is_part_kept)[source.part_ids], OVERRIDE_REASON)
    if not len(source.part_ids):
        raise ModelError("`drop` in ships.toml matches every part. Name fewer parts.")

    is_proxy = (_find_proxy_parts(source.part_names) & ~is_part_kept)[source.part_ids]
    if not is_proxy.all():
        source = _remove_triangles(source, is_proxy, "a collision shape or a lower level of detail")
    component_ids = label_connected_components(source.mesh)
    for find_triangles, reason in (
        (_find_background_triangles, "ground, water or a backdrop"),
        (_find_distant_triangles, "far from the ship"),
    ):
        is_removed = find_triangles(source, component_ids) & ~is_part_kept[source.part_ids]
        source = _remove_triangles(source, is_removed, reason)
        component_ids = np.unique(component_ids[~is_removed], return_inverse=True)[1]
    return source


def format_name_list(names: Iterable[str], max_count: int = 4) -> str:
    """Join the first `max_count` distinct names, in sorted order, and count the others."""
    unique_names = sorted(set(names))
    omitted_count = len(unique_names) - max_count
    return ", ".join(unique_names[:max_count]) + (f" and {omitted_count} more" if omitted_count > 0 else "")


def _remove_triangles(source: SourceModel, is_removed: np.ndarray, reason: str | None) -> SourceModel:
    if not is_removed.any():
        return source
    names = format_name_list(source.part_names[part_id] for part_id in np.unique(source.part_ids[is_removed]))
    note = f"dropped {is_removed.sum()} triangles of {names}: {reason}"
    return replace(
        source,
        mesh=source.mesh.select_triangles(~is_removed),
        part_ids=source.part_ids[~is_removed],
        is_unpainted=source.is_unpainted[~is_removed],
        notes=(*source.notes, note) if reason else source.notes,
    )


def _match_part_names(source: SourceModel, patterns: tuple[str, ...], key: str) -> np.ndarray:
    """Return a mask of the parts that match any pattern. A pattern that matches no part is an error."""
    names = [name.casefold() for name in source.part_names]
    is_matched = np.zeros(len(names), bool)
    for pattern in patterns:
        matches = [name == pattern.casefold() or fnmatchcase(name, pattern.casefold()) for name in names]
        if not any(matches):
            hint = format_suggestion(pattern, source.part_names)
            raise ModelError(f"`{key}` in ships.toml names {pattern!r}, but it has no such part; {hint}")
        is_matched |= matches
    return is_matched


def _find_proxy_parts(names: tuple[str, ...]) -> np.ndarray:
    """Return a mask of the collision shapes, and of all levels of detail except the finest."""
    lod_levels = [int(match[1]) if match else None for match in map(_LOD_NAME.search, names)]
    finest_level = min((level for level in lod_levels if level is not None), default=0)
    return np.array(
        [
            bool(_COLLIDER_NAME.search(name)) or (level or 0) > finest_level
            for name, level in zip(names, lod_levels, strict=True)
        ]
    )


def _find_background_triangles(source: SourceModel, component_ids: np.ndarray) -> np.ndarray:
    """Return a (T,) mask of planes and water that extend beyond the ship, and of shells that enclose it."""
    mesh = source.mesh
    corners = mesh.corners.astype(np.float64)
    min_xyz, max_xyz = compute_group_bounds(corners, component_ids)
    diagonals = np.linalg.norm(max_xyz - min_xyz, axis=1)
    has_water_name = np.array([bool(_WATER_NAME.search(name)) for name in source.part_names])[source.part_ids]
    planar_axes = {}
    is_background = np.zeros(len(component_ids), bool)
    for component_id in np.argsort(-diagonals, kind="stable")[:_MAX_BACKGROUND_CANDIDATES]:
        is_member = component_ids == component_id
        axes = _compute_principal_axes(corners[is_member])
        thickness, width, length = np.sort(np.ptp(corners[is_member].reshape(-1, 3) @ axes.T, axis=0))
        # A hull can be named "Ocean Star", but is neither as flat nor as square as a body of water.
        has_water_shape = thickness < 0.25 * width or length < 1.5 * width
        is_water = has_water_name[is_member].all() and not has_water_name.all() and has_water_shape
        if thickness < _MAX_PLANAR_THICKNESS_RATIO * width or is_water:
            planar_axes[component_id] = axes
        elif length < min(1.3 * width, 3 * thickness) and _is_enclosing_shell(mesh, is_member, is_background):
            is_background |= is_member
    is_solid = ~np.isin(component_ids, list(planar_axes)) & ~is_background
    if not planar_axes or not is_solid.any():
        return is_background

    ship_points = corners[is_solid].reshape(-1, 3)
    ship_axes = _compute_principal_axes(corners[is_solid])
    longitudinal_axis = ship_axes[np.ptp(ship_points @ ship_axes.T, axis=0).argmax()]
    for component_id, axes in planar_axes.items():
        is_member = component_ids == component_id
        plane_points = corners[is_member].reshape(-1, 3)
        ship_extents = np.maximum(np.ptp(ship_points @ axes[:2].T, axis=0), 1e-30)
        extent_ratios = np.ptp(plane_points @ axes[:2].T, axis=0) / ship_extents
        # A sail is also planar, but is never much longer than the hull.
        length_ratio = np.ptp(plane_points @ longitudinal_axis) / np.ptp(ship_points @ longitudinal_axis)
        is_wide_water = has_water_name[is_member].all() and extent_ratios.max() > 1.15
        if extent_ratios.min() > 1.15 or length_ratio > 1.3 or is_wide_water:
            is_background |= is_member
    return is_background


def _compute_principal_axes(corners: np.ndarray) -> np.ndarray:
    """Return the area-weighted principal axes of (T, 3, 3) triangles as rows, largest variance first."""
    weights = np.linalg.norm(compute_area_vectors(corners), axis=1).repeat(3)
    covariance = np.cov(corners.reshape(-1, 3).T, aweights=weights, ddof=0)
    return normalize_vectors(np.linalg.eigh(covariance)[1].T[::-1])


def _is_enclosing_shell(mesh: Mesh, is_shell: np.ndarray, is_background: np.ndarray) -> bool:
    """Return whether the triangles `is_shell` surround all other foreground triangles, as a sky dome does."""
    shell_points = mesh.vertices[mesh.triangles[is_shell].ravel()]
    other_points = mesh.vertices[mesh.triangles[~is_shell & ~is_background].ravel()]
    if len(other_points) < len(shell_points) / 50:
        return False
    shell_extents = np.ptp(shell_points, axis=0)
    min_xyz = shell_points.min(axis=0) - 0.01 * shell_extents
    max_xyz = shell_points.max(axis=0) + 0.01 * shell_extents
    is_inside = (other_points >= min_xyz) & (other_points <= max_xyz)
    return bool(is_inside.all() and shell_extents.min() > 1.2 * np.ptp(other_points, axis=0).max())


def _find_distant_triangles(source: SourceModel, component_ids: np.ndarray) -> np.ndarray:
    """Return a (T,) mask of the components that no chain of neighbors links to the largest one."""
    corners = source.mesh.corners.astype(np.float64)
    min_xyz, max_xyz = compute_group_bounds(corners, component_ids)
    areas = np.bincount(component_ids, np.linalg.norm(compute_area_vectors(corners), axis=1))
    is_in_cluster = np.arange(len(areas)) == areas.argmax()
    while True:
        cluster_min = min_xyz[is_in_cluster].min(axis=0)
        cluster_max = max_xyz[is_in_cluster].max(axis=0)
        gaps = np.maximum(min_xyz - cluster_max, cluster_min - max_xyz).max(axis=1)
        is_near = gaps <= _MAX_GAP_FRACTION * (cluster_max - cluster_min).max()
        if is_near.sum() == is_in_cluster.sum():
            return ~is_in_cluster[component_ids]
        is_in_cluster = is_near
