"""The Python call behind `train label`, which `train fit` also uses for its real footage."""

import hashlib
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import safetensors.torch

from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.footage import pictures
from synthgen.importing.source import get_input_paths
from synthgen.media.footage_cache import FULL_HD_PIXELS, FootageCache
from synthgen.utils.atomic_io import write_atomically
from synthgen.utils.outputs import check_output_directory
from train.data.subsets import open_training_subset
from train.fingerprints import compute_content_digest, compute_dataset_fingerprint
from train.fitting.initialization import create_model_config
from train.model_config import ModelConfig
from train.recipe import TrainingRecipe, load_recipe
from train.teaching.footage import (
    FootageInput,
    ValidatedFootage,
    get_footage_paths,
    index_by_fingerprint,
    validate_footage_inputs,
)
from train.teaching.label_store import LabelStore, create_teacher_config
from train.teaching.revision_writer import RevisionWriter
from train.teaching.revisions import TeacherConfig, read_revisions
from train.teaching.teacher import Teacher
from train.teaching.teacher_training import train_teacher

# The time that labelling takes on two cores without bfloat16. These are constants and not measurements,
# so that a resumed job selects the same frames.
_SECONDS_PER_FRAME = 0.25
_SECONDS_PER_MEGAPIXEL = 0.5
_MIN_FRAME_COUNT = 20


def label(
    datasets: Sequence[Path | str | Dataset],
    unlabelled: Sequence[FootageInput],
    out: Path | str,
    *,
    targets: FootageInput | None = None,
    recipe: TrainingRecipe | Path | str | None = None,
    minutes: float = math.inf,
    progress: bool = True,
) -> list[Path]:
    """Train a teacher, write a pseudo-label dataset for each footage directory, and return their paths.

    No dataset in `out` is modified. If the footage or the teacher has changed, a new one is written, with
    the user's version of each corrected frame, and with the same teacher's labels of any other frame.
    Invalid input raises UserError.

    Args:
        datasets: The teacher's training data.
        unlabelled: The footage to label.
        out: The directory for the teacher and the datasets.
        targets: Footage with few ships or none, which supplies negative examples. It is labelled too.
        recipe: A training recipe, or its name or path.
        minutes: The time budget for labelling, divided equally among the directories. It limits their frames.
        progress: Show progress bars.
    """
    out = Path(out)
    recipe = load_recipe(recipe)
    dataset_paths = get_input_paths(
        *(dataset.root if isinstance(dataset, Dataset) else dataset for dataset in datasets)
    )
    check_output_directory(out, [*dataset_paths, *get_footage_paths(unlabelled, targets)], is_label_directory)
    ship_footage, backgrounds = validate_footage_inputs(unlabelled, targets)
    footage = index_by_fingerprint(ship_footage, backgrounds)
    if not footage:
        raise UserError("There is nothing to label. Give real footage with --unlabelled or --targets.")
    training_datasets = [
        dataset if isinstance(dataset, Dataset) else open_training_subset(dataset) for dataset in datasets
    ]
    teacher_config = create_teacher_config(
        [*map(compute_dataset_fingerprint, training_datasets)],
        compute_content_digest(training_datasets),
        backgrounds.fingerprint if backgrounds else None,
        recipe,
    )
    store = LabelStore(out, footage)
    frame_limit = recipe.teacher.most_frames
    writer = None
    label_paths = []
    for fingerprint, path in footage.items():
        if current := store.find_current_dataset(fingerprint, teacher_config, frame_limit):
            label_paths.append(current.root)
            continue
        if writer is None:
            writer = _create_writer(out, training_datasets, backgrounds, teacher_config, recipe, progress)
        max_frames = int(min(frame_limit, _estimate_frame_budget(60 * minutes / len(footage), path)))
        label_paths.append(writer.write_revision(store, ValidatedFootage(path, fingerprint), max_frames))
        store = LabelStore(out, footage)
    return label_paths


def is_label_directory(path: Path) -> bool:
    """Return whether `label` created `path`. It stores the teacher before any labels."""
    return any(path.glob("*teacher-*.safetensors*")) or bool(read_revisions(path))


def _create_writer(
    output_directory: Path,
    datasets: list[Dataset],
    targets: ValidatedFootage | None,
    teacher_config: TeacherConfig,
    recipe: TrainingRecipe,
    progress: bool,
) -> RevisionWriter:
    if not any(ship.segmentation for dataset in datasets for frame in dataset.frames for ship in frame.ships):
        raise UserError(
            "The teacher is trained on ship masks. Add a dataset that has some, such as a render."
        )
    teacher_recipe = TrainingRecipe(teacher=recipe.teacher, data=recipe.data, fit=recipe.fit)
    model_config = create_model_config(teacher_recipe, datasets, None)
    digest = hashlib.sha256(repr(teacher_config).encode()).hexdigest()
    weights_path = output_directory / f"teacher-{digest[:6]}.safetensors"
    load_teacher = cache(
        lambda: _load_or_train_teacher(weights_path, datasets, targets, model_config, progress)
    )
    return RevisionWriter(output_directory, model_config, teacher_config, load_teacher, progress)


def _estimate_frame_budget(seconds: float, footage_path: Path) -> float:
    """Return how many frames can be labelled in `seconds`, if all are as large as the first."""
    megapixels = min(next(pictures(footage_path)).pixels[..., 0].size, FULL_HD_PIXELS) / 1e6
    return max(seconds / (_SECONDS_PER_FRAME + _SECONDS_PER_MEGAPIXEL * megapixels), _MIN_FRAME_COUNT)


def _load_or_train_teacher(
    weights_path: Path,
    datasets: list[Dataset],
    targets: ValidatedFootage | None,
    model_config: ModelConfig,
    progress: bool,
) -> Teacher:
    """Load the teacher at `weights_path`. If there is none, train one and store it there."""
    if not weights_path.exists():
        weights_path.parent.mkdir(parents=True, exist_ok=True)
        backgrounds = FootageCache(targets.path, is_validated=True) if targets else None
        teacher = train_teacher(datasets, backgrounds, model_config, progress)
        with write_atomically(weights_path) as temporary_path:
            temporary_path.write_bytes(safetensors.torch.save(teacher.state_dict()))
        return teacher
    teacher = Teacher(model_config.types)
    try:
        teacher.load_state_dict(safetensors.torch.load_file(weights_path))
    except (safetensors.SafetensorError, RuntimeError):
        raise UserError(f"{weights_path} is corrupt. Delete it, and it will be trained again.") from None
    return teacher.eval()
