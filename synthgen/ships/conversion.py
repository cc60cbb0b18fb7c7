"""The worker task that reads one model file, normalizes it and saves its mesh."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blender_scenes.errors import DISK_FULL_ERRNOS, create_temp_disk_full_error
from blender_scenes.mesh import Mesh
from blender_scenes.models.normalize import ModelEstimates, normalize_model
from blender_scenes.models.source import ModelError
from synthgen.ships.manifest import ManifestEntry
from synthgen.utils.atomic_io import write_atomically


@dataclass(frozen=True)
class ShipModel:
    """One converted model file. `Mesh.load(mesh_path)` returns the normalized ship."""

    name: str  # the file's path relative to the model directory, with forward slashes
    type: str
    length_m: float
    beam_m: float  # overall
    height_m: float  # above the waterline
    triangles: int
    mesh_path: Path
    digest: str  # of the mesh only, so it is independent of the file's path and time
    credit: dict[str, str]
    decisions: ModelEstimates
    notes: tuple[str, ...]  # what was dropped, added or missing
    parts: tuple[str, ...]  # the names that `drop` and `keep` accept


@dataclass(frozen=True)
class ConversionTask:
    """One model file, with its settings."""

    path: Path
    name: str  # as in ShipModel
    ship_type: str
    entry: ManifestEntry
    output_directory: Path


@dataclass(frozen=True)
class ConversionResult:
    """The converted ship or an error message, and the other model files that the file references."""

    ship_or_error: ShipModel | str
    included_paths: tuple[Path, ...] = ()


def convert_model(task: ConversionTask) -> ConversionResult:
    """Convert one model. This loads Blender, so it must run in a worker process."""
    from blender_scenes.blender.importers.model_reader import read_model

    included_paths: tuple[Path, ...] = ()
    try:
        source = read_model(task.path)
        included_paths = source.included_paths
        model = normalize_model(source, task.ship_type, task.name.split("/", 1)[-1], task.entry.overrides)
    except ModelError as error:
        return ConversionResult(str(error), included_paths)
    except Exception as error:  # A corrupt file can raise anything, and must not hide other files' errors.
        if isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS:
            raise create_temp_disk_full_error(task.output_directory) from error
        message = f"reading it failed ({error!r}). Export it again, preferably as .glb."
        return ConversionResult(message, included_paths)

    mesh = model.mesh
    digest = _compute_mesh_digest(mesh)
    mesh_path = task.output_directory / f"{digest}.npz"
    # Two workers can write the same digest. The mesh is rewritten on every run, so it needs no fsync.
    with write_atomically(mesh_path, mesh_path.with_suffix(f".{os.getpid()}.partial"), sync=False) as path:
        mesh.save(path)
    ship = ShipModel(
        name=task.name,
        type=task.ship_type,
        length_m=float(model.estimates.length_m.value),
        beam_m=float(np.ptp(mesh.vertices[:, 1])),
        height_m=float(mesh.vertices[:, 2].max()),
        triangles=len(mesh.triangles),
        mesh_path=mesh_path,
        digest=digest,
        credit=task.entry.credit,
        decisions=model.estimates,
        notes=model.notes,
        parts=tuple(sorted(set(source.part_names))),
    )
    return ConversionResult(ship, included_paths)


def _compute_mesh_digest(mesh: Mesh) -> str:
    hasher = hashlib.sha256()
    arrays = (mesh.vertices, mesh.triangles, mesh.normals, mesh.colours, mesh.uvs, mesh.texture_ids)
    for array in (*arrays, *mesh.textures):
        hasher.update(str(array.shape).encode())
        hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()[:32]
