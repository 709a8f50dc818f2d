"""Fitting one of a study's methods on all rows."""

import random
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mgnam.constraints import KINDS
from mgnam.errors import InputError, did_you_mean
from mgnam.verify.audit.auditing import audit
from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.registry import Recipe
from mgnam_adapters.tuning import tune
from mgnam_bench.datasets.checks import check_dataset
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.datasets.load import load_dataset
from mgnam_bench.model_folder import terms
from mgnam_bench.model_folder.baseline import refit, with_figures
from mgnam_bench.model_folder.doubts import without_cells
from mgnam_bench.model_folder.folder import (
    require_libraries,
    require_replaceable,
    write_model,
)
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.running import plain_complaints, warn, working
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.report.text import listed
from mgnam_bench.store import provenance
from mgnam_bench.store.findings import findings, storable
from mgnam_bench.store.proving import certificate_of
from mgnam_bench.study.file import Study, load_study


def fit_model(
    study: str | Path,
    method: str,
    out: str | Path,
    *,
    dataset: str | None = None,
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
    offline
        Whether to download nothing.
    force
        Whether to write into a folder that holds other files.
    """
    loaded, out = load_study(study), Path(out)
    inputs = [*loaded.inputs, loaded.folder / loaded.method(method).use.rpartition(":")[0]]
    require_replaceable(out, inputs, force=force)
    spec = loaded.method(method)
    recipe = _recipe(loaded, method)
    require_libraries(recipe.create(), method)
    table = study_dataset(loaded, dataset, offline)
    doubts = check_dataset(table, loaded.test_size)
    for warning in doubts:
        warn(warning)

    with plain_complaints(recipe.use) as complaints, working("Fitting") as step:
        training = table.training(slice(None), loaded.seed, loaded.threads)
        adapter, model, tuned = _fit(recipe, training, loaded.tuning.trials)
        step("Auditing and proving")
        found = audit(
            model.score,
            table.X,
            table.constraints,
            seed=loaded.seed,
            special_values=table.special_values,
            **loaded.audit.model_dump(),
        )
        limits = loaded.proof.time_limit, loaded.audit.tolerance
        certificate, is_claimed = certificate_of(model, table, found, *limits)
        manifest = Manifest(
            fitted=datetime.now(UTC).isoformat(timespec="seconds"),
            method=spec.name,
            use=spec.use,
            tuned=storable(tuned),
            seed=loaded.seed,
            certificate=certificate if is_claimed or _decides(certificate) else None,
            doubts=without_cells([*doubts, *complaints()], table),
            typical=terms.typical_of(model, training),
            params=storable(recipe.params | tuned),
            **_about_method(adapter),
            **_about_dataset(table),
            **findings(found),
        )
        with threadpool_limits(training.threads):
            step("Fitting again, without the held-out rows")
            refits = refit(adapter.fit, table, training)
            step("Measuring")
            is_additive = adapter.transparency != "opaque"
            manifest = with_figures(manifest, model, table, refits, is_additive=is_additive)
        require_replaceable(out, inputs, force=force)  # a file may have come meanwhile
        return write_model(out, SavedModel(manifest, model), recipe.source)


def _decides(certificate: dict[str, Any] | None) -> bool:
    return any(found["status"] != "unknown" for found in (certificate or {}).get("findings", []))


def study_dataset(study: Study, name: str | None, offline: bool) -> Dataset:
    """The dataset of that name, or the study's only one."""
    names = list(study.datasets)
    if name is None and len(names) > 1:
        raise InputError(f"The study has the datasets {listed(names)}. Choose one with --dataset.")
    name = names[0] if name is None else name
    if name not in names:
        hint = did_you_mean(name, names) or f" It has {listed(names)}."
        raise InputError(f"The study has no dataset {name!r}.{hint}")
    return load_dataset(name, study.datasets[name], study.folder, offline=offline)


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


def _about_method(adapter: Adapter) -> dict[str, Any]:
    own = (library.distribution for library in adapter.libraries)
    return {
        "libraries": provenance.versions({*provenance.COMMON_LIBRARIES, *own}),
        "defaults": storable(dict(adapter.defaults)),
        "claims": {kind: str(getattr(adapter.claims, kind)) for kind in KINDS},
        "guarantees": {kind: adapter.claims.guarantee(kind) for kind in KINDS},
    }


def _about_dataset(dataset: Dataset) -> dict[str, Any]:
    return {
        "dataset": dataset.name,
        "fingerprint": provenance.fingerprint(dataset),
        "rows": len(dataset.y),
        "task": dataset.task,
        "target": dataset.target,
        "positive": dataset.positive,
        "loss": dataset.loss,
        "tweedie_power": dataset.tweedie_power,
        "favorable": dataset.favorable or 0,
        "favorable_stated": dataset.favorable is not None,
        "notes": dataset.notes,
        "reasons": dataset.reasons,
        "rationale": dataset.rationale,
        "table": dataset.schema,
        "had_missing": [name for name, column in dataset.X.items() if column.hasnans],
        "constraints": dataset.constraints.to_dict(),
    }
