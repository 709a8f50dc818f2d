"""Two rows that an adaptive model ranks the wrong way round, by the exact search of trees.

The model is straight between its knots, so along one feature its worst gap starts and ends on
them. The search gets plain tables with a cell for each knot, and one for each stretch between two.
What it finds is scored again by the model itself.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from mgnam.constraints import Constraints, Requirement
from mgnam.importers import columns as made
from mgnam.importers.forms import Plain, Table, Tables
from mgnam.model.axes import Category, Number, Quantity, Total
from mgnam.model.fitted import FittedModel
from mgnam.model.tables import ShapeTerm
from mgnam.schema.features import Feature
from mgnam.verify.counterexample import Counterexample
from mgnam.verify.plain.structure import Structure
from mgnam.verify.search.gaps import Goal
from mgnam.verify.search.space import SAMPLED_ROWS, Range, Space
from mgnam.verify.tables.slopes import profiles_of
from mgnam.verify.trees.branch_and_bound import TreeSearch, compile_kernels
from mgnam.verify.trees.from_tables import as_trees

MOST_CELLS = 200_000  # of one table
MOST_WHOLE_VALUES = 100  # a whole quantity with so few has a cell for each
FINE_PARTS = 8  # of a stretch between two knots
MOST_SECONDS = 2.0  # for one constraint


def worst_case(
    model: FittedModel,
    constraints: Constraints,
    required: Requirement,
    slack: float,
    deadline: float,
) -> Counterexample | None:
    if (seconds := min(deadline - time.monotonic(), MOST_SECONDS)) <= 0:
        return None
    features = {feature.name: feature for feature in model.features}
    special = {name: feature.special for name, feature in features.items()}
    space = Space({name: _range(f, constraints) for name, f in features.items()}, special)
    moves = space.moves(required)
    plain = _at_knots(model, required, space)
    if not moves.exist or plain is None:
        return None
    assert isinstance(plain.body, Tables)
    compile_kernels()
    search = TreeSearch(plain, as_trees(plain.body), space)
    moved = Structure(plain).moved(space.step(required))
    gap = search(moves, moved, Goal(slack, time.monotonic() + seconds))
    if not gap.points:
        return None
    rows = space.rows(*gap.points)
    low, high = model.score({name: rows[name].to_numpy(float) for name in rows}).tolist()
    lower, higher = (
        {name: None if math.isnan(x) else features[name].shown(x) for name, x in row.items()}
        for row in rows.to_dict("records")
    )
    example = Counterexample(*required, "grid", low - high, lower, higher, low, high)
    return example if example.gap > slack else None


def _range(feature: Feature, constraints: Constraints) -> Range:
    """A category is its level's position, as the model's terms read it."""
    low, high = constraints.bounds.get(feature.name, (feature.low, feature.high))
    if feature.levels is not None:
        low, high = max(math.ceil(low), 0), min(math.floor(high), len(feature.levels) - 1)
    low, high = float(min(low, high)), float(high)
    whole = feature.whole and low.is_integer() and high.is_integer()
    sample = np.append(
        np.clip(feature.typical, low, high), np.linspace(low, high, SAMPLED_ROWS - 1)
    )
    sign, extras = constraints.signs.get(feature.name, 1), (*feature.special, math.nan)
    return Range(low, high, sign, whole, True, extras, sample=np.rint(sample) if whole else sample)


def _at_knots(model: FittedModel, required: Requirement, space: Space) -> Plain | None:
    """The terms that the requirement's step can change. None if they make too large a table."""
    terms = [term for term in model.terms if set(term.reads) & set(required.names)]
    knots: dict[Quantity, list[float]] = defaultdict(list)
    for term in terms:
        for profile in profiles_of(term):
            knots[profile.quantity] += profile.knots.tolist()
    cells = {}
    for quantity, own in knots.items():
        # The search cannot put a sum on a knot, or both of a pair's steps.
        moves = not quantity.rates.keys().isdisjoint(required.names)
        is_fine = moves and (isinstance(quantity, Total) or required.over is not None)
        cells[quantity] = _cells(quantity, own, space, FINE_PARTS if is_fine else 1)
    position = {quantity: at for at, quantity in enumerate(cells)}
    tables = []
    for term in terms:
        cuts, amounts = zip(*(cells[quantity] for quantity in term.quantities), strict=True)
        if math.prod(map(len, amounts)) > MOST_CELLS:
            return None
        grids = np.meshgrid(*amounts, indexing="ij")
        values = _on_own_axes(term)({str(at): grid.ravel() for at, grid in enumerate(grids)})
        columns = tuple(position[quantity] for quantity in term.quantities)
        tables.append(Table(columns, cuts, values.reshape(grids[0].shape)))
    return Plain(tuple(map(_column, cells)), Tables(tuple(tables)))


def _cells(
    quantity: Quantity, knots: list[float], space: Space, parts: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cuts of a plain table's axis, and an amount in each of its cells, missing first."""
    rates = quantity.rates
    ranges = [space.ranges[name] for name in rates]
    ends = [
        (rate * own.low, rate * own.high) for rate, own in zip(rates.values(), ranges, strict=True)
    ]
    low, high = np.sort(ends).sum(axis=0).tolist()
    codes = quantity.codes if isinstance(quantity, Number) else ()
    points = np.unique([*np.clip(knots, low, high), low, high])
    points = np.unique([*points, *np.linspace(points[:-1], points[1:], parts + 1).ravel(), *codes])
    if all(own.whole for own in ranges):
        is_small = isinstance(quantity, Category) or high - low <= MOST_WHOLE_VALUES
        near = np.arange(low, high + 1) if is_small else [*np.floor(points), *np.ceil(points)]
        points = np.unique([*near, *codes])
    cuts = np.column_stack([points, np.nextafter(points, np.inf)]).ravel()
    between = np.append(points[:-1] / 2 + points[1:] / 2, points[-1])
    between = np.floor(between) if isinstance(quantity, Category) else between
    missing = low if isinstance(quantity, Total) else math.nan
    return cuts, np.array([missing, points[0], *np.column_stack([points, between]).ravel()])


def _on_own_axes(term: Any) -> Any:
    """The term as a function of its quantities themselves, which are named by their positions."""

    def renamed(at: int, quantity: Quantity) -> Any:
        return (
            Number(str(at)) if isinstance(quantity, Total) else replace(quantity, feature=str(at))
        )

    if isinstance(term, ShapeTerm):
        return replace(term, quantity=renamed(0, term.quantity))
    axes = (replace(axis, quantity=renamed(at, axis.quantity)) for at, axis in enumerate(term.axes))
    return replace(term, axes=tuple(axes))


def _column(quantity: Quantity) -> made.Column:
    if not isinstance(quantity, Total):
        return made.Feature(quantity.feature)
    fills = {a.number.feature: a.fill for a in quantity.addends}
    codes = {a.number.feature: a.number.codes for a in quantity.addends}
    return made.dominance_sum(quantity.rates, fills, codes)
