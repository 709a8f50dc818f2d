"""Which level of a category a cell is. The first of these rules that fits decides:

1. It is spelled as a level is, or as the training table spelled one.
2. It differs from one level only in letter case, spacing or Unicode form.
3. It is the same number as one level: 7, "7.0" and "007" are, and so are 1 and "true".

The codes for a missing value are found by the same rules. Text that fits no level, or several, is
unseen. A stored number that fits several is refused, since it has lost its spelling.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mgnam.errors import InputError
from mgnam.schema.frames import is_missing
from mgnam.schema.text import TRUTH, Cell, Mark, fold, is_stored_number, label, number_in

if TYPE_CHECKING:
    import pandas as pd

UNSEEN, MISSING = -1, -2  # in place of a level's position
Spellings = Mapping[str, str | None]  # a training table's text: its level, or None for missing


class Levels:
    """The levels of the category `column`, with the codes that mean `missing` in it."""

    def __init__(
        self,
        column: str,
        names: Iterable[str],
        missing: Sequence[Cell] = (),
        spellings: Spellings | None = None,
    ) -> None:
        self.column, self.names, self.spellings = column, tuple(names), dict(spellings or {})
        self._stated = dict.fromkeys(["", *map(label, missing)], MISSING)
        self._stated |= {name: position for position, name in enumerate(self.names)}
        self._exact = {
            text: MISSING if name is None else self._stated[name]
            for text, name in self.spellings.items()
        } | self._stated

    @classmethod
    def learn(cls, column: pd.Series, missing: Sequence[Cell] = (), decimal: Mark = ".") -> Levels:
        """A training column's levels, in alphabetical order, each in its commonest spelling."""
        rows, cells = distinct_cells(column)
        counts = np.bincount(rows[rows >= 0], minlength=len(cells))
        absent = {"", *(fold(label(code)) for code in missing)}
        names: dict[str, str] = {}
        spellings = {}
        for position in np.argsort(-counts, kind="stable"):
            text = label(cell := cells[position], decimal)
            name = None if (key := fold(text)) in absent else names.setdefault(key, text)
            if isinstance(cell, str) and cell != name:
                spellings[cell] = name
        return cls(str(column.name), (names[key] for key in sorted(names)), missing, spellings)

    def position(self, cell: object, decimal: Mark = ".") -> int:
        """Of the cell's level among `names`; or UNSEEN, or MISSING."""
        if isinstance(cell, str) and cell in self._exact:
            return self._exact[cell]
        if is_missing(cell):
            return MISSING
        text = label(cell, decimal)
        same_number = self._by_number.get(number_in(text), {})
        if is_stored_number(cell) and len(same_number) > 1:
            first, second, *_ = sorted(same_number.values())
            raise InputError(
                f"{self.column!r} holds {text}, which could be the level {first!r} or {second!r}. "
                f"Read the column as text, as with dtype={{{self.column!r}: str}}."
            )
        if text in self._exact:
            return self._exact[text]
        found = self._by_folded.get(fold(text)) or same_number
        return next(iter(found)) if len(found) == 1 else UNSEEN

    def positions(self, column: pd.Series, decimal: Mark = ".") -> np.ndarray:
        """`position` of every cell."""
        rows, cells = distinct_cells(column)
        return np.array([*(self.position(cell, decimal) for cell in cells), MISSING])[rows]

    def read(self, column: pd.Series, decimal: Mark = ".") -> pd.Series:
        """The column as categories: these levels, and after them any that are unseen."""
        import pandas as pd

        codes, names = self.positions(column, decimal), self.names
        if (unseen := codes == UNSEEN).any():
            new = Levels.learn(column[unseen], decimal=decimal)
            codes[unseen] = len(names) + new.positions(column[unseen], decimal)
            names += new.names
        labels = pd.Categorical.from_codes(codes.clip(min=-1), pd.Index(names, dtype="str"))
        return pd.Series(labels, index=column.index, name=column.name)

    @cached_property
    def texts(self) -> dict[str, int]:
        """For an engine that only compares text: the likely spellings, each with its `position`."""
        likely = (spelling for text in self._exact for spelling in likely_spellings(text))
        found = {text: self.position(text) for text in (*self._exact, *likely)}
        return {text: position for text, position in found.items() if position != UNSEEN}

    @cached_property
    def folded(self) -> dict[str, int]:
        """Rule 2: the position that each folded text has."""
        return {text: min(found) for text, found in self._by_folded.items() if len(found) == 1}

    @cached_property
    def numbers(self) -> dict[Decimal, int | None]:
        """Rule 3: the position that each number has. None where it fits several levels."""
        return {
            number: min(found) if len(found) == 1 else None
            for number, found in self._by_number.items()
            if number is not None
        }

    @cached_property
    def _by_folded(self) -> dict[str, dict[int, str]]:
        found: dict[str, dict[int, str]] = defaultdict(dict)
        for text, position in self._stated.items():
            found[fold(text)][position] = text
        return dict(found)

    @cached_property
    def _by_number(self) -> dict[Decimal | None, dict[int, str]]:
        numbers: dict[Decimal | None, dict[int, str]] = defaultdict(dict)
        truths: dict[Decimal | None, dict[int, str]] = defaultdict(dict)
        for text, position in self._stated.items():
            if (number := number_in(text)) is not None:
                (truths if fold(text) in TRUTH else numbers)[number][position] = text
        return {**truths, **numbers}  # Beside the level "1", the number 1 is not "true".


def to_labels(column: pd.Series, decimal: Mark = ".", missing: Sequence[Cell] = ()) -> pd.Series:
    """A column as categories, with levels of its own."""
    return Levels.learn(column, missing, decimal).read(column, decimal)


def distinct_cells(column: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Each row's place among the distinct cells, -1 where it has none, and those cells."""
    rows, distinct = column.factorize()
    cells = distinct.to_numpy()
    # NumPy's own float32 prints as 0.1, where Python's float would print 0.10000000149.
    return rows, list(cells) if cells.dtype.kind == "f" else distinct.tolist()


def likely_spellings(text: str) -> Iterator[str]:
    yield from (text.lower(), text.upper(), text.title(), text.capitalize())
    if (number := number_in(text)) is None:
        return
    bare = format(number, "f")
    bare = bare.rstrip("0").removesuffix(".") if "." in bare else bare
    yield from (bare, str(float(number)))
    places = len(bare.partition(".")[2])
    yield from (f"{number:.{decimals}f}" for decimals in range(places + 1, 4))
    for word, value in TRUTH.items():
        if number == value:
            yield from (word, word.upper(), word.title())
