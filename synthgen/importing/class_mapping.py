"""The mapping of imported class names, from the import options and the class vocabulary."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from synthgen.dataset.classes import ClassAction, ClassRenames
from synthgen.dataset.records import NOT_SHIP, OBSTACLE
from synthgen.importing.class_vocabulary import ClassMeaning, find_class_meaning, find_semantic_class
from synthgen.importing.options import ImportOptions


@dataclass(frozen=True)
class ImportClassMapping:
    """The new name or action of each imported class that changes.

    Attributes:
        renames: All the changes.
        default_renames: The changes that come from the vocabulary, because no option names the class.
    """

    renames: ClassRenames
    default_renames: ClassRenames

    @classmethod
    def from_options(cls, class_names: Sequence[str], options: ImportOptions, *, is_semantic: bool) -> Self:
        """Map the classes of semantic masks, or with `is_semantic=False` of boxes and instance masks."""

        def convert_meaning(meaning: ClassMeaning) -> ClassMeaning:
            if is_semantic:
                return meaning
            return ClassAction.IGNORE if meaning in (ClassAction.IGNORE, OBSTACLE) else ClassAction.DROP

        meanings = {name: meaning for name in class_names if (meaning := find_class_meaning(name))}
        requested_renames = options.resolve_renames(class_names, excluded=meanings)
        for name, new_name in requested_renames.items():
            if isinstance(new_name, str) and (meaning := find_semantic_class(new_name)):
                requested_renames[name] = convert_meaning(meaning)
        default_renames = {
            name: convert_meaning(meaning)
            for name, meaning in meanings.items()
            if name not in requested_renames
        }
        return cls(default_renames | requested_renames, default_renames)

    def format_warnings(self, class_names: Collection[str]) -> list[str]:
        """Return a warning for each default action that applies to any of `class_names`."""
        names_by_action = defaultdict(list)
        for name, action in self.default_renames.items():
            if name in class_names:
                names_by_action[action].append(name)
        return [
            f"Classes that {_describe_action(action)}: {', '.join(map(repr, names))}. To keep one as a ship, "
            f"use `synthgen import --rename '{names[0]}=ship'`"
            for action, names in names_by_action.items()
        ]


def _describe_action(action: ClassMeaning) -> str:
    if action is ClassAction.IGNORE:
        return "may or may not be ships are read as ignore regions"
    if action == OBSTACLE:
        return "may or may not be ships are read as obstacles"
    if action is ClassAction.DROP:
        return "are not ships are dropped"
    return f"are not ships are read as {'background' if action == NOT_SHIP else action}"
