"""XGBoost and LightGBM model files from elsewhere, as functions of a study's features."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError, did_you_mean
from mgnam_bench.deploy.running import warn
from mgnam_bench.tables import cells

Score = Callable[[pd.DataFrame], np.ndarray]


def xgboost_score(path: Path, X: pd.DataFrame) -> Score:
    import xgboost

    from mgnam_adapters.methods.boosters.xgboost import plain_errors

    with plain_errors():
        booster = xgboost.Booster(model_file=bytearray(path.read_bytes()))
    names = _columns(path, booster.feature_names, booster.num_features(), X)
    levels = {
        name: found for name, found in zip(names, _xgboost_levels(booster), strict=False) if found
    }
    _require_known_levels(path, X[names], levels)
    # As XGBoost's scikit-learn models do, leave out the rounds after an early stop.
    rounds = (0, int(booster.attr("best_iteration") or -1) + 1)

    def score(X: pd.DataFrame) -> np.ndarray:
        with plain_errors():
            rows = xgboost.DMatrix(
                _matrix(X[names], levels),
                feature_names=booster.feature_names,
                feature_types=booster.feature_types,
                enable_categorical=True,
            )
            return booster.predict(rows, output_margin=True, iteration_range=rounds)

    return score


def lightgbm_score(path: Path, X: pd.DataFrame) -> Score:
    import lightgbm

    from mgnam_adapters.methods.boosters.lightgbm import plain_errors

    text = path.read_text(encoding="utf-8", errors="replace")
    if "\nend of trees" not in text:
        raise InputError(f"{path} is a LightGBM model file that has been cut short.")
    # LightGBM aborts the process if these sizes are wrong, as they are once line ends change.
    text = re.sub(r"\ntree_sizes=.*", "", text, count=1)
    with plain_errors():
        booster = lightgbm.Booster(model_str=text)
    stored = booster.feature_name()
    unnamed = stored == [f"Column_{position}" for position in range(len(stored))]
    names = _columns(path, None if unnamed else stored, len(stored), X)
    categorical = [names[position] for position in booster.params.get("categorical_feature", [])]
    levels = dict(zip(categorical, booster.pandas_categorical or [], strict=False))
    _require_known_levels(path, X[names], levels)
    return lambda X: np.asarray(booster.predict(_matrix(X[names], levels), raw_score=True))


def _xgboost_levels(booster: Any) -> list[list[Any]]:
    """For each feature. XGBoost stores a category's levels since its version 3.1."""
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return []
    stored = booster.get_categories(export_to_arrow=True)
    return (
        []
        if stored.empty()
        else [found.to_pylist() if found else [] for _, found in stored.to_arrow()]
    )


def _columns(path: Path, names: Sequence[str] | None, count: int, X: pd.DataFrame) -> list[str]:
    """The study's features that the model takes, in the model's order."""
    if names is None:
        if count != X.shape[1]:
            raise InputError(
                f"{path} names no features and takes {count}, while the study has {X.shape[1]}. "
                "List the model's features, in its order, in the dataset's `features`."
            )
        order = cells.quoted(X.columns, most=50)
        warn(f"{path} names no features. They are taken as {order}.")
        return list(X.columns)
    # LightGBM writes a space as an underscore.
    spelled = {re.sub(r"\s", "_", cells.fold(name)): name for name in X}
    found = [n if n in X else spelled.get(re.sub(r"\s", "_", cells.fold(n)), n) for n in names]
    for name in (name for name in found if name not in X):
        raise InputError(
            f"{path} takes {name!r}, which is not among the study's features."
            f"{did_you_mean(name, X.columns)} If it is a column of the table, list it in "
            "`features`; if the model needs its input prepared, audit a file.py:function."
        )
    return found


def _require_known_levels(path: Path, X: pd.DataFrame, levels: dict[str, list[Any]]) -> None:
    """Levels that are numbers, such as a branch's code, reach the model as those numbers."""
    for name in (name for name in X if X[name].dtype == "category" and name not in levels):
        if pd.to_numeric(X[name].cat.categories, errors="coerce").hasnans:
            raise InputError(
                f"{name!r} is a category, and {path} does not say how its levels were numbered. "
                "Audit a file.py:function that numbers them."
            )


def _matrix(X: pd.DataFrame, levels: dict[str, list[Any]]) -> np.ndarray:
    columns = [_codes(X[name], levels[name]) if name in levels else X[name] for name in X]
    return np.column_stack(columns).astype(np.float64)


def _codes(column: pd.Series, levels: list[Any]) -> np.ndarray:
    known = [cells.label(level) for level in levels]
    codes = cells.to_labels(column, ".", known=known).cat.codes.to_numpy()
    return np.where((codes < 0) | (codes >= len(known)), np.nan, codes)
