"""Proving or refuting constraints from the weights of a model's networks."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mgnam.constraints import Constraints, Group, Requirement
from mgnam.model.fitted import FittedModel
from mgnam.model.inputs import Curve, Level, Numeric
from mgnam.model.networks import NetworkTerm
from mgnam.model.terms import Term
from mgnam.order import Domain, Order
from mgnam.verify.certificate import Certificate, Finding
from mgnam.verify.networks.boxes import search
from mgnam.verify.networks.counterexamples import Refuter, Step, longest_step, ranges
from mgnam.verify.networks.slopes import Slope, Units

BUDGET = 200_000  # boxes for each feature or pair


@dataclass(frozen=True)
class _Goal:
    shown: Requirement  # what is proved, which may be more than is asked
    asked: Requirement | None  # what a counterexample must break; None for a step in a proof
    tolerance: float  # how far the slope may fall below zero


class NetworkProver:
    """`constraints` must state the bounds of every monotone feature.

    Past `deadline`, by `time.monotonic`, or after `boxes` in all, whatever needs a search stays
    unknown.
    """

    def __init__(
        self,
        model: FittedModel,
        constraints: Constraints,
        deadline: float = math.inf,
        boxes: float = math.inf,
    ) -> None:
        self._model, self._constraints, self._deadline = model, constraints, deadline
        self.boxes_left = boxes
        self._signs, self._bounds = constraints.signs, constraints.bounds
        self._features = {feature.name: feature for feature in model.features}
        self._refuter = Refuter(model, constraints)
        self._units: dict[tuple[tuple[int, ...], Sequence[str]], Units] = {}
        self._networks: dict[str, list[NetworkTerm]] = {name: [] for name in self._signs}
        self._beyond_reach: set[str] = set()
        for term in model.terms:
            self._beyond_reach |= _without_slope(term)
            if isinstance(term, NetworkTerm):
                for name in self._signs.keys() & term.positions:
                    self._networks[name].append(term)

    def certify(self) -> Certificate:
        """A model that was constructed has its proof checked for all real inputs."""
        decided = [self._decide(goal) for goal in self._goals()]
        confirmed = iter(self._refuter.confirmed([step for _, step in decided if step]))
        findings = tuple(
            replace(finding, status="refuted", counterexample=found)
            if step and (found := next(confirmed))
            else finding
            for finding, step in decided
        )
        domain = {name: self._bounds[name] for name in self._signs}
        if self._model.constructed and all(f.status == "proved" and not f.boxes for f in findings):
            domain = dict.fromkeys(domain, (-np.inf, np.inf))
        notes = tuple(
            f"The weak pair {greater} over {lesser} lies in a grove, so it is held as a strong one."
            for greater, lesser in self._constraints.weak
            if self._in_one_grove((greater, lesser))
        )
        return Certificate(findings, domain, self._model.slack, self._model.notes + notes)

    def _goals(self) -> list[_Goal]:
        """The features, then the declared pairs, then the implied ones."""
        declared = [*((name,) for name in self._signs), *self._constraints.weak]
        rank = {names: at for at, names in enumerate([*declared, *self._constraints.strong])}
        goals = (goal for group in self._constraints.groups for goal in self._goals_of(group))
        return sorted(dict.fromkeys(goals), key=lambda goal: rank.get(goal.shown.names, len(rank)))

    def _goals_of(self, group: Group) -> Iterator[_Goal]:
        """A slope on the diagonal decides a weak pair only in separate terms (Equation 11)."""
        groves = [id(term) for name in group.features for term in self._own_networks(name)]
        additive = len(set(groves)) == len(groves)
        domains = {name: self._domain(name, additive) for name in group.features}
        strong = Order(group.features, group.strong)
        # A pair that is not listed follows from a path of listed ones, whose tolerances add up.
        rooms = sorted(domain.room for domain in domains.values())
        path = (len(rooms) - 1) * rooms[-2] if len(rooms) > 2 else 0
        held = group.strengthened() if self._in_one_grove(group.features) else group
        for shown in held.requirements(domains, additive=additive):
            asked: Requirement | None = shown
            if shown.over is not None:
                if self._in_one_grove(shown.names):
                    shown = shown._replace(kind="strong")
                if strong.dominates(*shown.names):
                    asked = shown
                elif len({self._signs[name] for name in shown.names}) == 1:
                    asked = shown._replace(kind="weak")
                else:
                    asked = None
            length = max(longest_step(shown, self._bounds), path if shown.over else 0)
            yield _Goal(shown, asked, self._model.slack / length if length > 0 else 0)

    def _domain(self, name: str, additive: bool) -> Domain:
        """A missing value or a code is scored as its fill, which may lie outside the bounds."""
        low, high = self._bounds[name]
        strays = not additive and any(not low <= fill <= high for fill in self._fills(name))
        return Domain(low, high, self._signs[name], interrupted=strays)

    def _decide(self, goal: _Goal) -> tuple[Finding, Step | None]:
        """The finding, short of a refutation, and a step that would refute it."""
        shown, finding = goal.shown, Finding(*goal.shown, "unknown")
        terms = list({id(t): t for name in shown.names for t in self._networks[name]}.values())
        slope = None
        if self._beyond_reach.isdisjoint(shown.names):
            # An added grove must hold by its signs alone. Then it can only raise the others' slope.
            off_diagonal = shown._replace(kind="strong") if shown.over else shown
            if self._slope([t for t in terms if t.added], off_diagonal).holds_everywhere():
                slope = self._slope([t for t in terms if not t.added], shown)
        if slope and slope.holds_everywhere():
            return replace(finding, status="proved"), None
        if longest_step(shown, self._bounds) <= 0:  # the domain holds no two points to compare
            return replace(finding, status="proved", boxes=1), None
        if not slope or not all(isinstance(read, Numeric) for read in slope.units.inputs):
            return finding, None
        if time.monotonic() > self._deadline or self.boxes_left <= 0:
            return finding, None

        low, high, covered = self._box(slope.units, shown)
        outcome = search(slope, low, high, goal.tolerance, BUDGET)
        finding = replace(finding, boxes=outcome.boxes)
        self.boxes_left -= outcome.boxes
        if outcome.proved and covered:
            return replace(finding, status="proved"), None
        if len(outcome.witnesses) == 0:
            return finding, None
        witnesses = dict(zip(slope.units.axes, outcome.witnesses.T, strict=True))
        step = goal.asked and self._refuter.step_across(goal.asked, witnesses, terms)
        return replace(finding, witnesses=witnesses), step or None

    def _slope(self, terms: Sequence[NetworkTerm], requirement: Requirement) -> Slope:
        """All the requirements on a grove share its units, which keeps a long chain cheap."""
        diagonal = requirement.names if requirement.kind == "weak" else ()
        if (key := (tuple(map(id, terms)), diagonal)) not in self._units:
            self._units[key] = Units(terms, diagonal)
        return Slope(self._units[key], requirement, self._signs)

    def _box(self, units: Units, requirement: Requirement) -> tuple[np.ndarray, np.ndarray, bool]:
        """The corners of the box to search, and whether it covers all that the axes may hold."""
        box, covered = ranges(requirement, self._bounds), True
        for read in units.inputs:
            if (name := read.feature) in box:
                continue
            if name in self._signs:
                ends = [*self._bounds[name], *self._fills(name)]
            elif isinstance(read, Curve):  # which is flat beyond its knots
                ends = list(read.knots)
            else:
                ends, covered = [self._features[name].low, self._features[name].high], False
            box[name] = min(ends), max(ends)
        low, high = np.array([box[axis] for axis in units.axes]).T
        return low, high, covered

    def _fills(self, name: str) -> list[float]:
        reads = (term.inputs[term.positions[name]] for term in self._networks[name])
        return [read.fill for read in reads if isinstance(read, Numeric)]

    def _own_networks(self, name: str) -> list[NetworkTerm]:
        return [term for term in self._networks[name] if not term.added]

    def _in_one_grove(self, names: Sequence[str]) -> bool:
        terms = self._own_networks(names[0])
        return any(all(name in term.positions for name in names) for term in terms)


def _without_slope(term: Term) -> set[str]:
    """The features that a term reads in some other way than through one layer of units."""
    if not isinstance(term, NetworkTerm) or len(term.hidden) > 1:
        return set(term.features)
    return {read.feature for read in term.inputs if isinstance(read, Level)}
