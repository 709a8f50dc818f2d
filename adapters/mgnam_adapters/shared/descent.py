"""What the rivals trained by gradient descent share: their settings, objective and batches."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mgnam.model.losses import Loss
from mgnam.parameters import Allowed, Rule, check_params, positive, whole
from mgnam_adapters.contract import EVERY_LOSS, Adapter, Training
from mgnam_adapters.shared.targets import OutputScale, average_score, row_weights, standardized

SCHEDULE: dict[str, Allowed] = {
    "learning_rate": positive(),
    "batch_size": whole(1),
    "epochs": whole(1),
    "steps": whole(1),
}


def widths(multiple: int = 1) -> Rule:
    """The rule for a list of layers."""

    def accepts(sizes: Any) -> bool:
        is_list = isinstance(sizes, list | tuple) and len(sizes) > 0
        return is_list and all(type(n) is int and n > 0 and n % multiple == 0 for n in sizes)

    each = f", each a multiple of {multiple}" if multiple > 1 else ""
    return Rule(f"a list of positive whole numbers{each}", accepts)


class DescentAdapter(Adapter):
    losses = EVERY_LOSS
    known: ClassVar[Mapping[str, Allowed]]  # its parameters besides those of the schedule

    def __init__(self, **params: Any) -> None:
        check_params(type(self).__name__, params, {**self.known, **SCHEDULE})
        super().__init__(**params)


@dataclass(frozen=True)
class Objective:
    """The loss as a function of a network's outputs, where an output of 0 predicts the average."""

    loss: Loss
    y: np.ndarray  # standardized
    weights: np.ndarray
    start: float
    output: OutputScale

    @classmethod
    def of(cls, training: Training) -> Objective:
        plain, unit = standardized(training)
        start = average_score(plain)
        output = OutputScale(unit.score(start), unit.scale)
        return cls(training.objective, plain.y, row_weights(training), start, output)

    def slopes(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The gradient of a batch's mean loss in its outputs, for a library to carry backwards."""
        scores = self.start + outputs.astype(np.float64)
        return self.weights[rows] * self.loss.gradient(self.y[rows], scores) / len(rows)


def count_steps(rows: int, params: Mapping[str, Any]) -> int:
    """`epochs` passes over the rows, but at most `steps`, which bounds a large table's time."""
    return int(min(params["steps"], params["epochs"] * max(rows // params["batch_size"], 1)))


def batches(rows: int, params: Mapping[str, Any], seed: int) -> Iterator[np.ndarray]:
    """The rows of each step. Batches have one size, so a compiled step is traced once."""
    size = min(params["batch_size"], rows)
    random = np.random.default_rng(seed)
    epochs = (random.permutation(rows)[rows % size :].reshape(-1, size) for _ in itertools.count())
    return itertools.islice(itertools.chain.from_iterable(epochs), count_steps(rows, params))
