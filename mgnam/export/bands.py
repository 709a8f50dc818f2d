"""Cutting a column into bands that a person can read."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from mgnam.schema.special import is_special

MISSING, OTHER = "missing", "any other"
UNSEEN_LEVEL = "a level that training never saw"  # for rows that are made up


@dataclass(frozen=True)
class Bands:
    """Its cells are the ranges between `edges`, then the `codes` or `levels`, then missing.

    A range holds its lower edge. A category has one range, which takes every other level.
    """

    edges: tuple[float, ...] = ()
    codes: tuple[float, ...] = ()
    levels: tuple[str, ...] | None = None

    @classmethod
    def of(cls, column: pd.Series, quantiles: np.ndarray, codes: tuple[float, ...] = ()) -> Bands:
        """Ranges start at round numbers just below the quantiles, or at each of a few values."""
        if column.dtype.kind not in "biuf":
            counts = column.value_counts()
            return cls(levels=tuple(map(str, counts.index[counts > 0])))
        values = column[~column.isin(codes)].dropna().to_numpy(float)
        starts = np.unique(values)
        if len(starts) > len(quantiles):
            found = np.quantile(values, quantiles, method="lower")
            # A value that spans several quantiles, as zero often does, gets a range to itself.
            after = starts[np.searchsorted(starts[:-1], found[1:][np.diff(found) == 0], "right")]
            starts = np.unique([starts[0], *found, *after])
        return cls(tuple(_round_between(*pair) for pair in pairwise(starts.tolist())), codes)

    @property
    def ranges(self) -> int:
        return len(self.edges) + 1

    @property
    def names(self) -> list[str]:
        if self.levels is not None:
            return [OTHER, *map(_level_name, self.levels), MISSING]
        ends = [None, *map(plain_number, self.edges), None]
        return [
            *(_range(*pair) for pair in pairwise(ends)),
            *map(plain_number, self.codes),
            MISSING,
        ]

    def cells(self, column: pd.Series) -> np.ndarray:
        """Each row's position among `names`."""
        if self.levels is not None:
            keyed = pd.Index(self.levels, "str").get_indexer(column.astype("str").array)
            return np.where(column.isna(), len(self.levels), keyed) + 1
        values = column.to_numpy(float, na_value=np.nan)
        cells = np.searchsorted(self.edges, values, "right")
        for at, code in enumerate(self.codes):  # which float32 may hold only rounded
            cells[is_special(column.to_numpy(), [code])] = self.ranges + at
        cells[np.isnan(values)] = self.ranges + len(self.codes)
        return cells


def plain_number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _level_name(level: str) -> str:
    """One that reads like a band of ours is told apart."""
    return f'the level "{level}"' if level.lower() in (MISSING, OTHER) else level


def _round_between(low: float, high: float) -> float:
    """A number of few digits that is above `low`, and at most `high`."""
    decimals = -math.floor(math.log10(high - low))
    nearest = round(high, decimals)
    edge = nearest if nearest <= high else round(nearest - 10.0**-decimals, decimals)
    return edge if low < edge <= high else high


def _range(low: str | None, high: str | None) -> str:
    if low is None:
        return "any number" if high is None else f"under {high}"
    return f"at least {low}" if high is None else f"at least {low}, under {high}"
