"""From a study to keyed trials. Every input is checked here, before anything is written."""

import logging
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from mgnam.constraints import KINDS
from mgnam.errors import InputError
from mgnam.schema.special import without_codes
from mgnam_adapters.contract import missing_library
from mgnam_adapters.registry import MONOTONE_TWINS, Recipe
from mgnam_adapters.wrappers.blended import BUDGET
from mgnam_bench.datasets.checks import check_dataset
from mgnam_bench.datasets.dataset import Dataset, DatasetUnavailable
from mgnam_bench.datasets.load import load_from, require_score_columns
from mgnam_bench.run.code import code_digest, prover_digest
from mgnam_bench.run.sizes import capped, repeats_for
from mgnam_bench.run.splits import Split, draw_split, repeat_seed
from mgnam_bench.run.trial import Trial
from mgnam_bench.store import provenance
from mgnam_bench.store.files import sha256
from mgnam_bench.store.folder import GROUP_PREFIX, outcomes_name, parquet_bytes
from mgnam_bench.store.records import (
    DatasetRecord,
    MethodRecord,
    SplitRecord,
    StudyLock,
    TrialEntry,
)
from mgnam_bench.study.file import MethodSpec, Study
from mgnam_bench.study.spec import DatasetSpec

logger = logging.getLogger(__name__)


class NoDatasets(InputError):
    """None of a study's datasets could be had."""


@dataclass(frozen=True)
class Plan:
    lock: StudyLock
    trials: list[Trial]  # those that can run; their entries are the lock's own
    datasets: dict[str, Dataset]  # as workers get them
    outcomes: list[pd.DataFrame]
    twins: dict[str, TrialEntry] = field(default_factory=dict)  # by key: an equal trial to copy
    # By a tuned trial's key: the blend that makes the same search.
    searches: dict[str, TrialEntry] = field(default_factory=dict)


@dataclass(frozen=True)
class _Method:
    recipe: Recipe
    record: MethodRecord
    skip_reason: str


@dataclass(frozen=True)
class _Table:
    dataset: Dataset
    record: DatasetRecord
    splits: list[Split]
    outcomes: pd.DataFrame
    digest: str  # of all that a method is given, the groups or times of its folds included


def plan_study(
    study: Study, *, offline: bool = False, strict: bool = False, methods_in: Path | None = None
) -> Plan:
    """A method's file is sought in `methods_in`, or else beside the study's."""
    methods = {
        spec.name: _method(spec, methods_in or study.folder, strict) for spec in study.methods
    }
    tables, skipped = _tables(study, offline, strict)
    planned = [
        _trial(study, table, name, method, repeat)
        for table in tables.values()
        for name, method in methods.items()
        for repeat in range(len(table.splits))
    ]
    used = {name: v for m in methods.values() for name, v in m.record.libraries.items() if v}
    lock = StudyLock(
        **study.model_dump(include=set(StudyLock.model_fields) - {"datasets", "methods"}),
        name=study.name,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        machine=provenance.machine(),
        libraries=dict(sorted(used.items())),
        datasets={name: table.record for name, table in tables.items()},
        skipped_datasets=skipped,
        methods={name: method.record for name, method in methods.items()},
        trials=[trial.entry for trial in planned],
    )
    runnable = [trial for trial in planned if trial.entry.status != "skipped"]
    return Plan(
        lock=lock,
        # The longest first, so that no worker is left alone with one at the end.
        trials=sorted(runnable, key=lambda trial: -trial.split.rows),
        datasets={name: table.dataset for name, table in tables.items()},
        outcomes=[table.outcomes for table in tables.values()],
        twins=_twins(runnable, tables),
        searches=_searches(runnable),
    )


def _twins(trials: list[Trial], tables: dict[str, _Table]) -> dict[str, TrialEntry]:
    """Where a dataset declares no pair, a `-pairwise` method is its monotone twin."""

    def game(trial: Trial, use: str) -> str:
        settings = trial.recipe.params, trial.tuning_trials, trial.stress
        return repr((trial.entry.dataset, trial.entry.repeat, use, settings))

    played = {game(trial, trial.recipe.use): trial.entry for trial in trials}
    twins = {}
    for trial in trials:
        constraints = tables[trial.entry.dataset].dataset.constraints
        twin = MONOTONE_TWINS.get(trial.recipe.use)
        if twin and not (constraints.strong or constraints.weak) and game(trial, twin) in played:
            twins[trial.entry.key] = played[game(trial, twin)]
    return twins


def _searches(trials: list[Trial]) -> dict[str, TrialEntry]:
    def search(trial: Trial, budget: int) -> str:
        stated = {name: value for name, value in trial.recipe.params.items() if name != BUDGET}
        return repr((trial.entry.dataset, trial.entry.repeat, trial.recipe.use, stated, budget))

    blends = {search(t, t.recipe.params[BUDGET]): t for t in trials if BUDGET in t.recipe.params}
    return {
        trial.entry.key: blend.entry
        for trial in trials
        if (blend := blends.get(search(trial, trial.tuning_trials)))
    }


def _method(spec: MethodSpec, folder: Path, strict: bool) -> _Method:
    try:
        recipe = Recipe.find(spec.use, spec.params, folder)
        adapter = recipe.create()
    except InputError as error:
        if spec.name == spec.use:
            raise
        raise InputError(f"In the method {spec.name!r}: {error}") from None
    absent = missing_library(adapter)
    reason = f"It needs {absent.distribution}: {absent.install_command}" if absent else ""
    if reason and strict:
        raise InputError(f"The method {spec.name!r} cannot run. {reason}")
    own = (library.distribution for library in adapter.libraries)
    record = MethodRecord(
        use=f"the column {spec.column}" if spec.column else spec.use,
        params=spec.params,
        claims={kind: str(getattr(adapter.claims, kind)) for kind in KINDS},
        guarantees={kind: adapter.claims.guarantee(kind) for kind in KINDS},
        transparency="opaque" if spec.column else adapter.transparency,
        libraries=provenance.versions({*provenance.COMMON_LIBRARIES, *own}),
        code=code_digest(recipe),
    )
    return _Method(recipe, record, reason)


