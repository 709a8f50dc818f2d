"""The smooth min-max network of Igel, "Smooth Min-Max Monotonic Networks" (ICML 2024)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from mgnam.parameters import Allowed, number, whole
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Library
from mgnam_adapters.shared.torch_adapter import TorchAdapter

if TYPE_CHECKING:
    from mgnam_adapters.shared.torch_model import TorchModel


class SMM(TorchAdapter):
    libraries = (Library("torch", "torch"),)
    claims = Claims(individual=Enforcement.CONSTRUCTION)
    defaults: ClassVar[Mapping[str, Any]] = {
        "groups": 6,
        "units": 6,
        "free_width": 64,
        "l2": 5.0,
        "learning_rate": 0.03,
        "batch_size": 512,
        "epochs": 150,
        "steps": 1000,
    }
    known: ClassVar[Mapping[str, Allowed]] = {
        "groups": whole(1),
        "units": whole(1),
        "free_width": whole(1),
        "l2": number(0),
    }
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "groups": (3, 6),
        "free_width": (16, 64),
        "l2": (0.5, 2.0, 5.0, 15.0, 40.0),
        "learning_rate": (0.01, 0.03, 0.06),
    }

    def model_type(self) -> type[TorchModel]:
        from mgnam_adapters.methods.smm.network import SMMModel

        return SMMModel
