"""The cheap proof: a model that rises in each column, where a step lowers none of them."""

from __future__ import annotations

import math
from functools import cache, cached_property

import numpy as np

from mgnam.importers.columns import ANYHOW, Step, added, readers, scaled
from mgnam.importers.forms import LEAF, Plain, Tables, Trees, Weights

EITHER_WAY = 0


class Structure:
    """Bounds how far a step can lower a model, for any values of all features."""

    def __init__(self, plain: Plain) -> None:
        self.plain = plain
        self.readers = readers(plain.columns)
        self._drop = cache(self._column_drop)

    def moved(self, step: Step) -> list[int]:
        return sorted({column for name in step.rates for column in self.readers.get(name, ())})

    def worst_drop(self, step: Step, length: float = math.inf) -> float:
        """Over steps of at most this `length`."""
        body = self.plain.body
        slopes = {column: self.plain.columns[column].slope(step) for column in self.moved(step)}
        if isinstance(body, Weights):
            least, _ = added(*(scaled(s, (body.weights[c],) * 2) for c, s in slopes.items()))
            return -least * length if least < 0 else 0.0
        drop = 0.0
        for column, (least, most) in slopes.items():
            if (least, most) == ANYHOW:
                drop += self._drop(column, EITHER_WAY)
            else:
                drop += self._drop(column, -1) if least < 0 else 0
                drop += self._drop(column, 1) if most > 0 else 0
        return drop

    def _column_drop(self, column: int, way: int) -> float:
        """The most that the model falls as a column rises (1), falls (-1) or does anything."""
        body = self.plain.body
        if isinstance(body, Trees):
            return self._tree_drop(body, column, way)
        assert isinstance(body, Tables)
        drop = 0.0
        for table in (table for table in body.tables if column in table.columns):
            values = np.moveaxis(table.values, table.columns.index(column), 0)
            falls = -way * np.diff(values[1:], axis=0) if way else np.ptp(values, axis=0)[None]
            drop += falls.max(axis=tuple(range(1, values.ndim)), initial=0).sum()
        return float(drop)

    def _tree_drop(self, trees: Trees, column: int, way: int) -> float:
        """A step crosses each split at most once, and then falls from one side to the other.

        Where the two sides split alike, as in CatBoost's trees, like is compared with like.
        """
        least, most = self._extremes
        splits = np.flatnonzero(trees.column == column)
        if way == EITHER_WAY or any(node in trees.members for node in splits.tolist()):
            return float((most[splits] - least[splits]).sum())
        drops, origin = np.zeros(len(splits)), np.arange(len(splits))
        left, right = trees.left[splits], trees.right[splits]
        is_set = np.isin(np.arange(len(trees.column)), list(trees.members))
        while len(origin):
            fall = most[left] - least[right] if way > 0 else most[right] - least[left]
            alike = (fall > 0) & (trees.column[left] != LEAF) & ~is_set[left] & ~is_set[right]
            for part in (trees.column, trees.threshold, trees.missing_left):
                alike &= part[left] == part[right]
            np.maximum.at(drops, origin[~alike], fall[~alike])
            left, right, origin = left[alike], right[alike], origin[alike]
            again = trees.column[left] == column  # the step may cross this split too
            left, right, origin = (
                np.concatenate([trees.left[left], trees.right[left], trees.left[left[again]]]),
                np.concatenate([trees.left[right], trees.right[right], trees.right[right[again]]]),
                np.concatenate([origin, origin, origin[again]]),
            )
        return float(drops.sum())

    @cached_property
    def _extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest leaf under each node."""
        trees = self.plain.body
        assert isinstance(trees, Trees)
        least, most = trees.value.copy(), trees.value.copy()
        for splits in reversed(trees.layers):
            left, right = trees.left[splits], trees.right[splits]
            least[splits] = np.minimum(least[left], least[right])
            most[splits] = np.maximum(most[left], most[right])
        return least, most
