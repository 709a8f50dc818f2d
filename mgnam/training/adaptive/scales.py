"""The quantities that terms may run along, with each training row's cell on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mgnam.constraints import Constraints, Group
from mgnam.model.axes import ORDINARY, Addend, Category, Number, Quantity, Total
from mgnam.model.inputs import Distribution
from mgnam.model.restrictions import Restrictions, Shape
from mgnam.model.terms import Names
from mgnam.training.rows import Rows

QUANTILE_CELLS = 224
EVEN_CELLS = 32  # of equal width, so that a long tail has cells too
COMMON_LEVELS = 48  # a category's other levels share a cell
TAIL, FENCE = 0.01, 0.3  # a term ends this many spans of the central amounts beyond their quantile
FLOAT32_NOISE = 1e-6  # sums that differ by less are the same sum, and no term may tell them apart
CURVATURE_SHAPES = ("convex", "concave", "linear")


@dataclass(frozen=True)
class Source:
    """What a scale is made from, and what its terms must obey."""

    quantity: Quantity
    owner: Names  # the feature, or the whole group of a paired one
    direction: int = 0  # 1 or -1 where the model must be monotone along it
    shape: Shape | None = None
    cap: tuple[float, float] | None = None  # in the unit of the standardized score
    states_only: bool = False

    @property
    def binds_curvature(self) -> bool:
        return self.shape in CURVATURE_SHAPES

    @property
    def may_interact(self) -> bool:
        return self.cap is None and not self.binds_curvature


@dataclass(frozen=True, eq=False)
class Scale:
    """A quantity, finely cut. The cells of its amounts come first, and then those of its states."""

    source: Source
    centres: np.ndarray  # the mean amount in each of the ordered cells
    state_cells: np.ndarray  # of each state
    cells: np.ndarray  # of each row
    mass: np.ndarray  # the share of the weight in each cell
    counts: np.ndarray  # the observations in each cell

    @property
    def ordered(self) -> int:
        return len(self.centres)

    @property
    def varies(self) -> bool:
        return int(np.count_nonzero(self.mass)) > 1


def scale_of(source: Source, rows: Rows) -> Scale:
    amounts, states = source.quantity(rows.columns)
    state_mass = np.bincount(states + 1, rows.shares, source.quantity.state_count + 1)[1:]
    if isinstance(source.quantity, Category):
        centres, state_cells = np.empty(0), _level_cells(state_mass)
        cells = state_cells[states]
    else:
        edges, centres = _cut(source, _distribution(source, amounts, states, rows))
        cells = np.searchsorted(edges, amounts)
        # A blend's members are cut as the whole table is, and may leave some cells empty.
        has_rows = np.bincount(cells, states == ORDINARY, len(centres)) > 0
        if has_rows.any() and not has_rows.all():
            centres, cells = centres[has_rows], (has_rows.cumsum() - 1)[cells]
        elif not has_rows.any():
            centres = centres[:1]
        # A state without rows has no cell yet. It will be scored as the median amount.
        state_cells = np.where(state_mass > 0, len(centres) + np.cumsum(state_mass > 0) - 1, -1)
        if state_mass.any():
            cells = np.where(states == ORDINARY, cells, state_cells[states])
    size = max(len(centres), state_cells.max(initial=0) + 1)
    mass, counts = np.bincount(cells, rows.shares, size), np.bincount(cells, rows.repeats, size)
    if len(centres):
        running = mass[: len(centres)].cumsum()
        state_cells[state_cells < 0] = np.searchsorted(running, running[-1] * (0.5 - 1e-9))
    return Scale(source, centres, state_cells, cells.astype(np.uint16), mass, counts)


def _level_cells(mass: np.ndarray) -> np.ndarray:
    """The commonest levels come first. The last cell is for the rare ones and the unseen."""
    rank = np.argsort(np.argsort(-mass.round(12), kind="stable"))
    return np.minimum(rank, min(COMMON_LEVELS, int(np.count_nonzero(mass))))


def _distribution(
    source: Source, amounts: np.ndarray, states: np.ndarray, rows: Rows
) -> Distribution:
    if source.states_only:
        return Distribution.of(np.zeros(1))
    if isinstance(source.quantity, Number):
        return rows.distributions[source.quantity.feature]
    return Distribution.of(amounts, rows.weights)


def _cut(source: Source, found: Distribution) -> tuple[np.ndarray, np.ndarray]:
    """The edges and centres of cells with about equal weight, and less in the tails."""
    values, mass = found.values, found.shares
    for _ in range(4):  # a heavy value needs only one cell
        mass = np.minimum(mass, mass.sum() / min(QUANTILE_CELLS, len(mass) / 4))
    rank = (mass.cumsum() - mass / 2) / mass.sum()
    fenced = values if source.binds_curvature else _fenced(values, rank)
    apart = np.diff(fenced) > 0
    if len(values) > QUANTILE_CELLS:
        even = np.arange(1, QUANTILE_CELLS) / QUANTILE_CELLS
        by_rank = np.searchsorted((even + (1 - np.cos(np.pi * even)) / 2) / 2, rank)
        by_width = np.floor(EVEN_CELLS * (fenced - fenced[0]) / np.ptp(fenced))
        apart &= np.diff(by_rank + by_width) > 0
    if source.binds_curvature and len(apart):  # its corners must reach the ends of the range
        apart[[0, -1]] = True
    if isinstance(source.quantity, Total) and (values != np.rint(values)).any():
        size = np.maximum(np.abs(values[1:]), np.median(np.abs(values)))
        apart &= np.diff(values) > FLOAT32_NOISE * size
    last = np.flatnonzero(apart)
    cell = np.concatenate([[0], apart.cumsum()])
    centres = np.bincount(cell, fenced * found.shares) / np.bincount(cell, found.shares)
    least, most = fenced[np.append(0, last + 1)], fenced[np.append(last, -1)]
    return values[last], _shortened(centres, most - least).clip(least, most)


def _shortened(values: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Short decimals, which a person can read in a query. Each moves by a twentieth of `room`."""
    decimals = (1 - np.floor(np.log10(np.maximum(room, 1e-300)))).clip(-22, 22)
    power = 10.0 ** np.abs(decimals)
    short = np.where(decimals > 0, np.rint(values * power) / power, np.rint(values / power) * power)
    return np.where(np.abs(short - values) < room, short, values)


