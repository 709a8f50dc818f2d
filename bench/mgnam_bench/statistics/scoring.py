"""From stored trials to the long frame of `scores.csv`."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import pandas as pd

from mgnam.constraints import KINDS
from mgnam.fairness.decisions import approval_rate
from mgnam.model.metrics import calibration_slope, metrics_of
from mgnam_bench.statistics.predictions import Outcomes, Predictions
from mgnam_bench.statistics.scores_file import LAST_METRIC, SCORE_COLUMNS
from mgnam_bench.store.folder import STRESS, ResultFolder
from mgnam_bench.store.records import DatasetRecord, StudyLock, TrialEntry, TrialRecord

CALIBRATION_SLOPE = "calibration_slope"
COST_METRICS = ("parameters", "fit_cpu_seconds", "predict_cpu_seconds", "fit_seconds", LAST_METRIC)
READABILITY_METRICS = ("turns", "interaction_share", "instability")

Score = tuple[str, str | None, float]  # metric, group, value


def score_trials(
    folder: ResultFolder, lock: StudyLock, trials: Iterable[tuple[TrialEntry, TrialRecord]]
) -> pd.DataFrame:
    outcomes = cache(lambda name: Outcomes(folder, lock.datasets[name]))
    rows = []
    for entry, record in trials:
        test = outcomes(entry.dataset).predictions(entry)
        cutoff = outcomes(entry.dataset).cutoff(entry, record)
        scores = _trial_scores(lock.datasets[entry.dataset], record, test, cutoff)
        if f"{STRESS}.parquet" in record.files:
            stressed = outcomes(entry.dataset).stress_accuracy(entry).items()
            scores = chain(((name, None, value) for name, value in stressed), scores)
        rows += [(entry.dataset, entry.method, entry.repeat, *score) for score in scores]
    return pd.DataFrame(rows, columns=list(SCORE_COLUMNS)).astype(SCORE_COLUMNS)


def _trial_scores(
    dataset: DatasetRecord, record: TrialRecord, test: Predictions, cutoff: float | None
) -> Iterator[Score]:
    overall = metrics_of(dataset.objective).measure(test.y, test.score, test.weights) | _violations(
        record
    )
    yield from ((metric, None, value) for metric, value in overall.items())
    slope = calibration_slope(dataset.objective, test.y, test.score, test.weights)
    yield CALIBRATION_SLOPE, None, slope
    yield from _fairness(dataset, test, cutoff)
    yield from ((metric, None, value) for metric, value in record.readability.items())
    if record.proof_seconds is not None:
        yield "proof_seconds", None, record.proof_seconds
    costs = ((name, None, getattr(record, name)) for name in COST_METRICS)
    yield from (cost for cost in costs if cost[2] is not None)


def _violations(record: TrialRecord) -> dict[str, float]:
    """A kind that was not checked gets no count of violations, so that it cannot read as a pass."""
    scores: dict[str, float] = {}
    for kind in KINDS:
        lines = [line for line in record.audit if line.kind == kind and line.probe == "grid"]
        scores[f"{kind}_checks"] = sum(line.checks for line in lines)
        if scores[f"{kind}_checks"]:
            scores[f"{kind}_violations"] = sum(line.violations for line in lines)
            scores[f"{kind}_worst_gap"] = max(line.worst_gap or 0.0 for line in lines)
        if kind in record.rows_affected:
            scores[f"{kind}_rows_affected"] = record.rows_affected[kind]
    return scores


def _fairness(
    dataset: DatasetRecord, test: Predictions, threshold: float | None
) -> Iterator[Score]:
    prediction = dataset.objective.mean(test.score)
    favorable = dataset.scored_rule.favorable
    if threshold is not None:
        yield "cutoff", None, threshold
        if favorable is not None:
            yield (
                "approval_rate",
                None,
                approval_rate(prediction, threshold, favorable, test.weights),
            )
    for labels, groups in test.groups:
        gaps = groups.score_gaps(prediction)
        if threshold is not None:
            cells = groups.confusion(test.y, prediction >= threshold)
            gaps |= groups.decision_gaps(cells, favorable)
        for code, label in enumerate(labels):
            if code != groups.reference and gaps["group_rows"][code]:
                yield from ((metric, label, float(gaps[metric][code])) for metric in sorted(gaps))
