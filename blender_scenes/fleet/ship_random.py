"""The seeded random number generator of one ship."""

import random
from collections.abc import Mapping

import numpy as np


class ShipRandom(random.Random):
    """A `random.Random` for scalars, which it samples far faster than NumPy, with `array_rng` for arrays."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.array_rng = np.random.default_rng(self.getrandbits(64))

    def sample_bool(self, probability: float) -> bool:
        """Return True with the given probability."""
        return self.random() < probability

    def sample_weighted[Option](self, weights: Mapping[Option, float]) -> Option:
        """Sample one key of `weights`, with probability proportional to its value."""
        return self.choices(list(weights), list(weights.values()))[0]

    def about(self, value: float, spread: float = 0.15) -> float:
        """Sample uniformly between `value * (1 - spread)` and `value * (1 + spread)`."""
        return value * self.uniform(1 - spread, 1 + spread)
