"""The two probes. Each yields pairs of points that a monotone model must rank one way."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from mgnam.constraints import KINDS
from mgnam.verify.audit.axes import Axis
from mgnam.verify.audit.rules import Rule
from mgnam.verify.audit.table import Points

Scorer = Callable[[Points], np.ndarray]
Item = TypeVar("Item")

CELLS_IN_A_CALL = 10_000_000  # of the table that a model is given at once
FEATURES_WITH_REPEATS = 16  # the sampled points of a larger group seldom meet


@dataclass(frozen=True)
class Checks:
    """A rule's checks. Each of `higher` must score at least as much as its partner in `lower`."""

    rule: Rule
    lower: Points
    higher: Points
    lower_scores: np.ndarray
    higher_scores: np.ndarray

    def take(self, chosen: list[int]) -> "Checks":
        scores = self.lower_scores[chosen], self.higher_scores[chosen]
        return Checks(self.rule, self.lower.take(chosen), self.higher.take(chosen), *scores)


def probe_grid(
    scorer: Scorer,
    rules: Sequence[Rule],
    contexts: pd.DataFrame,
    budget: int,
    rng: np.random.Generator,
) -> Iterator[Checks]:
    """Run one group's features over their domain, in each context."""
    grid = _Grid([rule.axes[0] for rule in rules if rule.kind == "individual"], contexts)
    shares = np.zeros(len(rules), dtype=int)
    for kind in KINDS:
        own = [at for at, rule in enumerate(rules) if rule.kind == kind]
        shares[own] = _shared([grid.size(rules[at], budget) for at in own], budget)
    designs = ((r, *grid.sample(r, share, rng)) for r, share in zip(rules, shares, strict=True))
    for batch in _batches(designs, lambda design: 2 * len(design[1]) * contexts.shape[1]):
        scores = iter(_score_together(scorer, [side for _, *both in batch for side in both]))
        for design in batch:
            yield Checks(*design, next(scores), next(scores))


def probe_rows(scorer: Scorer, rules: Sequence[Rule], rows: pd.DataFrame) -> Iterator[Checks]:
    """Let each real row take the step itself."""
    axes = {axis.name: axis for rule in rules for axis in rule.axes}
    values = {name: rows[name].to_numpy(dtype=float) for name in axes}

    def starts(rule: Rule) -> np.ndarray:
        return np.stack([values[axis.name] for axis in rule.axes])

    def moves(rule: Rule) -> list[tuple[str, float] | None]:
        """What is stepped for the higher score, and for the lower."""
        return [*((axis.name, rule.row_step()) for axis in rule.axes), None][:2]

    # A stepped row serves several rules, so it is scored once.
    admitted = [rule.admits(starts(rule), rule.row_step()) for rule in rules]
    needed: dict[tuple[str, float] | None, np.ndarray] = {}
    for rule, chosen in zip(rules, admitted, strict=True):
        needed |= {move: needed.get(move, False) | chosen for move in moves(rule)}
    scores = {move: np.full(len(rows), np.nan) for move in needed}
    for batch in _batches(needed, lambda move: needed[move].sum() * rows.shape[1]):
        names = list(dict.fromkeys(move[0] for move in batch if move))
        which, positions = np.nonzero([needed[move] for move in batch])
        changed = np.reshape([values[name] for name in names], (len(names), len(rows)))[
            :, positions
        ]
        for at, move in enumerate(batch):
            if move:
                changed[names.index(move[0]), which == at] += axes[move[0]].sign * move[1]
        found = _score_by_context(scorer, Points(rows, positions, names, changed))
        for at, move in enumerate(batch):
            scores[move][needed[move]] = found[which == at]

    for rule, chosen in zip(rules, admitted, strict=True):
        positions, sides = np.flatnonzero(chosen), starts(rule)[:, chosen]
        lower, higher = (
            Points(rows, positions, rule.requirement.names, side)
            for side in rule.take_step(sides, rule.row_step())
        )
        higher_scores, lower_scores = (scores[move][chosen] for move in moves(rule))
        yield Checks(rule, lower, higher, lower_scores, higher_scores)


