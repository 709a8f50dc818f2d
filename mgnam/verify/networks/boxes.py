"""Branch and bound: split a box until a slope is bounded below in every part, or found negative."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mgnam.model.inputs import Line
from mgnam.verify.networks.slopes import Slope

MAX_FACETS = 2_000
MAX_CELLS = 20_000_000  # boxes times their width, which bounds the memory
WITNESSES = 8


@dataclass(frozen=True)
class Outcome:
    proved: bool
    boxes: int
    witnesses: np.ndarray  # the points found with the most negative slope, one to a row


class FeatureSpace:
    """Boxes of raw features."""

    def __init__(self, slope: Slope, low: np.ndarray, high: np.ndarray) -> None:
        self.slope, self.w, self.b = slope, slope.units.w, slope.units.b
        self.first_boxes = slope.pieces(low, high)
        self.inputs_by_axis = np.eye(len(low))[slope.units.axis_of_input]
        self.width = len(self.inputs_by_axis)

    def enclose(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each box's coefficients, the inputs at its centre, and how far they stray from it."""
        centre = (low + high) / 2
        u, *corners = map(self.slope.units.encode, (centre, low, high))  # inputs are monotone
        return self.slope.coefficients(high), u, np.abs(np.stack(corners) - u).max(axis=0)

    def reaches(self, centre: np.ndarray, radius: np.ndarray) -> np.ndarray:
        """Whether each box meets the domain."""
        return np.ones(len(centre), dtype=bool)

    def features(self, centres: np.ndarray) -> np.ndarray:
        return centres


class UnitSpace:
    """Boxes of the units' sums, for a grove that has fewer units than features.

    The slope sees the features only through those sums, so the search needs no more dimensions than
    there are units. The domain's image is a zonotope, and boxes outside its facets are dropped.
    """

    def __init__(self, slope: Slope, low: np.ndarray, high: np.ndarray) -> None:
        self._middle, self._half = (low + high) / 2, (high - low) / 2
        units = slope.units
        first, last = units.encode(np.stack([low, high]))  # the raw middle may round to an end
        generators = units.w * (last - first) / 2
        # Units often move together. Along its principal axes the image fills more of its box.
        self.w = np.linalg.svd(generators, full_matrices=False).U
        self.b = units.w @ (first + last) / 2 + units.b
        self._generators = self.w.T @ generators
        self._c = slope.coefficients(high[None])
        extent = np.abs(self._generators).sum(axis=1)
        self.first_boxes = -extent[None], extent[None]
        self.inputs_by_axis = np.eye(len(extent))
        faces = np.array(list(combinations(self._generators.T, len(extent) - 1)))
        self._normals = np.linalg.svd(faces).Vh[:, -1].T
        self._limits = np.abs(self._generators.T @ self._normals).sum(axis=0) + 1e-12 * extent.max()
        self.width = len(self._limits)

    @staticmethod
    def suits(slope: Slope) -> bool:
        units, inputs = slope.units.w.shape
        is_affine = all(isinstance(read, Line) for read in slope.units.inputs)
        is_narrow = 2 <= units < inputs == len(slope.units.axes)
        return is_affine and is_narrow and math.comb(inputs, units - 1) <= MAX_FACETS

    def enclose(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._c, (low + high) / 2, (high - low) / 2

    def reaches(self, centre: np.ndarray, radius: np.ndarray) -> np.ndarray:
        nearest = np.abs(centre @ self._normals) - radius @ np.abs(self._normals)
        return (nearest <= self._limits).all(axis=1)

    def features(self, centres: np.ndarray) -> np.ndarray:
        if not len(centres):
            return np.empty((0, len(self._half)))
        from scipy.optimize import lsq_linear  # slow to import, and seldom needed

        found = [lsq_linear(self._generators, at, (-1, 1), method="bvls").x for at in centres]
        return self._middle + self._half * np.reshape(found, (len(centres), len(self._half)))


def search(slope: Slope, low: np.ndarray, high: np.ndarray, slack: float, budget: int) -> Outcome:
    """Prove ``slope >= -slack`` between the corners `low` and `high`, within `budget` boxes."""
    space = (UnitSpace if UnitSpace.suits(slope) else FeatureSpace)(slope, low, high)
    low, high = space.first_boxes
    worst_points, worst_values = low[:0], np.zeros(0)
    boxes, budget, stuck = 0, min(budget, MAX_CELLS // space.width), False
    while len(low) and boxes + len(low) <= budget:
        boxes += len(low)
        centre, radius = (low + high) / 2, (high - low) / 2
        values, floors, influence = _bound(space.w, space.b, *space.enclose(low, high))
        negative = (values < -slack) & space.reaches(centre, 0 * radius)
        worst_values = np.concatenate([worst_values, values[negative]])
        kept = worst_values.argsort()[:WITNESSES]
        worst_points = np.concatenate([worst_points, centre[negative]])[kept]
        worst_values = worst_values[kept]
        # Once refuted, go on only where the slope may be much worse: training learns more there.
        enough = 2 * worst_values[0] if len(worst_values) else -slack
        undecided = ~(floors >= enough) & space.reaches(centre, radius)
        divisible = (low < centre) & (centre < high)  # adjacent floats have no middle
        stuck |= bool((undecided & ~divisible.any(axis=1)).any())
        split = undecided & divisible.any(axis=1)
        looseness = np.where(divisible[split], influence[split] @ space.inputs_by_axis, -1)
        low, high = _halves(low[split], high[split], looseness.argmax(axis=1))
    proved = not (stuck or len(low) or len(worst_points))
    return Outcome(proved, boxes, space.features(worst_points))


def _bound(
    w: np.ndarray, b: np.ndarray, c: np.ndarray, centre: np.ndarray, radius: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By box: the slope at its centre, a floor under it, and each input's part in the gap."""
    z, reach = centre @ w.T + b, radius @ np.abs(w).T
    # logistic' is even and has one peak, so these are its exact ends over each unit's interval.
    most = _logistic_slope(np.maximum(np.abs(z) - reach, 0))
    least = _logistic_slope(np.abs(z) + reach)
    by_intervals = np.where(c > 0, c * least, c * most).sum(axis=1)
    # Taylor's bound is tighter where units cancel. Its remainder uses |logistic'''| <= logistic'.
    terms = c * _logistic_slope(np.abs(z))
    gradient = (terms * -np.tanh(z / 2)) @ w
    size = np.abs(c) * most
    remainder = (np.abs(gradient) * radius).sum(axis=1) + (size * reach**2).sum(axis=1) / 2
    values = terms.sum(axis=1)
    return values, np.maximum(by_intervals, values - remainder), (size @ np.abs(w)) * radius


def _logistic_slope(distance: np.ndarray) -> np.ndarray:
    decay = np.exp(-distance)
    return decay / (1 + decay) ** 2


def _halves(low: np.ndarray, high: np.ndarray, axis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cut, middle = np.arange(low.shape[1]) == axis[:, None], (low + high) / 2
    return (
        np.concatenate([low, np.where(cut, middle, low)]),
        np.concatenate([np.where(cut, middle, high), high]),
    )
