"""The process group of a data-parallel fit: ranks that torchrun started, or CPU processes started here.

Rank 0 prepares the job and writes all files. The other ranks wait for its training plan, then run the steps.
"""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import cv2
import torch
import torch.distributed as dist
from lightning.fabric.strategies import DDPStrategy
from loky import cpu_count
from loky.backend import get_context

from blender_scenes.errors import UserError
from synthgen.workers import bind_to_parent
from train.process_settings import configure_training_process

_MIN_DEFAULT_RANK_BATCH_SIZE = 4  # Batch norm computes its statistics within a rank.
_PROCESS_GROUP_TIMEOUT = timedelta(days=1)  # Rank 0 may label footage for hours before it sends the plan.
_POLL_INTERVAL_S = 0.2
_GLOO_INTERFACE_VARIABLE = "GLOO_SOCKET_IFNAME"


def get_rank() -> int:
    """Return this process's rank, or 0 if there is no process group."""
    return dist.get_rank() if dist.is_initialized() else 0


def get_world_size() -> int:
    """Return the number of ranks, or 1 if there is no process group."""
    return dist.get_world_size() if dist.is_initialized() else 1


def is_main_process() -> bool:
    """Return whether this process is not one of torchrun's other ranks. This needs no process group."""
    return not dist.is_torchelastic_launched() or os.environ["RANK"] == "0"


def broadcast_object(value: Any = None, source_rank: int = 0) -> Any:
    """Return the picklable `value` of `source_rank` on every rank. Blocks until every rank has called it."""
    if not dist.is_initialized():
        return value
    buffer = [value]
    dist.broadcast_object_list(buffer, src=source_rank)
    return buffer[0]


def all_gather_floats(values: Sequence[float], device: torch.device) -> list[list[float]]:
    """Return the `values` of each rank, using one collective on `device`. Every rank must call it."""
    if get_world_size() == 1:
        return [list(values)]
    # Fabric.all_reduce adds a barrier, and Fabric.all_gather calls a function that torch has deprecated.
    tensor = torch.tensor(values, dtype=torch.float64, device=device)
    gathered = [torch.empty_like(tensor) for _ in range(get_world_size())]
    dist.all_gather(gathered, tensor)
    return torch.stack(gathered).tolist()


class ExistingGroupStrategy(DDPStrategy):
    """Fabric's DDP over the existing process group.

    Fabric's own launchers would run the caller's script again, or fork a process that has started threads.
    """

    @property
    def launcher(self) -> None:
        """No launcher, because all ranks are already running."""
        return None

    @property
    def global_rank(self) -> int:
        """This process's rank in the process group."""
        return get_rank()

    @property
    def local_rank(self) -> int:
        """The index of this rank's device among Fabric's devices."""
        return torch.cuda.current_device() if torch.cuda.is_available() else get_rank()

    @property
    def world_size(self) -> int:
        """The number of ranks in the process group."""
        return get_world_size()


def resolve_world_size(batch_size: int, requested: int | None) -> int:
    """Return the number of ranks: that of the existing process group, `requested`, or else the default.

    Raises:
        UserError: If that many ranks cannot divide `batch_size`, or cannot be started here.
    """
    world_size = get_world_size() if dist.is_initialized() else requested
    if requested and requested != world_size:
        raise UserError(f"torchrun started {world_size} processes, not {requested}. Leave out --processes.")
    if world_size is None:
        return _get_default_world_size(batch_size)
    if world_size < 1 or batch_size % world_size or batch_size < 2 * world_size:
        raise UserError(
            f"{world_size} processes cannot share a batch of {batch_size}. Give a --batch-size that is a "
            "multiple of the number of processes, with at least 2 frames for each."
        )
    if world_size > 1 and torch.cuda.is_available() and not dist.is_initialized():
        raise UserError("--processes is for a CPU. To use several GPUs, start the command with torchrun.")
    return world_size


