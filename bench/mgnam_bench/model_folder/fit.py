"""Fitting one of a study's methods on all rows."""

import random
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mgnam.errors import InputError, did_you_mean
from mgnam.phrases import listed
from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.registry import Recipe
from mgnam_adapters.tuning import tune
from mgnam_bench.datasets.checks import check_dataset
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.datasets.load import load_from
from mgnam_bench.model_folder.candidates import as_candidate
from mgnam_bench.model_folder.folder import (
    require_libraries,
    require_replaceable,
    write_model,
)
from mgnam_bench.model_folder.record import Fitted, record
from mgnam_bench.model_folder.running import plain_complaints, warn
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.spinner import working
from mgnam_bench.store.searches import Searches
from mgnam_bench.study.file import Study, load_study


def fit_model(
    study: str | Path,
    method: str,
    out: str | Path,
    *,
    dataset: str | None = None,
    alternatives: str | Path | None = None,
    offline: bool = False,
    force: bool = False,
) -> SavedModel:
    """Fit a method on all of a dataset's rows, audit it, and write a model folder.

    Parameters
    ----------
    study
        A study file, or the name of a built-in study.
    method
        An entry of the study, or any method's name. It is tuned if the study tunes.
    out
        The folder to write: a new or empty one, or an earlier model.
    dataset
        Needed where the study has several.
    alternatives
        The folder of a search for fairer models. `method` then names one of its candidates.
    offline
        Whether to download nothing.
    force
        Whether to write into a folder that holds other files.
    """
    loaded, out = load_study(study), Path(out)
    searches = None if alternatives is None else Searches.read(Path(alternatives))
    name, method = method, searches.method if searches else method
    inputs = [*loaded.inputs, loaded.folder / loaded.method(method).use.rpartition(":")[0]]
    require_replaceable(out, inputs, force=force)
    spec = loaded.method_to_fit(method)
    recipe = _recipe(loaded, method)
    require_libraries(recipe.create(), method)
    table = study_dataset(loaded, dataset, offline)
    table = as_candidate(table, spec, searches, name) if searches else table
    doubts = check_dataset(table, loaded.test_size)
    for warning in doubts:
        warn(warning)

    with plain_complaints(recipe.use) as complaints:
        training = table.training(slice(None), loaded.seed, loaded.threads)
        with working("Fitting"):
            adapter, model, tuned = _fit(recipe, training, loaded.tuning_trials(spec))
        fitted = Fitted(model, adapter, spec.model_copy(update={"name": name}), tuned)
        saved = record(fitted, table, loaded, lambda: [*doubts, *complaints()])
        require_replaceable(out, inputs, force=force)  # a file may have come meanwhile
        return write_model(out, saved, recipe.source)


def study_dataset(study: Study, name: str | None, offline: bool) -> Dataset:
    """The dataset of that name, or the study's only one."""
    names = list(study.datasets)
    if name is None and len(names) > 1:
        raise InputError(f"The study has the datasets {listed(names)}. Choose one with --dataset.")
    name = names[0] if name is None else name
    if name not in names:
        hint = did_you_mean(name, names) or f" It has {listed(names)}."
        raise InputError(f"The study has no dataset {name!r}.{hint}")
    return load_from(study, name, offline=offline)


def _recipe(study: Study, method: str) -> Recipe:
    spec = study.method(method)
    try:
        return Recipe.find(spec.use, spec.params, study.folder)
    except InputError:
        entries = [entry.name for entry in study.methods]
        if method not in entries and (hint := did_you_mean(method, entries)):
            raise InputError(f"Unknown method {method!r}.{hint}") from None
        raise


def _fit(recipe: Recipe, training: Training, trials: int) -> tuple[Adapter, Model, dict[str, Any]]:
    # For a user's method that draws from the global generators.
    random.seed(training.seed)
    np.random.seed(training.seed % 2**32)  # noqa: NPY002
    recipe.create().warm_up()  # the limit below reaches only libraries that are loaded
    with threadpool_limits(training.threads):
        tuned = tune(recipe, training, trials)
        adapter = replace(recipe, params=recipe.params | tuned).create()
        return adapter, adapter.fit(training), tuned
