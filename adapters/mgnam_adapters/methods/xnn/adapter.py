"""The explainable neural network (XNN): a sum of ridge functions of sparse projections."""

from mgnam.parameters import number, whole
from mgnam_adapters.contract import Library
from mgnam_adapters.shared.descent import widths
from mgnam_adapters.shared.torch_adapter import TorchAdapter


class XNN(TorchAdapter):
    model = "mgnam_adapters.methods.xnn.network:XNNModel"
    libraries = (Library("torch", "torch"),)
    transparency = "structured"
    defaults = {
        "max_units": 32,
        "layers": [12, 8],
        "l1": 3.0,
        "l2": 0.5,
        "learning_rate": 0.02,
        "batch_size": 512,
        "epochs": 100,
        "steps": 4000,
    }
    known = {
        "max_units": whole(1),
        "layers": widths(),
        "l1": number(0),
        "l2": number(0),
    }
    search_space = {
        "layers": ([8, 6], [12, 8], [24, 12]),
        "l1": (0.3, 1.0, 3.0, 10.0),
        "l2": (0.05, 0.5, 2.0),
        "learning_rate": (0.005, 0.01, 0.02),
    }
