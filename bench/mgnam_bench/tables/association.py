"""Quick measures of how closely a column follows the target. They prompt warnings, no more."""

import numpy as np
import pandas as pd

SAMPLE_ROWS = 20_000
CLEAR = 4  # standard errors: chance seldom gets there, even among many columns
_BINS = 16
_CONTROLS = 100


def sample_rows(count: int) -> np.ndarray:
    return np.sort(np.random.RandomState(0).permutation(count)[:SAMPLE_ROWS])


def trend(column: pd.Series, y: np.ndarray) -> float:
    """The rank correlation with `y`; 0 where it cannot be told from chance."""
    known = column.notna().to_numpy()
    ranks, y_ranks = column[known].rank(), pd.Series(y[known]).rank()
    if ranks.nunique() < 2 or y_ranks.nunique() < 2:
        return 0.0
    correlation = float(np.corrcoef(ranks, y_ranks)[0, 1])
    return correlation if abs(correlation) * np.sqrt(known.sum()) >= CLEAR else 0.0


def trend_given(column: pd.Series, others: pd.DataFrame, y: np.ndarray) -> float:
    """`trend` in what is left of both after a linear fit on the other features."""
    known = column.notna().to_numpy()
    outcome = pd.Series(y[known], index=column.index[known])
    controls = [np.ones(known.sum())]
    for _, other in others[known].iloc[:, :_CONTROLS].items():
        if other.dtype == "category":
            other = outcome.groupby(other.cat.codes).transform("mean")
        controls.append(other.rank(pct=True).fillna(0.5))
    design = np.column_stack(controls)
    both = np.column_stack([column[known].rank(pct=True), outcome])
    left, y_left = (both - design @ np.linalg.lstsq(design, both)[0]).T
    spread = np.linalg.norm(left * y_left)
    if abs(left @ y_left) <= CLEAR * spread + 1e-9:
        return 0.0
    return float(np.corrcoef(left, y_left)[0, 1])


def lone_auc(column: pd.Series, y: np.ndarray) -> float:
    """The AUC of the column's own values, in their better direction."""
    ranks = column.fillna(column.median()).rank().to_numpy()
    positives, negatives = y.sum(), len(y) - y.sum()
    if not positives or not negatives or column.isna().all():
        return 0.5
    auc = (ranks[y == 1].mean() - (positives + 1) / 2) / negatives
    return float(max(auc, 1 - auc))


def bins(column: pd.Series) -> np.ndarray:
    """A number for each level, or for each quantile where there are many. Missing is a level."""
    if column.dtype == "category" or column.nunique() <= _BINS:
        return pd.factorize(column, use_na_sentinel=False)[0]
    edges = np.unique(np.nanquantile(column, np.linspace(0, 1, _BINS + 1)))
    return np.searchsorted(edges, column)  # NaN sorts after every edge


def explained_share(cells: np.ndarray, y: np.ndarray) -> float:
    """Adjusted R² of predicting `y` by its mean in each cell; 0 if the cells are too small."""
    counts, sums = np.bincount(cells), np.bincount(cells, weights=y - y.mean())
    used, total = counts > 0, y.var() * len(y)
    if used.sum() > len(y) / 5 or total == 0:
        return 0.0
    within = total - (sums[used] ** 2 / counts[used]).sum()
    return float(1 - within / (len(y) - used.sum()) / (total / (len(y) - 1)))


def clearly_steeper(steps: pd.DataFrame, y: np.ndarray) -> bool:
    """Whether, in a linear fit on two columns, the second has clearly the greater slope."""
    known = steps.notna().all(axis=1).to_numpy()
    if known.sum() < 30:
        return False
    x = (steps[known] - steps[known].mean()).to_numpy()
    centred = y[known] - y[known].mean()
    # Each row's pull on the difference of slopes, which gives a robust standard error too.
    inverse = np.linalg.pinv(x)
    pull = inverse[1] - inverse[0]
    residuals = centred - x @ (inverse @ centred)
    return bool(pull @ centred > CLEAR * np.linalg.norm(pull * residuals) + 1e-12)
