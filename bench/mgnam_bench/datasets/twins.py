"""Twins: rows that are near copies of one another, as when a table was enlarged by jittering.

Two rows are twins if they lie far closer together than to their other neighbours.
"""

import numpy as np
import pandas as pd

from mgnam.folds import connected
from mgnam_bench.files.limits import require_within

NEIGHBOUR = 20  # the distance to this one is the yardstick
CLOSE, LINKED = 0.25, 0.5  # of the yardstick: what shows that there are twins, and what joins them
PROBED_ROWS = 400
FEWEST_ROWS = 200
MOST_ROWS = 200_000  # to link, as every row is searched for
_LEVELS, _LEVEL_APART = 8, 0.35  # two levels then lie half a range apart


def share_of_twins(X: pd.DataFrame, y: np.ndarray) -> float:
    """The share of rows with a twin, or 0 if chance explains them or their labels are their own."""
    is_distinct = ~X.duplicated().to_numpy()  # exact copies are kept together anyway
    if is_distinct.sum() < FEWEST_ROWS:
        return 0
    points, y = _points(X[is_distinct]), y[is_distinct]
    probed = np.random.RandomState(0).permutation(len(y))[:PROBED_ROWS]
    distances, neighbours = _nearest(points, probed, 2 * NEIGHBOUR)
    yardstick = np.maximum(distances[:, NEIGHBOUR - 1], 1e-12)
    has_twin = distances[:, 0] < CLOSE * yardstick
    # In few dimensions, close neighbours are common. Distances double their count by 2^(1/d).
    growth = np.median(distances[:, -1] / yardstick)
    dimensions = np.log(2) / np.log(max(growth, 1 + 1e-9))
    by_chance = 1 - (1 - CLOSE**dimensions) ** (NEIGHBOUR - 1)
    if has_twin.mean() < by_chance + 0.1:
        return 0
    squared = (y[probed, None] - y[neighbours])[has_twin] ** 2
    with_twin, with_others = squared[:, 0].mean(), squared[:, NEIGHBOUR - 5 : NEIGHBOUR + 5].mean()
    return float(has_twin.mean()) if with_twin < with_others / 4 else 0


def found_twins(X: pd.DataFrame, y: np.ndarray) -> np.ndarray | None:
    """`twin_groups`, if there are twins. A chain through most of the rows shows a dense table."""
    if not share_of_twins(X, y):
        return None
    groups = twin_groups(X)
    return groups if np.bincount(groups).max() <= len(groups) / 2 else None


def twin_groups(X: pd.DataFrame) -> np.ndarray:
    """A number for each row, shared by all that a chain of twins joins."""
    advice = (
        "Give twins one value in a column, and name that in `split_by_group`; or, to let them fall "
        "on both sides of a split, set `split_by_twins = false`."
    )
    require_within(MOST_ROWS, len(X), "A table with near copies, or twins,", "rows", advice)
    points, pattern = np.unique(_points(X), axis=0, return_inverse=True)
    if len(points) <= NEIGHBOUR:
        return pattern
    distances, neighbours = _nearest(points, np.arange(len(points)), NEIGHBOUR)
    rows, places = np.nonzero(distances < LINKED * distances[:, -1:])
    return connected(len(points), rows, neighbours[rows, places])[pattern]


def _points(X: pd.DataFrame) -> np.ndarray:
    """An axis for each number, and one for each common level."""
    axes = []
    for _, column in X.items():
        if column.dtype == "category":
            common = column.value_counts().index[:_LEVELS]
            axes += [_LEVEL_APART * (column == level).to_numpy() for level in common]
        else:
            axes.append(_places(column))
    return np.column_stack(axes)


def _places(column: pd.Series) -> np.ndarray:
    """From 0 to 1. Ranks alone would magnify a jitter where values are dense."""
    low, high = column.quantile([0.01, 0.99])
    places = (column.rank(pct=True) + (column.clip(low, high) - low) / ((high - low) or 1)) / 2
    return places.fillna(places.median()).fillna(0).to_numpy()


def _nearest(points: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances to these rows' neighbours, nearest first, and the neighbours' positions."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=count + 1, algorithm="brute").fit(points)
    distances, neighbours = search.kneighbors(points[rows])
    return distances[:, 1:], neighbours[:, 1:]
