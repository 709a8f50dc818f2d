"""TensorFlow Lattice's calibrators and lattices as columns, whose slopes have bounds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mgnam.importers.columns import (
    STILL,
    Blank,
    Column,
    Combined,
    Curve,
    Derived,
    Feature,
    Fill,
    NoPlainForm,
    Recode,
    SeveralScores,
    Span,
    Step,
    added,
    scaled,
)
from mgnam.importers.forms import Plain, Weights, matrix_of
from mgnam.importers.inputs import Outside, assumed_codes, columns_for, features_for

INPUT_PREFIX = "tfl_input_"


@dataclass(frozen=True, eq=False)
class Lattice(Combined):
    """Multilinear between `vertices` at whole positions, an axis for each part, and flat beyond."""

    vertices: np.ndarray = field(repr=False)

    def values(self, X: pd.DataFrame) -> np.ndarray:
        values = self.vertices.reshape(1, -1)
        for part, size in zip(self.parts, self.vertices.shape, strict=True):
            position = part.values(X).clip(0, size - 1)
            shares = (1 - np.abs(position[:, None, None] - np.arange(size))).clip(min=0)
            values = (shares @ values.reshape(len(values), size, values.shape[1] // size))[:, 0]
        return values[:, 0]

    def slope(self, step: Step) -> Span:
        """Along an axis, the slope is an average of those of the edges."""
        spans = []
        for axis, part in enumerate(self.parts):
            if (slope := part.slope(step)) != STILL:
                edges = np.diff(self.vertices, axis=axis)
                spans.append(scaled(slope, (edges.min(initial=0), edges.max(initial=0))))
        return added(*spans)


@dataclass(frozen=True)
class Blend(Combined):
    """A weighted sum of the parts, plus `bias`."""

    weights: tuple[float, ...]
    bias: float = 0.0

    def values(self, X: pd.DataFrame) -> np.ndarray:
        return matrix_of(self.parts, X) @ self.weights + self.bias

    def slope(self, step: Step) -> Span:
        weighted = zip(self.parts, self.weights, strict=True)
        return added(*(scaled(part.slope(step), (weight, weight)) for part, weight in weighted))


@dataclass(frozen=True)
class Logistic(Derived):
    def values(self, X: pd.DataFrame) -> np.ndarray:
        return (1 + np.tanh(self.source.values(X) / 2)) / 2

    def slope(self, step: Step) -> Span:
        return scaled(self.source.slope(step), (0.0, 0.25))


def summed(columns: Sequence[Column]) -> Plain:
    return Plain(tuple(columns), Weights(np.ones(len(columns)), np.zeros(len(columns))))


def read_lattice(model: Any, X: pd.DataFrame) -> Outside:
    """A Keras model of the library's layers, with inputs named for features or else in order."""
    if not getattr(model, "inputs", None):
        raise NoPlainForm("The Keras model has no graph of layers to read.")
    widths = [tensor.shape[-1] for tensor in model.inputs]
    stored = [name.removeprefix(INPUT_PREFIX) for name in model.input_names]
    named = max(widths) == 1 and (stored != model.input_names or set(stored) <= set(X))
    names = features_for(stored if named else None, sum(widths), X)
    columns = columns_for(X[names], {})

    def score(rows: pd.DataFrame) -> np.ndarray:
        blocks = np.split(matrix_of(columns, rows), np.cumsum(widths)[:-1], axis=1)
        given = [b.astype(t.dtype.name) for b, t in zip(blocks, model.inputs, strict=True)]
        return np.asarray(model(given if len(given) > 1 else given[0]), np.float64).ravel()

    def plain() -> Plain:
        output = output_of(model, columns, with_codes=True)
        blanks = (part for part in output.walk() if isinstance(part, Blank))
        codes = {b.source.name: b.codes for b in blanks if isinstance(b.source, Feature)}
        is_single = model.outputs[0].dtype.size < 8
        return replace(summed([output]), float32=is_single, special_values=codes)

    return Outside(score, plain, names, named=named, notes=assumed_codes(X[names], {}))


