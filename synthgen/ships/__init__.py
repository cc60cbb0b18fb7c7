"""Conversion of a user's model files to normalized ship meshes, in worker processes."""

import re
import sys
from dataclasses import dataclass, replace
from os.path import normpath
from pathlib import Path

from blender_scenes.errors import UserError
from blender_scenes.models.cleanup import format_name_list
from synthgen.dataset.classes import NON_SHIP_CLASSES
from synthgen.ships.conversion import ConversionResult, ConversionTask, ShipModel, convert_model
from synthgen.ships.files import (
    SUPPORTED_MODEL_SUFFIXES,
    detect_file_error,
    get_relative_name,
    has_model_suffix,
)
from synthgen.ships.manifest import ManifestEntry, ManifestIndex
from synthgen.utils.filesystem import list_visible_files
from synthgen.utils.formatting import format_count
from synthgen.utils.progress import show_progress
from synthgen.workers import WorkerCrash, Workers

DEFAULT_SHIP_TYPE = "ship"
_CRASH_MESSAGE = "Blender crashed on it, so it is corrupt or too large. Export it again, preferably as .glb."


@dataclass(frozen=True)
class ModelScanResult:
    """The outcome for every model file. Each field is sorted by file name."""

    ships: list[ShipModel]
    refused: dict[str, str]  # the error message of each rejected file
    left_out: dict[str, str]  # the reason: skipped in ships.toml, or included by another file

    def raise_on_errors(self, path: Path) -> None:
        """Raise one UserError that lists the rejected files under `path`, or if every file was skipped."""
        if self.refused:
            heading = f"{format_count(len(self.refused), 'model file')} in {path} cannot be used:"
            lines = (f"  {name}: {message}" for name, message in self.refused.items())
            raise UserError("\n".join([heading, *lines]))
        if not self.ships:
            raise UserError(f"Every model in {path} is skipped. Remove a `skip = true` from ships.toml.")


def prepare_ships(path: Path, store: Path, workers: Workers) -> list[ShipModel]:
    """Normalize the models at `path`, and save their meshes.

    Args:
        path: A directory of models, or one model file.
        store: The output directory for the meshes.
        workers: The processes that run Blender.

    Raises:
        UserError: One error that lists every unusable file.
    """
    result = survey_ships(path, store, workers)
    result.raise_on_errors(path)
    return result.ships


def survey_ships(path: Path, store: Path, workers: Workers) -> ModelScanResult:
    """Run `prepare_ships`, but return the unusable and skipped files instead of raising an error for them."""
    tasks = _create_tasks(path, store.absolute())
    skip_reasons = {task.name: "skipped in ships.toml" for task in tasks if task.entry.skip}
    tasks = [task for task in tasks if not task.entry.skip]
    store.mkdir(parents=True, exist_ok=True)
    results = _run_tasks(tasks, workers)

    names_by_path = {task.path.resolve(): task.name for task in tasks}
    included_names = {
        name: {names_by_path.get(file.resolve(), name) for file in result.included_paths} - {name}
        for name, result in results.items()
    }
    for name in sorted(included_names):
        for part_name in included_names[name]:
            if name not in included_names[part_name]:  # Files that include each other are both kept.
                skip_reasons[part_name] = f"a part of {name}"

    ships = []
    errors = {}
    for name in sorted(results.keys() - skip_reasons.keys()):
        ship_or_error = results[name].ship_or_error
        if isinstance(ship_or_error, str):
            errors[name] = ship_or_error
        else:
            ships.append(_add_inclusion_note(ship_or_error, included_names[name]))
    return ModelScanResult(ships, errors, dict(sorted(skip_reasons.items())))


def _create_tasks(path: Path, output_directory: Path) -> list[ConversionTask]:
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a directory of ship models, or one model file.")
    absolute_path = Path(normpath(path.absolute()))
    root = absolute_path if absolute_path.is_dir() else absolute_path.parent
    files = list_visible_files(root) if absolute_path.is_dir() else [absolute_path]
    model_paths = [file for file in files if has_model_suffix(file) or file == absolute_path]
    if not model_paths:
        suffixes = ", ".join(SUPPORTED_MODEL_SUFFIXES)
        raise UserError(f"{path} contains no model files. Add some in one of these formats: {suffixes}.")
    manifests = ManifestIndex(root, files)
    tasks = []
    canonical_types: dict[str, str] = {}
    for model_path in sorted(model_paths, key=lambda file: get_relative_name(file, root)):
        name = get_relative_name(model_path, root)
        entry = manifests.resolve_entry(model_path)
        ship_type = _get_ship_type(name, entry)
        if not entry.skip:  # Types that differ only in separators take the first spelling.
            ship_type = canonical_types.setdefault(re.sub(r"[\s_-]", "", ship_type), ship_type)
        tasks.append(ConversionTask(model_path, name, ship_type, entry, output_directory))
    return tasks


def _get_ship_type(name: str, entry: ManifestEntry) -> str:
    """Return the manifest's type, or else the name of the model's top-level directory, in lowercase."""
    directory_name = name.split("/")[0] if "/" in name else ""
    return " ".join((entry.type or directory_name).lower().split()) or DEFAULT_SHIP_TYPE


def _run_tasks(tasks: list[ConversionTask], workers: Workers) -> dict[str, ConversionResult]:
    results = {}
    for task in tasks:
        error_message = _detect_type_error(task.ship_type) or detect_file_error(task.path)
        if error_message:
            results[task.name] = ConversionResult(error_message)
    valid_tasks = [task for task in tasks if task.name not in results]
    with show_progress("Reading models", len(valid_tasks), enabled=sys.stderr.isatty()) as advance:
        for task, result in workers.run_tasks(convert_model, valid_tasks, max_attempts=2):
            results[task.name] = (
                ConversionResult(_CRASH_MESSAGE) if isinstance(result, WorkerCrash) else result
            )
            advance(1)
    return results


def _detect_type_error(ship_type: str) -> str | None:
    if ship_type not in NON_SHIP_CLASSES:
        return None
    return f"its type {ship_type!r} is a background class. Rename its directory, or set `type` in ships.toml."


def _add_inclusion_note(ship: ShipModel, included_names: set[str]) -> ShipModel:
    if not included_names:
        return ship
    return replace(ship, notes=(*ship.notes, f"built from {format_name_list(included_names)}"))
