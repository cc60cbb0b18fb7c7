"""The output of `synthgen ships`: each model's estimates and their reasons, as text or JSON."""

from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from synthgen.ships import ModelScanResult
from synthgen.ships.conversion import ShipModel


def print_scan_result(result: ModelScanResult) -> None:
    """Print one table for each ship, with the heading and the keys that ships.toml accepts."""
    console = Console()
    for ship in result.ships:
        console.print(Text(f'["{ship.name}"]', "bold"), soft_wrap=True)
        console.print(_build_table(ship))
    for name, reason in result.left_out.items():
        console.print(Text(f"Left out {name}: {reason}"), soft_wrap=True)


def serialize_scan_result(result: ModelScanResult) -> dict[str, Any]:
    """Return the document that --json prints. It omits `mesh_path`, which is a temporary file."""
    ships = [
        {key: value for key, value in asdict(ship).items() if key != "mesh_path"} for ship in result.ships
    ]
    return {"ships": ships, "refused": result.refused, "left_out": result.left_out}


def _build_table(ship: ShipModel) -> Table:
    table = Table(box=box.SIMPLE, show_header=False, show_edge=False, padding=(0, 0, 0, 1))
    for width in (9, 17, None):
        table.add_column(min_width=width, overflow="fold")
    size = f"{ship.beam_m:.1f} m wide, {ship.height_m:.1f} m above the water, {ship.triangles:,} triangles"
    table.add_row("type", Text(ship.type), size)
    for key, estimate in vars(ship.decisions).items():
        value = f"{estimate.value:.4g}" if isinstance(estimate.value, float) else estimate.value
        table.add_row(key, Text(value), Text(estimate.reason), style="yellow" if estimate.is_guess else None)
    for note in ship.notes:
        table.add_row("note", "", Text(note))
    if ship.credit:
        table.add_row("credit", "", Text("; ".join(ship.credit.values())))
    return table
