"""CSV in which users' text cannot become a spreadsheet formula."""

import csv
import re
from pathlib import Path

import pandas as pd

from mgnam_bench.data.cells import PLAIN_NUMBER

# Text that already has apostrophes in front gets one more, so that `unguard` is exact.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])")
_NUMBER = re.compile(PLAIN_NUMBER)


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would evaluate. Numbers stay as they are."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """The text that `guard` was given."""
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def csv_text(frame: pd.DataFrame, *, header: bool = True) -> str:
    """`frame` as CSV, without its index. Pass `header=False` for each chunk after the first."""
    safe = pd.DataFrame({i: _guarded(column) for i, (_, column) in enumerate(frame.items())})
    names = [guard(str(name)) for name in frame.columns] if header else False
    text = safe.to_csv(index=False, header=names, lineterminator="\n")
    if "\r" in text:  # Left unquoted, it would start a new row, which could hold a formula.
        return safe.to_csv(
            index=False, header=names, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
        )
    return text


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    path.write_text(csv_text(frame), encoding="utf-8", newline="")


def _guarded(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    codes, values = pd.factorize(column.array)
    guarded = pd.array([guard(str(value)) for value in values.tolist()], dtype=object)
    return pd.Series(guarded.take(codes, allow_fill=True), index=column.index, dtype=object)
