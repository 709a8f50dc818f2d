"""Auditing a model that was trained anywhere against a study's constraints, and proving it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import mgnam
from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.importers.inputs import Outside
from mgnam.importers.models import read_file
from mgnam.importers.wrappers import own_model
from mgnam.schema.text import fold, quoted
from mgnam.verify.audit.auditing import AuditResult, audit
from mgnam.verify.certificate import Certificate
from mgnam.verify.certify import certify
from mgnam.verify.plain.agreement import Score
from mgnam_adapters.usercode import is_file_reference, read_source, run_source
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.files.schema import TableSchema
from mgnam_bench.files.table import Table
from mgnam_bench.model_folder.columns import read_frame
from mgnam_bench.model_folder.fit import study_dataset
from mgnam_bench.model_folder.folder import load_model
from mgnam_bench.model_folder.foreign import (
    as_numbers,
    for_its_class,
    require_likely_order,
    with_levels,
)
from mgnam_bench.model_folder.running import plain_complaints, warn
from mgnam_bench.spinner import working
from mgnam_bench.study.file import load_study

ACCEPTED = (
    "a folder from `mgnam fit`, a file from an MGNAM estimator's `save` or from the `save_model` "
    "of XGBoost, LightGBM or CatBoost, or file.py:function"
)


@dataclass(frozen=True)
class Verdict(AuditResult):
    """What probing found, and what could be proved."""

    certificate: Certificate


@dataclass(frozen=True)
class _Subject:
    """A model with its score, and the study's features and constraints in its own terms."""

    model: Any
    score: Score
    X: pd.DataFrame
    constraints: Constraints


@working("Auditing and proving")
def audit_model(
    model: str,
    study: str | Path,
    *,
    dataset: str | None = None,
    trust: bool = False,
    offline: bool = False,
    time_limit: float = 60,
) -> Verdict:
    loaded = load_study(study)
    table = study_dataset(loaded, dataset, offline)
    if not table.constraints.signs:
        raise InputError(
            f"Dataset {table.name!r} has no constraints, so there is nothing to audit."
        )
    with plain_complaints(model), _importing_beside(model):
        subject = _subject(model, table, trust)
        X, constraints = subject.X, subject.constraints
        special = {
            name: own for name, own in table.special_values.items() if X[name].dtype != "category"
        }
        settings = loaded.audit.model_dump() | {"seed": loaded.seed}
        found = audit(subject.score, X, constraints, special_values=special, **settings)
        if not found.table["checks"].any():
            raise InputError(
                "Nothing could be checked: each constrained feature has one value. "
                "State its `bounds`."
            )
        certificate = certify(
            subject.model,
            constraints,
            X,
            time_limit,
            special_values=special,
            tolerance=loaded.audit.tolerance,
            known=found.counterexamples,
        )
    return Verdict(found.table, found.counterexamples, found.rows_affected, certificate)


@contextmanager
def _importing_beside(model: str) -> Iterator[None]:
    """Unlike a method's file, an audited one never travels, so it may import its neighbours."""
    before = list(sys.path)
    if is_file_reference(model):
        sys.path.insert(0, str(Path(model.rpartition(":")[0]).resolve().parent))
    try:
        yield
    finally:
        sys.path[:] = before


def _subject(model: str, table: Dataset, trust: bool) -> _Subject:
    if is_file_reference(model):
        function = _function(model)
        return _Subject(
            function, function, table.X.assign(**_ordered_levels(table)), table.constraints
        )
    path = Path(model)
    if path.is_dir():
        return _folder(path, table, trust)
    if not path.is_file():
        raise InputError(f"{path} does not exist. The model must be {ACCEPTED}.")
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"{") and b"sha256" in start:
        return _estimator(path, table)
    if start.startswith(b"\x80"):
        raise InputError(
            f"{path} is a pickle, which runs code as it loads. If you trust it, load it in a "
            "Python file of your own and audit file.py:function."
        )
    for feature in (feature for feature in table.schema.features if feature.ordered):
        raise InputError(
            f"{path} does not say how it numbers the `ordered` levels of {feature.name!r}. Audit a "
            "file.py:function that numbers them and calls the model."
        )
    return _booster(path, table)


def _ordered_levels(table: Dataset) -> dict[str, pd.Series]:
    """The `ordered` features as their levels, where the dataset holds their ranks."""
    return {f.name: f.written(table.X[f.name]) for f in table.schema.features if f.ordered}


def _require_same_order(table: Dataset, orders: dict[str, list[str]]) -> None:
    stated = {fold(f.name): f.ordered for f in table.schema.features}
    for name, own in orders.items():
        if list(map(fold, own)) != list(map(fold, stated.get(fold(name), own))):
            raise InputError(
                f"The model and the study differ in the `ordered` levels of {name!r}. The model "
                f"has {quoted(own, 20) or 'none'}."
            )


def _function(reference: str) -> Score:
    function = run_source(reference, read_source(reference, Path()), alone=False)
    if isinstance(function, type) or not callable(function):
        raise InputError(f"{reference} must be a function from a DataFrame to one score per row.")
    return function


def _folder(path: Path, table: Dataset, trust: bool) -> _Subject:
    saved = load_model(path, trust=trust)
    _require_same_order(table, {f.name: f.ordered for f in saved.manifest.table.features})
    # A point of the grid has been read: it is a rank already, and no code for a missing value.
    as_read: dict[str, Any] = {"missing_values": [], "ordered": []}
    features = [f.model_copy(update=as_read) for f in saved.manifest.table.features]
    schema, study = TableSchema(features=features), Table(table.X, "the study's features")

    def score(rows: pd.DataFrame) -> Any:
        return saved.model.score(read_frame(rows, schema).X)

    names = {feature.name: study.find(feature.name, "The model") for feature in features}
    X = table.X.assign(**read_frame(table.X, schema).X.rename(columns=names))
    model: Any = saved.model
    if not (own_model(model) and all(ours == theirs for ours, theirs in names.items())):
        model = Outside(score, lambda: saved.model.plain().renamed(names))
    constraints = for_its_class(table.constraints, table, score(X), saved.manifest.positive)
    return _Subject(model, score, X, constraints)


def _estimator(path: Path, table: Dataset) -> _Subject:
    estimator = mgnam.load(path)
    fitted = estimator.model_
    levels = {feature.name: list(feature.levels) for feature in fitted.features if feature.levels}
    ordered = _ordered_levels(table)
    _require_same_order(table, {name: levels.pop(name, []) for name in ordered})
    X, constraints = with_levels(table.X.assign(**ordered), table.constraints, levels)
    score = estimator.predict_score
    scored = estimator.positive_ if fitted.loss.classifies else None
    return _Subject(estimator, score, X, for_its_class(constraints, table, score(X), scored))


def _booster(path: Path, table: Dataset) -> _Subject:
    """The order of the study's levels is its own, so the first reading sees them as plain text."""
    categories = table.X.select_dtypes("category")
    if not (first := read_file(path, table.X.astype(dict.fromkeys(categories, "str")))):
        raise InputError(f"{path} is not a model that can be audited: that is {ACCEPTED}.")
    X, constraints = with_levels(table.X, table.constraints, first.levels)
    X = X.assign(**{n: as_numbers(X[n]) for n in first.features if n not in first.levels})
    booster = read_file(path, X)
    assert booster
    if not first.named:
        require_likely_order(booster, X)
        warn(f"{path} names no features. They are taken as {quoted(first.features, most=50)}.")
    return _Subject(booster, booster.score, X, for_its_class(constraints, table, booster.score(X)))
