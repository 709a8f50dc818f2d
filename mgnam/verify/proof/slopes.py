"""A constraint on networks of one hidden layer, as a slope that must never be negative."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mgnam.constraints import Kind
from mgnam.model.inputs import Curve, Input, Numeric
from mgnam.model.networks import NetworkTerm


@dataclass(frozen=True)
class Summand:
    """``v @ logistic(w @ inputs + b)``; or, for a linear term, ``v @ inputs``."""

    term: NetworkTerm
    w: np.ndarray
    b: np.ndarray
    v: np.ndarray


@dataclass(frozen=True)
class Requirement:
    """`over` is the lesser feature of a pair."""

    kind: Kind
    feature: str
    over: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.feature,) if self.over is None else (self.feature, self.over)

    def __str__(self) -> str:
        return f"{self.kind} monotonicity of {' over '.join(self.names)}"


class Slope:
    """``sum_k c_k(x) logistic'(w_k . u(x) + b_k)``, the slope along a requirement's direction.

    `u` are the inputs, and `x` the raw features that they read, called `axes`. The `c_k` are
    constant between the knots of the moving features. A weak pair shares one axis: its diagonal.
    """

    def __init__(
        self, summands: Sequence[Summand], requirement: Requirement, signs: dict[str, int]
    ) -> None:
        self._direction = {name: signs[name] for name in requirement.names}
        self._same_axis = {}
        if requirement.over is not None:
            self._direction[requirement.over] *= -1
            if requirement.kind == "weak":
                self._same_axis[requirement.over] = requirement.feature
        summands = [summand for summand in summands if self._moves(summand.term)]
        reads = (self._on_axis(read) for summand in summands for read in summand.term.inputs)
        self.inputs = list(dict.fromkeys(reads))
        self.axes = list(dict.fromkeys(read.feature for read in self.inputs))
        self.axis_of_input = [self.axes.index(read.feature) for read in self.inputs]
        self.w, self.b, self._along = self._merged_units(summands)
        self._moving = [
            (at, read)
            for at, read in enumerate(self.inputs)
            if isinstance(read, Numeric) and read.feature in self._direction
        ]

    def encode(self, x: np.ndarray) -> np.ndarray:
        """The inputs at points `x`, one to a row."""
        reads = zip(self.inputs, self.axis_of_input, strict=True)
        return np.stack([read(x[:, axis]) for read, axis in reads], axis=1)

    def coefficients(self, x: np.ndarray) -> np.ndarray:
        c = np.zeros((len(x), len(self.b)))
        for at, read in self._moving:
            c += np.outer(read.derivative(x[:, self.axis_of_input[at]]), self._along[:, at])
        return c

    def pieces(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The corners of boxes that tile a box, each with constant coefficients."""
        edges = [np.array(ends) for ends in zip(low, high, strict=True)]
        for at, read in self._moving:
            axis = self.axis_of_input[at]
            if isinstance(read, Curve) and low[axis] < high[axis]:
                edges[axis] = np.union1d(edges[axis], np.clip(read.knots, low[axis], high[axis]))
        lows = np.array(list(product(*(edge[:-1] for edge in edges))))
        return lows, np.array(list(product(*(edge[1:] for edge in edges))))

    def holds_everywhere(self) -> bool:
        """Whether no `c_k` is negative anywhere, which settles all real inputs at once."""
        far = np.full(len(self.axes), 1e300)
        low, high = self.pieces(-far, far)
        return bool((self.coefficients((low + high) / 2) >= 0).all())

    def _moves(self, term: NetworkTerm) -> bool:
        return any(name in term.positions for name in self._direction)

    def _on_axis(self, read: Input) -> Input:
        """No point here is missing, so two inputs that differ only in their fill are one."""
        if not isinstance(read, Numeric):
            return read
        return replace(read, feature=self._same_axis.get(read.feature, read.feature), fill=0)

    def _merged_units(self, summands: Sequence[Summand]) -> tuple[np.ndarray, ...]:
        """Units with equal weights become one, so that what cancels does so exactly."""
        position = {read: at for at, read in enumerate(self.inputs)}
        units: dict[tuple[float, ...], np.ndarray] = {}
        for summand in summands:
            at = [position[self._on_axis(read)] for read in summand.term.inputs]
            step = np.array([self._direction.get(x.feature, 0) for x in summand.term.inputs])
            if summand.term.hidden:
                weights, biases, along = summand.w, summand.b, summand.v[:, None] * summand.w
            else:  # a constant slope is a unit that stays at 0, where logistic' is 1/4
                weights, biases, along = np.zeros((1, len(at))), np.zeros(1), 4 * summand.v[None]
            for w, b, share in zip(weights, biases, along * step, strict=True):
                unit = np.zeros(len(self.inputs))
                unit[at] = w
                units.setdefault((b, *unit), np.zeros(len(self.inputs)))[at] += share
        table = np.array(list(units)).reshape(len(units), len(self.inputs) + 1)
        return table[:, 1:], table[:, 0], np.array(list(units.values()))
