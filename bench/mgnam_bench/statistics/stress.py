"""What constraints buy under stress: each stressed method's accuracy, less the first one's."""

from dataclasses import dataclass

from mgnam.model.metrics import metrics_of
from mgnam_bench.statistics.intervals import Estimate, Sample
from mgnam_bench.statistics.results import Results
from mgnam_bench.store.records import BEYOND_RANGE, TRAINING_SHARES

ALL_ROWS, LATER_ROWS = "all_rows", "later_rows"
TESTS = (*TRAINING_SHARES, ALL_ROWS, LATER_ROWS, BEYOND_RANGE)


@dataclass(frozen=True)
class StressGains:
    baseline: str
    gains: dict[str, dict[str, Estimate]]  # by test and method
    datasets: dict[str, int]  # by test


def stress_gains(results: Results) -> StressGains | None:
    """Over the datasets, or over the repeats of a single one. None if nothing can be compared."""
    stressed = [name for name in results.lock.stress if name in results.lock.methods]
    if len(stressed) < 2:
        return None
    baseline, *others = stressed
    gains: dict[str, dict[str, Estimate]] = {}
    datasets = {}
    for test in TESTS:
        for method in others:
            found = [
                difference
                for dataset in results.lock.datasets
                if (difference := _difference(results, dataset, test, method, baseline)).values
            ]
            if found:
                means = Sample(dict(enumerate(each.estimate().mean for each in found)), 0)
                overall = means if len(found) > 1 else found[0]
                gains.setdefault(test, {})[method] = overall.estimate()
                datasets[test] = len(found)
    return StressGains(baseline, gains, datasets) if gains else None


def _difference(results: Results, dataset: str, test: str, method: str, baseline: str) -> Sample:
    record = results.lock.datasets[dataset]
    if test == LATER_ROWS and record.split_kind != "time":
        return Sample({}, None)
    is_usual = test in (ALL_ROWS, LATER_ROWS)
    metric = metrics_of(record.objective).accuracy if is_usual else test
    return results.sample(dataset, method, metric) - results.sample(dataset, baseline, metric)
