"""The writer of Pascal VOC detection datasets: JPEGImages, Annotations and ImageSets/Main."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, override
from xml.etree import ElementTree

from blender_scenes.errors import UserError
from synthgen.dataset.records import Annotation
from synthgen.exporting.format_writer import ExportEntry, FormatWriter, format_decimal

_DECIMALS = 4


class VocWriter(FormatWriter):
    """Writes boxes, with ignore regions as `difficult` objects."""

    @override
    def check_limitations(self, entries: Sequence[ExportEntry]) -> list[str]:
        for name in self.categories:
            if any(character < " " for character in name):
                raise UserError(
                    f"XML cannot store the class name {name!r}. Change it with `synthgen import --rename`."
                )
        has_masks = any(
            annotation.segmentation for entry in entries for annotation in entry.frame.annotations
        )
        return ["VOC stores only boxes, so the masks are omitted"] if has_masks else []

    @override
    def encode_frame_files(self, entry: ExportEntry) -> dict[str, bytes]:
        size = {"width": entry.frame.width, "height": entry.frame.height, "depth": 3}
        header = {"folder": "JPEGImages", "filename": entry.image_name, "size": size, "segmented": 0}
        root = _build_element("annotation", header)
        for annotation in entry.frame.annotations:
            root.append(_build_element("object", _convert_annotation(annotation)))
        ElementTree.indent(root)
        return {
            f"JPEGImages/{entry.image_name}": entry.read_image_bytes(),
            f"Annotations/{entry.stem}.xml": ElementTree.tostring(root) + b"\n",
        }

    @override
    def encode_index_files(self, entries: Sequence[ExportEntry]) -> dict[str, bytes]:
        lines_by_file = defaultdict(list, {"labels.txt": list(self.categories)})
        for entry in entries:
            lines_by_file[f"ImageSets/Main/{entry.subset}.txt"].append(entry.stem)
        return {
            name: "".join(f"{line}\n" for line in lines).encode() for name, lines in lines_by_file.items()
        }


def _convert_annotation(annotation: Annotation) -> dict[str, Any]:
    left, top, width, height = annotation.bbox
    # VOC's bounds are inclusive pixel indices from 1.
    bounds = {"xmin": left + 1, "ymin": top + 1, "xmax": left + width, "ymax": top + height}
    return {
        "name": annotation.category,
        "pose": "Unspecified",
        "truncated": int(bool(annotation.measure("cut_off_share"))),
        "difficult": int(annotation.iscrowd),
        "bndbox": {tag: format_decimal(value, _DECIMALS) for tag, value in bounds.items()},
    }


def _build_element(tag: str, content: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, Mapping):
        element.extend(_build_element(child_tag, child) for child_tag, child in content.items())
    else:
        element.text = str(content)
    return element
