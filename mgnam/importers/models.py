"""Any fitted model, or the path of its file, sent to the reader of its library."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mgnam.errors import InputError
from mgnam.importers.catboost import load_catboost, read_catboost
from mgnam.importers.columns import NoPlainForm, sum_columns
from mgnam.importers.ebm import read_ebm
from mgnam.importers.forms import Plain
from mgnam.importers.inputs import Outside, features_for
from mgnam.importers.lattice import read_lattice
from mgnam.importers.lightgbm import load_lightgbm, read_lightgbm
from mgnam.importers.sklearn import read_sklearn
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
OURS = {"mgnam", "mgnam_adapters", "mgnam_bench"}
KNOWN = {*OURS, *READERS, "tensorflow_lattice"}
SCORING = re.compile(
    r"_?(raw_|inplace_)?predict(_proba|_log_proba|_score|_one)?|_?decision_function"
    r"|_linear_predictor|eval_terms|transform|call|__call__"
)


def unwrapped(model: Any, X: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    """For a loaded model folder, the method's model and the rows as the folder reads them."""
    is_folder = _is_ours(model) and "manifest" in getattr(model, "__dict__", {})
    return (model.model, model.features(X)) if is_folder else (model, X)


def own_model(model: Any) -> FittedModel | None:
    """Ours, inside an estimator or a method's model."""
    for holder in ("estimator", "model_"):
        if _is_ours(model) and not _rewritten(model):
            model = getattr(model, "__dict__", {}).get(holder, model)
    return model if isinstance(model, FittedModel) else None


def as_read(model: Any, X: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
    """For a loaded model folder, the model inside it and the features as it hands them on."""
    if _is_ours(model) and hasattr(model, "manifest") and not _rewritten(model):
        return model.model, model._read(X)[0]
    return model, X


def read_model(model: Any, X: pd.DataFrame) -> Outside:
    """Raises `NoPlainForm` for a model that no reader knows."""
    if isinstance(model, Outside):
        return model
    if isinstance(model, Plain):
        return Outside(model.scores, lambda: model)
    if isinstance(model, str | os.PathLike):
        if outside := read_file(Path(model), X):
            return outside
        raise InputError(
            f"{model} is not a model file of XGBoost, LightGBM or CatBoost. Load any other model "
            "first, as with `mgnam.load`."
        )
    if _libraries(model) & KNOWN and not (_is_ours(model) and "plain" in _added(model)):
        _require_as_shipped(model)
    if _is_ours(model) and hasattr(model, "plain"):
        return Outside(model.score, model.plain)
    if "sklearn" in _libraries(model):
        _require_fitted(model)
        if hasattr(model, "steps"):
            return _read_pipeline([s for _, s in model.steps if s not in (None, "passthrough")], X)
    for library in (library for library in READERS if library in _libraries(model)):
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


def _read_pipeline(steps: list[Any], X: pd.DataFrame) -> Outside:
    first, *rest = steps
    if not rest:
        return read_model(first, X)
    if not (_is_ours(first) and hasattr(first, "plan_")):
        raise NoPlainForm(f"There is no prover for a pipeline with a {type(first).__name__}.")
    _require_as_shipped(first)
    plan = first.plan_
    if features_for(plan.features, len(plan.features), X) != plan.features:
        raise InputError("Spell the names of the features as the pipeline was fitted on them.")
    inner = _read_pipeline(rest, plan.apply(X))

    def plain() -> Plain:
        return replace(inner.plain().after(sum_columns(plan)), special_values=plan.codes or {})

    return Outside(lambda rows: inner.score(plan.apply(rows)), plain, notes=inner.notes)


def _require_as_shipped(model: Any) -> None:
    if method := _rewritten(model):
        raise NoPlainForm(
            f"There is no prover for a {type(model).__name__}: its `{method}` is code of its own, "
            "which may change the score in any way."
        )


def _rewritten(model: Any) -> str | None:
    """A scoring method that no library wrote. Sampled rows could miss what it changes."""
    added = _added(model)
    # In scikit-learn, `score` is a measure of accuracy.
    if "score" in added and "sklearn" not in _libraries(model):
        return "score"
    return min(filter(SCORING.fullmatch, added), default=None)


def _added(model: Any) -> set[str]:
    """The methods that a user gave it, in a class or on the object."""
    kinds = (kind for kind in type(model).__mro__ if kind.__module__.partition(".")[0] not in KNOWN)
    patched = {name for name, own in getattr(model, "__dict__", {}).items() if callable(own)}
    return patched.union(*map(vars, kinds))


def _require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted yet.") from None


def _libraries(model: Any) -> set[str]:
    """Those that its class comes from, found without importing any."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def _is_ours(model: Any) -> bool:
    return bool(_libraries(model) & OURS)
