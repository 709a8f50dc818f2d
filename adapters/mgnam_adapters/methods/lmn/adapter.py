"""The Lipschitz monotonic network of the monotonicnetworks package."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from mgnam.errors import InputError
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Library
from mgnam_adapters.shared.descent import TorchAdapter

if TYPE_CHECKING:
    from mgnam_adapters.shared.descent_torch import TorchModel


class LMN(TorchAdapter):
    libraries = (
        Library("torch", "torch"),
        Library("monotonicnetworks", "monotonicnetworks", "rivals"),
    )
    claims = Claims(individual=Enforcement.CONSTRUCTION)
    defaults: ClassVar[Mapping[str, Any]] = {
        "layers": [32, 32],
        "l2": 5.0,
        "learning_rate": 0.02,
        "batch_size": 512,
        "epochs": 100,
        "steps": 3000,
    }
    least: ClassVar[Mapping[str, float]] = {"l2": 0}
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "layers": ([16], [32, 32], [64, 64], [32, 32, 32]),
        "l2": (0.1, 1.0, 5.0, 20.0),
        "learning_rate": (0.005, 0.02, 0.05),
    }

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        if any(width % 2 for width in self.params["layers"]):
            raise InputError("LMN's `layers` must be even, since its units are sorted in pairs.")

    def model_type(self) -> type[TorchModel]:
        from mgnam_adapters.methods.lmn.network import LMNModel

        return LMNModel
