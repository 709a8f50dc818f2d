"""`summary.md`."""

import re
from collections.abc import Iterator

from mgnam.phrases import printable
from mgnam_bench.report.findings import findings
from mgnam_bench.report.layout import Cell, Table
from mgnam_bench.report.overall import overall_tables, story
from mgnam_bench.report.section import Section, problems, ranking_of, warnings
from mgnam_bench.report.tables import paper_tables
from mgnam_bench.report.text import sentence
from mgnam_bench.statistics.results import Results

_EMPHASIS = {"best": "**", "tie": "*"}
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# An underscore between two letters or digits starts no emphasis, and is easier to read bare.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#<>&]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\s*\d*)([-+.)](?=\s))")


def summary(results: Results, sections: list[Section]) -> str:
    return "\n\n".join(_blocks(results, sections)) + "\n"


def markdown_table(table: Table) -> str:
    rule = [":--" if side == "l" else "--:" for side in table.align]
    rows = [list(map(escape, table.header)), rule, *(list(map(_cell, row)) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), printable(text))


def _blocks(results: Results, sections: list[Section]) -> Iterator[str]:
    lock = results.lock
    yield f"# {escape(lock.name)}"
    if lock.description:
        yield _line(sentence(lock.description))
    yield "The best mean is **bold**, and those that cannot be told from it are *italic*."
    yield from _overall(results, sections)
    if lines := problems(results) + warnings(results):
        yield "## Skips, failures and warnings"
        yield _bullets(lines)
    for section in sections:
        yield from _section(section)


def _overall(results: Results, sections: list[Section]) -> Iterator[str]:
    if ranking := ranking_of(results):
        yield "## Leaderboard"
        yield from map(_line, story(results, ranking))
    for table in overall_tables(sections, ranking).values():
        yield from _titled(table, "###" if ranking else "##")


def _titled(table: Table, heading: str = "###") -> Iterator[str]:
    yield f"{heading} {escape(table.title)}"
    yield markdown_table(table)
    yield _line(" ".join(table.notes))


def _section(section: Section) -> Iterator[str]:
    yield f"## {escape(section.name)}"
    yield f"{escape(section.description)}."
    yield "\n".join(
        f"- **{topic}.** " + " ".join(escape(sentence(f"{f.label}: {f.text}")) for f in found)
        for topic, found in findings(section).items()
    )
    for table in paper_tables(section):
        yield from _titled(table)
    if section.groups:
        yield _line(section.fairness_note)
    if lines := section.record.warnings + section.record.notes:
        yield "### About the data"
        yield _bullets(lines)


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {_line(line)}" for line in lines)


def _line(text: str) -> str:
    """Text that starts a line, where a dash or a number could begin a list."""
    return _LIST_MARKER.sub(r"\1\\\2", escape(text.strip()))


def _cell(cell: Cell) -> str:
    emphasis = _EMPHASIS.get(cell.mark, "")
    detail = f"({cell.detail})" if cell.detail[:1].isalpha() else cell.detail
    return f"{emphasis}{escape(cell.text)}{emphasis} {escape(detail)}".rstrip()
