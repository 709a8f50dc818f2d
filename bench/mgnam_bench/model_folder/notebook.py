"""A model folder from an estimator and its rows, with no study file."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.estimators.settings import ESTIMATORS
from mgnam.monitor.accuracy import actual_against_expected
from mgnam.monitor.rows import Outcomes
from mgnam.schema.frames import aligned
from mgnam.schema.text import fold, quoted
from mgnam_adapters.registry import Recipe
from mgnam_bench.datasets.checks import check_dataset
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.datasets.load import table_of
from mgnam_bench.datasets.prepare import prepare_dataset
from mgnam_bench.model_folder.folder import load_model, require_replaceable, write_model
from mgnam_bench.model_folder.record import Fitted, record
from mgnam_bench.model_folder.running import plain_complaints, warn
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.study.file import MethodSpec, Study
from mgnam_bench.study.spec import DatasetSpec

_FILE_KEYS = ("path", "source", "use", "test_path")
# Settings that a study keeps with its dataset, or for all of its methods.
_NO_PARAMS = (
    *("constraints", "special_values", "positive", "loss", "tweedie_power"),
    *("threads", "random_state"),
)
FAR_OFF = 5  # standard errors


def save_model(
    model: Any, X: Any, y: Any, folder: str | Path, *, force: bool = False, **keys: Any
) -> SavedModel:
    """Write a model folder for a fitted estimator, as `mgnam fit` would for a study's method.

    The model is saved as it is. Copies of it are fitted without a part of the rows, for held-out
    figures, and then discarded.

    Parameters
    ----------
    model
        A fitted `MGNAMClassifier`, or another of our estimators.
    X, y
        The rows that it was fitted on. `X` may have further columns, for `keys` to name.
    folder
        The folder to write: a new or empty one, or an earlier model.
    force
        Whether to write into a folder that holds other files.
    **keys
        Those of a study's ``[datasets.NAME]``, such as ``fairness={"favorable": 0}`` or
        ``exposure="years"``. The features, constraints, loss and positive label are the model's.
    """
    folder, family = Path(folder), _family(model)
    require_replaceable(folder, force=force)
    rows, target = _rows(model, X, y, keys.get("target"))
    spec = DatasetSpec.checked(_keys(model, target, keys), "save_model")
    dataset = prepare_dataset(folder.resolve().name, table_of(rows, "X"), spec)
    dataset = _as_the_models(dataset, model, spec)
    fitted = _fitted(copy.deepcopy(model), family)
    study = Study(datasets={dataset.name: spec}, seed=_seed(model), threads=model.threads)
    _require_training_rows(fitted, dataset, rows)
    doubts = check_dataset(dataset, study.test_size)
    for doubt in doubts:
        warn(doubt)
    with plain_complaints(fitted.method.use) as complaints:
        saved = record(fitted, dataset, study, lambda: [*doubts, *complaints()])
    require_replaceable(folder, force=force)
    write_model(folder, saved, source="")
    return load_model(folder)


def _family(model: Any) -> str:
    names = [kind.__name__ for kind in model.__class__.__mro__ if kind.__name__ in ESTIMATORS]
    if not names:
        raise InputError(
            f"save_model takes one of our estimators, such as MGNAMClassifier, and not a "
            f"{type(model).__name__}. For another, make it a method of a study and use fit_model."
        )
    if not hasattr(model, "model_"):
        raise InputError("This model is not fitted yet. Call `fit` first.")
    return names[0].removesuffix("Classifier").removesuffix("Regressor").lower()


def _rows(model: Any, X: Any, y: Any, target: str | None) -> tuple[pd.DataFrame, str]:
    """One frame with the features under the model's names, and the name of its target."""
    X, y = aligned(X=X, y=y)
    names = [feature.name for feature in model.model_.features]
    is_frame = isinstance(X, pd.DataFrame)
    if is_frame and (hasattr(model, "feature_names_in_") or set(names) <= set(X)):
        rows = X.rename(columns=str).reset_index(drop=True)
    elif np.ndim(X) == 2 and np.shape(X)[1] == len(names):
        rows = pd.DataFrame(X).set_axis(names, axis=1).reset_index(drop=True)
    else:
        raise InputError(f"X must have the {len(names)} columns that the model was fitted on.")
    if np.size(y) != len(rows):
        raise InputError(f"X has {len(rows):,} rows and y has {np.size(y):,}: they need as many.")
    own = getattr(y, "name", None)
    target = target or (own if isinstance(own, str) and own.strip() else "y")
    if fold(target) in map(fold, names):
        raise InputError(f"A feature is called {target!r}. Give the target a name with `target=`.")
    rows = rows[[name for name in rows if fold(name) != fold(target)]]
    return rows.assign(**{target: np.ravel(y)}), target


