"""One small tree, monotone along the axes that must be. Its points are cells, or rows.

Nodes are numbered from 1, and the children of n are 2n and 2n + 1. A cut between two ordered cells
of a monotone axis keeps all leaves on one side below a middle value, and the rest above it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mgnam.training.adaptive.kernels import compiled
from mgnam.training.adaptive.scales import Cutting

VALUE, LOW, HIGH, AXIS, GAIN = range(5)  # the columns of a tree's nodes
ORDERED, SIZE, DIRECTION = range(3)  # the columns of its axes
LONGEST_STEP = 4.0  # in score
CUT_STRIDE = 3  # a node tries every third cut of a long axis, which smooths a sum of trees
LONG_AXIS = 8


class Rules(NamedTuple):
    ridge: float
    least_weight: float  # of a leaf


class Grower:
    """Grows trees on fixed points, each with a cell on every axis. It is for one thread."""

    def __init__(
        self, points: np.ndarray, cuttings: Sequence[Cutting], directions: Sequence[int], depth: int
    ) -> None:
        self.points = points
        self._axes = np.array(
            [(c.ordered, c.axis.size, way) for c, way in zip(cuttings, directions, strict=True)]
        )
        widest = self._axes[:, SIZE].max()
        self._depth, self._shape = depth, (len(cuttings), widest, 2)
        self._root = np.zeros((2 ** (depth + 1), 5))
        self._root[:, AXIS], self._root[1, [LOW, HIGH]] = -1, (-LONGEST_STEP, LONGEST_STEP)
        self._goes_right = np.empty((2**depth, widest), np.uint8)
        self._room = np.empty(widest, np.int64), np.empty(widest)

    def grow(self, totals: np.ndarray, rules: Rules, root: int, lot: float) -> np.ndarray:
        """Each point's leaf value, from its residual and weight.

        A pure interaction offers no first cut, so unless `root` is -1 the first cut is on that
        axis, at the share `lot` of the weight.
        """
        nodes, node_of = self._root.copy(), np.ones(len(totals), np.intp)
        for level in range(self._depth):
            forced = level == 0 and root >= 0
            among = (root, root + 1) if forced else (0, len(self._axes))
            sums = np.zeros((2**level, *self._shape))
            _add_up(self.points, totals, node_of, 2**level, *among, sums)
            _cut_level(
                sums, self._axes, *among, *rules, forced, lot, nodes, self._goes_right, *self._room
            )
            _descend(self.points, nodes, self._goes_right, node_of)
        self.nodes = nodes
        return nodes[:, VALUE].take(node_of)

    def paths(self) -> list[tuple[set[int], float]]:
        """For each cut of the last tree: the axes from the root down to it, and its gain."""
        axes, gains = self.nodes[:, AXIS].astype(int).tolist(), self.nodes[:, GAIN].tolist()
        return [
            ({axes[node >> up] for up in range(node.bit_length())}, gains[node])
            for node in range(1, len(axes))
            if axes[node] >= 0
        ]


@compiled
def _add_up(
    points: np.ndarray,
    totals: np.ndarray,
    node_of: np.ndarray,
    first: int,
    begin: int,
    end: int,
    sums: np.ndarray,
) -> None:
    """By node from `first` on, axis from `begin` to `end`, and cell: the residual and weight."""
    for point in range(len(points)):
        residual, weight = totals[point, 0], totals[point, 1]
        if weight > 0 and node_of[point] >= first:
            at = np.uint64(node_of[point] - first)
            for axis in range(np.uint64(begin), np.uint64(end)):
                sums[at, axis, points[point, axis], 0] += residual
                sums[at, axis, points[point, axis], 1] += weight


@compiled
def _descend(
    points: np.ndarray, nodes: np.ndarray, goes_right: np.ndarray, node_of: np.ndarray
) -> None:
    for point in range(len(points)):
        node = node_of[point]
        if nodes[node, AXIS] >= 0:
            node_of[point] = (
                2 * node + goes_right[node, points[point, np.uint64(nodes[node, AXIS])]]
            )


@compiled
def _cut_level(
    sums: np.ndarray,
    axes: np.ndarray,
    begin: int,
    end: int,
    ridge: float,
    least_weight: float,
    forced: bool,
    lot: float,
    nodes: np.ndarray,
    goes_right: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Give each node of one level its best cut, if any gains."""
    first = len(sums)
    for node in range(first, 2 * first):
        if node > 1 and nodes[node // 2, AXIS] < 0:
            continue
        merit = -np.inf if forced else 0.0
        for axis in range(begin, end):
            cells = sums[node - first, axis]
            _arrange(cells, axes[axis], ridge + 4 * least_weight, lot * forced, order, keys)
            merit, cut = _best_cut(
                cells, axes[axis], order, ridge, least_weight, forced, lot, merit, nodes, node
            )
            if cut >= 0:
                nodes[node, AXIS] = axis
                for place in range(axes[axis, SIZE]):
                    goes_right[node, order[place]] = place > cut


@compiled
def _arrange(
    cells: np.ndarray,
    axis: np.ndarray,
    ridge: float,
    shuffle: float,
    order: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Line the cells up: states by their mean residual, and the amounts as one run among them."""
    ordered, size, way = axis[ORDERED], axis[SIZE], axis[DIRECTION]
    residual = weight = run_residual = run_weight = 0.0
    for cell in range(size if ordered < size else 0):
        residual, weight = residual + cells[cell, 0], weight + cells[cell, 1]
        if cell < ordered:
            run_residual, run_weight = residual, weight
    if way == 0 and 0 < ordered < size:  # a free run rises too, so that states join the right end
        excess = trend = 0.0
        for cell in range(ordered):
            excess += cells[cell, 0] - cells[cell, 1] * run_residual / (run_weight + ridge)
            trend += excess
        way = -1 if trend > 0 else 1
    mean = residual / (weight + ridge)
    for count in range(size):
        cell, own, mass, name = count, cells[count, 0], cells[count, 1], count
        if count < ordered:
            cell = ordered - 1 - count if way < 0 else count
            own, mass, name = run_residual, run_weight, 0
        key = (own - mean * mass) / (mass + ridge) if ordered < size else 0.0
        if shuffle and ordered < size:
            key = (name + 1) ** 2 * shuffle * 997 % 1
        place = count
        while place and keys[place - 1] > key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, cell


@compiled
def _best_cut(
    cells: np.ndarray,
    axis: np.ndarray,
    order: np.ndarray,
    ridge: float,
    least_weight: float,
    forced: bool,
    lot: float,
    merit: float,
    nodes: np.ndarray,
    node: int,
) -> tuple[float, int]:
    """Write the children of a cut that beats `merit`. Its merit and place in `order`, or -1."""
    ordered, size, low, high = axis[ORDERED], axis[SIZE], nodes[node, LOW], nodes[node, HIGH]
    residual = weight = 0.0
    for cell in range(size):
        residual, weight = residual + cells[cell, 0], weight + cells[cell, 1]
    whole = min(max(residual / (weight + ridge), low), high)
    before = whole * (2 * residual - (weight + ridge) * whole)
    best, tried, left_residual, left_weight = -1, int(lot * 1e6) + node, 0.0, 0.0
    for place in range(size - 1):
        cell = order[place]
        left_residual, left_weight = left_residual + cells[cell, 0], left_weight + cells[cell, 1]
        right_residual, right_weight = residual - left_residual, weight - left_weight
        if cells[cell, 1] == 0 or min(left_weight, right_weight) < least_weight:
            continue
        inside = cell < ordered and order[place + 1] < ordered
        tried += 1
        if tried % CUT_STRIDE and size > LONG_AXIS and not forced and (inside or ordered == 0):
            continue
        left = min(max(left_residual / (left_weight + ridge), low), high)
        right = min(max(right_residual / (right_weight + ridge), low), high)
        binds = inside and axis[DIRECTION] != 0
        if binds and left > right:
            left = right = whole
        gain = left * (2 * left_residual - (left_weight + ridge) * left) - before
        gain += right * (2 * right_residual - (right_weight + ridge) * right)
        found = -abs(left_weight / weight - lot) if forced else gain
        if found > merit:
            merit, best, nodes[node, GAIN], middle = found, place, gain, (left + right) / 2
            lower, upper = 2 * node, 2 * node + 1
            nodes[lower, VALUE], nodes[upper, VALUE] = left, right
            nodes[lower, LOW], nodes[lower, HIGH] = low, middle if binds else high
            nodes[upper, LOW], nodes[upper, HIGH] = middle if binds else low, high
    return merit, best
