"""Drawing a contact sheet of a dataset, for `synthgen preview`."""

import math
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.importing import open_any
from synthgen.media.visualization import build_contact_sheet, draw_annotations, rescale_image
from synthgen.utils.outputs import OUTPUT_IMAGE_SUFFIXES, check_output_file, save_generated_image

MAX_FRAME_COUNT = 400
_THUMBNAIL_SIZE_PX = 400
_MAX_STEM_LENGTH = 40


def preview(dataset: Path | str, out: Path | str = "preview.png", count: int = 12) -> int:
    """Write a contact sheet of sampled frames, each beside its labels, and return the number of frames drawn.

    Args:
        dataset: A dataset in any format that `open_any` reads.
        out: The PNG or JPEG file to write.
        count: The maximum number of frames, from 1 to MAX_FRAME_COUNT.
    """
    check_output_file(Path(out), OUTPUT_IMAGE_SUFFIXES)
    if not 1 <= count <= MAX_FRAME_COUNT:
        raise UserError(f"Cannot draw {count} frames. Give a --count from 1 to {MAX_FRAME_COUNT}.")
    source = open_any(dataset, validate_contents=False).without_weak_candidates()
    if not source.frames:
        raise UserError(f"{dataset} has no frames to draw.")
    frames = sample_stratified(source.frames, count)
    cells = [(format_caption(frame), _draw_frame_pair(source, frame)) for frame in frames]
    column_count = math.ceil(math.sqrt(len(cells) / 4))
    save_generated_image(build_contact_sheet(cells, column_count), Path(out))
    return len(cells)


def sample_stratified[Item](items: Sequence[Item], count: int) -> list[Item]:
    """Return one item, chosen with a fixed seed, from each of `count` equal intervals of `items`."""
    # A constant stride could select the same heading of a sweep every time.
    if count >= len(items):
        return list(items)
    rng = random.Random(0)
    return [
        items[rng.randrange(len(items) * index // count, len(items) * (index + 1) // count)]
        for index in range(count)
    ]


def format_caption(frame: Frame) -> str:
    """Return the frame's stem and weather, then its one ship's attributes or its ship count."""
    ships = frame.ships
    parts = [frame.weather]
    if len(ships) == 1:
        parts.append(ships[0].category)
        if (range_m := ships[0].measure("range_m")) is not None:
            parts.append(f"{range_m:,.0f} m")
        if (heading_deg := ships[0].measure("heading_deg")) is not None:
            parts.append(f"heading {heading_deg:.0f}°")
    elif frame.has_ship_labels:
        parts.append(f"{len(ships) or 'no'} ships")
    if ignored_count := len(frame.annotations) - len(ships):
        parts.append(f"{ignored_count} ignored")
    stem = frame.stem
    if len(stem) > _MAX_STEM_LENGTH:
        stem = stem[: _MAX_STEM_LENGTH - 3] + "..."
    return ", ".join([stem, *filter(None, parts)])


def _draw_frame_pair(dataset: Dataset, frame: Frame) -> list[np.ndarray]:
    image = dataset.image(frame)
    thumbnail = rescale_image(image, _THUMBNAIL_SIZE_PX / max(frame.width, frame.height))
    semantic = dataset.semantic(frame)
    overlay = draw_annotations(
        image, frame.annotations, dataset.categories, semantic=semantic, width_px=thumbnail.shape[1]
    )
    return [thumbnail, overlay]
