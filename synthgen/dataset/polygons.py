"""Converting between masks and polygons, and validating untrusted RLE.

A polygon is a flat list x, y, x, y, ... in pixels, with (0, 0) at the top left corner of the image.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from blender_scenes.errors import UserError
from synthgen.dataset.records import Annotation, Frame
from synthgen.dataset.rle import BoxMask, decode_run_lengths


def rasterize_polygons(polygons: Sequence[Sequence[float]], width: int, height: int) -> dict[str, Any]:
    """Return the RLE of the union of `polygons`, as pycocotools fills them.

    If they are too thin to fill a pixel, the result has the pixels that their edges cross.
    """
    rle = coco_mask.merge(coco_mask.frPyObjects([list(polygon) for polygon in polygons], height, width))
    if coco_mask.area(rle):
        return rle
    polylines = [np.floor(polygon).astype(np.int32).reshape(-1, 2) for polygon in polygons]
    points = np.concatenate(polylines).clip(0, (width - 1, height - 1))
    origin_xy = points.min(axis=0)
    crop = np.zeros((points.max(axis=0) - origin_xy + 1)[::-1], np.uint8)
    cv2.polylines(crop, [polyline - origin_xy for polyline in polylines], isClosed=True, color=[1])
    left, top = origin_xy.tolist()
    return BoxMask.from_crop(crop, left, top, (height, width)).to_rle()


def trace_contours(annotation: Annotation) -> list[np.ndarray]:
    """Return the (N, 2) vertices along the pixel edges of each component and hole of the mask.

    Filling them with the even-odd rule reproduces the mask.
    """
    assert annotation.segmentation is not None
    mask = BoxMask.from_rle(annotation.segmentation)
    # OpenCV traces pixel centers. After 2x upsampling, each center rounds to the adjacent pixel edge.
    upsampled = mask.pixels.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    center_contours, _ = cv2.findContours(upsampled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    contours = [(contour[:, 0] + 1) // 2 + (mask.left, mask.top) for contour in center_contours]
    return [contour[(contour != np.roll(contour, 1, axis=0)).any(axis=1)] for contour in contours]


def convert_to_single_polygon(annotation: Annotation) -> np.ndarray:
    """Return (N, 2) vertices that fill exactly the mask. Zero-width bridges join its components and holes."""
    from scipy.spatial import KDTree

    assert annotation.segmentation is not None
    if annotation.polygons and len(annotation.polygons) == 1:
        height, width = annotation.segmentation["size"]
        rle = rasterize_polygons(annotation.polygons, width, height)
        if rle["counts"].decode() == annotation.segmentation["counts"]:
            return np.reshape(annotation.polygons[0], (-1, 2))
    polygon, *other_contours = sorted(trace_contours(annotation), key=len, reverse=True)
    for contour in other_contours:
        distances, nearest_indices = KDTree(polygon).query(contour)
        contour_index = distances.argmin()
        polygon_index = nearest_indices[contour_index]
        loop = np.roll(contour, -contour_index, axis=0)
        polygon = np.concatenate([polygon[: polygon_index + 1], loop, loop[:1], polygon[polygon_index:]])
    return polygon


def parse_run_lengths(counts: str) -> list[int]:
    """Return the run lengths of compressed RLE as Python integers, whose sum cannot overflow."""
    return decode_run_lengths(counts).tolist()


def parse_rle(segmentation: dict[str, Any], width: int, height: int) -> dict[str, Any]:
    """Convert compressed or uncompressed RLE to the form that pycocotools takes without validation.

    Raises ValueError unless it covers exactly `width` x `height` pixels.
    """
    counts = segmentation["counts"]
    if list(segmentation["size"]) != [height, width]:
        raise ValueError(f"its RLE has size {segmentation['size']}, and the image [{height}, {width}]")
    is_compressed = isinstance(counts, str)
    runs = parse_run_lengths(counts) if is_compressed else counts
    if sum(runs) != width * height or min(runs) < 0 or (not is_compressed and any(run % 1 for run in runs)):
        raise ValueError(f"its RLE covers {sum(runs):,} pixels, and the image has {width * height:,}")
    if is_compressed:
        return {"size": [height, width], "counts": counts.encode()}
    return coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)


def validate_frame_masks(frame: Frame, location: str) -> None:
    """Raise UserError about `location` unless every RLE of `frame` covers exactly the frame.

    Call this before decoding the masks: on invalid RLE, pycocotools returns undefined data or crashes.
    """
    for number, annotation in enumerate(frame.annotations, 1):
        try:
            if annotation.segmentation:
                parse_rle(annotation.segmentation, frame.width, frame.height)
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{location}, annotation {number}: {error}. Restore annotations.json.") from None
