"""The command `synthgen fleet`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from synthgen.commands.printing import JsonOption


def run_fleet(
    output_directory: Annotated[
        Path, Option("--out", help="The directory to write. `synthgen render --ships` reads it.")
    ],
    types: Annotated[str, Option(help="The ship types to export, such as tug,ferry.")] = "all",
    count: Annotated[int, Option(min=1, help="The number of ships of each type.")] = 1,
    seed: Annotated[int, Option(min=0, help="The first ship's seed. The others count up from it.")] = 0,
    workers: Annotated[
        int | None, Option(min=1, help="The number of Blender processes.", show_default="one per core")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Export ships of the built-in fleet as GLB files. Existing files are kept."""
    from synthgen.fleet_export import export_fleet
    from synthgen.utils.config import normalize_ship_type_name

    type_names = [normalize_ship_type_name(name) for name in types.split(",")]
    result = export_fleet(
        output_directory, None if type_names == ["all"] else type_names, count, seed, workers
    )
    if as_json:
        print(json.dumps(asdict(result), default=str))
    else:
        kept_text = f", and kept {len(result.kept)} already there" if result.kept else ""
        print(f"Wrote {len(result.written)} to {output_directory}{kept_text}.")
