"""The real images that a dataset is adapted to."""

import hashlib
import os
from functools import cached_property

from synthgen.media.footage_cache import FootageCache


class Targets(FootageCache):
    """The target domain of Fourier adaptation and compositing: `Targets(path)` samples a user's footage."""

    @cached_property
    def digest(self) -> str:
        """A digest of the names and pixels, stored in `info.adapted` and compared when a job resumes."""
        digest = hashlib.sha256()
        for index, name in enumerate(self.names):
            digest.update(os.fsencode(name) + self[index][::8].tobytes())
        return digest.hexdigest()[:16]
