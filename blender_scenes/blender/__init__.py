"""The only modules that import bpy. Import them inside a worker process, never in the parent."""

import gc
import os
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path


@cache
def start_blender(thread_count: int) -> None:
    """Import bpy in a worker process that renders with `thread_count` threads."""
    if not hasattr(os, "sched_getaffinity"):
        _import_bpy()
        return
    # Blender sizes its thread pool from the CPU affinity at import. Threads that a render does not use
    # busy-wait and slow the other workers, so the affinity is restricted during the import.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:thread_count])
    try:
        _import_bpy()
    finally:
        for thread_path in Path("/proc/self/task").iterdir():  # Includes the threads that Blender started.
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread_path.name), cores)


def _import_bpy() -> None:
    """Import bpy, and exempt the objects that it creates from garbage collection: they all stay alive."""
    gc.disable()
    try:
        import_module("bpy")
    finally:
        gc.freeze()
        gc.enable()
