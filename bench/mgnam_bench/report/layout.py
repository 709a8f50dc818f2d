"""A table as cells, which the terminal, Markdown, LaTeX and the pages each write."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import rich.table
from rich.box import Box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from mgnam.phrases import printable
from mgnam_bench.report.text import NO_VALUE

Mark = Literal["", "best", "tie", "alert", "faint", "chosen"]

_STYLES = {"best": "bold", "chosen": "bold", "alert": "yellow", "faint": "dim"}
_RULE_UNDER_HEADER = Box("    \n" * 2 + " -- \n" + "    \n" * 5, ascii=True)
_ANY_WIDTH = 100_000


@dataclass(frozen=True)
class Cell:
    text: str = NO_VALUE
    detail: str = ""  # follows the text, more quietly
    mark: Mark = ""


Row = Sequence[Cell | str]


@dataclass(frozen=True)
class Table:
    name: str  # of its file
    title: str
    header: list[str]
    align: str  # "l" or "r" for each column
    rows: list[list[Cell]]
    notes: list[str]

    @classmethod
    def of(
        cls,
        title: str,
        header: Sequence[str],
        align: str,
        rows: Iterable[Row],
        *notes: str,
        name: str = "",
    ) -> Self:
        """Columns that `align` does not reach are set right. Empty notes are left out."""
        cells = [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        sides = align.ljust(len(header), "r")[: len(header)]
        return cls(name, title, list(header), sides, cells, list(filter(None, notes)))

    def has(self, mark: Mark) -> bool:
        return any(cell.mark == mark for row in self.rows for cell in row)

    def plain_lines(self) -> list[str]:
        return [line.plain.rstrip() for line in self.lines()]

    def lines(self, width: int = _ANY_WIDTH) -> Iterator[Text]:
        """For a terminal. A name with no room beside its figures takes a line of its own."""
        names = [_styled(row[0], 0) for row in self.rows]
        figures_width = self._columns([Text()] * len(names))[0].cell_len - cell_len(self.header[0])
        is_long = [name.cell_len + figures_width > width for name in names]
        beside = [Text() if long else name for name, long in zip(names, is_long, strict=True)]
        header, rule, *rows = self._columns(beside)
        yield from (header, rule)
        for name, long, row in zip(names, is_long, rows, strict=True):
            yield from (name, row) if long else (row,)

    def _columns(self, names: list[Text]) -> list[Text]:
        """Where cells have details, their texts are set right, so that the details line up."""
        grid = rich.table.Table(
            box=_RULE_UNDER_HEADER, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        grid.header_style, grid.border_style = "", "dim"
        for heading, side in zip(self.header, self.align, strict=True):
            grid.add_column(Text(printable(heading)), justify="left" if side == "l" else "right")
        text_widths = [
            max((cell_len(cell.text) for cell in column if cell.detail), default=0)
            for column in zip(*self.rows, strict=True)
        ]
        for name, row in zip(names, self.rows, strict=True):
            grid.add_row(name, *map(_styled, row[1:], text_widths[1:]))
        lines = Console(width=_ANY_WIDTH).render_lines(grid, pad=False)
        return [Text.assemble(*((part.text, part.style or "") for part in line)) for line in lines]


def _styled(cell: Cell, text_width: int) -> Text:
    line = Text.assemble((printable(cell.text).rjust(text_width), _STYLES.get(cell.mark, "")))
    return line.append(f" {printable(cell.detail)}", "dim") if cell.detail else line
