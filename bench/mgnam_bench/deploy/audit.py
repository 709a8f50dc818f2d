"""Auditing a model that was trained anywhere, against a study's constraints."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

import mgnam
from mgnam.errors import InputError
from mgnam.verify.blackbox.audit import AuditResult, audit
from mgnam_adapters.usercode import is_file_reference, read_source, run_source
from mgnam_bench.deploy.boosters import Score, lightgbm_score, xgboost_score
from mgnam_bench.deploy.columns import as_in_training
from mgnam_bench.deploy.fit import study_dataset
from mgnam_bench.deploy.folder import load_model
from mgnam_bench.deploy.running import plain_complaints
from mgnam_bench.study import load_study
from mgnam_bench.tables.schema import TableSchema
from mgnam_bench.tables.table import Table

ACCEPTED = (
    "a folder from `mgnam fit`, a file from an MGNAM estimator's `save` or from XGBoost's or "
    "LightGBM's `save_model`, or file.py:function"
)


def audit_model(
    model: str,
    study: str | Path,
    *,
    dataset: str | None = None,
    trust: bool = False,
    offline: bool = False,
) -> AuditResult:
    loaded = load_study(study)
    table = study_dataset(loaded, dataset, offline)
    if not table.constraints.signs:
        raise InputError(
            f"Dataset {table.name!r} has no constraints, so there is nothing to audit."
        )
    with plain_complaints(model), _importing_beside(model):
        score = _score(model, table.X, trust)
        found = audit(
            score, table.X, table.constraints, seed=loaded.seed, **loaded.audit.model_dump()
        )
    if not found.table["checks"].any():
        raise InputError(
            "Nothing could be checked: each constrained feature has one value. State its `bounds`."
        )
    return found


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


def _score(model: str, X: pd.DataFrame, trust: bool) -> Score:
    if is_file_reference(model):
        return _function(model)
    path = Path(model)
    if path.is_dir():
        return _folder_score(path, trust)
    if not path.is_file():
        raise InputError(f"{path} does not exist. The model must be {ACCEPTED}.")
    return _file_score(path, X)


def _function(reference: str) -> Score:
    function = run_source(reference, read_source(reference, Path()), alone=False)
    if isinstance(function, type) or not callable(function):
        raise InputError(f"{reference} must be a function from a DataFrame to one score per row.")
    return function


def _folder_score(path: Path, trust: bool) -> Score:
    saved = load_model(path, trust=trust)
    # A point of the grid is a value, even where it equals one of the codes for a missing value.
    features = [f.model_copy(update={"missing_values": []}) for f in saved.manifest.table.features]
    schema = TableSchema(features=features)
    return lambda X: saved.model.score(as_in_training(Table(X, "the study's features"), schema))


def _file_score(path: Path, X: pd.DataFrame) -> Score:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"tree"):
        return lightgbm_score(path, X)
    if start.startswith(b"{") and b"learner" in start:
        return xgboost_score(path, X)
    if start.startswith(b"{") and b"sha256" in start:
        estimator = mgnam.load(path)
        return getattr(estimator, "decision_function", estimator.predict)
    if start.startswith(b"\x80"):
        raise InputError(
            f"{path} is a pickle, which runs code as it loads. If you trust it, load it in a "
            "Python file of your own and audit file.py:function."
        )
    raise InputError(f"{path} is not a model that can be audited: that is {ACCEPTED}.")
