"""Assigning integer ids to class names."""

from collections.abc import Iterable


def get_class_ids(class_names: Iterable[str], start: int = 0) -> dict[str, int]:
    """Return each class's id. Masks, YOLO and the network count from 0, and COCO's categories from 1."""
    return {name: class_id for class_id, name in enumerate(class_names, start)}
