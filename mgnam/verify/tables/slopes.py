"""How far an adaptive model can move the wrong way along one quantity, whatever the others hold.

Between two neighbouring knots every term is straight along the quantity. A table's slope there is
a weighted mean of its slopes at the cells of its other axes, so it is at least the least of them.
The model's slope is then at least the main effect's plus every table's least.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mgnam.model.axes import Quantity
from mgnam.model.surfaces import SurfaceTerm
from mgnam.model.tables import ShapeTerm, TableTerm
from mgnam.model.terms import Term

EPSILON = float(np.finfo(np.float64).eps)
OPERATIONS = 6  # each off by half an EPSILON, between stored values and a term's share of a rise


@dataclass(frozen=True)
class Profile:
    """One term along one of its quantities: the least and most that it rises at each place."""

    quantity: Quantity
    knots: np.ndarray
    least: np.ndarray  # between each two knots, or if it `jumps`, at each knot
    most: np.ndarray
    jumps: bool = False

    @property
    def is_readable(self) -> bool:
        is_finite = all(np.isfinite(own).all() for own in (self.knots, self.least, self.most))
        return is_finite and bool((np.diff(self.knots) > 0).all())


def profiles_of(term: Term) -> Iterator[Profile]:
    """One for each axis. A term of any other kind has none."""
    if isinstance(term, ShapeTerm):
        rises = np.diff(term.values)
        yield Profile(term.quantity, np.array(term.corners), rises, rises)
    elif isinstance(term, SurfaceTerm):
        for at, axis in enumerate(term.axes):
            yield Profile(
                axis.quantity, np.array(axis.knots), *_rises(term.grid, at, len(axis.knots))
            )
    elif isinstance(term, TableTerm):
        for at, steps in enumerate(term.axes):
            least, most = _rises(term.grid, at, len(steps.edges) + 1)
            yield Profile(steps.quantity, np.array(steps.edges), least, most, jumps=True)


def falls(profiles: Sequence[Profile], direction: int) -> np.ndarray:
    """The most that the terms together fall at each place, as their quantity rises (1) or falls.

    Places are in order: the first knot, the stretch up to the second, the second knot and so on.
    Each figure allows for the rounding in its own arithmetic.
    """
    knots = np.unique(np.concatenate([profile.knots for profile in profiles]))
    rises = np.zeros((len(profiles), max(2 * len(knots) - 1, 0)))
    for row, profile in zip(rises, profiles, strict=True):
        own = profile.least if direction > 0 else -profile.most
        if profile.jumps:
            row[2 * np.searchsorted(knots, profile.knots)] = own
            continue
        segment = np.searchsorted(profile.knots, knots[:-1], side="right") - 1
        inside = (segment >= 0) & (segment < len(own))  # beyond its own knots, a term is flat
        shares = np.diff(knots)[inside] / np.diff(profile.knots)[segment[inside]]
        row[1::2][inside] = own[segment[inside]] * shares
    rounding = (OPERATIONS + len(profiles)) * EPSILON / 2 * np.abs(rises).sum(axis=0)
    return np.maximum(rounding - rises.sum(axis=0), 0.0)


def _rises(grid: np.ndarray, axis: int, ordered: int) -> tuple[np.ndarray, np.ndarray]:
    """Over all cells of the other axes, those for missing and special values included."""
    rises = np.diff(np.moveaxis(grid, axis, 0)[:ordered], axis=0)
    others = tuple(range(1, grid.ndim))
    return rises.min(axis=others), rises.max(axis=others)
