"""A card: a model as tables over bands. A scorecard and a rating table are both one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from mgnam.export.bands import Bands
from mgnam.importers import columns as made
from mgnam.importers.forms import Plain, Table, Tables
from mgnam.schema.special import Codes
from mgnam.sums.arithmetic import Rounding


@dataclass(frozen=True)
class Tally:
    """What the training rows held, for each cell of a table."""

    rows: tuple[int, ...]
    weights: tuple[float, ...]  # with any exposure
    outcomes: tuple[float, ...]  # the weighted total of the target
    errors: tuple[float | None, ...] = ()  # of an effect less that of the `base` cell

    @property
    def base(self) -> int:
        return int(np.argmax(self.weights))


class Axis(NamedTuple):
    """An axis of a plain table. Each of its cells has a band's effect, less another's or none."""

    column: made.Column
    cuts: tuple[float, ...]
    cells: list[int]
    less: int | None = None

    def picked(self, effects: np.ndarray, axis: int) -> np.ndarray:
        own = effects.take(self.cells, axis)
        return own if self.less is None else own - effects.take([self.less], axis)


@dataclass(frozen=True)
class Characteristic:
    """A feature or a dominance sum, with the effect on the score of each cell of its bands."""

    terms: dict[str, int]  # each summed feature's sign
    fills: dict[str, float] = field(default_factory=dict)  # in a sum, for a missing value or a code
    rounding: Rounding | None = None  # of a sum
    bands: Bands = field(default_factory=Bands)
    effects: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()  # of the training rows
    tally: Tally | None = None

    @property
    def feature(self) -> str:
        """The first, if it is a sum."""
        return next(iter(self.terms))

    def name(self, labels: Mapping[str, str] | None = None) -> str:
        """A sum of decreasing features starts with 0, as a spreadsheet would run a minus sign."""
        words = {name: (labels or {}).get(name, name) for name in self.terms}
        signed = (f"{'+' if sign > 0 else '-'} {words[name]}" for name, sign in self.terms.items())
        return f"0 {' '.join(signed)}".removeprefix("0 + ")

    def values(self, X: pd.DataFrame, codes: Codes) -> pd.Series:
        return pd.Series(self._sum(codes).values(X)) if self.fills else X[self.feature]

    def cells(self, X: pd.DataFrame, codes: Codes) -> np.ndarray:
        return self.bands.cells(self.values(X, codes))

    def axes(self, codes: Codes) -> Iterator[Axis]:
        """Tables along these add up to its effects. Each starts with a cell for a missing value."""
        name, bands = self.feature, self.bands
        *known, missing = range(len(self.effects))
        if bands.levels is not None:
            numbers = {level: float(at) for at, level in enumerate(bands.levels, start=1)}
            column: made.Column = made.Level(name, numbers, other=0)
            yield Axis(column, tuple(numbers.values()), [missing, *known])
            return
        column = self._sum(codes) if self.fills else made.ordinary(name, codes)
        yield Axis(column, bands.edges, [missing, *known[: bands.ranges]])
        for code, own in zip(bands.codes, known[bands.ranges :], strict=True):
            flag = made.Flag(made.Feature(name), code)
            yield Axis(flag, (1.0,), [missing, missing, own], less=missing)

    def _sum(self, codes: Codes) -> made.Column:
        return made.dominance_sum(self.terms, self.fills, codes, self.rounding)


@dataclass(frozen=True)
class Pair:
    """A two-way table, whose effects add to those of its two characteristics."""

    members: tuple[int, int]  # places among the card's characteristics
    effects: tuple[float, ...]  # the second member's cell runs fastest
    tally: Tally | None = None


@dataclass(frozen=True)
class Card:
    base: float
    characteristics: tuple[Characteristic, ...]
    codes: Codes
    pairs: tuple[Pair, ...] = ()

    @property
    def parts(self) -> list[Characteristic | Pair]:
        return [*self.characteristics, *self.pairs]

    def members(self, part: Characteristic | Pair) -> list[Characteristic]:
        return (
            [self.characteristics[at] for at in part.members] if isinstance(part, Pair) else [part]
        )

    def cells(self, X: pd.DataFrame) -> list[np.ndarray]:
        """For each of `parts`, each row's place among its effects."""
        own = [c.cells(X, self.codes) for c in self.characteristics]
        sizes = [len(c.effects) for c in self.characteristics]
        return own + [own[a] * sizes[b] + own[b] for a, b in (p.members for p in self.pairs)]

    def scores(self, X: pd.DataFrame) -> np.ndarray:
        effects = map(np.take, (part.effects for part in self.parts), self.cells(X))
        return sum(effects, np.full(len(X), self.base))

    def plain(self) -> Plain:
        """The form in which it is proved."""
        columns: dict[made.Column, int] = {}
        tables = []
        for part in self.parts:
            members = self.members(part)
            effects = np.reshape(part.effects, [len(member.effects) for member in members])
            for axes in product(*(member.axes(self.codes) for member in members)):
                values = effects
                for at, axis in enumerate(axes):
                    values = axis.picked(values, at)
                places = tuple(columns.setdefault(axis.column, len(columns)) for axis in axes)
                tables.append(Table(places, tuple(np.array(a.cuts, float) for a in axes), values))
        return Plain(tuple(columns), Tables(tuple(tables)), self.base, special_values=self.codes)

    def with_parts(self, change: Callable[[Characteristic | Pair], dict]) -> Card:
        """With the fields that `change` gives for each part."""
        characteristics = tuple(replace(c, **change(c)) for c in self.characteristics)
        pairs = tuple(replace(pair, **change(pair)) for pair in self.pairs)
        return replace(self, characteristics=characteristics, pairs=pairs)

    def rounded(self, step: float) -> Card:
        """Each effect as a whole number of steps. Rounding never reverses an order."""
        return self.with_parts(
            lambda part: {
                "effects": tuple((np.round(np.divide(part.effects, step)) * step).tolist())
            }
        )


class Scorecard(BaseModel):
    """A card, and what it costs: its accuracy as written, and its model's, on the same rows."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    card: Card
    rows: int
    model_accuracy: float
    card_accuracy: float
    held_out: bool = False  # whether neither had seen those rows
    usual_gap: float = math.nan  # between their scores, in the median row
