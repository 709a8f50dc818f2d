"""What the boosters share: checked parameters, early stopping and the fitted model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mgnam.errors import InputError, did_you_mean
from mgnam.explain.terms import Terms
from mgnam.folds import Fold
from mgnam.importers.columns import Column
from mgnam.importers.forms import Plain
from mgnam.model.losses import LOSSES
from mgnam.parameters import Allowed, check_params, positive, whole
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_adapters.contract import EVERY_LOSS, Adapter, Model, TermModel, Training, Unsupported
from mgnam_adapters.shared.encoding import Encoder
from mgnam_adapters.shared.files import read_json, write_json
from mgnam_adapters.shared.folds import validation_folds
from mgnam_adapters.shared.targets import OutputScale, average_score, offset_absorbed, within_reach
from mgnam_adapters.wrappers.blended import BlendedModel, Member

SETTINGS_FILE = "booster.json"
ROUNDS_WITHOUT_STOPPING = 100  # XGBoost's and LightGBM's own default
FLOAT32_MAX = float(np.finfo(np.float32).max)

# Scikit-learn parameters that the study decides, the same way for every method.
SET_BY_THE_STUDY = {
    "monotone_constraints": "Declare the dataset's `constraints`, by feature name.",
    "n_jobs": "Set the study's `threads`.",
    "enable_categorical": "List the dataset's `categorical` columns.",
    "missing": "List the dataset's `missing_values`.",
}
ROUNDS: dict[str, Allowed] = {
    "n_estimators": whole(1),
    "early_stopping_rounds": whole(0),
    "learning_rate": positive(),
    "small_table_rows": whole(0),
}
# Parameters that are stated in a power of the target's unit, under squared error.
UNITS = {"reg_alpha": 1, "max_delta_step": 1, "gamma": 2, "min_split_gain": 2}


@dataclass(frozen=True)
class Problem:
    """Training rows as the libraries take them: by position, since they reject some names."""

    matrix: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    is_category: list[bool]
    settings: dict[str, Any]
    offset: np.ndarray | None = None  # the trees start from it, and their margins leave it out

    def take(self, rows: np.ndarray) -> Problem:
        by_row = {name: getattr(self, name) for name in ("matrix", "y", "weights", "offset")}
        return replace(self, **{name: own[rows] for name, own in by_row.items() if own is not None})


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
    def grow_on_fold(cls, problem: Problem, fold: Fold, most: int, patience: int) -> Trees:
        """Fit on a fold's first rows, and keep the rounds that are best for its others."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Trees: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def margins(self, matrix: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def plain(self, columns: list[Column]) -> Plain:
        """The margins as plain trees, where `columns` make the matrix."""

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
    losses = EVERY_LOSS
    takes_offset = True
    takes_fold = True
    objectives: ClassVar[Mapping[str, tuple[str, ...]]]  # for each loss, the default first
    monotone: ClassVar[bool] = False
    # What replaces the defaults in each of the boosters whose mean fits a small table. Its rows
    # are too few to tell which suits it, and their errors partly cancel.
    small_table_styles: ClassVar[Sequence[Mapping[str, Any]]]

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

    def fit(self, training: Training) -> Model:
        if len(training.y) >= self.params["small_table_rows"] or self.params != self.defaults:
            return self._fit_one(training)
        styles = [dict(style) for style in self.small_table_styles]
        models = [type(self)(**style)._fit_one(training) for style in styles]
        members = [
            Member(model, 1 / len(models), style)
            for model, style in zip(models, styles, strict=True)
        ]
        return BlendedModel(members) if len(members) > 1 else models[0]

    def _fit_one(self, training: Training) -> Model:
        encoder, objective = Encoder.fit(training.X), self._objective(training)
        log_link = training.loss == "squared" and objective in self._log_link_objectives
        if log_link and training.offset is not None:
            raise Unsupported(f"With an offset, set the study's `loss` in place of {objective!r}.")
        training, unit = self._within_reach(offset_absorbed(training), objective)
        settings = self._settings(training, objective, unit)
        if training.offset is not None:  # given one, no library finds an intercept of its own
            unit = OutputScale(average_score(training))
            training = replace(training, offset=unit.score(training.offset))
        problem = self._problem(training, encoder, settings)
        return BoostedModel(encoder, self._grow(problem, training), log_link, unit)

    def _grow(self, problem: Problem, training: Training) -> Trees:
        rounds, patience = self.params["n_estimators"], self.params["early_stopping_rounds"]
        if not patience:
            fitted = problem.take(training.fold[0]) if training.fold else problem
            return self.trees.grow(fitted, rounds)
        if training.fold:
            return self.trees.grow_on_fold(problem, training.fold, rounds, patience)
        if not (folds := validation_folds(training)):
            return self.trees.grow(problem, min(rounds, ROUNDS_WITHOUT_STOPPING))
        return self.trees.grow(problem, self.trees.best_rounds(problem, folds, rounds, patience))

    def load(self, folder: Path) -> Model:
        if blend := BlendedModel.stored_in(folder, lambda _: self):
            return blend
        stored = read_json(folder / SETTINGS_FILE)
        encoder = Encoder.from_dict(stored["encoder"])
        output = OutputScale(**stored.get("output", {}))
        return BoostedModel(encoder, self.trees.load(folder), stored["log_link"], output)

    @property
    def _log_link_objectives(self) -> list[str]:
        linked = (name for name, loss in LOSSES.items() if loss.link == "log")
        return [objective for name in linked for objective in self.objectives[name]]

    @property
    def _is_dart(self) -> bool:
        return "dart" in (self.params.get("booster"), self.params.get("boosting_type"))

    @abstractmethod
    def _keeps_constraints(self) -> bool:
        """Whether the library really is monotone with these parameters."""

    def _check(self, params: Mapping[str, Any]) -> None:
        for name in params.keys() & SET_BY_THE_STUDY.keys():
            raise InputError(f"`{name}` is not a parameter here. {SET_BY_THE_STUDY[name]}")
        objectives = tuple(name for names in self.objectives.values() for name in names)
        check_params(self.library_name, params, {**self.known, "objective": objectives})

    def _within_reach(self, training: Training, objective: str) -> tuple[Training, OutputScale]:
        plain, unit = within_reach(training)
        is_study_loss = training.loss != "squared" or objective == self.objectives["squared"][0]
        if is_study_loss or unit == OutputScale():
            return plain, unit
        raise Unsupported(
            f"The target has mean {unit.offset:.3g} and deviation {unit.scale:.3g}, which "
            f"{self.library_name} may not resolve with the objective {objective!r}. Rescale the "
            "target, or remove `objective`."
        )

    def _settings(self, training: Training, objective: str, unit: OutputScale) -> dict[str, Any]:
        own = ("n_estimators", "early_stopping_rounds", "small_table_rows")
        settings = {name: value for name, value in self.params.items() if name not in own}
        settings.setdefault("random_state", training.seed % 2**31)
        if training.loss == "tweedie" and "tweedie_variance_power" in self.known:
            settings.setdefault("tweedie_variance_power", training.tweedie_power)
        if unit != OutputScale():
            settings |= {n: settings[n] / unit.scale**p for n, p in UNITS.items() if n in settings}
            if "base_score" in settings:
                loss = training.objective
                start = (loss.score(settings["base_score"]) - unit.offset) / unit.scale
                settings["base_score"] = float(loss.mean(start))
        return settings | {"objective": objective, "n_jobs": training.threads}

    def _problem(self, training: Training, encoder: Encoder, settings: dict[str, Any]) -> Problem:
        signs = training.constraints.signs
        if self.monotone and signs:
            # XGBoost leaves the rest free after a short tuple, and rejects lists.
            settings["monotone_constraints"] = tuple(signs.get(f, 0) for f in encoder.features)
        if allowed := settings.get("interaction_constraints"):
            settings["interaction_constraints"] = _positions(allowed, encoder.features)
        return Problem(
            matrix=encoder.codes(training.X),
            y=training.y,
            # The least weight of a leaf and the ridge are stated for weights that average 1.
            weights=training.relative_weights,
            is_category=[name in encoder.levels for name in encoder.features],
            settings=settings,
            offset=training.offset,
        )

    def _objective(self, training: Training) -> str:
        suitable = list(self.objectives[training.loss])
        if training.loss == "squared":
            suitable += self._log_link_objectives
        objective = self.params.get("objective", suitable[0])
        if objective not in suitable:
            raise Unsupported(
                f"The objective {objective!r} is not for {training.task} with the "
                f"{training.loss} loss."
            )
        return objective