def _keys(model: Any, target: str, keys: dict[str, Any]) -> dict[str, Any]:
    """The dataset's keys: those that the model implies, under those that were given."""
    if stray := [key for key in _FILE_KEYS if key in keys]:
        raise InputError(f"save_model takes its rows from X and y, so it has no `{stray[0]}`.")
    if model.has_offset_ and "offset" not in keys:
        raise InputError("This model was fitted with an offset. Name its column with `offset=`.")
    if "offset" in keys and not model.has_offset_:
        raise InputError("This model was fitted without an offset.")
    features, loss = model.model_.features, model.model_.loss
    own: dict[str, Any] = {
        "features": [f.name for f in features],
        "categorical": [f.name for f in features if f.is_category],
        "special_values": {f.name: list(f.special) for f in features if f.special},
        "loss": loss.name,
    }
    if ordered := {f.name: list(f.levels) for f in features if f.ranked}:
        own["ordered"] = ordered
    if loss.classifies:
        own["positive"] = model.positive_
    if loss.name == "tweedie":
        own["tweedie_power"] = loss.tweedie_power
    constraints = model.constraints_.to_dict() | {"bounds": {}} | dict(keys.get("constraints", {}))
    return own | keys | {"target": target, "constraints": constraints}


def _as_the_models(dataset: Dataset, model: Any, spec: DatasetSpec) -> Dataset:
    """Keys may add to what the model says of itself, but not contradict it."""
    fitted, own = model.model_, model.constraints_
    bounds = dict(own.bounds) | spec.constraints.bounds
    stated = dataset.constraints.with_bounds(bounds)
    agreements = {
        "features": set(dataset.X) == {f.name for f in fitted.features},
        "constraints": stated == own,
        "special_values": dataset.special_values
        == {f.name: f.special for f in fitted.features if f.special},
        "loss": (dataset.loss, dataset.objective.tweedie_power)
        == (fitted.loss.name, fitted.loss.tweedie_power),
        "positive": not fitted.loss.classifies
        or fold(str(spec.positive)) == fold(str(model.positive_)),
    }
    if differing := [key for key, agrees in agreements.items() if not agrees]:
        raise InputError(
            f"These keys give other `{differing[0]}` than the model was fitted with. Leave out "
            "what the model knows itself, or fit it again."
        )
    return replace(dataset, constraints=own, balance=False)  # an estimator has balanced itself


def _fitted(model: Any, family: str) -> Fitted:
    """The estimator as a built-in method's model, with the settings that differ from its own."""
    settings, use = model.get_params(), family
    if family == "mgnam" and settings["structure"] == "adaptive":
        use = "mgnam-adaptive"
    elif family == "mgnam" and settings["enforcement"] == "construction":
        use = "mgnam-constructed"
    plain: Any = Recipe(use).create()
    usual = type(model)().get_params() | plain.params | dict(plain.fixed)
    changed = {n: v for n, v in settings.items() if n not in _NO_PARAMS and v != usual[n]}
    params = {name: value for name, value in changed.items() if name in plain.allowed}
    adapter = Recipe(use, params).create()
    adapter.params.update(changed)  # with any that a study could not state
    return Fitted(plain.model(model), adapter, MethodSpec(name=use, use=use, params=params))


def _seed(model: Any) -> int:
    return int(model.random_state) if isinstance(model.random_state, int | np.integer) else 0


def _require_training_rows(fitted: Fitted, dataset: Dataset, rows: pd.DataFrame) -> None:
    """The keys must change no score, and must name any weights or exposure of the fit."""
    scores, own = fitted.model.score(dataset.X), fitted.model.score(rows[list(dataset.X)])
    if len(scores) != len(own) or not np.allclose(scores, own, rtol=1e-9, atol=1e-9):
        raise InputError(
            "Read with these keys, the rows get other scores than the model gives them, or lack a "
            f"target. Clean X and y before fitting, and check how {quoted(dataset.X)} are typed."
        )
    weights = np.ones(len(scores)) if dataset.rate_weights is None else dataset.rate_weights
    scores = scores if dataset.offset is None else scores + dataset.offset
    outcomes, cells = Outcomes(dataset.rates, scores, weights), np.zeros(len(scores), int)
    found = actual_against_expected(dataset.objective, outcomes, cells).iloc[0]
    if abs(found["z"]) >= FAR_OFF:
        raise InputError(
            f"The model predicts {found['expected']:.4g} on average for these rows, whose mean is "
            f"{found['actual']:.4g}. Give the rows that it was fitted on. If that was with weights "
            "or an exposure, add them to X and name the column with `weight=` or `exposure=`."
        )
