"""Boosting the interactions' tables, each for as long as the held-out rows gain by it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mgnam.training.adaptive.bags import Bag, Folds
from mgnam.training.adaptive.interaction import Interaction
from mgnam.training.adaptive.scouting import MOST_ROWS, Findings, Key, Scout, nominees, promise
from mgnam.training.adaptive.trees import Rules
from mgnam.training.threads import in_parallel

RIDGE = 20.0  # on a leaf, while nothing is explained; it falls with the noise
LEAST_LEAF_ROWS = 5
REFIT_EVERY = 2  # cycles, for the main effects

# Gains are in log-likelihood, on the held-out rows.
WORTH_KEEPING = 1.5  # a table that has gained less when it stalls is dropped
LEAST_GAIN, LEAST_GAIN_PER_ROW = 0.1, 2e-6  # less is no progress
UNSETTLED, UNSETTLED_PER_ROW = 3.0, 5e-4

SEARCH_EVERY, NEW_PER_SEARCH = 6, 8
MOST_LEARNING = 4  # tables whose unlearned part a search leaves out
PROMISING = 1.5  # as a z-score
WORTH_A_SEARCH = 3.0  # the gain of its nominees
MOST_DOUBT = 3  # a vain search adds one, and so does one whose trees mislead


@dataclass(frozen=True)
class Limits:
    max_order: int
    max_interactions: int
    max_iter: int
    groves: Sequence[Key] = ()  # tried first, and kept


class Growth:
    """The bags share their interactions, and otherwise work apart, on threads if there are any."""

    def __init__(
        self, whole: Bag, folds: Folds, limits: Limits, random: np.random.Generator
    ) -> None:
        self._problem, self._limits = whole.problem, limits
        self._judges = folds.judges
        self._judged = sum(stop - start for _, (start, stop) in folds.stretches[: folds.judges])
        self._first_spread = _spread(Bag(whole.problem))
        self.bags = in_parallel(whole.part, folds.stretches)
        self._randoms = random.spawn(len(self.bags))
        self._scouts = self._in_bags(lambda n: Scout(self.bags[n], self._randoms[n]))
        self._tried: set[Key] = set()
        self._latest: list[Interaction] = []
        self._doubt = 0 if limits.max_interactions else MOST_DOUBT
        self.interactions: list[Interaction] = []
        self.cycles, self.converged = 0, True

    def run(self) -> None:
        everything = range(len(self._problem.scales))
        for _ in range(2):  # so that each bag forgets its held-out rows
            self._in_bags(lambda n: self._refit(self.bags[n], everything))
        self._add(self._limits.groves)
        for cycle in range(self._limits.max_iter):
            if cycle % SEARCH_EVERY == 0:
                self._measure()
                self._search(cycle // SEARCH_EVERY)
            if growing := [found for found in self.interactions if found.growing]:
                due = sorted({s for found in growing for s in found.key})
                due = [] if (cycle + 1) % REFIT_EVERY else due
                self._boost(growing, due if (cycle + 1) % SEARCH_EVERY else everything)
                self.cycles += 1

    def _measure(self) -> None:
        first = self.bags[0]
        self._noise = first.noise()
        ridge = RIDGE * (_spread(first) / self._first_spread) ** 1.5
        ridge *= self._noise if self._problem.loss.link == "log" else 1
        self._rules = Rules(ridge + 1e-9, LEAST_LEAF_ROWS * first.weight.mean())

    def _search(self, earlier: int) -> None:
        """Pairs come first, and each later search admits one more scale."""
        room = self._limits.max_interactions - len(self.interactions)
        if earlier and room > 0:
            paid = sum(max(found.gain, 0) for found in self._latest)
            self._doubt += paid < WORTH_A_SEARCH + SEARCH_EVERY * self._least_gain()
        if room <= 0 or self._doubt >= MOST_DOUBT:
            return
        order = min(self._limits.max_order, 2 + earlier)
        # Otherwise any scale would make a candidate by joining a table that is still learning.
        learning = sorted(self.interactions, key=lambda found: -found.pace)[:MOST_LEARNING]
        learning = [found for found in learning if found.growing and found.pace > WORTH_KEEPING]

        def search(n: int) -> Findings:
            bag = self.bags[n].draft()
            for found in learning:
                bag.move(found.cells, found.unlearned(bag, self._rules))
            return self._scouts[n].search(bag, order, self._rules, self._noise)

        findings = self._in_bags(search)
        z = promise(findings[: self._judges])
        self._doubt += bool(earlier and z < 0)
        # Most rows of a long table had no part in the choice, and so will judge it fairly.
        faint = z > PROMISING or len(self._problem.weights) > 3 * MOST_ROWS
        new = [key for key in nominees(findings, faint) if key not in self._tried]
        self._add(new[: min(room, NEW_PER_SEARCH)])

    def _add(self, keys: Sequence[Key]) -> None:
        self._tried.update(keys)
        self._latest = in_parallel(lambda k: Interaction(k, self.bags), keys)
        self.interactions += self._latest

    def _boost(self, growing: list[Interaction], effects: Sequence[int]) -> None:
        def cycle(n: int) -> list[float]:
            bag, lots = self.bags[n], self._randoms[n].random((len(growing), 2)).tolist()
            trials = zip(growing, lots, strict=True)
            gains = [found.boost(n, bag, self._rules, lot) for found, lot in trials]
            if effects:
                self._refit(bag, effects)
            return gains

        gains = np.sum(self._in_bags(cycle)[: self._judges], axis=0) / self._noise
        for found, gain in zip(growing, gains, strict=True):
            found.record(gain, self._least_gain())
            wanted = found.gain > WORTH_KEEPING or found.key in self._limits.groves
            if not (found.growing or wanted):
                self.interactions.remove(found)
                for bag, table in zip(self.bags, found.tables, strict=True):
                    bag.move(found.cells, -table)
        pending = sum(gain for found, gain in zip(growing, gains, strict=True) if found.growing)
        self.converged = has_settled(pending, self._judged)

    @staticmethod
    def _refit(bag: Bag, effects: Sequence[int]) -> None:
        """A monotone table brings a slope of its own, which the main effects then give up."""
        bag.refit(effects)
        bag.refresh()

    def _least_gain(self) -> float:
        return LEAST_GAIN + LEAST_GAIN_PER_ROW * self._judged

    def _in_bags(self, work: Callable[[int], Any]) -> list[Any]:
        return in_parallel(work, range(len(self.bags)))


def has_settled(gain: float, rows: int) -> bool:
    """Whether a last cycle that gained so much left nothing that matters."""
    return bool(gain < UNSETTLED + UNSETTLED_PER_ROW * rows)


def _spread(bag: Bag) -> float:
    return float(bag.residual @ bag.residual) / len(bag.residual) + 1e-300
