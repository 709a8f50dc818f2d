"""The adapter of a network in torch, which can be created without importing torch."""

from __future__ import annotations

import importlib
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from mgnam_adapters.contract import Model, Training
from mgnam_adapters.shared.descent import DescentAdapter

if TYPE_CHECKING:
    from mgnam_adapters.shared.torch_model import TorchModel


class TorchAdapter(DescentAdapter):
    @abstractmethod
    def model_type(self) -> type[TorchModel]:
        """Imports the model's class."""

    def warm_up(self) -> None:
        self.model_type()
        importlib.import_module("torch._dynamo")  # an optimizer's first use takes seconds to do so

    def fit(self, training: Training) -> Model:
        return self.model_type().fit(training, self.params)

    def load(self, folder: Path) -> Model:
        return self.model_type().load(folder)
