"""The exact worst gap of a sum of trees, by branch and bound."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints, Requirement
from mgnam.importers.columns import Feature
from mgnam.importers.forms import LEAF, Plain, Trees
from mgnam.verify.search.gaps import Gap, Goal
from mgnam.verify.search.space import Moves, Space
from mgnam.verify.trees import kernels
from mgnam.verify.trees.kernels import Boxes, Nodes, Stack, Variables
from mgnam.verify.trees.states import Choices, choices, cuts_of

MOST_BYTES = 400_000_000  # for each of the tests, the boxes and the stack
MOST_BOXES = 2_000_000
WORK_AT_ONCE = 2_000_000  # between looks at the clock: some milliseconds
CLIMBS, CLIMBS_FOR_A_VERDICT = 12, 3
TREES_IN_A_CLIMB = 1_000_000  # walks of a tree: some tens of milliseconds


class TooLarge(Exception):
    """The boxes would take more memory or time than there is."""


@dataclass(frozen=True)
class TreeSearch:
    plain: Plain
    trees: Trees
    space: Space

    def __call__(self, moves: Moves, moved: list[int], goal: Goal) -> Gap:
        """Search the steps of one requirement, which can change the columns `moved`."""
        trees = self.trees
        differs = np.isin(trees.column, moved)
        for splits in reversed(trees.layers):
            differs[splits] |= differs[trees.left[splits]] | differs[trees.right[splits]]
        roots = trees.roots[differs[trees.roots]]
        if not len(roots):
            return Gap(0.0, 0.0)
        splits = np.concatenate(trees.below(roots))
        columns = self.plain.columns
        read = [columns[position] for position in np.unique(trees.column[splits])]
        options = choices(self.space, moves, cuts_of(trees, splits, columns), read)
        if not all(map(len, options.variables)):
            return Gap(0.0, 0.0 if options.complete else math.inf)
        variables, pieces = _variables(options, goal.shortest_steps)
        floor = best = goal.floor / pieces
        bound, parts = math.inf, 0
        with suppress(TooLarge):
            nodes = self._nodes(options, splits, differs)
            height, point = _climb(roots, nodes, variables, goal)
            if (best := max(best, height)) <= goal.enough:
                boxes = _boxes(roots, len(trees.layers), nodes, variables, best, goal.deadline)
                best, bound, parts = _descend(boxes, variables, best, point, goal)
        bound = bound * pieces if options.complete else math.inf
        if best <= floor:
            return Gap(0.0, bound, parts=parts)
        return Gap(best, bound, options.points(point - variables.starts[:-1]), parts)

    def _nodes(self, options: Choices, splits: np.ndarray, differs: np.ndarray) -> Nodes:
        trees, columns = self.trees, self.plain.columns
        sets = np.zeros(len(trees.column))
        sets[list(trees.members)] = 1 + np.arange(len(trees.members))
        kinds = np.column_stack([trees.column, trees.threshold, trees.missing_left, sets])[splits]
        _, examples, tests = np.unique(
            kinds.view("V32").ravel(), return_index=True, return_inverse=True
        )
        examples, width = splits[examples], max(map(len, options.variables))
        if 2 * len(examples) * width > MOST_BYTES:
            raise TooLarge
        variable = np.zeros((2, len(examples)), np.int64)
        goes_left = np.zeros((2, len(examples), width), bool)
        for row, name in enumerate(("lower", "higher")):
            sides = [getattr(own, name) for own in options.variables]
            owner = {feature: at for at, side in enumerate(sides) for feature in side}
            frame = self.space.frame({f: values for side in sides for f, values in side.items()})
            for position in np.unique(trees.column[examples]).tolist():
                own = np.flatnonzero(trees.column[examples] == position)
                variable[row, own] = at = owner[columns[position].features[0]]
                values = columns[position].values(frame)[: len(options.variables[at])]
                goes_left[row, own, : len(values)] = trees.goes_left(examples[own, None], values)
        test = np.full(len(trees.column), LEAF)
        test[splits] = tests
        return Nodes(test, trees.left, trees.right, trees.value, differs, variable, goes_left)


@cache
def compile_kernels() -> None:
    """On a stump: numba compiles once on a machine, and then loads the result in each process."""
    X, constraints = pd.DataFrame({"x": [0, 1]}), Constraints(increasing=["x"])
    stump = Trees.one(
        *np.array([[0, 0.5, 0, 1, 2, 0], [LEAF, 0, 0, 0, 0, 1], [LEAF, 0, 0, 0, 0, 0]]).T
    )
    space = Space.of(X, constraints, {})
    search = TreeSearch(Plain((Feature("x"),), Trees.joined([stump])), Trees.joined([stump]), space)
    search(space.moves(Requirement("individual", "x")), [0], Goal(0.0, math.inf))


def _variables(options: Choices, shortest_steps: bool) -> tuple[Variables, int]:
    """With the most steps of the kind searched that one of the requirement's can be cut into."""
    moves, ends = (
        options.moves,
        [own.cells for own in options.variables[: options.ends] if own.cells],
    )
    shortest, longest, pieces = 1.0 if moves.whole else math.ulp(0), float(moves.longest), 1
    can_be_cut = (
        ends and moves.requirement.kind != "weak" and not any(r.codes for r in moves.ranges)
    )
    if shortest_steps and can_be_cut and longest > shortest:
        reach = max(max(-own.low, own.high) for own in moves.ranges)
        longest = 1.0 if moves.whole else min(longest, 4 * math.ulp(reach))
        pieces = sum(len(firsts) for firsts, _ in ends)
    firsts, lasts = (np.concatenate([[], *(cells[side] for cells in ends)]) for side in (0, 1))
    starts = np.cumsum([0, *map(len, options.variables)])
    return Variables(starts, len(ends), firsts, lasts, shortest, longest, moves.whole), pieces


