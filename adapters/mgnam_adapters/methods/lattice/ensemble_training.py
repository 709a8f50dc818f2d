"""Training an ensemble with three of the library's layers, however many features there are.

The premade ensemble makes a layer for each calibrator and lattice, and on a wide table spends
longer building and tracing them than training.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mgnam_adapters.contract import Training
from mgnam_adapters.methods.lattice.descent import descend
from mgnam_adapters.methods.lattice.ensemble import Description, EnsembleModel, Wiring, interpolate
from mgnam_adapters.methods.lattice.layout import MISSING, Category, Number
from mgnam_adapters.methods.lattice.runtime import tf, tfl, use_threads
from mgnam_adapters.shared.descent import Objective
from mgnam_adapters.shared.targets import OutputScale

START = 0.1  # the lattices begin nearly flat, so that the first prediction is the average


def fit_ensemble(training: Training, params: Mapping[str, Any]) -> EnsembleModel:
    use_threads(training.threads)
    wiring, objective = Wiring.plan(training, params), Objective.of(training)
    layers = Layers(wiring, params, len(training.y))
    inputs = [np.ascontiguousarray(wiring.encode(training.X).T, np.float32)]
    descend(layers, inputs, objective, params, training.seed)
    return layers.plain(objective.output)


class Layers:
    """In float32. A free feature is free in its calibrators, so all lattices can be monotone."""

    def __init__(self, wiring: Wiring, params: Mapping[str, Any], rows: int) -> None:
        self.wiring, self.shrinkage = wiring, params["shrinkage"] / rows
        parts = dict(enumerate(wiring.calibrators))
        numbers = {at: part.sign != 0 for at, part in parts.items() if isinstance(part, Number)}
        self.numbers = [
            (own, _calibrators(len(own), monotone, params, rows))
            for monotone in (True, False)
            if (own := [at for at in numbers if numbers[at] == monotone])
        ]
        # One table for all categories: the library's layer would one-hot each to the widest.
        sizes = {at: part.levels + 1 for at, part in parts.items() if isinstance(part, Category)}
        self.categories, self.ends = list(sizes), np.cumsum([0, *sizes.values()], dtype=np.int32)
        self.levels = tf.Variable(np.full(self.ends[-1], 0.5, np.float32), constraint=_unit_range)
        order = [at for own, _ in self.numbers for at in own] + self.categories
        self.members = np.argsort(order)[wiring.lattices]
        count, rank = self.members.shape
        self.lattices, self.gain = _lattices(count, rank, params, rows), count**-0.5
        calibrators = [weights for _, layer in self.numbers for weights in layer.weights]
        self.rates = [
            (params["calibrator_rate"], calibrators + [self.levels] * bool(sizes)),
            (params["learning_rate"], self.lattices.weights),
        ]

    def __call__(self, inputs: list[Any]) -> Any:
        calibrated = tf.transpose(self.calibrate(*inputs))
        by_axis = tf.unstack(tf.gather(calibrated, self.members.T))
        values = interpolate(tf.transpose(self.lattices.kernel), by_axis, tf.split)
        return self.gain * tf.reduce_sum(values, axis=0)

    def calibrate(self, encoded: Any) -> Any:
        columns = [layer(tf.gather(encoded, own, axis=1)) for own, layer in self.numbers]
        if self.categories:
            codes = tf.cast(tf.gather(encoded, self.categories, axis=1), tf.int32) + self.ends[:-1]
            columns.append(tf.gather(tf.identity(self.levels), codes))
        return tf.concat(columns, axis=1)

    def penalty(self) -> Any:
        layers = [self.lattices, *(layer for _, layer in self.numbers)]
        levels = self.shrinkage * tf.reduce_sum(tf.square(self.levels - 0.5))
        return levels + sum(loss for layer in layers for loss in layer.losses)

    def after_step(self) -> None:
        """The layers' own constraints have projected their weights."""

    def plain(self, output: OutputScale) -> EnsembleModel:
        """Running maxima remove whatever float32 rounding has left of a fall."""
        levels = np.split(self.levels.numpy().astype(np.float64), self.ends[1:-1])
        tables = dict(zip(self.categories, levels, strict=False))
        for own, layer in self.numbers:
            outputs = np.cumsum(layer.kernel.numpy(), axis=0, dtype=np.float64)
            if layer.monotonicity == "increasing":
                outputs = np.maximum.accumulate(outputs)
            outputs = np.vstack([outputs, layer.missing_output.numpy()]).clip(0, 1)
            tables |= {at: table.copy() for at, table in zip(own, outputs.T, strict=True)}
        count, rank = self.members.shape
        vertices = self.lattices.kernel.numpy().astype(np.float64).T.reshape(count, *[2] * rank)
        for axis in range(1, rank + 1):
            vertices = np.maximum.accumulate(vertices, axis)
        return EnsembleModel(
            Description(wiring=self.wiring, output=output),
            [tables[at] for at in sorted(tables)],
            np.ascontiguousarray(self.gain * vertices.reshape(count, -1)),
        )


def _calibrators(units: int, monotone: bool, params: Mapping[str, Any], rows: int) -> Any:
    layer = tfl.layers.PWLCalibration(
        np.linspace(0, 1, params["keypoints"]),
        units=units,
        output_min=0.0,
        output_max=1.0,
        monotonicity="increasing" if monotone else "none",
        kernel_regularizer=("hessian", 0.0, params["smoothing"] / rows),
        impute_missing=True,
        missing_input_value=float(MISSING),
    )
    layer.build(tf.TensorShape([None, units]))
    if not monotone:
        # The later half start falling, so that a free feature can act in either direction.
        kernel = layer.kernel.numpy()
        kernel[0, (units + 1) // 2 :] = 1
        kernel[1:, (units + 1) // 2 :] *= -1
        layer.kernel.assign(kernel)
    return layer


def _lattices(count: int, rank: int, params: Mapping[str, Any], rows: int) -> Any:
    sizes, rising = [2] * rank, [1] * rank
    layer = tfl.layers.Lattice(
        sizes,
        units=count,
        monotonicities=rising,
        kernel_initializer=tfl.lattice_layer.LinearInitializer(sizes, rising, -START, START),
        kernel_regularizer=("torsion", 0.0, params["torsion"] / rows),
        num_projection_iterations=1,
    )
    layer.build(tf.TensorShape([None, count, rank]))
    return layer


def _unit_range(values: Any) -> Any:
    return tf.clip_by_value(values, 0.0, 1.0)
