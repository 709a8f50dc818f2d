"""Running a study: do what its folder lacks, then report."""

import logging
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from mgnam.errors import InputError
from mgnam.phrases import counted
from mgnam_adapters.contract import Library
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.decisions.select import SELECTION_FILE
from mgnam_bench.report.build import OUTPUTS, RANKING_FILES, has_page, remove_outputs, write_report
from mgnam_bench.run.kept_models import MODEL_FILE
from mgnam_bench.run.local import LocalExecutor, parallel_map
from mgnam_bench.run.plan import Plan, plan_study
from mgnam_bench.run.progress import progress
from mgnam_bench.run.trial import Outcome, Trial
from mgnam_bench.statistics.results import Results
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.store.provenance import Versions
from mgnam_bench.store.records import StudyLock, TrialEntry, TrialRecord
from mgnam_bench.study.file import load_study

logger = logging.getLogger(__name__)


class Executor(Protocol):
    def environments(self, distributions: Iterable[str]) -> list[Versions]:
        """The versions installed in each place where a trial may run."""

    def run(
        self, trials: Sequence[Trial], datasets: Mapping[str, Dataset]
    ) -> Generator[Outcome, None, None]:
        """An outcome for each trial, as they finish."""

    def close(self) -> None: ...


def run_study(
    study: str | Path = "paper",
    out: str | Path | None = None,
    *,
    datasets: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
    repeats: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    wait: float = 60,
    offline: bool = False,
    strict: bool = False,
    force: bool = False,
) -> Results:
    """Run a study file or a built-in study, as `mgnam run` does, and return its results.

    Trials already in the folder `out` are reused. A trial that fails does not raise: it is listed
    in the results' `failures`, and tried again by the next run.

    Parameters
    ----------
    study
        The path of a study file, or a built-in study's name.
    out
        The result folder. The default is `results/STUDY`.
    datasets, methods, repeats
        Each replaces the study's own setting.
    jobs
        How many worker processes to use on this machine. The default is one for each core.
    scheduler
        The address of a Dask cluster to run on instead.
    wait
        The seconds for which that cluster may have no worker before the run gives up.
    offline
        Download nothing.
    strict
        Raise if a dataset or a library cannot be had, rather than skip it.
    force
        Replace files in `out` that no run wrote.
    """
    settings = load_study(study, datasets=datasets, methods=methods, repeats=repeats)
    folder = ResultFolder(Path("results", settings.name) if out is None else Path(out))
    outputs = [*OUTPUTS, *RANKING_FILES, SELECTION_FILE]
    folder.require_replaceable(outputs, settings.inputs, is_own=folder.is_from_a_run, force=force)
    with closing(_executor(jobs, scheduler, wait, settings.threads)) as executor:
        plan = plan_study(settings, offline=offline, strict=strict)
        with folder.claimed() as previous:
            complete(plan, folder, previous, executor)
            # A page that is still there is current, since any change removes it.
            if figures := settings.figures and not has_page(folder.path):
                logger.info("Drawing the report.")
            with parallel_map(jobs) as mapper:
                return write_report(folder.path, figures=figures, mapper=mapper)


def _executor(jobs: int | None, scheduler: str | None, wait: float, threads: int) -> Executor:
    if scheduler is None:
        return LocalExecutor(jobs, threads)
    if jobs is not None:
        raise InputError("`--jobs` is for this machine. With `--scheduler`, start more workers.")
    if not (dask := Library("distributed", "distributed", extra="cluster")).version:
        raise InputError(f"`--scheduler` needs Dask: {dask.install_command}")
    from mgnam_bench.run.cluster import ClusterExecutor

    return ClusterExecutor(scheduler, wait)


