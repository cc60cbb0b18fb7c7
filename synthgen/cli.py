"""The `synthgen` command, and the error handling that all three commands share."""

import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from blender_scenes.errors import DISK_FULL_ERRNOS, UserError, create_temp_disk_full_error
from synthgen.commands import datasets
from synthgen.commands.fleet import run_fleet
from synthgen.commands.importing import run_import
from synthgen.commands.render import print_default_recipe, run_render
from synthgen.commands.ships import run_ships
from synthgen.utils.console_logging import log_to_console
from synthgen.utils.control_characters import escape_control_characters

app = typer.Typer(
    help="Render ships into COCO datasets, and work with those datasets.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("render")(run_render)
app.command("recipe")(print_default_recipe)
app.command("ships")(run_ships)
app.command("fleet")(run_fleet)
app.command("import")(run_import)
app.command("preview")(datasets.run_preview)
app.command("report")(datasets.run_report)
app.command("check")(datasets.run_check)
app.command("pack")(datasets.run_pack)
app.command("merge")(datasets.run_merge)
app.command("split")(datasets.run_split)
app.command("export")(datasets.run_export)


def main() -> None:
    """Run the `synthgen` command."""
    run_command(app, "synthgen")


def run_command(command: typer.Typer, name: str) -> None:
    """Run the typer application `command` as the program `name`, with console logging and signal handling.

    A user error, an OS error, a missing module or a memory error exits with one message and no traceback.
    This is the entry point of a process: it sets `threading.excepthook`.
    """
    threading.excepthook = _handle_thread_exception
    try:
        with log_to_console(), _ignore_pillow_warnings(), _exit_cleanly_on_signals():
            command(prog_name=name)
    except UserError as error:
        sys.exit(escape_control_characters(f"Error: {error}"))
    except OSError as error:
        sys.exit(escape_control_characters(f"Error: {_format_os_error(error)}"))
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: this command needs the module {error.name}, which is not installed. In a checkout, "
            '`pip install .` gives every command, and `pip install "./onboard[video]"` gives `train predict` '
            "for .onnx files."
        )
    except MemoryError:
        sys.exit("Error: there is not enough memory. Use fewer --workers, or smaller inputs.")


@contextmanager
def _ignore_pillow_warnings() -> Iterator[None]:
    # They name no file. An oversized or unreadable image raises a UserError that names it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")
        warnings.filterwarnings("ignore", message=".*decompression bomb", module=r"PIL\.Image")
        yield


@contextmanager
def _exit_cleanly_on_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into SystemExit, so that temporary files are removed and workers stopped."""
    received_signals: list[signal.Signals] = []

    def raise_system_exit(signal_number: int, _frame: object) -> None:
        received_signals.append(signal.Signals(signal_number))
        signal.signal(signal_number, signal.SIG_DFL)  # A second signal ends a cleanup that hangs.
        sys.exit(128 + signal_number)

    # nohup ignores SIGHUP, and Windows has none.
    candidates = [member for member in signal.Signals if member.name in ("SIGTERM", "SIGHUP")]
    handled_signals = [member for member in candidates if signal.getsignal(member) is signal.SIG_DFL]
    for member in handled_signals:
        signal.signal(member, raise_system_exit)
    try:
        yield
    except SystemExit as exit_request:
        if exit_request.code == 128 + signal.SIGINT:  # Typer's status for a KeyboardInterrupt.
            received_signals.append(signal.SIGINT)
        raise
    finally:
        for member in handled_signals:
            signal.signal(member, signal.SIG_DFL)
        if received_signals:
            print(f"Stopped by {received_signals[0].name}. Run the same command to resume.", file=sys.stderr)


def _handle_thread_exception(arguments: threading.ExceptHookArgs) -> None:
    """Print a thread's traceback unless the disk is full, which the main thread reports."""
    # TensorBoard's writer thread fails with the error that the main thread then raises too.
    if getattr(arguments.exc_value, "errno", None) not in DISK_FULL_ERRNOS:
        threading.__excepthook__(arguments)


def _format_os_error(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}."
    if error.errno in DISK_FULL_ERRNOS:  # Outputs raise OutputWriteError, so this is a temporary file.
        return str(create_temp_disk_full_error(tempfile.gettempdir()))
    return str(error)
