"""The result of a render job."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RenderSummary:
    """The result of `render`. The field names are the keys of `synthgen render --json`."""

    out: Path
    frames: int  # The number of frames in the dataset.
    rendered: int  # The number rendered by this call; the others already existed.
    without_ships: int  # The number rendered by this call that have no annotations.
    device: str
