"""Drawing annotations on images, and arranging images on a contact sheet."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import batched

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from synthgen.dataset.mask_resizing import MaskResizer
from synthgen.dataset.pictures import IGNORE_COLOR, PALETTE, get_category_color
from synthgen.dataset.records import Annotation
from synthgen.dataset.rle import BoxMask

_MASK_OPACITY = 0.45
_MIN_MASK_COVERAGE = 100.5 / 255
_CELL_GAP_PX = 6
_CAPTION_HEIGHT_PX = 18


def draw_annotations(
    image: np.ndarray,
    annotations: Iterable[Annotation],
    categories: Sequence[str],
    *,
    semantic: np.ndarray | None = None,
    width_px: int | None = None,
    draw_masks: bool = True,
    draw_labels: bool = True,
) -> np.ndarray:
    """Return a copy of `image` with the annotations' boxes, masks and labels drawn on it.

    Args:
        image: (H, W, 3) uint8 RGB.
        annotations: The annotations to draw. Ignore regions are white, and have no label.
        categories: A category's index in this list selects its color.
        semantic: (H, W) class ids. If given, every pixel is tinted by its class.
        width_px: The output width. The image is resized before drawing, so that lines stay sharp.
        draw_masks: Whether to tint the instance masks.
        draw_labels: Whether to write each category and score.
    """
    scale = (width_px or image.shape[1]) / image.shape[1]
    canvas = rescale_image(image, scale)
    if semantic is not None:
        class_colors = rescale_image(PALETTE[semantic], scale)
        canvas = cv2.addWeighted(canvas, 1 - _MASK_OPACITY, class_colors, _MASK_OPACITY, 0)
    annotation_colors = [
        (annotation, get_annotation_color(annotation, categories)) for annotation in annotations
    ]
    resizer = MaskResizer(image.shape[:2], canvas.shape[:2])
    for annotation, color in annotation_colors:
        if draw_masks and annotation.segmentation:
            mask = BoxMask.from_rle(annotation.segmentation)
            if scale != 1:
                mask = resizer.resize_by_coverage(mask, _MIN_MASK_COVERAGE)
            masked_pixels = canvas[mask.window][mask.pixels]
            mask.fill(canvas, masked_pixels * (1 - _MASK_OPACITY) + np.multiply(color, _MASK_OPACITY))
    output = Image.fromarray(canvas)
    draw = ImageDraw.Draw(output)
    font = ImageFont.load_default(max(11, output.width // 80))
    line_px = max(1, output.width // 700)
    for annotation, color in annotation_colors:
        left, top, width, height = (value * scale for value in annotation.bbox)
        # The outline is outside the box, so that it does not hide a ship of a few pixels.
        outline_xyxy = (left - line_px, top - line_px, left + width + line_px - 1, top + height + line_px - 1)
        draw.rectangle(outline_xyxy, outline=color, width=line_px)
        if draw_labels and not annotation.iscrowd:
            score_text = "" if annotation.score is None else f" {annotation.score:.2f}"
            text = remove_accents(annotation.category) + score_text
            _, _, text_width, text_height = draw.textbbox((0, 0), text, font)
            text_x = max(0, min(left, output.width - text_width))
            text_y = max(0, top - text_height - line_px - 2)
            draw.rectangle((text_x, text_y, text_x + text_width + 2, text_y + text_height), color)
            draw.text((text_x + 1, text_y - 1), text, "black", font)
    return np.array(output)


def get_annotation_color(annotation: Annotation, categories: Sequence[str]) -> tuple[int, ...]:
    """Return the RGB color of the annotation's category, or IGNORE_COLOR for an ignore region."""
    return IGNORE_COLOR if annotation.iscrowd else get_category_color(categories.index(annotation.category))


def rescale_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Return a copy of `image` resized by the factor `scale`, with area or bilinear interpolation."""
    size_wh = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def build_contact_sheet(cells: Sequence[tuple[str, Sequence[np.ndarray]]], column_count: int) -> Image.Image:
    """Arrange `cells` in a grid. Each is a caption, and the (H, W, 3) images to show in a row below it."""
    cell_width = max(sum(image.shape[1] + 1 for image in images) for _, images in cells) + _CELL_GAP_PX
    rows = list(batched(cells, column_count, strict=False))
    row_heights = [
        max(len(image) for _, images in row for image in images) + _CAPTION_HEIGHT_PX + _CELL_GAP_PX
        for row in rows
    ]
    sheet = Image.new("RGB", (len(rows[0]) * cell_width + _CELL_GAP_PX, sum(row_heights)), "white")
    font = ImageFont.load_default(12)
    for row_index, row in enumerate(rows):
        top = sum(row_heights[:row_index])
        for column_index, (caption, images) in enumerate(row):
            left = _CELL_GAP_PX + column_index * cell_width
            # Drawing on a separate image clips a long caption.
            caption_image = Image.new("RGB", (cell_width - _CELL_GAP_PX, _CAPTION_HEIGHT_PX), "white")
            ImageDraw.Draw(caption_image).text((0, 2), remove_accents(caption), "black", font)
            sheet.paste(caption_image, (left, top))
            for image in images:
                sheet.paste(Image.fromarray(image), (left, top + _CAPTION_HEIGHT_PX))
                left += image.shape[1] + 1
    return sheet


def remove_accents(text: str) -> str:
    """Return `text` without diacritics, which Pillow's default font lacks."""
    characters = unicodedata.normalize("NFD", text)
    return "".join(character for character in characters if not unicodedata.combining(character))
