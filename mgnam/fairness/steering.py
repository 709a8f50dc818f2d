"""An offset that steers a classifier's training toward like rates of approval.

Only rows near the cutoff can change a decision, so only they are pushed, and the rest keep their
order. Each is pushed by the mean pull of the rows that look like it. Its own pull would be mostly
noise to a model that cannot read groups, and a large offset of noise flattens every score.
Two small boosters, the pilots, tell which rows are near and which look alike.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

BANDWIDTH = 0.5  # of the standard deviation of the log-odds
PILOT_ROWS = 20_000
MOST_LEVELS = 250  # scikit-learn's boosters take no more


def steering_offset(
    X: pd.DataFrame,
    y: np.ndarray,
    pull: np.ndarray,
    flagged_share: float,
    weights: np.ndarray | None = None,
    offset: np.ndarray | None = None,
) -> np.ndarray:
    """Log-odds to add to each row in training, and to leave out in scoring.

    Where `pull` is high, like rows come to score lower. The cutoff flags `flagged_share` of the
    rows, and `offset` is any that they have already.
    """
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    rows = np.random.RandomState(0).permutation(np.flatnonzero(weights))[:PILOT_ROWS]
    sample_weight = weights[rows] if np.ptp(weights) else None
    columns = (_for_pilots(X[name], is_weighted=sample_weight is not None) for name in X)
    table = pd.DataFrame({str(at): column for at, column in enumerate(columns)})
    table = table.loc[:, table.iloc[rows].notna().any()]
    known = table if offset is None else table.assign(offset=offset)

    settings = {"early_stopping": False, "random_state": 0}
    risk = HistGradientBoostingClassifier(
        max_iter=30, learning_rate=0.2, max_leaf_nodes=6, **settings
    )
    alike = HistGradientBoostingRegressor(
        max_iter=40, learning_rate=0.2, max_leaf_nodes=12, **settings
    )
    with threadpool_limits(1):
        scores = risk.fit(known.iloc[rows], y[rows], sample_weight).decision_function(known)
        mean_pull = alike.fit(table.iloc[rows], pull[rows], sample_weight).predict(table)

    nearness = _nearness(scores, weights, flagged_share)
    # Centred, so that it moves rows across the cutoff and not the cutoff itself.
    return nearness * (mean_pull - np.average(mean_pull, weights=weights * nearness))


def _for_pilots(column: pd.Series, *, is_weighted: bool) -> pd.Series:
    if column.dtype == "category":
        return column.cat.set_categories(column.value_counts().index[:MOST_LEVELS].tolist())
    # Scikit-learn takes many times as long to bin weighted numbers as to fit them.
    return np.ceil(column.rank(pct=True) * MOST_LEVELS) if is_weighted else column


def _nearness(scores: np.ndarray, weights: np.ndarray, flagged_share: float) -> np.ndarray:
    cutoff = np.quantile(scores, 1 - flagged_share, weights=weights, method="inverted_cdf")
    variance = np.average((scores - np.average(scores, weights=weights)) ** 2, weights=weights)
    return np.exp(-0.5 * (scores - cutoff) ** 2 / (BANDWIDTH**2 * variance + 1e-12))
