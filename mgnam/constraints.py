"""What a model must obey, stated by feature name and in raw units."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, get_args

from mgnam.errors import InputError, did_you_mean

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["individual", "weak", "strong"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Pair = tuple[str, str]  # the more important feature first
Bounds = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Group:
    """Monotone features linked by pairs. Each comes before every feature that it dominates."""

    features: tuple[str, ...]
    weak: tuple[Pair, ...]
    strong: tuple[Pair, ...]

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return self.strong + self.weak

    def dominators(self, feature: str) -> tuple[str, ...]:
        """The features above `feature` through pairs of either kind, directly or not."""
        return tuple(name for name in self.features if name in self._above[feature])

    def is_binary(self, X: pd.DataFrame, bounds: Bounds) -> bool:
        """Whether every feature's domain is exactly {0, 1}, so that weak is strong (Lemma 3.6)."""
        return all(
            bounds[name] == (0, 1) and X[name].dropna().isin((0, 1)).all() for name in self.features
        )

    @cached_property
    def _above(self) -> dict[str, set[str]]:
        above: dict[str, set[str]] = {name: set() for name in self.features}
        for over, under in sorted(self.pairs, key=lambda pair: self.features.index(pair[1])):
            above[under] |= above[over] | {over}
        return above


@dataclass(frozen=True, init=False, repr=False)
class Constraints:
    """Monotonicity that must hold on a model's score, before the link function.

    Parameters
    ----------
    increasing, decreasing
        Features in which the score must never fall, or never rise (Definition 2.1).
    weak
        Pairs or chains, most important first. Where two features are equal, a step in the first
        must count at least as much as the same step in the second (Definition 2.3).
    strong
        The same, wherever the two features stand (Definition 2.5).
    bounds
        ``{feature: (low, high)}``: where the constraints must hold. The data's range by default.

    A feature in a pair is increasing unless it is declared decreasing, and steps in its own
    direction.

    Examples
    --------
    >>> constraints = Constraints(decreasing=["income"], strong=[("late_90", "late_60", "late_30")])
    >>> constraints.strong
    (('late_90', 'late_60'), ('late_60', 'late_30'))
    >>> constraints.signs
    {'income': -1, 'late_90': 1, 'late_60': 1, 'late_30': 1}
    """

    increasing: tuple[str, ...]
    decreasing: tuple[str, ...]
    weak: tuple[Pair, ...]
    strong: tuple[Pair, ...]
    bounds: Bounds

    def __init__(
        self,
        increasing: Iterable[str] = (),
        decreasing: Iterable[str] = (),
        weak: Iterable[Sequence[str]] = (),
        strong: Iterable[Sequence[str]] = (),
        bounds: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        strong_pairs = _neighbours(strong, "strong")
        vars(self).update(
            increasing=tuple(dict.fromkeys(_names(increasing, "increasing"))),
            decreasing=tuple(dict.fromkeys(_names(decreasing, "decreasing"))),
            weak=tuple(pair for pair in _neighbours(weak, "weak") if pair not in strong_pairs),
            strong=strong_pairs,
            bounds={name: _interval(name, ends) for name, ends in (bounds or {}).items()},
        )
        self._refuse_contradictions()

    def __repr__(self) -> str:
        stated = (f"{key}={value!r}" for key, value in self.to_dict().items() if value)
        return f"Constraints({', '.join(stated)})"

    def __hash__(self) -> int:
        return hash((self.increasing, self.decreasing, self.weak, self.strong))

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. ``Constraints(**constraints.to_dict())`` is an equal object."""
        return {
            "increasing": list(self.increasing),
            "decreasing": list(self.decreasing),
            "weak": [list(pair) for pair in self.weak],
            "strong": [list(pair) for pair in self.strong],
            "bounds": {name: list(ends) for name, ends in self.bounds.items()},
        }

    @property
    def signs(self) -> dict[str, int]:
        """The direction, 1 or -1, of every monotone feature, those in pairs included."""
        paired = (name for pair in self.strong + self.weak for name in pair)
        names = (*self.increasing, *self.decreasing, *paired)
        return {name: -1 if name in self.decreasing else 1 for name in names}

    @property
    def groups(self) -> tuple[Group, ...]:
        """The monotone features, split into linked sets. A feature in no pair stands alone."""
        linked = {name: frozenset([name]) for name in self.signs}
        for over, under in self.strong + self.weak:
            merged = linked[over] | linked[under]
            linked.update(dict.fromkeys(merged, merged))
        ranked = self._ranked()
        return tuple(
            Group(
                features=tuple(name for name in ranked if name in members),
                weak=tuple(pair for pair in self.weak if pair[0] in members),
                strong=tuple(pair for pair in self.strong if pair[0] in members),
            )
            for members in dict.fromkeys(linked.values())
        )

    def relaxed(self) -> Constraints:
        """Strong pairs as weak ones. One with opposite directions has no weak form, and goes."""
        signs = self.signs
        return Constraints(
            increasing=[name for name, sign in signs.items() if sign > 0],
            decreasing=self.decreasing,
            weak=[(a, b) for a, b in self.strong + self.weak if signs[a] == signs[b]],
            bounds=self.bounds,
        )

    def bounded_by(self, X: pd.DataFrame) -> Constraints:
        """Check the constraints against `X`, and take each unstated bound from its range."""
        for name in (*self.signs, *self.bounds):
            _require_numeric_column(X, name)
        observed = {name: _range(X[name]) for name in self.signs if name not in self.bounds}
        return Constraints(**self.to_dict() | {"bounds": observed | self.bounds})

    def _ranked(self) -> list[str]:
        order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(self.signs, ()))
        for over, under in self.strong + self.weak:
            order.add(under, over)
        try:
            return list(order.static_order())
        except CycleError as error:
            cycle = " over ".join(map(repr, error.args[1]))
            raise InputError(f"The pairs form a cycle: {cycle}. Remove one of them.") from None

    def _refuse_contradictions(self) -> None:
        if both := [name for name in self.increasing if name in self.decreasing]:
            names = ", ".join(map(repr, both))
            raise InputError(f"Declared both increasing and decreasing: {names}.")
        self._ranked()
        signs = self.signs
        for over, under in self.weak:
            if signs[over] != signs[under]:
                raise InputError(
                    f"The weak pair {over!r} over {under!r} has opposite directions, so there is "
                    "no diagonal on which to compare them. Declare it strong, or negate a feature."
                )


def _names(names: Iterable[str], setting: str) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"`{setting}` takes a list of feature names, such as [{names!r}].")
    listed = list(names)
    for name in listed:
        if not isinstance(name, str):
            raise InputError(
                f"`{setting}` takes feature names, not {name!r}. "
                "An array's columns are called 'x0', 'x1' and so on."
            )
    return [str(name) for name in listed]


def _neighbours(chains: Iterable[Sequence[str]], setting: str) -> tuple[Pair, ...]:
    pairs: list[Pair] = []
    for chain in chains:
        if isinstance(chain, str | set) or len(names := _names(chain, setting)) < 2:
            raise InputError(
                f"`{setting}` takes a list of chains, each of two or more names in order, such as "
                f"[['felonies', 'misdemeanors']]. Found {chain!r}."
            )
        pairs += pairwise(names)
    return tuple(dict.fromkeys(pairs))


def _interval(name: str, ends: Sequence[float]) -> tuple[float, float]:
    problem = f"The bounds of {name!r} must be two finite numbers, low then high, not {ends!r}."
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        raise InputError(problem) from None
    if not -math.inf < low <= high < math.inf:
        raise InputError(problem)
    return low, high


def _require_numeric_column(X: pd.DataFrame, name: str) -> None:
    if name not in X.columns:
        raise InputError(
            f"A constraint names {name!r}, which is not a feature.{did_you_mean(name, X.columns)}"
        )
    if X[name].dtype.kind not in "biuf":
        raise InputError(
            f"A constraint names {name!r}, which holds categories or text. "
            "Constraints need numbers: code its levels in order, or remove the constraint."
        )


def _range(column: pd.Series) -> tuple[float, float]:
    observed = column.dropna()
    if observed.empty:
        raise InputError(f"The constrained feature {column.name!r} has no values.")
    low, high = float(observed.min()), float(observed.max())
    if math.isinf(low) or math.isinf(high):
        raise InputError(f"The constrained feature {column.name!r} holds an infinite value.")
    return low, high