def output_of(model: Any, inputs: Sequence[Column], with_codes: bool = False) -> Column:
    """Unless `with_codes`, the inputs are NaN where the model gets its code for a missing value."""
    rest = iter(inputs)
    made = {id(tensor): [next(rest) for _ in range(tensor.shape[-1])] for tensor in model.inputs}

    def columns_of(tensor: Any) -> list[Column]:
        if id(tensor) not in made:
            layer, node, place = tensor._keras_history
            given = [c for own in layer.inbound_nodes[node].keras_inputs for c in columns_of(own)]
            outputs = _through(layer, given, with_codes)
            made[id(tensor)] = outputs[place:][: tensor.shape[-1]]
        return made[id(tensor)]

    output, *others = (column for tensor in model.outputs for column in columns_of(tensor))
    if others:
        raise SeveralScores
    return output


def _through(layer: Any, given: list[Column], with_codes: bool) -> list[Column]:
    kind, units = type(layer).__name__, getattr(layer, "units", 1)
    if kind == "Concatenate" or getattr(layer, "symbol", None) == "identity":
        return given
    if kind == "ParallelCombination":
        pairs = zip(layer.calibration_layers, given, strict=True)
        return [made for own, column in pairs for made in _through(own, [column], with_codes)]
    if kind in ("PWLCalibration", "CategoricalCalibration") and len(given) in (1, units):
        return [_calibrated(layer, given[at % len(given)], at, with_codes) for at in range(units)]
    if kind == "Average" and layer.output_shape[-1] == 1:
        return [Blend(tuple(given), (1 / len(given),) * len(given))]
    if kind == "Linear" and units == 1 and layer.clip_value_min is None:
        bias = float(layer.bias.numpy()) if layer.use_bias else 0.0
        return [Blend(tuple(given), tuple(_array(layer.kernel).ravel()), bias)]
    if kind == "Lattice" and units == 1 and layer.interpolation == "hypercube":
        if not layer.clip_inputs and not all(map(_stays_inside, given, layer.lattice_sizes)):
            raise NoPlainForm("A lattice does not clip its inputs, which may lie outside it.")
        return [Lattice(tuple(given), _array(layer.kernel).reshape(layer.lattice_sizes))]
    raise NoPlainForm(f"There is no prover for the layer {layer.name!r}, a {kind}.")


def _calibrated(layer: Any, source: Column, unit: int, with_codes: bool) -> Column:
    if hasattr(layer, "num_buckets"):
        numbers = dict(enumerate(_array(layer.kernel)[:, unit].tolist()))
        if layer.default_input_value is not None:
            numbers[layer.default_input_value] = numbers[layer.num_buckets - 1]
        return Recode(source, {float(code): value for code, value in numbers.items()}, other=0.0)
    knots, heights = (_array(own()) for own in (layer.keypoints_inputs, layer.keypoints_outputs))
    if with_codes and layer.impute_missing and layer.missing_input_value is not None:
        source = Blank(source, (float(layer.missing_input_value),))
    curve = Curve(source, tuple(knots[:, unit]), tuple(heights[:, unit]))
    return Fill(curve, _array(layer.missing_output)[0, unit]) if layer.impute_missing else curve


def _stays_inside(column: Column, size: int) -> bool:
    """Up to rounding."""
    if isinstance(column, Fill):
        return -1e-6 <= column.value <= size - 1 + 1e-6 and _stays_inside(column.source, size)
    values = column.heights if isinstance(column, Curve) else ()
    values = tuple(column.numbers.values()) if isinstance(column, Recode) else values
    return bool(values) and min(values) >= -1e-6 and max(values) <= size - 1 + 1e-6


def _array(tensor: Any) -> np.ndarray:
    return np.array(tensor.numpy(), np.float64)
