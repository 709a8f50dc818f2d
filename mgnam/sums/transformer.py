"""Dominance sums as a step of a scikit-learn pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mgnam.constraints import Constraints
from mgnam.schema.frames import as_pandas
from mgnam.schema.reading import numbered
from mgnam.schema.special import SpecialValues, codes_by_feature
from mgnam.sums.plan import SumPlan


class DominanceSums(TransformerMixin, BaseEstimator):
    """Replace each feature in a pair by itself plus every feature that dominates it.

    Any model that is monotone in the output, in the directions `signs_`, meets all of the
    constraints on all inputs. Weak pairs are strengthened to strong ones. Scale or clip after this
    step, never before it.

    A paired feature `x` becomes `x_sum`, in its place, with decreasing features negated. Its
    missing values are summed as its median, and marked in a free column `x_missing` at the end if
    the training rows have any. Other columns pass through.

    Sums are rounded, so that those which are equal on paper stay equal for a tree. A row for which
    that cannot be assured is refused: its terms cancel beyond what their type can hold.

    Parameters
    ----------
    constraints
        By feature name. An array's columns are called 'x0', 'x1' and so on.
    special_values
        Codes such as -9 for "no record": a list for all features, or a list by feature. In such a
        feature, paired or not, codes and missing values become the median. Each code that the
        training rows hold is marked in a free column, such as `x_is_-9`.

    Attributes
    ----------
    signs_ : tuple of int
        For each output column 1, -1 or 0, as XGBoost, LightGBM and scikit-learn take them.

    Examples
    --------
    >>> X = pd.DataFrame({"felonies": [0, 2], "misdemeanors": [3, 1], "age": [30, 40]})
    >>> sums = DominanceSums(Constraints(strong=[("felonies", "misdemeanors")]))
    >>> sums.fit_transform(X)
       felonies_sum  misdemeanors_sum  age
    0           0.0               3.0   30
    1           2.0               3.0   40
    >>> sums.signs_
    (1, 1, 0)
    """

    special_values: SpecialValues = None  # a pickle from before this setting lacks it

    def __init__(
        self, constraints: Constraints | None = None, *, special_values: SpecialValues = None
    ) -> None:
        self.constraints = constraints
        self.special_values = special_values

    def fit(self, X: Any, y: Any = None) -> DominanceSums:
        """Learn the sums from `X`, and what stands in for missing values. `y` is ignored."""
        frame = self._frame(as_pandas(X), reset=True)
        codes = codes_by_feature(self.special_values, frame)
        self.plan_ = SumPlan.learn(frame, self.constraints or Constraints(), codes)
        signs = self.plan_.constraints.signs
        self.signs_ = tuple(signs.get(name, 0) for name in self.plan_.origins)
        return self

    def transform(self, X: Any) -> pd.DataFrame | np.ndarray:
        """A pandas frame if `X` is any data frame, so that categories survive; else an array."""
        check_is_fitted(self)
        X = as_pandas(X)
        summed = self.plan_.apply(self._frame(X, reset=False))
        return summed if isinstance(X, pd.DataFrame) else summed.to_numpy(np.float64)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The output's column names. `input_features` is ignored: the fitted names are used."""
        check_is_fitted(self)
        return np.array(list(self.plan_.origins), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame)
        X = validate_data(
            self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite="allow-nan"
        )
        names = getattr(self, "feature_names_in_", numbered(self.n_features_in_))
        return pd.DataFrame(X).set_axis(names, axis=1)
