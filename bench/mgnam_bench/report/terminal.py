"""The results as plain columns that fit 80 characters, in a terminal or a pipe."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from mgnam.phrases import printable
from mgnam_bench.report import frontier, overall, tables
from mgnam_bench.report.build import FILES, RANKING_FILES
from mgnam_bench.report.layout import Table
from mgnam_bench.report.section import Section, problems, ranking_of, sections, warnings
from mgnam_bench.statistics.results import Results
from mgnam_bench.store.searches import Searches

_GAP = "  "


def print_results(results: Results, *, brief: bool = False) -> None:
    """Print each dataset's tables, what was skipped or failed, any leaderboard, and the files.

    With `brief`, a leaderboard stands in for the datasets' tables.
    """
    _print(lambda width: _lines(results, width, brief))


def print_searches(searches: Searches, folder: Path, files: list[str]) -> None:
    """Print each dataset's frontier and recommendation, and what was skipped or failed."""
    _print(lambda width: _search_lines(searches, folder, files, width))


def _search_lines(searches: Searches, folder: Path, files: list[str], width: int) -> Iterator[Text]:
    for name, search in searches.datasets.items():
        table = frontier.overview(search, short=True)
        yield from (Text(), Text(printable(f"{name}: alternatives to {searches.method}"), "bold"))
        yield from table.lines(width)
        yield from (*_wrapped(" ".join(table.notes), width, "dim"), Text())
        yield from _wrapped(" ".join(frontier.conclusion(search)), width)
        if search.recommended:
            yield Text(_GAP + printable(frontier.fit_command(searches, name, folder)))
    skipped = [f"Skipped dataset {name}: {why}" for name, why in searches.skipped_datasets.items()]
    for line in [*skipped, *(f"Failed: {failure}" for failure in searches.failures)]:
        yield from _wrapped(line, width, indent=_GAP)
    yield from _written([folder / name for name in files])


def _written(files: list[Path]) -> Iterator[Text]:
    if existing := [file for file in files if file.is_file()]:
        yield from (Text(), Text("Written:"))
        yield from (Text(_GAP + printable(str(file))) for file in existing)


def _print(lines: Callable[[int], Iterator[Text]]) -> None:
    console = Console(soft_wrap=True)
    for line in lines(min(console.width, 100)):
        # A stream that cannot write a character gets a "?" for it, and keeps the rest.
        line.plain = line.plain.encode(console.encoding, "replace").decode(console.encoding)
        line.rstrip()
        console.print(line)


def _lines(results: Results, width: int, brief: bool) -> Iterator[Text]:
    said: set[str] = set()
    for section in () if brief and ranking_of(results) else sections(results):
        yield Text()
        yield from _wrapped(f"{section.name}: {section.description}", width, "bold")
        for table in _tables(section):
            yield Text()
            yield from table.lines(width)
            # A legend is given once, under the first table that needs it.
            fresh = [note for note in table.notes if note not in said or ": " in note]
            yield from _wrapped(" ".join(fresh), width, "dim")
            said.update(fresh)
        if not section.scored:
            yield Text("No trial finished.")
        elif not section.kinds:
            yield Text("Monotonicity was not checked.", "dim")
    if lines := problems(results) + warnings(results):
        yield Text()
    for line in lines:
        yield from _wrapped(line, width, indent=_GAP)
    yield from _leaderboard(results, width)
    yield from _written([results.path / name for name in (*FILES, *RANKING_FILES)])


def _leaderboard(results: Results, width: int) -> Iterator[Text]:
    """Last, so that it is on the screen when a long run ends."""
    if not (ranking := ranking_of(results)):
        return
    for table in (t for t in overall.leaderboards(ranking) if t.name != overall.BY_LOSS):
        yield from (Text(), Text(table.title, "bold"))
        yield from table.lines(width)
    yield Text()
    yield from _wrapped(" ".join(overall.story(results, ranking)), width)


def _tables(section: Section) -> Iterator[Table]:
    if section.scored:
        yield tables.overview(section)
    if section.kinds:
        table = tables.violations(section, short=True)
        yield replace(table, header=[table.title, *table.header[1:]])


def _wrapped(text: str, width: int, style: str = "", indent: str = "") -> Iterator[Text]:
    """Words stay whole, so that a path or a command can be copied."""
    lines = textwrap.wrap(
        printable(text),
        width,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return (Text(line, style) for line in lines)
