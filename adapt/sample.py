"""The decoded frame that every transform takes and returns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import cv2
import numpy as np

from synthgen.dataset.files import DatasetFiles
from synthgen.dataset.mask_resizing import MaskResizer
from synthgen.dataset.provenance import Provenance
from synthgen.dataset.records import IGNORE_INDEX, Annotation, Frame
from synthgen.dataset.rle import BoxMask, get_frame_window, merge_masks
from synthgen.media.image_ops import resize_image

TRUNCATED_ATTRIBUTE = "truncated_by_augmentation"
"""True on a ship that padding, a mosaic seam or a dropout hole has cut, away from the frame's edge."""

_VIEWPOINT_DETAILS = ("camera",)
_VIEWPOINT_ATTRIBUTES = ("bearing_deg", "cut_off_share")


@dataclass(frozen=True, eq=False)
class Instance:
    """A ship or an ignore region (`iscrowd`), with a decoded mask.

    `box_mask` also accepts an (H, W) array, which is converted. If `box_only` is true, only the bounding box
    is labelled, and the mask is that box filled in. The other fields are as in Annotation.
    """

    category: str
    box_mask: BoxMask
    iscrowd: bool = False
    box_only: bool = False
    attributes: Mapping[str, Any] = field(default_factory=dict)
    score: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.box_mask, BoxMask):
            object.__setattr__(self, "box_mask", BoxMask.from_array(self.box_mask))

    @classmethod
    def from_annotation(cls, annotation: Annotation, height: int, width: int) -> Self:
        """Decode an annotation of a frame whose size is `height` by `width`."""
        if annotation.segmentation is None:
            left, top, box_width, box_height = annotation.bbox
            window = _round_to_pixel_slice(top, box_height), _round_to_pixel_slice(left, box_width)
            mask = BoxMask.from_window(window, (height, width))
        else:
            mask = BoxMask.from_rle(annotation.segmentation)
        box_only = annotation.segmentation is None
        return cls(
            annotation.category, mask, annotation.iscrowd, box_only, annotation.attributes, annotation.score
        )

    @property
    def mask(self) -> np.ndarray:
        """A new (H, W) bool array. In a loop over instances use `box_mask`, which stores only the box."""
        return self.box_mask.to_array()

    @property
    def box(self) -> tuple[int, ...]:
        """The mask's bounding box as (left, top, width, height)."""
        return self.box_mask.bbox_xywh

    @property
    def bare_annotation(self) -> Annotation:
        """The annotation without its box and mask, for `measure` and `is_low_confidence`."""
        return Annotation(self.category, (), 0, None, self.iscrowd, self.attributes, self.score)

    def to_annotation(self) -> Annotation:
        """Encode the instance as an annotation, with an RLE mask unless it is `box_only`."""
        fields: dict[str, Any] = {"iscrowd": self.iscrowd, "attributes": self.attributes, "score": self.score}
        if self.box_only:
            bbox_xywh = self.box
            return Annotation(self.category, bbox_xywh, bbox_xywh[2] * bbox_xywh[3], **fields)
        return Annotation.from_rle(self.category, self.box_mask.to_rle(), **fields)

    def mark_truncated(self, is_truncated: bool = True) -> Self:
        """Return a copy with TRUNCATED_ATTRIBUTE set. Once it is true, it stays true."""
        is_truncated = is_truncated or bool(self.attributes.get(TRUNCATED_ATTRIBUTE))
        return replace(self, attributes={**self.attributes, TRUNCATED_ATTRIBUTE: is_truncated})


