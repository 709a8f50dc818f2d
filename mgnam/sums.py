"""Sums that turn dominance into plain monotonicity.

For a over b over c, take (a, a + b, a + b + c). A step in a raises every sum that the same step in
b raises, and more. So a model that increases in each sum is strongly pairwise monotone everywhere.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mgnam.constraints import Constraints, Group
from mgnam.errors import InputError
from mgnam.schema.frames import as_pandas
from mgnam.schema.special import Codes, SpecialValues, codes_by_feature, is_special, without_codes

# (a + d) + b and a + (b + d) can differ in the last digit, and a tree turns that into a jump.
# Rounding each sum to this many digits of its largest size makes them equal again.
SIGNIFICANT_DIGITS = 12
MAX_DECIMALS = 300  # rounding multiplies by ten to this power, which must not overflow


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
    extends: str | None = None  # the feature of an earlier sum, whose terms are this one's first

    @property
    def formula(self) -> str:
        signed = (f"{'+' if sign > 0 else '-'} {name}" for name, sign in self.terms.items())
        return " ".join(signed).removeprefix("+ ")


@dataclass(frozen=True)
class SumPlan:
    """What `DominanceSums` learns, as plain data that a model file can hold."""

    features: list[str]
    sums: list[Sum]
    fills: dict[str, float]  # what stands in for a paired or coded feature's missing values
    indicators: dict[str, str]  # such a feature that had missing values: its indicator's name
    constraints: Constraints  # on the output; it has no pairs
    codes: Codes | None = None
    marks: tuple[tuple[str, str, float], ...] = ()  # an indicator's name, feature and code

    @classmethod
    def learn(
        cls, X: pd.DataFrame, constraints: Constraints, codes: Codes | None = None
    ) -> SumPlan:
        codes, taken = codes or {}, set(X.columns)
        ordinary = without_codes(X, codes)
        stated = constraints.bounded_by(ordinary)
        ranges: dict[str, np.ndarray] = {}
        groups = (group for group in stated.groups if group.pairs)
        sums = [total for group in groups for total in _sums(group, stated, taken, ranges)]
        filled = dict.fromkeys([*(total.feature for total in sums), *codes])
        return cls(
            features=list(X.columns),
            sums=sums,
            fills={name: _fill(ordinary[name], stated.bounds.get(name)) for name in filled},
            indicators={n: _claim(f"{n}_missing", taken) for n in filled if X[n].isna().any()},
            constraints=_plain_constraints(sums, ranges, stated),
            codes=codes or None,
            marks=tuple(
                (_claim(f"{name}_is_{code:.15g}", taken), name, code)
                for name, own in codes.items()
                for code in own
                if is_special(X[name].to_numpy(), [code]).any()
            ),
        )

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        ordinary = without_codes(X, self.codes or {})
        filled = {name: _finite(ordinary[name], fill) for name, fill in self.fills.items()}
        made = filled | {name: X[f].isna().to_numpy(float) for f, name in self.indicators.items()}
        for name, feature, code in self.marks:
            made[name] = is_special(X[feature].to_numpy(), [code]).astype(float)
        exact: dict[str | None, Any] = {None: 0}
        for total, terms in self._further_terms():
            addends = (sign * filled[name] for name, sign in terms.items())
            exact[total.feature] = sum(addends, start=exact[total.extends])
            made[total.name] = np.round(exact[total.feature], total.decimals)
        columns = {name: made[name] if name in made else X[name] for name in self.origins}
        return pd.DataFrame(columns, index=X.index)

    @property
    def origins(self) -> dict[str, list[str]]:
        """The output's columns in order, each with its feature or that feature's whole group."""
        own = {feature: (feature, [feature]) for feature in self.features}
        own |= {total.feature: (total.name, total.group) for total in self.sums}
        marked = self.indicators.items(), ((feature, name) for name, feature, _ in self.marks)
        return dict(own.values()) | {name: own[f][1] for pairs in marked for f, name in pairs}

    def to_dict(self) -> dict[str, Any]:
        """A sum holds no term of the sum that it extends, and only a group's first names it."""
        sums = [
            vars(total)
            | {"terms": terms, "group": total.group if total.feature == total.group[0] else None}
            for total, terms in self._further_terms()
        ]
        return vars(self) | {"sums": sums, "constraints": self.constraints.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> SumPlan:
        sums: dict[str, Sum] = {}
        group: list[str] = []
        for total in stored["sums"]:
            first = sums[total["extends"]].terms if total.get("extends") is not None else {}
            group = total["group"] or group
            whole = total | {"terms": first | total["terms"], "group": group}
            sums[total["feature"]] = Sum(**whole)
        return cls(
            stored["features"],
            list(sums.values()),
            stored["fills"],
            stored["indicators"],
            Constraints(**stored["constraints"]),
            {name: tuple(own) for name, own in (stored.get("codes") or {}).items()} or None,
            tuple(map(tuple, stored.get("marks", ()))),
        )

    def _further_terms(self) -> Iterator[tuple[Sum, dict[str, int]]]:
        """Each sum, with its terms beyond those of the sum that it extends."""
        sizes: dict[str | None, int] = {None: 0}
        for total in self.sums:
            sizes[total.feature] = len(total.terms)
            further = islice(reversed(total.terms.items()), len(total.terms) - sizes[total.extends])
            yield total, dict(list(further)[::-1])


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


def _sums(
    group: Group, constraints: Constraints, taken: set[str], ranges: dict[str, np.ndarray]
) -> Iterator[Sum]:
    """Each extends the longest sum above it, so a chain costs one addition a feature.

    `ranges` receives each sum's least value, its greatest, and the size of its terms.
    """
    signs, names = constraints.signs, list(group.features)
    next_above: dict[str, list[str]] = {name: [] for name in names}
    for greater, lesser in group.pairs:
        next_above[lesser].append(greater)
    terms: dict[str | None, dict[str, int]] = {None: {}}
    for feature in names:
        above = next_above[feature]
        base = max(above, key=lambda name: len(terms[name]), default=None)
        others = group.dominators(feature) if len(above) > 1 else ()
        further = {name: signs[name] for name in (*others, feature) if name not in terms[base]}
        terms[feature] = terms[base] | further
        ends = np.sort([np.multiply(sign, constraints.bounds[n]) for n, sign in further.items()])
        added = np.column_stack([ends, np.abs(ends).max(axis=1)]).sum(axis=0)
        ranges[feature] = added if base is None else ranges[base] + added
        decimals = SIGNIFICANT_DIGITS - math.ceil(math.log10(ranges[feature][2] or 1))
        name = _claim(f"{feature}_sum", taken)
        yield Sum(name, feature, terms[feature], min(decimals, MAX_DECIMALS), names, base)


def _plain_constraints(
    sums: list[Sum], ranges: Mapping[str, np.ndarray], stated: Constraints
) -> Constraints:
    signs = {name: sign for name, sign in stated.signs.items() if name not in ranges}
    bounds = {name: ends for name, ends in stated.bounds.items() if name not in ranges}
    for total in sums:
        bounds[total.name] = tuple(np.round(ranges[total.feature][:2], total.decimals))
        signs[total.name] = 1
    return Constraints(
        increasing=[name for name, sign in signs.items() if sign > 0],
        decreasing=[name for name, sign in signs.items() if sign < 0],
        bounds=bounds,
    )


def _fill(column: pd.Series, bounds: tuple[float, float] | None) -> float:
    """The lower median, so that counts stay whole."""
    values = restore_decimals(column.dropna())
    low, high = bounds or (-math.inf, math.inf)
    if not len(values):
        return low if bounds else 0.0
    return float(np.clip(np.quantile(values, 0.5, method="lower"), low, high))


def _finite(column: pd.Series, fill: float) -> np.ndarray:
    values = restore_decimals(column)
    if np.isinf(values).any():
        raise InputError(f"The feature {column.name!r} holds an infinite value.")
    return np.where(np.isnan(values), fill, values)


def _claim(name: str, taken: set[str]) -> str:
    """This name, or one like it that no other column has."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
