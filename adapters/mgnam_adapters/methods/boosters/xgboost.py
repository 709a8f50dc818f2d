"""XGBoost, free or monotone."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mgnam.folds import Fold
from mgnam.importers.columns import Column
from mgnam.importers.complaints import xgboost_errors
from mgnam.importers.forms import Plain
from mgnam.importers.xgboost import plain_xgboost
from mgnam.parameters import Allowed, number, positive, whole
from mgnam_adapters.contract import Library
from mgnam_adapters.methods.boosters.boosting import ROUNDS, Booster, Problem, Trees, within_float32

if TYPE_CHECKING:
    import xgboost


MODEL_FILE = "xgboost.json"
# In XGBoost 3.2 these reset each leaf to a quantile once a tree is grown, whatever its constraints.
LEAF_RESETTING_OBJECTIVES = ("reg:absoluteerror", "reg:quantileerror")

PARAMETERS: dict[str, Allowed] = ROUNDS | {
    "max_depth": int,
    "max_leaves": int,
    "max_bin": whole(2),
    "max_cat_threshold": int,
    "max_cat_to_onehot": int,
    "num_parallel_tree": int,
    "random_state": int,
    "verbosity": int,
    "gamma": float,
    "min_child_weight": float,
    "max_delta_step": float,
    "subsample": positive(1),
    "colsample_bytree": positive(1),
    "colsample_bylevel": float,
    "colsample_bynode": float,
    "reg_alpha": number(0),
    "reg_lambda": number(0),
    "scale_pos_weight": float,
    "base_score": float,
    "huber_slope": float,
    "quantile_alpha": float,
    "tweedie_variance_power": float,
    "rate_drop": float,
    "skip_drop": float,
    "booster": ("gbtree", "dart"),  # gblinear grows no trees, and ignores constraints
    "tree_method": ("auto", "hist", "approx", "exact"),
    "grow_policy": ("depthwise", "lossguide"),
    "sampling_method": ("uniform", "gradient_based"),
    "eval_metric": str,
    "device": str,
    "interaction_constraints": list,
}


@dataclass(frozen=True)
class XGBoostTrees(Trees):
    booster: xgboost.Booster

    @staticmethod
    def best_rounds(problem: Problem, folds: list[Fold], most: int, patience: int) -> int:
        import xgboost

        with xgboost_errors():
            history = xgboost.cv(
                *_arguments(problem),
                most,
                folds=folds,
                early_stopping_rounds=patience,
                seed=problem.settings["random_state"],
            )
        return len(history)

    @classmethod
    def grow(cls, problem: Problem, rounds: int) -> Trees:
        import xgboost

        with xgboost_errors():
            return cls(xgboost.train(*_arguments(problem), rounds))

    @classmethod
    def grow_on_fold(cls, problem: Problem, fold: Fold, most: int, patience: int) -> Trees:
        import xgboost

        (settings, fitted), (_, held_out) = (_arguments(problem.take(rows)) for rows in fold)
        stop = xgboost.callback.EarlyStopping(rounds=patience, save_best=True)
        stopping: dict[str, Any] = {"evals": [(held_out, "held_out")], "callbacks": [stop]}
        with xgboost_errors():
            return cls(xgboost.train(settings, fitted, most, verbose_eval=False, **stopping))

    @classmethod
    def load(cls, folder: Path) -> Trees:
        import xgboost

        with xgboost_errors():
            return cls(xgboost.Booster(model_file=folder / MODEL_FILE))

    def save(self, folder: Path) -> None:
        self.booster.save_model(folder / MODEL_FILE)

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self.booster.predict(self._rows(matrix), output_margin=True)

    def plain(self, columns: list[Column]) -> Plain:
        return plain_xgboost(self.booster, columns)

    def tree_values(self, matrix: np.ndarray) -> np.ndarray:
        return self.booster.predict(self._rows(matrix), pred_contribs=True)

    @property
    def leaves(self) -> int:
        return sum(tree.count("leaf=") for tree in self.booster.get_dump())

    def _rows(self, matrix: np.ndarray) -> xgboost.DMatrix:
        return _dmatrix(matrix, self.booster.feature_types, nthread=1)


class XGBoost(Booster):
    library_name = "XGBoost"
    libraries = (Library("xgboost", "xgboost"),)
    trees = XGBoostTrees
    known = PARAMETERS
    objectives = {
        "log": ("binary:logistic",),
        "squared": ("reg:squarederror", "reg:pseudohubererror", *LEAF_RESETTING_OBJECTIVES),
        "poisson": ("count:poisson",),
        "gamma": ("reg:gamma",),
        "tweedie": ("reg:tweedie",),
    }
    defaults = {
        "n_estimators": 2000,
        "early_stopping_rounds": 30,
        "small_table_rows": 2500,
        "learning_rate": 0.05,
        "max_depth": 4,
        "min_child_weight": 1.0,
        "subsample": 0.8,
        "colsample_bytree": 0.8,
        "reg_lambda": 5.0,
    }
    small_table_styles = (
        {},
        {"max_depth": 2, "learning_rate": 0.08, "subsample": 0.5, "colsample_bytree": 0.5},
        {
            "min_child_weight": 0.3,
            "subsample": 0.5,
            "colsample_bytree": 1.0,
            "colsample_bynode": 0.2,
            "reg_lambda": 10.0,
        },
    )
    search_space = {
        "learning_rate": (0.03, 0.05, 0.1),
        "max_depth": (2, 3, 4, 6, 8),
        "min_child_weight": (1.0, 5.0, 20.0),
        "subsample": (0.6, 0.8, 1.0),
        "colsample_bytree": (0.3, 0.5, 0.8, 1.0),
        "reg_lambda": (1.0, 5.0, 25.0),
    }

    def _keeps_constraints(self) -> bool:
        return self.params.get("objective") not in LEAF_RESETTING_OBJECTIVES


class MonotoneXGBoost(XGBoost):
    monotone = True


def _arguments(problem: Problem) -> tuple[dict[str, Any], xgboost.DMatrix]:
    settings = dict(problem.settings)
    if "interaction_constraints" in settings:
        settings["interaction_constraints"] = json.dumps(settings["interaction_constraints"])
    types = ["c" if is_category else "q" for is_category in problem.is_category]
    if problem.offset is not None:
        settings["base_score"] = 0.5  # log-odds of 0, which it adds wherever no offset is given
    by_row = {"label": problem.y, "weight": problem.weights, "base_margin": problem.offset}
    return settings, _dmatrix(problem.matrix, types, nthread=settings["n_jobs"], **by_row)


def _dmatrix(matrix: np.ndarray, types: Any, **options: Any) -> xgboost.DMatrix:
    import xgboost

    rows = within_float32(matrix)
    return xgboost.DMatrix(rows, feature_types=types, enable_categorical=True, **options)
