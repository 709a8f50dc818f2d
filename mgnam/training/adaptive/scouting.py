"""The search for interactions, at a cost linear in the columns.

Small trees are grown on each bag's residuals. The scales on the way to a cut form a candidate,
which is credited with the cut's gain beyond chance. Chance is set high, unless the trees as a
whole predict the held-out rows: then the table has many interactions, and faint ones count too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mgnam.training.adaptive.bags import Bag, Problem
from mgnam.training.adaptive.trees import Grower, Rules

Key = tuple[int, ...]  # an interaction's scales, in order

MOST_ROWS = 30_000
CELLS = 24
TREES = 10  # for each bag
RATE = 0.2
EVEN_SHARE = 0.25  # of the first cuts go to any scale; the rest follow the main effects
CLEAR_GAIN, FAINT_GAIN = 15.0, 2.0  # as chi-squares
PREDICTIVE_Z = 1.0


@dataclass(frozen=True)
class Findings:
    cuts: list[tuple[Key, float]]
    agreement: np.ndarray  # of the trees' sum with the residual, in each held-out row


class Scout:
    def __init__(
        self, problem: Problem, effects: Sequence[np.ndarray], random: np.random.Generator
    ) -> None:
        scales, count = problem.scales, len(problem.weights)
        self._sample = np.sort(random.choice(count, min(count, MOST_ROWS), replace=False))
        self._cuttings = [scale.cut(CELLS) for scale in scales]
        self._directions = [scale.direction for scale in scales]
        self._points = np.empty((len(self._sample), len(scales)), np.uint8)
        for s, (scale, cutting) in enumerate(zip(scales, self._cuttings, strict=True)):
            self._points[:, s] = cutting.cell_of[scale.cells[self._sample]]
        spreads = [np.cov(e, aweights=s.mass, ddof=0) for e, s in zip(effects, scales, strict=True)]
        size = np.sqrt(spreads) + 1e-12
        self._chances = (1 - EVEN_SHARE) * size / size.sum() + EVEN_SHARE / len(scales)

    def search(
        self, bag: Bag, order: int, rules: Rules, noise: float, random: np.random.Generator
    ) -> Findings:
        start, stop = bag.held_out
        held_out = (start <= self._sample) & (self._sample < stop)
        residual = bag.evidence(noise)[self._sample]
        totals = np.column_stack([residual, bag.weight[self._sample]]) * ~held_out[:, None]
        grower = Grower(self._points, self._cuttings, self._directions, order)
        rules = rules._replace(least_weight=2 * rules.least_weight)
        cuts, predicted = [], np.zeros(len(residual))
        for root in random.choice(len(self._chances), TREES, p=self._chances).tolist():
            values = RATE * grower.grow(totals, rules, root, random.uniform(0.1, 0.9))
            totals[:, 0] -= totals[:, 1] * values
            predicted += values
            cuts += [
                (tuple(sorted(on)), gain / noise) for on, gain in grower.paths() if len(on) > 1
            ]
        return Findings(cuts, (predicted * residual)[held_out])


def nominees(findings: Sequence[Findings], judges: int) -> list[Key]:
    """The best first."""
    agreement = np.concatenate([found.agreement for found in findings[:judges]])
    predictive = agreement.sum() > PREDICTIVE_Z * np.sqrt(agreement @ agreement)
    chance = FAINT_GAIN if predictive else CLEAR_GAIN
    credit: Counter[Key] = Counter()
    for key, gain in (cut for found in findings for cut in found.cuts):
        if gain > chance:
            credit[key] += gain - chance  # type: ignore[assignment]
    return [key for key, _ in credit.most_common()]
