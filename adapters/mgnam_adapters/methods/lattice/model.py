"""A fitted lattice model: how it is trained, scored and stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mgnam.importers.columns import Column, Feature, Flag
from mgnam.importers.forms import Plain
from mgnam.importers.lattice import Blend, Lattice, Logistic, output_of, summed
from mgnam_adapters.contract import Model, Training
from mgnam_adapters.methods.lattice.descent import descend
from mgnam_adapters.methods.lattice.layout import Absence, Category, Grid, Input, Layout
from mgnam_adapters.methods.lattice.network import GRID_KEYPOINTS, Network
from mgnam_adapters.methods.lattice.runtime import (
    tf,
    use_threads,
)
from mgnam_adapters.shared.descent import Objective
from mgnam_adapters.shared.files import read_arrays, write_arrays
from mgnam_adapters.shared.targets import OutputScale

FILE_STEM = "lattice"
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
        objective = Objective.of(training)
        network = Network(layout, smoothing=params["smoothing"] / len(training.y))
        network.set_rates(params["calibrator_rate"], params["learning_rate"])
        descend(network, layout.encode(training.X), objective, params, training.seed)
        # The library's projection is approximate, and leaves gaps unless it is repeated.
        for _ in range(FINAL_PROJECTIONS):
            if network.after_step() < 1e-13:
                break
        return cls(Description(layout=layout, output=objective.output), network)

    @classmethod
    def load(cls, folder: Path) -> LatticeModel:
        description, weights = read_arrays(folder / FILE_STEM, Description)
        network = Network(description.layout)
        for name, variable in network.variables.items():
            variable.assign(weights[name])
        return cls(description, network)

    def save(self, folder: Path) -> None:
        weights = {name: variable.numpy() for name, variable in self.network.variables.items()}
        write_arrays(folder / FILE_STEM, self.description, weights)

    def score(self, X: pd.DataFrame) -> np.ndarray:
        inputs = self.description.layout.encode(X)
        outputs = np.empty(len(X))
        for start in range(0, len(X), ROWS_PER_CALL):
            rows = slice(start, start + ROWS_PER_CALL)
            outputs[rows] = self.network([tf.constant(values[rows]) for values in inputs])
        return self.description.output.score(outputs)

    def plain(self) -> Plain:
        layout, network, output = self.description.layout, self.network, self.description.output

        def column(position: int, part: Input) -> Column:
            if isinstance(part, Category):
                table = network.categories[position].kernel.numpy().astype(np.float64).ravel()
                return part.plain(layout.encoder, table)
            if isinstance(part, Grid):
                vertices = network.grids[position][1].kernel.numpy().reshape(part.sizes)
                return Blend((Logistic(Lattice(part.plain(), vertices)),), (GRID_KEYPOINTS - 1,))
            return Flag(Feature(part.of)) if isinstance(part, Absence) else part.plain()

        inputs = [column(*placed) for placed in enumerate(layout.inputs)]
        premade = summed([output_of(network.premade, inputs)])
        return premade.scaled(network.gain * output.scale, output.offset)

    @property
    def parameters(self) -> int:
        return sum(variable.shape.num_elements() for variable in self.network.variables.values())
