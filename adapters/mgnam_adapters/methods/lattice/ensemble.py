"""A fitted ensemble of small lattices, as plain arrays. It scores without TensorFlow."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mgnam.importers.columns import Column, Curve, Fill
from mgnam.importers.forms import Plain
from mgnam.importers.lattice import Lattice, summed
from mgnam_adapters.contract import Model, Training
from mgnam_adapters.methods.lattice.layout import MISSING, Category, Number, calibrated
from mgnam_adapters.shared.encoding import Encoder
from mgnam_adapters.shared.files import read_arrays, write_arrays
from mgnam_adapters.shared.targets import OutputScale

FILE_STEM = "ensemble"
VERTICES_PER_CALL = 1 << 18


class Wiring(BaseModel):
    """What each calibrator reads, and by their positions the calibrators of each lattice."""

    encoder: Encoder
    calibrators: list[Number | Category]
    lattices: list[list[int]]

    @classmethod
    def plan(cls, training: Training, params: Mapping[str, Any]) -> Wiring:
        """Deal the features out in random rounds, which take their calibrators in turn."""
        encoder, copies = Encoder.fit(training.X), params["calibrators"]
        parts = [calibrated(name, training, encoder, params["keypoints"]) for name in training.X]
        rank = min(params["lattice_rank"], len(parts))
        count = max(params["lattices"], math.ceil(copies * len(parts) / rank))
        random = np.random.default_rng(training.seed)
        rounds = range(math.ceil(count * rank / len(parts)))
        dealt = [random.permutation(len(parts)) + turn % copies * len(parts) for turn in rounds]
        lattices = np.concatenate(dealt)[: count * rank].reshape(count, rank)
        return cls(encoder=encoder, calibrators=parts * copies, lattices=lattices.tolist())

    def encode(self, X: pd.DataFrame) -> np.ndarray:
        """A row per calibrator: a level's number, or a number's place from 0 to 1, or `MISSING`."""
        codes = pd.DataFrame(self.encoder.codes(X), columns=self.encoder.features)
        encoded = {}
        for part in self.calibrators[: codes.shape[1]]:
            values = part.encode(codes)
            if isinstance(part, Number):
                values = np.where(values == MISSING, MISSING, values / (len(part.keypoints) - 1))
            encoded[part.name] = values
        return np.array([encoded[part.name] for part in self.calibrators])


class Description(BaseModel):
    format: Literal[1] = 1
    wiring: Wiring
    output: OutputScale


@dataclass(frozen=True)
class EnsembleModel(Model):
    """The output is the sum of the lattices, each of which rises with all of its inputs.

    A calibrator's table holds its outputs, from 0 to 1: at each level or at evenly spaced places,
    and last for a missing value. That of a constrained feature rises.
    """

    description: Description
    tables: list[np.ndarray]
    vertices: np.ndarray  # a row per lattice, whose first input varies slowest

    @classmethod
    def load(cls, folder: Path) -> EnsembleModel:
        description, arrays = read_arrays(folder / FILE_STEM, Description)
        tables = [arrays[str(at)] for at in range(len(description.wiring.calibrators))]
        return cls(description, tables, arrays["vertices"])

    def save(self, folder: Path) -> None:
        tables = {str(at): table for at, table in enumerate(self.tables)}
        write_arrays(folder / FILE_STEM, self.description, tables | {"vertices": self.vertices})

    def score(self, X: pd.DataFrame) -> np.ndarray:
        wiring = self.description.wiring
        parts = zip(wiring.calibrators, wiring.encode(X), self.tables, strict=True)
        inputs = np.array([_calibrate(*part) for part in parts])
        chunks = np.array_split(inputs, len(X) * self.vertices.size // VERTICES_PER_CALL + 1, 1)
        return self.description.output.score(np.concatenate(list(map(self._outputs, chunks))))

    def plain(self) -> Plain:
        wiring, output = self.description.wiring, self.description.output

        def column(part: Number | Category, table: np.ndarray) -> Column:
            if isinstance(part, Category):
                return part.plain(wiring.encoder, table)
            knots = np.linspace(0, len(part.keypoints) - 1, len(table) - 1)
            return Fill(Curve(part.plain(), tuple(knots), tuple(table[:-1])), table[-1])

        inputs = list(map(column, wiring.calibrators, self.tables))
        lattices = [
            Lattice(tuple(inputs[at] for at in members), vertices.reshape([2] * len(members)))
            for members, vertices in zip(wiring.lattices, self.vertices, strict=True)
        ]
        return summed(lattices).scaled(output.scale, output.offset)

    @property
    def parameters(self) -> int:
        return self.vertices.size + sum(map(len, self.tables))

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        by_axis = inputs[np.transpose(self.description.wiring.lattices)]
        return interpolate(self.vertices, by_axis, np.split).sum(axis=0)


def interpolate(vertices: Any, by_axis: Iterable[Any], split: Callable[..., Any]) -> Any:
    """Each lattice's value in each row, from inputs of that shape, in NumPy or in TensorFlow.

    It is the library's multilinear interpolation, but with the rows on the last axis, where both
    are several times faster. Each input halves the vertices.
    """
    values = vertices[:, :, None]
    for inputs in by_axis:
        low, high = split(values, 2, axis=1)
        values = low + inputs[:, None, :] * (high - low)
    return values[:, 0]


def _calibrate(part: Number | Category, encoded: np.ndarray, table: np.ndarray) -> np.ndarray:
    if isinstance(part, Category):
        return table[encoded.astype(int)]
    known = np.interp(encoded, np.linspace(0, 1, len(table) - 1), table[:-1])
    return np.where(encoded == MISSING, table[-1], known)
