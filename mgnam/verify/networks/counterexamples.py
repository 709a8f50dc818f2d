"""From points where a slope is negative to two rows that a model ranks the wrong way round."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mgnam.constraints import Bounds, Constraints, Requirement
from mgnam.model.fitted import FittedModel
from mgnam.model.terms import Term
from mgnam.schema.features import Columns
from mgnam.schema.special import is_special
from mgnam.verify.counterexample import Counterexample

STEP_SHARES = 0.5 ** np.arange(24)  # of a range: the steps tried
EVIDENT_GAP = 1e-5  # a gap this large in whole numbers persuades more than a larger one without


@dataclass(frozen=True)
class Step:
    """Two rows, by the features that matter. The others stay at a typical value."""

    requirement: Requirement
    lower: dict[str, float]
    higher: dict[str, float]
    gap: float


def ranges(requirement: Requirement, bounds: Bounds) -> Bounds:
    """Where the requirement's own features may stand: for a weak pair, on their diagonal."""
    if requirement.kind != "weak":
        return {name: bounds[name] for name in requirement.names}
    lows, highs = zip(*(bounds[name] for name in requirement.names), strict=True)
    return dict.fromkeys(requirement.names, (max(lows), min(highs)))


def longest_step(requirement: Requirement, bounds: Bounds) -> float:
    return min(high - low for low, high in ranges(requirement, bounds).values())


class Refuter:
    def __init__(self, model: FittedModel, constraints: Constraints) -> None:
        self._model, self._signs = model, constraints.signs
        self._features = {feature.name: feature for feature in model.features}
        self._bounds: Bounds = {}
        for name, feature in self._features.items():
            ends = constraints.bounds[name] if name in self._signs else (-np.inf, np.inf)
            if feature.ranked:  # ordered levels have no values between them, or beyond
                ends = (np.ceil(max(ends[0], feature.low)), np.floor(min(ends[1], feature.high)))
            self._bounds[name] = ends

    def step_across(
        self, requirement: Requirement, witnesses: Columns, terms: Sequence[Term]
    ) -> Step | None:
        """The worst of some steps across the witnesses, in whole numbers if that shows it.

        `terms` are all those that read the requirement's features.
        """
        if (longest := longest_step(requirement, self._bounds)) <= 0:
            return None
        own = [self._features[name] for name in requirement.names]
        moved = next(witnesses[name] for name in requirement.names if name in witnesses)
        steps = np.repeat(longest * STEP_SHARES, len(moved))
        if requirement.kind == "weak":
            witnesses = witnesses | dict.fromkeys(requirement.names, moved)
        centres = {name: np.tile(x, len(STEP_SHARES)) for name, x in witnesses.items()}
        if all(feature.whole for feature in own) and longest >= 1:
            found = self._worst(requirement, centres, np.floor(steps).clip(min=1), terms, True)
            if found.gap > EVIDENT_GAP:
                return found
        if any(feature.ranked for feature in own):
            return None
        found = self._worst(requirement, centres, steps, terms, False)
        return found if found.gap > self._model.slack else None

    def confirmed(self, steps: Sequence[Step]) -> list[Counterexample | None]:
        """Each step as two whole rows, if the whole model ranks them wrongly too."""
        if not steps:
            return []
        features, bounds = self._features, self._bounds
        typical = {name: float(np.clip(f.typical, *bounds[name])) for name, f in features.items()}
        sides = [side for step in steps for side in (step.lower, step.higher)]
        columns = {name: np.full(len(sides), value) for name, value in typical.items()}
        for row, side in enumerate(sides):
            for name, value in side.items():
                columns[name][row] = value
        scores = self._model.score(columns).reshape(-1, 2).tolist()
        usual = self._shown(typical)
        found = []
        for step, (low, high) in zip(steps, scores, strict=True):
            lower, higher = (usual | self._shown(side) for side in (step.lower, step.higher))
            example = Counterexample(
                *step.requirement, "grid", low - high, lower, higher, low, high
            )
            found.append(example if example.gap > self._model.slack else None)
        return found

    def _shown(self, row: Mapping[str, float]) -> dict[str, float | str | None]:
        return {name: self._features[name].shown(value) for name, value in row.items()}

    def _worst(
        self,
        requirement: Requirement,
        centres: Columns,
        steps: np.ndarray,
        terms: Sequence[Term],
        whole: bool,
    ) -> Step:
        own = ranges(requirement, self._bounds)
        lower, higher, comparable = {}, {}, np.ones(len(steps), dtype=bool)
        for name in dict.fromkeys([*own, *(name for term in terms for name in term.features)]):
            feature, (low, high) = self._features[name], own.get(name, self._bounds[name])
            step = steps if name in own else 0 * steps
            start = centres.get(name, feature.typical) - step / 2
            if feature.ranked or (whole and feature.whole):
                start = np.rint(start)
            start = start.clip(max=high - step).clip(min=low)
            lower[name], higher[name] = start, np.minimum(start + step, high)
            if name in own:
                comparable &= ~is_special(np.stack([start, higher[name]]), feature.special).any(0)
                # Beside a far larger value, rounding changes a step.
                comparable &= np.isclose(higher[name] - start, steps, rtol=1e-6, atol=0)
                if (self._signs[name] < 0) != (name == requirement.over):
                    lower[name], higher[name] = higher[name], lower[name]
        gaps = np.where(comparable, sum(term(lower) - term(higher) for term in terms), -np.inf)
        worst = int(gaps.argmax())
        rows = ({name: float(x[worst]) for name, x in side.items()} for side in (lower, higher))
        return Step(requirement, next(rows), next(rows), float(gaps[worst]))
