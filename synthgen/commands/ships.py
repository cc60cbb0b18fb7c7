"""The command `synthgen ships`."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from synthgen.commands.printing import JsonOption


def run_ships(
    path: Annotated[Path, Argument(help="A directory of ship models, or one model file.")] = Path("hulls"),
    output_path: Annotated[Path, Option("--out", help="The contact sheet to write.")] = Path("ships.png"),
    as_json: JsonOption = False,
    workers: Annotated[
        int | None, Option(min=1, help="The number of Blender processes.", show_default="one per core")
    ] = None,
) -> None:
    """Print each model's estimated orientation, size and waterline, and draw it from three sides."""
    from synthgen.blender_check import require_blender
    from synthgen.ships import survey_ships, table
    from synthgen.ships.contact_sheet import write_contact_sheet
    from synthgen.utils.outputs import OUTPUT_IMAGE_SUFFIXES, check_output_file
    from synthgen.workers import Workers

    check_output_file(output_path, OUTPUT_IMAGE_SUFFIXES)
    with tempfile.TemporaryDirectory() as cache_directory, Workers(workers) as pool:
        require_blender(pool)
        scan_result = survey_ships(path, Path(cache_directory), pool)
        if scan_result.ships:
            write_contact_sheet(scan_result.ships, output_path, pool)
    if as_json:
        record = table.serialize_scan_result(scan_result)
        print(json.dumps(record | {"sheet": str(output_path) if scan_result.ships else None}, indent=2))
    else:
        table.print_scan_result(scan_result)
        if scan_result.ships:
            print(
                f"\nCheck them in {output_path}. To override an estimate, put its table heading and key in "
                "ships.toml."
            )
    scan_result.raise_on_errors(path)
