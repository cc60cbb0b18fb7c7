"""Preparation of a user's HDRI skies for rendering."""

import hashlib
from pathlib import Path

import numpy as np

from blender_scenes.environment.environment_map import build_environment_map
from blender_scenes.errors import UserError, create_temp_disk_full_error
from blender_scenes.scene import Panorama
from synthgen.ships.files import get_relative_name
from synthgen.utils.filesystem import list_visible_files
from synthgen.workers import WorkerCrash, Workers

_HDRI_SUFFIXES = (".hdr", ".exr")


def prepare_skies(path: Path, cache_directory: Path, workers: Workers) -> tuple[Panorama, ...]:
    """Normalize HDRIs, and return them sorted by name.

    Args:
        path: An .hdr or .exr file, or a directory that is searched for them recursively.
        cache_directory: Receives each sky as a .npy file, named by its digest.
        workers: The processes that read the files.
    """
    root = path if path.is_dir() else path.parent
    files = list_visible_files(path) if path.is_dir() else [path]
    tasks = [
        (file.absolute(), get_relative_name(file, root), cache_directory)
        for file in files
        if file.suffix.lower() in _HDRI_SUFFIXES
    ]
    if not tasks or not path.exists():
        raise UserError(f"There is no .hdr or .exr file at {path}. Give --skies one, or a directory of them.")
    panoramas = []
    for (file, _, _), result in workers.run_tasks(_prepare_sky, tasks):
        if isinstance(result, WorkerCrash):
            raise UserError(
                f"Reading {file} crashed, so it is corrupt or too large. Export it at a lower resolution."
            )
        panoramas.append(result)
    return tuple(sorted(panoramas, key=lambda panorama: panorama.name))


def _prepare_sky(task: tuple[Path, str, Path]) -> Panorama:
    from blender_scenes.blender.hdri import read_hdri

    file, name, cache_directory = task
    sky = build_environment_map(read_hdri(file))
    cache_path = cache_directory / f"{hashlib.sha256(sky.pixels.tobytes()).hexdigest()[:32]}.npy"
    try:
        np.save(cache_path, sky.pixels)
    except OSError as error:  # NumPy's error has no errno to test.
        raise create_temp_disk_full_error(cache_directory) from error
    return Panorama(name, cache_path, sky.sun_elevation_deg, sky.sun_color, sky.ambient_color)
