"""Export of built-in ships as GLB files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blender_scenes.errors import UserError
from blender_scenes.fleet import SHIP_TYPES, build_ship, get_ship_type
from synthgen.blender_check import require_blender
from synthgen.ships.manifest import MANIFEST_NAME
from synthgen.utils.atomic_io import write_atomically
from synthgen.utils.config import read_toml
from synthgen.utils.filesystem import is_system_entry
from synthgen.utils.outputs import check_output_directory
from synthgen.utils.progress import show_progress
from synthgen.workers import WorkerCrash, Workers

_MANIFEST_ENTRY_TEMPLATE = """
["{table_name}"]
up = "+Y"
bow = "+X"
length_m = {length_m:.3f}
waterline = 0.0
paint = false
keep = "*"
"""


@dataclass(frozen=True)
class FleetExportResult:
    """The files that an export wrote, and those that already existed."""

    written: list[Path]
    kept: list[Path]


@dataclass(frozen=True)
class _ExportTask:
    type_name: str
    seed: int
    path: Path

    @property
    def temporary_path(self) -> Path:
        """A hidden path, so that `--ships` does not load the partial file of a killed export."""
        return self.path.with_name(f".{self.path.name}")


def export_fleet(
    out: Path, types: Sequence[str] | None = None, count: int = 1, seed: int = 0, workers: int | None = None
) -> FleetExportResult:
    """Write built-in ships as `out`/TYPE/TYPE-SEED.glb, each holding `build_ship(TYPE, SEED)`.

    Existing files are not modified. Each new file gets an entry in `out`/ships.toml, so that `--ships`
    loads it with its original orientation, length and waterline.

    Args:
        out: The output directory.
        types: Keys of `SHIP_TYPES`. Defaults to all of them.
        count: Number of ships of each type.
        seed: Seed of the first ship of each type. The other seeds are consecutive.
        workers: Number of Blender processes. Defaults to one per core.
    """
    type_names = list(dict.fromkeys(SHIP_TYPES if types is None else types))
    for type_name in type_names:
        get_ship_type(type_name)  # Rejects an unknown name before anything is written.
    check_output_directory(out, is_resumable=_is_model_library)
    manifest_path = out / MANIFEST_NAME
    manifest = read_toml(manifest_path) if manifest_path.exists() else {}
    tasks = [
        _ExportTask(type_name, ship_seed, out.absolute() / type_name / f"{type_name}-{ship_seed:04}.glb")
        for type_name in type_names
        for ship_seed in range(seed, seed + count)
    ]
    existing_paths = [task.path for task in tasks if task.path.exists()]
    pending_tasks = [task for task in tasks if not task.path.exists()]

    with (
        Workers(workers) as pool,
        show_progress("Exporting", len(pending_tasks), enabled=bool(pending_tasks)) as advance,
    ):
        if pending_tasks:
            require_blender(pool)
        for task in pending_tasks:
            task.path.parent.mkdir(parents=True, exist_ok=True)
        for task, length_m in pool.run_tasks(_export_ship, pending_tasks):
            if isinstance(length_m, WorkerCrash):
                raise UserError(
                    f"Blender crashed while writing {task.path}. Set SYNTHGEN_BLENDER_LOG=1 to see its log."
                )
            table_name = f"{task.type_name}/{task.path.name}"
            # The worker has written the temporary file. It is renamed only after its manifest entry is
            # written, because a later export skips every file that exists.
            with write_atomically(task.path, task.temporary_path):
                if table_name not in manifest:
                    with manifest_path.open("a", encoding="utf-8") as file:
                        file.write(_MANIFEST_ENTRY_TEMPLATE.format(table_name=table_name, length_m=length_m))
            advance(1)
    return FleetExportResult(written=[task.path for task in pending_tasks], kept=existing_paths)


def _is_model_library(path: Path) -> bool:
    """Return whether `path` has a ships.toml, or the type directories that an export creates before it."""
    names = {entry.name for entry in path.iterdir() if not is_system_entry(entry.name)}
    return MANIFEST_NAME in names or names.issubset(SHIP_TYPES)


def _export_ship(task: _ExportTask) -> float:
    """Write one ship to its temporary path, and return its length in meters. Runs in a worker process."""
    from blender_scenes.blender.export import write_glb

    mesh = build_ship(task.type_name, task.seed)
    write_glb(mesh, task.path.stem, task.temporary_path)
    return float(np.ptp(mesh.vertices[:, 0]))
