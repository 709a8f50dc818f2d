"""What the stored trials of a search show, on validation rows and on test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

import numpy as np
import pandas as pd

from mgnam.fairness.decisions import DecisionRule
from mgnam.fairness.groups import ALPHA, Comparison, comparisons, group_label
from mgnam.fairness.tradeoff import Statistic, Tradeoff
from mgnam_bench.datasets.association import bins
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.datasets.variants import with_lesser_features
from mgnam_bench.statistics.intervals import Sample
from mgnam_bench.statistics.results import Results
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.store.records import TrialEntry
from mgnam_bench.store.searches import GroupFigures, Interval, Tested

OMISSIONS = 3
STATUSES = ("undeclared", "refuted", "unknown", "proved")  # weakest first


@dataclass(frozen=True)
class HeldOut:
    """The rows that some trials held out, with their scores."""

    dataset: Dataset
    rows: np.ndarray
    scores: np.ndarray
    folds: np.ndarray

    @classmethod
    def read(
        cls, dataset: Dataset, folder: ResultFolder, entries: Sequence[TrialEntry]
    ) -> "HeldOut":
        table = pd.concat([folder.read_predictions(e).assign(fold=e.repeat) for e in entries])
        return cls(dataset, *(table[name].to_numpy() for name in ("row", "score", "fold")))

    @property
    def y(self) -> np.ndarray:
        return self.dataset.y[self.rows]

    @property
    def weights(self) -> np.ndarray:
        weights = self.dataset.weights
        return np.ones(len(self.rows)) if weights is None else weights[self.rows]

    @property
    def probabilities(self) -> np.ndarray:
        return self.dataset.objective.mean(self.scores)

    def comparisons(self, groups: Sequence[str]) -> dict[str, Comparison]:
        every = comparisons(self.dataset.groups, self.dataset.references)
        return {
            g: Comparison(every[g].own[self.rows], every[g].reference[self.rows]) for g in groups
        }

    def at_cutoff(self, cutoff: float | np.ndarray, groups: Sequence[str]) -> Tradeoff:
        approved = (self.probabilities >= cutoff) == bool(self.dataset.favorable)
        compared = self.comparisons(groups)
        return Tradeoff.measure(self.y, self.scores, approved, self.weights, compared, self.folds)

    def under(self, rule: DecisionRule, groups: Sequence[str]) -> Tradeoff:
        """Each fold's cutoff is set on its own rows, so that all approve the very same share."""
        cutoffs = np.empty(len(self.rows))
        for own in (self.folds == fold for fold in np.unique(self.folds)):
            cutoffs[own] = rule.cutoff(self.probabilities[own], self.y[own], self.weights[own])
        return self.at_cutoff(cutoffs, groups)

    def omissions(self, group: str, needed: set[str]) -> list[list[str]]:
        """The features that, each on its own, account for most of a group's gap in score."""
        X, [compared] = self.dataset.X.iloc[self.rows], self.comparisons([group]).values()
        adverse = pd.Series(-self.scores if self.dataset.favorable else self.scores)
        gaps = {}
        for name, column in X.items():
            explained = adverse.groupby(bins(column)).transform("mean").to_numpy()
            gaps[name] = explained[compared.own].mean() - explained[compared.reference].mean()
        ranked = sorted((name for name in gaps if gaps[name] > 0), key=lambda name: -gaps[name])
        sets = (with_lesser_features(name, self.dataset.constraints) for name in ranked)
        return [s for s in sets if len(s) < X.shape[1] and needed.isdisjoint(s)][:OMISSIONS]


