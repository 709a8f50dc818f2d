"""A requirement as a choice among finitely many states, for a model that is flat between cuts."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from mgnam.importers.columns import Column, Sum, around
from mgnam.importers.forms import Trees
from mgnam.order import linked
from mgnam.verify.search.space import Moves, Point, Range, Space, roundest

MOST_JOINT_STATES = 8_192  # of features that one column reads together; beyond, they are sampled

Cuts = dict[str, list[float]]


@dataclass(frozen=True)
class Variable:
    """For each state, the values that it gives some features in the lower and the higher row."""

    lower: dict[str, np.ndarray]
    higher: dict[str, np.ndarray]
    cells: tuple[np.ndarray, np.ndarray] | None = None  # where a state is a stretch of values

    def __len__(self) -> int:
        return len(next(iter((self.lower or self.higher).values())))


@dataclass
class Choices:
    """The variables of one search. The first `ends` are the small and big ends of the steps."""

    moves: Moves
    variables: list[Variable] = field(default_factory=list)
    ends: int = 0
    complete: bool = True  # whether the states cover the whole space

    def points(self, states: Sequence[int]) -> tuple[Point, Point]:
        """The lower and higher row of one state for each variable, in round numbers."""
        chosen = list(zip(self.variables, states, strict=True))
        spans = [(v.cells[0][at], v.cells[1][at]) for v, at in chosen[: self.ends] if v.cells]
        lower, higher = self._stepped(spans) if spans else ({}, {})
        for variable, at in chosen[self.ends :]:
            if variable.cells is not None and at < len(variable.cells[0]):
                inside = roundest(float(variable.cells[0][at]), float(variable.cells[1][at]))
                lower |= dict.fromkeys(variable.lower, inside)
                higher |= dict.fromkeys(variable.lower, inside)
            else:
                lower |= {name: values[at] for name, values in variable.lower.items()}
                higher |= {name: values[at] for name, values in variable.higher.items()}
        return lower, higher

    def _stepped(self, spans: list[tuple[float, float]]) -> tuple[Point, ...]:
        steps = list(zip(spans[::2], spans[1::2], strict=True))
        shortest = max(math.ulp(0), *(big[0] - small[1] for small, big in steps))
        longest = min(self.moves.longest, *(big[1] - small[0] for small, big in steps))
        step = (
            math.ceil(shortest) if self.moves.whole else roundest(float(shortest), float(longest))
        )
        smalls, bigs = [], []
        for small, big in steps:
            start = roundest(
                float(max(small[0], big[0] - step)), float(min(small[1], big[1] - step))
            )
            smalls.append(float(np.clip(start, *small)))
            bigs.append(float(np.clip(float(f"{start + step:.15g}"), *big)))
        repeats = len(self.moves.ranges) // len(steps)  # a weak pair's features share their ends
        return self.moves.points(smalls * repeats, bigs * repeats)


def cuts_of(trees: Trees, splits: np.ndarray, columns: Sequence[Column]) -> Cuts:
    """By feature, values past which one of these splits may change. A few more do no harm."""
    cuts: Cuts = defaultdict(list)
    for position in np.unique(trees.column[splits]).tolist():
        column, own = columns[position], splits[trees.column[splits] == position]
        members = set().union(*(trees.members.get(node, ()) for node in own.tolist()))
        for name, raw in column.cuts([*np.unique(trees.threshold[own]), *around(members)]):
            cuts[name] += raw
    return cuts


def choices(space: Space, moves: Moves, cuts: Cuts, columns: Iterable[Column]) -> Choices:
    """Features that a column reads together share a variable. Each other has its own."""
    made, names = Choices(moves), moves.requirement.names
    joint = [
        column
        for column in columns
        if any(len(p.sources) > 1 or isinstance(p, Sum) for p in column.walk())
    ]
    summed = {n for c in joint for part in c.walk() if isinstance(part, Sum) for n in part.features}
    links = [column.features for column in joint]
    if not set(names).isdisjoint(chain(*links)):
        links.append(names)
    else:
        made.variables = list(_ends(moves, cuts))
        made.ends = len(made.variables)
    blocks = linked(chain(*links), links)
    for block in blocks:
        variable, complete = _joint(space, moves, sorted(block), cuts, summed)
        made.variables.append(variable)
        made.complete &= complete
    for name in sorted(cuts.keys() - set(names).union(*blocks)):
        own = space.ranges[name]
        cells = own.cells(cuts[name])
        values = {name: np.append(cells[1], own.extras)}
        made.variables.append(Variable(values, values, cells))
    return made


def _ends(moves: Moves, cuts: Cuts) -> Iterator[Variable]:
    names = moves.requirement.names
    lower, _ = moves.points([0] * len(names), [1] * len(names))
    together = [names] if moves.requirement.kind == "weak" else [(name,) for name in names]
    for own, sharing in zip(moves.ranges, together, strict=False):
        cells = own.cells(cut for name in sharing for cut in cuts.get(name, ()))
        for end in (0, 1):
            in_lower = {name: cells[1] for name in sharing if lower[name] == end}
            in_higher = {name: cells[1] for name in sharing if lower[name] != end}
            yield Variable(in_lower, in_higher, cells)


def _joint(
    space: Space, moves: Moves, block: list[str], cuts: Cuts, summed: set[str]
) -> tuple[Variable, bool]:
    """Every combination of the block's values and steps if they are few, and whether they are."""
    stepping = moves.requirement.feature in block
    names = moves.requirement.names if stepping else ()
    own = dict(zip(names, moves.ranges, strict=False))
    options, complete = {}, True
    for name in block:
        found = own.get(name, space.ranges[name])
        values, every = _values(found, cuts[name], name in summed or name in own)
        options[name] = values if name in own else np.append(values, found.extras)
        complete &= every
    if moves.requirement.kind == "weak" and stepping:
        del options[names[1]]
    lengths = np.array([0.0])
    if stepping and moves.whole and moves.longest <= MOST_JOINT_STATES:
        lengths = np.arange(1.0, moves.longest + 1)
    elif stepping:
        lengths, complete = moves.longest * 0.5 ** np.arange(12), False
        lengths = np.ceil(lengths) if moves.whole else lengths
    sizes = [len(lengths), *map(len, options.values())]
    if math.prod(sizes) <= MOST_JOINT_STATES:
        picks = np.unravel_index(np.arange(math.prod(sizes)), sizes)
    else:
        picks = tuple(
            np.random.default_rng(0).integers(sizes, size=(MOST_JOINT_STATES, len(sizes))).T
        )
        complete = False
    rows = {name: values[at] for (name, values), at in zip(options.items(), picks[1:], strict=True)}
    if not stepping:
        return Variable(rows, rows), complete
    smalls = [rows.get(name, rows[names[0]]) for name in names]
    bigs = [small + lengths[picks[0]] for small in smalls]
    inside = np.logical_and.reduce(
        [
            (big <= r.high) & ~np.isin(big, r.codes)
            for big, r in zip(bigs, moves.ranges, strict=True)
        ]
    )
    lower, higher = (
        {n: x[inside] for n, x in (rows | row).items()} for row in moves.points(smalls, bigs)
    )
    return Variable(lower, higher), complete


def _values(own: Range, cuts: list[float], each_matters: bool) -> tuple[np.ndarray, bool]:
    """Ordinary values of a feature, and whether they stand for all."""
    if each_matters and own.whole and own.room < MOST_JOINT_STATES:
        return np.setdiff1d(np.arange(own.low, own.high + 1), own.codes), True
    firsts, lasts = own.cells(cuts)
    if not each_matters:
        return lasts, True
    seen = own.sample[(own.low <= own.sample) & (own.sample <= own.high)]
    return np.setdiff1d(np.concatenate([firsts[:1], lasts, seen]), own.codes), own.room == 0
