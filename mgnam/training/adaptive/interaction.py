"""One interaction in training: its cells, and a table in each bag."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mgnam.training.adaptive.bags import Bag
from mgnam.training.adaptive.scales import Cutting, Scale
from mgnam.training.adaptive.scouting import Key
from mgnam.training.adaptive.trees import Grower, Rules

MOST_CELLS, CELLS_PER_ROW, LONGEST_AXIS = 4096, 4, 64
DEPTH = 5
RATE, MOST_RATE = 0.2, 0.6
BRISK = 6.0  # a table that gains more per cycle is far from the noise, and takes longer steps
FORCED_SHARE = 0.7  # of the trees begin with a cut at random
PATIENCE = 5  # cycles without progress
REGIONS = 16  # of the other axes, within which an edge is judged


class Interaction:
    """A table in each bag, and what the held-out rows have gained by them."""

    def __init__(self, key: Key, bags: Sequence[Bag]) -> None:
        self.key = key
        scales = [bags[0].problem.scales[s] for s in key]
        self.cuttings = _cuttings(scales, bags[0])
        self.cells = _cells(scales, self.cuttings)
        shape = [cutting.axis.size for cutting in self.cuttings]
        points = np.indices(shape, np.uint8).reshape(len(key), -1).T.copy()
        directions = [scale.direction for scale in scales]
        depth = max(DEPTH, len(key))
        self._growers = [Grower(points, self.cuttings, directions, depth) for _ in bags]
        self._points = points
        self.tables = np.zeros((len(bags), len(points)))
        self.gain = self.pace = self._best = 0.0
        self._stalled = 0

    @property
    def growing(self) -> bool:
        return self._stalled < PATIENCE

    def boost(self, number: int, bag: Bag, rules: Rules, lots: Sequence[float]) -> float:
        """Add a tree in this bag. Returns what its held-out rows gain."""
        forced = lots[0] / FORCED_SHARE
        root = int(forced * len(self.key)) if forced < 1 else -1
        totals = bag.totals(self.cells, self.tables.shape[1])
        rate = min(RATE * np.sqrt(1 + max(self.pace, 0) / BRISK), MOST_RATE)
        change = rate * self._growers[number].grow(totals, rules, root, lots[1])
        self.tables[number] += change
        return bag.move(self.cells, change)

    def unlearned(self, bag: Bag, rules: Rules) -> np.ndarray:
        """By cell, roughly what the table has yet to take from the residuals."""
        free = Grower(self._points, self.cuttings, [0] * len(self.key), DEPTH - 1)
        totals, change = bag.totals(self.cells, len(self._points)), np.zeros(len(self._points))
        for root in range(len(self.key)):
            values = free.grow(totals, rules, root, 0.5)
            totals[:, 0] -= totals[:, 1] * values
            change += values
        return change

    def record(self, gain: float, least: float) -> None:
        self.gain, self.pace = self.gain + gain, (self.pace + gain) / 2
        self._stalled += 1
        if self.gain > self._best + least:
            self._best, self._stalled = self.gain, 0


def _cuttings(scales: Sequence[Scale], bag: Bag) -> list[Cutting]:
    """Share a budget of cells among the axes. What a short one leaves goes to the others."""
    room = float(min(MOST_CELLS, CELLS_PER_ROW * len(bag.problem.weights)))
    cuttings = {}
    for done, scale in enumerate(sorted(scales, key=lambda scale: len(scale.mass))):
        share = room ** (1 / (len(scales) - done)) + 1e-9
        cutting = scale.cut(int(np.clip(share, 3, LONGEST_AXIS)))
        if 1 < cutting.ordered < scale.ordered:
            others = [other for other in scales if other is not scale]
            cutting = scale.recut(cutting, _sharpest_edge(scale, others, bag))
        cuttings[scale] = cutting
        room /= cutting.axis.size
    return [cuttings[scale] for scale in scales]


def _sharpest_edge(scale: Scale, others: Sequence[Scale], bag: Bag) -> int:
    """Where the residuals jump most. Even edges would straddle a threshold, and blur it."""
    coarse = [other.cut(max(2, round(REGIONS ** (1 / len(others))))) for other in others]
    size = math.prod(cutting.axis.size for cutting in coarse) * len(scale.mass)
    if size > np.iinfo(np.uint16).max:
        return scale.ordered // 2
    cells = _cells(others, coarse) * np.uint16(len(scale.mass)) + scale.cells
    below = bag.totals(cells, size).reshape(-1, len(scale.mass), 2)[:, : scale.ordered].cumsum(1)
    sides = np.stack([below, below[:, -1:] - below])[:, :, :-1]
    return int((sides[..., 0] ** 2 / (sides[..., 1] + 5 * bag.weight.mean())).sum((0, 1)).argmax())


def _cells(scales: Sequence[Scale], cuttings: Sequence[Cutting]) -> np.ndarray:
    """Each row's cell in a table with these axes."""
    cells = np.zeros(len(scales[0].cells), np.uint16)
    for scale, cutting in zip(scales, cuttings, strict=True):
        cells *= cutting.axis.size
        cells += cutting.cell_of.astype(np.uint16).take(scale.cells)
    return cells