def _get_default_world_size(batch_size: int) -> int:
    if torch.cuda.is_available() or sys.platform != "linux":
        return 1
    # On a CPU, one process for each core is faster than intra-op threads, and loads data in parallel too.
    max_world_size = max(min(cpu_count(), batch_size // _MIN_DEFAULT_RANK_BATCH_SIZE), 1)
    return max(size for size in range(1, max_world_size + 1) if batch_size % size == 0)


@contextmanager
def join_torchrun_group() -> Iterator[None]:
    """Initialize the process group for the block, if torchrun started this process and there is none yet."""
    if not dist.is_torchelastic_launched() or dist.is_initialized():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group(timeout=_PROCESS_GROUP_TIMEOUT)
    try:
        yield
    finally:
        _destroy_process_group()


@contextmanager
def spawn_workers(world_size: int, run_worker: Callable[[], Any]) -> Iterator[None]:
    """Run the block as rank 0 of `world_size` CPU processes. The others are killed when the block exits.

    This does nothing if `world_size` is 1 or a process group exists. loky starts the processes, so they do
    not import the caller's `__main__` module.

    Args:
        world_size: The number of ranks, including this process.
        run_worker: The function that each other rank calls.
    """
    if world_size == 1 or dist.is_initialized():
        yield
        return
    with tempfile.TemporaryDirectory(prefix="train-") as temporary_directory:
        rendezvous_path = Path(temporary_directory) / "rendezvous"
        workers = [
            get_context("loky").Process(
                target=_run_worker_process, args=(os.getpid(), rendezvous_path, rank, world_size, run_worker)
            )
            for rank in range(1, world_size)
        ]
        try:
            for worker in workers:
                worker.start()
            store = dist.FileStore(str(rendezvous_path), world_size)
            # init_process_group would wait for the whole timeout for a worker that died while starting.
            while not store.check([f"ready {rank}" for rank in range(1, world_size)]):
                _check_workers_alive(workers)
            with _configure_cpu_rank(world_size):
                _init_gloo_group(store, 0, world_size)
                yield
        except RuntimeError:  # gloo raises this when a peer has exited.
            _check_workers_alive(workers)
            raise
        finally:
            _kill_workers(workers)
            if dist.is_initialized():
                _destroy_process_group()


def _run_worker_process(
    parent_pid: int, rendezvous_path: Path, rank: int, world_size: int, run_worker: Callable[[], Any]
) -> None:
    bind_to_parent(parent_pid)
    configure_training_process()
    tempfile.tempdir = str(rendezvous_path.parent)  # This process is killed, so rank 0 removes its files.
    multiprocessing.set_start_method(None, force=True)  # loky's start method cannot start DataLoader workers.
    store = dist.FileStore(str(rendezvous_path), world_size)
    store.set(f"ready {rank}", "")
    with _configure_cpu_rank(world_size), suppress(UserError):  # Rank 0 reports the error.
        _init_gloo_group(store, rank, world_size)
        run_worker()


@contextmanager
def _configure_cpu_rank(world_size: int) -> Iterator[None]:
    """Limit this process to its fraction of the cores, and gloo to the loopback interface, for the block."""
    torch_thread_count = torch.get_num_threads()
    opencv_thread_count = cv2.getNumThreads()
    interface = os.environ.get(_GLOO_INTERFACE_VARIABLE)
    torch.set_num_threads(max(cpu_count() // world_size, 1))
    cv2.setNumThreads(0)
    # The loopback interface is listed first. By default gloo listens on a network interface.
    os.environ[_GLOO_INTERFACE_VARIABLE] = socket.if_nameindex()[0][1]
    try:
        yield
    finally:
        torch.set_num_threads(torch_thread_count)
        cv2.setNumThreads(opencv_thread_count)
        if interface is None:
            del os.environ[_GLOO_INTERFACE_VARIABLE]
        else:
            os.environ[_GLOO_INTERFACE_VARIABLE] = interface


def _init_gloo_group(store: dist.Store, rank: int, world_size: int) -> None:
    dist.init_process_group(
        "gloo", store=store, rank=rank, world_size=world_size, timeout=_PROCESS_GROUP_TIMEOUT
    )


def _destroy_process_group() -> None:
    # A reference cycle may hold the DDP module, and so the group. gloo threads that outlive the interpreter
    # can abort the process.
    gc.collect()
    dist.destroy_process_group()


def _check_workers_alive(workers: Sequence[BaseProcess]) -> None:
    """Wait for one poll interval, then raise UserError if a worker has exited."""
    time.sleep(_POLL_INTERVAL_S)
    if not all(worker.is_alive() for worker in workers):
        raise UserError(
            "A training process has died, most likely for lack of memory. Repeat the command to resume it; "
            "`train fit --processes 1` needs less memory."
        )


def _kill_workers(workers: Sequence[Any]) -> None:
    for worker in workers:
        if worker.is_alive():
            # A worker that is blocked in a collective would not run its SIGTERM handler.
            os.kill(worker.pid, signal.SIGKILL)
            worker.join()
