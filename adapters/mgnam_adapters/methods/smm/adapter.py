"""The smooth min-max network of Igel, "Smooth Min-Max Monotonic Networks" (ICML 2024)."""

from mgnam.parameters import number, whole
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Library
from mgnam_adapters.shared.torch_adapter import TorchAdapter


class SMM(TorchAdapter):
    model = "mgnam_adapters.methods.smm.network:SMMModel"
    libraries = (Library("torch", "torch"),)
    claims = Claims(individual=Enforcement.CONSTRUCTION)
    defaults = {
        "groups": 6,
        "units": 6,
        "free_width": 64,
        "l2": 40.0,
        "learning_rate": 0.03,
        "batch_size": 512,
        "epochs": 150,
        "steps": 1000,
    }
    known = {
        "groups": whole(1),
        "units": whole(1),
        "free_width": whole(1),
        "l2": number(0),
    }
    search_space = {
        "groups": (3, 6),
        "free_width": (16, 64),
        "l2": (5.0, 15.0, 40.0, 100.0, 200.0),
        "learning_rate": (0.01, 0.03, 0.06),
    }
