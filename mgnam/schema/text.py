"""A cell as text: what two spellings share, and how a message shows one."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Cell = bool | int | float | str
Mark = Literal[".", ","]  # sets off a number's decimals

TRUTH = {"true": 1, "false": 0}
_INVISIBLE = re.compile("[\0\ufeff\u200b]")
# A spreadsheet runs text that starts with one of these, so a careful CSV has an apostrophe first.
FORMULA_SIGNS = "-=+@\uff0d\uff1d\uff0b\uff20"
_GUARDS = re.compile(f"^'+(?= ?[{FORMULA_SIGNS}])")
_PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?")


def tidy(text: str) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def fold(text: str) -> str:
    """What names and labels are matched by: tidy text, without letter case or a guard."""
    return _GUARDS.sub("", unicodedata.normalize("NFKC", tidy(text)).casefold())


def label(cell: object, decimal: Mark = ".") -> str:
    """A cell or a setting as a label. The number 1 is "1", however it was stored."""
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if float(cell).is_integer() else str(cell)
    text = tidy(str(cell))
    mark = decimal if isinstance(cell, str) else "."
    if not re.fullmatch(rf"-?[0-9]+[{mark}][0-9]+", text):
        return text
    return re.sub(r"\.0+$", "", text.replace(",", "."))


def number_in(cell: object) -> Decimal | None:
    """The number that a cell such as "007", 1.5 or "TRUE" is to a reader of CSV, if any."""
    text = fold(label(cell))
    if text in TRUTH:
        return Decimal(TRUTH[text])
    return Decimal(text) if _PLAIN_NUMBER.fullmatch(text) else None


def is_stored_number(cell: object) -> bool:
    """Such a cell has lost its spelling: 7 may have been "007"."""
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf"


def to_arrow(column: pd.Series) -> pa.Array:
    """In one piece, and with no copy if it was in one."""
    import pyarrow as pa

    cells = pa.array(column.array, from_pandas=True)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells


def may_hold(text: pd.Series | pa.Array, characters: str) -> bool:
    """False if no cell of a column of text has one of these. Many times quicker than a pattern."""
    cells = text if hasattr(text, "buffers") else to_arrow(text)
    # The bytes of all the cells, and of more if the column is a slice.
    content = bytes(cells.buffers()[-1] or b"")
    possible = filter(str.isascii, characters) if content.isascii() else characters
    return any(character.encode() in content for character in possible)


def quoted(values: Iterable[object], most: int = 8) -> str:
    """Values for a message, cut short where they are many or long."""
    listed = [str(value) for value in values]
    shown = ", ".join(
        repr(text if len(text) <= 60 else f"{text[:57]}...") for text in listed[:most]
    )
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def example(cells: pd.Series) -> str:
    """The first of these cells, and where to find it."""
    return f"{quoted(cells.iloc[:1])} in row {cells.index[0]}"
