"""The two probes. Each yields pairs of points that a monotone model must rank one way."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mgnam.constraints import Group, Kind
from mgnam.verify.blackbox.axes import Axis, grid_steps, row_step

Columns = dict[str, np.ndarray]
# Scores the rows at some positions of a frame, with some columns replaced.
Scorer = Callable[[pd.DataFrame, np.ndarray, Columns], np.ndarray]


@dataclass(frozen=True)
class Rule:
    """One constraint: on a single feature, or on a feature over a lesser one."""

    kind: Kind
    axes: tuple[Axis, ...]

    @property
    def feature(self) -> str:
        return self.axes[0].name

    @property
    def over(self) -> str | None:
        return self.axes[1].name if len(self.axes) > 1 else None

    def take_step(self, start: Columns, step: float | np.ndarray) -> tuple[Columns, Columns]:
        """The points that must score lower and higher (Definitions 2.1, 2.3 and 2.5)."""
        higher, *lesser = (
            start | {axis.name: axis.stepped(start[axis.name], step)} for axis in self.axes
        )
        return (lesser[0] if lesser else start), higher

    def admits(self, start: Columns, step: float | np.ndarray) -> np.ndarray:
        """Where both points lie in the domain, and a weak pair starts on its diagonal."""
        conditions = [
            axis.contains(start[axis.name]) & axis.contains(axis.stepped(start[axis.name], step))
            for axis in self.axes
        ]
        if self.kind == "weak":
            conditions.append(np.equal(*(start[axis.name] for axis in self.axes)))
        return np.logical_and.reduce(conditions)


@dataclass(frozen=True)
class Checks:
    """A rule's checks. Each is a row of `frame`, scored with `lower` and with `higher` put in."""

    rule: Rule
    frame: pd.DataFrame
    positions: np.ndarray
    lower: Columns
    higher: Columns
    lower_scores: np.ndarray
    higher_scores: np.ndarray


def rules_of(group: Group, axes: Mapping[str, Axis]) -> list[Rule]:
    """A strong pair is a weak one too, unless opposite directions leave it no diagonal."""
    return [
        *(Rule("individual", (axes[name],)) for name in group.features),
        *(Rule("weak", (axes[a], axes[b])) for a, b in group.pairs if axes[a].sign == axes[b].sign),
        *(Rule("strong", (axes[a], axes[b])) for a, b in group.strong),
    ]


