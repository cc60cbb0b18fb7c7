"""Warping of all labels of a frame through a pipeline, at a cost that is independent of their number.

The pipeline's mask is a coordinate map, in which each pixel holds its own x and y. After nearest-neighbor
sampling, each pixel holds the position that it came from, and every label is looked up there.
"""

from dataclasses import replace

import cv2
import numpy as np

from adapt.sample import Instance, Sample
from blender_scenes.errors import UserError
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.dataset.rle import BoxMask, Window, clip_window
from synthgen.media.image_ops import dilate_box_mask, dilate_mask

_MAX_SIDE_PX = 2**15 - 2  # The limit of cv2.remap.
_Y_SIGN_BIT = np.uint32(1 << 31)
"""Stored inverted, so that four equal bytes, which is any fill value, decode to a negative x or y."""
_CELL_PX = 16  # A power of two.
_MAX_SUBPIXEL_THICKNESS_PX = 3  # A mask this thin can vanish in nearest-neighbor sampling.


def build_coordinate_map(height: int, width: int) -> np.ndarray:
    """Return (H, W, 4) uint8: each pixel's x and y as two little-endian int16."""
    _check_frame_size(height, width)
    rows = np.arange(height, dtype=np.uint32)[:, None] << 16 | _Y_SIGN_BIT
    return (rows | np.arange(width, dtype=np.uint32)).view(np.uint8).reshape(height, width, 4)


def warp_labels(source: Sample, image: np.ndarray, coordinate_map: np.ndarray) -> Sample:
    """Return `source` with the `image` that a pipeline produced, and labels that follow `coordinate_map`."""
    warp = _CoordinateWarp(coordinate_map, source.image.shape[:2])
    instances = []
    subpixel_instances = []
    for instance in source.instances:
        mask, is_truncated = warp.warp_mask(instance.box_mask)
        if not mask.is_empty:
            warped = replace(instance, box_mask=mask)
            instances.append(warped.mark_truncated() if is_truncated else warped)
        elif min(instance.box[2:]) <= _MAX_SUBPIXEL_THICKNESS_PX:
            mask, _ = warp.warp_mask(dilate_box_mask(instance.box_mask, 1))
            subpixel_instances.append(replace(instance, box_mask=mask))
    semantic = (
        None if source.semantic is None else _remap_nearest(source.semantic, warp.source_xy, IGNORE_INDEX)
    )
    result = replace(source, image=image, semantic=semantic, instances=tuple(instances))
    return result.add_subpixel_instances(subpixel_instances).remove_viewpoint(is_mirrored=warp.is_mirrored())


def mark_occluded_instances(instances: tuple[Instance, ...], is_occluded: np.ndarray) -> tuple[Instance, ...]:
    """Mark as truncated each instance that has a pixel in the (H, W) bool `is_occluded`."""
    return tuple(
        instance.mark_truncated()
        if is_occluded[instance.box_mask.window][instance.box_mask.pixels].any()
        else instance
        for instance in instances
    )


class _CoordinateWarp:
    """A transformed coordinate map, with the output bounding box of each cell of a grid on the source."""

    def __init__(self, coordinate_map: np.ndarray, source_shape: tuple[int, ...]) -> None:
        self._shape = coordinate_map.shape[:2]
        height, width = self._shape
        _check_frame_size(height, width)
        packed = np.ascontiguousarray(coordinate_map).view(np.uint32) ^ _Y_SIGN_BIT
        self.source_xy = packed.view(np.int16)

        # Split the rows into runs of pixels that come from one cell.
        cells = packed[..., 0] & np.uint32((0x10000 - _CELL_PX) * 0x10001)
        is_start = np.ones(self._shape, bool)
        np.not_equal(cells[:, 1:], cells[:, :-1], out=is_start[:, 1:])
        starts = np.flatnonzero(is_start)
        lengths = np.diff(starts, append=height * width)
        cell_x, cell_y = cells.ravel()[starts].view(np.uint16).reshape(-1, 2).T // _CELL_PX
        row_count, column_count = (-(-side // _CELL_PX) for side in source_shape)
        is_valid = (cell_x < column_count) & (cell_y < row_count)
        cell_indices = (cell_y.astype(np.intp) * column_count + cell_x)[is_valid]
        y, x = np.divmod(starts[is_valid], width)
        lengths = lengths[is_valid]

        # Left, top, -right and -bottom, so that the union of boxes is their minimum.
        bounds = np.full((4, row_count * column_count), _MAX_SIDE_PX)
        for side, values in zip(bounds, (x, y, -x - lengths, -y - 1), strict=True):
            np.minimum.at(side, cell_indices, values)
        self._cell_bounds = bounds.reshape(4, row_count, column_count)
        # Adjacent output pixels whose sources are further apart than this lie on a seam.
        mean_step_px = (source_shape[0] * source_shape[1] / max(int(lengths.sum()), 1)) ** 0.5
        self._max_step_px = round(3 * mean_step_px) + 2

    def warp_mask(self, mask: BoxMask) -> tuple[BoxMask, bool]:
        """Return the warped mask, and whether it borders on padding, a filled hole or a seam."""
        window = self._find_output_window(mask)
        source_xy = self.source_xy[window]
        if not source_xy.size:
            return BoxMask.from_window(window, self._shape), False
        left, top, width, height = mask.bbox_xywh
        local_xy = cv2.subtract(source_xy, (left, top, 0, 0))
        pixels = _remap_nearest(np.ascontiguousarray(mask.pixels).view(np.uint8), local_xy, 0).view(bool)
        margin = self._max_step_px
        is_near = cv2.inRange(local_xy, (-margin, -margin), (width + margin, height + margin))
        is_truncated = not is_near[dilate_mask(pixels, 1)].all()
        return BoxMask.from_crop(pixels, window[1].start, window[0].start, self._shape), is_truncated

    def is_mirrored(self) -> bool:
        """Return whether the source x mostly decreases from left to right."""
        x, y = self.source_xy[::8, :, 0], self.source_xy[::8, :, 1]
        is_valid = (x | y) >= 0
        steps = np.diff(x, axis=1)[is_valid[:, 1:] & is_valid[:, :-1]]
        return bool(np.sign(steps).sum() < 0)

    def _find_output_window(self, mask: BoxMask) -> Window:
        """Return a window that holds the warped mask and a margin of one pixel. It may be empty."""
        rows, columns = (slice(axis.start // _CELL_PX, -(-axis.stop // _CELL_PX)) for axis in mask.window)
        bounds = self._cell_bounds[:, rows, columns].min(axis=(1, 2), initial=_MAX_SIDE_PX)
        left, top, right, bottom = (bounds * (1, 1, -1, -1)).tolist()
        return clip_window((slice(top - 1, bottom + 1), slice(left - 1, right + 1)), self._shape)


def _remap_nearest(values: np.ndarray, source_xy: np.ndarray, fill: int) -> np.ndarray:
    return cv2.remap(values, source_xy, None, cv2.INTER_NEAREST, borderValue=fill)


def _check_frame_size(height: int, width: int) -> None:
    if max(height, width) > _MAX_SIDE_PX:
        raise UserError(
            f"Cannot augment a {width}x{height} frame: OpenCV warps at most {_MAX_SIDE_PX:,} pixels a side. "
            "Resize the frames, or the pipeline's output."
        )
