"""CatBoost, free or monotone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.folds import Fold
from mgnam.importers.catboost import plain_catboost
from mgnam.importers.columns import Column, Flag, Level
from mgnam.importers.complaints import catboost_errors
from mgnam.importers.forms import Plain
from mgnam.model.losses import TWEEDIE_POWER
from mgnam.parameters import Allowed, number, positive, whole
from mgnam_adapters.contract import Library, Training, Unsupported
from mgnam_adapters.methods.boosters.boosting import ROUNDS, Booster, Problem, Trees, within_float32
from mgnam_adapters.shared.files import read_json, write_json

if TYPE_CHECKING:
    import catboost


MODEL_FILE = "catboost.cbm"
INPUTS_FILE = "catboost-inputs.json"
QUIET = {"logging_level": "Silent", "allow_writing_files": False}
NO_LEVEL = -1
NOTHING_TO_LEARN = ("All features are either constant", "All train targets are equal")

# One spelling each: the library refuses a parameter that is given under two of its names.
PARAMETERS: dict[str, Allowed] = ROUNDS | {
    "max_depth": whole(1, 16),
    "max_bin": whole(1, 65535),
    "one_hot_max_size": whole(0, 255),
    "max_ctr_complexity": whole(1, 15),
    "leaf_estimation_iterations": whole(1),
    "random_state": whole(0),
    "reg_lambda": number(0),
    "random_strength": number(0),
    "model_shrink_rate": number(0),
    "scale_pos_weight": positive(),
    "subsample": positive(1),
    "colsample_bylevel": positive(1),
    "boosting_type": ("Plain", "Ordered"),
    "bootstrap_type": ("MVS", "Bernoulli", "Bayesian", "No"),
    "leaf_estimation_method": ("Newton", "Gradient"),
}


@dataclass(frozen=True)
class CatBoostTrees(Trees):
    """CatBoost takes a missing number for the least of all, and holds it to the constraint.

    So after the features come columns of 0 and 1, which mark where those in `marked` are missing.
    """

    booster: catboost.CatBoost
    marked: list[int]

    @staticmethod
    def best_rounds(problem: Problem, folds: list[Fold], most: int, patience: int) -> int:
        rows, curves = _training_pool(problem), []
        for fitted, held_out in folds:
            stopping = {"eval_set": rows.slice(held_out), "early_stopping_rounds": patience}
            booster = _fit(problem, rows.slice(fitted), most, use_best_model=False, **stopping)
            (curve,) = booster.get_evals_result()["validation"].values()
            curves.append(np.pad(curve, (0, most - len(curve)), "edge"))
        return int(np.mean(curves, axis=0).argmin()) + 1

    @classmethod
    def grow(cls, problem: Problem, rounds: int) -> Trees:
        return cls(_fit(problem, _training_pool(problem), rounds), _marked(problem))

    @classmethod
    def grow_on_fold(cls, problem: Problem, fold: Fold, most: int, patience: int) -> Trees:
        rows = _training_pool(problem)
        stopping = {"eval_set": rows.slice(fold[1]), "early_stopping_rounds": patience}
        booster = _fit(problem, rows.slice(fold[0]), most, use_best_model=True, **stopping)
        return cls(booster, _marked(problem))

    @classmethod
    def load(cls, folder: Path) -> Trees:
        import catboost

        with catboost_errors():
            booster = catboost.CatBoost().load_model(str(folder / MODEL_FILE))
        return cls(booster, read_json(folder / INPUTS_FILE)["marked"])

    def save(self, folder: Path) -> None:
        self.booster.save_model(str(folder / MODEL_FILE))
        write_json(folder / INPUTS_FILE, {"marked": self.marked})

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self.booster.predict(self._rows(matrix), "RawFormulaVal", thread_count=1)

    def plain(self, columns: list[Column]) -> Plain:
        texts = {
            at: [*map(str, range(len(column.numbers))), str(NO_LEVEL)]
            for at, column in enumerate(columns)
            if isinstance(column, Level)
        }
        marks = [Flag(columns[at]) for at in self.marked]
        return plain_catboost(self.booster, [*columns, *marks], texts)

    def tree_values(self, matrix: np.ndarray) -> np.ndarray:
        values = self.booster.get_feature_importance(
            self._rows(matrix), "ShapValues", thread_count=1
        )
        marks = np.arange(len(self.marked)) + matrix.shape[1]
        values[:, self.marked] += values[:, marks]
        return np.delete(values, marks, axis=1)

    @property
    def leaves(self) -> int:
        return int(self.booster.get_tree_leaf_counts().sum())

    def _rows(self, matrix: np.ndarray) -> catboost.Pool:
        return _pool(matrix, self.booster.get_cat_feature_indices(), self.marked)


class CatBoost(Booster):
    library_name = "CatBoost"
    libraries = (Library("catboost", "catboost", "rivals"),)
    trees = CatBoostTrees
    known = PARAMETERS
    objectives = {
        "log": ("Logloss",),
        "squared": ("RMSE",),
        "poisson": ("Poisson",),
        "gamma": ("Tweedie:variance_power=1.999",),  # it has no gamma loss, and refuses 2
        "tweedie": (f"Tweedie:variance_power={TWEEDIE_POWER}",),
    }
    defaults = {
        "n_estimators": 2000,
        "early_stopping_rounds": 30,
        "small_table_rows": 2500,
        "learning_rate": 0.1,
        "max_depth": 6,
        "reg_lambda": 3.0,
        "one_hot_max_size": 10,
    }
    small_table_styles = ({"max_depth": 4, "random_strength": 3.0, "max_bin": 64},)
    search_space = {
        "learning_rate": (0.03, 0.06, 0.1),
        "max_depth": (2, 4, 6, 8),
        "reg_lambda": (1.0, 3.0, 10.0, 30.0),
        "random_strength": (0.0, 1.0, 5.0),
        "one_hot_max_size": (2, 10, 50),
    }

    def _objective(self, training: Training) -> str:
        objective = super()._objective(training)
        if training.loss == "tweedie":
            return f"Tweedie:variance_power={training.tweedie_power}"
        return objective

    def _keeps_constraints(self) -> bool:
        # A combined category may take in a split on a constrained number, and is itself free.
        return self.params.get("max_ctr_complexity") == 1


class MonotoneCatBoost(CatBoost):
    monotone = True
    defaults = {
        **CatBoost.defaults,
        "max_ctr_complexity": 1,
        "model_shrink_rate": 0.0,
    }


def _fit(problem: Problem, rows: catboost.Pool, rounds: int, **options: Any) -> catboost.CatBoost:
    import catboost

    settings = QUIET | problem.settings | {"iterations": rounds}
    settings["thread_count"] = settings.pop("n_jobs")
    if signs := problem.settings.get("monotone_constraints"):
        settings["monotone_constraints"] = [*signs, *[0] * len(_marked(problem))]
    try:
        with catboost_errors():
            return catboost.CatBoost(settings).fit(rows, **options)
    except InputError as error:
        if any(words in str(error) for words in NOTHING_TO_LEARN):
            raise Unsupported(str(error)) from None
        raise


def _marked(problem: Problem) -> list[int]:
    signs = problem.settings.get("monotone_constraints", ())
    return [at for at, sign in enumerate(signs) if sign and np.isnan(problem.matrix[:, at]).any()]


def _training_pool(problem: Problem) -> catboost.Pool:
    categories = np.flatnonzero(problem.is_category).tolist()
    labels = {"label": problem.y, "weight": problem.weights, "baseline": problem.offset}
    return _pool(problem.matrix, categories, _marked(problem), **labels)


def _pool(
    matrix: np.ndarray, categories: list[int], marked: list[int], **labels: Any
) -> catboost.Pool:
    import catboost

    columns = dict(enumerate([*within_float32(matrix).T, *np.isnan(matrix[:, marked]).T]))
    columns |= {at: np.nan_to_num(matrix[:, at], nan=NO_LEVEL).astype(int) for at in categories}
    with catboost_errors():
        return catboost.Pool(
            pd.DataFrame(columns), cat_features=categories, thread_count=1, **labels
        )
