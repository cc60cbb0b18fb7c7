"""Writing annotated frames as an MP4 file."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

_TIME_BASE_S = Fraction(1, 1000)


class VideoWriter:
    """Encodes H.264 at a variable frame rate, so that the result plays at the speed of its source."""

    def __init__(self, path: Path, height: int, width: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(str(path.absolute()), "w")
        self._stream = self._container.add_stream("libx264", options={"preset": "ultrafast", "crf": "21"})
        encoder = self._stream.codec_context
        # H.264 requires even dimensions.
        encoder.height = height + height % 2
        encoder.width = width + width % 2
        encoder.time_base = _TIME_BASE_S
        self._last_pts = -1

    def write_frame(self, image: np.ndarray, time_s: float) -> None:
        """Append an (H, W, 3) uint8 RGB image at `time_s`, but at least 1 ms after the previous one."""
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
        self._last_pts = max(round(time_s / _TIME_BASE_S), self._last_pts + 1)
        frame.pts = self._last_pts
        frame.time_base = _TIME_BASE_S
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        """Flush the encoder and close the file."""
        self._container.mux(self._stream.encode())
        self._container.close()
