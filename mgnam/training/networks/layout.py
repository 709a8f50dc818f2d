"""The architecture: which features share a term (P and Q of Equation 15), and how each is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mgnam.constraints import Constraints, Group
from mgnam.model.inputs import Curve, Distribution, Input, Level, Line, Missing, Special
from mgnam.model.levels import LevelTerm
from mgnam.model.networks import NetworkTerm
from mgnam.model.terms import Names
from mgnam.order import linked
from mgnam.schema.features import Feature
from mgnam.training.rows import Rows
from mgnam.training.threads import in_parallel

PaperTerm = NetworkTerm | LevelTerm
MAX_GROVE_LEVELS = 256  # of a category, that a grove tells apart; the commonest


@dataclass(frozen=True)
class Architecture:
    constraints: Constraints  # those that fitting enforces, with bounds
    width: int
    depth: int
    constructed: bool = False
    groves: tuple[Names, ...] = ()
    interactions: tuple[Names, ...] = ()
    shallow: Names = ()  # features whose terms keep one hidden layer, to stay provable
    apart: tuple[Names, ...] = ()  # two sets of features that no hidden unit may join


@dataclass(frozen=True)
class ConstrainedTerms:
    """The terms that must obey a group's constraints: one grove, or one for each feature."""

    terms: tuple[int, ...]
    group: Group
    constructed: bool


@dataclass
class Layout:
    terms: list[PaperTerm] = field(default_factory=list)
    constrained: list[ConstrainedTerms] = field(default_factory=list)
    # By term, for a grove that must be additive: the features hidden from each half of it.
    blind: dict[int, tuple[Names, ...]] = field(default_factory=dict)

    def add(self, terms: Sequence[PaperTerm], group: Group, constructed: bool) -> None:
        numbers = tuple(range(len(self.terms), len(self.terms) + len(terms)))
        self.terms += terms
        if group.features:
            self.constrained.append(ConstrainedTerms(numbers, group, constructed))


def lay_out(rows: Rows, architecture: Architecture) -> Layout:
    return _Planner(rows, architecture).plan()


