"""The results as plain columns that fit 80 characters, in a terminal or a pipe."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from mgnam_bench.report import frontier, overall, tables
from mgnam_bench.report.build import FILES, RANKING_FILES
from mgnam_bench.report.cells import Cell
from mgnam_bench.report.section import Section, problems, ranking_of, sections, warnings
from mgnam_bench.report.tables import Table
from mgnam_bench.report.text import printable
from mgnam_bench.statistics.results import Results
from mgnam_bench.store.searches import Searches

_GAP = "  "
_STYLES = {"best": "bold", "chosen": "bold", "alert": "yellow", "faint": "dim"}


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
        yield from _table(table, width)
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
            yield from _table(table, width)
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
        yield from _table(table, width)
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


def _table(table: Table, width: int) -> Iterator[Text]:
    names, *columns = zip(*table.rows, strict=True)
    first = [Text(table.header[0]), *(_cell(name, 0) for name in names)]
    rest = list(map(_column, table.header[1:], columns, table.align[1:]))
    others = [Text(_GAP).join(row) for row in zip(*rest, strict=True)]
    room = width - others[0].cell_len - len(_GAP)
    name_width = max(name.cell_len for name in first if name.cell_len <= room or name is first[0])
    for index, (name, figures) in enumerate(zip(first, others, strict=True)):
        if name.cell_len > name_width:  # a long name takes a line of its own, and stays whole
            yield name
            name = Text()
        yield Text(_GAP).join([_padded(name, name_width, "l"), figures])
        if index == 0:
            yield Text("-" * (name_width + len(_GAP) + figures.cell_len), "dim")


def _column(header: str, cells: tuple[Cell, ...], align: str) -> list[Text]:
    """Where the cells have details, their texts are aligned right, so that the details line up."""
    text_width = max((cell_len(cell.text) for cell in cells if cell.detail), default=0)
    lines = [Text(header), *(_cell(cell, text_width) for cell in cells)]
    width = max(line.cell_len for line in lines)
    return [_padded(line, width, align) for line in lines]


def _cell(cell: Cell, text_width: int) -> Text:
    line = Text.assemble((printable(cell.text).rjust(text_width), _STYLES.get(cell.mark, "")))
    return line.append(f" {printable(cell.detail)}", "dim") if cell.detail else line


def _padded(line: Text, width: int, align: str) -> Text:
    padding = " " * (width - line.cell_len)
    return Text.assemble(line, padding) if align == "l" else Text.assemble(padding, line)
