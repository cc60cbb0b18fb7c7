"""The configuration of worker processes."""

import os
import time

import cv2

from synthgen.workers import Workers


def test_workers_do_not_restart_a_process_whose_memory_grows(recwarn):
    def allocate_memory(megabytes):
        os.retained_buffer = b"x" * (megabytes * 2**20)
        time.sleep(0.6)  # loky checks a worker's memory once per second.
        return os.getpid()

    with Workers(1) as workers:
        assert len({pid for _, pid in workers.run_tasks(allocate_memory, [0, 400, 400, 400])}) == 1
    assert not [warning for warning in recwarn if "leak" in str(warning.message)]


def test_workers_disable_opencv_threading(in_blender):
    assert in_blender(lambda: cv2.getNumThreads()) == 1
