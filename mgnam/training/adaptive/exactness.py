"""Last corrections to a main effect, after which the model obeys its constraints exactly.

The solver stops within a fiftieth of a standard error of them, so these are that small.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from mgnam.model.axes import Quantity
from mgnam.model.surfaces import SurfaceTerm
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.schema.features import Columns, Feature

MainEffect = ShapeTerm | TableTerm


def with_signs(
    corners: np.ndarray,
    line: np.ndarray,
    signs: np.ndarray,
    quantity: Quantity,
    surfaces: Iterable[SurfaceTerm],
    decimals: int,
) -> np.ndarray:
    """`line`, rounded, moving on each segment in its sign by at least what tables take back.

    The corners must include the tables' knots.
    """
    last_digit, needed = 10.0**-decimals, np.zeros(len(signs))
    for surface in surfaces:
        for at, axis in enumerate(surface.axes):
            if axis.quantity == quantity and len(axis.knots) > 1:
                grid = surface.grid.swapaxes(0, at)[: len(axis.knots)]
                rises = np.diff(grid, axis=0).reshape(len(axis.knots) - 1, -1)
                places = np.interp(corners, axis.knots, np.arange(len(axis.knots)))
                own = np.minimum(places[:-1].astype(np.intp), len(rises) - 1)
                least = np.where(signs > 0, rises.min(1)[own], -rises.max(1)[own])
                needed += last_digit - least * np.diff(places)
    digits = np.maximum(np.rint(signs * np.diff(line) / last_digit), np.ceil(needed / last_digit))
    moved = np.append(0, np.cumsum(signs * digits)) * last_digit
    return np.round(moved + np.round(np.median(line - moved), decimals), decimals) + 0.0


def with_curvature(
    corners: np.ndarray, line: np.ndarray, is_concave: bool, direction: int, feature: Feature
) -> tuple[np.ndarray, np.ndarray]:
    """Corners over the feature's whole range, and a line whose slopes never fall, or never rise."""
    if len(corners) < 2:
        return corners, line
    widths = np.diff(corners)
    slopes = np.diff(line) / widths
    slopes = isotonic_regression(slopes, weights=widths, increasing=not is_concave).x
    if direction:
        slopes = direction * np.maximum(direction * slopes, 0)
    bent = np.append(0, np.cumsum(slopes * widths))
    bent += np.median(line - bent)
    reaching = np.concatenate([[feature.low], corners[1:-1], [feature.high]])
    bent[[0, -1]] += slopes[[0, -1]] * (reaching - corners)[[0, -1]]
    return reaching, bent


def capped(
    term: MainEffect, cap: tuple[float, float], columns: Columns, shares: np.ndarray
) -> MainEffect:
    """Shrunk until it lies within the cap of its mean, which keeps its shape."""
    values = np.array(term.values)
    states = np.array(term.state_values if isinstance(term, ShapeTerm) else ())
    centred = np.concatenate([values, states]) - shares @ term(columns)
    excess = max(centred.min() / cap[0], centred.max() / cap[1]) * (1 + 1e-9)
    if excess <= 1:
        return term
    if isinstance(term, ShapeTerm):
        term = replace(term, state_values=tuple((states / excess).tolist()))
    return replace(term, values=tuple((values / excess).tolist()))


def decimals_for(unit: float) -> int:
    """Seven digits of a standardized score. Rounding to them keeps files and queries short."""
    return 7 - int(np.floor(np.log10(unit)))
