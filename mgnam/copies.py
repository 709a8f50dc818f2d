"""Telling rows that were copied, as by oversampling or a join, from rows that are equal by chance.

A copy on each side of a split rewards a model for memorizing. A table of a few counts repeats rows
too, but each is an observation of its own, and new rows will repeat them just as often.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

# How many times a table would hold a row's values if its features were independent.
RARE, IMPROBABLE = 1.0, 0.01
CROWD = 20  # more equal rows than this, with mixed labels, are a kind of case, as with no record
LONE_SHARE = 0.25  # of the repeated rows; chance leaves far fewer without a near match
FEWEST_DISAGREEMENTS = 20  # before it means anything that half of them are absent


def find_copies(columns: Iterable[Any], y: np.ndarray) -> np.ndarray | None:
    """A number for each row, which its copies share. None if the table has no copies.

    Copies have equal features, whatever their labels: were the label compared too, a test row
    would meet only the opposite label in training. Values that are common anyway are no copies.
    """
    coded = [pd.factorize(column, use_na_sentinel=False)[0] for column in columns]
    # A row's hash is a sum over its cells, so that any one cell can be taken out again.
    random = np.random.RandomState(0)
    hashes = [random.randint(2**64, size=codes.max() + 1, dtype=np.uint64) for codes in coded]
    row_hashes = sum(table[codes] for table, codes in zip(hashes, coded, strict=True))
    pattern, pattern_hashes = pd.factorize(row_hashes)
    if len(pattern_hashes) == len(y):
        return None

    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(pattern), prepend=-1))
    sizes = np.bincount(pattern)
    is_mixed = np.bincount(pattern, y != y[first_rows][pattern]) > 0
    repeated = np.flatnonzero((sizes > 1) & ~(is_mixed & (sizes > CROWD)))
    shares = (np.bincount(codes)[codes[first_rows[repeated]]] / len(y) for codes in coded)
    expected = len(y) * np.exp(sum(map(np.log, shares)))
    suspect = np.isin(np.arange(len(first_rows)), repeated[expected < RARE])
    if not suspect.any():
        return None

    lone = repeated[expected < IMPROBABLE]
    for table, codes in zip(hashes, coded, strict=True):
        if len(lone) < LONE_SHARE * suspect.sum():
            break
        all_but_one = pd.Series(pattern_hashes - table[codes[first_rows]])
        lone = lone[~all_but_one.duplicated(keep=False).to_numpy()[lone]]
    stand_alone = len(lone) >= LONE_SHARE * suspect.sum()
    if not (stand_alone or _share_labels(coded, pattern, suspect, y)):
        return None
    return pd.factorize(np.where(suspect[pattern], first_rows[pattern], np.arange(len(y))))[0]


def _share_labels(
    coded: list[np.ndarray], pattern: np.ndarray, suspect: np.ndarray, y: np.ndarray
) -> bool:
    """Whether equal rows disagree in their labels under half as often as nearly equal rows do."""
    shuffled = np.random.RandomState(0).permutation(len(y))  # a file may be sorted by its labels
    # Narrow integers sort several times faster.
    narrow = (codes[shuffled].astype(np.min_scalar_type(codes.max())) for codes in coded)
    order = shuffled[np.lexsort(sorted(narrow, key=np.max, reverse=True))]
    pattern, y = pattern[order], y[order]
    starts = np.r_[True, np.diff(pattern) != 0]
    is_repeat = ~starts & suspect[pattern]
    # Each repeat is set against the row before it, and against the first of the next pattern.
    next_labels = np.roll(y[starts], -1)[np.cumsum(starts) - 1]
    with_equal = (y != np.roll(y, 1))[is_repeat].sum()
    with_nearly_equal = (y != next_labels)[is_repeat].sum()
    return with_nearly_equal >= FEWEST_DISAGREEMENTS and with_equal < with_nearly_equal / 2
