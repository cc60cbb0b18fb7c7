"""The before-and-after contact sheet of an adapted dataset."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import ImageOps

from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.media.images import decode_image, open_image
from synthgen.media.visualization import build_contact_sheet, draw_annotations
from synthgen.utils.outputs import save_generated_image

_THUMBNAIL_WIDTH_PX = 320


def save_comparison_sheet(
    source: Dataset,
    output: Dataset,
    frame_pairs: Sequence[tuple[Frame, Frame]],
    format_caption: Callable[[Frame], str],
    path: Path,
) -> None:
    """Save a contact sheet that shows each (source frame, output frame) pair side by side, with boxes."""
    cards = []
    for source_frame, output_frame in frame_pairs:
        caption = f"{PurePosixPath(output_frame.file_name).stem}  {format_caption(output_frame)}"
        cards.append((caption, [_draw_frame(source, source_frame), _draw_frame(output, output_frame)]))
    save_generated_image(build_contact_sheet(cards, column_count=3), path)


def _draw_frame(dataset: Dataset, frame: Frame) -> np.ndarray:
    """Return a thumbnail of the frame with its boxes."""
    image = _read_downscaled_image(dataset, frame)
    scale = image.shape[1] / frame.width
    annotations = [
        replace(annotation, bbox=tuple(value * scale for value in annotation.bbox))
        for annotation in frame.annotations
    ]
    return draw_annotations(
        image,
        annotations,
        dataset.categories,
        width_px=_THUMBNAIL_WIDTH_PX,
        draw_masks=False,
        draw_labels=False,
    )


def _read_downscaled_image(dataset: Dataset, frame: Frame) -> np.ndarray:
    """Decode a JPEG file at down to an eighth of its size, and any other format in full."""
    content = dataset.files.read(frame.file_name)
    location = dataset.files.get_location(frame.file_name)
    with open_image(content, location) as image:
        if image.draft("RGB", (_THUMBNAIL_WIDTH_PX, _THUMBNAIL_WIDTH_PX)):
            return np.array(ImageOps.exif_transpose(image).convert("RGB"))
    return decode_image(content, location)
