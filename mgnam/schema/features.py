"""What a model knows of each feature, and a row's values in the form that its terms read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np

from mgnam.errors import InputError, did_you_mean
from mgnam.schema.special import is_special

# By feature name. A category is its level's position, or UNSEEN. NaN is a missing value, and a
# special value stands for itself.
Columns = dict[str, np.ndarray]
UNSEEN = -1
LARGEST = 1e100  # squares and sums of anything larger could overflow


@dataclass(frozen=True)
class Feature:
    """`typical`, `low`, `high` and `whole` describe its ordinary values."""

    name: str
    typical: float  # the median or the commonest level, for showing one row
    low: float
    high: float
    whole: bool
    levels: tuple[str, ...] | None = None  # None for a number
    ranked: bool = False  # ordered levels, modelled as the numbers 0, 1, 2, ...
    special: tuple[float, ...] = ()  # numbers that are codes and not amounts

    @property
    def is_category(self) -> bool:
        return self.levels is not None and not self.ranked

    def shown(self, value: float) -> float | str | None:
        """A value as the user would write it."""
        if self.levels is None:
            return float(value)
        return None if value == UNSEEN else self.levels[round(value)]

    def position(self, level: Any) -> int:
        """Of a level, or UNSEEN. One that a reader has turned into a number is still found."""
        label = label_of(level)
        # Text differs from other text, unless the levels themselves may have been numbers.
        if isinstance(level, str) and (label in self._positions or not self._may_be_parsed):
            found = [label] if label in self._positions else []
        else:
            found = self._spellings.get(_parsed(label), [label] if label in self._positions else [])
        if len(found) > 1:
            raise InputError(
                f"{self.name!r} holds {label}, which could be the level {found[0]!r} or "
                f"{found[1]!r}. Read the column as text, as with dtype={{{self.name!r}: str}}."
            )
        if not found and self.ranked:
            raise InputError(
                f"{self.name!r} holds {level!r}, "
                f"which has no place among its ordered levels {self.levels}."
            )
        return self._positions[found[0]] if found else UNSEEN

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: at for at, level in enumerate(self.levels or ())}

    @cached_property
    def _spellings(self) -> dict[object, list[str]]:
        """The levels that a reader of CSV would turn into each number or truth value."""
        spellings: dict[object, list[str]] = {}
        for level in self._positions:
            if (parsed := _parsed(level)) is not None:
                spellings.setdefault(parsed, []).append(level)
        return spellings

    @cached_property
    def _may_be_parsed(self) -> bool:
        return all(_is_plain(level) for level in self._positions)


def absent(name: str, present: Iterable[object]) -> InputError:
    return InputError(f"The model needs a column called {name!r}.{did_you_mean(name, present)}")


def ordinary(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    """With the special values as missing ones."""
    return np.where(is_special(values, codes), np.nan, values) if codes else values


def take(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def label_of(level: object) -> str:
    """Levels are compared as text. One missing value turns a column's 3 into 3.0."""
    is_whole = isinstance(level, float | np.floating) and float(level).is_integer()
    return str(int(level)) if is_whole else str(level)  # type: ignore[call-overload]


def _parsed(label: str) -> Decimal | str | None:
    """What "007", "1.50" or "TRUE" is once a reader has taken it for a number or a truth value."""
    if label.casefold() in ("true", "false"):
        return label.capitalize()
    try:
        number = Decimal(label)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _is_plain(label: str) -> bool:
    """Whether `label_of` could have written this for a number or a truth value."""
    parsed = _parsed(label)
    if not isinstance(parsed, Decimal):
        return label == parsed
    return label == label_of(float(parsed)) or (label.isdecimal() and label[0] != "0")
