"""Sampling the videos of a source as a stream of frames.

Until it is sampled, a video is one placeholder frame of its dataset, which holds the stem, the metadata and
the provenance group of all its frames.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from blender_scenes.errors import UserError
from synthgen.dataset.files import DerivedFiles
from synthgen.dataset.naming import fold_name
from synthgen.dataset.pictures import encode_image
from synthgen.dataset.provenance_sources import create_video_frame_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.dataset.saving import FileLoader, read_frame_files, save_frames
from synthgen.importing.options import ImportOptions
from synthgen.importing.source import create_temporary_directory
from synthgen.media.videos import estimate_sample_count, read_video_frames
from synthgen.utils.control_characters import escape_control_characters


@dataclass(frozen=True)
class VideoSampler:
    """Replaces each placeholder frame of `dataset` by the sampled frames of its video.

    Attributes:
        videos: The file of each placeholder frame, by its id.
        skipped: Receives the decoding errors that `options.skip_broken` suppresses.
    """

    dataset: Dataset
    videos: Mapping[int, Path]
    options: ImportOptions
    skipped: list[str] = field(default_factory=list)

    def save_dataset(self, output_directory: Path, *, progress: bool) -> Dataset:
        """Write each frame to `output_directory` as it is decoded, or resume that, and open the result."""
        per_second = self.options.per_second
        sample_counts = [estimate_sample_count(video, per_second) for video in self.videos.values()]
        expected_count = len(self.dataset.frames) - len(sample_counts) + sum(sample_counts)
        dataset = replace(self.dataset, info={**self.dataset.info, "frames_per_second": per_second})
        # The digest of the frames' provenance already identifies their files.
        save_frames(
            dataset,
            self._iterate_frames(),
            output_directory,
            expected_count,
            verify_existing=False,
            progress=progress,
        )
        return Dataset.open(output_directory)

    def open_dataset(self) -> Dataset:
        """Return the dataset for random access. The sampled frames are kept in a temporary directory."""
        directory = create_temporary_directory()
        frames = []
        loaders = {}
        for frame, load_files in self._iterate_frames():
            frames.append(frame)
            if "video" in frame.details:
                path = directory / f"{frame.id}.jpg"
                path.write_bytes(load_files()[frame.file_name])
                loaders[frame.file_name] = path.read_bytes
            else:
                loaders[frame.file_name] = partial(self.dataset.files.read, frame.file_name)
        return replace(self.dataset, frames=frames, files=DerivedFiles(loaders))

    def _iterate_frames(self) -> Iterator[tuple[Frame, FileLoader]]:
        frame_ids = count(1)
        stems = {fold_name(frame.stem) for frame in self.dataset.frames if frame.id not in self.videos}
        for frame in self.dataset.frames:
            if frame.id in self.videos:
                yield from self._sample_video(frame, frame_ids, stems)
            else:
                yield replace(frame, id=next(frame_ids)), partial(read_frame_files, self.dataset, frame)

    def _sample_video(
        self, placeholder: Frame, frame_ids: Iterator[int], used_stems: set[str]
    ) -> Iterator[tuple[Frame, FileLoader]]:
        assert placeholder.provenance is not None
        video_path = self.videos[placeholder.id]
        source_file = placeholder.details["source_file"]
        try:
            for video_frame in read_video_frames(video_path, self.options.per_second, source_file):
                stem = video_frame.add_frame_number(placeholder.stem)
                while fold_name(stem) in used_stems:  # The source may have frames extracted from it.
                    stem += "-2"
                used_stems.add(fold_name(stem))
                frame = Frame(
                    id=next(frame_ids),
                    file_name=f"images/{stem}.jpg",
                    width=video_frame.pixels.shape[1],
                    height=video_frame.pixels.shape[0],
                    details={**placeholder.details, **video_frame.source_metadata},
                    provenance=create_video_frame_provenance(
                        placeholder.provenance.group, video_frame.index or 0
                    ),
                )
                yield frame, partial(_encode_frame, frame.file_name, video_frame.pixels)
        except UserError as error:
            message = escape_control_characters(str(error))
            if not self.options.skip_broken:
                advice = "To keep its frames up to the corruption, use `synthgen import --skip-broken`."
                raise UserError(f"{message} {advice}") from None
            self.skipped.append(f"{message} Its frames up to the corruption are kept.")


def _encode_frame(file_name: str, pixels: np.ndarray) -> dict[str, bytes]:
    return {file_name: encode_image(pixels)}
