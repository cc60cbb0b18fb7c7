"""The background contact sheet and the notes with which a user reviews `adapt composite`."""

from pathlib import Path

import cv2
import numpy as np

from adapt.background_analysis.analysis import BackgroundAnalysis
from adapt.compositing.backgrounds import Backgrounds
from synthgen.dataset.reader import Dataset
from synthgen.footage import BACKGROUND_SHEET_FILE
from synthgen.media.image_ops import resize_image
from synthgen.media.visualization import build_contact_sheet, rescale_image
from synthgen.utils.formatting import format_count, format_truncated_list
from synthgen.utils.outputs import save_generated_image

_THUMBNAIL_SIDE_PX = 240
_HORIZON_COLOR = (255, 0, 0)
_WATER_COLOR = (0, 255, 0)
_SHIP_COLOR = (255, 0, 255)


def save_background_sheet(backgrounds: Backgrounds, output_directory: Path) -> Path:
    """Save a contact sheet of all targets, and return its path.

    The horizon is red, water is outlined in green and suspected ships in magenta. Skipped images are dimmed.
    """
    analyses = {background.index: background.analysis for background in backgrounds.usable}
    cards = []
    for index, name in enumerate(backgrounds.targets.names):
        image = backgrounds.targets[index]
        scale = _THUMBNAIL_SIDE_PX / max(image.shape)
        thumbnail = rescale_image(image, scale)
        if index in analyses:
            cards.append((name, [_draw_analysis(thumbnail, analyses[index], scale)]))
        else:
            cards.append((f"{name}: {backgrounds.skip_reasons[name]}", [thumbnail // 3]))
    path = output_directory / BACKGROUND_SHEET_FILE
    save_generated_image(build_contact_sheet(cards, column_count=10), path)
    return path


def format_composite_notes(
    backgrounds: Backgrounds, source: Dataset, output: Dataset, sheet_path: Path
) -> list[str]:
    """Return messages about skipped backgrounds, ignore regions, unchanged frames and dropped ships."""
    usable_count = len(backgrounds.usable)
    notes = [f"{sheet_path} shows the horizon and water found in {format_count(usable_count, 'background')}."]
    if skip_reasons := backgrounds.skip_reasons:
        reasons = format_truncated_list([f"  {name}: {reason}" for name, reason in skip_reasons.items()])
        notes.append(f"Skipped {format_count(len(skip_reasons), 'background')}:\n{reasons}")
    suspect_count = sum(bool(background.analysis.ship_mask.any()) for background in backgrounds.usable)
    if suspect_count:
        notes.append(
            f"Suspected ships are ignore regions in {format_count(suspect_count, 'background')}. If you know "
            "that they hold no ships, give --ship-free."
        )
    unchanged_count = sum(frame.details["composite"]["background"] is None for frame in output.frames)
    if unchanged_count:
        notes.append(
            f"The ships of {format_count(unchanged_count, 'frame')} fit no background, so they keep their "
            "original one. Add backgrounds with more open water."
        )
    copy_count = len(output.frames) // len(source.frames)
    dropped_count = _count_ships(source) * copy_count - _count_ships(output)
    if dropped_count:
        notes.append(
            f"Dropped or ignored {format_count(dropped_count, 'ship')}: occluded, cut by augmentation, "
            "not on water, or too low in contrast."
        )
    return notes


def _count_ships(dataset: Dataset) -> int:
    return sum(not annotation.iscrowd for frame in dataset.frames for annotation in frame.annotations)


def _draw_analysis(thumbnail: np.ndarray, analysis: BackgroundAnalysis, scale: float) -> np.ndarray:
    height, width = thumbnail.shape[:2]
    for mask, color in ((analysis.water_mask, _WATER_COLOR), (analysis.ship_mask, _SHIP_COLOR)):
        resized_mask = resize_image(mask * np.uint8(255), width, height) > 127
        contours, _ = cv2.findContours(resized_mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(thumbnail, contours, -1, color)
    left_y, right_y = analysis.horizon.scale_axes(scale, scale).compute_y([0, width]).astype(int).tolist()
    return cv2.line(thumbnail, (0, left_y), (width, right_y), _HORIZON_COLOR)
