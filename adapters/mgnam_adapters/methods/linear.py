"""Logistic regression, or for a regression task least squares, with a ridge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mgnam.errors import InputError
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Adapter, Library, Model, Training
from mgnam_adapters.shared.files import read_json, write_json
from mgnam_adapters.shared.params import check_params

if TYPE_CHECKING:
    import pandas as pd

    from mgnam_adapters.shared.encoding import Encoder

Caps = dict[str, list[float]]  # by feature: the lowest and highest value

MODEL_FILE = "linear.json"
SIGN_BOUNDS = {1: (0, None), 0: (None, None), -1: (None, 0)}


class Linear(Adapter):
    """Scikit-learn's objective on standardized features: `C` is the inverse of the ridge.

    A few huge values would swamp a feature, so each number is first capped at `fence` interquartile
    ranges beyond its quartiles. A `fence` of 0 caps nothing.
    """

    libraries = (Library("scipy", "scipy.optimize"),)
    transparency = "linear"
    defaults: ClassVar[Mapping[str, Any]] = {"C": 1.0, "fence": 3.0}
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "C": (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0),
        "fence": (0.0, 1.5, 3.0),
    }
    signed: ClassVar[bool] = False

    def __init__(self, **params: Any) -> None:
        check_params("The linear model", params, {"C": float, "fence": float})
        super().__init__(**params)
        if self.params["C"] <= 0:
            raise InputError(f"The linear model's `C` must be above 0, not {self.params['C']}.")
        if (fence := self.params["fence"]) < 0:
            raise InputError(f"The linear model's `fence` must be at least 0, not {fence}.")

    def fit(self, training: Training) -> Model:
        from mgnam_adapters.shared.encoding import Encoder

        caps = _caps(training, self.params["fence"]) if self.params["fence"] else {}
        X = _capped(training.X, caps)
        encoder = Encoder.fit(X, standardize=True)
        signs = encoder.signs(training.constraints) if self.signed else (0,) * len(encoder.columns)
        solution = _solve(encoder.transform(X), training, signs, self.params["C"])
        return LinearModel(caps, encoder, solution[1:], float(solution[0]))

    def load(self, folder: Path) -> Model:
        from mgnam_adapters.shared.encoding import Encoder

        stored = read_json(folder / MODEL_FILE)
        encoder = Encoder.from_dict(stored["encoder"])
        coefficients = np.array(stored["coefficients"])
        return LinearModel(stored["caps"], encoder, coefficients, stored["intercept"])


class SignedLinear(Linear):
    """Coefficients keep their features' signs. On dominance sums, that also orders them."""

    claims = Claims(individual=Enforcement.CONSTRUCTION)
    signed = True


@dataclass(frozen=True)
class LinearModel(Model):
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

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        parts = self.encoder.by_feature(self._matrix(X) * self.coefficients)
        return parts.set_axis(X.index)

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


def _solve(matrix: np.ndarray, training: Training, signs: Sequence[int], C: float) -> np.ndarray:
    """The intercept, then the coefficients. Scikit-learn's solvers take no signs."""
    from scipy.optimize import minimize
    from scipy.special import expit

    y, rows = training.y, len(matrix)
    shares = np.full(rows, 1.0) if training.weights is None else training.weights
    shares = shares / shares.sum()
    classifies = training.task == "classification"
    # A standardized target makes the solver's tolerances mean the same in any unit.
    centre, scale = (0.0, 1.0) if classifies else (y.mean(), y.std() or 1.0)
    y = (y - centre) / scale

    def objective(solution: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, ridge = solution[1:], 1 / (C * rows)
        z = matrix @ coefficients + solution[0]
        losses = np.logaddexp(0, z) - y * z if classifies else (z - y) ** 2 / 2
        slopes = shares * ((expit(z) if classifies else z) - y)
        value = shares @ losses + ridge * (coefficients @ coefficients) / 2
        return value, np.append(slopes.sum(), slopes @ matrix + ridge * coefficients)

    bounds = [SIGN_BOUNDS[sign] for sign in (0, *signs)]
    options = {"ftol": 1e-14, "gtol": 1e-8, "maxiter": 2000, "maxcor": 30}
    start = np.zeros(len(bounds))
    fitted = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    solution = fitted.x * scale
    solution[0] += centre
    return solution
