"""The classes and the initial weights of a fit."""

from collections.abc import Sequence
from pathlib import Path

import torch

from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import BACKGROUND_CLASSES
from synthgen.utils.config import normalize_key
from train.checkpoints import load_run
from train.model_config import SHIP, ModelConfig
from train.models.ship_network import ShipNetwork
from train.recipe import TrainingRecipe


def create_model_config(
    recipe: TrainingRecipe, datasets: Sequence[Dataset], start_config: ModelConfig | None
) -> ModelConfig:
    """Create a config whose classes are the categories that label a ship in `datasets`.

    Args:
        recipe: The training recipe.
        datasets: The training datasets.
        start_config: The config of a run to fine-tune. Its classes come first, and its network is kept.
    """
    names = list(start_config.types) if start_config else []
    for dataset in datasets:
        used_categories = {ship.category for frame in dataset.frames for ship in frame.ships}
        names += [name for name in dataset.categories if name in used_categories]
    names_by_key: dict[str, str] = {}
    for name in names:
        names_by_key.setdefault(normalize_key(name), name)
    class_names = [name for key, name in names_by_key.items() if key != SHIP] or [SHIP]
    if start_config is None:
        _check_training_labels(recipe, datasets, has_ships=bool(names))
        has_background_labels = any(
            set(BACKGROUND_CLASSES) & set(dataset.semantic_classes) for dataset in datasets
        )
        return ModelConfig.from_recipe(recipe, class_names, has_background_labels)
    for key in recipe.network.model_fields_set:
        start_value = getattr(start_config.recipe.network, key)
        if start_value != getattr(recipe.network, key):
            raise UserError(
                f"The run given to --start has {key} = {start_value!r}. Use the same value, or leave it out."
            )
    recipe = recipe.model_copy(update={"network": start_config.recipe.network})
    return ModelConfig(types=class_names, scenery=start_config.scenery, recipe=recipe)


def initialize_network(model_config: ModelConfig, start_run: Path | None, is_resuming: bool) -> ShipNetwork:
    """Build the network with the weights of `start_run`, or else with the pretrained backbone's.

    With `is_resuming`, the weights stay random, because a checkpoint will replace them.
    """
    network = ShipNetwork(model_config, download=not (start_run or is_resuming))
    if start_run and not is_resuming:
        state = network.state_dict()
        start_network, _ = load_run(start_run)
        with torch.no_grad():
            for name, tensor in start_network.state_dict().items():
                # New classes come last, and their rows keep their random weights.
                destination = state[name][: len(tensor)] if tensor.ndim else state[name]
                destination.copy_(tensor)
    return network


def _check_training_labels(recipe: TrainingRecipe, datasets: Sequence[Dataset], has_ships: bool) -> None:
    roots = ", ".join(str(dataset.root) for dataset in datasets)
    if not has_ships:
        raise UserError(f"No ship is labelled in {roots}. Add a dataset that has some, such as a render.")
    ships = (ship for dataset in datasets for frame in dataset.frames for ship in frame.ships)
    if recipe.network.segmenter != "off" and not any(ship.segmentation for ship in ships):
        raise UserError(
            f"The ships in {roots} have only boxes, and the segmenter needs masks. Add a dataset with masks, "
            'such as a render, or set segmenter = "off" under [network] in a recipe.'
        )
