"""Assembly of raw frames and their images into a `Dataset` whose files are converted lazily."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.dataset.files import DerivedFiles
from synthgen.dataset.naming import create_unique_stems
from synthgen.dataset.pictures import SUFFIX_BY_IMAGE_FORMAT, encode_image, encode_semantic
from synthgen.dataset.provenance import Domain, Provenance
from synthgen.dataset.provenance_sources import (
    compute_image_digest,
    compute_video_digest,
    create_image_provenances,
)
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import FORMAT_VERSION, Annotation, Frame
from synthgen.importing.annotation_conversion import convert_annotation
from synthgen.importing.exif_orientation import (
    TRANSPOSED_ORIENTATIONS,
    apply_exif_orientation,
    apply_exif_orientation_to_mask,
)
from synthgen.importing.raw_labels import RawDataset, RawFrame
from synthgen.importing.source import ImportSource
from synthgen.media.images import get_exif_orientation, open_image, read_image, verify_decodable
from synthgen.media.videos import is_video, read_video_frames
from synthgen.utils.control_characters import escape_control_characters
from synthgen.utils.parallel import map_in_threads
from synthgen.utils.progress import show_progress

_UPRIGHT_ORIENTATION = 1
_PNG_BIT_DEPTH_OFFSET = 24


@dataclass(frozen=True)
class _ImageInfo:
    path: Path
    size_wh: tuple[int, int]  # After applying the EXIF orientation.
    orientation: int
    output_format: str
    needs_conversion: bool  # False if all decoders give the same pixels, so that the file can be copied.

    def read_content(self) -> bytes:
        """Return the encoded image to store in the dataset."""
        if self.needs_conversion:
            return encode_image(read_image(self.path), self.output_format)
        return self.path.read_bytes()


@dataclass(frozen=True)
class _ValidatedFrame:
    raw_frame: RawFrame
    image: _ImageInfo
    annotations: tuple[Annotation, ...]
    label_orientation: int | None  # The EXIF orientation that was applied to the labels.
    image_digest: str


def assemble_dataset(
    source: ImportSource, raw_dataset: RawDataset, info: dict[str, Any], progress: bool
) -> tuple[Dataset, dict[int, Path]]:
    """Validate the frames of `raw_dataset`, and build a dataset from the valid ones.

    The errors of the other frames are recorded in `source.diagnostics`.

    Returns:
        The dataset, and the video of each placeholder frame by frame id. See `video_sampling`.
    """
    entries = []
    with show_progress("Reading", len(raw_dataset.frames), enabled=progress) as advance:
        for validated in map_in_threads(partial(_validate_frame, source), raw_dataset.frames):
            if validated:
                entries.append(validated)
            advance(1)
    paths = [source.get_relative_path(entry.image.path) for entry in entries]
    stems = _create_stems(paths)
    provenances = create_image_provenances(
        [path.as_posix() for path in paths], [entry.image_digest for entry in entries]
    )

    frames = []
    videos = {}
    loaders: dict[str, Callable[[], bytes]] = {}
    rows = zip(entries, paths, stems, provenances, strict=True)
    for frame_id, (entry, path, stem, provenance) in enumerate(rows, 1):
        image_name = f"images/{stem}{SUFFIX_BY_IMAGE_FORMAT[entry.image.output_format]}"
        loaders[image_name] = entry.image.read_content
        mask_name = None
        if entry.raw_frame.load_semantic:
            mask_name = f"masks/{stem}.png"
            loaders[mask_name] = partial(_encode_mask, entry.raw_frame.load_semantic, entry.label_orientation)
        if is_video(path):
            videos[frame_id] = entry.image.path
            provenance = Provenance(Domain.REAL, entry.image_digest, entry.image_digest)
        metadata = escape_control_characters({"source_file": path.as_posix(), **entry.raw_frame.metadata})
        width, height = entry.image.size_wh
        frames.append(
            Frame(frame_id, image_name, width, height, mask_name, entry.annotations, metadata, provenance)
        )
    info = escape_control_characters({"format_version": FORMAT_VERSION, **info, **raw_dataset.info})
    categories = raw_dataset.categories or ["ship"]
    return Dataset(source.path, info, categories, frames, DerivedFiles(loaders)), videos


def _create_stems(paths: list[Path]) -> list[str]:
    """Return stems that are unique among the images, and among the videos, whose frames add a number."""
    stems: dict[int, str] = {}
    for is_video_group in (False, True):
        group = {index: path for index, path in enumerate(paths) if is_video(path) == is_video_group}
        prefixes = ["-".join(path.parent.parts) for path in group.values()]
        group_stems = create_unique_stems([path.stem for path in group.values()], prefixes)
        stems.update(zip(group, group_stems, strict=True))
    return [stems[index] for index in range(len(paths))]


def _validate_frame(source: ImportSource, raw_frame: RawFrame) -> _ValidatedFrame | None:
    """Decode the frame's image and convert its annotations. Return None if the frame has errors."""
    path = raw_frame.image_path
    if path is None:
        return None
    with source.diagnostics.collect_errors(raw_frame.location, raw_frame):
        if is_video(path):
            height, width = next(read_video_frames(path)).pixels.shape[:2]
            video = _ImageInfo(path, (width, height), _UPRIGHT_ORIENTATION, "jpeg", needs_conversion=True)
            return _ValidatedFrame(raw_frame, video, (), None, compute_video_digest(path))
        image = _inspect_image(path, source.get_location(path))
        image_digest = compute_image_digest(path.read_bytes())
        label_orientation = _find_label_orientation(source, raw_frame, image)
        label_size_wh = raw_frame.size_wh or image.size_wh
        annotations = []
        for raw in raw_frame.annotations:
            with source.diagnostics.collect_errors(raw.location, raw_frame):
                annotation = convert_annotation(
                    raw, label_size_wh, raw_frame.is_normalized, source.diagnostics
                )
                if label_orientation:
                    annotation = apply_exif_orientation(annotation, label_orientation, image.size_wh)
                annotations.append(annotation)
    if raw_frame.is_invalid:
        return None
    return _ValidatedFrame(raw_frame, image, tuple(annotations), label_orientation, image_digest)


