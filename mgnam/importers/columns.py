"""Preprocessing as plain data: each column is a small expression over the raw features.

A column gives one float64 per row, with NaN for missing. It also knows how it moves when the
features take a step, which is all that a structural proof needs of it.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mgnam.bisection import last_at_most
from mgnam.errors import InputError
from mgnam.sums.arithmetic import Rounding, add

if TYPE_CHECKING:
    from mgnam.schema.special import Codes
    from mgnam.sums.plan import SumPlan

Span = tuple[float, float]  # the least and the most
STILL: Span = (0.0, 0.0)
ANYHOW: Span = (-math.inf, math.inf)


@dataclass(frozen=True)
class Step:
    """A move between ordinary values: each feature of `rates` changes at its rate."""

    rates: Mapping[str, int]
    special: Codes  # the values that a feature neither starts from nor lands on
    inexact: frozenset[int] = frozenset()  # by `id`, sums in which opposite moves may not cancel

    def avoids(self, column: Column, codes: tuple[float, ...]) -> bool:
        while isinstance(column, Blank):
            column = column.source
        return isinstance(column, Feature) and {*codes} <= {*self.special.get(column.name, ())}


class Column(ABC):
    @abstractmethod
    def values(self, X: pd.DataFrame) -> np.ndarray: ...

    def slope(self, step: Step) -> Span:
        """Bounds on the change in this column for each unit of the step.

        Unless a subclass knows more, it can do anything once one of its sources moves.
        """
        return STILL if all(source.slope(step) == STILL for source in self.sources) else ANYHOW

    @property
    def sources(self) -> tuple[Column, ...]:
        return ()

    @property
    def breaks(self) -> Sequence[float]:
        """The values of its sources past which it bends or jumps."""
        return ()

    def cuts(self, thresholds: Sequence[float] = ()) -> Iterator[tuple[str, Sequence[float]]]:
        """By feature, raw values past which it bends, jumps or crosses one of the `thresholds`.

        A few more do no harm. Thresholds on several features at once have no such values.
        """
        passed = [*(thresholds if len(self.features) == 1 else ()), *self.breaks]
        for source in self.sources:
            yield from source.cuts(passed)

    def after(self, made: Mapping[str, Column]) -> Column:
        """This column, where the features named in `made` are themselves columns."""
        return self

    def walk(self) -> Iterator[Column]:
        yield self
        for source in self.sources:
            yield from source.walk()

    @cached_property
    def features(self) -> tuple[str, ...]:
        names = (part.name for part in self.walk() if isinstance(part, Feature | Level))
        return tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class Feature(Column):
    """A raw number."""

    name: str

    def values(self, X: pd.DataFrame) -> np.ndarray:
        return X[self.name].to_numpy(np.float64, na_value=np.nan)

    def slope(self, step: Step) -> Span:
        rate = step.rates.get(self.name, 0)
        return rate, rate

    def cuts(self, thresholds: Sequence[float] = ()) -> Iterator[tuple[str, Sequence[float]]]:
        yield self.name, thresholds

    def after(self, made: Mapping[str, Column]) -> Column:
        return made.get(self.name, self)


@dataclass(frozen=True)
class Level(Column):
    """A raw category: a number for each level's text, one for any `other`, one for `missing`."""

    name: str
    numbers: Mapping[str, float] = field(hash=False)
    other: float = math.nan
    missing: float = math.nan

    def values(self, X: pd.DataFrame) -> np.ndarray:
        given = X[self.name].astype("category").array
        numbers = [self.numbers.get(str(level), self.other) for level in given.categories]
        return np.array([*numbers, self.missing], dtype=np.float64)[given.codes]

    def slope(self, step: Step) -> Span:
        return ANYHOW if self.name in step.rates else STILL

    def cuts(self, thresholds: Sequence[float] = ()) -> Iterator[tuple[str, Sequence[float]]]:
        yield self.name, ()

    def after(self, made: Mapping[str, Column]) -> Column:
        renamed = made.get(self.name)
        return replace(self, name=renamed.name) if isinstance(renamed, Feature) else self


@dataclass(frozen=True)
class Derived(Column):
    """A function of one other column."""

    source: Column

    @property
    def sources(self) -> tuple[Column, ...]:
        return (self.source,)

    def after(self, made: Mapping[str, Column]) -> Column:
        return replace(self, source=self.source.after(made))