class TestSets:
    """The candidates on the study's own splits. The first is the method as it stands."""

    def __init__(self, results: Results, dataset: Dataset, groups: Sequence[str]) -> None:
        self._results, self._dataset, self._groups = results, dataset, groups
        self._entries = results.finished(dataset.name)
        self._base = self._tradeoffs(next(iter(results.lock.methods)))

    def figures(self, name: str) -> Tested | None:
        """None unless every trial finished."""
        if len(self._entries.get(name, [])) < len(self._base):
            return None
        own = self._tradeoffs(name)
        worst, base_worst = _worst_group(own), _worst_group(self._base)
        pairs = list(zip(own, self._base, strict=True))
        accuracy_changes = [ours.auc - base.auc for ours, base in pairs]
        air_changes = [ours.air[worst] - base.air[base_worst] for ours, base in pairs]
        against_highest = ("four_fifths_ratio", "reference_four_fifths_ratio")
        return Tested(
            accuracy=self._mean(name, "auc"),
            log_loss=self._mean(name, "log_loss"),
            calibration_slope=self._mean(name, "calibration_slope"),
            worst_group=worst,
            lowest_air=self._mean(name, "air", worst),
            lowest_four_fifths_ratio=min(
                self._mean(name, ratio, g) for g in self._groups for ratio in against_highest
            ),
            approval_rate=self._mean(name, "approval_rate"),
            cutoff=self._mean(name, "cutoff"),
            accuracy_change=self._interval(accuracy_changes),
            air_change=self._interval(air_changes),
            first_split_changes=(accuracy_changes[0].value, air_changes[0].value),
            groups=self._by_group(name, own),
            status=min(map(self._status, self._entries[name]), key=STATUSES.index),
        )

    def _held_out(self, entries: Sequence[TrialEntry]) -> HeldOut:
        return HeldOut.read(self._dataset, ResultFolder(self._results.path), entries)

    def _tradeoffs(self, name: str) -> list[Tradeoff]:
        cutoffs = self._results.values(self._dataset.name, name, "cutoff")
        entries = self._entries[name]
        return [self._held_out([e]).at_cutoff(cutoffs[e.repeat], self._groups) for e in entries]

    def _mean(self, name: str, metric: str, group: str = "") -> float:
        values = self._results.values(self._dataset.name, name, metric, group)
        return fmean(values.values() or [np.nan])

    def _interval(self, repeats: list[Statistic]) -> Interval:
        """Over overlapping splits, or else over the rows of the one test set."""
        if len(repeats) > 1 and self._dataset.split_kind in ("random", "group"):
            splits = self._results.lock.datasets[self._dataset.name].splits
            test_ratio = fmean(split.test_rows / split.train_rows for split in splits)
            found = Sample(dict(enumerate(r.value for r in repeats)), test_ratio).estimate()
            return found.mean, found.low, found.high
        mean = Statistic.average(repeats)
        margin = NormalDist().inv_cdf(1 - ALPHA / 2) * mean.standard_error
        return mean.value, mean.value - margin, mean.value + margin

    def _by_group(self, name: str, repeats: list[Tradeoff]) -> dict[str, GroupFigures]:
        pooled, found = self._held_out(self._entries[name]), {}
        for column, reference in self._dataset.references.items():
            values = self._dataset.groups[column].iloc[pooled.rows]
            for value in dict.fromkeys([reference, *sorted(values.dropna().unique())]):
                label = group_label(column, value)
                weights = pooled.weights * (values == value).to_numpy(bool)
                figures: dict = {
                    "predicted": Statistic.mean_of(pooled.probabilities, weights).value,
                    "observed": Statistic.mean_of(pooled.y, weights).value,
                }
                if label in self._groups:
                    figures["air"] = self._interval([repeat.air[label] for repeat in repeats])
                    figures |= {r: self._mean(name, r, label) for r in ("fpr_ratio", "fnr_ratio")}
                if label in self._groups or value == reference:
                    found[label] = GroupFigures(**figures)
        return found

    def _status(self, entry: TrialEntry) -> str:
        record = self._results.records[entry.folder]
        if not self._dataset.constraints.signs:
            return "undeclared"
        if not record.audit and not record.certificate:  # it reads no constrained feature
            return "proved"
        if record.certificate_is_claimed or not record.certificate:
            return "unknown"
        return record.certificate.status


def _worst_group(repeats: list[Tradeoff]) -> str:
    means = {group: fmean(r.air[group].value for r in repeats) for group in repeats[0].air}
    return min(means, key=lambda group: np.nan_to_num(means[group], nan=-1))
