"""What the rivals trained by gradient descent share: their settings, targets and batches."""

from __future__ import annotations

import importlib
import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mgnam.errors import InputError
from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.shared.params import check_params

if TYPE_CHECKING:
    import numpy as np

    from mgnam_adapters.shared.descent_torch import TorchModel


class DescentAdapter(Adapter):
    """Takes the parameters in `defaults`: numbers or lists of sizes, positive unless in `least`."""

    least: ClassVar[Mapping[str, float]] = {}

    def __init__(self, **params: Any) -> None:
        method = type(self).__name__
        check_params(method, params, {name: type(value) for name, value in self.defaults.items()})
        for name, value in params.items():
            if isinstance(value, list | tuple):
                if not value or not all(type(size) is int and size > 0 for size in value):
                    raise InputError(f"{method}'s `{name}` must list positive whole numbers.")
            elif value < self.least[name] if name in self.least else value <= 0:
                wanted = f"at least {self.least[name]}" if name in self.least else "positive"
                raise InputError(f"{method}'s `{name}` must be {wanted}, not {value!r}.")
        super().__init__(**params)


@dataclass(frozen=True)
class OutputScale:
    """A score is `offset + scale * output`, so that an output of 0 predicts the average."""

    offset: float
    scale: float

    @classmethod
    def of(cls, training: Training) -> OutputScale:
        weights = relative_weights(training)
        mean = float((weights * training.y).mean())
        if training.task == "classification":
            rate = min(max(mean, 1e-6), 1 - 1e-6)
            return cls(math.log(rate / (1 - rate)), 1.0)
        return cls(mean, math.sqrt((weights * (training.y - mean) ** 2).mean()) or 1.0)

    def score(self, output: Any) -> Any:
        return self.offset + self.scale * output


def relative_weights(training: Training) -> np.ndarray:
    """Row weights with mean 1, so that their unit does not change the penalties' share."""
    import numpy as np

    if training.weights is None:
        return np.ones(len(training.y))
    return training.weights / np.mean(training.weights, dtype=np.float64)


def count_steps(rows: int, params: Mapping[str, Any]) -> int:
    """`epochs` passes over the rows, but at most `steps`, which bounds a large table's time."""
    return int(min(params["steps"], params["epochs"] * max(rows // params["batch_size"], 1)))


def batches(rows: int, params: Mapping[str, Any], seed: int) -> Iterator[np.ndarray]:
    """The rows of each step. Batches have one size, so a compiled step is traced once."""
    import numpy as np

    size = min(params["batch_size"], rows)
    random = np.random.default_rng(seed)
    epochs = (random.permutation(rows)[rows % size :].reshape(-1, size) for _ in itertools.count())
    return itertools.islice(itertools.chain.from_iterable(epochs), count_steps(rows, params))


class TorchAdapter(DescentAdapter):
    """A network in torch. `model_type` imports it, so that creating the adapter stays cheap."""

    @abstractmethod
    def model_type(self) -> type[TorchModel]: ...

    def warm_up(self) -> None:
        self.model_type()
        importlib.import_module("torch._dynamo")  # an optimizer's first use takes seconds to do so

    def fit(self, training: Training) -> Model:
        return self.model_type().fit(training, self.params)

    def load(self, folder: Path) -> Model:
        return self.model_type().load(folder)
