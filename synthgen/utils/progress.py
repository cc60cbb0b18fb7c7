"""The progress bar of a running job."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

_LOG_INTERVAL_S = 30


@contextmanager
def show_progress(
    description: str, total: int, completed: int = 0, enabled: bool = True
) -> Iterator[Callable[[int], None]]:
    """Show a progress bar on stderr, and yield a function that advances it by a number of steps.

    If stderr is not a terminal, the bar is printed as one line at most every 30 seconds.

    Args:
        description: The text before the bar.
        total: The number of steps.
        completed: The steps that a resumed job has already finished.
        enabled: If False, nothing is printed.
    """
    console = Console(stderr=True, quiet=not enabled)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, refresh_per_second=2, speed_estimate_period=300) as bar:
        task = bar.add_task(description, total=total, completed=completed)
        last_log_time = time.monotonic()

        def advance(step_count: int) -> None:
            nonlocal last_log_time
            bar.advance(task, step_count)
            if not console.is_interactive and time.monotonic() - last_log_time > _LOG_INTERVAL_S:
                console.print(bar.get_renderable())
                last_log_time = time.monotonic()

        yield advance
