"""Proving or refuting a model from its plain form: by structure if that will do, else by search."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from mgnam.constraints import Constraints, Requirement
from mgnam.importers.forms import Plain, Tables, Weights
from mgnam.sums.arithmetic import spread, where_covered
from mgnam.verify.certificate import Certificate, Finding, Status
from mgnam.verify.counterexample import Counterexample
from mgnam.verify.curves.vertices import VertexSearch
from mgnam.verify.plain import rounding
from mgnam.verify.plain.agreement import Score, all_cuts
from mgnam.verify.plain.structure import Structure
from mgnam.verify.search.gaps import Gap, Goal
from mgnam.verify.search.space import Moves, Space
from mgnam.verify.trees.from_tables import as_trees

Search = Callable[[Moves, list[int], Goal], Gap]
Aim = Literal["short violation", "any violation", "worst gap"]
SAME_GAP = 1e-9  # relative: a bound this near to what was found makes it exact
SCORE_ROUNDING = 1e-13  # relative
OUTLYING = 100  # times the typical distance of a score from the median one
LEAST_SECONDS = 2.0  # for the structure, which needs so long only for chains of hundreds


@dataclass
class _Case:
    """What is known so far of one requirement."""

    requirement: Requirement
    bound: float
    everywhere: bool
    found: float = 0.0  # by the plain form, in exact arithmetic
    counterexample: Counterexample | None = None  # by the library
    parts: int = 0
    seconds: float = 0.0  # given to its last search
    is_final: bool = False

    @property
    def is_exact(self) -> bool:
        return self.bound <= self.found * (1 + SAME_GAP)


class PlainProver:
    def __init__(
        self, plain: Plain, score: Score, space: Space, scores: np.ndarray, tolerance: float
    ) -> None:
        """`scores` are the library's, of usual rows."""
        self.plain, self.space, self.structure = plain, space, Structure(plain)
        self.score: Score = (lambda rows: np.log(score(rows))) if plain.exponential else score
        self.cuts = all_cuts(plain)
        self.slack = _slack(scores, tolerance)

    def certify(
        self, constraints: Constraints, deadline: float, known: Iterable[Counterexample] = ()
    ) -> Certificate:
        """All verdicts come first. The time that remains goes to finding the worst gaps."""
        self.deadline = deadline
        self.structure_deadline = max(deadline, time.monotonic() + LEAST_SECONDS)
        cases = {case.requirement: case for case in self._cases(constraints)}
        for example in () if self.plain.exponential else known:
            case = cases.get(Requirement(example.kind, example.feature, example.over))
            if case and example.gap > self.slack:
                self._adopt(case, example, example.gap)
        first_aims: list[Aim] = ["short violation", "any violation"]
        for aim in first_aims:
            self._share_time([c for c in cases.values() if self._status(c) == "unknown"], aim)
        for _ in range(2):  # the second round hands out what quick searches left over
            inexact = [c for c in cases.values() if c.counterexample and not c.is_exact]
            self._share_time(inexact, "worst gap")
        everywhere = all(case.everywhere and not case.counterexample for case in cases.values())
        return Certificate(
            findings=tuple(map(self._finding, cases.values())),
            domain=self._domain(constraints, everywhere),
            slack=self.slack,
            notes=tuple(self._notes(constraints, list(cases.values()), everywhere)),
        )

    def _cases(self, constraints: Constraints) -> Iterator[_Case]:
        """Structure is transitive, so if it proves the declared pairs, the implied ones follow."""
        self.all_listed = True
        for group in constraints.groups:
            declared, structural = len(group.features) + len(group.pairs), True
            for count, own in enumerate(group.requirements(self.space.ranges)):
                if count >= declared and structural:
                    break
                if count >= declared and time.monotonic() > self.structure_deadline:
                    self.all_listed = False
                    break
                yield (case := self._by_structure(own))
                structural &= case.everywhere

    def _by_structure(self, requirement: Requirement) -> _Case:
        if time.monotonic() > self.structure_deadline:
            return _Case(requirement, math.inf, everywhere=False)
        step, moves = self.space.step(requirement), self.space.moves(requirement)
        if self.structure.worst_drop(step) <= self.slack:
            return _Case(requirement, 0.0, everywhere=True)
        bound = self.structure.worst_drop(step, moves.longest) if moves.exist else 0.0
        return _Case(requirement, bound, everywhere=False)

    def _share_time(self, cases: list[_Case], aim: Aim) -> None:
        refines, shortest_steps = aim == "worst gap", aim == "short violation"
        cases = [case for case in cases if not case.is_final]
        for done, case in enumerate(cases):
            search = self._search if time.monotonic() < self.deadline else None
            seconds = (self.deadline - time.monotonic()) / (len(cases) - done)
            if not search or seconds <= (2 * case.seconds if refines else 0):
                continue
            goal = Goal(
                floor=max(self.slack, case.found),
                deadline=time.monotonic() + seconds,
                enough=self.slack if shortest_steps else math.inf,
                shortest_steps=shortest_steps,
            )
            moved = self.structure.moved(self.space.step(case.requirement))
            gap = search(self.space.moves(case.requirement), moved, goal)
            case.parts, case.seconds = case.parts + gap.parts, seconds if refines else 0
            case.is_final = gap.final
            case.bound = min(case.bound, max(gap.bound, case.found))
            if gap.points and gap.found > goal.floor:
                self._adopt(case, self._rescored(case.requirement, gap), gap.found)

    @cached_property
    def _search(self) -> Search:
        body = self.plain.body
        if isinstance(body, Weights):
            return VertexSearch(self.plain, body, self.space)
        started = time.monotonic()
        from mgnam.verify.trees.branch_and_bound import TreeSearch, compile_kernels

        compile_kernels()
        self.deadline += time.monotonic() - started  # paid once, and no part of this proof
        trees = as_trees(body) if isinstance(body, Tables) else body
        return TreeSearch(self.plain, trees, self.space)

    def _rescored(self, requirement: Requirement, gap: Gap) -> Counterexample:
        assert gap.points
        rows = self.space.rows(*gap.points)
        low, high = where_covered(lambda at: self.score(rows.iloc[at]), 2)[1].tolist()
        lower, higher = rows.to_dict("records")
        return Counterexample(*requirement, "grid", low - high, lower, higher, low, high)

    def _adopt(self, case: _Case, example: Counterexample, found: float) -> None:
        case.found = max(case.found, found)
        case.bound = max(case.bound, found) if case.bound > self.slack else math.inf
        if example.gap > (case.counterexample.gap if case.counterexample else self.slack):
            case.counterexample = example

    def _status(self, case: _Case) -> Status:
        if case.counterexample:
            return "refuted"
        return "proved" if case.bound <= self.slack * (1 + SAME_GAP) else "unknown"

    def _finding(self, case: _Case) -> Finding:
        status, example = self._status(case), case.counterexample
        finding = Finding(*case.requirement, status, case.parts, example)
        if status == "proved" and self.all_listed:
            return replace(finding, worst_gap=0.0, gap_bound=0.0)
        bound = case.bound if math.isfinite(case.bound) else None
        if not example:
            is_open = status == "unknown" or case.requirement.over
            return replace(finding, status="unknown" if is_open else status, gap_bound=bound)
        # The library's own rounding is all that may lie between its gap and the exact one.
        if case.is_exact and math.isclose(example.gap, case.found, rel_tol=1e-2):
            bound = example.gap
        return replace(finding, worst_gap=example.gap, gap_bound=bound and max(bound, example.gap))

    def _domain(self, constraints: Constraints, everywhere: bool) -> dict[str, tuple[float, float]]:
        """A free feature is listed if the model tells apart values beyond its range."""
        if everywhere:
            return dict.fromkeys(constraints.signs, (-math.inf, math.inf))
        ranges = self.space.ranges
        limited = [
            name
            for name, own in ranges.items()
            if not own.is_category and any(not own.low <= cut < own.high for cut in self.cuts[name])
        ]
        return {n: (ranges[n].low, ranges[n].high) for n in (*constraints.signs, *limited)}

    def _notes(
        self, constraints: Constraints, cases: list[_Case], everywhere: bool
    ) -> Iterator[str]:
        if self.plain.exponential:
            yield "Gaps are in the logarithm of the score, which the model's trees add up to."
        if any(self._status(case) == "proved" and not case.everywhere for case in cases):
            yield (
                "The proof covers the kinds of value that the data show: their levels, whole "
                "numbers where they hold no others, and missing values where they have some."
            )
        unknown = [case for case in cases if self._status(case) == "unknown"]
        if self.space.inexact and any(self._status(case) != "proved" for case in cases):
            yield rounding.NOTE
        if any(case.is_exact for case in unknown):
            yield "The model has a gap so small that its library's rounding hides it."
        if not self.all_listed or any(not case.is_exact for case in unknown):
            late = time.monotonic() > self.deadline
            yield (
                "The time limit ended the search."
                if late
                else "The model is too large or too entangled to search in full."
            )


def _slack(scores: np.ndarray, tolerance: float) -> float:
    """The tolerance would hide everything in tiny scores, and rounding exceeds it in huge ones.

    Their size is judged by medians, or one outlier would excuse every gap.
    """
    span = min(1.0, np.ptp(scores), OUTLYING * spread(scores)) or 1.0
    return float(f"{max(tolerance * span, SCORE_ROUNDING * np.median(np.abs(scores))):.0e}")
