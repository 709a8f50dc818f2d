"""The most probable coefficients that obey the constraints, by cutting planes.

Along a monotone scale, the main effect's rise on each segment, plus the least rise of every table
there, must have the declared sign. So a table may borrow slope from its main effects.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import isotonic_regression, nnls

from mgnam.training.adaptive.blocks import Block

TOLERANCE = 0.02  # of a standard error. `exactness` removes what violations remain
SOFTNESS = 1e-6  # keeps nearly equal constraints from making the dual problem singular
Placed = tuple[Block, slice]  # and where its coefficients stand


@dataclass(frozen=True)
class _Table:
    columns: slice
    rises: np.ndarray  # (own segments, nodes of the other axes, coefficients)
    segments: np.ndarray  # its own, for each of the main effect's
    shares: np.ndarray  # the signed part of its rise that falls on each of the main effect's


@dataclass(frozen=True)
class _Bounds:
    """``rows @ coefficients[columns]``, plus the tables' least rises, is at least `least`."""

    columns: slice
    rows: np.ndarray
    least: float = 0.0
    tables: Sequence[_Table] = ()

    def violated(self, coefficients: np.ndarray) -> np.ndarray:
        """Planes ``(a, b)`` that need ``a @ coefficients >= b``, where that fails."""
        margins = self.rows @ coefficients[self.columns] - self.least
        worst = []
        for table in self.tables:
            rises = (table.rises @ coefficients[table.columns])[table.segments]
            rises *= table.shares[:, None]
            worst.append(rises.argmin(1))
            margins += rises.min(1)
        failing = np.flatnonzero(margins < -1e-12)
        planes = np.zeros((len(failing), len(coefficients) + 1))
        if len(failing):
            planes[:, self.columns], planes[:, -1] = self.rows[failing], self.least
            for table, nodes in zip(self.tables, worst, strict=True):
                rises = table.rises[table.segments[failing], nodes[failing]]
                planes[:, table.columns] = rises * table.shares[failing, None]
        return planes


class Projection:
    """It remembers the planes that bound, and starts from them when it is called again."""

    def __init__(self, placed: Sequence[Placed]) -> None:
        self._placed = placed
        self.signs: dict[int, np.ndarray] = {}  # by scale, that of each segment of its main effect
        self.is_met = False
        self._bounds: list[_Bounds] | None = None
        self._planes = np.empty((0, placed[-1][1].stop + 1))

    def __call__(
        self, mean: np.ndarray, inverse: np.ndarray, dispersion: float, rounds: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and the normal of each plane that binds, scaled by its multiplier.

        The covariance is `inverse` times the dispersion.
        """
        if self._bounds is None:
            self._bounds = list(self._bounds_at(mean))
        coefficients, multipliers, new = mean, np.empty(0), self._planes
        planes, pulls = new[:0], new[:0, :-1]
        self.is_met = not self._bounds
        for _ in range(rounds if self._bounds else 0):
            new = np.vstack([new, *(bounds.violated(coefficients) for bounds in self._bounds)])
            pull = new[:, :-1] @ inverse * dispersion
            errors = np.sqrt(np.maximum((pull * new[:, :-1]).sum(1), 1e-300))
            matters = new[:, -1] - new[:, :-1] @ coefficients > TOLERANCE * errors
            if not matters.any():
                self.is_met = True
                break
            planes = np.vstack([planes, new[matters] / errors[matters, None]])
            pulls = np.vstack([pulls, pull[matters] / errors[matters, None]])
            multipliers = _dual(pulls @ planes[:, :-1].T, planes[:, -1] - planes[:, :-1] @ mean)
            coefficients, binds = mean + multipliers @ pulls, multipliers > 0
            planes, pulls, multipliers, new = (
                planes[binds],
                pulls[binds],
                multipliers[binds],
                new[:0],
            )
        self._planes = planes
        return coefficients, planes[:, :-1] * (multipliers * np.sqrt(dispersion))[:, None]

    def _bounds_at(self, mean: np.ndarray) -> Iterator[_Bounds]:
        for block, columns in self._placed:
            if not block.is_table:
                if (signs := _signs(block, mean[columns])) is not None:
                    self.signs[block.key[0]] = signs
                    yield _slopes(block, columns, signs, self._placed)
                yield from _shape_and_cap(block, columns)


def _dual(correlations: np.ndarray, shortfalls: np.ndarray) -> np.ndarray:
    """The multipliers m >= 0 with the least ``m @ correlations @ m / 2 - m @ shortfalls``."""
    correlations.flat[:: len(shortfalls) + 1] += SOFTNESS
    root = lapack.dpotrf(correlations)[0]
    return nnls(root, lapack.dtrtrs(root, shortfalls, trans=1)[0], maxiter=50 * len(root))[0]


def _signs(main: Block, unconstrained: np.ndarray) -> np.ndarray | None:
    """A valley or a peak turns at the knot where that departs least from the free fit."""
    [basis] = main.bases
    source, segments = basis.scale.source, len(basis.knots) - 1
    if segments < 1 or not (source.direction or source.shape in ("valley", "peak")):
        return None
    if source.direction:
        return np.full(segments, source.direction)
    last = 1 if source.shape == "valley" else -1
    values = last * (basis.at_nodes[: segments + 1, main.chosen] @ unconstrained)
    mass = np.bincount(np.rint(basis.places).astype(np.intp), basis.scale.mass)[: segments + 1]

    def error(knots: slice, rising: bool) -> float:
        pooled = isotonic_regression(values[knots], weights=mass[knots], increasing=rising).x
        return float(mass[knots] @ (pooled - values[knots]) ** 2)

    errors = [error(slice(k), False) + error(slice(k, None), True) for k in range(1, segments + 1)]
    turn = int(np.argmin(errors))
    turn += values[turn + 1] < values[turn]
    return last * np.where(np.arange(segments) < turn, -1, 1)


def _slopes(main: Block, columns: slice, signs: np.ndarray, placed: Sequence[Placed]) -> _Bounds:
    [basis], [scale] = main.bases, main.key
    at_knots, tables = basis.at_nodes[: len(basis.knots), main.chosen], []
    for block, own in placed:
        if block.is_table and scale in block.key and len(block.chosen):
            axis = block.key.index(scale)
            coarse = block.bases[axis]
            values = np.moveaxis(block.at_nodes(block.chosen), axis, 0)[: len(coarse.knots)]
            rises = (values[1:] - values[:-1]).reshape(len(values) - 1, -1, len(block.chosen))
            places = coarse.places[basis.knots]  # the main effect has all of the table's knots
            tables.append(_Table(own, rises, places[:-1].astype(np.intp), signs * np.diff(places)))
    return _Bounds(columns, signs[:, None] * (at_knots[1:] - at_knots[:-1]), tables=tables)


def _shape_and_cap(main: Block, columns: slice) -> Iterator[_Bounds]:
    [basis] = main.bases
    source = basis.scale.source
    if source.shape in ("convex", "concave"):
        corners = basis.scale.centres[basis.knots]
        rises = np.diff(basis.at_nodes[: len(corners), main.chosen], axis=0)
        bends = np.diff(rises / (np.diff(corners) / (np.ptp(corners) or 1))[:, None], axis=0)
        yield _Bounds(columns, bends if source.shape == "convex" else -bends)
    if source.cap is not None:
        yield _Bounds(columns, basis.at_nodes[:, main.chosen], source.cap[0])
        yield _Bounds(columns, -basis.at_nodes[:, main.chosen], -source.cap[1])
