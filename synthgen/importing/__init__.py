"""Importing COCO, YOLO, VOC, LabelMe, masks and footage as a `Dataset`. See docs/importing.md."""

from synthgen.importing.importer import ImportResult, import_dataset, open_any, open_labelled, read_source
from synthgen.importing.options import ImportOptions

__all__ = ["ImportOptions", "ImportResult", "import_dataset", "open_any", "open_labelled", "read_source"]
