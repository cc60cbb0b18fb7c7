"""The stateless stage of `train predict`: from one decoded frame to its record and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from synthgen.dataset.overlap import FrameDigests
from synthgen.dataset.pictures import encode_image, encode_semantic
from synthgen.dataset.provenance import Provenance
from synthgen.dataset.records import Annotation, Frame
from synthgen.footage import OVERLAY_DIRECTORY
from synthgen.media.image_metadata import strip_metadata
from synthgen.media.images import FootageFrame, get_exif_orientation, open_image
from synthgen.media.visualization import draw_annotations
from train.data.training_record import SEEN_IN_TRAINING_KEY
from train.inference.predictor import Predictor
from train.inference.thumbnails import compute_thumbnail

_JPEG_FORMATS = ("JPEG", "MPO")  # Pillow reports a JPEG file that has an embedded preview as MPO.
_PNG_ORIENTATION_KEYWORDS = (b"eXIf", b"exif", b"adobe.xmp")


@dataclass(frozen=True)
class FrameTask:
    """One frame to process. `stored_ships` is None unless an interrupted job has stored the frame."""

    frame_id: int
    file_stem: str
    source: FootageFrame
    provenance: Provenance
    stored_ships: Sequence[Annotation] | None


@dataclass(frozen=True)
class FrameOutputs:
    """What to write for `task`. `frame` is None if it is already stored; `files` holds contents by name."""

    task: FrameTask
    frame: Frame | None
    files: Mapping[str, bytes]
    video_overlay: np.ndarray | None


def compute_frame_outputs(
    predictor: Predictor, training_frames: FrameDigests, ships_only: bool, task: FrameTask
) -> FrameOutputs:
    """Predict one frame unless it is stored, and encode its files. This is thread-safe."""
    image = task.source.pixels
    class_names = predictor.model_config.types
    is_video_frame = task.source.index is not None
    frame = None
    ships = task.stored_ships
    files: dict[str, bytes] = {}
    if ships is None:
        frame, files = _predict_frame(predictor, ships_only, task)
        if _is_training_frame(task, training_frames):
            frame = replace(frame, details={**frame.details, SEEN_IN_TRAINING_KEY: True})
        ships = frame.ships
        if not (ships_only or is_video_frame):
            overlay_name = f"{OVERLAY_DIRECTORY}/{task.file_stem}.jpg"
            files[overlay_name] = encode_image(draw_annotations(image, ships, class_names))
    video_overlay = draw_annotations(image, ships, class_names) if is_video_frame and not ships_only else None
    return FrameOutputs(task, frame, files, video_overlay)


def _is_training_frame(task: FrameTask, training_frames: FrameDigests) -> bool:
    if training_frames.contains_provenance(task.provenance):
        return True
    file = task.source.file
    return task.source.index is None and training_frames.contains_image(file.read_bytes(), file.name)


def _predict_frame(predictor: Predictor, ships_only: bool, task: FrameTask) -> tuple[Frame, dict[str, bytes]]:
    image = task.source.pixels
    stem = task.source.add_frame_number(task.file_stem)
    prediction = predictor(image, ships_only)
    suffix, source_content = _choose_stored_image(task.source)
    image_name = f"images/{stem}{suffix}"
    mask_name = None
    files = {}
    if not ships_only:
        if source_content:
            files[image_name] = strip_metadata(source_content)
        else:
            files[image_name] = encode_image(image, "png" if suffix == ".png" else "jpeg")
        if prediction.semantic is not None:
            mask_name = f"masks/{stem}.png"
            files[mask_name] = encode_semantic(prediction.semantic)
    height, width = image.shape[:2]
    details = {**task.source.source_metadata, "thumbnail": compute_thumbnail(image).hex()}
    frame = Frame(
        task.frame_id, image_name, width, height, mask_name, prediction.candidates, details, task.provenance
    )
    return frame, files


def _choose_stored_image(source: FootageFrame) -> tuple[str, bytes | None]:
    """Return the stored image's suffix, and the source file's content if it needs no re-encoding.

    That requires an upright JPEG or PNG file, since `strip_metadata` supports no other format.
    """
    if source.index is not None:
        return ".jpg", None
    content = source.file.read_bytes()
    with open_image(content, source.file) as image:
        if image.format in _JPEG_FORMATS:
            return (source.file.suffix, content) if get_exif_orientation(image) == 1 else (".jpg", None)
        if image.format == "PNG":
            # Pillow decodes a PNG file to look for EXIF data, so it is asked only if there can be any.
            has_tags = any(keyword in content for keyword in _PNG_ORIENTATION_KEYWORDS)
            if not has_tags or get_exif_orientation(image) == 1:
                return source.file.suffix, content
    return ".png", None
