"""The commands `synthgen render` and `synthgen recipe`."""

import json
import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from blender_scenes.errors import UserError
from synthgen.commands.printing import JsonOption

logger = logging.getLogger(__name__)


def run_render(
    ships: Annotated[
        Path | None, Option(help="A directory of models, or one model.", show_default="the built-in fleet")
    ] = None,
    output_directory: Annotated[Path, Option("--out", help="The dataset directory.")] = Path("dataset"),
    ranges: Annotated[
        str | None, Option(help="In metres, both ends included.", show_default="100:5000:100")
    ] = None,
    headings: Annotated[str | None, Option(help="In degrees; 0 is bow on.", show_default="0:355:5")] = None,
    size: Annotated[str | None, Option(help="Width x height in pixels.", show_default="512x256")] = None,
    fov: Annotated[
        str | None, Option(help="Your camera's horizontal field of view: DEG, or LOW:HIGH.")
    ] = None,
    traffic: Annotated[
        int | None, Option(metavar="N", min=1, help="Render N frames of mixed traffic instead of the sweep.")
    ] = None,
    skies: Annotated[Path | None, Option(help="A directory of your own sky-only HDRIs.")] = None,
    built_in: Annotated[
        str | None, Option(help="Built-in types to render, such as tug,ferry or all.")
    ] = None,
    seed: Annotated[
        int | None, Option(help="The same seed gives the same dataset.", show_default="0")
    ] = None,
    recipe_path: Annotated[
        Path | None, Option("--recipe", help="A TOML file; `synthgen recipe` prints the default.")
    ] = None,
    full_frames: Annotated[
        bool, Option("--full-frames", help="Render every pixel of every frame. Equivalent, but slower.")
    ] = False,
    workers: Annotated[
        int | None, Option(help="The number of Blender processes.", show_default="one per core")
    ] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Render shard I of N, to combine with `synthgen merge`.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Render on this Dask cluster.")] = None,
    blend_frame_id: Annotated[
        int | None,
        Option(
            "--save-blend", metavar="ID", help="Only save this frame, as OUT-ID.blend, to open in Blender."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Render ships into a COCO dataset. If it is interrupted, the same command resumes it."""
    from synthgen import rendering
    from synthgen.dataset.shards import parse_shard
    from synthgen.recipe import load_recipe

    start_time = time.perf_counter()
    recipe = load_recipe(
        recipe_path,
        seed=seed,
        size=size,
        sweep={"ranges_m": ranges, "headings_deg": headings},
        traffic={"frames": traffic},
        camera={"fov_deg": fov},
        fleet={"built_in": built_in},
    )
    if recipe.traffic.frames and (ranges or headings):
        raise UserError(
            "--ranges and --headings configure the sweep, which traffic replaces. Give one or the other."
        )
    if blend_frame_id is not None:
        blend_path = Path(f"{output_directory}-{blend_frame_id:06}.blend")
        rendering.save_blend(blend_frame_id, blend_path, ships, recipe, skies=skies)
        print(json.dumps({"blend": str(blend_path)}) if as_json else f"Saved {blend_path}")
        return
    summary = rendering.render(
        ships,
        output_directory,
        recipe,
        skies=skies,
        full_frames=full_frames,
        workers=workers,
        shard=parse_shard(shard) if shard else None,
        scheduler=scheduler,
    )
    elapsed_s = time.perf_counter() - start_time
    if summary.without_ships and not recipe.traffic.frames:
        logger.warning(
            "%s frames show no ship, since it is out of view or much smaller than a pixel. Check the "
            "camera's field of view, height and pitch against the ranges.",
            f"{summary.without_ships:,}",
        )
    if as_json:
        print(json.dumps({**asdict(summary), "out": str(output_directory), "seconds": round(elapsed_s, 2)}))
    elif summary.rendered:
        print(
            f"{output_directory} holds {summary.frames:,} frames; {summary.rendered:,} took "
            f"{elapsed_s:.0f} s ({summary.rendered / elapsed_s:.1f} a second, {summary.device})."
        )
    else:
        print(f"{output_directory} already holds all {summary.frames:,} frames.")


def print_default_recipe() -> None:
    """Print the default recipe, with comments."""
    from synthgen.recipe import DEFAULT_RECIPE_PATH

    print(DEFAULT_RECIPE_PATH.read_text(encoding="utf-8"), end="")
