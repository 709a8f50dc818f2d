"""The search for interactions, at a cost linear in the columns.

Small trees are grown on each bag's residuals. The scales on the way to a cut form a candidate,
which is credited with the cut's gain beyond chance. Chance is set high, unless the trees as a
whole predict the held-out rows: then the table has many interactions, and faint ones count too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mgnam.model.losses import moments
from mgnam.training.adaptive.bags import Bag
from mgnam.training.adaptive.trees import Grower, Rules

Key = tuple[int, ...]  # an interaction's scales, in order

MOST_ROWS = 20_000
CELLS = 48
TREES = 8  # for each bag
RATE = 0.2
EVEN_SHARE = 0.25  # of the first cuts go to any scale; the rest follow the main effects
CLEAR_GAIN, FAINT_GAIN = 15.0, 2.0  # as chi-squares


@dataclass(frozen=True)
class Findings:
    cuts: list[tuple[Key, float]]
    agreement: np.ndarray  # of the trees' sum with the residual, in each held-out row


class Scout:
    """Searches in a sample of one bag's rows."""

    def __init__(self, bag: Bag, random: np.random.Generator) -> None:
        self._random = random
        scales, count = bag.problem.scales, len(bag.weight)
        sample = np.sort(random.choice(count, min(count, MOST_ROWS), replace=False))
        own, (start, stop) = bag.stretch
        held_out = (start <= sample) & (sample < stop)
        self._sample = np.concatenate([sample[~held_out], sample[held_out]])
        self._training = np.count_nonzero(~held_out)
        self._cuttings = [scale.cut(CELLS) for scale in scales]
        self._directions = [scale.direction for scale in scales]
        self._points = np.empty((len(sample), len(scales)), np.uint8)
        for s, (scale, cutting) in enumerate(zip(scales, self._cuttings, strict=True)):
            self._points[:, s] = cutting.cell_of[scale.cells[own][self._sample]]
        effects = zip(bag.effects, scales, strict=True)
        size = np.array([moments(e, s.mass / s.mass.sum())[1] + 1e-12 for e, s in effects])
        self._chances = (1 - EVEN_SHARE) * size / size.sum() + EVEN_SHARE / len(scales)

    def search(self, bag: Bag, order: int, rules: Rules, noise: float) -> Findings:
        """`order` is the most scales in a candidate."""
        residual = bag.evidence(noise)[self._sample]
        totals = np.column_stack([residual, bag.weight[self._sample]])
        totals[self._training :] = 0
        grower = Grower(self._points, self._cuttings, self._directions, order)
        rules = rules._replace(least_weight=2 * rules.least_weight)
        cuts, predicted = [], np.zeros(len(residual))
        # Evenly spaced lots give every likely scale its turn at the root.
        lots = (np.arange(TREES) + self._random.random()) / TREES
        roots = np.searchsorted(self._chances.cumsum()[:-1], self._random.permutation(lots))
        for root in roots.tolist():
            values = RATE * grower.grow(totals, rules, root, self._random.uniform(0.1, 0.9))
            totals[:, 0] -= totals[:, 1] * values
            predicted += values
            cuts += [(tuple(sorted(on)), gain / noise) for on, gain in grower.paths()]
        return Findings(cuts, (predicted * residual)[self._training :])


def promise(findings: Sequence[Findings]) -> float:
    """The z-score with which the trees predict their held-out rows."""
    agreement = np.concatenate([found.agreement for found in findings])
    return float(agreement.sum() / np.sqrt(agreement @ agreement + 1e-300))


def nominees(findings: Sequence[Findings], faint: bool) -> list[Key]:
    """The best first."""
    chance = FAINT_GAIN if faint else CLEAR_GAIN
    credit: defaultdict[Key, float] = defaultdict(float)
    for key, gain in (cut for found in findings for cut in found.cuts):
        if len(key) > 1 and gain > chance:
            credit[key] += gain - chance
    return sorted(credit, key=lambda key: -credit[key])
