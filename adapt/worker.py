"""The part of an adapt job that runs in worker processes: reading, transforming and encoding frames."""

import gc
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from adapt.sample import Sample, Transform, sample_rng
from adapt.torch_exclusion import exclude_torch_transforms
from synthgen.dataset.files import DatasetFiles
from synthgen.dataset.pictures import encode_image, encode_semantic
from synthgen.dataset.records import Frame

type EncodedFrame = tuple[Frame, dict[str, bytes]]
"""A frame's record, and the contents of its files by name."""

_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jfif")
_JPEG_QUALITY = 95


@dataclass(frozen=True)
class FrameCopy:
    """One planned output frame: version `copy_index` of the frame `source`."""

    source: Frame
    copy_index: int
    frame_id: int
    stem_suffix: str

    def build_file_name(self, source_name: str, extension: str) -> str:
        """Return the name of this copy's version of the file `source_name`."""
        path = PurePosixPath(source_name)
        return str(path.with_name(path.stem + self.stem_suffix + extension))


@dataclass(frozen=True)
class FrameProcessor:
    """Applies `transform` to frames of the dataset that `files` belongs to."""

    files: DatasetFiles
    transform: Transform
    keeps_labels: bool
    seed: int

    def process_frame(self, copy: FrameCopy) -> EncodedFrame:
        """Read, transform and encode one frame."""
        source = copy.source
        rng = sample_rng(self.seed, source.id, copy.copy_index)
        if self.keeps_labels:
            sample = Sample(self.files.image(source), details=source.details, provenance=source.provenance)
            sample = self.transform(sample, rng)
            annotations = source.annotations
            mask_content = self.files.read(source.mask_file_name) if source.mask_file_name else None
        else:
            sample = self.transform(Sample.read(self.files, source), rng)
            annotations = tuple(instance.to_annotation() for instance in sample.instances)
            mask_content = None if sample.semantic is None else encode_semantic(sample.semantic)

        extension, image_content = _encode_in_source_format(sample.image, source.file_name)
        image_name = copy.build_file_name(source.file_name, extension)
        contents = {image_name: image_content}
        mask_name = None
        if mask_content is not None:
            source_mask_name = source.mask_file_name or f"masks/{source.file_name.removeprefix('images/')}"
            mask_name = copy.build_file_name(source_mask_name, ".png")
            contents[mask_name] = mask_content
        height, width = sample.image.shape[:2]
        frame = Frame(
            copy.frame_id,
            image_name,
            width,
            height,
            mask_name,
            annotations,
            sample.details,
            sample.provenance,
        )
        return frame, contents


@dataclass(frozen=True)
class BatchTask:
    """One unit of work for a worker process.

    Attributes:
        processor_path: The file that holds the pickled FrameProcessor.
        needs_torch_transforms: The parent has imported albumentations' torch transforms, so the module of a
            user's own transform may import them too.
        copies: The frames to produce.
    """

    processor_path: Path
    needs_torch_transforms: bool
    copies: Sequence[FrameCopy]


def process_batch(task: BatchTask) -> list[EncodedFrame]:
    """Produce the frames of `task`. This changes process-wide settings, so call it only in a worker."""
    processor = _initialize_worker(task.processor_path, task.needs_torch_transforms)
    return [processor.process_frame(copy) for copy in task.copies]


@cache
def _initialize_worker(processor_path: Path, needs_torch_transforms: bool) -> FrameProcessor:
    cv2.setNumThreads(0)  # There is already one worker per core.
    if not needs_torch_transforms:
        exclude_torch_transforms()
    processor = pickle.loads(processor_path.read_bytes())
    gc.freeze()  # Otherwise a frame with many annotations triggers collections that scan every module.
    return processor


def _encode_in_source_format(image: np.ndarray, source_name: str) -> tuple[str, bytes]:
    """Return the extension and content of `image` as JPEG if `source_name` is a JPEG file, or else as PNG."""
    extension = PurePosixPath(source_name).suffix
    if extension.lower() in _JPEG_SUFFIXES:
        return extension, encode_image(image, "jpeg", _JPEG_QUALITY)
    return ".png", encode_image(image, "png")
