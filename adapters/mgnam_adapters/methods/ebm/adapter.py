"""InterpretML's explainable boosting machine (EBM), with monotone constraints at fit time."""

from pathlib import Path
from typing import Any

from mgnam.parameters import Allowed, check_params, number, whole
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import EVERY_LOSS, Adapter, Library, Model, Training
from mgnam_adapters.methods.ebm.model import EBMModel
from mgnam_adapters.shared.targets import within_reach

BAGGED_ROWS = 250_000
# The library's parameters that leave the guarantee whole.
PARAMETERS: dict[str, Allowed] = {
    "interactions": whole(0),
    "outer_bags": whole(1),
    "inner_bags": whole(0),
    "learning_rate": number(1e-6),
    "max_bins": whole(3),
    "max_interaction_bins": whole(3),
    "max_leaves": whole(2),
    "max_rounds": whole(1),
    "min_samples_leaf": whole(1),
    "smoothing_rounds": whole(0),
    "interaction_smoothing_rounds": whole(0),
    "early_stopping_rounds": whole(0),
    "greedy_ratio": number(0),
    "reg_lambda": number(0),
}


class MonotoneEBM(Adapter):
    """The library keeps monotone features out of the pair terms that it chooses.

    So `interactions` is only a count here: a named pair, like `monotonize()` after a fit, would
    let a pair term undo a feature's own monotone one.
    """

    libraries = (Library("interpret-core", "interpret.glassbox", "rivals"),)
    claims = Claims(individual=Enforcement.CONSTRUCTION)
    losses = EVERY_LOSS
    # The library's defaults, with steps several times as long and as many times fewer rounds.
    defaults = {
        "learning_rate": 0.1,
        "smoothing_rounds": 20,
        "interaction_smoothing_rounds": 10,
        "early_stopping_rounds": 20,
    }
    search_space = {
        "interactions": (0, 5, 15),
        "max_leaves": (2, 3),
        "max_bins": (64, 256, 1024),
        "smoothing_rounds": (0, 20, 75, 200),
        "min_samples_leaf": (4, 20),
    }

    def __init__(self, **params: Any) -> None:
        check_params("EBM", params, PARAMETERS)
        super().__init__(**params)
        self.transparency = "additive" if self.params.get("interactions") == 0 else "structured"

    def fit(self, training: Training) -> Model:
        from mgnam_adapters.methods.ebm.fitting import fit_library_model

        # Bags average away the noise of a small table, and only add time on a large one.
        bags = min(max(BAGGED_ROWS // len(training.y), 2), 14)
        plain, unit = within_reach(training)
        return EBMModel.of(*fit_library_model(plain, {"outer_bags": bags, **self.params}), unit)

    def load(self, folder: Path) -> Model:
        return EBMModel.load(folder)
