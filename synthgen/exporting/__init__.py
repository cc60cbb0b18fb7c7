"""Exporting a dataset as YOLO or Pascal VOC. See docs/sharing.md."""

from synthgen.exporting.exporter import DatasetExportResult, export

__all__ = ["DatasetExportResult", "export"]
