"""The options of an import."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from blender_scenes.errors import UserError, format_suggestion
from synthgen.dataset.classes import ClassAction
from synthgen.dataset.naming import fold_name

WILDCARD_CLASS = "*"
NATIVE_FORMAT = "synthgen"


@dataclass(frozen=True)
class ImportOptions:
    """The options of `synthgen import`. `layout` is --format, and `per_second` is --fps."""

    layout: str | None = None
    images: Path | None = None
    subset: str | None = None
    classes: str | Path | None = None
    ignore_value: str | int | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    drop: Sequence[str] = ()
    crowds: str | None = None
    assume_empty: bool = False
    per_second: float = 1
    skip_broken: bool = False
    credit: str | None = None

    def find_unused_options(self, dataset_format: str) -> list[str]:
        """Return a warning for each option that is set but does not apply to `dataset_format`."""
        applicability = {
            "classes": dataset_format in ("yolo", "masks"),
            "ignore_value": dataset_format == "masks",
            "crowds": dataset_format == "coco",
            "subset": dataset_format != NATIVE_FORMAT,
            "images": dataset_format not in (NATIVE_FORMAT, "images"),
        }
        return [
            f"--{name.replace('_', '-')} has no effect on the {dataset_format} format"
            for name, is_applicable in applicability.items()
            if not is_applicable and getattr(self, name) is not None
        ]

    def resolve_renames(
        self, class_names: Collection[str], excluded: Collection[str] = ()
    ) -> dict[str, str | ClassAction]:
        """Return the new name or action of each class that `rename`, `ignore` or `drop` matches.

        Args:
            class_names: The source's classes. An option matches exactly, or else ignoring case.
            excluded: Classes that `*` does not match. It matches all others that no option names.
        """
        changes: list[tuple[str, str | ClassAction]] = [*self.rename.items()]
        changes += [(name, ClassAction.IGNORE) for name in self.ignore]
        changes += [(name, ClassAction.DROP) for name in self.drop]
        renames: dict[str, str | ClassAction] = {}
        for old_name, target in sorted(changes, key=lambda change: change[0] == WILDCARD_CLASS):
            if old_name == WILDCARD_CLASS:
                matches = [name for name in class_names if name not in renames and name not in excluded]
            else:
                matches = _match_class_name(old_name, class_names)
            if any(name in renames for name in matches):
                raise UserError(f"The class {old_name!r} is renamed, ignored or dropped twice. Choose one.")
            renames |= dict.fromkeys(matches, target)
        return renames


def parse_renames(arguments: Sequence[str]) -> dict[str, str]:
    """Parse `--rename OLD=NEW` arguments into a mapping from old name to new name."""
    renames: dict[str, str] = {}
    for argument in arguments:
        old_name, _, new_name = (part.strip() for part in argument.partition("="))
        if not old_name or not new_name or "=" in new_name or old_name in renames:
            raise UserError(f"--rename {argument} is invalid. Give --rename OLD=NEW once for each class.")
        renames[old_name] = new_name
    return renames


def _match_class_name(requested_name: str, class_names: Collection[str]) -> list[str]:
    if requested_name in class_names:
        return [requested_name]
    matches = [name for name in class_names if fold_name(name) == fold_name(requested_name)]
    if not matches:
        raise UserError(
            f"There is no class {requested_name!r}; {format_suggestion(requested_name, class_names)}"
        )
    return matches
