"""All terms fitted together, by Newton's method, while their priors are learned."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from itertools import accumulate, pairwise

import numpy as np

from mgnam.training.adaptive.bases import Family
from mgnam.training.adaptive.beliefs import Beliefs
from mgnam.training.adaptive.blocks import Block, Key
from mgnam.training.adaptive.design import Design
from mgnam.training.adaptive.evidence import Evidence
from mgnam.training.adaptive.gaussian import NormalEquations
from mgnam.training.adaptive.levels import RareLevels
from mgnam.training.adaptive.projection import Placed, Projection
from mgnam.training.rows import Rows

# A direction gets no coefficient if its prior's variance is less than this share of its noise. With
# more rows, a coefficient costs more and its loss matters less.
FEW_AND_MANY_ROWS, LEAST_SIGNAL = (15_000, 50_000), (0.03, 0.15)
LEAST_LOAD = 1.0  # but it keeps one that carries this much chi-square of the present fit
FIRST_WAVES = 3
LONGEST_STEP = 2.0  # in a row's score, where the loss is not quadratic
DAMPING = 0.3
ROUGH_ROUNDS, EXACT_ROUNDS = 3, 40  # of cutting planes


class Posterior:
    """A Gaussian around the present fit. Its blocks may be replaced between steps."""

    def __init__(
        self, rows: Rows, cells: np.ndarray, evidence: Evidence, rare: dict[int, RareLevels]
    ) -> None:
        self.rows, self.cells, self.evidence, self.rare = rows, cells, evidence, rare
        self.blocks: dict[Key, Block] = {}
        self.steps = 0
        self.error = np.inf  # about the chi-square that one more step would gain
        self.explained = 0.0  # the log-likelihood gained over a constant
        self._beliefs = Beliefs(evidence.events)
        constant = rows.loss.best_constant(rows.y, rows.shares, rows.offset)
        self._null_loss = self._stand_at(np.full(len(rows.y), constant), degrees=1)

    @property
    def placed(self) -> list[Placed]:
        """The blocks, and the columns of their chosen directions. The intercept's comes first."""
        ends = accumulate((len(block.chosen) for block in self.blocks.values()), initial=1)
        return [
            (block, slice(*span))
            for block, span in zip(self.blocks.values(), pairwise(ends), strict=True)
        ]

    @property
    def bounded_explained(self) -> float:
        """`explained`, but not growing without end as a regression's noise vanishes."""
        return min(self.explained, self.evidence.events / 2)

    def kept(self, block: Block) -> np.ndarray:
        """The share of each direction's estimate that its prior leaves."""
        signal = self._signal(block)
        return signal / (1 + signal)

    def free_residual(self) -> np.ndarray:
        """The residual if no constraint bound. What one holds back, no new term may take."""
        change = self.gaussian.free_coefficients - self.gaussian.coefficients
        if not change.any():
            return self.residual
        scores = np.full(len(self.scores), change[0])
        for block, columns in self.placed:
            moved = copy(block)
            moved.coefficients = change[columns]
            moved.add_to(scores)
        return self.residual - self.weight * scores

    def choose(self, most: int) -> None:
        """Judge every direction afresh, and choose about so many at most for the next step."""
        blocks = list(self.blocks.values())
        # Directions judged one by one say little of a term that the fit holds in other directions.
        damping = [
            float(self._beliefs.knows(block) and (block.is_table or not block.is_surveyed))
            for block in blocks
        ]
        for block in blocks:
            block.survey(self.residual, self.weight)
        self._learn([(block, np.arange(len(block.score))) for block in blocks], damping)
        faintest = float(np.interp(len(self.scores), FEW_AND_MANY_ROWS, LEAST_SIGNAL))
        # Each of several like directions seems idle beside the others, but not all may go at once.
        signals = [np.maximum(self._signal(b), faintest * b.loads / LEAST_LOAD) for b in blocks]
        for signal in signals:
            signal[0] = np.inf  # a line may be hidden behind its neighbours' lines
        ranked = np.sort(np.concatenate(signals))[::-1]
        least = max(faintest, ranked[most] if most < len(ranked) else 0)
        for block, signal in zip(blocks, signals, strict=True):
            if not self.steps:  # the other terms have yet to take their share of the waves
                signal[np.flatnonzero(block.family_of == Family.WAVES)[FIRST_WAVES:]] = 0
            block.chosen = np.flatnonzero(signal >= least)

    def step(self, sift: Callable[[], np.ndarray], is_exact: bool) -> None:
        """One Newton step. `sift` sees its result, and says which columns stay."""
        parts = [(block, block.chosen) for block in self.blocks.values()]
        design, rounds = Design(self.cells, parts), EXACT_ROUNDS if is_exact else ROUGH_ROUNDS
        scores = np.zeros(len(self.scores))
        for levels in self.rare.values():
            scores += levels()
        target = self.residual + self.weight * self.scores
        equations = design.normal_equations(self.weight, target - self.weight * scores)
        self.projection = Projection(self.placed)
        self._solve(equations, ROUGH_ROUNDS)
        self._learn(parts, [DAMPING] * len(parts))
        self._solve(equations, ROUGH_ROUNDS)
        stays = sift()
        if not stays.all():
            self._keep(stays)
            equations = equations.only(stays)
            self.projection = Projection(self.placed)
        if not stays.all() or (is_exact and not self.projection.is_met):
            self._solve(equations, rounds)

        scores += self.gaussian.coefficients[0]
        for block in self.blocks.values():
            block.add_to(scores)
        for scale, levels in self.rare.items():
            scores -= levels()
            noise = self.dispersion * self.blocks[scale,].inflation
            levels.refit(target - self.weight * scores, self.weight, noise)
            scores += levels()
        self._move_to(scores)

    def _signal(self, block: Block) -> np.ndarray:
        return block.variances * block.information / (self.dispersion * block.inflation)

    def _learn(self, parts: list[tuple[Block, np.ndarray]], damping: list[float]) -> None:
        self._beliefs.update(
            parts,
            damping,
            dispersion=self.dispersion,
            precision=self.weight.sum() / self.dispersion,
            explained=self.bounded_explained,
        )

    def _solve(self, equations: NormalEquations, rounds: int) -> None:
        placed, ridges = self.placed, np.zeros(len(equations.moments))
        for block, columns in placed:
            ridges[columns] = self.dispersion * block.inflation / block.variances[block.chosen]
        self.gaussian = equations.solve(ridges, self.dispersion, self.projection, rounds)
        information, score = self.gaussian.cavities()
        loads = self.gaussian.coefficients**2 * equations.gram.diagonal() / self.dispersion
        for block, columns in placed:
            block.coefficients = self.gaussian.coefficients[columns]
            block.loads[:] = 0
            block.loads[block.chosen] = loads[columns] / block.inflation
            block.information[block.chosen] = information[columns]
            block.score[block.chosen] = score[columns]

    def _keep(self, stays: np.ndarray) -> None:
        for block, columns in self.placed:
            block.chosen = block.chosen[stays[columns]]
            if block.is_table and not len(block.chosen):
                del self.blocks[block.key]

    def _move_to(self, scores: np.ndarray) -> None:
        change = scores - self.scores
        expected, weight = self.residual - self.weight * change, self.weight
        if self.rows.loss.link != "identity":
            scores = self.scores + change.clip(-LONGEST_STEP, LONGEST_STEP)
        degrees = self.gaussian.degrees + sum(levels.degrees for levels in self.rare.values())
        loss = self._stand_at(scores, degrees)
        surprise = np.square(self.residual - expected) / np.maximum(weight, self.weight)
        self.error = float(surprise.sum()) / self.dispersion
        self.explained = max(self._null_loss - loss, 0) / self.dispersion
        self.steps += 1

    def _stand_at(self, scores: np.ndarray, degrees: float) -> float:
        """Take the loss's slope and curvature at these scores, and return its value."""
        loss, y, weights = self.rows.loss, self.rows.y, self.evidence.weights
        self.scores, whole = scores, self.rows.with_offset(scores)
        values, gradient = loss.value_and_gradient(y, whole)
        self.residual = -weights * gradient
        self.weight = weights * np.maximum(loss.curvature(y, whole), 1e-9)
        self.dispersion = self.evidence.dispersion(whole, self.residual, degrees)
        return float(weights @ values)