def _boxes(
    roots: np.ndarray, depth: int, nodes: Nodes, variables: Variables, floor: float, deadline: float
) -> Boxes:
    """None at all if the trees' best boxes already add up to no more than `floor`."""
    room, states = np.empty(MOST_BOXES), variables.starts[-1]
    boxes = _empty_boxes(np.zeros(1, np.int64), 0, states)

    def each_tree() -> Iterator[tuple[int, int]]:
        for tree in enumerate(roots.tolist()):
            if time.monotonic() > deadline:
                raise TooLarge
            yield tree

    falls, used = [], 0
    for _, root in each_tree():
        count = kernels.walk(root, depth, nodes, variables, room[used:], boxes.words[:0], boxes)
        if count < 0:
            raise TooLarge
        falls.append(room[used : used + count])
        used += count
    if sum(own.max(initial=-math.inf) for own in falls) <= floor:
        return boxes
    words = np.cumsum([0, *(-(-len(own) // 64) for own in falls)])
    most_read = min(2 * depth, len(variables.starts) - 1)
    if words[-1] * (8 * states + 64 * 4 * most_read) > MOST_BYTES:
        raise TooLarge
    boxes = _empty_boxes(words, most_read, states)
    for tree, root in each_tree():
        places = 64 * words[tree] + np.argsort(np.argsort(-falls[tree]))
        boxes.falls[places] = falls[tree]
        kernels.walk(root, depth, nodes, variables, falls[tree], places, boxes)
    return boxes


def _empty_boxes(words: np.ndarray, most_read: int, states: int) -> Boxes:
    reads = np.full((64 * words[-1], most_read), -1, np.int32)
    return Boxes(
        words, np.full(len(reads), np.nan), reads, np.zeros((words[-1], states), np.uint64)
    )


def _climb(
    roots: np.ndarray, nodes: Nodes, variables: Variables, goal: Goal
) -> tuple[float, np.ndarray]:
    """The best of some climbs from random points. It decides most models, and raises the bar."""
    count, halfway = len(variables.starts) - 1, (time.monotonic() + goal.deadline) / 2
    best, point = -math.inf, np.zeros(count, np.int64)
    tries = min(2 * variables.starts[-1], TREES_IN_A_CLIMB // len(roots) + 1)
    for seed in range(CLIMBS_FOR_A_VERDICT if goal.shortest_steps else CLIMBS):
        reached = np.zeros(count, np.int64)
        draws = np.random.default_rng(seed).random((count + tries, 4))
        if (height := kernels.climb(roots, nodes, variables, draws, reached)) > best:
            best, point = height, reached
        if best > goal.enough or time.monotonic() > halfway:
            break
    return best, point


def _descend(
    boxes: Boxes, variables: Variables, best: float, point: np.ndarray, goal: Goal
) -> tuple[float, float, int]:
    """The best fall, whose states replace `point`; a bound on all; and the parts examined."""
    words, states = boxes.forbids.shape
    depth = min(states + 2, MOST_BYTES // (2 * (states + 8 * words)))
    stack = Stack(
        np.empty((depth, states), bool),
        np.empty((depth, words), np.uint64),
        np.empty((depth, len(point)), bool),
        np.empty(depth),
    )
    stack.states[0], stack.changed[0], stack.bounds[0] = True, True, math.inf
    stack.live[0] = np.packbits(~np.isnan(boxes.falls), bitorder="little").view(np.uint64)
    size, parts = int(words > 0), 0
    while size < depth:
        size, best, more = kernels.descend(boxes, variables, stack, size, best, point, WORK_AT_ONCE)
        parts += more
        if not size or best > goal.enough or time.monotonic() > goal.deadline:
            break
    return best, float(stack.bounds[:size].max(initial=best)), parts