@dataclass(frozen=True)
class BoostedModel(TermModel):
    encoder: Encoder
    trees: Trees
    log_link: bool  # the objective has one and the study's loss has not, so a score is a mean
    output: OutputScale

    def score(self, X: pd.DataFrame) -> np.ndarray:
        margins = self.trees.margins(self.encoder.codes(X)) if len(X) else np.empty(0)
        margins = self.output.score(margins.astype(np.float64))
        return np.exp(margins) if self.log_link else margins

    def save(self, folder: Path) -> None:
        stored = {"encoder": self.encoder.to_dict(), "log_link": self.log_link}
        write_json(folder / SETTINGS_FILE, stored | {"output": asdict(self.output)})
        self.trees.save(folder)

    @property
    def parameters(self) -> int:
        return self.trees.leaves

    def plain(self) -> Plain:
        margins = self.trees.plain(self.encoder.plain_codes())
        scores = margins.scaled(self.output.scale, self.output.offset)
        return replace(scores, exponential=self.log_link)

    def terms(self, X: pd.DataFrame) -> Terms | None:
        # Through a log link the trees' values multiply: they do not add up to the prediction.
        values = None if self.log_link else self.trees.tree_values(self.encoder.codes(X))
        if values is None:
            return None
        scaled = self.output.scale * values.astype(np.float64)
        return {(name,): scaled[:, at] for at, name in enumerate(self.encoder.features)}


def within_float32(matrix: np.ndarray) -> np.ndarray:
    """XGBoost and CatBoost cast to float32, which a huge value would overflow."""
    return np.clip(matrix, -FLOAT32_MAX, FLOAT32_MAX)


def _positions(sets: list[Any], features: tuple[str, ...]) -> list[list[int]]:
    if not all(isinstance(names, list | tuple) for names in sets):
        raise InputError("`interaction_constraints` takes lists of names: [['a', 'b'], ['c']].")
    for name in (name for names in sets for name in names if name not in features):
        raise InputError(
            f"`interaction_constraints` names {name!r}, which the booster does not see."
            f"{did_you_mean(str(name), features)}"
        )
    return [[features.index(name) for name in names] for names in sets]
