"""Mapping the classes of the ground truth and of the predictions to one set of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from blender_scenes.errors import UserError, format_suggestion
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.classes import NON_SHIP_CLASSES
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import BACKGROUND_CLASSES, NOT_SHIP, OBSTACLE
from synthgen.utils.config import normalize_key
from train.model_config import SHIP

COARSE_CLASSES = (*NON_SHIP_CLASSES, SHIP)
"""The semantic classes, with all ship types merged into one."""
_COARSE_CLASS_IDS = get_class_ids(COARSE_CLASSES)


@dataclass(frozen=True)
class ClassMapping:
    """The correspondence between the ship classes of the ground truth and those of the predictions.

    Attributes:
        canonical_names: The name under which each class of either side is compared.
        shared_classes: The canonical names of the labelled classes that the predictions also have.
        unknown_classes: The canonical names of the other labelled classes.
    """

    canonical_names: Mapping[str, str]
    shared_classes: list[str]
    unknown_classes: list[str]

    @classmethod
    def from_class_names(
        cls, ground_truth: Dataset, predicted_class_names: Sequence[str], renames: Mapping[str, str]
    ) -> Self:
        """Match class names case-insensitively, after applying `renames` to both sides.

        The key "*" in `renames` applies to every class that has no key of its own.
        """
        all_names = [*ground_truth.categories, *predicted_class_names]
        for name in renames:
            if name != "*" and normalize_key(name) not in map(normalize_key, all_names):
                raise UserError(
                    f"Cannot rename {name!r}, as there is no such type; {format_suggestion(name, all_names)}"
                )
        new_names = {normalize_key(old_name): new_name for old_name, new_name in renames.items()}
        first_spellings = {SHIP: SHIP}
        canonical_names = {}
        for name in all_names:
            new_name = new_names.get(normalize_key(name), new_names.get("*", name))
            canonical_names[name] = first_spellings.setdefault(normalize_key(new_name), new_name)
        labelled = {canonical_names[ship.category] for frame in ground_truth.frames for ship in frame.ships}
        labelled.discard(SHIP)
        predicted = {canonical_names[name] for name in predicted_class_names}
        return cls(canonical_names, sorted(labelled & predicted), sorted(labelled - predicted))


def get_coarse_class_id(semantic_class: str) -> int:
    """Return the index of `semantic_class` in COARSE_CLASSES. Any ship type maps to SHIP."""
    return _COARSE_CLASS_IDS.get(semantic_class, _COARSE_CLASS_IDS[SHIP])


def find_common_classes(used_classes: set[str]) -> dict[str, tuple[str, ...]]:
    """Return the finest classes that both sides distinguish, each with the coarse classes that it merges.

    `used_classes` holds the coarse classes that occur on either side. The result may be empty.
    """
    if {NOT_SHIP, OBSTACLE} <= used_classes:
        return {}
    if NOT_SHIP in used_classes:
        return {NOT_SHIP: (NOT_SHIP, *BACKGROUND_CLASSES), SHIP: (SHIP,)}
    if OBSTACLE in used_classes:
        return {"sky": ("sky",), "sea": ("sea",), OBSTACLE: (OBSTACLE, "land", SHIP)}
    return {name: (name,) for name in (*BACKGROUND_CLASSES, SHIP)}