@dataclass(frozen=True, eq=False)
class Sample:
    """A decoded image with its labels.

    Attributes:
        image: (H, W, 3) uint8 RGB.
        semantic: (H, W) uint8 class ids, or None if the frame has no semantic mask.
        instances: The ships and ignore regions.
        details: As in Frame.
        provenance: As in Frame.
    """

    image: np.ndarray
    semantic: np.ndarray | None = None
    instances: tuple[Instance, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    provenance: Provenance | None = None

    @classmethod
    def read(cls, files: DatasetFiles, frame: Frame) -> Self:
        """Read and decode the image, semantic mask and annotations of `frame`."""
        image = files.image(frame)  # Read first, because this validates the frame's size and its RLE masks.
        instances = tuple(
            Instance.from_annotation(annotation, frame.height, frame.width)
            for annotation in frame.annotations
        )
        return cls(image, files.semantic(frame), instances, frame.details, frame.provenance)

    def add_target(self, target: Provenance, *, is_background: bool = False) -> Self:
        """Return a copy whose provenance lists the real image `target`."""
        provenance = self.provenance and self.provenance.add_target(target, is_background=is_background)
        return replace(self, provenance=provenance)

    def add_details(self, **details: Any) -> Self:
        """Return a copy with `details` added to, or replacing, the existing entries."""
        return replace(self, details={**self.details, **details})

    def remove_viewpoint(self, is_mirrored: bool = False) -> Self:
        """Return a copy without the camera pose and other metadata that a geometric transform invalidates.

        If `is_mirrored` is true, each ship's heading is mirrored too.
        """
        instances = []
        for instance in self.instances:
            attributes = _remove_keys(instance.attributes, _VIEWPOINT_ATTRIBUTES)
            heading_deg = instance.bare_annotation.measure("heading_deg") if is_mirrored else None
            if heading_deg is not None:
                attributes["heading_deg"] = -heading_deg % 360
            instances.append(replace(instance, attributes=attributes))
        details = _remove_keys(self.details, _VIEWPOINT_DETAILS)
        if "composite" in details:
            details["composite"] = _remove_keys(details["composite"], ("horizon_px",))
        return replace(self, instances=tuple(instances), details=details)

    def add_subpixel_instances(self, subpixel_instances: Iterable[Instance]) -> Self:
        """Return a copy with an ignore region for each of `subpixel_instances`.

        These are ships that still affect the image, but whose masks vanished in nearest-neighbor resampling.
        """
        regions = tuple(
            replace(instance, iscrowd=True)
            for instance in subpixel_instances
            if not instance.box_mask.is_empty
        )
        semantic = self.semantic
        if regions and semantic is not None:
            semantic = semantic.copy()
            window = get_frame_window(semantic.shape)
            is_ship = merge_masks((instance.box_mask for instance in self.instances), window)
            is_region = merge_masks((region.box_mask for region in regions), window)
            semantic[is_region & ~is_ship] = IGNORE_INDEX
        return replace(self, semantic=semantic, instances=self.instances + regions)

    def scale_and_translate(self, scale: float, origin_xy: tuple[int, int], width: int, height: int) -> Self:
        """Resize by `scale`, and place the result in a new frame of `width` by `height`.

        `origin_xy` is the position of its top left corner there, and may be negative. Uncovered pixels are
        black, and IGNORE_INDEX in the semantic mask.
        """
        left, top = origin_xy
        size_wh = [max(round(side * scale), 1) for side in self.image.shape[1::-1]]
        translation = np.array([[1, 0, left], [0, 1, top]], float)

        def translate_pixels(pixels: np.ndarray, fill: int = 0) -> np.ndarray:
            return cv2.warpAffine(
                pixels, translation, (width, height), flags=cv2.INTER_NEAREST, borderValue=fill
            )

        resizer = MaskResizer(self.image.shape[:2], size_wh[::-1])
        source_window = resizer.find_source_window((slice(-top, height - top), slice(-left, width - left)))
        instances = []
        subpixel_instances = []
        for instance in self.instances:
            if not instance.box_mask.intersects_window(source_window):
                continue
            mask = resizer.resize_nearest(instance.box_mask).translate(left, top, (height, width))
            if not mask.is_empty:
                instances.append(replace(instance, box_mask=mask))
            elif scale < 1:
                mask = resizer.resize_by_coverage(instance.box_mask).translate(left, top, (height, width))
                subpixel_instances.append(replace(instance, box_mask=mask))
        semantic = self.semantic
        if semantic is not None:
            semantic = cv2.resize(semantic, size_wh, interpolation=cv2.INTER_NEAREST_EXACT)
            semantic = translate_pixels(semantic, IGNORE_INDEX)
        # Down to half size, bilinear sampling skips no pixel, and is several times faster than INTER_AREA.
        image = cv2.resize(self.image, size_wh) if 0.5 <= scale < 1 else resize_image(self.image, *size_wh)
        result = replace(self, image=translate_pixels(image), semantic=semantic, instances=tuple(instances))
        return result.add_subpixel_instances(subpixel_instances).remove_viewpoint()


Transform = Callable[[Sample, np.random.Generator], Sample]


def sample_rng(seed: int, index: int, epoch: int = 0) -> np.random.Generator:
    """Return the random generator of one sample. It depends only on the arguments, not on the worker."""
    return np.random.default_rng([seed, epoch, index])


def _round_to_pixel_slice(start: float, length: float) -> slice:
    start_px = max(round(start), 0)
    return slice(start_px, max(round(start + length), start_px + 1))


def _remove_keys(record: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in keys}