class _Planner:
    def __init__(self, rows: Rows, architecture: Architecture) -> None:
        self.rows, self.architecture = rows, architecture
        self.features = {feature.name: feature for feature in rows.features}
        self.signs = architecture.constraints.signs
        self.groups = architecture.constraints.groups
        self.group_at = {group.features[0]: at for at, group in enumerate(self.groups)}
        self.layout = Layout()

    def plan(self) -> Layout:
        declared = {name for grove in self.architecture.groves if len(grove) > 1 for name in grove}
        links = [*(group.features for group in self.groups), *self.architecture.groves]
        for names in linked(self.features, links):
            group = self._group(names)
            if declared & set(names) or (group.strong and not self._is_binary(names)):
                self._add_grove(names, added=False)  # Remark A.1
            else:
                self._add_separate_terms(names, group)
        self._add_flags()
        for names in self.architecture.interactions:
            self._add_grove(names, added=True)
        return self.layout

    def _add_grove(self, names: Names, added: bool) -> None:
        group = self._group(names)
        inputs: dict[str, Sequence[Input]] = {}
        for part in self.groups:
            if part.pairs and part.features[0] in names:
                inputs |= {line.feature: [line] for line in self._lines(part.features)}
        inputs |= {name: self._inputs_alone(name) for name in names if name not in inputs}
        reads = [read for name in names for read in inputs[name]]
        if not group.features:
            reads += self._flags(names)
        has_levels = any(self.features[name].is_category for name in names)
        # Two units are too few to twist a surface.
        hidden = tuple(units * (2 if added else 1) for units in self._hidden(names))
        term = self._network(names, reads, hidden, added)
        apart = self.architecture.apart
        if apart and all(set(side) & set(names) for side in apart):
            self.layout.blind[len(self.layout.terms)] = apart
        constructed = self.architecture.constructed or added or has_levels
        # A slope on the diagonal (Equation 6) does not give Definition 2.3 inside a grove.
        self.layout.add([term], group.strengthened(), constructed)
        for feature in (self.features[name] for name in names):
            if not added and feature.is_category and len(feature.levels or ()) > MAX_GROVE_LEVELS:
                self._add_levels(names, feature)

    def _add_levels(self, names: Names, category: Feature) -> None:
        weights = (0.0,) * (len(category.levels or ()) or 1)
        self.layout.terms.append(LevelTerm(names, category.name, weights))

    def _add_separate_terms(self, names: Names, group: Group) -> None:
        hidden = self._hidden(names)
        inputs: list[Sequence[Input]]
        if self.features[names[0]].is_category:
            self._add_levels(names, self.features[names[0]])
            return
        if len(names) == 1:
            inputs = [self._inputs_alone(names[0])]
            two_valued = len(self.rows.distributions[names[0]].values) <= 2
            hidden = () if two_valued else hidden
        elif self._is_binary(names):  # Lemma 3.6
            inputs, hidden = [[line] for line in self._lines(names)], ()
        else:
            inputs = [[curve] for curve in self._curves(names)]
            if self.architecture.constructed:  # the terms will share their hidden units
                hidden = (hidden[0] * min(len(names), 3),)
        terms = [self._network((n,), reads, hidden) for n, reads in zip(names, inputs, strict=True)]
        self.layout.add(terms, group, self.architecture.constructed or not hidden)

    def _add_flags(self) -> None:
        """A free weight for each gap and code, so that the value standing in says nothing."""
        for term in list(self.layout.terms):
            flags = self._flags(term.features)
            if flags and not (isinstance(term, NetworkTerm) and flags[0] in term.inputs):
                self.layout.terms.append(NetworkTerm(term.features, tuple(flags), hidden=()))

    def _group(self, names: Names) -> Group:
        inside = [
            self.groups[at] for at in sorted(self.group_at[n] for n in names if n in self.group_at)
        ]
        return Group(
            features=tuple(name for group in inside for name in group.features),
            weak=tuple(pair for group in inside for pair in group.weak),
            strong=tuple(pair for group in inside for pair in group.strong),
        )

    def _hidden(self, names: Names) -> tuple[int, ...]:
        shallow = any(name in self.signs or name in self.architecture.shallow for name in names)
        return (self.architecture.width,) * (1 if shallow else self.architecture.depth)

    def _inputs_alone(self, name: str) -> Sequence[Input]:
        if self.features[name].is_category:
            seen = self.rows.distributions[name]
            commonest = seen.values[np.argsort(-seen.shares, kind="stable")[:MAX_GROVE_LEVELS]]
            return [Level(name, int(code)) for code in np.sort(commonest)]
        return self._curves_alone[name]

    @cached_property
    def _curves_alone(self) -> dict[str, list[Curve]]:
        paired = {name for group in self.groups if group.pairs for name in group.features}
        names = [
            n for n, feature in self.features.items() if not (feature.is_category or n in paired)
        ]
        return dict(zip(names, in_parallel(lambda name: self._curves((name,)), names), strict=True))

    def _curves(self, names: Names) -> list[Curve]:
        """One curve for all, so that features which are equal stay equal."""
        parts = [self.rows.distributions[name] for name in names]
        pooled = Distribution.pooled(parts) if len(parts) > 1 else parts[0]
        knots, values = pooled.curve(self.signs.get(names[0], 1))
        return [Curve(name, self._fill(name), knots, values) for name in names]

    def _lines(self, names: Names) -> list[Line]:
        means, spreads = zip(*(self.rows.distributions[n].moments() for n in names), strict=True)
        rate = 1 / (float(np.mean(spreads)) or 1)
        return [
            Line(name, self._fill(name), mean, self.signs[name] * rate)
            for name, mean in zip(names, means, strict=True)
        ]

    def _fill(self, name: str) -> float:
        low, high = self.architecture.constraints.bounds.get(name, (-np.inf, np.inf))
        return min(max(self.rows.distributions[name].quantile(0.5), low), high)

    def _flags(self, names: Names) -> list[Input]:
        """Indicators of the missing and special values that these features hold."""
        flags: list[Input] = []
        for name in names:
            flags += [Missing(name), *(Special(name, code) for code in self.features[name].special)]
        return [flag for flag in flags if flag(self.rows.columns[flag.feature]).any()]

    def _network(
        self, names: Names, reads: Sequence[Input], hidden: tuple[int, ...], added: bool = False
    ) -> NetworkTerm:
        codes = {name: codes for name in names if (codes := self.features[name].special)}
        return NetworkTerm(names, tuple(reads), hidden, added, codes)

    def _is_binary(self, names: Names) -> bool:
        bounds = self.architecture.constraints.bounds
        return all(bounds[name] == (0, 1) and self.features[name].whole for name in names)
