"""What a model must obey, stated by feature name and in raw units."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from mgnam.errors import InputError, did_you_mean
from mgnam.order import Domain, Order, linked, unrelayed_strong_pairs, unrelayed_weak_pairs
from mgnam.order import Pair as Pair

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["individual", "weak", "strong"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Bounds = dict[str, tuple[float, float]]
MAX_LINKED = 2_000  # features in one group


class Requirement(NamedTuple):
    """One feature or pair to check. `over` is the lesser feature of a pair."""

    kind: Kind
    feature: str
    over: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.feature,) if self.over is None else (self.feature, self.over)

    def __str__(self) -> str:
        return f"{self.kind} monotonicity of {' over '.join(self.names)}"


def declared(
    features: Iterable[str], weak: Iterable[Pair], strong: Iterable[Pair]
) -> Iterator[Requirement]:
    yield from (Requirement("individual", name) for name in features)
    yield from (Requirement("weak", *pair) for pair in weak)
    yield from (Requirement("strong", *pair) for pair in strong)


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
        return tuple(name for name in self.features if self._order.dominates(name, feature))

    def requirements(
        self, domains: Mapping[str, Domain], *, additive: bool = False, most: int | None = None
    ) -> Iterator[Requirement]:
        """What to check, so that every pair which the order implies holds on these domains.

        First come the features and the declared pairs, then each implied pair that does not follow
        from the others. A strong chain of like features adds none. The list can grow with the
        square of the group where features may be missing, or a model is not additive in weak pairs.

        Parameters
        ----------
        domains
            The values that the check gives each of the group's features.
        additive
            Whether the model is known to have no term that reads two of the group's features.
        most
            Compare a feature with only so many of the nearest, which may leave pairs unchecked.

        Examples
        --------
        >>> [chain] = Constraints(strong=[("a", "b", "c")]).groups
        >>> domains = {"a": Domain(0, 5), "b": Domain(0, 0), "c": Domain(0, 5)}
        >>> print(list(chain.requirements(domains))[-1])
        strong monotonicity of a over c
        """
        yield from declared(self.features, self.weak, self.strong)
        own = {name: domains[name] for name in self.features}
        strong = Order(self.features, self.strong)
        implied: dict[Kind, tuple[Iterator[Pair], set[Pair]]] = {
            "weak": (unrelayed_weak_pairs(self._order, strong, own, additive, most), {*self.weak}),
            "strong": (unrelayed_strong_pairs(strong, own, most), {*self.strong}),
        }
        for kind, (pairs, listed) in implied.items():
            yield from (Requirement(kind, *pair) for pair in pairs if pair not in listed)

    def strengthened(self) -> Group:
        """With its weak pairs as strong ones."""
        return Group(self.features, weak=(), strong=self.pairs)

    @cached_property
    def _order(self) -> Order:
        return Order(self.features, self.pairs)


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
    direction. The order is transitive: a over b and b over c puts a over c, strongly if both links
    are strong, and otherwise weakly. Pairs may link up to 2,000 features.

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
        also_strong = set(strong_pairs)
        vars(self).update(
            increasing=tuple(dict.fromkeys(_names(increasing, "increasing"))),
            decreasing=tuple(dict.fromkeys(_names(decreasing, "decreasing"))),
            weak=tuple(pair for pair in _neighbours(weak, "weak") if pair not in also_strong),
            strong=strong_pairs,
            bounds={name: _interval(name, ends) for name, ends in (bounds or {}).items()},
        )
        self._refuse_contradictions()
        if (size := max((len(group.features) for group in self.groups), default=0)) > MAX_LINKED:
            raise InputError(
                f"The pairs link {size:,} features, more than the limit of {MAX_LINKED:,}. "
                "Add up those of like importance, or split the chain."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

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
        return self._signs.copy()

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        """The monotone features, split into linked sets. A feature in no pair stands alone."""
        sets = linked(self._signs, self.strong + self.weak)
        number = {name: at for at, names in enumerate(sets) for name in names}
        features, weak, strong = (defaultdict[int, list[Any]](list) for _ in range(3))
        for name in self._ranked():
            features[number[name]].append(name)
        for by_set, pairs in ((weak, self.weak), (strong, self.strong)):
            for pair in pairs:
                by_set[number[pair[0]]].append(pair)
        return tuple(
            Group(tuple(features[at]), tuple(weak[at]), tuple(strong[at]))
            for at in range(len(sets))
        )

    def relaxed(self) -> Constraints:
        """Strong pairs as weak ones.

        One with opposite directions has no weak form, and goes. The order that it passed on stays.
        """
        signs, links = self._signs, self.strong + self.weak
        order = Order(self._ranked(), links)
        # By feature: the nearest lesser ones that run the other way.
        opposed: dict[str, list[str]] = {}
        for name in reversed(order.features):
            found = (
                opposed[lesser] if signs[lesser] == signs[name] else [lesser]
                for lesser in order.next_below[name]
            )
            opposed[name] = list(dict.fromkeys(other for part in found for other in part))
        return Constraints(
            increasing=[name for name, sign in signs.items() if sign > 0],
            decreasing=self.decreasing,
            weak=[(a, c) for a, b in links for c in ([b] if signs[a] == signs[b] else opposed[b])],
            bounds=self.bounds,
        )

    def bounded_by(self, X: pd.DataFrame) -> Constraints:
        """Check the constraints against `X`, and take each unstated bound from its range."""
        for name in (*self.signs, *self.bounds):
            _require_numeric_column(X, name)
        observed = {name: _range(X[name]) for name in self.signs if name not in self.bounds}
        return self.with_bounds(observed | self.bounds)

    def with_bounds(self, bounds: Mapping[str, Sequence[float]]) -> Constraints:
        """The same constraints, with these `bounds` in place of their own."""
        return Constraints(self.increasing, self.decreasing, self.weak, self.strong, bounds)

    @cached_property
    def _signs(self) -> dict[str, int]:
        paired = (name for pair in self.strong + self.weak for name in pair)
        signs = dict.fromkeys((*self.increasing, *self.decreasing, *paired), 1)
        return signs | dict.fromkeys(self.decreasing, -1)

    def _ranked(self) -> list[str]:
        order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(self.signs, ()))
        for greater, lesser in self.strong + self.weak:
            order.add(lesser, greater)
        try:
            return list(order.static_order())
        except CycleError as error:
            cycle = " over ".join(map(repr, error.args[1]))
            raise InputError(f"The pairs form a cycle: {cycle}. Remove one of them.") from None

    def _refuse_contradictions(self) -> None:
        signs = self._signs
        if both := [name for name in self.increasing if signs[name] < 0]:
            names = ", ".join(map(repr, both))
            raise InputError(f"Declared both increasing and decreasing: {names}.")
        for greater, lesser in self.weak:
            if signs[greater] != signs[lesser]:
                raise InputError(
                    f"The weak pair {greater!r} over {lesser!r} has opposite directions, so there "
                    "is no diagonal on which to compare them. "
                    "Declare it strong, or negate a feature."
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
