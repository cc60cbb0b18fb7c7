"""Random state that differs between the workers and the epochs of a torch DataLoader.

albumentations 2.0.8 keeps private generators in every transform and ignores workers. Each worker starts
from a copy of them, so all workers draw the same numbers, and draw them again in every epoch.
"""

import random
import sys
import zlib
from typing import Any

import albumentations as A
import numpy as np


class WorkerAwareRandomState:
    """Mixin for an albumentations transform or pipeline: reseeds it on its first call in a DataLoader worker.

    The new state depends on the copied state and on the worker's seed, which torch draws anew for each epoch.
    State that was set within the worker, as by `reseed`, is used unchanged.
    """

    random_generator: np.random.Generator
    _worker_seed: int | None = None
    """The seed of the worker in which the state was last set, or None for the main process."""

    def __call__(self, *args: Any, **data: Any) -> Any:
        worker_seed = _get_worker_seed()
        if worker_seed is not None and worker_seed != self._worker_seed:
            self._seed_from_entropy([int(self.random_generator.integers(2**63)), worker_seed])
        return super().__call__(*args, **data)  # type: ignore[misc]

    def set_random_state(self, random_generator: np.random.Generator, py_random: random.Random) -> None:
        super().set_random_state(random_generator, py_random)  # type: ignore[misc]
        self._worker_seed = _get_worker_seed()

    def set_random_seed(self, seed: int | None) -> None:
        # albumentations passes one seed to all steps, so steps with equal `p` would always run together.
        self.seed = seed
        self._seed_from_entropy(None if seed is None else [seed, zlib.crc32(type(self).__name__.encode())])

    def _seed_from_entropy(self, entropy: list[int] | None) -> None:
        rng = np.random.default_rng(entropy)
        self.set_random_state(rng, random.Random(int(rng.integers(2**63))))


class Compose(WorkerAwareRandomState, A.Compose):
    """`albumentations.Compose`, with all of its steps reseeded in each DataLoader worker and epoch."""


def create_rng() -> np.random.Generator:
    """Return a new generator for one sample, which differs between calls, DataLoader workers and epochs.

    It is seeded from the `random` module, which torch seeds in each worker. `torch.manual_seed` makes it
    reproducible in workers, and `random.seed` in the main process.
    """
    return np.random.default_rng(random.getrandbits(128))


def _get_worker_seed() -> int | None:
    # Looked up and not imported: torch is slow to load, and every DataLoader worker has loaded it.
    torch_data = sys.modules.get("torch.utils.data")
    worker_info = torch_data and torch_data.get_worker_info()
    return worker_info.seed if worker_info else None
