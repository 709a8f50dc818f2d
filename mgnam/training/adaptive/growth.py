"""Boosting the interactions' tables, each for as long as the held-out rows gain by it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mgnam.training.adaptive.bags import Bag, Folds, Problem
from mgnam.training.adaptive.effects import Smoother
from mgnam.training.adaptive.scales import Cutting
from mgnam.training.adaptive.scouting import Key, Scout, nominees
from mgnam.training.adaptive.trees import Grower, Rules

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

MOST_CELLS, CELLS_PER_ROW, LONGEST_AXIS = 4096, 4, 64
DEPTH = 4
RATE = 0.12
RIDGE = 20.0  # on a leaf, while nothing is explained; it falls with the noise
LEAST_LEAF_ROWS = 5
FORCED_SHARE = 0.7  # of the trees begin with a cut at random
PATIENCE = 4
LEAST_GAIN, LEAST_GAIN_PER_ROW = 0.1, 2e-6  # in log-likelihood: less is no progress
SEARCH_EVERY, NEW_PER_SEARCH, IDLE_SEARCHES = 6, 8, 3
ALL_EFFECTS_EVERY = 5
UNSETTLED = 1e-4  # a last cycle that gained more log-likelihood per row had not converged


@dataclass(frozen=True)
class Limits:
    max_order: int
    max_interactions: int
    max_iter: int
    groves: Sequence[Key] = ()  # tried first, and kept


class Interaction:
    """A table in each bag, and what the held-out rows have gained by them."""

    def __init__(self, key: Key, problem: Problem, bags: int) -> None:
        self.key = key
        self.cuttings = _cuttings(key, problem)
        self.cells = np.zeros(len(problem.weights), np.uint32)
        for s, cutting in zip(key, self.cuttings, strict=True):
            self.cells *= cutting.axis.size
            self.cells += cutting.cell_of.astype(np.uint32)[problem.scales[s].cells]
        shape = [cutting.axis.size for cutting in self.cuttings]
        points = np.indices(shape, np.uint8).reshape(len(key), -1).T.copy()
        directions = [problem.scales[s].direction for s in key]
        depth = max(DEPTH, len(key))
        self._growers = [Grower(points, self.cuttings, directions, depth) for _ in range(bags)]
        self.tables = np.zeros((bags, len(points)))
        self.gain = self._best = 0.0
        self._stalled = 0

    @property
    def growing(self) -> bool:
        return self._stalled < PATIENCE

    def boost(self, number: int, bag: Bag, rules: Rules, lots: Sequence[float]) -> float:
        """Add a tree in this bag. Returns what its held-out rows gain."""
        forced = lots[0] / FORCED_SHARE
        root = int(forced * len(self.key)) if forced < 1 else -1
        totals = bag.totals(self.cells, self.tables.shape[1])
        change = RATE * self._growers[number].grow(totals, rules, root, lots[1])
        self.tables[number] += change
        return bag.move(self.cells, change)

    def record(self, gain: float, least: float) -> None:
        self.gain += gain
        self._stalled += 1
        if self.gain > self._best + least:
            self._best, self._stalled = self.gain, 0


class Growth:
    """The bags share their interactions, and otherwise work apart: `each` may run them at once."""

    def __init__(
        self,
        whole: Bag,
        smoothers: Sequence[Smoother],
        folds: Folds,
        limits: Limits,
        random: np.random.Generator,
        each: Mapper,
    ) -> None:
        self._problem, self._smoothers, self._limits = whole.problem, smoothers, limits
        self._each, self._judges, self._null_noise = each, folds.judges, _spread(Bag(whole.problem))
        self.bags = [whole.holding_out(stretch) for stretch in folds.stretches]
        self._randoms = random.spawn(len(self.bags))
        self._scout = Scout(whole.problem, whole.effects, random)
        self._tried: set[Key] = set()
        self._idle = 0
        self.interactions: list[Interaction] = []
        self.cycles, self.converged = 0, True

    def run(self) -> None:
        everything = range(len(self._smoothers))
        for _ in range(2):  # so that each bag forgets its held-out rows
            self._in_bags(lambda n: self._cycle(n, [], everything))
        self._add(self._limits.groves)
        while self.cycles < self._limits.max_iter:
            self._measure()
            if self.cycles % SEARCH_EVERY == 0:
                self._search()
            growing = [found for found in self.interactions if found.growing]
            if not growing:
                self.converged = True
                if self._idle or self.cycles % SEARCH_EVERY == 0:
                    break
                self.cycles += -self.cycles % SEARCH_EVERY
                continue
            self.cycles += 1
            touched = sorted({s for found in growing for s in found.key})
            self._boost(growing, touched if self.cycles % ALL_EFFECTS_EVERY else everything)

    def _measure(self) -> None:
        first = self.bags[0]
        self._noise = first.noise()
        ridge = RIDGE * (_spread(first) / self._null_noise) ** 1.5
        ridge *= 1 if self._problem.loss.link != "log" else self._noise
        self._rules = Rules(ridge + 1e-9, LEAST_LEAF_ROWS * first.weight.mean())

    def _search(self) -> None:
        room = self._limits.max_interactions - len(self.interactions)
        if room <= 0 or self._idle >= IDLE_SEARCHES:
            return
        order = min(self._limits.max_order, 2 + self.cycles // SEARCH_EVERY)  # pairs first
        findings = self._in_bags(
            lambda n: self._scout.search(
                self.bags[n], order, self._rules, self._noise, self._randoms[n]
            )
        )
        new = [key for key in nominees(findings, self._judges) if key not in self._tried]
        self._idle = 0 if new else self._idle + 1
        self._add(new[: min(room, NEW_PER_SEARCH)])

    def _add(self, keys: Sequence[Key]) -> None:
        self._tried.update(keys)
        self.interactions += self._each(
            lambda k: Interaction(k, self._problem, len(self.bags)), keys
        )

    def _boost(self, growing: list[Interaction], effects: Iterable[int]) -> None:
        by_bag = self._in_bags(lambda n: self._cycle(n, growing, effects))
        gains = np.sum(by_bag[: self._judges], axis=0) / self._noise
        judged = sum(
            stop - start for start, stop in (b.held_out for b in self.bags[: self._judges])
        )
        self.converged = gains.sum() < UNSETTLED * judged + LEAST_GAIN * len(growing)
        for found, gain in zip(growing, gains, strict=True):
            found.record(gain, LEAST_GAIN + LEAST_GAIN_PER_ROW * judged)
            if not found.growing and found.gain <= 0 and found.key not in self._limits.groves:
                self.interactions.remove(found)
                for bag, table in zip(self.bags, found.tables, strict=True):
                    bag.move(found.cells, -table)

    def _cycle(self, n: int, growing: list[Interaction], effects: Iterable[int]) -> list[float]:
        """Main effects are fitted again after the trees, and so hand them what slope they need."""
        bag, lots = self.bags[n], self._randoms[n].random((len(growing), 2)).tolist()
        gains = [i.boost(n, bag, self._rules, lot) for i, lot in zip(growing, lots, strict=True)]
        bag.refit(effects, self._smoothers)
        if self._problem.loss.link != "identity":
            bag.refresh()
        return gains

    def _in_bags(self, work: Callable[[int], Any]) -> list[Any]:
        return list(self._each(work, range(len(self.bags))))


def _spread(bag: Bag) -> float:
    return float(bag.residual @ bag.residual) + 1e-300


def _cuttings(key: Key, problem: Problem) -> list[Cutting]:
    """Share a budget of cells among the axes. What a short one leaves goes to the others."""
    room = float(min(MOST_CELLS, CELLS_PER_ROW * len(problem.weights)))
    cuttings = {}
    for done, s in enumerate(sorted(key, key=lambda s: len(problem.scales[s].mass))):
        share = room ** (1 / (len(key) - done)) + 1e-9
        cuttings[s] = problem.scales[s].cut(int(np.clip(share, 3, LONGEST_AXIS)))
        room /= cuttings[s].axis.size
    return [cuttings[s] for s in key]
