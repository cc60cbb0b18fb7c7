"""The pipeline from a file's triangles to a normalized ship.

A normalized ship is in meters: bow toward +X, up toward +Z, and the origin amidships on the waterline.
"""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from blender_scenes.mesh import (
    Mesh,
    compute_area_vectors,
    concatenate_meshes,
    normalize_vectors,
    sample_surface_points,
)
from blender_scenes.models.cleanup import remove_non_ship_geometry
from blender_scenes.models.coplanar_faces import separate_coplanar_faces
from blender_scenes.models.floor import build_floor
from blender_scenes.models.hull_measurements import HullMeasurements, measure_hull
from blender_scenes.models.orientation import estimate_orientation
from blender_scenes.models.overrides import OVERRIDE_REASON, Estimate, ModelOverrides
from blender_scenes.models.paint import apply_livery, find_unpainted_faces
from blender_scenes.models.source import Axis, ModelError, SourceModel
from blender_scenes.models.type_priors import ShipTypePrior, estimate_length, select_type_prior
from blender_scenes.models.waterline import estimate_waterline

_SURFACE_SAMPLE_COUNT = 60_000


@dataclass(frozen=True)
class ModelEstimates:
    """The values that normalization used. The field names are keys of ships.toml and of --json."""

    up: Estimate[Axis]  # in the file's axes
    bow: Estimate[Axis]
    length_m: Estimate[float]  # overall
    draught_m: Estimate[float]  # to the lowest point
    paint: Estimate[str]


@dataclass(frozen=True, eq=False)
class NormalizedModel:
    """A normalized ship, with notes on the geometry that was dropped, added or missing."""

    mesh: Mesh
    estimates: ModelEstimates
    notes: tuple[str, ...]


def normalize_model(
    source: SourceModel, type_name: str = "ship", file_name: str = "", overrides: ModelOverrides | None = None
) -> NormalizedModel:
    """Clean, orient, scale, position and paint a model. `type_name` and `file_name` select its type prior."""
    overrides = overrides or ModelOverrides()
    source = remove_non_ship_geometry(source, overrides)
    points = sample_surface_points(source.mesh, _SURFACE_SAMPLE_COUNT)
    orientation = estimate_orientation(source.mesh, points, source.convention, overrides)
    mesh = source.mesh.apply_transform(orientation.rotation)
    points = points @ orientation.rotation.T
    min_xyz = mesh.vertices.min(axis=0).astype(float)
    max_xyz = mesh.vertices.max(axis=0).astype(float)
    extents = max_xyz - min_xyz
    if extents.min() < 1e-4 * extents.max():
        raise ModelError("it is flat, like a drawing or a ground plane. Use a three-dimensional model.")

    hull = measure_hull(points)
    length_beam_ratio = hull.length / hull.beam
    prior = select_type_prior(type_name, file_name, length_beam_ratio)
    if overrides.length_m is None:
        length = estimate_length(
            prior, float(extents[0]), length_beam_ratio, source.convention.meters_per_unit
        )
    else:
        length = Estimate(overrides.length_m, OVERRIDE_REASON)
    scale = length.value / extents[0]
    waterline = _resolve_waterline_override(mesh, overrides, scale) or estimate_waterline(
        mesh, points, hull, prior
    )
    origin = np.array([(min_xyz[0] + max_xyz[0]) / 2, _estimate_centerline(mesh, hull), waterline.value])
    mesh = _repair_normals(mesh.apply_transform(offset=-origin).apply_transform(np.eye(3) * scale))

    is_unpainted = source.is_unpainted
    notes = source.notes
    floor = build_floor(mesh, (points - origin) * scale)
    if floor is not None:
        mesh = concatenate_meshes([mesh, floor])
        is_unpainted = np.append(is_unpainted, np.full(len(floor.triangles), is_unpainted.all()))
        notes += ("added a floor, so that the sea does not show inside the open hull",)
    mesh, paint = _paint_ship(separate_coplanar_faces(mesh), is_unpainted, prior, overrides)
    draught = Estimate(float((waterline.value - min_xyz[2]) * scale), waterline.reason)
    estimates = ModelEstimates(orientation.up, orientation.bow, length, draught, paint)
    return NormalizedModel(_remove_unused_data(mesh), estimates, notes)


