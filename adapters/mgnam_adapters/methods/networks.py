"""The groves paper's networks: FCNN, NAM, MNAM and MGNAM."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mgnam.constraints import Constraints
from mgnam.estimators.settings import rules_for
from mgnam.parameters import Allowed, check_params
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import EVERY_LOSS, Adapter, Library, Model, Terms, Training
from mgnam_adapters.shared.targets import row_weights

if TYPE_CHECKING:
    import pandas as pd

MODEL_FILE = "network.json"
SHARED: dict[str, Allowed] = rules_for("width", "depth", "ridge", "max_iter")
STRUCTURE: dict[str, Allowed] = rules_for("groves", "interactions")


class NetworkModel(Model):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self.estimator.predict_score(X)

    def shifted(self, by: float) -> NetworkModel:
        return type(self)(self.estimator._shifted(by))

    def inner_model(self) -> Any:
        return self.estimator

    def save(self, folder: Path) -> None:
        self.estimator.save(folder / MODEL_FILE)

    @property
    def parameters(self) -> int:
        return self.estimator.model_.size


class AdditiveModel(NetworkModel):
    @property
    def certificate(self) -> dict[str, Any] | None:
        certificate = self.estimator.certificate_
        return certificate.to_dict() if certificate.findings else None

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        return self.estimator.contributions(X)

    def terms(self, X: pd.DataFrame) -> Terms:
        return dict(
            zip(self.estimator.term_features_, self.contributions(X).to_numpy().T, strict=True)
        )

    def internals(self, X: pd.DataFrame) -> dict[str, pd.DataFrame]:
        shapes = self.estimator.shapes(X)
        return {"shapes": shapes} if len(shapes) else {}


class _Network(Adapter):
    libraries = (Library("torch", "torch"), Library("scikit-learn", "sklearn"))
    losses = EVERY_LOSS
    takes_special_values = True
    takes_offset = True
    takes_fold = True
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "width": (2, 3, 4, 8),
        "ridge": (0.01, 0.03, 0.1, 0.3, 1.0),
    }
    family: ClassVar[str]
    allowed: ClassVar[Mapping[str, Allowed]] = SHARED
    fixed: ClassVar[Mapping[str, Any]] = {}
    model: ClassVar[type[NetworkModel]] = AdditiveModel

    def __init__(self, **params: Any) -> None:
        check_params(self.family, params, self.allowed)
        super().__init__(**params)

    def warm_up(self) -> None:
        """A tiny fit, as torch and pandas load much of themselves on first use."""
        import pandas as pd

        from mgnam.training.networks.kernels import load_kernels

        X = pd.DataFrame(np.indices((5, 5, 5)).reshape(3, -1).T, columns=["a", "b", "c"])
        y = (X["b"] > X["a"]).to_numpy(dtype=float)
        with warnings.catch_warnings(action="ignore"):  # it is cut short on purpose
            type(self)(max_iter=3).fit(Training(X, y, Constraints(strong=[("a", "b")]))).score(X)
        load_kernels()

    def fit(self, training: Training) -> Model:
        from mgnam.estimators.blending import fit_part
        from mgnam.estimators.networks import BY_NAME

        role = "Classifier" if training.task == "classification" else "Regressor"
        estimator = BY_NAME[self.family + role](
            self._constraints(training),
            special_values=training.special_values or None,
            threads=training.threads,
            random_state=training.seed % 2**32,
            **self.params,
            **self.fixed,
        )
        if role == "Regressor":
            estimator.set_params(loss=training.loss, tweedie_power=training.tweedie_power)
        by_row = {name: getattr(training, name) for name in ("groups", "times", "offset")}
        X, y, weights = training.X, training.y, training.weights
        if weights is not None and training.objective.link == "log":
            # These weights hold the exposure. Whole days of it must not pass for repeated rows.
            y, weights, by_row["exposure"] = y * weights, None, weights
        if training.fold is None:
            return self.model(estimator.fit(X, y, weights, **by_row))
        is_fitted = np.isin(np.arange(len(y)), training.fold[0])
        return self.model(fit_part(estimator, is_fitted, X, y, weights, **by_row))

    def merge(self, models: Sequence[Any], weights: Sequence[float], training: Training) -> Model:
        from mgnam.estimators.blending import blended

        shares = row_weights(training) / len(training.y)
        mean = blended([model.estimator for model in models], weights, training.X, shares)
        return self.model(mean)

    def load(self, folder: Path) -> Model:
        from mgnam.estimators.loading import load

        return self.model(load(folder / MODEL_FILE))

    def _constraints(self, training: Training) -> Constraints | None:
        return training.constraints


class FCNN(_Network):
    """A fully connected network, the groves paper's black box."""

    family = "FCNN"
    model = NetworkModel
    defaults: ClassVar[Mapping[str, Any]] = {"width": 8, "ridge": 1.0}
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "width": (2, 4, 8, 16),
        "ridge": (0.1, 0.3, 1.0, 3.0),
    }

    def _constraints(self, training: Training) -> None:
        return None


class NAM(_Network):
    """A neural additive model: a small network for each feature, with no constraints."""

    family = "NAM"
    transparency = "additive"


class MNAM(_Network):
    """A monotonic NAM, which treats strong pairs as weak ones."""

    family = "MNAM"
    transparency = "additive"
    claims = Claims(Enforcement.PENALTY, Enforcement.PENALTY, Enforcement.RELAXED)
    allowed: ClassVar[Mapping[str, Allowed]] = SHARED | rules_for("max_rounds")


class MGNAM(_Network):
    """Monotonic groves of neural additive models, penalized until proved."""

    family = "MGNAM"
    transparency = "structured"
    claims = Claims(Enforcement.PROVED, Enforcement.PROVED, Enforcement.PROVED)
    allowed: ClassVar[Mapping[str, Allowed]] = SHARED | STRUCTURE | rules_for("max_rounds")


class ConstructedMGNAM(_Network):
    """MGNAM with weights that obey the constraints on all real inputs."""

    family = "MGNAM"
    transparency = "structured"
    claims = Claims(Enforcement.CONSTRUCTION, Enforcement.CONSTRUCTION, Enforcement.CONSTRUCTION)
    allowed: ClassVar[Mapping[str, Allowed]] = SHARED | STRUCTURE
    fixed: ClassVar[Mapping[str, Any]] = {"enforcement": "construction"}


class AdaptiveMGNAM(_Network):
    """MGNAM with shapes that follow the evidence, and tables for the interactions that pay."""

    family = "MGNAM"
    libraries = (Library("numba", "numba"), Library("scikit-learn", "sklearn"))
    transparency = "structured"
    claims = Claims(Enforcement.CONSTRUCTION, Enforcement.STRENGTHENED, Enforcement.CONSTRUCTION)
    allowed: ClassVar[Mapping[str, Allowed]] = rules_for(
        "max_order", "max_interactions", "max_iter", "groves", "shapes", "caps", "forbid"
    )
    fixed: ClassVar[Mapping[str, Any]] = {"structure": "adaptive"}
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "max_order": (2, 3),
        "max_interactions": (15, 20, 30),
    }
