"""What a model knows of each feature, and a row's values in the form that its terms read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mgnam.errors import InputError, did_you_mean
from mgnam.schema.levels import MISSING, Levels
from mgnam.schema.levels import UNSEEN as UNSEEN
from mgnam.schema.special import is_special

# By feature name. A category is its level's position, or UNSEEN. NaN is a missing value, and a
# special value stands for itself.
Columns = dict[str, np.ndarray]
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
    spellings: tuple[tuple[str, str | None], ...] = ()  # the training table's, each with its level
    # Whether a float32 0.1 is read as 0.1. Earlier releases fitted on 0.10000000149.
    restores_decimals: bool = False

    @property
    def is_category(self) -> bool:
        return self.levels is not None and not self.ranked

    def shown(self, value: float) -> float | str | None:
        """A value as the user would write it."""
        if self.levels is None:
            return float(value)
        return None if value == UNSEEN else self.levels[round(value)]

    def position(self, cell: Any) -> float:
        """Of a cell's level: UNSEEN for a new one, and NaN for a missing value."""
        position = self.known.position(cell)
        if position == UNSEEN and self.ranked:
            raise InputError(
                f"{self.name!r} holds {cell!r}, "
                f"which has no place among its ordered levels {self.levels}."
            )
        return np.nan if position == MISSING else position

    @cached_property
    def known(self) -> Levels:
        """What finds a cell's level."""
        return Levels(self.name, self.levels or (), spellings=dict(self.spellings))


def absent(name: str, present: Iterable[object]) -> InputError:
    return InputError(f"The model needs a column called {name!r}.{did_you_mean(name, present)}")


def ordinary(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    """With the special values as missing ones."""
    return np.where(is_special(values, codes), np.nan, values) if codes else values


def take(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def label_of(level: object) -> str:
    """A column label or a code as text, with 3.0 as 3."""
    is_whole = isinstance(level, float | np.floating) and float(level).is_integer()
    return str(int(level)) if is_whole else str(level)  # type: ignore[call-overload]
