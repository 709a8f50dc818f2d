"""The adapter of a network in torch, which can be created without importing torch."""

import importlib
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar

from mgnam_adapters.contract import Model, Training
from mgnam_adapters.shared.descent import DescentAdapter


class TorchAdapter(DescentAdapter):
    model: ClassVar[str]  # its `TorchModel`, as "module:Class"

    def warm_up(self) -> None:
        resolve_name(self.model)
        importlib.import_module("torch._dynamo")  # an optimizer's first use takes seconds to do so

    def fit(self, training: Training) -> Model:
        return resolve_name(self.model).fit(training, self.params)

    def load(self, folder: Path) -> Model:
        return resolve_name(self.model).load(folder)
