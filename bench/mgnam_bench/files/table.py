"""A table's cells, before any column has been given a role or a type."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from mgnam.errors import InputError, did_you_mean
from mgnam.schema.text import Mark, example, fold, may_hold, quoted

UNNAMED = "Unnamed: "  # then the column's position from 0, as pandas has taught people to expect
# What a workbook's cell says in place of a value. It is an error only in a column that is used.
UNCALCULATED, MERGED = "(a formula with no stored value)", "(merged with the cell to its left)"
_REMEDIES = {
    UNCALCULATED: "Open the workbook in a spreadsheet program and save it, to calculate formulas.",
    MERGED: "Unmerge the cells, and give each its own value.",
}


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # trimmed text or numbers, indexed by the file's row numbers
    source: str
    decimal: Mark = "."
    warnings: tuple[str, ...] = ()
    # By column: cells as the file has them, each with what `cells` holds for it.
    untrimmed: dict[str, dict[str, str]] = field(default_factory=dict)

    def find(self, name: str, setting: str) -> str:
        """The table's own spelling of a column's name."""
        if (found := self._names.get(fold(name))) is not None:
            return found
        columns = self.cells.columns
        hint = did_you_mean(name, columns) or f" Its columns are {quoted(columns, most=20)}."
        if len(columns) == 1 or pd.to_numeric(columns, errors="coerce").notna().any():
            hint += " If that is not its header, set `separator`, `header_row` or `encoding`."
        raise InputError(f"{setting} names {name!r}, which is not a column of {self.source}.{hint}")

    def find_all(self, names: Iterable[str], setting: str) -> list[str]:
        return [self.find(name, setting) for name in names]

    def optional(self, name: str) -> pd.Series | None:
        """The cells of a column that the table may lack."""
        if (found := self._names.get(fold(name))) is None:
            return None
        self.require_values([found])
        return self.cells[found]

    def require_values(self, names: Iterable[str]) -> None:
        for column in (self.cells[name] for name in names):
            may_have_gaps = column.dtype == "str" and may_hold(column, "(")
            if may_have_gaps and (is_gap := column.isin(_REMEDIES)).any():
                gaps = column[is_gap]
                raise InputError(
                    f"Column {column.name!r} of {self.source} has {example(gaps)}. "
                    f"{_REMEDIES[gaps.iloc[0]]}"
                )

    @cached_property
    def _names(self) -> dict[str, str]:
        return {fold(name): name for name in self.cells.columns}


def refuse_rows(is_bad: pd.Series, problem: str, remedy: str) -> None:
    """`is_bad` is indexed by the file's row numbers, of which the message names the first."""
    if len(rows := is_bad.index[is_bad]):
        raise InputError(f"{problem} in row {rows[0]} ({len(rows):,} in all). {remedy}")
