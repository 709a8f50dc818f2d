"""The scorecard that credit modellers build: optimal bins, weights of evidence, a linear model."""

from pathlib import Path
from typing import Any

from mgnam.parameters import Allowed, check_params, positive, whole
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import EVERY_LOSS, Adapter, Library, Model, Training
from mgnam_adapters.methods.scorecard.model import ScorecardModel

PARAMETERS: dict[str, Allowed] = {
    "C": positive(),
    "max_n_prebins": whole(2, 100),
    "min_prebin_size": positive(0.5),
    "min_bin_rows": whole(1),
    "monotonic_trend": ("auto", "auto_heuristic", "auto_asc_desc", "none"),
}


class Scorecard(Adapter):
    """Monotone bins alone guarantee nothing, as a coefficient can turn them over. Here none can."""

    libraries = (Library("optbinning", "optbinning", "rivals"),)
    claims = Claims(individual=Enforcement.CONSTRUCTION)
    transparency = "additive"
    losses = EVERY_LOSS
    takes_special_values = True
    defaults = {
        "C": 1.0,
        "max_n_prebins": 20,
        "min_prebin_size": 0.01,
        "min_bin_rows": 20,
        "monotonic_trend": "auto_heuristic",
    }
    search_space = {
        "C": (0.03, 0.1, 0.3, 1.0, 10.0),
        "max_n_prebins": (10, 20, 30),
        "min_prebin_size": (0.002, 0.01, 0.05),
        "monotonic_trend": ("auto_heuristic", "auto_asc_desc", "none"),
    }

    def __init__(self, **params: Any) -> None:
        check_params("The scorecard", params, PARAMETERS)
        super().__init__(**params)

    def fit(self, training: Training) -> Model:
        from mgnam_adapters.methods.scorecard.fitting import fit_card

        return ScorecardModel(fit_card(training, self.params))

    def load(self, folder: Path) -> Model:
        return ScorecardModel.load(folder)
