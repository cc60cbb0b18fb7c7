"""The `Frame` and `Annotation` records, and their conversion to and from COCO JSON."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from synthgen.dataset.provenance import Provenance
from synthgen.dataset.rle import BoxMask
from synthgen.utils.control_characters import escape_control_characters

FORMAT_VERSION = 1
MAX_FRAME_ID = 2**63 - 1  # SQLite's largest integer.
ANNOTATIONS_FILE = "annotations.json"
WORK_DIRECTORY = ".unfinished"
BACKGROUND_CLASSES = ("sky", "sea", "land")
NOT_SHIP = "not ship"
"""The semantic class of a pixel that is sky, sea or land, when the labels do not specify which."""
OBSTACLE = "obstacle"
"""The semantic class of a pixel that is a ship or land, when the labels do not specify which."""
IGNORE_INDEX = 255
"""The value of a semantic mask's pixels that are excluded from training and evaluation."""
SHIP_SCORE_THRESHOLD = 0.5
"""The minimum score of a predicted ship. Low-confidence predictions are stored too, for computing AP."""

_MAX_COORDINATE_PX = 2**31
_MAX_ATTRIBUTE_MAGNITUDE = 1e30
_PROVENANCE_KEY = "provenance"
_FRAME_FIELD_NAMES = ("id", "file_name", "width", "height", "mask_file_name")

type _FieldTypes = Mapping[str, tuple[type, ...]]
_FRAME_FIELD_TYPES: _FieldTypes = {
    "id": (int,),
    "file_name": (str,),
    "mask_file_name": (str, NoneType),
    "source_file": (str,),
    "thumbnail": (str,),
    "width": (int,),
    "height": (int,),
    "environment": (dict,),
    "video": (dict,),
}
_NESTED_FRAME_FIELD_TYPES: Mapping[str, _FieldTypes] = {
    "environment": {"id": (int, str), "weather": (str, NoneType)},
    "video": {"name": (str,)},
}
_ANNOTATION_FIELD_TYPES: _FieldTypes = {
    "segmentation": (dict, NoneType),
    "area": (int, float),
    "attributes": (dict,),
    "score": (int, float, NoneType),
}


@dataclass(frozen=True, slots=True)
class Annotation:
    """One ship instance, or one ignore region.

    Attributes:
        category: The category's name.
        bbox: Left, top, width and height in pixels, as in COCO.
        area: The area of the mask, or else of the box, in pixels.
        segmentation: Compressed RLE, or None if only the box is known.
        iscrowd: Whether this is an ignore region, where a detection is neither a true nor a false positive.
        attributes: Further values, such as range_m.
        score: The confidence of a prediction. None for ground truth.
        polygons: The polygons that an imported mask was rasterized from, kept for a lossless export.
    """

    category: str
    bbox: tuple[float, ...]
    area: float
    segmentation: dict[str, Any] | None = None
    iscrowd: bool = False
    attributes: Mapping[str, Any] = field(default_factory=dict)
    score: float | None = None
    polygons: Sequence[Sequence[float]] | None = None

    @classmethod
    def from_mask(cls, category: str, mask: np.ndarray, **fields: Any) -> "Annotation":
        """Create an annotation from an (H, W) binary mask. `fields` sets the optional attributes."""
        return cls.from_rle(category, coco_mask.encode(np.asfortranarray(mask, np.uint8)), **fields)

    @classmethod
    def from_rle(cls, category: str, rle: Mapping[str, Any], **fields: Any) -> "Annotation":
        """Create an annotation from pycocotools' RLE, whose `counts` are bytes. See `from_mask`."""
        segmentation = {"size": list(rle["size"]), "counts": rle["counts"].decode()}
        bbox_xywh = tuple(int(value) for value in coco_mask.toBbox(rle))
        return cls(category, bbox_xywh, int(coco_mask.area(rle)), segmentation, **fields)

    @property
    def is_low_confidence(self) -> bool:
        """Whether this is a prediction with a score below SHIP_SCORE_THRESHOLD."""
        return self.score is not None and self.score < SHIP_SCORE_THRESHOLD

    def measure(self, name: str) -> float | None:
        """Return the attribute `name`, such as range_m, or None if it is absent or not a finite number."""
        value = self.attributes.get(name)
        return value if isinstance(value, int | float) and abs(value) < _MAX_ATTRIBUTE_MAGNITUDE else None

    def mask(self) -> np.ndarray:
        """Decode the (H, W) bool mask. Raises ValueError if the annotation has only a box."""
        if self.segmentation is None:
            raise ValueError("This annotation has only a box. Check `segmentation` before calling `mask`.")
        return BoxMask.from_rle(self.segmentation).to_array()

    def to_coco(self, category_ids: Mapping[str, int]) -> dict[str, Any]:
        """Return the COCO annotation record, without its `id` and `image_id`."""
        record = {
            "category_id": category_ids[self.category],
            "bbox": list(self.bbox),
            "area": self.area,
            "iscrowd": int(self.iscrowd),
            "segmentation": self.segmentation,
            "attributes": self.attributes or None,
            "score": self.score,
            "polygons": self.polygons,
        }
        return {key: value for key, value in record.items() if value is not None}

    @classmethod
    def from_coco(cls, record: Mapping[str, Any], category_names: Mapping[int, str]) -> "Annotation":
        """Parse a COCO record. Raises ValueError for a wrong type, or a mask other than compressed RLE."""
        _validate_field_types(record, "annotation", _ANNOTATION_FIELD_TYPES)
        segmentation = record.get("segmentation")
        if segmentation is not None and not isinstance(segmentation["counts"], str):
            raise ValueError(f"the mask of annotation {record['id']} is not compressed RLE")
        bbox_xywh = record["bbox"]
        if len(bbox_xywh) != 4 or not all(map(_is_coordinate, bbox_xywh)) or min(bbox_xywh[2:]) < 0:
            raise ValueError(f"the bbox of annotation {record['id']} is not left, top, width and height")
        return cls(
            category_names[record["category_id"]],
            tuple(bbox_xywh),
            record["area"],
            segmentation,
            bool(record["iscrowd"]),
            record.get("attributes", {}),
            record.get("score"),
            record.get("polygons"),
        )


