"""Quick measures of how closely a column follows the target. They prompt warnings, no more."""

from functools import cached_property

import numpy as np
import pandas as pd

SAMPLE_ROWS = 20_000
CLEAR = 4  # standard errors: chance seldom gets there, even among many columns
_BINS = 16
_CONTROLS = 30  # few enough for the time to grow in step with the number of columns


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


class Controls:
    """The features that follow `y` most closely, which may account for what another shows."""

    def __init__(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.X, self.y = X, y

    def trend(self, name: str) -> float:
        """The trend in a feature's ranks, given the others; 0 if it cannot be told from chance."""
        left, y_left = self.left_of(self.X[[name]].rank(pct=True))
        left = left[:, 0]
        if abs(left @ y_left) <= CLEAR * np.linalg.norm(left * y_left) + 1e-9:
            return 0.0
        return float(np.corrcoef(left, y_left)[0, 1])

    def left_of(self, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """What a linear fit on the other features leaves of these and of `y`, where known."""
        known = features.notna().all(axis=1).to_numpy()
        others = self._stand_ins.drop(columns=features.columns, errors="ignore")
        design = np.column_stack([np.ones(len(known)), others])[known]
        both = np.column_stack([features, self.y])[known]
        left = both - design @ np.linalg.lstsq(design.T @ design, design.T @ both)[0]
        return left[:, :-1], left[:, -1]

    @cached_property
    def _stand_ins(self) -> pd.DataFrame:
        outcome = pd.Series(self.y, index=self.X.index)

        def stand_in(column: pd.Series) -> pd.Series:
            if column.dtype == "category":
                column = outcome.groupby(column.cat.codes).transform("mean")
            return column.rank(pct=True).fillna(0.5)

        ranks = self.X.apply(stand_in)
        closeness = ((outcome - outcome.mean()) @ ranks).abs() / (ranks.std() + 1e-9)
        return ranks[closeness.nlargest(_CONTROLS).index]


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


def clearly_steeper(steps: np.ndarray, y: np.ndarray) -> bool:
    """Whether, in a linear fit on two columns, the second has clearly the greater slope."""
    known = ~np.isnan(steps).any(axis=1)
    if known.sum() < 30:
        return False
    x = steps[known] - steps[known].mean(axis=0)
    centred = y[known] - y[known].mean()
    # Each row's pull on the difference of slopes, which gives a robust standard error too.
    inverse = np.linalg.pinv(x)
    pull = inverse[1] - inverse[0]
    residuals = centred - x @ (inverse @ centred)
    return bool(pull @ centred > CLEAR * np.linalg.norm(pull * residuals) + 1e-12)
