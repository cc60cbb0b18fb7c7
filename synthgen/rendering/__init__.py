"""The Python API of `synthgen render`."""

# Each worker imports this package to unpickle its batch. So the modules that only the parent process needs
# are imported by the functions that use them, which saves 0.13 s of each worker's start.

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blender_scenes.errors import UserError, format_suggestion
from blender_scenes.fleet import SHIP_TYPES, get_ship_type
from blender_scenes.scene import Panorama, ShipAsset
from synthgen.blender_check import get_renderer_versions
from synthgen.dataset.records import BACKGROUND_CLASSES, IGNORE_INDEX
from synthgen.dataset.shards import Shard
from synthgen.planning.sweep import SweepPlan
from synthgen.planning.traffic import TrafficPlan
from synthgen.recipe import MAX_FRAME_COUNT, RenderRecipe, load_recipe
from synthgen.rendering.summary import RenderSummary
from synthgen.utils.config import normalize_key
from synthgen.workers import Workers

if TYPE_CHECKING:
    from synthgen.rendering.job import RenderJob
    from synthgen.ships import ShipModel

logger = logging.getLogger(__name__)

MAX_SHIP_TYPE_COUNT = IGNORE_INDEX - len(BACKGROUND_CLASSES)

RecipeSource = RenderRecipe | Path | str | Mapping[str, Any] | None


