"""What XGBoost and LightGBM share: checked parameters, early stopping and the fitted model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mgnam.errors import InputError, did_you_mean
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import Adapter, Model, Training, Unsupported
from mgnam_adapters.shared.files import read_json, write_json
from mgnam_adapters.shared.params import Allowed, check_params

if TYPE_CHECKING:
    import pandas as pd

    from mgnam_adapters.shared.encoding import Encoder
    from mgnam_adapters.shared.folds import Fold

SETTINGS_FILE = "booster.json"
ROUNDS_WITHOUT_STOPPING = 100  # both libraries' own default

# Scikit-learn parameters that the study decides, the same way for every method.
SET_BY_THE_STUDY = {
    "monotone_constraints": "Declare the dataset's `constraints`, by feature name.",
    "n_jobs": "Set the study's `threads`.",
    "enable_categorical": "List the dataset's `categorical` columns.",
    "missing": "List the dataset's `missing_values`.",
}
# The common mistakes, caught before a study starts. The libraries check the rest as they fit.
RANGES: tuple[tuple[str, Callable[[float], bool], tuple[str, ...]], ...] = (
    ("above 0", lambda x: x > 0, ("n_estimators", "learning_rate")),
    ("at least 0", lambda x: x >= 0, ("early_stopping_rounds", "reg_alpha", "reg_lambda")),
    ("at least 2", lambda x: x >= 2, ("num_leaves", "max_bin")),
    ("above 0 and at most 1", lambda x: 0 < x <= 1, ("subsample", "colsample_bytree")),
)


@dataclass(frozen=True)
class Problem:
    """Training rows as both libraries take them: by position, since each rejects some names."""

    matrix: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    is_category: list[bool]
    settings: dict[str, Any]


class Trees(ABC):
    """A library's booster, on a matrix."""

    @staticmethod
    @abstractmethod
    def best_rounds(problem: Problem, folds: list[Fold], most: int, patience: int) -> int:
        """The number of rounds with the best mean loss on the folds' validation rows."""

    @classmethod
    @abstractmethod
    def grow(cls, problem: Problem, rounds: int) -> Trees: ...

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Trees: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def margins(self, matrix: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def tree_values(self, matrix: np.ndarray) -> np.ndarray | None:
        """Each column's Shapley value, and last the bias."""

    @property
    @abstractmethod
    def leaves(self) -> int: ...


class Booster(Adapter):
    """Chooses the number of rounds on validation rows, then refits on all training rows."""

    library_name: ClassVar[str]
    trees: ClassVar[type[Trees]]
    known: ClassVar[Mapping[str, Allowed]]
    classification_objectives: ClassVar[tuple[str, ...]]  # the default first
    regression_objectives: ClassVar[tuple[str, ...]]  # the same
    log_link_objectives: ClassVar[tuple[str, ...]]
    monotone: ClassVar[bool] = False

    def __init__(self, **params: Any) -> None:
        self._check(params)
        super().__init__(**params)
        if self._is_dart:
            # Dart rescales earlier trees in every round, so it has no round to stop at.
            self.params["early_stopping_rounds"] = 0
        if not self.params["early_stopping_rounds"] and "n_estimators" not in params:
            self.params["n_estimators"] = ROUNDS_WITHOUT_STOPPING
        if self.monotone and self._keeps_constraints():
            self.claims = Claims(individual=Enforcement.CONSTRUCTION)

    def warm_up(self) -> None:
        import mgnam_adapters.shared.encoding
        import mgnam_adapters.shared.folds  # noqa: F401

        super().warm_up()

    def fit(self, training: Training) -> Model:
        from mgnam_adapters.shared.encoding import Encoder
        from mgnam_adapters.shared.folds import validation_folds

        encoder = Encoder.fit(training.X)
        problem = self._problem(training, encoder)
        rounds, patience = self.params["n_estimators"], self.params["early_stopping_rounds"]
        if patience and (folds := validation_folds(training)):
            rounds = self.trees.best_rounds(problem, folds, rounds, patience)
        log_link = problem.settings["objective"] in self.log_link_objectives
        return BoostedModel(encoder, self.trees.grow(problem, rounds), log_link)

    def load(self, folder: Path) -> Model:
        from mgnam_adapters.shared.encoding import Encoder

        stored = read_json(folder / SETTINGS_FILE)
        encoder = Encoder.from_dict(stored["encoder"])
        return BoostedModel(encoder, self.trees.load(folder), stored["log_link"])

    @property
    def _is_dart(self) -> bool:
        return "dart" in (self.params.get("booster"), self.params.get("boosting_type"))

    @abstractmethod
    def _keeps_constraints(self) -> bool:
        """Whether the library really is monotone with these parameters."""

    def _check(self, params: Mapping[str, Any]) -> None:
        for name in params.keys() & SET_BY_THE_STUDY.keys():
            raise InputError(f"`{name}` is not a parameter here. {SET_BY_THE_STUDY[name]}")
        objectives = (
            self.classification_objectives + self.regression_objectives + self.log_link_objectives
        )
        check_params(self.library_name, params, {**self.known, "objective": objectives})
        for wanted, holds, names in RANGES:
            for name in (name for name in names if name in params and not holds(params[name])):
                raise InputError(
                    f"{self.library_name}'s `{name}` must be {wanted}, not {params[name]}."
                )

    def _problem(self, training: Training, encoder: Encoder) -> Problem:
        own = ("n_estimators", "early_stopping_rounds")
        settings = {name: value for name, value in self.params.items() if name not in own}
        settings.setdefault("random_state", training.seed % 2**31)
        settings |= {"objective": self._objective(training), "n_jobs": training.threads}
        signs = training.constraints.signs
        if self.monotone and signs:
            # XGBoost leaves the rest free after a short tuple, and rejects lists.
            settings["monotone_constraints"] = tuple(signs.get(f, 0) for f in encoder.features)
        if allowed := settings.get("interaction_constraints"):
            settings["interaction_constraints"] = _positions(allowed, encoder.features)
        weights = training.weights
        return Problem(
            matrix=encoder.codes(training.X),
            y=training.y,
            # The least weight of a leaf and the ridge are stated for weights that average 1.
            weights=None if weights is None else weights / weights.mean(),
            is_category=[name in encoder.levels for name in encoder.features],
            settings=settings,
        )

    def _objective(self, training: Training) -> str:
        suitable = self.classification_objectives
        if training.task == "regression":
            suitable = self.regression_objectives + self.log_link_objectives
        objective = self.params.get("objective", suitable[0])
        if objective not in suitable:
            raise Unsupported(f"The objective {objective!r} is not for {training.task}.")
        return objective


@dataclass(frozen=True)
class BoostedModel(Model):
    encoder: Encoder
    trees: Trees
    log_link: bool

    def score(self, X: pd.DataFrame) -> np.ndarray:
        margins = self.trees.margins(self.encoder.codes(X)) if len(X) else np.empty(0)
        margins = margins.astype(np.float64)
        return np.exp(margins) if self.log_link else margins

    def save(self, folder: Path) -> None:
        stored = {"encoder": self.encoder.to_dict(), "log_link": self.log_link}
        write_json(folder / SETTINGS_FILE, stored)
        self.trees.save(folder)

    @property
    def parameters(self) -> int:
        return self.trees.leaves

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame | None:
        import pandas as pd

        # Through a log link the trees' values multiply: they do not add up to the prediction.
        values = None if self.log_link else self.trees.tree_values(self.encoder.codes(X))
        if values is None:
            return None
        return pd.DataFrame(values[:, :-1], X.index, self.encoder.features, dtype=np.float64)


def _positions(sets: list[Any], features: tuple[str, ...]) -> list[list[int]]:
    if not all(isinstance(names, list | tuple) for names in sets):
        raise InputError("`interaction_constraints` takes lists of names: [['a', 'b'], ['c']].")
    for name in (name for names in sets for name in names if name not in features):
        raise InputError(
            f"`interaction_constraints` names {name!r}, which the booster does not see."
            f"{did_you_mean(str(name), features)}"
        )
    return [[features.index(name) for name in names] for names in sets]
