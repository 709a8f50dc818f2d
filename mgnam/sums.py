"""Sums that turn dominance into plain monotonicity.

For a over b over c, take (a, a + b, a + b + c). A step in a raises every sum that the same step in
b raises, and more. So a model that increases in each sum is strongly pairwise monotone everywhere.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mgnam.constraints import Constraints, Group
from mgnam.errors import InputError

# (a + d) + b and a + (b + d) can differ in the last digit, and a tree turns that into a jump.
# Rounding each sum to this many digits of its largest size makes them equal again.
SIGNIFICANT_DIGITS = 12


class DominanceSums(TransformerMixin, BaseEstimator):
    """Replace each feature in a pair by itself plus every feature that dominates it.

    Any model that is monotone in the output, in the directions `signs_`, meets all of the
    constraints on all inputs. Weak pairs are strengthened to strong ones. Scale or clip after this
    step, never before it.

    A paired feature `x` becomes `x_sum`, in its place, with decreasing features negated. Its
    missing values are summed as its median, and marked in a free column `x_missing` at the end if
    the training rows have any. Other columns pass through.

    Parameters
    ----------
    constraints
        By feature name. An array's columns are called 'x0', 'x1' and so on.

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

    def __init__(self, constraints: Constraints | None = None) -> None:
        self.constraints = constraints

    def fit(self, X: Any, y: Any = None) -> DominanceSums:
        self.plan_ = SumPlan.learn(self._frame(X, reset=True), self.constraints or Constraints())
        signs = self.plan_.constraints.signs
        self.signs_ = tuple(signs.get(name, 0) for name in self.plan_.origins)
        return self

    def transform(self, X: Any) -> pd.DataFrame | np.ndarray:
        """A data frame for a data frame, so that categories survive; otherwise an array."""
        check_is_fitted(self)
        summed = self.plan_.apply(self._frame(X, reset=False))
        return summed if isinstance(X, pd.DataFrame) else summed.to_numpy(np.float64)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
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
        numbered = [f"x{position}" for position in range(self.n_features_in_)]
        return pd.DataFrame(X).set_axis(getattr(self, "feature_names_in_", numbered), axis=1)


@dataclass(frozen=True)
class Sum:
    """The column that takes the place of `feature`."""

    name: str
    feature: str
    terms: dict[str, int]  # each summed feature's sign
    decimals: int
    group: list[str]

    @property
    def formula(self) -> str:
        signed = (f"{'+' if sign > 0 else '-'} {name}" for name, sign in self.terms.items())
        return " ".join(signed).removeprefix("+ ")


@dataclass(frozen=True)
class SumPlan:
    """What `DominanceSums` learns, as plain data that a model file can hold."""

    features: list[str]
    sums: list[Sum]
    fills: dict[str, float]  # what stands in for each paired feature's missing values
    indicators: dict[str, str]  # a paired feature that had missing values: its indicator's name
    constraints: Constraints  # on the output; it has no pairs

    @classmethod
    def learn(cls, X: pd.DataFrame, constraints: Constraints) -> SumPlan:
        stated = constraints.bounded_by(X)
        groups = [group for group in stated.groups if group.pairs]
        sums: list[Sum] = []
        for group in groups:
            sums += [_sum(feature, group, stated, X.columns) for feature in group.features]
        paired = [total.feature for total in sums]
        return cls(
            features=list(X.columns),
            sums=sums,
            fills={name: _fill(X[name], *stated.bounds[name]) for name in paired},
            indicators={n: _unused(n, "_missing", X.columns) for n in paired if X[n].isna().any()},
            constraints=_plain_constraints(sums, stated),
        )

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        filled = {name: _finite(X[name], fill) for name, fill in self.fills.items()}
        made = {name: X[feature].isna().astype(float) for feature, name in self.indicators.items()}
        for total in self.sums:
            exact = sum(sign * filled[name] for name, sign in total.terms.items())
            made[total.name] = np.round(exact, total.decimals)
        columns = {name: made[name] if name in made else X[name] for name in self.origins}
        return pd.DataFrame(columns, index=X.index)

    @property
    def origins(self) -> dict[str, list[str]]:
        """The output's columns in order, each with its feature or that feature's whole group."""
        sums = {total.feature: total for total in self.sums}
        in_place = [(sums[f].name, sums[f].group) if f in sums else (f, [f]) for f in self.features]
        return dict(in_place) | {name: sums[f].group for f, name in self.indicators.items()}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"constraints": self.constraints.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> SumPlan:
        sums = [Sum(**total) for total in stored["sums"]]
        constraints = Constraints(**stored["constraints"])
        return cls(stored["features"], sums, stored["fills"], stored["indicators"], constraints)


def restore_decimals(column: pd.Series) -> np.ndarray:
    """The column as float64, with each float32 as the decimal that it stands for.

    A plain cast turns 0.1 into 0.10000000149, and then 0.1 + 0.3 is not 0.2 + 0.2.
    """
    values = column.to_numpy(np.float64, na_value=np.nan, copy=True)
    if column.dtype.kind != "f" or column.dtype.itemsize > 4:
        return values
    # Twice the error of storing a decimal, which also covers one float32 addition.
    slack = np.finfo(np.float32).eps * np.abs(values)
    pending, decimals = np.flatnonzero(np.isfinite(values)), 0
    while len(pending):
        rounded = np.round(values[pending], decimals)
        found = np.abs(rounded - values[pending]) <= slack[pending]
        values[pending[found]] = rounded[found]
        pending, decimals = pending[~found], decimals + 1
    return values


def _sum(feature: str, group: Group, constraints: Constraints, taken: Collection[str]) -> Sum:
    signs = constraints.signs
    terms = {name: signs[name] for name in (*group.dominators(feature), feature)}
    size = sum(max(map(abs, constraints.bounds[name])) for name in terms) or 1.0
    decimals = SIGNIFICANT_DIGITS - math.ceil(math.log10(size))
    return Sum(_unused(feature, "_sum", taken), feature, terms, decimals, list(group.features))


def _plain_constraints(sums: list[Sum], stated: Constraints) -> Constraints:
    paired = {total.feature for total in sums}
    signs = {name: sign for name, sign in stated.signs.items() if name not in paired}
    bounds = {name: ends for name, ends in stated.bounds.items() if name not in paired}
    for total in sums:
        ends = [np.sort(np.multiply(sign, stated.bounds[n])) for n, sign in total.terms.items()]
        bounds[total.name] = tuple(np.round(np.sum(ends, axis=0), total.decimals))
        signs[total.name] = 1
    return Constraints(
        increasing=[name for name, sign in signs.items() if sign > 0],
        decreasing=[name for name, sign in signs.items() if sign < 0],
        bounds=bounds,
    )


def _fill(column: pd.Series, low: float, high: float) -> float:
    """The lower median, so that counts stay whole."""
    values = restore_decimals(column.dropna())
    median = np.quantile(values, 0.5, method="lower") if len(values) else low
    return float(np.clip(median, low, high))


def _finite(column: pd.Series, fill: float) -> np.ndarray:
    values = restore_decimals(column)
    if np.isinf(values).any():
        raise InputError(f"The constrained feature {column.name!r} holds an infinite value.")
    return np.where(np.isnan(values), fill, values)


def _unused(feature: str, suffix: str, taken: Collection[str]) -> str:
    name = feature + suffix
    while name in taken:
        name += "_"
    return name