def probe_grid(
    scorer: Scorer,
    rules: Sequence[Rule],
    contexts: pd.DataFrame,
    budget: int,
    rng: np.random.Generator,
) -> Iterator[Checks]:
    """Run one group's features over their domain, in each context."""
    members = [rule.axes[0] for rule in rules if rule.kind == "individual"]
    sharing = Counter(rule.kind for rule in rules)
    designs = [
        _design(rule, members, len(contexts), max(1, budget // sharing[rule.kind]), rng)
        for rule in rules
    ]
    sides = [(positions, side) for positions, *both in designs for side in both]
    scores = iter(_score_each_point_once(scorer, contexts, sides))
    for rule, design in zip(rules, designs, strict=True):
        yield Checks(rule, contexts, *design, next(scores), next(scores))


def probe_rows(scorer: Scorer, rules: Sequence[Rule], rows: pd.DataFrame) -> Iterator[Checks]:
    """Let each real row take the step itself."""
    known: dict[tuple[str, float] | None, np.ndarray] = {}

    def scores_after(axis: Axis | None, step: float, positions: np.ndarray) -> np.ndarray:
        # A stepped row serves several rules, so it is scored once.
        key = (axis.name, step) if axis else None
        scores = known.setdefault(key, np.full(len(rows), np.nan))
        new = positions[np.isnan(scores[positions])]
        change = {axis.name: axis.stepped(_values(rows, axis)[new], step)} if axis else {}
        scores[new] = scorer(rows, new, change)
        return scores[positions]

    for rule in rules:
        step = row_step(rule.axes)
        start = {axis.name: _values(rows, axis) for axis in rule.axes}
        positions = np.flatnonzero(rule.admits(start, step))
        points = rule.take_step({name: values[positions] for name, values in start.items()}, step)
        lower = scores_after(rule.axes[1] if rule.over else None, step, positions)
        higher = scores_after(rule.axes[0], step, positions)
        yield Checks(rule, rows, positions, *points, lower, higher)


def _values(rows: pd.DataFrame, axis: Axis) -> np.ndarray:
    return rows[axis.name].to_numpy(dtype=float)


def _design(
    rule: Rule, members: Sequence[Axis], contexts: int, budget: int, rng: np.random.Generator
) -> tuple[np.ndarray, Columns, Columns]:
    """Every move of the rule, in every context, at every level of the group's other features."""
    start, steps = _moves(rule)
    levels = {
        axis.name: np.append(axis.points, np.nan) if axis.has_missing else axis.points
        for axis in members
        if axis.name not in start
    }
    context, move, *chosen = _combinations(
        [contexts, len(steps), *map(len, levels.values())], budget, rng
    )
    start = {name: values[move] for name, values in start.items()}
    start |= {name: levels[name][index] for name, index in zip(levels, chosen, strict=True)}
    return context, *rule.take_step(start, steps[move])


def _moves(rule: Rule) -> tuple[Columns, np.ndarray]:
    """The starting values of the rule's own features, each with a step that it can take."""
    steps = grid_steps(rule.axes)
    if rule.kind == "weak" and any(axis.is_count for axis in rule.axes):
        # Unit steps leave the diagonal, so here they do not imply the larger ones.
        steps = np.arange(1, min(axis.high - axis.low for axis in rule.axes) + 1)
    none = np.empty((len(rule.axes) + 1, 0))
    *values, steps = np.hstack([none, *(_starts(rule, step) for step in steps)])
    start = {axis.name: column for axis, column in zip(rule.axes, values, strict=True)}
    admitted = rule.admits(start, steps)
    return {name: column[admitted] for name, column in start.items()}, steps[admitted]


def _starts(rule: Rule, step: float) -> np.ndarray:
    """A column for each start: the values of the rule's features, then the step."""
    starts = [axis.starts(step) for axis in rule.axes]
    if rule.kind == "weak":
        diagonal = np.union1d(*starts)
        if any(axis.whole for axis in rule.axes):
            diagonal = np.unique(np.rint(diagonal))
        return np.stack([diagonal, diagonal, np.full_like(diagonal, step)])
    return np.stack([grid.ravel() for grid in np.meshgrid(*starts, [step])])


def _combinations(sizes: Sequence[int], budget: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Indices into each of `sizes`: all their combinations, or a sample of `budget`."""
    total = math.prod(sizes)
    if total > np.iinfo(np.int64).max:  # too many to number, and for two draws to meet
        return [rng.integers(size, size=budget) for size in sizes]
    numbers = np.arange(total) if total <= budget else rng.choice(total, budget, replace=False)
    indices = []
    for size in sizes:
        numbers, index = np.divmod(numbers, size)
        indices.append(index)
    return indices


def _score_each_point_once(
    scorer: Scorer, contexts: pd.DataFrame, sides: Sequence[tuple[np.ndarray, Columns]]
) -> list[np.ndarray]:
    positions = np.concatenate([positions for positions, _ in sides])
    points = {name: np.concatenate([side[name] for _, side in sides]) for name in sides[0][1]}
    identity = positions
    for values in points.values():
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        identity, _ = pd.factorize(identity * len(levels) + codes)
    _, first = np.unique(identity, return_index=True)
    scores = scorer(contexts, positions[first], {name: v[first] for name, v in points.items()})
    return np.split(scores[identity], np.cumsum([len(positions) for positions, _ in sides])[:-1])
