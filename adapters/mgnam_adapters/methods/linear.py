"""A linear model with a ridge: logistic regression, least squares or a log-link GLM."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mgnam.explain.terms import Terms
from mgnam.importers.columns import Clip, Feature
from mgnam.importers.forms import Plain, Weights
from mgnam.parameters import check_params, number, positive
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import EVERY_LOSS, Adapter, Library, Model, TermModel, Training
from mgnam_adapters.shared.encoding import Encoder
from mgnam_adapters.shared.files import read_json, write_json

Caps = dict[str, list[float]]  # by feature: the lowest and highest value

MODEL_FILE = "linear.json"


class Linear(Adapter):
    """Scikit-learn's objective on standardized features: `C` is the inverse of the ridge.

    A few huge values would swamp a feature, so each number is first capped at `fence` interquartile
    ranges beyond its quartiles. A `fence` of 0 caps nothing.
    """

    libraries = (Library("scipy", "scipy.optimize"),)
    transparency = "linear"
    losses = EVERY_LOSS
    takes_offset = True
    defaults = {"C": 1.0, "fence": 3.0}
    search_space = {
        "C": (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0),
        "fence": (0.0, 1.5, 3.0),
    }
    signed: ClassVar[bool] = False

    def __init__(self, **params: Any) -> None:
        check_params("The linear model", params, {"C": positive(), "fence": number(0)})
        super().__init__(**params)

    def fit(self, training: Training) -> Model:
        from mgnam_adapters.shared.glm import fit_glm

        caps = _caps(training, self.params["fence"]) if self.params["fence"] else {}
        X = _capped(training.X, caps)
        encoder = Encoder.fit(X, standardize=True)
        signs = encoder.signs(training.constraints) if self.signed else (0,) * len(encoder.columns)
        solution = fit_glm(encoder.transform(X), training, signs, self.params["C"])
        return LinearModel(caps, encoder, *solution)

    def load(self, folder: Path) -> Model:
        stored = read_json(folder / MODEL_FILE)
        encoder = Encoder.from_dict(stored["encoder"])
        coefficients = np.array(stored["coefficients"])
        return LinearModel(stored["caps"], encoder, coefficients, stored["intercept"])


class SignedLinear(Linear):
    """Coefficients keep their features' signs. On dominance sums, that also orders them."""

    claims = Claims(individual=Enforcement.CONSTRUCTION)
    signed = True


@dataclass(frozen=True)
class LinearModel(TermModel):
    caps: Caps
    encoder: Encoder
    coefficients: np.ndarray
    intercept: float

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self._matrix(X) @ self.coefficients + self.intercept

    def save(self, folder: Path) -> None:
        weights = {"coefficients": self.coefficients.tolist(), "intercept": self.intercept}
        write_json(
            folder / MODEL_FILE, weights | {"caps": self.caps, "encoder": self.encoder.to_dict()}
        )

    @property
    def parameters(self) -> int:
        return len(self.coefficients) + 1

    def plain(self) -> Plain:
        centres, scales = np.array([(c.centre, c.scale) for c in self.encoder.columns]).T
        weights = Weights(self.coefficients / scales, centres)
        uncapped = Plain(tuple(self.encoder.plain_columns()), weights, self.intercept)
        return uncapped.after({name: Clip(Feature(name), *cap) for name, cap in self.caps.items()})

    def terms(self, X: pd.DataFrame) -> Terms:
        return self.encoder.terms(self._matrix(X) * self.coefficients)

    def _matrix(self, X: pd.DataFrame) -> np.ndarray:
        return self.encoder.transform(_capped(X, self.caps))


def _caps(training: Training, fence: float) -> Caps:
    """Tukey's fences, of the distinct values so that a count which is mostly 0 keeps its tail.

    Features in pairs are left alone: capping each on its own would distort their order.
    """
    groups = training.constraints.groups
    paired = {name for group in groups if group.pairs for name in group.features}
    caps = {}
    for name, column in training.X.items():
        if name not in paired and column.dtype.kind == "f" and column.notna().any():
            low, high = np.quantile(column.dropna().unique().astype(float), [0.25, 0.75])
            caps[name] = [low - fence * (high - low), high + fence * (high - low)]
    return caps


def _capped(X: pd.DataFrame, caps: Caps) -> pd.DataFrame:
    capped = X.copy(deep=False)
    for name, (low, high) in caps.items():
        capped[name] = X[name].astype(float).clip(low, high)
    return capped
