"""Rows that give a term the same inputs share a cell, and the term is evaluated once per cell."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from mgnam.model.inputs import Curve, as_counts
from mgnam.model.levels import LevelTerm
from mgnam.model.networks import NetworkTerm
from mgnam.schema.features import Columns
from mgnam.training.networks.layout import PaperTerm

# A curve's output has a standard deviation near 1. Training bins it; prediction does not.
BIN_WIDTH_ALONE = 1 / 64
BIN_WIDTH_SHARED = 1 / 16


class Cells(NamedTuple):
    points: np.ndarray  # inputs by cells
    of_row: np.ndarray  # each row's cell

    @classmethod
    def of(cls, term: PaperTerm, columns: Columns, shares: np.ndarray) -> Cells:
        if isinstance(term, LevelTerm):
            positions = np.arange(term.size + 1.0)
            return cls(positions[None], term.codes(columns) % len(positions))
        [name, *others] = term.features
        if not others and (counted := as_counts(columns[name])):
            # A row's value settles its cell, so the cells can be found from the values.
            mass = np.bincount(counted[0], shares)
            seen = np.flatnonzero(mass)
            cells = cls._found(term, {name: counted[1] + seen}, mass[seen])
            by_value = np.zeros(len(mass), np.intp)
            by_value[seen] = cells.of_row
            return cls(cells.points, by_value.take(counted[0]))
        return cls._found(term, columns, shares)

    @classmethod
    def _found(cls, term: NetworkTerm, columns: Columns, shares: np.ndarray) -> Cells:
        curves = {
            at: read(term.column_for(read, columns))
            for at, read in enumerate(term.inputs)
            if isinstance(read, Curve)
        }
        width = BIN_WIDTH_ALONE if len(term.inputs) == 1 else BIN_WIDTH_SHARED
        exact = dict.fromkeys(read.feature for read in term.inputs if not isinstance(read, Curve))
        binned = (np.rint(u / width) for u in curves.values())
        index, count = _distinct(chain(binned, (columns[name] for name in exact)))
        if count == len(index):
            return cls(term.encode(columns), np.arange(count))

        member = np.empty(count, dtype=np.intp)
        member[index] = np.arange(len(index))
        points = term.encode({name: columns[name][member] for name in term.features})
        if curves:
            mass = np.bincount(index, shares)
            for at, u in curves.items():
                points[at] = np.bincount(index, shares * u) / mass
        return cls(points, index)

    def compact(self, merged: bool) -> Cells:
        """Rows go on sharing cells only if `merged`, and only where that saves work."""
        if merged and self.points.shape[1] < len(self.of_row):
            return self
        return Cells(self.points.take(self.of_row, axis=1), np.arange(len(self.of_row)))


def _distinct(keys: Iterable[np.ndarray]) -> tuple[np.ndarray, int]:
    """Number the distinct combinations of the keys."""
    keys = iter(keys)
    index, count = _numbered(next(keys))
    for key in keys:
        if count == len(index):
            break
        codes, levels = _numbered(key)
        index, count = _numbered(index * levels + codes)
    return index, count


def _numbered(key: np.ndarray) -> tuple[np.ndarray, int]:
    if counted := as_counts(key):
        numbers = np.cumsum(np.bincount(counted[0]) > 0)
        return (numbers - 1).take(counted[0]), int(numbers[-1])
    index, seen = pd.factorize(key, use_na_sentinel=False)
    return index, len(seen)
