"""A constraint on networks of one hidden layer, as a slope that must never be negative."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from mgnam.constraints import Requirement
from mgnam.model.inputs import Curve, Input, Numeric
from mgnam.model.networks import NetworkTerm


class Units:
    """The hidden units of some terms, as one layer ``logistic(w @ u(x) + b)``.

    `u` are the inputs, and `x` the raw features that they read, called `axes`. The two features of
    `diagonal` are held equal, on one axis. Units with equal weights become one, so that what
    cancels does so exactly.
    """

    def __init__(self, terms: Sequence[NetworkTerm], diagonal: Sequence[str] = ()) -> None:
        self._same_axis = dict(zip(diagonal[1:], diagonal[:1], strict=True))
        reads = [[self._on_axis(read) for read in term.inputs] for term in terms]
        self.inputs = list(dict.fromkeys(read for own in reads for read in own))
        self.axes = list(dict.fromkeys(read.feature for read in self.inputs))
        axis = {name: at for at, name in enumerate(self.axes)}
        self.axis_of_input = [axis[read.feature] for read in self.inputs]
        position = {read: at for at, read in enumerate(self.inputs)}

        numbers: dict[tuple[float, ...], int] = {}
        # By feature: its input, a unit, and v_k w_kj, which is that unit's share in the slope.
        self.shares: dict[str, list[tuple[int, int, float]]] = {}
        for term, own in zip(terms, reads, strict=True):
            at = [position[read] for read in own]
            for w, b, shares in zip(*_layer(term), strict=True):
                weights = np.bincount(at, w, len(self.inputs))
                unit = numbers.setdefault((b, *weights), len(numbers))
                for name, j in term.positions.items():
                    self.shares.setdefault(name, []).append((at[j], unit, shares[j]))
        table = np.array(list(numbers)).reshape(len(numbers), len(self.inputs) + 1)
        self.w, self.b = table[:, 1:], table[:, 0]

    def encode(self, x: np.ndarray) -> np.ndarray:
        """The inputs at points `x`, one to a row."""
        reads = zip(self.inputs, self.axis_of_input, strict=True)
        return np.stack([read(x[:, axis]) for read, axis in reads], axis=1)

    def _on_axis(self, read: Input) -> Input:
        """No point here is missing, so two inputs that differ only in their fill are one."""
        if not isinstance(read, Numeric):
            return read
        return replace(read, feature=self._same_axis.get(read.feature, read.feature), fill=0)


class Slope:
    """``sum_k c_k(x) logistic'(w_k . u(x) + b_k)``, the slope along a requirement's direction.

    The `c_k` are constant between the knots of the moving features.
    """

    def __init__(self, units: Units, requirement: Requirement, signs: Mapping[str, int]) -> None:
        self.units = units
        along: dict[int, np.ndarray] = {}
        for name, direction in zip(requirement.names, (1, -1), strict=False):
            for at, unit, share in units.shares.get(name, ()):
                along.setdefault(at, np.zeros(len(units.b)))[unit] += (
                    direction * signs[name] * share
                )
        self._moving = [
            (units.axis_of_input[at], read, along[at])
            for at in sorted(along)
            if isinstance(read := units.inputs[at], Numeric)
        ]

    def coefficients(self, high: np.ndarray) -> np.ndarray:
        """In boxes that span no knot, by their upper corners. A centre can round onto a knot."""
        return self._coefficients({axis: high[:, axis] for axis, *_ in self._moving}, len(high))

    def pieces(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The corners of boxes that tile a box, each with constant coefficients."""
        edges = [np.array(ends) for ends in zip(low, high, strict=True)]
        for axis, knots in self._knots().items():
            if low[axis] < high[axis]:
                edges[axis] = np.union1d(edges[axis], np.clip(knots, low[axis], high[axis]))
        lows = np.array(list(product(*(edge[:-1] for edge in edges))))
        return lows, np.array(list(product(*(edge[1:] for edge in edges))))

    def holds_everywhere(self) -> bool:
        """Whether no `c_k` is negative anywhere, which settles all real inputs at once."""
        knots = self._knots()
        corners = np.array(list(product(*([*own, np.inf] for own in knots.values()))))
        by_axis = dict(zip(knots, corners.T, strict=True))
        return bool((self._coefficients(by_axis, len(corners)) >= 0).all())

    def _coefficients(self, high: Mapping[int, np.ndarray], boxes: int) -> np.ndarray:
        c = np.zeros((boxes, len(self.units.b)))
        for axis, read, along in self._moving:
            c += np.outer(read.derivative(high[axis]), along)
        return c

    def _knots(self) -> dict[int, list[float]]:
        knots: dict[int, list[float]] = {}
        for axis, read, _ in self._moving:
            knots.setdefault(axis, []).extend(read.knots if isinstance(read, Curve) else ())
        return knots


def _layer(term: NetworkTerm) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each unit's weights, its bias, and its weights times its output weight."""
    if not term.hidden:  # a constant slope is a unit that stays at 0, where logistic' is 1/4
        return np.zeros((1, len(term.inputs))), np.zeros(1), 4 * term.output[None]
    [(w, b)] = term.layers
    return w, b, term.output[:, None] * w