def _fenced(values: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """With outliers pulled in, so that they have no leverage on a line."""
    low, high = values[np.searchsorted(rank, [TAIL, 1 - TAIL]).clip(max=len(values) - 1)]
    reach = FENCE * (high - low)
    fences = _shortened(np.array([low - reach, high + reach]), np.array(reach))
    return values.clip(*fences) if reach else values


def sources_of(
    rows: Rows, constraints: Constraints, restrictions: Restrictions, unit: float
) -> list[Source]:
    """In the order of the features. A group stands where its first member does."""
    groups = {name: g for g in constraints.groups if g.pairs for name in g.features}
    signs, sources = constraints.signs, []
    caps = {name: (low / unit, high / unit) for name, (low, high) in restrictions.caps.items()}
    placed: set[str] = set()
    for feature in rows.features:
        name = feature.name
        if feature.is_category:
            category = Category(name, len(feature.levels or ()))
            sources.append(Source(category, (name,), cap=caps.get(name)))
        elif name not in groups:
            number, shape = Number(name, feature.special), restrictions.shapes.get(name)
            sources.append(Source(number, (name,), signs.get(name, 0), shape, caps.get(name)))
        elif name not in placed:
            placed.update(groups[name].features)
            sources += _group_sources(groups[name], rows, constraints)
    return sources


def _group_sources(group: Group, rows: Rows, constraints: Constraints) -> Iterator[Source]:
    """A sum for each feature and, where it has missing or special values, a free mark of them."""
    special, signs = {f.name: f.special for f in rows.features}, constraints.signs
    addends = {}
    for name in group.features:
        median = rows.distributions[name].quantile(0.5)
        fill = float(np.clip(median, *constraints.bounds[name]))
        addends[name] = Addend(Number(name, special[name]), signs[name], fill)
    for name in group.features:
        total = Total(tuple(addends[summed] for summed in (*group.dominators(name), name)))
        yield Source(total, group.features, direction=1)
        if np.isnan(rows.ordinary[name]).any():
            yield Source(addends[name].number, group.features, states_only=True)
