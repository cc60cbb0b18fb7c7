"""Default option values, in a module with no imports so that `train --help` starts quickly."""

DETAIL_PX: int | None = None  # The limit on a frame's longer side. None keeps its full resolution.
BUILD_MINUTES = 57
