"""The worst gap of a weighted sum of columns, which lies where a step starts or ends at a knot."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mgnam.importers.columns import Blank, Column, Combined, Feature, Fill, Level, Scale, Sum
from mgnam.importers.forms import Plain, Weights
from mgnam.importers.lattice import Logistic
from mgnam.verify.search.gaps import Gap, Goal
from mgnam.verify.search.space import Moves, Points, Range, Space

STEPS_AT_ONCE = 4_096
MOST_STEPS, SAMPLED_STEPS = 16 * STEPS_AT_ONCE, 3 * STEPS_AT_ONCE


@dataclass(frozen=True)
class VertexSearch:
    """Exact where each feature acts alone along a broken line. Otherwise it can only refute."""

    plain: Plain
    weights: Weights
    space: Space

    def __call__(self, moves: Moves, moved: list[int], goal: Goal) -> Gap:
        columns = [self.plain.columns[at] for at in moved]
        terms = [(self.plain.columns[at], self.weights.weights[at]) for at in moved]
        cuts: dict[str, list[float]] = defaultdict(list)
        for name, raw in (found for column in columns for found in column.cuts()):
            cuts[name] += raw
        names, exact = moves.requirement.names, all(map(_is_separable, columns))
        exact &= moves.requirement.over is None or not self.space.inexact
        weak = moves.requirement.kind == "weak"
        knots = [
            _knots(own, cuts[names[0]] + cuts[names[-1]] if weak else cuts[name])
            for name, own in zip(names, moves.ranges, strict=True)
        ][: 1 if weak else None]
        lengths = _lengths(knots, moves)
        sizes = [len(lengths), *(2 * len(own) for own in knots)]
        total, rng, best = math.prod(sizes), np.random.default_rng(0), Gap()
        exact &= total <= MOST_STEPS
        for start in range(0, total if exact or not total else SAMPLED_STEPS, STEPS_AT_ONCE):
            if start and (best.found > goal.enough or time.monotonic() > goal.deadline):
                return best
            numbers = np.arange(start, min(start + STEPS_AT_ONCE, total))
            picks = np.unravel_index(
                numbers if exact else rng.integers(total, size=STEPS_AT_ONCE), sizes
            )
            lower, higher = _steps(moves, knots, lengths[picks[0]], picks[1:])
            count = len(lower[names[0]])
            others = {
                n: self._anywhere(n, cuts[n], count, rng) for n in sorted(cuts.keys() - {*names})
            }
            lower, higher = others | lower, others | higher
            frames = self.space.frame(lower), self.space.frame(higher)
            gaps = sum(
                (w * (c.values(frames[0]) - c.values(frames[1])) for c, w in terms), np.zeros(count)
            )
            if count and gaps[worst := gaps.argmax()] > max(best.found, goal.floor):
                low, high = ({name: x[worst] for name, x in row.items()} for row in (lower, higher))
                best = Gap(float(gaps[worst]), points=(low, high))
        return Gap(best.found, best.found if exact else math.inf, best.points, total, final=True)

    def _anywhere(
        self, name: str, cuts: list[float], count: int, rng: np.random.Generator
    ) -> np.ndarray:
        own = self.space.ranges[name]
        return rng.choice(np.append(_knots(own, cuts), own.extras), count)


def _is_separable(column: Column) -> bool:
    if isinstance(column, Sum | Fill | Scale):
        return all(map(_is_separable, column.sources))
    bent = [
        part
        for part in column.walk()
        if not isinstance(part, Feature | Level | Blank | Fill | Scale)
    ]
    return len(bent) <= 1 and not any(isinstance(part, Combined | Logistic) for part in bent)


def _knots(own: Range, cuts: list[float]) -> np.ndarray:
    return np.union1d(*own.cells(cuts))


def _lengths(knots: list[np.ndarray], moves: Moves) -> np.ndarray:
    lengths = np.concatenate([[moves.longest], *(np.subtract.outer(k, k).ravel() for k in knots)])
    if moves.whole:
        lengths = np.concatenate([[1], np.floor(lengths), np.ceil(lengths)])
    return np.unique(lengths[(lengths > 0) & (lengths <= moves.longest)])


def _steps(
    moves: Moves, knots: list[np.ndarray], lengths: np.ndarray, picks: tuple[np.ndarray, ...]
) -> tuple[Points, ...]:
    """An even pick starts at a knot, and an odd one ends there. Those outside are left out."""
    smalls, bigs, inside = [], [], np.ones(len(lengths), bool)
    for at, own in enumerate(moves.ranges):
        knot, ends = np.divmod(picks[at % len(picks)], 2)
        knot = knots[at % len(knots)][knot]
        small, big = np.where(ends, [knot - lengths, knot], [knot, knot + lengths])
        rounding = 2 * math.ulp(max(-own.low, own.high))
        inside &= (own.low - rounding <= small) & (big <= own.high + rounding)
        smalls.append(small.clip(min=own.low))
        bigs.append(big.clip(max=own.high))
        inside &= ~np.isin(smalls[-1], own.codes) & ~np.isin(bigs[-1], own.codes)
    return moves.points((x[inside] for x in smalls), (x[inside] for x in bigs))
