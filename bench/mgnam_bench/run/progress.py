"""Telling the user how far a run has come."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from mgnam_bench.store.records import Status

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(total: int) -> Iterator[Callable[[Status], None]]:
    """Gives a function to call as each trial ends. A terminal gets a bar, and a log gets lines."""
    console = Console(stderr=True)
    has_bar = console.is_interactive and total > 0
    # No time remaining: one method's trials say little about the next one's.
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress("Trials", *columns, TextColumn("{task.description}"), console=console)
    task = bar.add_task("", total=total)
    done, failed, last_line = 0, 0, time.monotonic()

    def advance(status: Status) -> None:
        nonlocal done, failed, last_line
        done, failed = done + 1, failed + (status == "failed")
        failures = f"{failed} failed" if failed else ""
        bar.update(task, completed=done, description=failures)
        is_due = done in (1, total) or time.monotonic() - last_line >= SECONDS_BETWEEN_LINES
        if is_due and not has_bar:
            logger.info(", ".join(filter(None, [f"Trials: {done}/{total}", failures])))
            last_line = time.monotonic()

    with bar if has_bar else nullcontext():
        yield advance
