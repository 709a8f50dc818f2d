"""The one way to set rows aside, for testing, tuning and early stopping alike.

Rows that are held out must be as unfamiliar to a model as new rows will be. Otherwise a model is
rewarded for memorizing a copy or a group, or for seeing the future.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mgnam.copies import find_copies

Fold = tuple[np.ndarray, np.ndarray]  # the positions to fit on, and those held out
FOLDS = 5
FOLDS_IN_TIME = 3  # an earlier one would learn from under two fifths of the rows
ENOUGH_VALIDATION_ROWS = 2_000


@dataclass(frozen=True)
class Splitter:
    """Keeps copies and groups whole, times in order, and else the classes in proportion."""

    y: np.ndarray
    classifies: bool
    copies: np.ndarray | None = None  # numbered from 0
    groups: np.ndarray | None = None  # each holds all copies of its rows
    times: np.ndarray | None = None  # copies share the earliest of theirs
    weights: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        columns: Iterable[Any],
        y: np.ndarray,
        classifies: bool,
        *,
        groups: np.ndarray | None = None,
        times: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Splitter:
        copies = find_copies(columns, y)
        if copies is not None and groups is not None:
            groups = joined(groups, copies)
        if copies is not None and times is not None:
            times = pd.Series(times).groupby(copies).transform("min").to_numpy()
        return cls(y, classifies, copies, groups, times, weights)

    @property
    def is_blocked(self) -> bool:
        return self.groups is not None or self.times is not None

    def holdout(self, share: float, random: np.random.RandomState, index: int = 0) -> Fold:
        """About `share` of the rows: the latest times, whole groups, or a part of each class.

        A higher `index` holds out the next such share of the groups, or the times just before,
        with all later rows left out. Either side may be empty.
        """
        # NumPy never changes a RandomState's stream, so runs stay comparable across upgrades.
        if not self.is_blocked:
            held_out = self._stratified(share, random)
            return np.flatnonzero(~held_out), np.flatnonzero(held_out)
        blocks = self.groups if self.times is None else self.times
        labels, ranks = np.unique(np.asarray(blocks), return_inverse=True)
        if self.times is None:
            ranks = random.permutation(len(labels))[ranks]
        low, high = _cut(ranks, share, index + 1), _cut(ranks, share, index)
        held_out = (low < ranks) & (ranks <= high)
        fitted = ~held_out if self.times is None else ranks <= low
        if self.times is not None and self.groups is not None:
            fitted &= ~np.isin(self.groups, self.groups[held_out])
        return np.flatnonzero(fitted), np.flatnonzero(held_out)

    def validation(self, share: float, seed: int, index: int = 0) -> Fold | None:
        """A `holdout`, unless it leaves nothing to learn from or to judge by."""
        fold = self.holdout(share, np.random.RandomState(seed % 2**32), index)
        counts = np.ones(len(self.y), bool) if self.weights is None else self.weights > 0
        learned, judged = (self.y[rows[counts[rows]]] for rows in fold)
        return fold if len(np.unique(learned)) > 1 and len(judged) else None

    def folds(self, seed: int, enough_rows: float = ENOUGH_VALIDATION_ROWS) -> list[Fold]:
        """Fifths of the rows, until `enough_rows` are held out: one for a large table, or all five.

        There are none if no fold could both learn and test, as where a class has a single row.
        """
        drawn: Iterable[Fold]
        if self.is_blocked:
            count, tries = FOLDS, FOLDS if self.times is None else FOLDS_IN_TIME
            drawn = filter(None, (self.validation(1 / FOLDS, seed, at) for at in range(tries)))
        else:
            drawn = self.k_folds(seed)
            count = len(drawn)
        needed = np.ceil(min(enough_rows / len(self.y), 1) * count)
        return list(islice(drawn, int(needed)))

    def k_folds(self, seed: int, most: int = FOLDS) -> list[Fold]:
        """Each row is held out once, with its copies. A rare class allows fewer than `most`."""
        from sklearn.model_selection import KFold, StratifiedKFold

        units, strata = self._units()
        count = min(most, np.bincount(strata, minlength=1 + self.classifies).min())
        if count < 2:
            return []
        kind = StratifiedKFold if self.classifies else KFold
        by_unit = kind(count, shuffle=True, random_state=seed % 2**32).split(strata, strata)
        held_out = (np.isin(units, unseen) for _, unseen in by_unit)
        return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held_out]

    def _units(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's unit, which is the row with its copies, and each unit's stratum."""
        units = np.arange(len(self.y)) if self.copies is None else self.copies
        _, first_rows = np.unique(units, return_index=True)
        return units, (self.y[first_rows] == 1).astype(int) * self.classifies

    def _stratified(self, share: float, random: np.random.RandomState) -> np.ndarray:
        units, strata = self._units()
        sizes = np.bincount(units)
        held_out = np.zeros(len(sizes), bool)
        for stratum in np.unique(strata):
            drawn = random.permutation(np.flatnonzero(strata == stratum))
            middles = np.cumsum(sizes[drawn]) - sizes[drawn] / 2
            count = np.searchsorted(middles, round(share * int(sizes[drawn].sum())))
            held_out[drawn[: np.clip(count, 1, len(drawn) - 1)]] = True
        return held_out[units]


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The smallest groups of rows that keep the groups of both labellings whole."""
    rows = np.arange(len(first))
    firsts = [
        np.unique(labels, return_index=True, return_inverse=True) for labels in (first, second)
    ]
    leaders = np.concatenate([starts[codes] for _, starts, codes in firsts])
    return connected(len(rows), np.tile(rows, 2), leaders)


def connected(count: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A number for each of `count` rows, shared by rows that a chain of these links joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(count, count))
    return pd.factorize(connected_components(links, directed=False)[1])[0]


def _cut(ranks: np.ndarray, share: float, shares: int) -> int:
    """The rank above which the rows come nearest to so many shares. -1 leaves all rows above."""
    if shares == 0:
        return int(ranks.max())
    share_above = 1 - np.cumsum(np.bincount(ranks))[:-1] / len(ranks)
    if shares > 1 and share * shares > 1 - share / 2:
        return -1
    return int(np.abs(share_above - share * shares).argmin()) if share_above.size else 0
