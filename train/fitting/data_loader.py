"""One rank's DataLoader, whose batches depend only on the step."""

import multiprocessing
import os
import threading
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import cv2
import torch
from lightning import Fabric
from loky import cpu_count
from torch.utils.data import DataLoader, default_collate

from blender_scenes.errors import UserError
from train.data.mixture_dataset import MixtureDataset

Batch = Mapping[str, Any]
ERROR_KEY = "error_message"
"""The only key of a batch in which a sample raised UserError."""
_MAX_DEFAULT_WORKERS = 16


def create_data_loader(
    fabric: Fabric, dataset: MixtureDataset, batch_size: int, first_step: int, worker_count: int | None
) -> DataLoader:
    """Create an endless loader of this rank's part of each batch, on the device of `fabric`.

    Args:
        fabric: Gives the rank, the world size and the device.
        dataset: The training samples by index.
        batch_size: The number of samples in a step, summed over all ranks.
        first_step: The step of the first batch.
        worker_count: The number of loader processes, or None to choose it for the device.
    """
    loader = DataLoader(
        _ErrorCapturingDataset(dataset),
        batch_sampler=_generate_batch_indices(batch_size, first_step, fabric.global_rank, fabric.world_size),
        collate_fn=_collate_samples,
        num_workers=_get_default_worker_count() if worker_count is None else worker_count,
        worker_init_fn=_initialize_worker,
        pin_memory=fabric.device.type == "cuda",
    )
    return fabric.setup_dataloaders(loader, use_distributed_sampler=False)


def _generate_batch_indices(batch_size: int, first_step: int, rank: int, world_size: int) -> Iterator[range]:
    rank_batch_size = batch_size // world_size
    for step in count(first_step):
        first_index = step * batch_size + rank * rank_batch_size
        yield range(first_index, first_index + rank_batch_size)


def _get_default_worker_count() -> int:
    if not torch.cuda.is_available():
        return 0  # The network needs every core, and loader processes would stall its threads.
    cores_per_rank = cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return min(max(cores_per_rank - 1, 0), _MAX_DEFAULT_WORKERS)


class _ErrorCapturingDataset:
    """Returns a UserError's message as a sample, because DataLoader would add a traceback to the message."""

    def __init__(self, dataset: MixtureDataset) -> None:
        self._dataset = dataset

    def __getitem__(self, index: int) -> Mapping[str, Any]:
        try:
            return self._dataset[index]
        except UserError as error:
            return {ERROR_KEY: str(error)}


def _collate_samples(samples: list[Mapping[str, Any]]) -> Batch:
    errors = [sample for sample in samples if ERROR_KEY in sample]
    return errors[0] if errors else default_collate(samples)


def _initialize_worker(_worker_id: int) -> None:
    cv2.setNumThreads(0)
    threading.Thread(target=_exit_with_training_process, daemon=True).start()


def _exit_with_training_process() -> None:
    # torch polls getppid(), but under forkserver that is the server, which outlives a killed fit.
    if training_process := multiprocessing.parent_process():
        training_process.join()
        os._exit(1)
