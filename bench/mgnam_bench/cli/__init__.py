"""The `mgnam` command. Each subcommand imports what it needs when it runs, so help is instant."""

import gc
import io
import logging
import sys
from contextlib import suppress

import typer

from mgnam.errors import InputError
from mgnam.files import exiting_on_termination
from mgnam_bench.cli import decisions, models, production, studies, tables

BAD_INPUT = 2

app = typer.Typer(
    help="Compare monotonic models on accuracy, fairness and violations; choose and deploy one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (studies, tables, decisions, models, production):
    app.add_typer(commands.app)


class _ToStandardError(logging.Handler):
    """Whatever that is just now: a spinner replaces it, to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a full disk or a closed pipe loses the line, not the work
            print(self.format(record), file=sys.stderr, flush=True)


def main() -> None:
    gc.set_threshold(50_000)  # At 700, a tenth of the time to import goes to collections.
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's names may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("mgnam_bench"), _ToStandardError()
    logger.setLevel(logging.INFO)
    logger.propagate = False  # some libraries give the root logger a handler
    logger.addHandler(handler)
    try:
        with exiting_on_termination():
            app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    finally:
        logger.removeHandler(handler)
