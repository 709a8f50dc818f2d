"""Where a disparity comes from: the terms that carry it, and the features that reveal a group."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd

from mgnam.fairness.groups import MIN_GROUP_ROWS, comparisons

MOST_ROWS = 4_000  # of a group, and of its reference
MOST_GROUPS = 12  # of one column, the largest
BINS = 32
REMAINDER = "(the rest)"


def gap_shares(
    terms: pd.DataFrame | Mapping[str, np.ndarray],
    scores: np.ndarray,
    groups: pd.DataFrame,
    references: Mapping[str, str],
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """Each term's part of the gap in mean score between a group and its reference.

    The columns are `group`, `term`, `gap` and `share`, with a group's largest parts first. Its gaps
    add up to the whole, and its shares to 1. What `terms` leave unexplained, as an offset's part,
    has a row of its own.
    """
    weights = np.ones(len(scores)) if weights is None else weights
    parts = pd.DataFrame(terms)
    found = []
    for label, in_group, in_reference in _comparisons(groups, references, weights):
        own, other = (weights * rows / (weights @ rows) for rows in (in_group, in_reference))
        gaps, whole = (own - other) @ parts, (own - other) @ scores
        if abs(rest := whole - gaps.sum()) > 1e-6:
            gaps[REMAINDER] = rest
        gaps = gaps.sort_values(key=abs, ascending=False, kind="stable")
        found += [
            (label, term, gap, gap / whole if whole else np.nan) for term, gap in gaps.items()
        ]
    return pd.DataFrame(found, columns=["group", "term", "gap", "share"])


def group_predictability(
    X: pd.DataFrame, groups: pd.DataFrame, references: Mapping[str, str]
) -> pd.DataFrame:
    """How well the features tell each group from its reference: an AUC on rows held out.

    The columns are `group`, `feature` and `auc`. A group's first row has no feature, and is for all
    of them together. The rest follow from the most telling. 0.5 is chance, and 1 gives it away.
    """
    rng, found = np.random.RandomState(0), []
    for label, *members in _comparisons(groups, references, np.ones(len(X))):
        own, other = (rng.permutation(np.flatnonzero(rows))[:MOST_ROWS] for rows in members)
        rows, is_own = X.iloc[np.append(own, other)], np.arange(len(own) + len(other)) < len(own)
        halves = np.arange(len(rows)) % 2 == 0
        alone = {name: _auc_alone(column, is_own, halves) for name, column in rows.items()}
        found.append((label, None, max(_auc_together(rows, is_own, halves), *alone.values())))
        found += [(label, name, alone[name]) for name in sorted(alone, key=lambda n: -alone[n])]
    return pd.DataFrame(found, columns=["group", "feature", "auc"])


def _comparisons(
    groups: pd.DataFrame, references: Mapping[str, str], weights: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each group that is large enough: its label, its rows, and those of its reference."""
    for column, reference in references.items():
        every = comparisons(groups, {column: reference}).items()
        for label, members in islice(every, MOST_GROUPS):
            if min(np.count_nonzero(weights[rows]) for rows in members) >= MIN_GROUP_ROWS:
                yield label, *members


def _auc_alone(column: pd.Series, is_own: np.ndarray, halves: np.ndarray) -> float:
    """The better of the values' own order, and of each band's share of the group."""
    is_number = column.dtype.kind in "biuf"
    in_order = _auc(column.astype(float).fillna(-np.inf).to_numpy(), is_own) if is_number else 0.5
    if is_number and column.nunique() > BINS:
        column = np.ceil(column.rank(pct=True) * BINS)
    cells = pd.factorize(column, use_na_sentinel=False)[0]
    aucs = []
    for seen in (halves, ~halves):
        rows, own = (np.bincount(cells, counted) for counted in (seen, seen & is_own))
        aucs.append(_auc(((own + is_own.mean()) / (rows + 1))[cells[~seen]], is_own[~seen]))
    return max(in_order, 1 - in_order, float(np.mean(aucs)))


def _auc_together(X: pd.DataFrame, is_own: np.ndarray, halves: np.ndarray) -> float:
    """The better of boosted trees and a linear rule, which finds a sum or a difference."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    table = np.column_stack([_as_numbers(column, is_own, halves) for _, column in X.items()])
    trees = HistGradientBoostingClassifier(
        learning_rate=0.3, max_iter=30, max_depth=4, min_samples_leaf=5, random_state=0
    )
    with threadpool_limits(1):
        boosted = trees.fit(table[halves], is_own[halves]).decision_function(table[~halves])
        scaled = (table - table.mean(axis=0)) / np.maximum(table.std(axis=0), 1e-300)
        centred = is_own[halves] - is_own[halves].mean()
        linear = scaled[~halves] @ np.linalg.lstsq(scaled[halves], centred)[0]
    return max(_auc(boosted, is_own[~halves]), _auc(linear, is_own[~halves]))


def _as_numbers(column: pd.Series, is_own: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A level becomes the group's share of it. A missing number lies just under the least."""
    if column.dtype.kind in "biuf":
        numbers = column.astype(float)
        return np.nan_to_num(numbers.fillna(numbers.min() - 1).to_numpy())
    cells = pd.factorize(column, use_na_sentinel=False)[0]
    rows, own = (np.bincount(cells, counted) for counted in (seen, seen & is_own))
    return ((own + 10 * is_own.mean()) / (rows + 10))[cells]


def _auc(scores: np.ndarray, is_own: np.ndarray) -> float:
    ranks, own = pd.Series(scores).rank().to_numpy(), is_own.sum()
    return float((ranks[is_own].mean() - (own + 1) / 2) / (len(scores) - own))
