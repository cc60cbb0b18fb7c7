"""The classes and the recipe that are stored with a network's weights."""

import json
from typing import Self

from pydantic import Field

from blender_scenes.errors import UserError
from synthgen.dataset.classes import build_semantic_classes
from synthgen.dataset.records import BACKGROUND_CLASSES, NOT_SHIP
from synthgen.utils.config import Settings, validate_settings
from train.recipe import TrainingRecipe

FORMAT_VERSION = 1
SHIP = "ship"
"""The semantic class of all ships, and the category of a ship whose type is not labeled."""


class ModelConfig(Settings):
    """What is needed to build a network and to interpret its outputs. Stored as model.json.

    The input normalization is not here: it is part of the weights, and the network takes uint8 RGB.

    Attributes:
        types: The names of the ship classes.
        scenery: The names of the background classes.
    """

    format_version: int = FORMAT_VERSION
    types: list[str] = Field(min_length=1)
    scenery: list[str]
    recipe: TrainingRecipe

    @classmethod
    def from_recipe(
        cls, recipe: TrainingRecipe, class_names: list[str], has_background_labels: bool = True
    ) -> Self:
        """Create a config. The background is one class unless the recipe and the labels both divide it."""
        is_divided = recipe.network.scenery and has_background_labels
        background_classes = list(BACKGROUND_CLASSES) if is_divided else [NOT_SHIP]
        return cls(types=class_names, scenery=background_classes, recipe=recipe)

    @classmethod
    def from_json(cls, text: str | bytes, source: object) -> Self:
        """Parse and validate JSON `text`, or raise a UserError that names `source`."""
        try:
            fields = json.loads(text)
            check_format_version(fields["format_version"], source)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UserError(f"{source} is corrupt, or was not written by `train`. Restore it.") from None
        return validate_settings(fields, cls, source)

    @property
    def semantic_channel_names(self) -> list[str]:
        """The class name of each channel of the semantic logits: the background classes, then ship."""
        return [*self.scenery, SHIP]

    @property
    def semantic_classes(self) -> list[str]:
        """The class name of each value in a predicted semantic map. Empty without a semantic head."""
        return (
            [] if self.recipe.network.segmenter == "off" else build_semantic_classes(self.types, self.scenery)
        )


def check_format_version(version: int, source: object) -> None:
    """Raise a UserError that names `source` if `version` is newer than this release supports."""
    if version > FORMAT_VERSION:
        raise UserError(f"{source} has format version {version}. Upgrade this package to read it.")