def _resolve_waterline_override(
    mesh: Mesh, overrides: ModelOverrides, scale: float
) -> Estimate[float] | None:
    """Return the z that `draught_m` or `waterline` sets, in the units of the upright, unscaled `mesh`."""
    min_z = float(mesh.vertices[:, 2].min())
    max_z = float(mesh.vertices[:, 2].max())
    if overrides.draught_m is not None:
        height_m = (max_z - min_z) * scale
        if overrides.draught_m >= height_m:
            raise ModelError(
                f"draught_m = {overrides.draught_m:g} in ships.toml would submerge the ship, which is "
                f"{height_m:.3g} m from keel to top. Reduce draught_m, or increase length_m."
            )
        return Estimate(min_z + overrides.draught_m / scale, OVERRIDE_REASON)
    if overrides.waterline is not None:
        sign = -1 if overrides.up and overrides.up[0] == "-" else 1
        waterline_z = sign * overrides.waterline
        if not min_z - 1e-4 * (max_z - min_z) <= waterline_z < max_z:
            low, high = sorted((sign * min_z, sign * max_z))
            raise ModelError(
                f"waterline = {overrides.waterline:g} in ships.toml does not intersect the ship. Give a "
                f"value from {low:.4g} to {high:.4g}, in the file's units."
            )
        return Estimate(waterline_z, OVERRIDE_REASON)
    return None


def _estimate_centerline(mesh: Mesh, hull: HullMeasurements) -> float:
    # The center of the bounding box is exact, unless a boom or a crane extends to one side.
    center_y = float(mesh.vertices[:, 1].min() + mesh.vertices[:, 1].max()) / 2
    return center_y if abs(center_y - hull.centerline_y) < 0.02 * hull.beam else hull.centerline_y


def _repair_normals(mesh: Mesh) -> Mesh:
    """Flip the normals that oppose their face, and replace zero or tangential ones with the face normal."""
    face_normals = normalize_vectors(compute_area_vectors(mesh.corners))[:, None]
    cosines = np.sum(mesh.normals * face_normals, axis=2, keepdims=True)
    normals = np.where(np.abs(cosines) > 0.05, mesh.normals * np.sign(cosines), face_normals)
    return replace(mesh, normals=normals)


def _paint_ship(
    mesh: Mesh, is_unpainted: np.ndarray, prior: ShipTypePrior, overrides: ModelOverrides
) -> tuple[Mesh, Estimate[str]]:
    if overrides.paint is None:
        face_mask = find_unpainted_faces(mesh, is_unpainted)
    else:
        face_mask = np.full(len(is_unpainted), overrides.paint)
    if not face_mask.any():
        return mesh, Estimate("own", "the file's colours" if overrides.paint is None else OVERRIDE_REASON)
    areas = np.linalg.norm(compute_area_vectors(mesh.corners), axis=1)
    area_fraction = areas[face_mask].sum() / areas.sum()
    # The seed depends only on the mesh, so the colors stay the same when the file is renamed or moved.
    rng = np.random.default_rng(zlib.crc32(mesh.triangles.tobytes()))
    reason = OVERRIDE_REASON if overrides.paint else f"{area_fraction:.0%} of the surface had no colour"
    return apply_livery(mesh, face_mask, prior.livery, rng), Estimate(f"{prior.livery} livery", reason)


def _remove_unused_data(mesh: Mesh) -> Mesh:
    """Remove the vertices and textures that no triangle references."""
    used_ids = np.unique(mesh.texture_ids[mesh.texture_ids >= 0])
    new_ids = np.where(mesh.texture_ids < 0, mesh.texture_ids, np.searchsorted(used_ids, mesh.texture_ids))
    textures = tuple(mesh.textures[texture_id] for texture_id in used_ids)
    mesh = replace(mesh, texture_ids=new_ids.astype(np.int32), textures=textures)
    return mesh.select_triangles(np.ones(len(new_ids), bool))