def render(
    ships: Path | str | None = None,
    out: Path | str = "dataset",
    recipe: RecipeSource = None,
    *,
    skies: Path | str | None = None,
    full_frames: bool = False,
    workers: int | None = None,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> RenderSummary:
    """Render a dataset, or resume the one that the same call started.

    Args:
        ships: A directory of models, or one model file. If None, the built-in fleet is used.
        out: The dataset's directory.
        recipe: A TOML file, a mapping with the same structure, or the result of `load_recipe`.
        skies: A directory of HDRIs, or one HDRI file.
        full_frames: Render every pixel of each frame, which gives the same dataset more slowly.
        workers: The number of Blender processes. The default is one per core.
        shard: (I, N) renders shard I of N, for `merge` to combine with the others.
        scheduler: The address of a Dask scheduler whose workers render the frames.
        progress: Show a progress bar, and log a warning if any model needed a repair or a guess.

    Raises:
        UserError: For any error that the caller can fix.
    """
    from synthgen.dataset.writer import check_dataset_output

    output_directory = Path(out)
    check_dataset_output(output_directory, [ships, skies])
    selected_shard = Shard.from_job_index(*shard) if shard else None
    if scheduler and find_spec("distributed") is None:
        raise UserError('--scheduler needs Dask. In the project\'s directory, run: pip install ".[cluster]"')
    with open_render_job(ships, skies, recipe, workers, log_model_warnings=progress) as job:
        if not scheduler:
            return job.write_dataset(output_directory, full_frames, progress, selected_shard)
        from synthgen.rendering.cluster import connect_to_cluster

        with connect_to_cluster(scheduler, job.scratch_directory, job.info) as cluster:
            return job.write_dataset(
                output_directory, full_frames, progress, selected_shard, cluster.render_batches
            )


def save_blend(
    frame_id: int,
    path: Path | str,
    ships: Path | str | None = None,
    recipe: RecipeSource = None,
    *,
    skies: Path | str | None = None,
) -> None:
    """Save, as a new .blend file at `path`, the frame that `render` gives `frame_id` with these arguments."""
    from synthgen.utils.outputs import open_output_file

    output_path = Path(path)
    if output_path.exists():
        raise UserError(f"{path} already exists. Move it, or choose another --out.")
    with open_render_job(ships, skies, recipe) as job:
        content = job.export_blend_file(frame_id)
    with open_output_file(output_path, [output_path.suffix.lower()]) as file:
        file.write(content)


@contextmanager
def open_render_job(
    ships: Path | str | None,
    skies: Path | str | None,
    recipe_source: RecipeSource,
    worker_count: int | None = None,
    log_model_warnings: bool = False,
) -> Iterator["RenderJob"]:
    """Validate the inputs of `render`, start the workers, prepare the models and skies, and yield the job."""
    from synthgen.rendering.job import RenderJob
    from synthgen.rendering.skies import prepare_skies
    from synthgen.ships import prepare_ships

    recipe = recipe_source if isinstance(recipe_source, RenderRecipe) else load_recipe(recipe_source)
    built_in_types = _select_built_in_types(recipe, has_user_models=ships is not None)
    if worker_count is not None and worker_count < 1:
        raise UserError(f"workers must be at least 1, got {worker_count}.")
    with tempfile.TemporaryDirectory(prefix="synthgen-") as scratch_name, Workers(worker_count) as workers:
        scratch_directory = Path(scratch_name)
        versions = get_renderer_versions(workers)
        user_models = [] if ships is None else prepare_ships(Path(ships), scratch_directory, workers)
        review_count = sum(map(_is_review_needed, user_models))
        if log_model_warnings and review_count:
            logger.warning(
                "%d of %d models needed a repair or a guess; `synthgen ships` shows which.",
                review_count,
                len(user_models),
            )
        models = [ShipAsset(model.name, model.type, model.length_m, model.mesh_path) for model in user_models]
        models += [ShipAsset(f"built-in/{name}", name, length_m=0) for name in built_in_types]
        categories = sorted({model.type for model in models})
        panoramas = () if skies is None else prepare_skies(Path(skies), scratch_directory, workers)
        plan_class = TrafficPlan if recipe.traffic.frames else SweepPlan
        plan = plan_class(recipe, tuple(models), panoramas)
        _require_known_types(recipe, categories)
        if len(categories) > MAX_SHIP_TYPE_COUNT:
            raise UserError(
                f"{ships} has more than {MAX_SHIP_TYPE_COUNT} types. Use one model directory per type."
            )
        if plan.frame_count > MAX_FRAME_COUNT:
            raise UserError(
                f"The job has {plan.frame_count:,} frames, and the limit is {MAX_FRAME_COUNT:,}. "
                "Use fewer models, ranges or headings."
            )
        info = _build_dataset_info(recipe, user_models, panoramas, categories, versions)
        yield RenderJob(plan, categories, info, workers, scratch_directory)


def _is_review_needed(model: "ShipModel") -> bool:
    estimates = (model.decisions.up, model.decisions.bow, model.decisions.length_m)
    return bool(model.notes) or any(estimate.is_guess for estimate in estimates)


def _select_built_in_types(recipe: RenderRecipe, has_user_models: bool) -> list[str]:
    names = recipe.fleet.built_in
    if "all" in names or not (names or has_user_models):
        return list(SHIP_TYPES)
    for name in names:
        get_ship_type(name)  # Raises UserError for an unknown name.
    return list(dict.fromkeys(names))


def _require_known_types(recipe: RenderRecipe, categories: Sequence[str]) -> None:
    for name in recipe.mix.types or ():
        if name not in map(normalize_key, categories):
            raise UserError(
                f"mix.types: no ship has the type {name!r}; {format_suggestion(name, categories)}"
            )


def _build_dataset_info(
    recipe: RenderRecipe,
    user_models: Sequence["ShipModel"],
    panoramas: Sequence[Panorama],
    categories: Sequence[str],
    versions: Mapping[str, str],
) -> dict[str, Any]:
    from synthgen.dataset.classes import build_semantic_classes

    return {
        "description": "Ships rendered by synthgen",
        **versions,
        "seed": recipe.seed,
        "semantic_classes": build_semantic_classes(categories, ()),
        "recipe": recipe.model_dump(mode="json"),
        "skies": {panorama.name: panorama.path.stem for panorama in panoramas},
        "models": {
            model.name: {
                "type": model.type,
                "length_m": model.length_m,
                "digest": model.digest,
                "credit": model.credit,
            }
            for model in user_models
        },
    }
