"""The inputs of commands.py, each created on first use."""

import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from blender_scenes.fleet import build_ship
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import ANNOTATIONS_FILE
from synthgen.media.video_writer import VideoWriter
from train.run_files import ONNX_FILE

HEADING_COUNT = 72
VIDEO_FPS = 25
TRAFFIC_FRAME_COUNT = 120


def create_sweep_options(frame_count: int, has_user_models: bool = False) -> list[str]:
    """Return render options for every heading, at ranges spread evenly over 5 km."""
    step = 5000 * HEADING_COUNT // frame_count
    first = 100 if step <= 100 else 500
    ranges = f"{first}:{first + 5000 - step}:{step}"
    return ["--ranges", ranges, *([] if has_user_models else ["--built-in", "tanker"])]


@dataclass(frozen=True)
class BenchmarkInputs:
    """Creates inputs of each size in `scratch`, and reuses those that exist."""

    run: Path
    scratch: Path

    @property
    def onnx_path(self) -> Path:
        return self.run / ONNX_FILE

    def prepare_sweep(self, frame_count: int) -> Path:
        return self._render_dataset(f"sweep-{frame_count}", create_sweep_options(frame_count))

    def create_fleet_options(self, model_count: int) -> list[str]:
        return ["--types", "tanker,tug", "--count", str(model_count // 2)]

    def prepare_fleet(self, model_count: int) -> Path:
        if not (path := self.scratch / f"fleet-{model_count}").exists():
            _run_synthgen("fleet", *self.create_fleet_options(model_count), "--out", path)
        return path

    def prepare_model(self, triangle_count: int) -> Path:
        """Return a binary STL of the built-in tanker, subdivided to about `triangle_count` triangles."""
        if not (path := self.scratch / f"tanker-{triangle_count}.stl").exists():
            corners = build_ship("tanker", 0).corners
            while (count := min((triangle_count - len(corners)) // 3, len(corners) // 2)) > 0:
                areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
                large, rest = np.split(corners[np.argsort(-areas)], [count])
                points = np.hstack([large, (large + np.roll(large, -1, axis=1)) / 2])
                quarters = points[:, [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]]
                corners = np.vstack([rest, quarters.reshape(-1, 3, 3)])
            records = np.zeros(len(corners), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")])
            records["corners"] = corners
            path.write_bytes(bytes(80) + len(corners).to_bytes(4, "little") + records.tobytes())
        return path

    def prepare_images(self, count: int) -> Path:
        """Return a directory of `count` rendered traffic images, to use as targets and footage."""
        if not (path := self.scratch / f"pictures-{count}").exists():
            traffic = self._prepare_traffic()
            path.mkdir()
            for index, frame in enumerate(islice(cycle(traffic.frames), count)):
                (path / f"{index:05}.jpg").write_bytes(traffic.read(frame.file_name))
        return path

    def prepare_video(self, seconds: int) -> Path:
        if not (path := self.scratch / f"video-{seconds}.mp4").exists():
            traffic = self._prepare_traffic()
            images = [traffic.image(frame) for frame in traffic.frames]
            with closing(VideoWriter(path, *images[0].shape[:2])) as video:
                for index, image in enumerate(islice(cycle(images), seconds * VIDEO_FPS)):
                    video.write_frame(image, index / VIDEO_FPS)
        return path

    def write_minimal_teacher_recipe(self) -> Path:
        """Return a recipe with a short teacher fit, whose constant cost would otherwise dominate."""
        (path := self.scratch / "teacher.toml").write_text("[teacher]\nviews = 24\nsteps = 60\n")
        return path

    def _prepare_traffic(self) -> Dataset:
        return Dataset.open(self._render_dataset("traffic", ["--traffic", str(TRAFFIC_FRAME_COUNT)]))

    def _render_dataset(self, name: str, options: list[str]) -> Path:
        if not (self.scratch / name / ANNOTATIONS_FILE).exists():
            _run_synthgen("render", *options, "--out", self.scratch / name)
        return self.scratch / name


def _run_synthgen(*arguments: Path | str) -> None:
    subprocess.run([sys.executable, "-m", "synthgen", *arguments], stdout=subprocess.DEVNULL, check=True)
