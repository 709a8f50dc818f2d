"""What a study of many datasets says as a whole: its leaderboards, and what constraints cost."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from mgnam_bench.statistics import elo
from mgnam_bench.statistics.intervals import Estimate, Sample
from mgnam_bench.statistics.leaderboard import MIN_DATASETS, games, leaderboard, mean_accuracy
from mgnam_bench.statistics.results import Results
from mgnam_bench.statistics.scoring import READABILITY_METRICS
from mgnam_bench.statistics.standings import Standing

# Free, monotone and pairwise. Any other family is NAME, NAME-monotone and NAME-pairwise.
_FAMILIES = {
    "nam": ("nam", "mnam", "mgnam"),
    "lmn": ("", "lmn", "lmn-pairwise"),
    "smm": ("", "smm", "smm-pairwise"),
    "lattice": ("", "lattice-calibrated", "lattice-pairwise"),
}


@dataclass(frozen=True)
class Price:
    """The accuracy that a family loses at each step, over the datasets where the step binds."""

    family: str
    monotone: Estimate  # from free
    pairwise: Estimate  # from monotone
    both: Estimate


@dataclass(frozen=True, eq=False)
class Ranking:
    accuracy: pd.DataFrame  # by dataset and method
    everyone: pd.DataFrame
    keepers: pd.DataFrame | None  # the leaderboard of those that keep every constraint
    prices: list[Price]
    mean_price: Price  # over the families, on each dataset
    by_loss: pd.DataFrame | None  # everyone's leaderboard by log loss or deviance
    entrant: str | None
    transparency: pd.DataFrame  # by method, in the leaderboard's order

    @property
    def critical_difference(self) -> float:
        return elo.critical_difference(len(self.everyone), len(self.accuracy))

    @property
    def win_rates(self) -> pd.DataFrame:
        """The share of datasets on which the row's method beats the column's."""
        table = self.accuracy[self.everyone["method"]]
        return pd.DataFrame(games(table).mean(axis=0), table.columns, table.columns)

    def keeps_constraints(self, method: str) -> bool:
        return self.keepers is not None and method in set(self.keepers["method"])


def rank(results: Results, standings: Mapping[str, list[Standing]]) -> Ranking | None:
    """None with too few datasets. A method that was skipped on all of them never entered."""
    entered = sorted({trial.method for trial in results.lock.trials if trial.status != "skipped"})
    accuracy, _ = mean_accuracy(results.scores, entered)
    if len(accuracy) < MIN_DATASETS:
        return None
    keepers = _keepers(results, standings)
    losses = dict(_losses(results, accuracy))
    has_losses = len(mean_accuracy(results.scores, entered, "loss")[0]) >= MIN_DATASETS
    everyone = leaderboard(results.scores, methods=entered)
    return Ranking(
        accuracy,
        everyone,
        leaderboard(results.scores, methods=keepers) if keepers else None,
        [_price(family, [lost]) for family, lost in losses.items()],
        _price("all families", list(losses.values())),
        leaderboard(results.scores, methods=entered, by="loss") if has_losses else None,
        results.lock.entrant,
        mean_transparency(results.scores).reindex(everyone["method"]),
    )


def mean_transparency(scores: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean over the datasets that have it for every method, and the median size."""
    columns = {}
    for metric in (*READABILITY_METRICS, "parameters"):
        rows = scores[scores["metric"] == metric]
        table = rows.pivot_table("value", "dataset", "method", observed=True).dropna()
        columns[metric] = table.median() if metric == "parameters" else table.mean()
    return pd.DataFrame(columns).dropna(axis="columns", how="all")


def _keepers(results: Results, standings: Mapping[str, list[Standing]]) -> list[str]:
    """Those that were checked for all that is declared, wherever they ran, and never caught."""
    kept: dict[str, bool] = {}
    for dataset, found in standings.items():
        kinds = results.lock.datasets[dataset].declared_kinds
        for standing in (standing for standing in found if standing.splits and kinds):
            # A kind that no method could be checked for, as on a constant feature, rules out none.
            checkable = (k for k in kinds if any(other.violations[k].checked for other in found))
            checked = all(standing.violations[kind].checked for kind in checkable)
            caught = any(kind.found for kind in standing.violations.values())
            kept[standing.method] = kept.get(standing.method, True) and checked and not caught
    return [method for method in kept if kept[method]]


def _price(family: str, losses: list[pd.DataFrame]) -> Price:
    steps = pd.concat(losses).groupby(level=0).mean() if losses else pd.DataFrame(columns=range(3))
    # Datasets share no rows, so nothing is added for overlap.
    samples = (Sample(dict(enumerate(lost.dropna())), test_ratio=0) for _, lost in steps.items())
    return Price(family, *(sample.estimate() for sample in samples))


def _losses(results: Results, accuracy: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each family, the accuracy lost on each dataset at each of a `Price`'s steps."""
    kinds = {name: results.lock.datasets[name].declared_kinds for name in accuracy.index}
    constrained = [dataset for dataset in kinds if kinds[dataset]]
    paired = [dataset for dataset in kinds if {"weak", "strong"} & {*kinds[dataset]}]

    def loss(before: str, after: str, datasets: list[str]) -> pd.Series:
        table = accuracy.reindex(index=datasets, columns=[before, after])
        return (table.iloc[:, 0] - table.iloc[:, 1]).dropna()

    names = (m.removesuffix("-monotone").removesuffix("-pairwise") for m in results.lock.methods)
    families = {name: (name, f"{name}-monotone", f"{name}-pairwise") for name in names}
    for family, (free, monotone, pairwise) in (families | _FAMILIES).items():
        steps = (
            loss(free, monotone, constrained),
            loss(monotone, pairwise, paired),
            loss(free, pairwise, constrained),
        )
        if any(map(len, steps)):
            yield family, pd.concat(steps, axis=1, keys=range(3))
