"""The semantic class table, and renaming classes in a dataset's annotations and semantic masks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from functools import partial

import numpy as np

from blender_scenes.errors import UserError
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.files import DatasetFiles, DerivedFiles
from synthgen.dataset.naming import fold_name
from synthgen.dataset.pictures import decode_semantic, encode_semantic
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import BACKGROUND_CLASSES, IGNORE_INDEX, NOT_SHIP, OBSTACLE, Annotation

NON_SHIP_CLASSES = (*BACKGROUND_CLASSES, NOT_SHIP, OBSTACLE)
"""The semantic classes that are not ship categories."""


class ClassAction(Enum):
    """The alternatives to renaming a class: convert its objects to ignore regions, or to background."""

    IGNORE = "ignore"
    DROP = "drop"


type ClassRenames = Mapping[str, str | ClassAction]
"""The new name of each class, or the action for it. A class that is not listed keeps its name."""


def build_semantic_classes(categories: Sequence[str], other_classes: Iterable[str] = ()) -> list[str]:
    """Return the semantic classes in id order: BACKGROUND_CLASSES, `categories`, then `other_classes`.

    Repeated names are listed once. Raises UserError if a category has the name of a non-ship class, or if the
    ids do not fit in a uint8 mask.
    """
    for name in categories:
        if name in NON_SHIP_CLASSES:
            raise UserError(
                f"The class {name!r} is a ship category here, but a background class in semantic masks. "
                "Change it with `synthgen import --rename` or `--drop`."
            )
    semantic_classes = list(dict.fromkeys([*BACKGROUND_CLASSES, *categories, *other_classes]))
    if len(semantic_classes) > IGNORE_INDEX:
        raise UserError(
            f"There are {len(semantic_classes)} classes, and a semantic mask supports {IGNORE_INDEX}. Merge "
            "some with --rename."
        )
    return semantic_classes


def rename_categories(categories: Iterable[str], renames: ClassRenames) -> list[str]:
    """Return the distinct categories that remain after `renames`, or ["ship"] if none remains."""
    names = (renames.get(name, name) for name in categories)
    return list(dict.fromkeys(name for name in names if isinstance(name, str))) or ["ship"]


def rename_semantic_classes(classes: Iterable[str], renames: ClassRenames) -> list[str | None]:
    """Return the new name of each class: NOT_SHIP if it is dropped, and None if it is ignored."""
    name_by_action = {ClassAction.DROP: NOT_SHIP, ClassAction.IGNORE: None}
    names = (renames.get(name, name) for name in classes)
    return [name if isinstance(name, str) else name_by_action[name] for name in names]


def remap_classes(
    dataset: Dataset, renames: ClassRenames, categories: list[str], semantic_classes: list[str]
) -> Dataset:
    """Apply `renames` to the annotations and semantic masks. The masks are converted when they are read.

    Args:
        dataset: The dataset to convert.
        renames: The changes to its classes.
        categories: The new categories. An annotation that is renamed to any other name is removed.
        semantic_classes: The new semantic classes, which must include every new name.
    """
    frames = dataset.frames
    if any(renames.get(name, name) != name for name in dataset.categories):
        frames = [
            replace(frame, annotations=_rename_annotations(frame.annotations, renames, categories))
            for frame in frames
        ]
    if not dataset.semantic_classes:
        return replace(dataset, categories=categories, frames=frames)
    class_ids = get_class_ids(semantic_classes)
    new_names = rename_semantic_classes(dataset.semantic_classes, renames)
    new_ids = [IGNORE_INDEX if name is None else class_ids[name] for name in new_names]
    files = (
        dataset.files if new_ids == list(range(len(new_ids))) else _create_remapped_files(dataset, new_ids)
    )
    info = {**dataset.info, "semantic_classes": semantic_classes}
    return Dataset(dataset.root, info, categories, frames, files)


def unify_classes(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Return `datasets` with common class lists. Names that differ only in case take the first spelling."""
    spellings: dict[str, str] = {}
    renames: dict[str, str | ClassAction] = {
        name: spellings.setdefault(fold_name(name), name)
        for dataset in datasets
        if not _has_only_placeholder_category(dataset)
        for name in dataset.categories
    }
    categories = rename_categories(renames, renames)
    renames.setdefault("ship", "ship" if "ship" in categories else ClassAction.IGNORE)
    used_classes = [
        name for dataset in datasets for name in rename_semantic_classes(dataset.semantic_classes, renames)
    ]
    semantic_classes = build_semantic_classes(categories, filter(None, used_classes)) if used_classes else []
    return [remap_classes(dataset, renames, categories, semantic_classes) for dataset in datasets]


def _has_only_placeholder_category(dataset: Dataset) -> bool:
    # A dataset without annotations lists "ship" only because COCO requires a category.
    return dataset.categories == ["ship"] and not any(frame.annotations for frame in dataset.frames)


def _rename_annotations(
    annotations: Iterable[Annotation], renames: ClassRenames, categories: Sequence[str]
) -> tuple[Annotation, ...]:
    renamed = []
    for annotation in annotations:
        name = renames.get(annotation.category, annotation.category)
        if isinstance(name, str) and name in categories:  # Otherwise it is now a background class.
            renamed.append(replace(annotation, category=name))
        elif name is ClassAction.IGNORE:  # COCO requires a category even for an ignore region.
            attributes = {**annotation.attributes, "ignored_class": annotation.category}
            renamed.append(replace(annotation, category=categories[0], iscrowd=True, attributes=attributes))
    return tuple(renamed)


def _create_remapped_files(dataset: Dataset, new_ids: Sequence[int]) -> DerivedFiles:
    lookup_table = np.full(256, IGNORE_INDEX, np.uint8)
    lookup_table[: len(new_ids)] = new_ids
    image_names = (frame.file_name for frame in dataset.frames)
    mask_names = (frame.mask_file_name for frame in dataset.frames if frame.mask_file_name)
    loaders = {name: partial(dataset.files.read, name) for name in image_names}
    loaders |= {name: partial(_remap_semantic_mask, dataset.files, name, lookup_table) for name in mask_names}
    return DerivedFiles(loaders)


def _remap_semantic_mask(files: DatasetFiles, name: str, lookup_table: np.ndarray) -> bytes:
    return encode_semantic(lookup_table[decode_semantic(files.read(name), files.get_location(name))])
