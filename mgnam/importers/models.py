"""Any fitted model, or the path of its file, sent to the reader of its library."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mgnam.errors import InputError
from mgnam.importers.catboost import load_catboost, read_catboost
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.ebm import read_ebm
from mgnam.importers.forms import Plain
from mgnam.importers.inputs import Outside
from mgnam.importers.lattice import read_lattice
from mgnam.importers.lightgbm import load_lightgbm, read_lightgbm
from mgnam.importers.overrides import KNOWN, libraries_of, require_as_shipped
from mgnam.importers.sklearn import read_sklearn
from mgnam.importers.wrappers import unwrap
from mgnam.importers.xgboost import load_xgboost, read_xgboost
from mgnam.model.fitted import FittedModel

Reader = Callable[[Any, pd.DataFrame], Outside]

READERS: dict[str, Reader] = {
    "xgboost": read_xgboost,
    "lightgbm": read_lightgbm,
    "catboost": read_catboost,
    "interpret": read_ebm,
    "sklearn": read_sklearn,
    "tf_keras": read_lattice,
}


def read_model(model: Any, X: pd.DataFrame, read_own: Reader | None = None) -> Outside:
    """Raises `NoPlainForm` for a model that no reader knows. `read_own` is for one of ours."""
    model, X = unwrap(model, X)
    if isinstance(model, Outside):
        return model
    if isinstance(model, Plain):
        return Outside(model.scores, lambda: model)
    if isinstance(model, FittedModel) and read_own:
        return read_own(model, X)
    if isinstance(model, str | os.PathLike):
        return _read_path(Path(model), X)
    libraries = libraries_of(model)
    if libraries & KNOWN:
        require_as_shipped(model)
    if "sklearn" in libraries:
        from sklearn.model_selection._search import BaseSearchCV
        from sklearn.pipeline import Pipeline

        from mgnam.importers.pipelines import read_pipeline

        _require_fitted(model)
        if isinstance(model, BaseSearchCV) and model.refit:
            return read_model(model.best_estimator_, X, read_own)
        if isinstance(model, Pipeline):
            return read_pipeline(model, X, partial(read_model, read_own=read_own))
    for library in (library for library in READERS if library in libraries):
        return READERS[library](model, X)
    raise NoPlainForm(f"There is no prover for a {type(model).__name__}.")


def read_file(path: Path, X: pd.DataFrame) -> Outside | None:
    """None if it is no booster's file."""
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise InputError(f"Cannot read the model file {path}: {error.strerror}.") from None
    if start.startswith(b"tree"):
        return load_lightgbm(path, X)
    if start.startswith(b"{") and b"learner" in start:
        return load_xgboost(path, X)
    if start.startswith(b"CBM1"):
        return load_catboost(path, "cbm", X)
    if start.startswith(b"{") and any(
        key in start for key in (b"features_info", b"ctr_data", b"model_info")
    ):
        return load_catboost(path, "json", X)
    return None


def _read_path(path: Path, X: pd.DataFrame) -> Outside:
    if outside := read_file(path, X):
        return outside
    raise InputError(
        f"{path} is not a model file of XGBoost, LightGBM or CatBoost. Load any other model "
        "first, as with `mgnam.load`."
    )


def _require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted yet.") from None
