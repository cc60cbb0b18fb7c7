"""One frame of the gallery: its thumbnails, and its annotations as SVG shapes in the frame's pixels."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np

from synthgen.dataset.pictures import encode_semantic
from synthgen.dataset.polygons import trace_contours
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Annotation, Frame
from synthgen.media.visualization import get_annotation_color, rescale_image
from synthgen.pages import encode_data_uri
from synthgen.preview import format_caption

_MAX_THUMBNAIL_SIZE_PX = 512
_MIN_CLOSE_UP_WIDTH_PX = 64
_JPEG_QUALITY = 72


@dataclass(frozen=True)
class AnnotationOverlay:
    """The shapes and the tooltip of one annotation."""

    tooltip: str
    color: str
    bbox_xywh: tuple[float, ...]
    mask_path: str  # SVG path data; empty if the annotation has only a box
    is_ignored: bool


@dataclass(frozen=True)
class GalleryCard:
    """The values that the template needs for one frame."""

    frame: Frame
    caption: str
    thumbnail_uri: str
    close_up_xywh: tuple[int, int, int, int]
    close_up_uri: str | None  # `close_up_xywh` at a higher resolution, if the thumbnail is downscaled
    semantic_uri: str | None
    overlays: list[AnnotationOverlay]


def build_gallery_card(dataset: Dataset, frame: Frame) -> GalleryCard:
    """Read a frame's image and semantic mask, and encode them and its annotations for the gallery."""
    image = dataset.image(frame)
    semantic = dataset.semantic(frame)
    close_up_xywh = _compute_close_up_box(frame)
    x, y, width, height = close_up_xywh
    needs_close_up = max(frame.width, frame.height) > _MAX_THUMBNAIL_SIZE_PX and width < frame.width / 2
    return GalleryCard(
        frame=frame,
        caption=format_caption(frame),
        thumbnail_uri=_encode_thumbnail(image),
        close_up_xywh=close_up_xywh,
        close_up_uri=_encode_thumbnail(image[y : y + height, x : x + width]) if needs_close_up else None,
        semantic_uri=None if semantic is None else _encode_semantic_thumbnail(semantic),
        overlays=[_build_overlay(annotation, dataset.categories) for annotation in frame.annotations],
    )


def format_css_color(color: tuple[int, ...]) -> str:
    """Format an 8-bit RGB color as #rrggbb."""
    return "#" + bytes(color).hex()


def _compute_thumbnail_scale(image: np.ndarray) -> float:
    return min(1, _MAX_THUMBNAIL_SIZE_PX / max(image.shape[:2]))


def _encode_thumbnail(image: np.ndarray) -> str:
    return encode_data_uri(rescale_image(image, _compute_thumbnail_scale(image)), _JPEG_QUALITY)


def _encode_semantic_thumbnail(semantic: np.ndarray) -> str:
    size_wh = [max(1, round(side * _compute_thumbnail_scale(semantic))) for side in semantic.shape[::-1]]
    thumbnail = cv2.resize(semantic, size_wh, interpolation=cv2.INTER_NEAREST_EXACT)
    return "data:image/png;base64," + base64.b64encode(encode_semantic(thumbnail)).decode()


def _compute_close_up_box(frame: Frame) -> tuple[int, int, int, int]:
    """Return an xywh box with the frame's aspect ratio that contains every annotation, with a margin."""
    frame_wh = np.array([frame.width, frame.height])
    boxes_xywh = np.array([annotation.bbox for annotation in frame.annotations] or [(0, 0, *frame_wh)], float)
    min_xy = boxes_xywh[:, :2].min(axis=0)
    max_xy = (boxes_xywh[:, :2] + boxes_xywh[:, 2:]).max(axis=0)
    scale = min(1, max(1.5 * ((max_xy - min_xy) / frame_wh).max(), _MIN_CLOSE_UP_WIDTH_PX / frame.width))
    size_wh = np.ceil(frame_wh * scale)
    x, y = np.clip((min_xy + max_xy - size_wh) // 2, 0, frame_wh - size_wh)
    return int(x), int(y), int(size_wh[0]), int(size_wh[1])


def _build_overlay(annotation: Annotation, categories: list[str]) -> AnnotationOverlay:
    lines = [annotation.category + (" (ignored)" if annotation.iscrowd else "")]
    if annotation.score is not None:
        lines.append(f"score: {annotation.score:.2f}")
    lines += [f"{name}: {value}" for name, value in annotation.attributes.items()]
    contours = trace_contours(annotation) if annotation.segmentation and annotation.area else []
    return AnnotationOverlay(
        tooltip="\n".join(lines),
        color=format_css_color(get_annotation_color(annotation, categories)),
        bbox_xywh=annotation.bbox,
        mask_path="".join(map(_format_svg_path, contours)),
        is_ignored=annotation.iscrowd,
    )


def _format_svg_path(contour: np.ndarray) -> str:
    """Format an (N, 2) rectilinear contour as SVG path data."""
    commands = (f"h{dx}" if dx else f"v{dy}" for dx, dy in np.diff(contour, axis=0).tolist())
    return f"M{contour[0, 0]} {contour[0, 1]}{''.join(commands)}z"
