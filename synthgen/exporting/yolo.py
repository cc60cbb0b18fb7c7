"""The writers of Ultralytics YOLO datasets: images/SUBSET, labels/SUBSET and data.yaml."""

from collections.abc import Sequence
from typing import Any, override

import numpy as np
import yaml

from blender_scenes.errors import UserError
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.pictures import encode_image
from synthgen.dataset.polygons import convert_to_single_polygon, validate_frame_masks
from synthgen.dataset.records import Annotation
from synthgen.exporting.format_writer import ExportEntry, FormatWriter, format_decimal
from synthgen.exporting.ignore_regions import erase_ignore_regions
from synthgen.utils.formatting import format_count

_DECIMALS = 9  # A precision of 0.0001 px at any frame size.


class YoloBoxWriter(FormatWriter):
    """Writes boxes, and erases ignore regions from the images."""

    needs_val_subset = True

    def compute_points(self, ship: Annotation) -> np.ndarray:
        """Return the (N, 2) pixel coordinates of the ship's row: here, the box's center and its size."""
        left, top, width, height = ship.bbox
        return np.array([[left + width / 2, top + height / 2], [width, height]])

    @override
    def check_limitations(self, entries: Sequence[ExportEntry]) -> list[str]:
        warnings = []
        region_count = sum(annotation.iscrowd for entry in entries for annotation in entry.frame.annotations)
        if region_count:
            warnings.append(
                f"Erased {format_count(region_count, 'ignore region')} from the images, since YOLO has none"
            )
        subsets_by_role = _assign_roles(entries)
        missing_roles = [role for role in ("train", "val") if role not in subsets_by_role]
        if missing_roles:
            warnings.append(f"data.yaml has no `{missing_roles[0]}` entry, since no frames remain for one")
        elif subsets_by_role != {"train": "train", "val": "val"}:
            warnings.append(
                f"data.yaml trains on the {subsets_by_role['train']} frames and validates on the "
                f"{subsets_by_role['val']} frames"
            )
        return warnings

    @override
    def encode_frame_files(self, entry: ExportEntry) -> dict[str, bytes]:
        class_ids = get_class_ids(self.categories)
        size_wh = entry.frame.width, entry.frame.height
        rows = []
        for ship in entry.frame.ships:
            normalized_points = (self.compute_points(ship) / size_wh).clip(0, 1)
            coordinates = " ".join(format_decimal(value, _DECIMALS) for value in normalized_points.flat)
            rows.append(f"{class_ids[ship.category]} {coordinates}\n")
        return {
            f"images/{entry.subset}/{entry.image_name}": _encode_without_ignore_regions(entry),
            f"labels/{entry.subset}/{entry.stem}.txt": "".join(rows).encode(),
        }

    @override
    def encode_index_files(self, entries: Sequence[ExportEntry]) -> dict[str, bytes]:
        config: dict[str, Any] = {role: f"images/{subset}" for role, subset in _assign_roles(entries).items()}
        if any(entry.subset == "test" for entry in entries):
            config["test"] = "images/test"
        config["nc"] = len(self.categories)
        config["names"] = dict(enumerate(self.categories))
        return {"data.yaml": yaml.safe_dump(config, sort_keys=False).encode()}


class YoloPolygonWriter(YoloBoxWriter):
    """Writes one polygon for each ship, and rejects ships that have no mask."""

    @override
    def compute_points(self, ship: Annotation) -> np.ndarray:
        return convert_to_single_polygon(ship)

    @override
    def check_limitations(self, entries: Sequence[ExportEntry]) -> list[str]:
        for entry in entries:
            location = entry.source.files.get_location(entry.frame.file_name)
            validate_frame_masks(entry.frame, location)
            if any(ship.segmentation is None for ship in entry.frame.ships):
                raise UserError(f"{location} has a ship with a box and no mask. Use --format yolo.")
        return super().check_limitations(entries)


def _encode_without_ignore_regions(entry: ExportEntry) -> bytes:
    if not any(annotation.iscrowd for annotation in entry.frame.annotations):
        return entry.read_image_bytes()
    image = erase_ignore_regions(entry.source.image(entry.frame), entry.frame)
    is_jpeg = entry.image_name.lower().endswith((".jpg", ".jpeg", ".jfif"))
    return encode_image(image, "jpeg" if is_jpeg else "png")


def _assign_roles(entries: Sequence[ExportEntry]) -> dict[str, str]:
    """Return the subset for data.yaml's "train" and "val" entries. No subset has both roles."""
    subsets = sorted({entry.subset for entry in entries}, key=("train", "val", "test").index)
    roles = ["val"] if len(subsets) == 1 and subsets != ["train"] else ["train", "val"]
    return dict(zip(roles, subsets, strict=False))
