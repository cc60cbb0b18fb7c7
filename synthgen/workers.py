"""A pool of worker processes that print nothing, are restarted after a crash, and exit with their parent."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any

import loky

_WORKER_ENVIRONMENT = {
    # The workers already occupy every core, so more threads in each would only contend.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Otherwise glibc returns each large array's memory to the system, and the next allocation page-faults.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    # Otherwise loky treats a large scene as a memory leak, and restarts the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
}


@dataclass(frozen=True)
class WorkerCrash:
    """The result of a task whose worker process died on every attempt."""

    attempt_count: int


class Workers:
    """A pool of `count` processes, by default one per core. Use it as a context manager.

    Each process has its own executor, so a crash is attributed to one task.
    """

    def __init__(self, count: int | None = None) -> None:
        self.worker_count: int = count or loky.cpu_count()
        self._executors: dict[int, Any] = {}
        # A killed worker cannot delete its own temporary files.
        self._temporary_directory = tempfile.TemporaryDirectory(
            prefix="synthgen-", ignore_cleanup_errors=True
        )

    @property
    def cores_per_worker(self) -> int:
        """The number of threads that each worker may use."""
        return max(loky.cpu_count() // self.worker_count, 1)

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill the processes, and delete their temporary files."""
        for executor in self._executors.values():
            executor.shutdown(kill_workers=True)  # bpy can crash or hang in a normal exit.
        self._temporary_directory.cleanup()

    def run_tasks[Task, Result](
        self, function: Callable[[Task], Result], tasks: Iterable[Task], max_attempts: int = 3
    ) -> Iterator[tuple[Task, Result | WorkerCrash]]:
        """Yield each task with the result of `function(task)`, in order of completion.

        An exception in `function` is raised here. A task that crashes its worker is retried, and after
        `max_attempts` crashes its result is a `WorkerCrash`.
        """
        unsubmitted = iter(tasks)
        running: dict[Future[Result], tuple[int, Task, int]] = {}

        def start_task(worker_index: int, task: Task, attempt: int) -> None:
            running[self._submit_task(worker_index, function, task)] = (worker_index, task, attempt)

        def start_next_task(worker_index: int) -> None:
            for task in islice(unsubmitted, 1):
                start_task(worker_index, task, attempt=1)

        for worker_index in range(self.worker_count):
            start_next_task(worker_index)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker_index, task, attempt = running.pop(future)
                has_crashed = isinstance(future.exception(), loky.BrokenProcessPool)
                if has_crashed and attempt < max_attempts:
                    start_task(worker_index, task, attempt + 1)
                    continue
                result = WorkerCrash(max_attempts) if has_crashed else future.result()
                start_next_task(worker_index)
                yield task, result

    def _submit_task[Task, Result](
        self, worker_index: int, function: Callable[[Task], Result], task: Task
    ) -> Future[Result]:
        if worker_index in self._executors:
            try:
                return self._executors[worker_index].submit(function, task)
            except loky.BrokenProcessPool:
                self._executors[worker_index].shutdown(kill_workers=True)
        self._executors[worker_index] = loky.ProcessPoolExecutor(
            1,
            initializer=_initialize_worker,
            initargs=(os.getpid(),),
            env={**_WORKER_ENVIRONMENT, "TMPDIR": self._temporary_directory.name},
        )
        return self._executors[worker_index].submit(function, task)


def bind_to_parent(parent_pid: int) -> None:
    """Make this child process ignore SIGINT, which its parent handles, and exit when the parent exits."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _initialize_worker(parent_pid: int) -> None:
    bind_to_parent(parent_pid)
    if not os.environ.get("SYNTHGEN_BLENDER_LOG"):
        null_descriptor = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null_descriptor, 1)
        os.dup2(null_descriptor, 2)
    import cv2  # After the SIGINT handler is set, since the import is slow.

    cv2.setNumThreads(0)  # The workers already occupy every core.


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(0.5)
    os._exit(1)
