"""The Lipschitz monotonic network of the monotonicnetworks package."""

from mgnam.parameters import number
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Library
from mgnam_adapters.shared.descent import widths
from mgnam_adapters.shared.torch_adapter import TorchAdapter


class LMN(TorchAdapter):
    model = "mgnam_adapters.methods.lmn.network:LMNModel"
    libraries = (
        Library("torch", "torch"),
        Library("monotonicnetworks", "monotonicnetworks", "rivals"),
    )
    claims = Claims(individual=Enforcement.CONSTRUCTION)
    defaults = {
        "layers": [32, 32],
        "l2": 5.0,
        "learning_rate": 0.02,
        "batch_size": 512,
        "epochs": 100,
        "steps": 3000,
    }
    # Units are sorted in pairs.
    known = {"layers": widths(2), "l2": number(0)}
    search_space = {
        "layers": ([16], [32, 32], [64, 64], [32, 32, 32]),
        "l2": (0.1, 1.0, 5.0, 20.0),
        "learning_rate": (0.005, 0.02, 0.05),
    }
