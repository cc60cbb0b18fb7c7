"""Rendering on a Dask cluster. Files and frames are sent over the network, so no shared disk is needed."""

import multiprocessing
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, as_completed, get_worker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from blender_scenes.errors import UserError
from synthgen.blender_check import get_renderer_versions
from synthgen.rendering.batches import EncodedFrame, RenderBatch, render_batch
from synthgen.workers import WorkerCrash, Workers

_CONNECT_TIMEOUT_S = 15
_PENDING_BATCHES_PER_THREAD = 2
_MIN_PENDING_BATCHES = 8  # Submitted even with no workers, so that the first worker to join has tasks.


class DaskCluster:
    """A connection to a cluster whose workers have one job's files. Create it with `connect_to_cluster`."""

    def __init__(self, client: Client, plugin_name: str) -> None:
        self._client = client
        self._plugin_name = plugin_name

    def render_batches(
        self, batches: Iterable[RenderBatch]
    ) -> Iterator[tuple[RenderBatch, list[EncodedFrame] | WorkerCrash]]:
        """Yield each batch with its result, in order of completion.

        Few batches are pending at a time, which bounds memory. Dask reschedules a lost worker's batches.
        """
        unsubmitted = iter(batches)
        pending: dict[Any, RenderBatch] = {}
        completed = as_completed(loop=self._client.loop)

        def submit_batches() -> None:
            thread_count = sum(self._client.nthreads().values())
            max_pending_count = max(_PENDING_BATCHES_PER_THREAD * thread_count, _MIN_PENDING_BATCHES)
            for batch in islice(unsubmitted, max(max_pending_count - len(pending), 0)):
                future = self._client.submit(_render_on_worker, self._plugin_name, batch, pure=False)
                pending[future] = batch
                completed.add(future)

        try:
            submit_batches()
            for future in completed:
                batch = pending.pop(future)
                result = _get_result(future)
                submit_batches()
                yield batch, result
        except (CancelledError, OSError, ClosedClientError) as error:
            is_disconnected = isinstance(error, CancelledError | CommClosedError | ClosedClientError)
            cause = "the connection to its scheduler was lost" if is_disconnected else error
            raise UserError(f"The Dask cluster failed ({cause}). The same command resumes the job.") from None


def _get_result(future: Future) -> list[EncodedFrame] | WorkerCrash:
    try:
        return future.result()
    except KilledWorker as error:
        return WorkerCrash(error.allowed_failures + 1)


@contextmanager
def connect_to_cluster(
    address: str, scratch_directory: Path, info: Mapping[str, Any]
) -> Iterator[DaskCluster]:
    """Connect to a Dask scheduler, and send the job's files to each current or future worker.

    Args:
        address: The scheduler's address.
        scratch_directory: Contains the prepared models and skies.
        info: The dataset's `info`. A worker must have the versions that it records.
    """
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot connect to a Dask scheduler at {address} ({error}). Give the address that it printed."
        ) from None
    with client:
        plugin = _RenderJobPlugin(scratch_directory, info)
        client.register_plugin(plugin)
        try:
            yield DaskCluster(client, plugin.name)
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(plugin.name)


class _RenderJobPlugin(WorkerPlugin):
    """One job's files on a Dask worker, and a Blender process per thread, since bpy is not thread-safe."""

    def __init__(self, scratch_directory: Path, info: Mapping[str, Any]) -> None:
        self.name = scratch_directory.name
        self._info = info
        paths = (path for path in scratch_directory.rglob("*") if path.is_file())
        self._files = {path.relative_to(scratch_directory): path.read_bytes() for path in paths}

    def setup(self, worker: Any) -> None:
        # Dask's nanny starts a daemon process, which may not have children.
        # The Blender workers exit with their parent, so they need no such restriction.
        multiprocessing.current_process().daemon = False
        self.directory = Path(tempfile.mkdtemp(dir=worker.local_directory))
        self._workers_by_thread: dict[int, Workers] = {}
        for relative_path, content in self._files.items():
            path = self.directory / relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def teardown(self, worker: Any) -> None:
        for workers in self._workers_by_thread.values():
            workers.close()
        shutil.rmtree(self.directory, ignore_errors=True)

    def get_thread_workers(self) -> Workers:
        """Return this thread's Blender process. Raise UserError if its versions differ from the job's."""
        thread_id = threading.get_ident()
        if thread_id not in self._workers_by_thread:
            self._workers_by_thread[thread_id] = Workers(1)
        workers = self._workers_by_thread[thread_id]
        for name, version in get_renderer_versions(workers).items():
            if version != self._info[name]:
                raise UserError(
                    f"A worker has {name} {version}, and this machine {self._info[name]}. "
                    "Install the same version on both."
                )
        return workers


def _render_on_worker(plugin_name: str, batch: RenderBatch) -> list[EncodedFrame] | WorkerCrash:
    plugin = get_worker().plugins[plugin_name]
    local_batch = replace(
        batch.relocate_files(plugin.directory), quality=replace(batch.quality, thread_count=1)
    )
    ((_, frames),) = plugin.get_thread_workers().run_tasks(render_batch, [local_batch])
    return frames
