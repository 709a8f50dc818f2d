"""The paper's kind of term: a small network of logistic units, or a linear function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from mgnam.model.inputs import Curve, Input, Numeric
from mgnam.model.losses import logistic
from mgnam.model.terms import Names, Term
from mgnam.schema.features import Columns, ordinary
from mgnam.schema.special import Codes

Layer = tuple[np.ndarray, np.ndarray]  # weights with a row for each unit, and biases


@dataclass(frozen=True)
class NetworkTerm(Term):
    """``v @ logistic(w @ inputs + b)`` with one hidden layer, and ``v @ inputs`` with none."""

    features: Names
    inputs: tuple[Input, ...]
    hidden: tuple[int, ...]  # the width of each hidden layer
    added: bool = False  # an interaction, beside the terms that its features already have
    # Special values, which reach a line or a curve as missing values do.
    codes: Codes = field(default_factory=dict, hash=False)
    # Each hidden layer's weights and biases, then the output weights. None before training.
    weights: tuple[float, ...] = ()
    kind: Literal["network"] = "network"

    def __call__(self, columns: Columns) -> np.ndarray:
        # Unlike BLAS, einsum rounds a row the same way wherever it stands, and starts no threads.
        values = self.encode(columns)
        for w, b in self.layers:
            values = logistic(np.einsum("ki,in->kn", w, values) + b[:, None])
        return np.einsum("k,kn->n", self.output, values)

    @property
    def size(self) -> int:
        widths = (len(self.inputs), *self.hidden)
        return sum((before + 1) * units for before, units in pairwise(widths)) + widths[-1]

    def knots(self, feature: str) -> Sequence[float]:
        curves = (read for read in self.inputs if isinstance(read, Curve))
        return next((curve.knots for curve in curves if curve.feature == feature), ())

    @cached_property
    def layers(self) -> list[Layer]:
        layers, rest = [], np.array(self.weights)
        for before, units in pairwise((len(self.inputs), *self.hidden)):
            w, b, rest = np.split(rest, [units * before, units * (before + 1)])
            layers.append((w.reshape(units, before), b))
        return layers

    @cached_property
    def output(self) -> np.ndarray:
        return np.array(self.weights[-(len(self.inputs), *self.hidden)[-1] :])

    @cached_property
    def positions(self) -> dict[str, int]:
        """Where the value of each feature that is a number stands among the inputs."""
        numbered = enumerate(self.inputs)
        return {read.feature: at for at, read in numbered if isinstance(read, Numeric)}

    def encode(self, columns: Columns) -> np.ndarray:
        """The network's inputs, one row each."""
        return np.stack([read(self.column_for(read, columns)) for read in self.inputs])

    def column_for(self, read: Input, columns: Columns) -> np.ndarray:
        return ordinary(columns[read.feature], self._codes_for(read))

    def _codes_for(self, read: Input) -> tuple[float, ...]:
        return self.codes.get(read.feature, ()) if isinstance(read, Numeric) else ()