@dataclass(frozen=True)
class Blank(Derived):
    """Missing where the source is `within` of one of the `codes`."""

    codes: tuple[float, ...]
    within: float = 0.0

    @property
    def breaks(self) -> Sequence[float]:
        return around(self.codes, self.within)

    def values(self, X: pd.DataFrame) -> np.ndarray:
        values = self.source.values(X)
        found = np.abs(values[:, None] - np.array(self.codes)) <= self.within
        return np.where(found.any(axis=1), np.nan, values)

    def slope(self, step: Step) -> Span:
        slope = self.source.slope(step)
        return slope if slope == STILL or step.avoids(self.source, self.codes) else ANYHOW


@dataclass(frozen=True)
class Flag(Derived):
    """1 where the source equals `code`, or is missing if `code` is None; otherwise 0."""

    code: float | None = None

    @property
    def breaks(self) -> Sequence[float]:
        return () if self.code is None else around([self.code])

    def values(self, X: pd.DataFrame) -> np.ndarray:
        values = self.source.values(X)
        return (np.isnan(values) if self.code is None else values == self.code).astype(np.float64)

    def slope(self, step: Step) -> Span:
        slope = self.source.slope(step)
        if self.code is None:
            return ANYHOW if slope == ANYHOW else STILL
        return STILL if slope == STILL or step.avoids(self.source, (self.code,)) else ANYHOW


@dataclass(frozen=True)
class Recode(Derived):
    """A number that stands for a category: as `Level`, but by value."""

    numbers: Mapping[float, float] = field(hash=False)
    other: float = math.nan
    missing: float = math.nan

    @property
    def breaks(self) -> Sequence[float]:
        return around(self.numbers)

    def values(self, X: pd.DataFrame) -> np.ndarray:
        values = self.source.values(X)
        at = pd.Index(list(self.numbers), dtype=np.float64).get_indexer(values)
        found = np.array([*self.numbers.values(), self.other], dtype=np.float64)[at]
        return np.where(np.isnan(values), self.missing, found)


@dataclass(frozen=True)
class Above(Derived):
    """1 where the source is above `threshold`, and otherwise 0, or `missing`."""

    threshold: float
    missing: float

    @property
    def breaks(self) -> Sequence[float]:
        return (self.threshold,)

    def values(self, X: pd.DataFrame) -> np.ndarray:
        values = self.source.values(X)
        return np.where(np.isnan(values), self.missing, values > self.threshold)

    def slope(self, step: Step) -> Span:
        return scaled(self.source.slope(step), (0.0, math.inf))


@dataclass(frozen=True)
class Fill(Derived):
    """The source, with `value` where it is missing."""

    value: float

    def values(self, X: pd.DataFrame) -> np.ndarray:
        values = self.source.values(X)
        return np.where(np.isnan(values), self.value, values)

    def slope(self, step: Step) -> Span:
        return self.source.slope(step)


@dataclass(frozen=True)
class Clip(Derived):
    """The source, held between `low` and `high`. A missing value stays missing."""

    low: float
    high: float

    @property
    def breaks(self) -> Sequence[float]:
        return self.low, self.high

    def values(self, X: pd.DataFrame) -> np.ndarray:
        return np.clip(self.source.values(X), self.low, self.high)

    def slope(self, step: Step) -> Span:
        return scaled(self.source.slope(step), (0.0, 1.0))


