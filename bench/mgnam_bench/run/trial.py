"""One trial, as a worker runs it: tune, fit, predict, audit, prove and explain."""

import dataclasses
import os
import random
import sys
import time
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import psutil

from mgnam.verify.audit.auditing import audit
from mgnam.verify.counterexample import Counterexample
from mgnam_adapters.contract import Adapter, Model, Training, Unsupported
from mgnam_adapters.registry import Recipe
from mgnam_adapters.shared.scores import finite_scores, training_cutoffs
from mgnam_adapters.wrappers.blended import best_candidate_of
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.datasets.variants import Variant
from mgnam_bench.run.kept_models import MODEL_FILE, has_form, packed, unpacked
from mgnam_bench.run.splits import Split
from mgnam_bench.run.stress import stress_predictions
from mgnam_bench.store.findings import findings, storable
from mgnam_bench.store.folder import CUTOFFS, GAP_SHARES, PREDICTIONS, STRESS, parquet_bytes
from mgnam_bench.store.provenance import Versions, versions
from mgnam_bench.store.proving import put_to_proof
from mgnam_bench.store.records import Status, TrialEntry, TrialRecord
from mgnam_bench.study.file import AuditSpec, ProofSpec

FIRST_CALL_ROWS = 100


@dataclass(frozen=True)
class Trial:
    """All that a worker needs besides the table."""

    entry: TrialEntry
    recipe: Recipe
    libraries: tuple[str, ...]
    split: Split
    seed: int
    threads: int
    time_limit: float
    tuning_trials: int
    audit: AuditSpec
    proof: ProofSpec
    explain: bool
    stress: bool = False
    best_candidate: dict[str, Any] | None = None  # where a blend has made the same search
    column: str | None = None  # of an existing score, which the method only calibrates
    variant: Variant = field(default_factory=Variant)
    proof_key: str = ""  # of the prover and its settings, on which the fit does not depend
    fitted: "Outcome | None" = None  # of an earlier run, where only the proof is out of date

    @property
    def family(self) -> tuple[str, ...]:
        """Trials share a process only within a family, since native libraries can clash."""
        return (*self.libraries, self.recipe.source)

    def record(self, status: Status, **fields: Any) -> TrialRecord:
        identity = self.entry.model_dump(include={"key", "dataset", "method", "repeat"})
        return TrialRecord(**identity, status=status, **fields)


@dataclass(frozen=True)
class Outcome:
    record: TrialRecord
    files: dict[str, bytes] = field(default_factory=dict)


def warm_up(recipe: Recipe) -> None:
    recipe.create().warm_up()


def run_trial(trial: Trial, dataset: Dataset) -> Outcome:
    try:
        with warnings.catch_warnings(record=True) as caught:
            dataset = trial.variant.of(dataset)
            dataset = dataset.on_existing_score(trial.column) if trial.column else dataset
            outcome = _proved_again(trial, dataset) or _measure(trial, dataset)
        outcome.record.warnings = list(
            dict.fromkeys(outcome.record.warnings + _worth_telling(caught))
        )
    except Unsupported as error:
        outcome = Outcome(trial.record("skipped", reason=str(error)))
    outcome.record.libraries = _loaded_versions(trial.libraries)
    outcome.record.model_dump_json()  # what cannot be stored must fail this trial, not the run
    return outcome


@cache
def _loaded_versions(libraries: tuple[str, ...]) -> Versions:
    """Cached, since a process keeps the code that it first imported."""
    return versions(libraries)


def _measure(trial: Trial, dataset: Dataset) -> Outcome:
    # For a user's method that draws from the global generators.
    random.seed(trial.seed)
    np.random.seed(trial.seed)  # noqa: NPY002
    is_test = trial.split.is_test
    training = dataset.training(~is_test, trial.seed, trial.threads)
    X_test = dataset.X[is_test].reset_index(drop=True)

    tuned = _tuned(trial, training)
    adapter = dataclasses.replace(trial.recipe, params={**trial.recipe.params, **tuned}).create()
    with _timed("fit") as fit_time:
        model = adapter.fit(training)
    best_candidate = best_candidate_of(adapter)

    training = dataset.training(~is_test, trial.seed, trial.threads)  # a method may edit its copy
    finite_scores(model, training.X[:FIRST_CALL_ROWS])  # pays one-off costs before the timing
    cutoffs = training_cutoffs(model, training)
    base_rate = float(np.average(training.y, weights=training.weights))
    with _timed("predict") as predict_time:
        scores = finite_scores(model, X_test, dataset.offset_in(is_test))

    settings: dict[str, Any] = trial.audit.model_dump() | {
        "seed": trial.seed,
        "special_values": dataset.special_values,
    }
    found = audit(model.score, dataset.X, dataset.constraints, rows=X_test, **settings)
    proof = _proof(trial, model, dataset, found.counterexamples)
    frames = _explanations(model, training, X_test) if trial.explain else {}
    if trial.explain and dataset.references:
        frames |= _gap_shares(model, dataset, is_test, scores)
    readability = _readability(trial, adapter, model, training, X_test, dataset)
    frames[PREDICTIONS] = pd.DataFrame({"row": np.flatnonzero(is_test), "score": scores})
    if trial.stress:
        frames[STRESS] = stress_predictions(adapter, training, dataset, is_test)
    if cutoffs:
        frames[CUTOFFS] = pd.DataFrame(dataclasses.asdict(cutoffs.thinned()))
    record = trial.record(
        "ok",
        params={name: storable(value) for name, value in adapter.params.items()},
        tuned={name: storable(value) for name, value in tuned.items()},
        best_candidate=storable(best_candidate),
        parameters=model.parameters,
        readability=readability,
        base_rate_cutoff=cutoffs.flagging(base_rate) if cutoffs else None,
        **proof,
        **fit_time,
        **predict_time,
        **findings(found),
    )
    files = {f"{name}.parquet": parquet_bytes(frame) for name, frame in frames.items()}
    return Outcome(record, files | (packed(model) if record.proof_key else {}))


