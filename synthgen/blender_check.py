"""A check that Blender starts in a worker, with errors that name the missing dependency."""

from importlib import metadata
from importlib.util import find_spec
from platform import python_version

from blender_scenes.blender import start_blender
from blender_scenes.errors import UserError
from synthgen.workers import WorkerCrash, Workers

# The Makefile reads this line.
DEBIAN_LIBRARIES = "libgl1 libice6 libsm6 libx11-6 libxfixes3 libxi6 libxkbcommon0 libxrender1"


def get_renderer_versions(workers: Workers) -> dict[str, str]:
    """Return the versions of this package and of Blender, which both determine the rendered pixels.

    This starts Blender in every worker, in parallel.
    """
    return {
        "synthgen": metadata.version("maritime-synthgen"),
        "blender": _start_blender_workers(workers, workers.worker_count),
    }


def require_blender(workers: Workers) -> None:
    """Start Blender in one worker, and raise UserError if that fails."""
    _start_blender_workers(workers, 1)


def _start_blender_workers(workers: Workers, worker_count: int) -> str:
    """Start Blender in `worker_count` workers, and return its version."""
    if find_spec("bpy") is None:
        raise UserError(
            "This needs Blender's bpy package, which is not installed. Install maritime-synthgen and its "
            f"dependencies on Python 3.13, the only version that bpy 5.3 is built for; this is "
            f"{python_version()}."
        )
    results = workers.run_tasks(_load_blender, [workers.cores_per_worker] * worker_count)
    versions = [version for _, version in results]
    if isinstance(versions[0], WorkerCrash):
        raise UserError("Blender crashed as it started. Set SYNTHGEN_BLENDER_LOG=1 to see its messages.")
    return versions[0]


def _load_blender(thread_count: int) -> str:
    try:
        start_blender(thread_count)
        from blender_scenes.blender.renderer import BLENDER_VERSION
    except ImportError as error:
        raise UserError(
            f"Blender could not start: {error}. On Debian or Ubuntu: apt install {DEBIAN_LIBRARIES}"
        ) from None
    return BLENDER_VERSION
