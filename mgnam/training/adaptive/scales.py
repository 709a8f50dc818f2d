"""The quantities that terms may run along, with each training row's cell on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mgnam.constraints import Constraints, Group
from mgnam.model.axes import ORDINARY, Addend, Axis, Category, Number, Quantity, Total
from mgnam.model.inputs import Distribution
from mgnam.model.terms import Names
from mgnam.training.rows import Rows

FINE_CELLS = 256
# Equal sums can differ in their last digits, and a table turns that into a jump. So an edge stays
# out of gaps that narrow, and away from any round number inside a wider one.
FLOAT32_NOISE = 1e-6
OFF_CENTRE = 0.5 - np.pi / 172


@dataclass(frozen=True)
class Cutting:
    """An axis for a table, and where each of its scale's fine cells falls on it."""

    axis: Axis
    cell_of: np.ndarray
    ordered: int  # the cells that hold amounts, which come first


@dataclass(frozen=True, eq=False)
class Scale:
    axis: Axis  # finely cut
    direction: int  # 1 or -1 where terms must be monotone along it, and otherwise 0
    cells: np.ndarray  # of the rows
    mass: np.ndarray  # the observations in each cell
    centres: np.ndarray  # the mean amount in each ordered cell

    @property
    def ordered(self) -> int:
        return len(self.centres)

    def cut(self, most: int) -> Cutting:
        """Into about `most` cells. The rarest levels share one, whatever their targets."""
        if most not in self._cuttings:
            states = self.mass[self.ordered :]
            room = max(2, most // 2 if self.ordered > 1 else most - self.ordered)
            rank = np.argsort(np.argsort(-states, kind="stable"))
            state_cell = np.minimum(rank, min(room, int(np.count_nonzero(states))) - 1)
            taken = state_cell.max(initial=-1) + 1
            amount_cell = _merged(self.mass[: self.ordered], max(2, most - taken))
            self._cuttings[most] = self._cutting(amount_cell, state_cell)
        return self._cuttings[most]

    def recut(self, cutting: Cutting, edge: int) -> Cutting:
        """With its nearest edge moved to this one of the fine edges."""
        edges = np.flatnonzero(np.diff(cutting.cell_of[: self.ordered]))
        edges[np.abs(edges - edge).argmin()] = edge
        amount_cell = np.searchsorted(edges, np.arange(self.ordered))
        return self._cutting(amount_cell, cutting.cell_of[self.ordered :] - cutting.ordered)

    def _cutting(self, amount_cell: np.ndarray, state_cell: np.ndarray) -> Cutting:
        ordered = int(amount_cell.max(initial=-1)) + 1
        cell_of = np.concatenate([amount_cell, ordered + state_cell])
        axis = replace(
            self.axis,
            edges=tuple(self.axis.edges[at] for at in np.flatnonzero(np.diff(amount_cell))),
            state_cells=tuple(cell_of[list(self.axis.state_cells)].tolist()),
        )
        return Cutting(axis, cell_of, ordered)

    @cached_property
    def _cuttings(self) -> dict[int, Cutting]:
        return {}


@dataclass(frozen=True)
class Source:
    """What a scale is made from."""

    quantity: Quantity
    owner: Names
    direction: int = 0
    states_only: bool = False

    def scale(self, rows: Rows) -> Scale:
        amounts, states = self.quantity(rows.columns)
        weights, ordinary = rows.shares * rows.count, states == ORDINARY
        edges = centres = np.empty(0)
        cells = np.zeros(len(states), np.uint16 if self.quantity.state_count < 2**15 else np.uint32)
        if not isinstance(self.quantity, Category):
            known = np.zeros(ordinary.sum()) if self.states_only else amounts[ordinary]
            edges, centres = self._fine(known, None if rows.weights is None else weights[ordinary])
            cells[ordinary] = np.searchsorted(edges, known)
        state_cells = len(centres) + np.arange(self.quantity.state_count)
        cells[~ordinary] = state_cells[states[~ordinary]]
        mass = np.bincount(cells, weights, len(centres) + len(state_cells))
        if len(centres):  # a state with no rows is scored as the median amount
            running = mass[: len(centres)].cumsum()
            median = np.searchsorted(running, running[-1] * (0.5 - 1e-9))
            seen = mass[len(centres) :] > 0
            state_cells = np.where(seen, len(centres) + seen.cumsum() - 1, median)
            cells[~ordinary] = state_cells[states[~ordinary]]
            mass = np.concatenate([mass[: len(centres)], mass[len(centres) :][seen]])
        axis = Axis(self.quantity, self.owner, tuple(edges.tolist()), tuple(state_cells.tolist()))
        return Scale(axis, self.direction, cells, mass, centres)

    def _fine(self, amounts: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """The edges and centres of cells with about equal weight."""
        found = Distribution.of(amounts, weights)
        values, gaps = found.values, np.diff(found.values)
        apart = np.diff(_merged(found.shares, FINE_CELLS)) > 0
        is_sum = isinstance(self.quantity, Total) and len(self.quantity.addends) > 1
        if is_sum and (values != np.rint(values)).any():
            size = np.maximum(np.abs(values[1:]), np.median(np.abs(values)))
            apart &= gaps > FLOAT32_NOISE * size
        last = np.flatnonzero(apart)
        edges = values[last] + gaps[last] * (OFF_CENTRE if is_sum else 0.5)
        edges = np.where(edges < values[last + 1], edges, values[last])  # adjacent floats
        cell = np.concatenate([[0], apart.cumsum()])
        centres = np.bincount(cell, values * found.shares) / np.bincount(cell, found.shares)
        return edges, centres.clip(values[np.append(0, last + 1)], values[np.append(last, -1)])


def sources_of(rows: Rows, constraints: Constraints) -> list[Source]:
    """In the order of the features. A group stands where its first member does."""
    groups = {name: g for g in constraints.groups if g.pairs for name in g.features}
    signs, sources = constraints.signs, []
    placed: set[str] = set()
    for feature in rows.features:
        name = feature.name
        if feature.is_category:
            sources.append(Source(Category(name, len(feature.levels or ())), (name,)))
        elif name not in groups:
            sources.append(Source(Number(name, feature.special), (name,), signs.get(name, 0)))
        elif name not in placed:
            placed.update(groups[name].features)
            sources += _group_sources(groups[name], rows, constraints)
    return sources


def _group_sources(group: Group, rows: Rows, constraints: Constraints) -> Iterator[Source]:
    """A sum for each feature and, where it has missing or special values, a free mark of them."""
    special, signs = {f.name: f.special for f in rows.features}, constraints.signs
    addends = {}
    for name in group.features:
        median = Distribution.of(rows.ordinary[name], rows.weights).quantile(0.5)
        fill = float(np.clip(median, *constraints.bounds[name]))
        addends[name] = Addend(Number(name, special[name]), signs[name], fill)
    for name in group.features:
        total = Total(tuple(addends[summed] for summed in (*group.dominators(name), name)))
        yield Source(total, group.features, direction=1)
        if np.isnan(rows.ordinary[name]).any():
            yield Source(addends[name].number, group.features, states_only=True)


def _merged(mass: np.ndarray, most: int) -> np.ndarray:
    """Join neighbours into at most so many cells, which are narrower in the tails."""
    if len(mass) <= most:
        return np.arange(len(mass))
    for _ in range(4):  # a heavy value needs only one cell
        mass = np.minimum(mass, mass.sum() / most)
    middles = (mass.cumsum() - mass / 2) / mass.sum()
    even = np.arange(1, most) / most
    cuts = (even + (1 - np.cos(np.pi * even)) / 2) / 2
    return np.append(0, (np.diff(np.searchsorted(cuts, middles)) > 0).cumsum())
