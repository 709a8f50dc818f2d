"""A weighted mean of adaptive models, as one adaptive model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from mgnam.constraints import Constraints
from mgnam.model.axes import ORDINARY, Quantity
from mgnam.model.bands import Band
from mgnam.model.fitted import FittedModel
from mgnam.model.surfaces import Between, KnotAxis, SurfaceTerm, interpolate
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.schema.features import Columns
from mgnam.training.adaptive import exactness
from mgnam.training.adaptive.exactness import MainEffect

MOST_CELLS = 4096  # tables that would merge into more, and more than they have, stay apart


def blend(
    models: Sequence[FittedModel],
    weights: Sequence[float],
    constraints: Constraints,
    columns: Columns,
    shares: np.ndarray,
) -> FittedModel:
    """The models must share their features and restrictions. `weights` are above 0, with sum 1.

    `columns` and `shares` are the training rows of them all. The blend scores as their mean does,
    unless that would break a valley, a peak or a cap, which a mean need not keep.
    """
    mains: dict[Quantity, list[tuple[float, Any]]] = defaultdict(list)
    tables: dict[tuple[Quantity, ...], list[SurfaceTerm]] = defaultdict(list)
    bands: dict[Quantity, list[tuple[float, Band]]] = defaultdict(list)
    for model, weight in zip(models, weights, strict=True):
        for term in model.terms:
            if isinstance(term, SurfaceTerm):
                scaled = replace(term, values=_tuple(weight * term.grid))
                _merge_into(tables[tuple(axis.quantity for axis in term.axes)], scaled)
            elif isinstance(term, ShapeTerm):
                mains[term.quantity].append((weight, term))
            else:
                assert isinstance(term, TableTerm)
                mains[term.axes[0].quantity].append((weight, term))
        for band in model.bands:
            bands[band.quantity].append((weight, band))
    surfaces = [surface for alike in tables.values() for surface in alike]
    effects = [
        _restricted(_mean_effect(alike), models[0], surfaces, constraints, columns, shares)
        for alike in mains.values()
    ]
    terms = (*effects, *surfaces)
    return replace(
        models[0],
        terms=terms,
        bias=float(np.dot(weights, [model.bias for model in models])),
        means=tuple(float(shares @ term(columns)) for term in terms),
        bands=tuple(_mean_band(alike, columns) for alike in bands.values()),
    )


def _mean_effect(alike: Sequence[tuple[float, Any]]) -> MainEffect:
    first = alike[0][1]
    if isinstance(first, TableTerm):
        return replace(first, values=_tuple(sum(weight * term.grid for weight, term in alike)))
    corners = np.unique(np.concatenate([term.corners for _, term in alike]))
    values = sum(weight * np.interp(corners, term.corners, term.values) for weight, term in alike)
    states = sum(weight * np.array(term.state_values) for weight, term in alike)
    return replace(
        first, corners=_tuple(corners), values=_tuple(values), state_values=_tuple(states)
    )


def _restricted(
    effect: MainEffect,
    model: FittedModel,
    surfaces: Sequence[SurfaceTerm],
    constraints: Constraints,
    columns: Columns,
    shares: np.ndarray,
) -> MainEffect:
    """Members may turn in different places, and were centred on different rows."""
    name, restrictions = effect.features[0], model.restrictions
    shape = None if name in constraints.signs else restrictions.shapes.get(name)
    if isinstance(effect, ShapeTerm) and shape in ("valley", "peak"):
        axes = (axis for surface in surfaces for axis in surface.axes)
        knots = [axis.knots for axis in axes if axis.quantity == effect.quantity]
        corners = np.unique(np.concatenate([effect.corners, *knots]))
        line, last = np.interp(corners, effect.corners, effect.values), 1 - 2 * (shape == "peak")
        signs = last * np.where(np.arange(len(corners) - 1) < np.argmin(last * line), -1, 1)
        decimals = exactness.decimals_for(np.ptp(line) or 1)
        line = exactness.with_signs(corners, line, signs, effect.quantity, surfaces, decimals)
        effect = replace(effect, corners=_tuple(corners), values=_tuple(line))
    if name in restrictions.caps:
        return exactness.capped(effect, restrictions.caps[name], columns, shares)
    return effect


def _merge_into(alike: list[SurfaceTerm], new: SurfaceTerm) -> None:
    """A multilinear table is multilinear on any finer knots too, so merging loses nothing."""
    for at, old in enumerate(alike):
        axes = tuple(map(_common_axis, old.axes, new.axes))
        if prod(axis.size for axis in axes) <= max(MOST_CELLS, old.size + new.size):
            values = _regridded(old, axes) + _regridded(new, axes)
            alike[at] = SurfaceTerm(old.features, axes, _tuple(values))
            return
    alike.append(new)


def _common_axis(first: KnotAxis, second: KnotAxis) -> KnotAxis:
    knots = tuple(sorted({*first.knots, *second.knots}))
    cells: dict[tuple[int, int], int] = {}
    pairs = zip(first.state_cells, second.state_cells, strict=True)
    states = [cells.setdefault(pair, len(knots) + len(cells)) for pair in pairs]
    return replace(first, knots=knots, state_cells=tuple(states))


def _regridded(surface: SurfaceTerm, axes: Sequence[KnotAxis]) -> np.ndarray:
    places = []
    for at, (own, finer) in enumerate(zip(surface.axes, axes, strict=True)):
        amounts, states = np.zeros(finer.size), np.full(finer.size, ORDINARY)
        amounts[: len(finer.knots)] = finer.knots
        states[list(finer.state_cells)] = np.arange(len(finer.state_cells))
        shape = [-1 if other == at else 1 for other in range(len(axes))]
        places.append(Between(*(part.reshape(shape) for part in own.locate(amounts, states))))
    return interpolate(surface.grid, places)


def _mean_band(alike: Sequence[tuple[float, Band]], columns: Columns) -> Band:
    """The members share most of their rows, so their mean is no surer than they are."""
    weights, bands = zip(*alike, strict=True)
    first = bands[int(np.argmax(weights))]
    amounts, states = first.quantity(columns)
    state_widths = np.average([band.state_half_widths for band in bands], 0, weights)
    band = replace(
        first,
        state_half_widths=_tuple(state_widths),
        state_rows=_tuple(np.bincount(states + 1, minlength=len(state_widths) + 1)[1:]),
    )
    if not first.amounts:
        return band
    at = np.array(first.amounts)
    widths = np.average([np.interp(at, b.amounts, b.half_widths) for b in bands], 0, weights)
    nearest = np.searchsorted((at[1:] + at[:-1]) / 2, amounts[states == ORDINARY])
    rows = np.bincount(nearest, minlength=len(at))
    return replace(band, half_widths=_tuple(widths), rows=_tuple(rows))


def _tuple(values: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(values).tolist())