@dataclass(frozen=True, slots=True)
class Frame:
    """One image and its annotations.

    Attributes:
        id: The COCO image id.
        file_name: The image's path, relative to the dataset.
        width: The upright image's width in pixels.
        height: The upright image's height in pixels.
        mask_file_name: The semantic mask's path, relative to the dataset, if the frame has one.
        annotations: The ships, ignore regions and low-confidence predictions.
        details: The other keys of the image record, such as `camera` and `environment`.
        provenance: None if the dataset stores none; `add_missing_provenance` then infers it.
    """

    id: int
    file_name: str
    width: int
    height: int
    mask_file_name: str | None = None
    annotations: tuple[Annotation, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    provenance: Provenance | None = None

    @property
    def file_names(self) -> list[str]:
        """The image's file name, then the semantic mask's if there is one."""
        return [name for name in (self.file_name, self.mask_file_name) if name]

    @property
    def stem(self) -> str:
        """The image's file name without its directory and suffix."""
        return posixpath.splitext(posixpath.basename(self.file_name))[0]

    @property
    def weather(self) -> str | None:
        """The name of a rendered frame's weather."""
        return self.details.get("environment", {}).get("weather")

    @property
    def ships(self) -> list[Annotation]:
        """The annotations that are neither ignore regions nor low-confidence predictions."""
        return [
            annotation
            for annotation in self.annotations
            if not (annotation.iscrowd or annotation.is_low_confidence)
        ]

    @property
    def has_ship_labels(self) -> bool:
        """Whether an absence of annotations means an absence of ships. False for unlabelled footage."""
        return self.details.get("ships_labelled", True)

    def to_coco(self) -> dict[str, Any]:
        """Return the COCO image record, which includes `details` and `provenance`."""
        record = {name: getattr(self, name) for name in _FRAME_FIELD_NAMES if getattr(self, name) is not None}
        record.update(self.details)
        if self.provenance:
            record[_PROVENANCE_KEY] = self.provenance.to_json()
        return record

    @classmethod
    def from_coco(cls, record: Mapping[str, Any], annotations: Sequence[Annotation]) -> "Frame":
        """Parse a COCO image record. Raises KeyError for a missing key, and ValueError for a bad value."""
        _validate_image_record(record)
        fields = {key: value for key, value in record.items() if key in _FRAME_FIELD_NAMES}
        details = {key: value for key, value in record.items() if key not in _FRAME_FIELD_NAMES}
        provenance = None
        # Release 0.1 preserved a user-defined key of this name, which may have any structure.
        provenance_record = details.get(_PROVENANCE_KEY)
        if isinstance(provenance_record, dict) and "source_digest" in provenance_record:
            provenance = Provenance.from_json(details.pop(_PROVENANCE_KEY))
        details = escape_control_characters(details)
        return cls(**fields, annotations=tuple(annotations), details=details, provenance=provenance)


def _is_coordinate(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < _MAX_COORDINATE_PX


def _validate_image_record(record: Mapping[str, Any]) -> None:
    _validate_field_types(record, "image", _FRAME_FIELD_TYPES)
    has_valid_size = all(0 < record[key] < _MAX_COORDINATE_PX for key in ("width", "height"))
    if not (has_valid_size and record["file_name"]):
        raise ValueError(f"image {record['id']} has an invalid width or height, or an empty file_name")
    if "video" in record and "name" not in record["video"]:
        raise ValueError(f"the video of image {record['id']} has no name")
    for parent_key, field_types in _NESTED_FRAME_FIELD_TYPES.items():
        for key, value in record.get(parent_key, {}).items():
            if key in field_types and not isinstance(value, field_types[key]):
                raise ValueError(f"image {record['id']} has {json.dumps(value):.40} for {parent_key}.{key}")


def _validate_field_types(record: Mapping[str, Any], record_type: str, field_types: _FieldTypes) -> None:
    for key, allowed_types in field_types.items():
        if key in record and not isinstance(record[key], allowed_types):
            raise ValueError(f"{record_type} {record['id']} has {json.dumps(record[key]):.40} for its {key}")
