"""A copy of the model in training, which may hold some rows out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from mgnam.folds import Splitter
from mgnam.model.losses import Loss
from mgnam.training.adaptive import kernels
from mgnam.training.adaptive.effects import LONGEST_STEP, Smoother
from mgnam.training.adaptive.scales import Scale
from mgnam.training.rows import Rows
from mgnam.training.threads import in_parallel

BAGS = 4
LEAST_ROWS = 100  # fewer can show no interaction
MANY_ROWS = 400_000  # with more, a bag trains on one fold, and the bags' mean still sees them all
OUTLYING = 3.0  # standard deviations, beyond which a residual is no further evidence
LEAST_NOISE = 1e-8
CHUNK_ROWS = 32_768  # whose intermediate arrays stay in the cache


@dataclass(frozen=True)
class Problem:
    """Rows with a standardized target, and their scales."""

    rows: Rows
    scales: Sequence[Scale]

    @property
    def loss(self) -> Loss:
        return self.rows.loss

    @cached_property
    def weights(self) -> np.ndarray:
        return self.rows.shares * self.rows.count

    @cached_property
    def design_effect(self) -> float:
        """How much unequal weights add to the variance of a sum, unless they count repeats."""
        return 1.0 if self.rows.repeats is not None else float(self.weights @ self.rows.shares)


class Stretch(NamedTuple):
    """A bag's rows, and those among them that it holds out, counted from its first."""

    rows: slice
    held_out: tuple[int, int]


class Bag:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.stretch = Stretch(slice(0, len(problem.weights)), (0, 0))
        self.bias = problem.loss.best_constant(problem.rows.y, problem.weights)
        self.effects = [np.zeros(len(scale.mass)) for scale in problem.scales]
        self.smoothers: dict[int, Smoother] = {}  # by scale
        self.stand_at(np.full(len(problem.weights), self.bias))

    def part(self, stretch: Stretch) -> Bag:
        """A copy of a bag that has all the rows, on some of them."""
        bag = copy(self)
        bag.stretch, bag.effects = stretch, list(self.effects)
        bag.smoothers = {s: smoother.copy() for s, smoother in self.smoothers.items()}
        bag.stand_at(self.scores[stretch.rows])
        return bag

    def draft(self) -> Bag:
        """A copy for trying moves."""
        bag = copy(self)
        bag.residual = self.residual.copy()
        return bag

    @property
    def scores(self) -> np.ndarray:
        """Read back from the residuals, which spares each move a second array."""
        return self._at_rest - self.residual / self.weight

    def stand_at(self, scores: np.ndarray) -> None:
        """Take the loss's quadratic form at these scores."""
        loss, own = self.problem.loss, self.stretch.rows
        y, weights = self.problem.rows.y[own], self.problem.weights[own]
        self.residual, self.weight, self._at_rest = (np.empty(len(y)) for _ in range(3))

        def chunk(start: int) -> None:
            at = slice(start, start + CHUNK_ROWS)
            self.residual[at] = -weights[at] * loss.gradient(y[at], scores[at])
            self.weight[at] = weights[at] * np.maximum(loss.curvature(y[at], scores[at]), 1e-6)
            self._at_rest[at] = scores[at] + self.residual[at] / self.weight[at]

        in_parallel(chunk, range(0, len(y), CHUNK_ROWS))

    def refresh(self) -> None:
        if self.problem.loss.link != "identity":
            self.stand_at(self.scores)

    def noise(self) -> float:
        """The variance of a sum of residuals, for each unit of its weight."""
        if self.problem.loss.classifies:
            return self.problem.design_effect
        repeats = self.problem.rows.repeats
        each = self.residual if repeats is None else self.residual / repeats[self.stretch.rows]
        return max(each @ self.residual / self.weight.sum(), LEAST_NOISE)

    def evidence(self, noise: float) -> np.ndarray:
        """The residuals, with outliers pulled in where the loss takes the noise to be normal."""
        if self.problem.loss.link != "identity":
            return self.residual
        limit = OUTLYING * np.sqrt(noise) * self.weight
        return self.residual.clip(-limit, limit)

    def totals(
        self, cells: np.ndarray, size: int, residual: np.ndarray | None = None
    ) -> np.ndarray:
        """By cell: the training rows' residual and weight. `cells` are those of every row."""
        totals, (own, held_out) = np.zeros((size, 2)), self.stretch
        residual = self.residual if residual is None else residual
        kernels.add_up(cells[own], residual, self.weight, *held_out, totals)
        return totals

    def move(self, cells: np.ndarray, change: np.ndarray) -> float:
        """Change the scores by cell. Returns what the held-out rows gain."""
        own, held_out = self.stretch
        return kernels.move(cells[own], change, self.residual, self.weight, *held_out)

    def refit(self, chosen: Iterable[int]) -> float:
        """Fit these main effects again, in turn. Returns the weighted square of the changes."""
        moved = 0.0
        for s in chosen:
            cells, effect = self.problem.scales[s].cells, self.effects[s]
            residual, weight = self.totals(cells, len(effect)).T.copy()
            change = self.smoothers[s](residual + weight * effect, weight) - effect
            if self.problem.loss.link != "identity":
                change /= max(1, np.abs(change).max() / LONGEST_STEP)
            self.effects[s] = effect + change
            shift = float((residual - weight * change).sum() / weight.sum())
            self.bias += shift
            change += shift
            self.move(cells, change)
            moved += weight @ change**2
        return moved


@dataclass(frozen=True)
class Folds:
    """An order for the rows in which each bag has one stretch of them."""

    order: np.ndarray
    stretches: list[Stretch]
    judges: int  # the first bags, whose held-out rows decide: with times, only the latest rows do

    @classmethod
    def of(cls, rows: Rows, random: np.random.Generator) -> Folds:
        """There are no stretches if the rows are too few to share out."""
        count = len(rows.y)
        held = [] if count < LEAST_ROWS else _held_out(rows, random)
        if len(held) < 2:
            return cls(np.arange(count), [], 0)
        fold = np.full(count, len(held), np.int8)
        for number, positions in enumerate(held):
            fold[positions] = number
        ends, stretches = list(accumulate(map(len, held), initial=0)), []
        for number, (start, stop) in enumerate(pairwise(ends)):
            first, last = 0, count
            if count > MANY_ROWS and len(held) == BAGS:  # two bags share two folds
                first, last = ends[number - number % 2], ends[number - number % 2 + 2]
            stretches.append(Stretch(slice(first, last), (start - first, stop - first)))
        judges = len(held) if rows.times is None else 1
        return cls(np.argsort(fold, kind="stable"), stretches, judges)


def _held_out(rows: Rows, random: np.random.Generator) -> list[np.ndarray]:
    groups, times = rows.groups, rows.times
    if groups is None and times is None:
        order = random.permutation(len(rows.y))
        order = order[np.argsort(rows.y[order], kind="stable")]
        return [order[first::BAGS] for first in range(BAGS)]
    if groups is not None and times is not None:  # a group stands at its last time
        last = np.zeros(groups.max() + 1, times.dtype)
        np.maximum.at(last, groups, times)
        groups, times = None, last[groups]
    seed = int(random.integers(2**31))
    splitter = Splitter(rows.y, rows.loss.classifies, groups=groups, times=times)
    folds = (splitter.validation(1 / BAGS, seed, index) for index in range(BAGS))
    return [fold[1] for fold in folds if fold]
