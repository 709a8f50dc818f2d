"""Stored predictions, joined with what really happened."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mgnam.fairness.groups import GroupedRows, group_label
from mgnam.model.metrics import Metrics, metrics_of
from mgnam_bench.store.folder import GROUP_PREFIX, ResultFolder
from mgnam_bench.store.records import DatasetRecord, TrialEntry, TrialRecord

RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 20  # bounds the memory of a large test set


@dataclass(frozen=True)
class Predictions:
    """A trial's test rows. `groups` pairs each column's grouping with its `column=value` labels."""

    y: np.ndarray
    score: np.ndarray
    weights: np.ndarray
    groups: list[tuple[list[str], GroupedRows]]


class Outcomes:
    """A dataset's targets, weights and groups, read once for all of its trials."""

    def __init__(self, folder: ResultFolder, dataset: DatasetRecord) -> None:
        table = folder.read_outcomes(dataset)
        self._folder, self._dataset = folder, dataset
        self._y = table["y"].to_numpy(float)
        self._weights = (
            table["weight"].to_numpy(float) if "weight" in table else np.ones(len(table))
        )
        self._groups: dict[str, tuple[np.ndarray, list[str], int]] = {}
        for column, reference in dataset.references.items():
            values = table[GROUP_PREFIX + column]
            known = pd.Index(sorted({*values.dropna().unique(), reference}))
            labels = [group_label(column, value) for value in known]
            self._groups[column] = known.get_indexer(values), labels, known.get_loc(reference)

    def predictions(self, entry: TrialEntry) -> Predictions:
        stored = self._folder.read_predictions(entry)
        order = np.argsort(stored["row"].to_numpy())
        rows, score = stored["row"].to_numpy()[order], stored["score"].to_numpy(float)[order]
        weights = self._weights[rows]
        groups = [
            (labels, GroupedRows(codes[rows], len(labels), reference, weights))
            for codes, labels, reference in self._groups.values()
        ]
        return Predictions(self._y[rows], score, weights, groups)

    def stress_accuracy(self, entry: TrialEntry) -> dict[str, float]:
        """A stressed method's AUC, R2 or D2 in each of its tests."""
        metrics, found = metrics_of(self._dataset.objective), {}
        for test, stored in self._folder.read_stress(entry).groupby("test", sort=False):
            rows, score = stored["row"].to_numpy(), stored["score"].to_numpy(float)
            found[test] = metrics.measure(self._y[rows], score, self._weights[rows])[
                metrics.accuracy
            ]
        return found

    def cutoff(self, entry: TrialEntry, record: TrialRecord) -> float | None:
        """The probability at or above which a row is predicted positive; None for a regression."""
        if not self._dataset.objective.classifies:
            return None
        if (rule := self._dataset.scored_rule).approval_rate is None:
            return rule.fixed_cutoff or record.base_rate_cutoff
        base_rate = self._dataset.splits[entry.repeat].train_mean
        return self._folder.read_cutoffs(entry).flagging(rule.flagged_share(base_rate))


def mean_row_terms(metrics: Metrics, repeats: Sequence[Predictions]) -> np.ndarray:
    """One method's terms on the one test set, averaged over its repeats."""
    return np.mean([metrics.row_terms(t.y, t.score, t.weights) for t in repeats], axis=0)


@np.errstate(divide="ignore", invalid="ignore")
def bootstrap(metrics: Metrics, terms: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric by method and resample, from `terms` by method, term and row.

    The draws depend only on the number of rows, so they are paired across methods and folders.
    """
    rng, rows, means = np.random.default_rng(0), len(weights), []
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn = rng.integers(rows, size=(_RESAMPLES_AT_ONCE, rows))
        reweighted = np.stack([np.bincount(picks, minlength=rows) for picks in drawn]) * weights
        means.append(terms @ reweighted.T / reweighted.sum(axis=1))
    return metrics.from_means(np.concatenate(means, axis=-1).swapaxes(0, 1))