def _proof(
    trial: Trial, model: Model, dataset: Dataset, known: Iterable[Counterexample]
) -> dict[str, Any]:
    """The fields of a record that the proof stage fills."""
    with _timed("proof") as seconds:
        proof = put_to_proof(model, dataset, known, trial.proof.time_limit, trial.audit.tolerance)
    return {
        "certificate": proof.certificate,
        "certificate_is_claimed": proof.is_claimed,
        "proof_seconds": seconds["proof_cpu_seconds"] if proof.certificate else None,
        "proof_key": trial.proof_key if proof.certificate and has_form(model) else None,
    }


def _proved_again(trial: Trial, dataset: Dataset) -> Outcome | None:
    """The earlier outcome with a new proof. None if there is no model that can be loaded."""
    if trial.fitted is None:
        return None
    record, files = trial.fitted.record, trial.fitted.files
    recipe = dataclasses.replace(trial.recipe, params={**trial.recipe.params, **record.tuned})
    known = [Counterexample(**example.model_dump()) for example in record.counterexamples]
    try:
        with unpacked(recipe.create(), files[MODEL_FILE]) as model:
            return Outcome(record.model_copy(update=_proof(trial, model, dataset, known)), files)
    except Exception:  # a new fit puts it right
        traceback.print_exc()
        return None


@contextmanager
def _timed(stage: str) -> Iterator[dict[str, float]]:
    """Gives the record's fields for a stage's time, filled in when it ends."""
    seconds: dict[str, float] = {}
    others = _cpu_of_children()
    wall, cpu = time.perf_counter(), time.process_time()
    yield seconds
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    seconds[f"{stage}_seconds"] = wall
    seconds[f"{stage}_cpu_seconds"] = cpu + max(_cpu_of_children() - others, 0)


def _cpu_of_children() -> float:
    """A method may fit in processes of its own, which have ended or wait for more work."""
    seconds = sum(os.times()[2:4])
    for child in psutil.Process().children(recursive=True) if _may_have_children() else ():
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def _may_have_children() -> bool:
    """One system call, where listing them reads about every process of the machine."""
    if sys.platform == "linux":
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # which reaps none
        except ChildProcessError:
            return False
    return True


def _tuned(trial: Trial, training: Training) -> dict[str, Any]:
    if not trial.tuning_trials:
        return {}
    if trial.best_candidate is not None:
        return trial.best_candidate
    from mgnam_adapters.tuning import tune

    return tune(trial.recipe, training, trial.tuning_trials)


def _explanations(
    model: Model, training: Training, X_test: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    from mgnam_adapters.explain import explain

    with _may_fail("The model could not be explained"):
        return explain(model, training, X_test)
    return {}


def _gap_shares(
    model: Model, dataset: Dataset, is_test: np.ndarray, scores: np.ndarray
) -> dict[str, pd.DataFrame]:
    with _may_fail("The gaps between groups could not be traced"):
        return {GAP_SHARES: dataset.gap_shares(model, np.flatnonzero(is_test), scores)}
    return {}


def _readability(
    trial: Trial,
    adapter: Adapter,
    model: Model,
    training: Training,
    X_test: pd.DataFrame,
    dataset: Dataset,
) -> dict[str, float]:
    measures: dict[str, float] = {}
    if trial.entry.repeat > 0 or trial.column or trial.variant != Variant():
        return measures
    from mgnam_adapters.readability import instability, shape_measures

    # Warnings would be about made-up rows, and about a model that is not kept.
    with _may_fail("Transparency could not be measured"), warnings.catch_warnings(action="ignore"):
        measures |= shape_measures(model, training)
        if trial.explain:
            favorable = dataset.favorable
            measures["instability"] = instability(adapter, model, training, X_test, favorable)
    return {name: value for name, value in measures.items() if np.isfinite(value)}


@contextmanager
def _may_fail(consequence: str) -> Iterator[None]:
    """The scores stand without what describes the model."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        warnings.warn(f"{consequence}: {error!r}", stacklevel=1)


def _worth_telling(caught: list[warnings.WarningMessage]) -> list[str]:
    """Those about this fit, such as one that did not converge; not those for programmers."""
    about_the_fit = (w for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
    return list(dict.fromkeys(str(warning.message) for warning in about_the_fit))[:10]
