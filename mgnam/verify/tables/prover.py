"""Proving an adaptive model on all real inputs, from its stored values.

Each term runs along quantities that are linear in the features. A step that a constraint describes
moves each quantity up, down or not at all, wherever it starts. So the constraint holds if the model
never falls along any quantity that moves. Such slopes keep the order's transitivity, which spares
the implied pairs a check of their own.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from mgnam.constraints import Constraints, Requirement, declared
from mgnam.model.axes import Category, Quantity, Total
from mgnam.model.fitted import FittedModel
from mgnam.verify.certificate import Certificate, Finding
from mgnam.verify.tables.restrictions import restriction_findings
from mgnam.verify.tables.slopes import Profile, falls, profiles_of

ROUNDING = 1e-13  # of the terms' magnitude: what adding them up may cost a score
FLOAT32_ERROR, FLOAT32_SHARE = 2.0**-24, 1e-5
STEPS_ON_SUMS = (
    "The model has steps along a sum of fractions, which rounding can carry a row across. "
    "Fit it again."
)


class TableProver:
    def __init__(self, model: FittedModel, constraints: Constraints) -> None:
        self._model, self._constraints, self._signs = model, constraints, constraints.signs
        self._features = {feature.name: feature for feature in model.features}
        self._profiles: dict[Quantity, list[Profile]] = defaultdict(list)
        self._unreadable: set[str] = set()  # features in a term whose slope has no bound
        for term in model.terms:
            if not term.quantities:
                self._unreadable.update(term.features)
            for profile in profiles_of(term):
                self._profiles[profile.quantity].append(profile)
        self._quantities = list(self._profiles)
        self._rates: dict[str, dict[int, int]] = defaultdict(dict)  # by a quantity's position
        for at, quantity in enumerate(self._quantities):
            for name, rate in quantity.rates.items():
                self._rates[name][at] = rate
            if not self._is_readable(quantity):
                self._unreadable.update(quantity.rates)
        self._inexact = {at for at, own in enumerate(self._quantities) if self._may_jump(own)}
        self._fall = cache(self._worst_fall)
        sizes = (np.abs(getattr(term, "values", ())).max(initial=0) for term in model.terms)
        rounding = ROUNDING * float(np.nan_to_num(sum(sizes), posinf=0))
        self._slack = max(model.slack, float(f"{rounding:.0e}"))

    def certify(self, deadline: float = math.inf) -> Certificate:
        """Where the slopes leave a constraint open, a search looks for two rows that refute it."""
        constraints = self._constraints
        requirements = declared(self._signs, constraints.weak, constraints.strong)
        findings = [self._decide(requirement, deadline) for requirement in requirements]
        notes = ["Weak pairs are held as strong ones."] if constraints.weak else []
        if self._inexact and any(found.over and found.status == "unknown" for found in findings):
            notes.append(STEPS_ON_SUMS)
        is_proved = all(finding.status == "proved" for finding in findings)
        domain = {n: (-np.inf, np.inf) if is_proved else constraints.bounds[n] for n in self._signs}
        findings += restriction_findings(self._model, self._slack)
        return Certificate(tuple(findings), domain, self._slack, (*self._model.notes, *notes))

    def _decide(self, requirement: Requirement, deadline: float) -> Finding:
        bound = self._gap_bound(requirement)
        if bound <= self._slack:
            return Finding(*requirement, "proved")
        finding = Finding(*requirement, "unknown", gap_bound=bound if bound < math.inf else None)
        if self._unreadable.intersection(requirement.names):
            return finding
        from mgnam.verify.tables.counterexamples import worst_case  # compiles the search

        example = worst_case(self._model, self._constraints, requirement, self._slack, deadline)
        if example is None:
            return finding
        if example.gap >= bound * (1 - 1e-9):
            finding = replace(finding, gap_bound=example.gap)
        return replace(finding, status="refuted", counterexample=example)

    def _gap_bound(self, requirement: Requirement) -> float:
        if self._unreadable.intersection(requirement.names):
            return math.inf
        moves: dict[int, int] = defaultdict(int)
        for name, way in zip(requirement.names, (1, -1), strict=False):
            for at, rate in self._rates[name].items():
                moves[at] += way * self._signs[name] * rate
        if any(move == 0 and at in self._inexact for at, move in moves.items()):
            return math.inf
        return math.fsum(
            self._fall(at, 1 if move > 0 else -1) for at, move in moves.items() if move
        )

    def _worst_fall(self, at: int, direction: int) -> float:
        return float(falls(self._profiles[self._quantities[at]], direction).sum())

    def _is_readable(self, quantity: Quantity) -> bool:
        """A value that a term takes for a code, and the model for an amount, would break a line."""
        if isinstance(quantity, Category):
            return False
        numbers = (
            [a.number for a in quantity.addends] if isinstance(quantity, Total) else [quantity]
        )
        codes_agree = all({*n.codes} <= {*self._features[n.feature].special} for n in numbers)
        return codes_agree and all(profile.is_readable for profile in self._profiles[quantity])

    def _may_jump(self, quantity: Quantity) -> bool:
        """Whether two sums that are equal on paper can lie on either side of one of its steps.

        Only models stored by release 0.1 have such steps. They lie away from round numbers, which
        suffices unless float32 errs by a fair share of their range.
        """
        steps = [p.knots for p in self._profiles[quantity] if p.jumps and len(p.knots)]
        if not steps or not isinstance(quantity, Total) or len(quantity.addends) < 2:
            return False
        features = [self._features[name] for name in quantity.rates]
        if all(feature.whole for feature in features):
            return False
        if any(float(f"{edge:.9g}") == edge for edge in np.concatenate(steps).tolist()):
            return True
        error = FLOAT32_ERROR * sum(abs(f.typical) for f in features if not f.restores_decimals)
        knots = np.concatenate([profile.knots for profile in self._profiles[quantity]])
        return bool(error > FLOAT32_SHARE * np.ptp(knots))