def _inspect_image(path: Path, location: str) -> _ImageInfo:
    with open_image(path, location) as image:
        width, height = image.size
        file_format = image.format
        mode = image.mode
        orientation = get_exif_orientation(image)
        verify_decodable(image)
        if file_format == "TIFF":  # Pillow applies a TIFF's orientation when it decodes it.
            return _ImageInfo(path, image.size, _UPRIGHT_ORIENTATION, "png", needs_conversion=True)
    # Pillow reports a 16-bit color PNG as RGB too, so the bit depth is read from the header.
    is_copyable = (
        mode == "RGB"
        and orientation == _UPRIGHT_ORIENTATION
        and (file_format == "JPEG" or (file_format == "PNG" and _read_png_bit_depth(path) == 8))
    )
    size_wh = (height, width) if orientation in TRANSPOSED_ORIENTATIONS else (width, height)
    output_format = "jpeg" if file_format in ("JPEG", "MPO") else "png"
    return _ImageInfo(path, size_wh, orientation, output_format, needs_conversion=not is_copyable)


def _read_png_bit_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(_PNG_BIT_DEPTH_OFFSET + 1)[_PNG_BIT_DEPTH_OFFSET]


def _find_label_orientation(source: ImportSource, raw_frame: RawFrame, image: _ImageInfo) -> int | None:
    """Return the EXIF orientation to apply to the labels, or None if they were drawn on the upright image."""
    # Only some annotation tools apply EXIF. The declared size shows which, unless it matches both ways.
    width, height = image.size_wh
    is_transposed = image.orientation in TRANSPOSED_ORIENTATIONS
    if raw_frame.size_wh is None or raw_frame.size_wh == image.size_wh:
        is_unambiguous = raw_frame.size_wh and is_transposed and width != height
        if image.orientation != _UPRIGHT_ORIENTATION and raw_frame.annotations and not is_unambiguous:
            source.diagnostics.add_warning(
                "Labels of EXIF-rotated images are assumed to refer to the upright image", raw_frame.location
            )
        return None
    if raw_frame.size_wh == (height, width) and is_transposed:
        return image.orientation
    declared_width, declared_height = raw_frame.size_wh
    raise ValueError(
        f"the labels are for an image of {declared_width}x{declared_height}, but "
        f"{source.get_location(image.path)} is {width}x{height}"
    )


def _encode_mask(load_semantic: Callable[[], np.ndarray], orientation: int | None) -> bytes:
    semantic = load_semantic()
    if orientation:
        semantic = apply_exif_orientation_to_mask(semantic, orientation)
    return encode_semantic(semantic)
