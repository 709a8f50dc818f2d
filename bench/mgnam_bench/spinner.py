"""Showing a terminal which step is running, and for how long it has."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Rename = Callable[[str], None]

_running: ContextVar[tuple[Rename, str] | None] = ContextVar("running", default=None)


@contextmanager
def working(step: str) -> Iterator[Rename]:
    """For a block or a function. The block may name its next step. A log gets nothing."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    outer = _running.get()
    with _borrowed(*outer) if outer else _spinner() as rename:
        token = _running.set((rename, step))
        try:
            rename(step)
            yield rename
        finally:
            _running.reset(token)


@contextmanager
def _borrowed(rename: Rename, outer_step: str) -> Iterator[Rename]:
    yield rename
    rename(outer_step)


@contextmanager
def _spinner() -> Iterator[Rename]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    shown = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    # Lines for the terminal go above the spinner. Those for a file or a pipe must stay there.
    with Progress(
        *shown, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        task = progress.add_task("")
        yield lambda step: progress.update(task, description=step, refresh=True)
