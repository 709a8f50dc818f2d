"""A fitted lattice model: how it is trained, scored and stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from safetensors.numpy import load_file, save_file

from mgnam_adapters.contract import Model, Training
from mgnam_adapters.methods.lattice.layout import Layout
from mgnam_adapters.methods.lattice.network import Network
from mgnam_adapters.methods.lattice.runtime import (
    DTYPE,
    tf,
    tf_keras,
    unoptimized_graphs,
    use_threads,
)
from mgnam_adapters.shared.descent import Objective, batches, count_steps
from mgnam_adapters.shared.targets import OutputScale

DESCRIPTION_FILE = "lattice.json"
WEIGHTS_FILE = "lattice.safetensors"
ROWS_PER_CALL = 16_384
FINAL_PROJECTIONS = 500


class Description(BaseModel):
    format: Literal[1] = 1
    layout: Layout
    output: OutputScale


@dataclass(frozen=True)
class LatticeModel(Model):
    description: Description
    network: Network

    @classmethod
    def fit(cls, layout: Layout, training: Training, params: Mapping[str, Any]) -> LatticeModel:
        use_threads(training.threads)
        network = Network(layout, smoothing=params["smoothing"] / len(training.y))
        objective = Objective.of(training)
        model = cls(Description(layout=layout, output=objective.output), network)
        with unoptimized_graphs():
            model._train(training, objective, params)
        return model

    @classmethod
    def load(cls, folder: Path) -> LatticeModel:
        description = Description.model_validate_json((folder / DESCRIPTION_FILE).read_bytes())
        network = Network(description.layout)
        weights = load_file(folder / WEIGHTS_FILE)
        for name, variable in network.variables.items():
            variable.assign(weights[name])
        return cls(description, network)

    def save(self, folder: Path) -> None:
        (folder / DESCRIPTION_FILE).write_bytes(self.description.model_dump_json().encode())
        weights = {name: variable.numpy() for name, variable in self.network.variables.items()}
        save_file(weights, folder / WEIGHTS_FILE)

    def score(self, X: pd.DataFrame) -> np.ndarray:
        inputs = self.description.layout.encode(X)
        outputs = np.empty(len(X))
        for start in range(0, len(X), ROWS_PER_CALL):
            rows = slice(start, start + ROWS_PER_CALL)
            outputs[rows] = self.network([tf.constant(values[rows]) for values in inputs])
        return self.description.output.score(outputs)

    @property
    def parameters(self) -> int:
        return sum(variable.shape.num_elements() for variable in self.network.variables.values())

    def _train(self, training: Training, objective: Objective, params: Mapping[str, Any]) -> None:
        """Adam with cosine decay, projecting onto the constraints after every step."""
        network = self.network
        optimizers = _optimizers(network, params, count_steps(len(training.y), params))

        @tf.function(autograph=False)
        def step(batch: list[Any], rows: Any) -> None:
            with tf.GradientTape() as tape:
                outputs = network(batch)
                with tape.stop_recording():
                    slopes = tf.numpy_function(objective.slopes, [rows, outputs], DTYPE)
                    slopes.set_shape(outputs.shape)
                loss = tf.reduce_sum(slopes * outputs) + network.penalty()
            gradients = tape.gradient(loss, network.variables)
            for optimizer, names in optimizers:
                optimizer.apply_gradients((gradients[n], network.variables[n]) for n in names)

        inputs = self.description.layout.encode(training.X)
        for rows in batches(len(training.y), params, training.seed):
            step([values[rows] for values in inputs], rows)
            network.project_grids()
        # The library's projection is approximate, and leaves gaps unless it is repeated.
        for _ in range(FINAL_PROJECTIONS):
            if network.project_grids() < 1e-13:
                break


def _optimizers(
    network: Network, params: Mapping[str, Any], steps: int
) -> list[tuple[Any, list[str]]]:
    """Each optimizer with the names of its variables.

    A calibrator's weights are the rises between its keypoints, and their steps add up. At the
    lattices' rate, one step would cross its whole range.
    """
    calibrators = [name for name in network.variables if "calib" in name]
    others = [name for name in network.variables if name not in calibrators]
    rates = [(params["calibrator_rate"], calibrators), (params["learning_rate"], others)]
    adam, cosine = tf_keras.optimizers.legacy.Adam, tf_keras.optimizers.schedules.CosineDecay
    return [(adam(cosine(rate, steps)), names) for rate, names in rates]
