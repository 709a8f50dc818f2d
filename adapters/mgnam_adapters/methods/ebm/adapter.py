"""InterpretML's explainable boosting machine (EBM), with monotone constraints at fit time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from mgnam.errors import InputError
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Adapter, Library, Model, Training
from mgnam_adapters.shared.params import check_params

BAGGED_ROWS = 250_000
# The library's parameters that leave the guarantee whole, and the least value of each.
PARAMETERS: dict[str, tuple[type, float]] = {
    "interactions": (int, 0),
    "outer_bags": (int, 1),
    "inner_bags": (int, 0),
    "learning_rate": (float, 1e-6),
    "max_bins": (int, 3),
    "max_interaction_bins": (int, 3),
    "max_leaves": (int, 2),
    "max_rounds": (int, 1),
    "min_samples_leaf": (int, 1),
    "smoothing_rounds": (int, 0),
    "interaction_smoothing_rounds": (int, 0),
    "early_stopping_rounds": (int, 0),
    "greedy_ratio": (float, 0),
    "reg_lambda": (float, 0),
}


class MonotoneEBM(Adapter):
    """The library keeps monotone features out of the pair terms that it chooses.

    So `interactions` is only a count here: a named pair, like `monotonize()` after a fit, would
    let a pair term undo a feature's own monotone one.
    """

    libraries = (Library("interpret-core", "interpret.glassbox", "rivals"),)
    claims = Claims(individual=Enforcement.CONSTRUCTION)
    # The library's defaults, with steps several times as long and as many times fewer rounds.
    defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.1,
        "smoothing_rounds": 20,
        "interaction_smoothing_rounds": 10,
        "early_stopping_rounds": 20,
    }
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "interactions": (0, 5, 15),
        "max_leaves": (2, 3),
        "max_bins": (64, 256, 1024),
        "smoothing_rounds": (0, 20, 75, 200),
        "min_samples_leaf": (4, 20),
    }

    def __init__(self, **params: Any) -> None:
        check_params("EBM", params, {name: kind for name, (kind, _) in PARAMETERS.items()})
        for name, value in params.items():
            if value < (least := PARAMETERS[name][1]):
                raise InputError(f"EBM's `{name}` must be at least {least}, not {value!r}.")
        super().__init__(**params)
        self.transparency = "additive" if self.params.get("interactions") == 0 else "structured"

    def fit(self, training: Training) -> Model:
        from mgnam_adapters.methods.ebm.model import EBMModel, fit_library_model

        # Bags average away the noise of a small table, and only add time on a large one.
        bags = min(max(BAGGED_ROWS // len(training.y), 2), 14)
        return EBMModel.of(*fit_library_model(training, {"outer_bags": bags, **self.params}))

    def load(self, folder: Path) -> Model:
        from mgnam_adapters.methods.ebm.model import EBMModel

        return EBMModel.load(folder)
