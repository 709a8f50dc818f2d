"""A finished, or unfinished, study as it stands on disk."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from mgnam.model.metrics import metrics_of, smallest_step
from mgnam_bench.spinner import working
from mgnam_bench.statistics.certificates import (
    CERTIFICATES_FILE,
    certificate_rows,
    read_certificates,
)
from mgnam_bench.statistics.intervals import Sample
from mgnam_bench.statistics.predictions import Outcomes, bootstrap, mean_row_terms
from mgnam_bench.statistics.scores_file import (
    SCORES_FILE,
    TRIAL_COLUMNS,
    TrialId,
    damaged,
    is_cut_short,
    read_scores,
)
from mgnam_bench.statistics.scoring import score_trials
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.store.records import StudyLock, TrialEntry, TrialRecord

Resamples = dict[tuple[str, str], np.ndarray]  # by method and metric


@dataclass(frozen=True, eq=False)
class Results:
    """A result folder.

    Attributes
    ----------
    path
        The folder.
    lock
        The study as it ran, with each trial's status as it stands now.
    scores
        The frame in `scores.csv`: dataset, method, repeat, metric, group, value.
    records
        Each stored trial's record, by its folder's name, with only its worst counterexample.
    certificates
        The frame in `certificates.csv`: a row for each constraint of each fit.
    """

    path: Path
    lock: StudyLock = field(repr=False)
    scores: pd.DataFrame = field(repr=False)
    records: dict[str, TrialRecord] = field(default_factory=dict, repr=False)
    certificates: pd.DataFrame = field(default_factory=lambda: certificate_rows([]), repr=False)
    _resamples: dict[str, Resamples] = field(default_factory=dict, init=False, repr=False)

    @property
    def failures(self) -> pd.DataFrame:
        """The trials that failed or are missing: dataset, method, repeat, status, reason."""
        return self._trials("failed", "missing")

    @property
    def skips(self) -> pd.DataFrame:
        """The trials that were skipped, with the columns of `failures`."""
        return self._trials("skipped")

    def values(self, dataset: str, method: str, metric: str, group: str = "") -> dict[int, float]:
        """By repeat, a `metric` of `method` on `dataset`. A fairness metric needs its `group`."""
        return dict(self._values.get((dataset, method), {}).get(group, {}).get(metric, {}))

    def groups(self, dataset: str, method: str) -> list[str]:
        """The groups, such as `sex=female`, with fairness scores for `method` on `dataset`."""
        return sorted(group for group in self._values.get((dataset, method), {}) if group)

    def sample(self, dataset: str, method: str, metric: str, group: str = "") -> Sample:
        """A `metric` of `method` on `dataset`, as `values` gives it, with what its interval needs.

        Subtract two for a paired test. A fairness metric needs its `group`.
        """
        values, record = self.values(dataset, method, metric, group), self.lock.datasets[dataset]
        if record.split_kind in ("random", "group"):
            test_ratio = fmean(split.test_rows / split.train_rows for split in record.splits)
            grain = smallest_step(metric, record.splits[0].test_rows, record.splits[0].train_mean)
            return Sample(values, test_ratio, grain=grain)
        if metric not in metrics_of(record.objective).names:
            return Sample(values, None)
        if dataset not in self._resamples:
            self._resamples[dataset] = self._bootstrap(dataset)
        return Sample(values, None, self._resamples[dataset].get((method, metric)))

    def finished(self, dataset: str) -> dict[str, list[TrialEntry]]:
        """By method, the trials on `dataset` with stored predictions. Published ones have none."""
        finished = defaultdict(list)
        for entry in self.lock.trials:
            if entry.dataset == dataset and entry.status == "ok" and entry.folder in self.records:
                finished[entry.method].append(entry)
        return {method: finished[method] for method in self.lock.methods if method in finished}

    def proofs(self, dataset: str, method: str) -> dict[int, list[Any]]:
        """By repeat, the rows of `certificates`.

        Parameters
        ----------
        dataset, method
            Their names in the study.
        """
        return self._proofs.get((dataset, method), {})

    @cached_property
    def _proofs(self) -> dict[tuple[str, str], dict[int, list[Any]]]:
        index: dict[tuple[str, str], dict[int, list[Any]]] = {}
        for row in self.certificates.itertuples(index=False):
            index.setdefault((row.dataset, row.method), {}).setdefault(row.repeat, []).append(row)
        return index

    def _trials(self, *statuses: str) -> pd.DataFrame:
        entries = [entry.model_dump() for entry in self.lock.trials if entry.status in statuses]
        return pd.DataFrame(entries, columns=[*TRIAL_COLUMNS, "status", "reason"])

    @cached_property
    def _values(self) -> dict[tuple[str, str], dict[str, dict[str, dict[int, float]]]]:
        index: dict = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
        defined = self.scores.dropna(subset="value").fillna({"group": ""})
        columns = (defined[name].tolist() for name in (*TRIAL_COLUMNS, "metric", "group", "value"))
        for dataset, method, repeat, metric, group, value in zip(*columns, strict=True):
            index[dataset, method][group][metric][repeat] = value
        return dict(index)

    def _bootstrap(self, dataset: str) -> Resamples:
        if not (finished := self.finished(dataset)):
            return {}
        record = self.lock.datasets[dataset]
        metrics = metrics_of(record.objective)
        outcomes, terms = Outcomes(ResultFolder(self.path), record), []
        for entries in finished.values():
            repeats = [outcomes.predictions(entry) for entry in entries]
            terms.append(mean_row_terms(metrics, repeats))
        drawn = bootstrap(metrics, np.stack(terms), repeats[0].weights)
        return {(m, metric): drawn[metric][i] for i, m in enumerate(finished) for metric in drawn}


@working("Scoring the trials")
def load_results(path: str | Path, *, rescore: bool = False) -> Results:
    """Open a result folder. It writes nothing, and runs no code from the folder.

    Scores come from `scores.csv`. A stored trial that the file lacks is scored from its
    predictions, and with `rescore` every stored trial is. A damaged trial counts as missing.
    A file that was cut short is refused, unless the trials are there to make it whole.

    Parameters
    ----------
    path
        The folder, as `run_study` wrote it, or only its `scores.csv` and `study.lock.json`.
    rescore
        Score every stored trial afresh, and leave `scores.csv` unread.
    """
    folder = ResultFolder(Path(path))
    lock = folder.read_lock()
    file = folder.path / SCORES_FILE
    records = _bring_up_to_date(lock, folder) if folder.has_trials else {}
    finished = {_id(entry): entry for entry in lock.trials if entry.status == "ok"}
    ignore_file = not finished or (folder.has_trials and (rescore or not file.is_file()))
    scores = score_trials(folder, lock, []) if ignore_file else read_scores(file)

    listed = pd.MultiIndex.from_frame(scores[TRIAL_COLUMNS])
    known = set(listed.unique())
    if not ignore_file and is_cut_short(file, scores, list(finished)):
        if not folder.has_trials:
            raise damaged(file, "was cut short")
        known -= set(listed[-1:])  # some of this trial's rows may be lost
    unscored = [entry for trial, entry in finished.items() if trial not in known]
    scores = scores[listed.isin(list(finished.keys() & known))]
    if folder.has_trials:
        stored = [(entry, records[entry.folder]) for entry in unscored]
        scores = pd.concat([scores, score_trials(folder, lock, stored)])
    else:
        for entry in unscored:
            entry.status, entry.reason = "missing", f"it has no rows in {SCORES_FILE}"
    certificates = _certificates(folder, lock, records, ignore_file)
    return Results(folder.path, lock, scores.reset_index(drop=True), records, certificates)


def _certificates(
    folder: ResultFolder, lock: StudyLock, records: dict[str, TrialRecord], ignore_file: bool
) -> pd.DataFrame:
    """As with scores, the file's rows, and those of any stored trial that it lacks."""
    file = folder.path / CERTIFICATES_FILE
    rows = read_certificates(file) if file.is_file() and not ignore_file else certificate_rows([])
    listed = list(rows[TRIAL_COLUMNS].itertuples(index=False, name=None))
    finished = {_id(entry): entry for entry in lock.trials if entry.status == "ok"}
    known = set(listed)
    lacking = (entry.folder for trial, entry in finished.items() if trial not in known)
    stored = certificate_rows(records[name] for name in lacking if name in records)
    return pd.concat([rows.loc[[trial in finished for trial in listed]], stored], ignore_index=True)


def _bring_up_to_date(lock: StudyLock, folder: ResultFolder) -> dict[str, TrialRecord]:
    """A trial's own record outranks the lock, which a killed run leaves behind the times."""
    records = {}
    for entry in lock.trials:
        if record := folder.read_trial(entry):
            del record.counterexamples[1:]
            records[entry.folder] = record
            entry.status, entry.reason = record.status, record.reason
        elif entry.status == "ok":
            entry.status, entry.reason = "missing", "its stored files are damaged or gone"
        elif entry.status == "missing":
            entry.reason = entry.reason or "it has not run yet"
    return records


def _id(entry: TrialEntry) -> TrialId:
    return entry.dataset, entry.method, entry.repeat
