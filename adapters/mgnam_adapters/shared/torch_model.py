"""A torch network as a `Model`: its inputs, its training loop and its files."""

from __future__ import annotations

import contextlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel

from mgnam.importers.columns import Column, Curve
from mgnam_adapters.contract import Model, Training
from mgnam_adapters.shared.descent import Objective, batches, count_steps
from mgnam_adapters.shared.encoding import Encoder
from mgnam_adapters.shared.files import read_arrays, write_arrays
from mgnam_adapters.shared.targets import OutputScale

FILE_STEM = "network"
ROWS_PER_CALL = 4096
LONG_TAILED_KURTOSIS = 10
KNOTS = 64


class Scale(BaseModel):
    """An increasing, piecewise-linear map of one column, flat outside the training range."""

    knots: list[float]
    values: list[float]

    @classmethod
    def fit(cls, column: np.ndarray) -> Scale:
        """Standardize. A long-tailed column is ranked first, or its bulk would be one point."""
        distinct = np.unique(column)
        knots, values = distinct[[0, -1]], np.array([0.0, 1.0])
        if len(distinct) <= 2:
            # An indicator keeps a unit step, however rare its level.
            return cls(knots=knots.tolist(), values=[-0.5, 0.5] if np.ptp(knots) else [0, 0])
        mapped = np.interp(column, knots, values)
        if np.mean(((mapped - mapped.mean()) / mapped.std()) ** 4) > LONG_TAILED_KURTOSIS:
            knots = np.unique(np.quantile(distinct, np.linspace(0, 1, KNOTS), method="nearest"))
            values = np.searchsorted(np.sort(column), knots) / len(column)
            values += np.linspace(0, 1, len(knots))  # keeps the rare values of a count apart
            mapped = np.interp(column, knots, values)
        return cls(knots=knots.tolist(), values=((values - mapped.mean()) / mapped.std()).tolist())


class Description(BaseModel):
    """All of a model but its weights."""

    format: Literal[1] = 1
    params: dict[str, Any]
    encoder: Encoder
    scales: list[Scale]
    signs: list[int]
    output: OutputScale

    @classmethod
    def of(cls, training: Training, params: Mapping[str, Any], output: OutputScale) -> Description:
        encoder = Encoder.fit(training.X)
        return cls(
            params=dict(params),
            encoder=encoder,
            scales=[Scale.fit(column) for column in encoder.transform(training.X).T],
            signs=list(encoder.signs(training.constraints)),
            output=output,
        )

    def inputs(self, X: pd.DataFrame) -> torch.Tensor:
        columns = zip(self.encoder.transform(X).T, self.scales, strict=True)
        scaled = [np.interp(column, scale.knots, scale.values) for column, scale in columns]
        return torch.from_numpy(np.column_stack(scaled))

    def plain_inputs(self) -> tuple[Column, ...]:
        """The columns of `inputs`, as plain data."""
        columns = zip(self.encoder.plain_columns(), self.scales, strict=True)
        points = ((column, dict(zip(s.knots, s.values, strict=True))) for column, s in columns)
        return tuple(Curve(column, tuple(own), tuple(own.values())) for column, own in points)


class Network(torch.nn.Module):
    """Maps scaled inputs to one output per row."""

    @abstractmethod
    def penalty(self) -> torch.Tensor:
        """What is added to the loss summed over all rows, so more rows weaken it."""


class TorchModel(Model):
    """Trains in float32 and scores in float64, where rounding cannot pass for a violation."""

    network_type: type[Network]

    def __init__(self, description: Description, seed: int = 0) -> None:
        self.description = description
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.network = self.network_type(description)

    @classmethod
    def fit(cls, training: Training, params: Mapping[str, Any]) -> Self:
        objective = Objective.of(training)
        model = cls(Description.of(training, params, objective.output), training.seed)
        with _threads(training.threads):
            model._train(training, objective, params)
        model.network.double().requires_grad_(False)
        return model

    @classmethod
    def load(cls, folder: Path) -> Self:
        description, weights = read_arrays(folder / FILE_STEM, Description)
        model = cls(description)
        model.network.double().requires_grad_(False)
        model.network.load_state_dict({name: torch.tensor(own) for name, own in weights.items()})
        return model

    def save(self, folder: Path) -> None:
        weights = {name: own.numpy() for name, own in self.network.state_dict().items()}
        write_arrays(folder / FILE_STEM, self.description, weights)

    def score(self, X: pd.DataFrame) -> np.ndarray:
        outputs = [self.network(rows) for rows in self.description.inputs(X).split(ROWS_PER_CALL)]
        return self.description.output.score(torch.cat(outputs).numpy())

    @property
    def parameters(self) -> int:
        return sum(weights.numel() for weights in self.network.parameters())

    def _train(self, training: Training, objective: Objective, params: Mapping[str, Any]) -> None:
        """Adam with cosine decay."""
        network, count = self.network, len(training.y)
        inputs = self.description.inputs(training.X).float()
        optimizer = torch.optim.Adam(network.parameters(), params["learning_rate"], fused=True)
        decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, count_steps(count, params))
        for rows in batches(count, params, training.seed):
            outputs = network(inputs[torch.from_numpy(rows)])
            slopes = torch.from_numpy(objective.slopes(rows, outputs.detach().numpy())).float()
            optimizer.zero_grad()
            (outputs @ slopes + network.penalty() / count).backward()
            optimizer.step()
            decay.step()


@contextlib.contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