class _Grid:
    """Every move of a rule, in every context, at every level of the group's other features."""

    def __init__(self, members: Sequence[Axis], contexts: pd.DataFrame) -> None:
        self._contexts, self._names = contexts, [axis.name for axis in members]
        self._row = {name: row for row, name in enumerate(self._names)}
        levels = [np.append(axis.points, axis.unranked) for axis in members]
        self._sizes = np.array([len(own) for own in levels])
        self._levels = np.concatenate(levels)
        self._first_level = (self._sizes.cumsum() - self._sizes)[:, None]

    def size(self, rule: Rule, most: int) -> int:
        settings = _product(self._other_sizes(rule)) * len(self._contexts)
        return int(min(settings * len(rule.grid_moves()[1]), most)) if settings < most else most

    def sample(self, rule: Rule, most: int, rng: np.random.Generator) -> tuple[Points, Points]:
        """The points that must score lower and higher."""
        start, steps = rule.grid_moves()
        sizes = np.append([len(self._contexts), len(steps)], self._other_sizes(rule))
        chosen = _combinations(sizes, most, rng)
        context, move = chosen[:2].copy()
        lower = self._levels.take(chosen[2:] + self._first_level, mode="clip")
        higher, own = lower.copy(), self._rows(rule)
        lower[own], higher[own] = rule.take_step(start[:, move], steps[move])
        return (
            Points(self._contexts, context, self._names, lower),
            Points(self._contexts, context, self._names, higher),
        )

    def _rows(self, rule: Rule) -> list[int]:
        return [self._row[axis.name] for axis in rule.axes]

    def _other_sizes(self, rule: Rule) -> np.ndarray:
        sizes = self._sizes.copy()
        sizes[self._rows(rule)] = 1
        return sizes


def _shared(sizes: Sequence[int], budget: int) -> np.ndarray:
    """Equal shares of a budget. What a small grid does not need goes to the larger ones."""
    shares = np.array(sizes, dtype=int)
    ascending = np.argsort(shares)
    for done, at in enumerate(ascending):
        if shares[at] > (share := budget // (len(shares) - done)):
            shares[ascending[done:]] = share
            break
        budget -= shares[at]
    return shares.clip(min=1)


def _product(sizes: np.ndarray) -> float:
    """Exact, or infinite where no 64-bit integer could number so many."""
    if not sizes.all():
        return 0
    return math.prod(sizes.tolist()) if np.log2(sizes).sum() < 62.9 else math.inf


def _combinations(sizes: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Indices into each of `sizes`, a row for each: all their combinations, or a sample."""
    if math.isinf(total := _product(sizes)):  # too many for two draws to meet
        return (rng.random((len(sizes), most)) * sizes[:, None]).astype(np.intp)
    numbers = np.arange(total) if total <= most else rng.choice(int(total), most, replace=False)
    sizes = sizes[:, None].clip(min=1)
    return numbers // (sizes.cumprod(axis=0) // sizes) % sizes


def _batches(items: Iterable[Item], cells: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    total = 0
    for item in items:
        if batch and total + cells(item) > CELLS_IN_A_CALL:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += cells(item)
    if batch:
        yield batch


def _score_together(scorer: Scorer, sides: Sequence[Points]) -> list[np.ndarray]:
    """In one call, and each distinct point once."""
    positions = np.concatenate([side.positions for side in sides])
    values = np.hstack([side.values for side in sides])
    points = Points(sides[0].frame, positions, sides[0].names, values)
    identity = np.arange(len(points))
    if len(values) <= FEATURES_WITH_REPEATS:
        identity = positions
        for feature in values:
            codes, levels = pd.factorize(feature, use_na_sentinel=False)
            identity, _ = pd.factorize(identity * len(levels) + codes)
    scores = _score_by_context(scorer, points.take(np.unique(identity, return_index=True)[1]))
    scores = scores[identity]
    return np.split(scores, np.cumsum([len(side) for side in sides])[:-1])


def _score_by_context(scorer: Scorer, points: Points) -> np.ndarray:
    """Rows that differ in few columns go side by side, where trees and look-ups run far faster."""
    order, scores = np.argsort(points.positions, kind="stable"), np.empty(len(points))
    scores[order] = scorer(points.take(order))
    return scores