def complete(
    plan: Plan, folder: ResultFolder, previous: StudyLock | None, executor: Executor
) -> None:
    """Run the trials that the folder lacks, and store each as it ends."""
    lock = plan.lock
    environments = executor.environments(lock.libraries)
    for environment in environments:
        _note_versions(lock, environment)
    pending = [left for trial in plan.trials if (left := _left_to_do(trial, folder, environments))]
    stored = len(plan.trials) - len(pending)
    logger.info(f"{lock.name}: {counted(len(pending), 'trial')} to run, {stored} already stored.")
    if fitted := sum(trial.fitted is not None for trial in pending):
        logger.info(f"For {fitted} of them, only the proof is out of date.")

    for outcomes in plan.outcomes:
        folder.write_outcomes(outcomes)
    if previous and not pending and _same_but_for_start(lock, previous):
        return
    # Nothing may outlast the lock that it was made from.
    (folder.path / SELECTION_FILE).unlink(missing_ok=True)
    remove_outputs(folder.path, [*lock.datasets, *(previous.datasets if previous else ())])
    folder.write_lock(lock)

    to_fit = [trial for trial in pending if trial.entry.key not in plan.twins]
    try:
        with progress(len(to_fit)) as advance:
            for trials in _in_rounds(to_fit, plan, folder):
                with closing(executor.run(list(trials.values()), plan.datasets)) as finished:
                    for outcome in finished:
                        _store(trials[outcome.record.key], outcome, lock, folder)
                        advance(outcome.record.status)
        for trial in pending:
            if twin := plan.twins.get(trial.entry.key):
                _copy(twin, trial, folder)
        folder.write_lock(lock)
    except OSError as error:
        raise OSError(
            f"The run in {folder.path} stopped: {error}. Finished trials are stored: "
            "free some space if the disk is full, and the same command runs the rest."
        ) from error


def _in_rounds(trials: list[Trial], plan: Plan, folder: ResultFolder) -> Iterator[dict[str, Trial]]:
    """By key. A tuned method waits for its blend, so that their search is made once."""
    yield {trial.entry.key: trial for trial in trials if trial.entry.key not in plan.searches}
    tuned = {}
    for trial in trials:
        if blend := plan.searches.get(trial.entry.key):
            record = folder.read_trial(blend)
            best = record.best_candidate if record else None
            tuned[trial.entry.key] = replace(trial, best_candidate=best)
    if tuned:
        yield tuned


def _store(trial: Trial, outcome: Outcome, lock: StudyLock, folder: ResultFolder) -> None:
    ours = lock.libraries["mgnam"]
    outcome.record.other_source = outcome.record.libraries.get("mgnam", ours) != ours
    folder.write_trial(trial.entry, outcome.record, outcome.files)
    _enter(trial, outcome.record)
    _note_versions(lock, outcome.record.libraries)  # of workers that joined late


def _copy(twin: TrialEntry, trial: Trial, folder: ResultFolder) -> None:
    if record := folder.read_trial(twin):
        files = {name: (folder.trial_path(twin) / name).read_bytes() for name in record.files}
        record = record.model_copy(update=trial.entry.model_dump(include={"key", "method"}))
        folder.write_trial(trial.entry, record, files)
        _enter(trial, record)


def _left_to_do(trial: Trial, folder: ResultFolder, environments: list[Versions]) -> Trial | None:
    """All of it, only its proof, or nothing.

    The key holds this machine's versions; a cluster's may differ, so check those too.
    """
    record = folder.read_trial(trial.entry)
    if not record or record.status == "failed":
        return trial
    needed = {n: v for n, v in record.libraries.items() if n != "mgnam" or record.other_source}
    if not any(needed.items() <= environment.items() for environment in environments):
        return trial
    if record.proof_key in (None, trial.proof_key):
        _enter(trial, record)
        return None
    if MODEL_FILE not in record.files:
        return trial
    files = {name: (folder.trial_path(trial.entry) / name).read_bytes() for name in record.files}
    return replace(trial, fitted=Outcome(record, files))


def _enter(trial: Trial, record: TrialRecord) -> None:
    trial.entry.status, trial.entry.reason = record.status, record.reason


def _note_versions(lock: StudyLock, installed: Versions) -> None:
    for name, version in installed.items():
        if version != (ours := lock.libraries[name]):
            warning = f"A worker has {name} {version or 'missing'}, and the client has {ours}."
            if warning not in lock.warnings:
                lock.warnings.append(warning)
                logger.warning(f"Warning: {warning}")


def _same_but_for_start(lock: StudyLock, previous: StudyLock) -> bool:
    ours, theirs = (each.model_dump_json(exclude={"started"}) for each in (lock, previous))
    return ours == theirs
