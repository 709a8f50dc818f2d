"""A fitted scorecard: for each feature, its bins and what each adds to the score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mgnam.explain.shapes import frame_shapes
from mgnam.importers.columns import Blank, Column, Feature, Flag, Level
from mgnam.importers.forms import Plain, Table, Tables
from mgnam.schema.special import is_special
from mgnam_adapters.contract import TermModel
from mgnam_adapters.terms import Terms

MODEL_FILE = "scorecard.json"


class Characteristic(BaseModel):
    """One feature. Its bins are the ordinary ones, then one per special code, then one for missing.

    A number's ordinary bin i runs from `cuts[i - 1]`, inclusive, to `cuts[i]`. A category lists
    the bin of each level, and an unseen level counts as missing.
    """

    feature: str
    cuts: list[float] = []
    levels: dict[str, int] | None = None
    codes: list[float] = []
    values: list[float] = []

    @property
    def ordinary_bins(self) -> int:
        return 1 + (len(self.cuts) if self.levels is None else max(self.levels.values(), default=0))

    @property
    def missing_bin(self) -> int:
        return self.ordinary_bins + len(self.codes)

    def bins(self, column: pd.Series) -> np.ndarray:
        missing = self.missing_bin
        if self.levels is not None:
            given = column.astype("category").cat
            known = [self.levels.get(level, missing) for level in given.categories.astype(str)]
            return np.array([*known, missing])[given.codes]
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        bins = np.where(np.isnan(numbers), missing, np.searchsorted(self.cuts, numbers, "right"))
        for own_bin, code in enumerate(self.codes, start=self.ordinary_bins):
            bins[is_special(column.to_numpy(), [code])] = own_bin
        return bins

    def points(self, column: pd.Series) -> np.ndarray:
        return np.take(self.values, self.bins(column))

    def steps(self) -> Iterator[tuple[Column, Sequence[float], list[float]]]:
        """Columns with their cuts and values, that for missing first. They add up to `points`."""
        name, missing = self.feature, self.values[self.missing_bin]
        ordinary = [missing, *self.values[: self.ordinary_bins]]
        if self.levels is not None:
            yield Level(name, self.levels), range(1, self.ordinary_bins), ordinary
            return
        number = Blank(Feature(name), tuple(self.codes)) if self.codes else Feature(name)
        yield number, self.cuts, ordinary
        for code, value in zip(self.codes, self.values[self.ordinary_bins :], strict=False):
            yield Flag(Feature(name), code), [1], [0, 0, value - missing]


class Card(BaseModel):
    format: Literal[1] = 1
    intercept: float
    characteristics: list[Characteristic]


@dataclass(frozen=True)
class ScorecardModel(TermModel):
    card: Card

    @classmethod
    def load(cls, folder: Path) -> ScorecardModel:
        return cls(Card.model_validate_json((folder / MODEL_FILE).read_bytes()))

    def save(self, folder: Path) -> None:
        (folder / MODEL_FILE).write_bytes(self.card.model_dump_json(indent=1).encode())

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return sum(self.terms(X).values(), np.full(len(X), self.card.intercept))

    @property
    def parameters(self) -> int:
        return 1 + sum(int(np.count_nonzero(part.values)) for part in self.card.characteristics)

    def plain(self) -> Plain:
        parts = self.card.characteristics
        steps = [step for part in parts for step in part.steps()]
        tables = tuple(
            Table((at,), (np.array(cuts, float),), np.array(values, float))
            for at, (_, cuts, values) in enumerate(steps)
        )
        codes = {part.feature: tuple(part.codes) for part in parts if part.codes}
        columns = tuple(column for column, _, _ in steps)
        return Plain(columns, Tables(tables), self.card.intercept, special_values=codes)

    def terms(self, X: pd.DataFrame) -> Terms:
        return {(part.feature,): part.points(X[part.feature]) for part in self.card.characteristics}

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        codes = {part.feature: tuple(part.codes) for part in self.card.characteristics}
        return {"shapes": frame_shapes(self.score, self.terms, X, codes)}