def _tables(study: Study, offline: bool, strict: bool) -> tuple[dict[str, _Table], dict[str, str]]:
    tables, skipped = {}, {}
    for name, spec in study.datasets.items():
        try:
            tables[name] = _table(study, spec, load_from(study, name, offline=offline))
        except DatasetUnavailable as error:
            if strict:
                raise
            skipped[name] = str(error)
    if not tables:
        advice = "`mgnam run demo` needs no download."
        raise NoDatasets("\n".join(["No dataset could be had.", *skipped.values(), advice]))
    require_score_columns(study, [table.dataset for table in tables.values()])
    for name, table in tables.items():
        for warning in table.record.warnings:
            logger.warning(f"Warning, {name}: {warning}")
    return tables, skipped


def _table(study: Study, spec: DatasetSpec, dataset: Dataset) -> _Table:
    dataset = capped(study, dataset)
    warnings = check_dataset(dataset, study.test_size)
    seeds = (repeat_seed(study.seed, repeat) for repeat in range(repeats_for(study, dataset)))
    splits = [draw_split(dataset, study.test_size, seed) for seed in seeds]
    outcomes = outcomes_of(dataset)
    record = DatasetRecord(
        fingerprint=provenance.fingerprint(dataset),
        outcomes=outcomes_name(parquet_bytes(outcomes)),
        task=dataset.task,
        loss=dataset.loss,
        tweedie_power=dataset.tweedie_power,
        offset=spec.offset,
        rows=len(dataset.y),
        features=list(dataset.X.columns),
        target=dataset.target,
        positive=dataset.positive,
        weighted_by=[c.name for c in (dataset.schema.weight, dataset.schema.exposure) if c],
        split_by=dataset.split_by,
        constraints=dataset.constraints.to_dict(),
        bounds_cover_data=_bounds_cover_data(dataset),
        references=dataset.references,
        **DatasetRecord.fields_of(dataset.decision_rule),
        split_kind=dataset.split_kind,
        splits=[split_record(dataset, split) for split in splits],
        notes=list(dataset.notes),
        warnings=warnings,
        predictability=dataset.strongest_proxies,
    )
    blocks = None if dataset.split_values is None else dataset.split_values.tolist()
    given = [
        record.fingerprint,
        repr(record.objective),
        record.constraints,
        dataset.special_values,
        blocks,
    ]
    return _Table(dataset, record, splits, outcomes, provenance.digest(given))


def _bounds_cover_data(dataset: Dataset) -> bool:
    X, bounds = without_codes(dataset.X, dataset.special_values), dataset.constraints.bounds
    return all(X[name].dropna().between(*ends).all() for name, ends in bounds.items())


def outcomes_of(dataset: Dataset) -> pd.DataFrame:
    """What scoring needs of each row."""
    columns: dict[str, Any] = {"y": dataset.rates}
    if dataset.rate_weights is not None:
        columns["weight"] = dataset.rate_weights
    columns |= {f"{GROUP_PREFIX}{name}": values for name, values in dataset.groups.items()}
    return pd.DataFrame(columns)


def split_record(dataset: Dataset, split: Split) -> SplitRecord:
    training_y = dataset.y[~split.is_test]
    return SplitRecord(
        fingerprint=sha256(split.bits),
        train_rows=len(training_y),
        test_rows=split.rows - len(training_y),
        train_mean=float(training_y.mean()),
    )


def _trial(study: Study, table: _Table, name: str, method: _Method, repeat: int) -> Trial:
    column, skip_reason = study.method(name).column, method.skip_reason
    settings: dict[str, Any] = {
        "seed": repeat_seed(study.seed, repeat),
        "threads": study.threads,
        "tuning_trials": study.tuning_trials(study.method(name)),
        "audit": study.audit,
        "explain": study.explain and repeat == 0 and not column,
        "stress": name in study.stress,
    }
    data, names = table.record, (table.dataset.name, name, repeat)
    given: tuple[object, ...] = (table.digest, data.split_kind, data.splits[repeat].fingerprint)
    if settings["explain"]:  # it traces the gaps between groups
        given += (data.outcomes, data.references)
    if column and column in table.dataset.existing_scores:
        given += (provenance.fingerprint(table.dataset.on_existing_score(column)),)
    elif column:
        skip_reason = f"The table has no column {column!r}."
    # Our version names all of our source. The method's `code` stands for the part that it runs.
    how = method.record.model_dump(exclude={"libraries": {"mgnam"}})
    key = provenance.digest([names, given, how, settings])
    readable = "_".join(re.sub(r"[^A-Za-z0-9]+", "-", str(part)).strip("-")[:40] for part in names)
    entry = TrialEntry(
        dataset=table.dataset.name,
        method=name,
        repeat=repeat,
        key=key,
        folder=f"{readable}_{key[:12]}",
        status="skipped" if skip_reason else "missing",
        reason=skip_reason,
    )
    libraries = tuple(method.record.libraries)
    split = table.splits[repeat]
    settings |= {
        "column": column,
        "proof": study.proof,
        "proof_key": provenance.digest([prover_digest(), study.proof]),
    }
    return Trial(entry, method.recipe, libraries, split, time_limit=study.time_limit, **settings)
