"""Rows that give a term the same inputs share a cell, and the term is evaluated once per cell."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mgnam.model.inputs import Curve
from mgnam.model.levels import LevelTerm
from mgnam.model.schema import Columns
from mgnam.training.layout import PaperTerm

# A curve's output has a standard deviation near 1. Training bins it; prediction does not.
BIN_WIDTH_ALONE = 1 / 64
BIN_WIDTH_SHARED = 1 / 16


@dataclass(frozen=True)
class Cells:
    points: Tensor  # inputs by cells
    index: Tensor  # each row's cell, as int32: torch gathers by it several times faster
    mass: Tensor  # the share of the rows' weight in each cell

    @classmethod
    def of(cls, term: PaperTerm, columns: Columns, shares: np.ndarray) -> Cells:
        if isinstance(term, LevelTerm):
            index, codes = pd.factorize(term.codes(columns))
            points = (np.arange(term.size)[:, None] == codes).astype(np.float64)
            return cls(
                *map(torch.from_numpy, (points, index.astype(np.int32), np.bincount(index, shares)))
            )
        curves = {
            at: read(term.column_for(read, columns))
            for at, read in enumerate(term.inputs)
            if isinstance(read, Curve)
        }
        width = BIN_WIDTH_ALONE if len(term.inputs) == 1 else BIN_WIDTH_SHARED
        exact = dict.fromkeys(read.feature for read in term.inputs if not isinstance(read, Curve))
        keys = [np.rint(u / width).astype(np.int64) for u in curves.values()]
        index, count = _distinct(keys + [columns[name] for name in exact])

        member = np.empty(count, dtype=np.int64)
        member[index] = np.arange(len(index))
        points = term.encode({name: columns[name][member] for name in term.features})
        mass = np.bincount(index, shares)
        for at, u in curves.items():
            points[at] = np.bincount(index, shares * u) / mass
        return cls(*map(torch.from_numpy, (points, index.astype(np.int32), mass)))

    def totals(self, by_row: Tensor) -> Tensor:
        return torch.zeros_like(self.mass).index_add_(0, self.index, by_row)


def _distinct(keys: list[np.ndarray]) -> tuple[np.ndarray, int]:
    """Number the distinct combinations of the keys."""
    index, seen = pd.factorize(keys[0], use_na_sentinel=False)
    for key in keys[1:]:
        if len(seen) == len(index):
            break
        codes, levels = pd.factorize(key, use_na_sentinel=False)
        index, seen = pd.factorize(index * len(levels) + codes)
    return index, len(seen)
