"""The Lipschitz monotonic network of the monotonicnetworks package."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from mgnam.parameters import Allowed, number
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Library
from mgnam_adapters.shared.descent import widths
from mgnam_adapters.shared.torch_adapter import TorchAdapter

if TYPE_CHECKING:
    from mgnam_adapters.shared.torch_model import TorchModel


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
    # Units are sorted in pairs.
    known: ClassVar[Mapping[str, Allowed]] = {"layers": widths(2), "l2": number(0)}
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "layers": ([16], [32, 32], [64, 64], [32, 32, 32]),
        "l2": (0.1, 1.0, 5.0, 20.0),
        "learning_rate": (0.005, 0.02, 0.05),
    }

    def model_type(self) -> type[TorchModel]:
        from mgnam_adapters.methods.lmn.network import LMNModel

        return LMNModel
