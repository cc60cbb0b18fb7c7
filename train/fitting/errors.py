"""Converting SIGTERM and failed allocations during training to UserError."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from blender_scenes.errors import UserError

# These failures have no exception type of their own.
_ALLOCATION_ERROR_MESSAGES = (
    "DefaultCPUAllocator",  # torch
    "std::bad_alloc",
    "Insufficient memory",  # OpenCV
    "is killed by signal: Killed",  # The kernel's OOM killer chose a DataLoader worker.
)


class _SigtermInterrupt(BaseException):
    """Raised by the SIGTERM handler. Like KeyboardInterrupt, it passes through `except Exception`."""


@contextmanager
def translate_sigterm() -> Iterator[None]:
    """Raise UserError on SIGTERM, so that logs are flushed and workers are stopped.

    This does nothing outside the main thread, or if the program has a SIGTERM handler, as the commands do.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _raise_sigterm_interrupt)
    try:
        yield
    except _SigtermInterrupt:
        raise UserError("Training was stopped by SIGTERM. Repeat the command to resume it.") from None
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _raise_sigterm_interrupt(_signal_number: int, _frame: object) -> None:
    raise _SigtermInterrupt


@contextmanager
def translate_allocation_errors(batch_size: int) -> Iterator[None]:
    """Raise a UserError that names `batch_size` if CPU or GPU memory runs out."""
    try:
        yield
    except Exception as error:
        device = _find_exhausted_device(error)
        if device is None:
            raise
        raise UserError(
            f"A batch of {batch_size} does not fit in the {device}'s memory. Give a smaller --batch-size, or "
            "batch_size under [fit] in a recipe."
        ) from None


def _find_exhausted_device(error: Exception) -> str | None:
    """Return "CPU" or "GPU" if `error` reports that its memory is exhausted, and otherwise None."""
    if isinstance(error, torch.OutOfMemoryError):
        return "GPU"
    is_allocation_error = any(message in str(error) for message in _ALLOCATION_ERROR_MESSAGES)
    return "CPU" if is_allocation_error or isinstance(error, MemoryError) else None
