"""Tuning glibc's memory allocator for training."""

import ctypes
import platform

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def retain_freed_memory() -> None:
    """Make glibc keep freed memory for reuse, for the rest of the process's life.

    By default glibc unmaps each large tensor, and the page faults on reallocation take a fifth of a training
    step. The setting cannot be undone, so only commands and our own worker processes call this.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
