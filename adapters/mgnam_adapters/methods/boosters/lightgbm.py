"""LightGBM, free or monotone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mgnam.errors import InputError
from mgnam.folds import Fold
from mgnam.importers.columns import Column
from mgnam.importers.complaints import lightgbm_errors
from mgnam.importers.forms import Plain
from mgnam.importers.lightgbm import plain_lightgbm
from mgnam.parameters import Allowed, number, positive, whole
from mgnam_adapters.contract import Library, Model, Training, Unsupported
from mgnam_adapters.methods.boosters.boosting import ROUNDS, Booster, Problem, Trees

if TYPE_CHECKING:
    import lightgbm


MODEL_FILE = "lightgbm.txt"
# Left alone, LightGBM times two ways of summing and takes the faster, so results could vary.
REPRODUCIBLE = {"deterministic": True, "force_col_wise": True, "verbose": -1}
CONSTRAINT_BREAKERS = ("linear_tree", "path_smooth", "zero_as_missing", "quant_train_renew_leaf")
LEAF_RESETTING_OBJECTIVES = ("regression_l1", "l1", "mae", "quantile", "mape")
RANDOM_CUTS: dict[str, Any] = {"extra_trees": True, "subsample": 0.6, "min_data_per_group": 10}

# One spelling each: an alias would slip past the checks on what breaks constraints.
PARAMETERS: dict[str, Allowed] = ROUNDS | {
    "num_leaves": whole(2),
    "max_depth": int,
    "min_child_samples": int,
    "subsample_freq": int,
    "subsample_for_bin": int,
    "random_state": int,
    "max_bin": whole(2),
    "min_data_in_bin": int,
    "min_data_per_group": int,
    "max_cat_threshold": int,
    "max_cat_to_onehot": int,
    "num_grad_quant_bins": int,
    "verbose": int,
    "min_split_gain": float,
    "min_child_weight": float,
    "subsample": positive(1),
    "colsample_bytree": positive(1),
    "colsample_bynode": float,
    "reg_alpha": number(0),
    "reg_lambda": number(0),
    "max_delta_step": float,
    "scale_pos_weight": float,
    "monotone_penalty": float,
    "path_smooth": float,
    "linear_lambda": float,
    "cat_l2": float,
    "cat_smooth": float,
    "drop_rate": float,
    "skip_drop": float,
    "alpha": float,
    "tweedie_variance_power": float,
    "extra_trees": bool,
    "is_unbalance": bool,
    "linear_tree": bool,
    "zero_as_missing": bool,
    "use_quantized_grad": bool,
    "quant_train_renew_leaf": bool,
    "boosting_type": ("gbdt", "dart"),
    "class_weight": ("balanced",),
    "monotone_constraints_method": ("basic", "intermediate", "advanced"),
    "metric": ("binary_logloss", "binary_error", "auc", "average_precision", "l1", "l2", "rmse"),
    "interaction_constraints": list,
}


@dataclass(frozen=True)
class LightGBMTrees(Trees):
    booster: lightgbm.Booster

    @staticmethod
    def best_rounds(problem: Problem, folds: list[Fold], most: int, patience: int) -> int:
        import lightgbm

        stop = lightgbm.early_stopping(patience, verbose=False)
        with lightgbm_errors():
            history = lightgbm.cv(*_arguments(problem), most, folds=folds, callbacks=[stop])
        return len(next(iter(history.values())))  # type: ignore[arg-type]

    @classmethod
    def grow(cls, problem: Problem, rounds: int) -> Trees:
        import lightgbm

        with lightgbm_errors():
            return cls(lightgbm.train(*_arguments(problem), rounds))

    @classmethod
    def grow_on_fold(cls, problem: Problem, fold: Fold, most: int, patience: int) -> Trees:
        import lightgbm

        (settings, fitted), (_, held_out) = (_arguments(problem.take(rows)) for rows in fold)
        stop = lightgbm.early_stopping(patience, verbose=False)
        with lightgbm_errors():  # the booster that it returns ends at the best round
            return cls(lightgbm.train(settings, fitted, most, [held_out], callbacks=[stop]))

    @classmethod
    def load(cls, folder: Path) -> Trees:
        import lightgbm

        with lightgbm_errors():
            return cls(lightgbm.Booster(model_file=folder / MODEL_FILE))

    def save(self, folder: Path) -> None:
        self.booster.save_model(folder / MODEL_FILE)

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self._predict(matrix, raw_score=True)

    def plain(self, columns: list[Column]) -> Plain:
        return plain_lightgbm(self.booster, columns)

    def tree_values(self, matrix: np.ndarray) -> np.ndarray | None:
        if self.booster.params.get("linear_tree"):
            return None
        return self._predict(matrix, pred_contrib=True)

    @property
    def leaves(self) -> int:
        return sum(tree["num_leaves"] for tree in self.booster.dump_model()["tree_info"])

    def _predict(self, matrix: np.ndarray, **output: Any) -> np.ndarray:
        return np.asarray(self.booster.predict(matrix, num_threads=1, **output))


class LightGBM(Booster):
    library_name = "LightGBM"
    libraries = (Library("lightgbm", "lightgbm"),)
    trees = LightGBMTrees
    known = PARAMETERS
    objectives = {
        "log": ("binary",),
        "squared": ("regression", "l2", "huber", "fair", *LEAF_RESETTING_OBJECTIVES),
        "poisson": ("poisson",),
        "gamma": ("gamma",),
        "tweedie": ("tweedie",),
    }
    defaults = {
        "n_estimators": 2000,
        "early_stopping_rounds": 30,
        "small_table_rows": 2500,
        "learning_rate": 0.05,
        "num_leaves": 15,
        "min_child_samples": 20,
        "subsample": 0.8,
        "subsample_freq": 1,
        "colsample_bytree": 0.8,
        "reg_lambda": 5.0,
        "extra_trees": False,
        "cat_smooth": 10.0,
    }
    small_table_styles = (
        {},
        {"num_leaves": 6, "min_child_samples": 5, "subsample": 0.5, "colsample_bytree": 0.5},
        RANDOM_CUTS | {"num_leaves": 16, "min_child_samples": 3, "reg_lambda": 10.0},
        RANDOM_CUTS
        | {
            "num_leaves": 3,
            "min_child_samples": 10,
            "learning_rate": 0.1,
            "colsample_bytree": 0.6,
            "cat_smooth": 30.0,
        },
    )
    search_space = {
        "learning_rate": (0.03, 0.05, 0.1),
        "num_leaves": (3, 4, 8, 15, 31, 48),
        "min_child_samples": (5, 20, 100),
        "subsample": (0.6, 0.8, 1.0),
        "colsample_bytree": (0.3, 0.5, 0.8, 1.0),
        "reg_lambda": (1.0, 5.0, 25.0),
        "extra_trees": (False, True),
        "cat_smooth": (10.0, 30.0, 100.0),
    }

    def fit(self, training: Training) -> Model:
        if self._method == "advanced" and any(kind.kind == "O" for kind in training.X.dtypes):
            raise Unsupported(
                "LightGBM's `advanced` monotone method crashes on categorical features. "
                "Use `basic`."
            )
        if "class_weight" in self.params and not training.objective.classifies:
            raise Unsupported("`class_weight` is not for regression.")
        return super().fit(training)

    @property
    def _method(self) -> str:
        return self.params.get("monotone_constraints_method", "basic")

    def _keeps_constraints(self) -> bool:
        return (
            self._method == "basic"  # the other two break on rows with missing values
            and not self._is_dart  # a round that finds no split leaves its dropped trees negated
            and not any(map(self.params.get, CONSTRAINT_BREAKERS))
        )

    def _check(self, params: Mapping[str, Any]) -> None:
        super()._check(params)
        if self.monotone and (objective := params.get("objective")) in LEAF_RESETTING_OBJECTIVES:
            raise InputError(f"LightGBM cannot be monotone with the objective {objective!r}.")


class MonotoneLightGBM(LightGBM):
    monotone = True


def _arguments(problem: Problem) -> tuple[dict[str, Any], lightgbm.Dataset]:
    import lightgbm
    from sklearn.utils.class_weight import compute_sample_weight

    settings, weights = REPRODUCIBLE | problem.settings, problem.weights
    if class_weight := settings.pop("class_weight", None):
        weights = compute_sample_weight(class_weight, problem.y) * (
            1 if weights is None else weights
        )
    categories = np.flatnonzero(problem.is_category).tolist()
    rows = lightgbm.Dataset(
        problem.matrix,
        problem.y,
        weight=weights,
        init_score=problem.offset,
        categorical_feature=categories,
    )
    return settings, rows
