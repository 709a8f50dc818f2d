"""Growing a model: steps, finer knots and tables, for as long as the evidence asks for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import comb, log

import numpy as np

from mgnam.model.restrictions import Restrictions
from mgnam.training.adaptive.bases import Family, basis_of
from mgnam.training.adaptive.blocks import Block, Key
from mgnam.training.adaptive.elimination import Elimination
from mgnam.training.adaptive.interactions import is_stable, nominate
from mgnam.training.adaptive.posterior import Posterior
from mgnam.training.adaptive.scales import Scale
from mgnam.training.adaptive.steps import clear_steps, new_steps, table_steps

# By a term's order, the segments of an axis at first and at most.
SEGMENTS = {1: (24, 96), 2: (6, 24), 3: (3, 12), 4: (3, 6), 5: (3, 3)}
REFINE_ABOVE = 0.3  # the share that one of an axis's fastest waves keeps
TABLE_STEPS = 2  # of a main effect's steps, the first so many are in its tables too
READABLE_TABLES = 10  # a user who allows more wants accuracy first, so the bar falls
LEAST_STRICTNESS = 0.15  # but to no less than this share
TABLE_EVIDENCE = 2.0  # the log Bayes factor that a table needs, beyond the log of the pairs' count
MATERIAL = 0.001  # and that a table or a step needs, as a share of the log-likelihood explained
# A table with less than this share would cost the reasons their stability for little accuracy,
# unless its evidence is so many times what chance calls for.
SLIGHT, BEYOND_DOUBT = 0.01, 3.0
ON_TRIAL = 0.5  # the share of its evidence that a table needs while its knots may yet grow finer
STABLE = 5.0  # half the squared z-score that a table needs by its robust standard error
NOMINATION = 0.3  # of the evidence that a table needs, its sketch must show this share
NOMINEES = 6  # in a round
COEFFICIENTS, COEFFICIENTS_PER_TABLE, MOST_COEFFICIENTS = 400, 30, 1600
CURVE_EVIDENCE = 0.5  # below this log Bayes factor a curve becomes a line
# And below this a feature drops out. The bar rises with the observations: a small table needs its
# many faint effects, and in a large one they are idle.
FEW_AND_MANY, EFFECT_EVIDENCE = (500, 3000), (-0.5, 0.0)
ROUNDS = 6
SETTLED, SETTLED_PER_ROW = 1.0, 2e-4  # the last step leaves less chi-square than this to gain


@dataclass(frozen=True)
class Limits:
    max_order: int
    max_interactions: int
    max_iter: int
    groves: Sequence[Key]
    restrictions: Restrictions


class Search:
    def __init__(self, posterior: Posterior, scales: Sequence[Scale], limits: Limits) -> None:
        self._posterior, self._scales, self._limits = posterior, scales, limits
        self._basis = cache(basis_of)
        self._steps: list[tuple[int, ...]] = [() for _ in scales]
        self._table_steps: list[tuple[int, ...]] = [() for _ in scales]  # found in a table
        self._segments: dict[Key, tuple[int, ...]] = {}  # of each term's axes
        self._tried: set[Key] = set()
        self._nominees: list[Key] = []  # of the last round
        self._tried_steps: set[tuple[int, int]] = set()
        self._add([(s,) for s in range(len(scales))])
        bases = (self._basis(scale, SEGMENTS[1][0], ()) for scale in scales)
        self._intraclass = [posterior.evidence.intraclass(basis) for basis in bases]
        crowding = max(limits.max_interactions / READABLE_TABLES, 1)
        self._strictness = max(crowding**-2, LEAST_STRICTNESS)
        budget = COEFFICIENTS + COEFFICIENTS_PER_TABLE * limits.max_interactions
        self._budget = min(budget, MOST_COEFFICIENTS) + 2 * len(scales)

    def run(self) -> bool:
        """Returns whether the fit settled within `max_iter` steps."""
        posterior, limits = self._posterior, self._limits
        self._step()
        self._add(limits.groves)
        rounds, is_growing = ROUNDS + min(limits.max_interactions // 20, 4), True
        while is_growing and posterior.steps + 1 < limits.max_iter:
            self._step()
            is_growing = posterior.steps <= rounds and self._grow()
        while posterior.steps < max(limits.max_iter, 2):
            self._step(is_last=True)
            if posterior.error < SETTLED + SETTLED_PER_ROW * len(posterior.scores):
                return not is_growing
        return False

    def _step(self, is_last: bool = False) -> None:
        posterior = self._posterior
        posterior.blocks = {key: self._block(key) for key in self._segments}
        posterior.choose(self._budget)
        posterior.step(partial(self._sift, is_last), is_exact=is_last)
        stays = (key for key, block in posterior.blocks.items() if is_last or self._holds(block))
        self._segments = {key: self._segments[key] for key in stays}

    def _block(self, key: Key) -> Block:
        """The term's block, made anew if its steps or its knots have changed."""
        bases = tuple(
            self._basis(self._scales[s], segments, self._steps_of(s, key))
            for s, segments in zip(key, self._segments[key], strict=True)
        )
        if len(key) > 2:  # it may take over its own pairs, and so keep a direction with less waste
            bases = tuple(basis.with_constant for basis in bases)
        block = self._posterior.blocks.get(key)
        if block is None or block.bases != bases:
            block = Block(key, bases)
        block.inflation = self._posterior.evidence.inflation([self._intraclass[s] for s in key])
        return block

    def _steps_of(self, s: int, key: Key) -> tuple[int, ...]:
        """A main effect has all of its tables' steps, and they have its first few."""
        most = TABLE_STEPS if len(key) > 1 else None
        return tuple(dict.fromkeys([*self._table_steps[s], *self._steps[s][:most]]))

    def _holds(self, block: Block) -> bool:
        if not block.is_table or block.key in self._limits.groves:
            return True
        return is_stable(self._posterior, block, STABLE * max(self._strictness, 0.5))

    @property
    def _least_evidence(self) -> float:
        by_chance = TABLE_EVIDENCE + log(max(comb(len(self._scales), 2), 1))
        if_slight = min(SLIGHT * self._posterior.bounded_explained, BEYOND_DOUBT * by_chance)
        return self._strictness * max(by_chance, if_slight, MATERIAL * self._posterior.explained)

    def _sift(self, is_last: bool) -> np.ndarray:
        """The columns that stay: tables must earn their place and, at last, so must all else."""
        posterior, limits = self._posterior, self._limits
        elimination, placed = Elimination(posterior.gaussian), posterior.placed
        whole = {
            block.key: (np.arange(own.start, own.stop), posterior.dispersion * block.inflation)
            for block, own in placed
        }
        tables = [whole[key] for key in whole if len(key) > 1 and key not in limits.groves]
        room = max(limits.max_interactions - len(limits.groves), 0)
        elimination.sift(tables, self._least_evidence * (1 if is_last else ON_TRIAL), room)
        if is_last:
            stay = (block.key for block, own in placed if elimination.stays[own].any())
            in_tables = {s for key in stay if len(key) > 1 for s in key}
            mains = [posterior.blocks[s,] for s in range(len(self._scales)) if s not in in_tables]
            curves = []
            for main in mains:
                columns, noise = whole[main.key]
                if (is_wave := main.family_of[main.chosen] == Family.WAVES).any():
                    curves.append((columns[is_wave], noise))
            least = float(np.interp(posterior.evidence.events, FEW_AND_MANY, EFFECT_EVIDENCE))
            if self._strictness < 1:
                elimination.sift(curves, least)
            else:
                elimination.sift(curves, CURVE_EVIDENCE)
                elimination.sift([whole[main.key] for main in mains], least)
        return elimination.stays

    def _grow(self) -> bool:
        """Returns whether anything was added."""
        return any([self._revise_steps(), self._refine(), self._nominate()])

    def _revise_steps(self) -> bool:
        posterior, tried = self._posterior, len(self._tried_steps)
        material = MATERIAL * posterior.explained
        for block, columns in posterior.placed:
            if not block.is_table:
                [s] = block.key
                found = self._untried(s, new_steps(posterior, block, columns, material))
                self._steps[s] = (*clear_steps(posterior, block), *found)
            elif len(block.key) == 2 and block.key in self._segments:
                for axis, s in enumerate(block.key):
                    if len(self._table_steps[s]) < TABLE_STEPS:
                        clearest = table_steps(posterior, block, axis, material)[:1]
                        self._table_steps[s] += self._untried(s, clearest)
        return len(self._tried_steps) > tried

    def _untried(self, s: int, steps: Sequence[int]) -> tuple[int, ...]:
        new = tuple(at for at in steps if (s, at) not in self._tried_steps)
        self._tried_steps.update((s, at) for at in new)
        return new

    def _refine(self) -> bool:
        """Double the knots of each axis whose fastest waves still matter."""
        before = dict(self._segments)
        for key, counts in before.items():
            block, most, segments = self._posterior.blocks[key], SEGMENTS[len(key)][1], [*counts]
            least = REFINE_ABOVE
            if len(key) == 2 and self._strictness < 1:
                most, least = 2 * most, least / 3
            for axis, basis in enumerate(block.bases):
                if basis.can_be_refined and segments[axis] < most:
                    kept = self._posterior.kept(block).reshape(block.shape).swapaxes(0, axis)
                    if kept[-max(1, segments[axis] // 4) :].max() > least:
                        segments[axis] *= 2
            self._segments[key] = tuple(segments)
            for s, count in zip(key, segments, strict=True):  # a main effect has its tables' knots
                self._segments[s,] = max(self._segments[s,], (count,))
        return self._segments != before

    def _nominate(self) -> bool:
        limits = self._limits
        if limits.max_order < 2 or limits.max_interactions <= len(limits.groves):
            return False
        if self._nominees and self._segments.keys().isdisjoint(self._nominees):
            return False  # the likeliest have all failed
        least, most = NOMINATION * self._least_evidence, max(NOMINEES, limits.max_interactions // 3)
        self._nominees = nominate(self._posterior, limits.max_order, self._is_open, least, most)
        self._add(self._nominees)
        return bool(self._nominees)

    def _is_open(self, key: Key) -> bool:
        features = {name for s in key for name in self._scales[s].source.owner}
        return key not in self._tried and not self._limits.restrictions.forbids(features)

    def _add(self, keys: Sequence[Key]) -> None:
        self._tried.update(keys)
        self._segments |= {key: (SEGMENTS[len(key)][0],) * len(key) for key in keys}
