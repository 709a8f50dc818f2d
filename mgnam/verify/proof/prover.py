"""Proving or refuting constraints from a model's weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mgnam.constraints import Bounds, Constraints
from mgnam.model.inputs import Curve, Numeric
from mgnam.model.schema import Columns, Feature
from mgnam.verify.counterexample import Counterexample
from mgnam.verify.proof.certificate import Certificate, Finding, Status
from mgnam.verify.proof.search import search
from mgnam.verify.proof.slopes import Requirement, Slope, Summand

BUDGET = 200_000  # boxes for each feature or pair
STEP_SHARES = 0.5 ** np.arange(24)  # of a range: the steps tried in a counterexample
EVIDENT_GAP = 1e-5  # a gap this large in whole numbers persuades more than a larger one without


@dataclass(frozen=True)
class Prover:
    summands: Sequence[Summand]  # every term that reads a constrained feature
    features: Sequence[Feature]
    score: Callable[[Columns], np.ndarray]  # of the whole model, to confirm a counterexample
    constraints: Constraints
    slack: float
    budget: int = BUDGET

    def certify(self, constructed: bool) -> Certificate:
        """A model that was `constructed` has its proof checked for all real inputs."""
        findings = tuple(map(self._decide, self._requirements()))
        domain = {name: self.constraints.bounds[name] for name in self.constraints.signs}
        if constructed and all(f.status == "proved" and not f.boxes for f in findings):
            domain = dict.fromkeys(domain, (-np.inf, np.inf))
        notes = tuple(
            f"The weak pair {feature} over {over} lies in a grove, so it is held as a strong one."
            for feature, over in self.constraints.weak
            if self._in_one_grove(feature, over)
        )
        return Certificate(findings, domain, self.slack, notes)

    def _requirements(self) -> list[Requirement]:
        """A slope on the diagonal decides a weak pair only in separate terms (Equation 11)."""
        constraints = self.constraints
        return [
            *(Requirement("individual", name) for name in constraints.signs),
            *(
                Requirement("strong" if self._in_one_grove(*pair) else "weak", *pair)
                for pair in constraints.weak
            ),
            *(Requirement("strong", *pair) for pair in constraints.strong),
        ]

    def _in_one_grove(self, feature: str, over: str) -> bool:
        own = (summand.term for summand in self.summands if not summand.term.added)
        return any(feature in term.features and over in term.features for term in own)

    def _decide(self, requirement: Requirement) -> Finding:
        signs = self.constraints.signs
        unknown = Finding(requirement.kind, requirement.feature, requirement.over, "unknown")
        # An added grove must hold by its signs alone. Then it can only raise the others' slope.
        off_diagonal = replace(requirement, kind="strong") if requirement.over else requirement
        added = [summand for summand in self.summands if summand.term.added]
        if not Slope(added, off_diagonal, signs).holds_everywhere():
            return unknown
        slope = Slope([s for s in self.summands if not s.term.added], requirement, signs)
        if slope.holds_everywhere():
            return replace(unknown, status="proved")
        if not all(isinstance(read, Numeric) for read in slope.inputs):
            return unknown

        box = self._box(slope, requirement)
        longest_step = min(box[name][1] - box[name][0] for name in requirement.names)
        if longest_step <= 0:  # the domain holds no two points to compare
            return replace(unknown, status="proved", boxes=1)
        low, high = np.array([box[axis] for axis in slope.axes]).T
        outcome = search(slope, low, high, self.slack / longest_step, self.budget)
        if len(outcome.witnesses) == 0:
            status: Status = "proved" if outcome.proved else "unknown"
            return replace(unknown, status=status, boxes=outcome.boxes)
        witnesses = dict(zip(slope.axes, outcome.witnesses.T, strict=True))
        found = self._counterexample(requirement, witnesses, box, longest_step)
        unproved = replace(unknown, boxes=outcome.boxes, witnesses=witnesses)
        return replace(unproved, status="refuted", counterexample=found) if found else unproved

    def _box(self, slope: Slope, requirement: Requirement) -> Bounds:
        """A free feature's input is flat beyond its knots, so they cover all of its values."""
        box = {x.feature: (x.knots[0], x.knots[-1]) for x in slope.inputs if isinstance(x, Curve)}
        box |= {name: self.constraints.bounds[name] for name in self.constraints.signs}
        if requirement.kind == "weak":
            lows, highs = zip(*(box[name] for name in requirement.names), strict=True)
            box |= dict.fromkeys(requirement.names, (max(lows), min(highs)))
        return box

    def _counterexample(
        self, requirement: Requirement, witnesses: Columns, box: Bounds, longest_step: float
    ) -> Counterexample | None:
        """The worst of some steps across the witnesses, in whole numbers if that shows it."""
        count = len(witnesses[requirement.feature])
        steps = np.repeat(longest_step * STEP_SHARES, count)
        centres = {name: np.tile(x, len(STEP_SHARES)) for name, x in witnesses.items()}
        if requirement.kind == "weak":
            centres |= dict.fromkeys(requirement.names, centres[requirement.feature])
        whole = {feature.name for feature in self.features if feature.whole}
        if whole >= set(requirement.names) and longest_step >= 1:
            unit_steps = np.floor(steps).clip(min=1)
            found = self._worst_step(requirement, centres, unit_steps, box, whole)
            if found.gap > EVIDENT_GAP:
                return found
        # Ordered levels have no values between them.
        ranked = {feature.name for feature in self.features if feature.ranked}
        if ranked & set(requirement.names):
            return None
        found = self._worst_step(requirement, centres, steps, box, ranked)
        return found if found.gap > self.slack else None

    def _worst_step(
        self,
        requirement: Requirement,
        centres: Columns,
        steps: np.ndarray,
        box: Bounds,
        rounded: set[str],
    ) -> Counterexample:
        lower, higher = {}, {}
        for feature in self.features:
            name = feature.name
            step = steps if name in requirement.names else 0 * steps
            start = centres.get(name, feature.typical) - step / 2
            low, high = box.get(name, (-np.inf, np.inf))
            start = (
                (np.rint(start) if name in rounded else start).clip(max=high - step).clip(min=low)
            )
            lower[name], higher[name] = start, np.minimum(start + step, high)
            if (self.constraints.signs.get(name, 1) < 0) != (name == requirement.over):
                lower[name], higher[name] = higher[name], lower[name]
        lower_scores, higher_scores = self.score(lower), self.score(higher)
        worst = int((lower_scores - higher_scores).argmax())
        return Counterexample(
            kind=requirement.kind,
            feature=requirement.feature,
            over=requirement.over,
            probe="grid",
            gap=float(lower_scores[worst] - higher_scores[worst]),
            lower={f.name: f.shown(lower[f.name][worst]) for f in self.features},
            higher={f.name: f.shown(higher[f.name][worst]) for f in self.features},
            lower_score=float(lower_scores[worst]),
            higher_score=float(higher_scores[worst]),
        )
