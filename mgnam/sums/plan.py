"""Which sums a table's constraints call for, and the table with those in place."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints, Group
from mgnam.errors import InputError
from mgnam.schema.special import Codes, is_special, without_codes
from mgnam.sums.arithmetic import Rounding, UncoveredRows, add, spread
from mgnam.sums.float32 import as_decimals, is_float32, lost_digits

FLOAT32_SHARE = 1e-5  # of a sum or its spread: what float32 may have lost of its addends


@dataclass(frozen=True)
class Sum:
    """The column that takes the place of `feature`."""

    name: str
    feature: str
    terms: dict[str, int]  # each summed feature's sign
    decimals: int | None  # of its `rounding`, if it has one
    group: list[str]
    extends: str | None = None  # the feature of an earlier sum, whose terms are this one's first
    digits: int | None = None
    spread: float | None = None  # over the training rows

    @property
    def rounding(self) -> Rounding | None:
        return None if self.decimals is None else Rounding(self.decimals, self.digits)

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
    keeps_cents: bool = False  # of large float32 amounts; plans stored by release 0.1 did not

    @classmethod
    def learn(
        cls,
        X: pd.DataFrame,
        constraints: Constraints,
        codes: Codes | None = None,
        *,
        continuous: bool = False,
    ) -> SumPlan:
        """Sums are rounded, unless the model that reads them is `continuous`."""
        codes, taken = codes or {}, set(X.columns)
        ordinary = without_codes(X, codes)
        stated = constraints.bounded_by(ordinary)
        ranges: dict[str, np.ndarray] = {}
        groups = (group for group in stated.groups if group.pairs)
        sums = [total for group in groups for total in _sums(group, stated, taken, ranges)]
        filled = dict.fromkeys([*(total.feature for total in sums), *codes])
        fills = {name: _fill(ordinary[name], stated.bounds.get(name)) for name in filled}
        if not continuous:
            amounts = {name: _finite(ordinary[name], fill, True) for name, fill in fills.items()}
            sums = [_rounded(*added) for added in _added(sums, amounts)]
        return cls(
            features=list(X.columns),
            sums=sums,
            fills=fills,
            keeps_cents=True,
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
        filled = {
            name: _finite(ordinary[name], fill, self.keeps_cents)
            for name, fill in self.fills.items()
        }
        made = filled | {name: X[f].isna().to_numpy(float) for f, name in self.indicators.items()}
        for name, feature, code in self.marks:
            made[name] = is_special(X[feature].to_numpy(), [code]).astype(float)
        lost = {name: lost_digits(x) for name, x in filled.items() if is_float32(X[name])}
        for total, values, sizes in _added(self.sums, filled):
            made[total.name] = values
            if rounding := total.rounding:
                _require_covered(total, values, sizes, lost)
                made[total.name] = rounding(values)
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
            for total, terms in _further_terms(self.sums)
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
            stored.get("keeps_cents", False),
        )


def _further_terms(sums: Iterable[Sum]) -> Iterator[tuple[Sum, dict[str, int]]]:
    """Each sum, with its terms beyond those of the sum that it extends."""
    counts: dict[str | None, int] = {None: 0}
    for total in sums:
        counts[total.feature] = len(total.terms)
        further = islice(reversed(total.terms.items()), len(total.terms) - counts[total.extends])
        yield total, dict(list(further)[::-1])


def _added(
    sums: Iterable[Sum], amounts: Mapping[str, np.ndarray]
) -> Iterator[tuple[Sum, np.ndarray, np.ndarray]]:
    """Each sum, with its value and the magnitude of its terms in each row."""
    values: dict[str | None, Any] = {None: 0.0}
    sizes: dict[str | None, Any] = {None: 0.0}
    for total, terms in _further_terms(sums):
        addends = [amounts[name] for name in terms]
        values[total.feature] = add(terms.values(), addends, start=values[total.extends])
        sizes[total.feature] = sum(map(np.abs, addends), start=sizes[total.extends])
        yield total, values[total.feature], sizes[total.feature]


def _rounded(total: Sum, values: np.ndarray, sizes: np.ndarray) -> Sum:
    if len(total.terms) == 1:
        return total
    rounding = Rounding.learn(values, sizes)
    return replace(total, decimals=rounding.decimals, digits=rounding.digits, spread=spread(values))


def _require_covered(
    total: Sum, values: np.ndarray, sizes: np.ndarray, lost: Mapping[str, np.ndarray]
) -> None:
    """`lost` holds, for each float32 feature, how far a row's value may be from what was meant."""
    if total.rounding is None or total.spread is None:
        return
    if not (covered := total.rounding.covers(values, sizes, len(total.terms))).all():
        row = int(covered.argmin())
        raise UncoveredRows(
            f"In row {row + 1}, amounts of {sizes[row]:.3g} in all cancel in {total.formula}, and "
            "float64 keeps too few digits of what is left to hold the pair in order. Correct or "
            "cap those amounts, or use a model that is continuous in them.",
            covered,
        )
    for name in (name for name in lost if name in total.terms):
        if (lost[name] > FLOAT32_SHARE * np.maximum(np.abs(values), total.spread)).any():
            raise InputError(
                f"{name!r} is stored as float32, which has lost digits that matter in "
                f"{total.formula}. Read it from its source as float64."
            )


def _sums(
    group: Group, constraints: Constraints, taken: set[str], ranges: dict[str, np.ndarray]
) -> Iterator[Sum]:
    """Each extends the longest sum above it, so a chain costs one addition a feature.

    `ranges` receives each sum's least value and its greatest.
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
        ranges[feature] = ends.sum(axis=0) + (0 if base is None else ranges[base])
        yield Sum(_claim(f"{feature}_sum", taken), feature, terms[feature], None, names, base)


def _plain_constraints(
    sums: list[Sum], ranges: Mapping[str, np.ndarray], stated: Constraints
) -> Constraints:
    signs = {name: sign for name, sign in stated.signs.items() if name not in ranges}
    bounds = {name: ends for name, ends in stated.bounds.items() if name not in ranges}
    for total in sums:
        ends = ranges[total.feature]
        bounds[total.name] = tuple(total.rounding(ends) if total.rounding else ends)
        signs[total.name] = 1
    return Constraints(
        increasing=[name for name, sign in signs.items() if sign > 0],
        decreasing=[name for name, sign in signs.items() if sign < 0],
        bounds=bounds,
    )


def _fill(column: pd.Series, bounds: tuple[float, float] | None) -> float:
    """The lower median, so that counts stay whole."""
    values = as_decimals(column.dropna(), keeps_cents=True)
    low, high = bounds or (-math.inf, math.inf)
    if not len(values):
        return low if bounds else 0.0
    return float(np.clip(np.quantile(values, 0.5, method="lower"), low, high))


def _finite(column: pd.Series, fill: float, keeps_cents: bool) -> np.ndarray:
    values = as_decimals(column, keeps_cents)
    if np.isinf(values).any():
        raise InputError(f"The feature {column.name!r} holds an infinite value.")
    return np.where(np.isnan(values), fill, values)


def _claim(name: str, taken: set[str]) -> str:
    """This name, or one like it that no other column has."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