@dataclass(frozen=True)
class Scale(Derived):
    """``(source - centre) / divisor * factor + offset``, with a positive divisor and factor."""

    centre: float = 0.0
    divisor: float = 1.0
    factor: float = 1.0
    offset: float = 0.0

    def values(self, X: pd.DataFrame) -> np.ndarray:
        return self._of(self.source.values(X))

    def slope(self, step: Step) -> Span:
        return scaled(self.source.slope(step), (self.factor / self.divisor,) * 2)

    def cuts(self, thresholds: Sequence[float] = ()) -> Iterator[tuple[str, Sequence[float]]]:
        return super().cuts(last_at_most(self._of, np.array(thresholds)).tolist())

    def _of(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.divisor * self.factor + self.offset


@dataclass(frozen=True)
class Curve(Derived):
    """A broken line through `heights` at rising `knots`, and flat beyond them."""

    knots: tuple[float, ...]
    heights: tuple[float, ...]

    @property
    def breaks(self) -> Sequence[float]:
        return self.knots

    def values(self, X: pd.DataFrame) -> np.ndarray:
        return np.interp(self.source.values(X), self.knots, self.heights)

    def slope(self, step: Step) -> Span:
        if (slope := self.source.slope(step)) in (STILL, ANYHOW):
            return slope
        slopes = np.diff(self.heights) / np.diff(self.knots)
        return scaled(slope, (slopes.min(initial=0), slopes.max(initial=0)))


@dataclass(frozen=True)
class Combined(Column):
    """A function of several other columns."""

    parts: tuple[Column, ...]

    @property
    def sources(self) -> tuple[Column, ...]:
        return self.parts

    def after(self, made: Mapping[str, Column]) -> Column:
        return replace(self, parts=tuple(part.after(made) for part in self.parts))


@dataclass(frozen=True)
class Sum(Combined):
    """The signed `parts`, added from left to right, and rounded if a step function reads them."""

    signs: tuple[int, ...]
    rounding: Rounding | None = None

    def values(self, X: pd.DataFrame) -> np.ndarray:
        return self.total(part.values(X) for part in self.parts)

    def total(self, parts: Iterable[np.ndarray]) -> np.ndarray:
        total = add(self.signs, parts)
        return self.rounding(total) if self.rounding else total

    def slope(self, step: Step) -> Span:
        moved = {at for name in step.rates for at in self._readers.get(name, ())}
        if len(moved) > 1 and id(self) in step.inexact:
            return ANYHOW
        return added(*(scaled(self.parts[at].slope(step), (self.signs[at],) * 2) for at in moved))

    @cached_property
    def _readers(self) -> dict[str, list[int]]:
        return readers(self.parts)


def readers(columns: Iterable[Column]) -> dict[str, list[int]]:
    """By feature, the positions of the columns that read it."""
    found: dict[str, list[int]] = {}
    for position, column in enumerate(columns):
        for name in column.features:
            found.setdefault(name, []).append(position)
    return found


def around(codes: Iterable[float], within: float = 0.0) -> list[float]:
    """The cuts that set each code apart."""
    return [
        cut for code in codes for cut in (math.nextafter(code - within, -math.inf), code + within)
    ]


def scaled(span: Span, factor: Span) -> Span:
    """The product of two intervals, where nothing times infinity is nothing."""
    products = [a * b if a and b else 0.0 for a in span for b in factor]
    return min(products), max(products)


def added(*spans: Span) -> Span:
    return math.fsum(low for low, _ in spans), math.fsum(high for _, high in spans)


def ordinary(name: str, codes: Codes) -> Column:
    """A feature, with its special values as missing ones."""
    return Blank(Feature(name), codes[name]) if codes.get(name) else Feature(name)


def dominance_sum(
    signs: Mapping[str, int],
    fills: Mapping[str, float],
    codes: Codes,
    rounding: Rounding | None = None,
) -> Sum:
    parts = tuple(Fill(ordinary(name, codes), fills[name]) for name in signs)
    return Sum(parts, tuple(signs.values()), rounding)


def sum_columns(plan: SumPlan) -> dict[str, Column]:
    """The columns that dominance sums make, by name."""
    made: dict[str, Column] = {name: Flag(Feature(f)) for f, name in plan.indicators.items()}
    made |= {name: Flag(Feature(feature), code) for name, feature, code in plan.marks}
    filled = {n: Fill(ordinary(n, plan.codes or {}), fill) for n, fill in plan.fills.items()}
    made |= {name: filled[name] for name in plan.codes or {}}
    for total in plan.sums:  # which share their parts, since a long chain has millions
        parts = tuple(filled[name] for name in total.terms)
        made[total.name] = Sum(parts, tuple(total.terms.values()), total.rounding)
    return made


def coded(name: str, levels: Any) -> Level:
    """Levels numbered in this order. Any other is missing."""
    return Level(name, {str(level): float(code) for code, level in enumerate(levels)})


class NoPlainForm(InputError):
    """A model, or a part of one, that is not plain trees, tables or weights."""


class SeveralScores(NoPlainForm):
    def __init__(self, *_: object) -> None:
        super().__init__("The model gives several scores for a row, and constraints bind one.")
