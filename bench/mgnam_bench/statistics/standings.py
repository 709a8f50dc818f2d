"""Where each method stands on a dataset: what every table, figure and headline is made from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Literal

from mgnam.constraints import KINDS, Constraints, Kind
from mgnam.fairness.groups import Verdict, air_verdict
from mgnam.model.metrics import HIGHER_IS_BETTER, NEITHER_IS_BETTER, metrics_of
from mgnam_adapters.claims import Guarantee
from mgnam_bench.statistics.certificates import Proof, proof_of
from mgnam_bench.statistics.intervals import ALPHA, Estimate
from mgnam_bench.statistics.pairwise import pairwise_p_values
from mgnam_bench.statistics.results import Results
from mgnam_bench.statistics.scoring import CALIBRATION_SLOPE, COST_METRICS, READABILITY_METRICS

# "better" is open only to a method with missing splits, which cannot be the best.
Rank = Literal["best", "cannot tell", "worse", "better", "untested"]


@dataclass(frozen=True)
class Comparison:
    """A method less the best one, on the splits that both have."""

    rank: Rank
    difference: Estimate
    adjusted_p_value: float = math.nan


@dataclass(frozen=True)
class Violations:
    """One kind of monotonicity over all splits. The counts and the gap are the grid probe's."""

    claim: str
    guarantee: Guarantee
    checks: int
    count: int
    worst_gap: float
    rows_affected: float  # the mean share of test rows; NaN if none was checked
    proof: Proof = field(default_factory=Proof)

    @property
    def checked(self) -> bool:
        return self.checks > 0 or not math.isnan(self.rows_affected)

    @property
    def probed(self) -> bool:
        """Whether either probe of the audit found a violation."""
        return self.count > 0 or self.rows_affected > 0

    @property
    def found(self) -> bool:
        return self.probed or self.proof.refuted > 0

    @property
    def share(self) -> float:
        return self.count / self.checks if self.checks else math.nan

    @property
    def breaks_promise(self) -> bool:
        return self.found and self.guarantee in ("proved", "everywhere")


@dataclass(frozen=True)
class Disparity:
    """A group against its reference. Each figure is a mean over the splits that define it."""

    group: str
    rows: float
    reference_rows: float
    unknown_rows: float
    air: Estimate
    fpr_ratio: Estimate
    fnr_ratio: Estimate
    marginal_effect: float
    smd: float
    verdict: Verdict
    # Against the group that is favored most often. NaN in scores from before these were kept.
    four_fifths_ratio: Estimate
    four_fifths_verdict: Verdict
    reference_four_fifths_ratio: float


@dataclass(frozen=True)
class Standing:
    method: str
    splits: int  # that finished
    planned: int
    estimates: dict[str, Estimate]  # of fit and of cost
    comparisons: dict[str, Comparison]  # by metric of fit
    violations: dict[Kind, Violations]
    groups: list[Disparity]
    # Means over the splits. NaN where there is none, or the scores are from before they were kept.
    cutoff: float
    approval_rate: float

    @property
    def complete(self) -> bool:
        return self.splits == self.planned

    def seconds(self, stage: Literal["fit", "predict"]) -> float:
        """The mean CPU time, or wall time in results from before CPU time was kept."""
        cpu = self.estimates[f"{stage}_cpu_seconds"]
        return (cpu if cpu.splits else self.estimates[f"{stage}_seconds"]).mean

    @property
    def comparison(self) -> Comparison:
        """On the metric that ranks the methods: AUC, RMSE, or D2 with a log link."""
        return next(iter(self.comparisons.values()))

    @property
    def verdict(self) -> Rank:
        return self.comparison.rank

    @property
    def lowest_air(self) -> Disparity | None:
        """The group that fares worst. Flagged groups come first, and unjudged ones last."""
        defined = [group for group in self.groups if not math.isnan(group.air.mean)]
        return min(
            defined,
            key=lambda g: (g.verdict != "flagged", g.verdict == "too few to judge", g.air.mean),
            default=None,
        )


def standings(results: Results, dataset: str) -> list[Standing]:
    """A standing for each method planned on the dataset, in the study's order."""
    statuses: dict[str, list[str]] = {method: [] for method in results.lock.methods}
    for trial in results.lock.trials:
        if trial.dataset == dataset:
            statuses[trial.method].append(trial.status)
    record = results.lock.datasets[dataset]
    metrics, declared = metrics_of(record.objective).names, Constraints(**record.constraints)
    fixed_cutoff = record.scored_rule.fixed_cutoff if record.objective.classifies else None
    comparisons = {metric: against_best(results, dataset, metric) for metric in metrics}
    return [
        Standing(
            method=method,
            splits=found.count("ok"),
            planned=len(found),
            estimates={
                metric: results.sample(dataset, method, metric).estimate()
                for metric in (*metrics, CALIBRATION_SLOPE, *COST_METRICS, *READABILITY_METRICS)
            },
            comparisons={metric: comparisons[metric][method] for metric in metrics},
            violations={
                kind: _violations(results, dataset, method, declared, kind) for kind in KINDS
            },
            groups=[
                _disparity(results, dataset, method, g) for g in results.groups(dataset, method)
            ],
            cutoff=fixed_cutoff or _mean(results.values(dataset, method, "cutoff").values()),
            approval_rate=_mean(results.values(dataset, method, "approval_rate").values()),
        )
        for method, found in statuses.items()
        if found
    ]


def against_best(results: Results, dataset: str, metric: str) -> dict[str, Comparison]:
    """Compare each method with the best mean among those that have the most splits.

    The best is picked after seeing the scores, so the adjustment runs over all pairs.
    """
    samples = {method: results.sample(dataset, method, metric) for method in results.lock.methods}
    comparisons = dict.fromkeys(samples, Comparison("untested", Estimate(math.nan)))
    scored = {method: sample for method, sample in samples.items() if sample.values}
    if not scored or metric in NEITHER_IS_BETTER:
        return comparisons
    sign = 1 if metric in HIGHER_IS_BETTER else -1
    best = max(
        scored, key=lambda m: (len(scored[m].values), sign * fmean(scored[m].values.values()))
    )
    adjusted = pairwise_p_values(scored)
    for method, sample in scored.items():
        difference = (sample - scored[best]).estimate()
        p_value = adjusted.get(frozenset((method, best)), math.nan)
        rank = "best" if method == best else _rank(sign * difference.mean, p_value)
        comparisons[method] = Comparison(rank, difference, p_value)
    return comparisons


def _rank(advantage: float, p_value: float) -> Rank:
    if math.isnan(p_value):
        return "untested"
    if p_value >= ALPHA:
        return "cannot tell"
    return "better" if advantage > 0 else "worse"


def _violations(
    results: Results, dataset: str, method: str, declared: Constraints, kind: Kind
) -> Violations:
    def values(name: str) -> Iterable[float]:
        return results.values(dataset, method, f"{kind}_{name}").values()

    stated = results.lock.methods[method]
    return Violations(
        claim=stated.claims[kind],
        guarantee=stated.guarantees[kind],
        checks=int(sum(values("checks"))),
        count=int(sum(values("violations"))),
        worst_gap=max(values("worst_gap"), default=math.nan),
        rows_affected=_mean(values("rows_affected")),
        proof=proof_of(results.proofs(dataset, method).values(), declared, kind),
    )


def _disparity(results: Results, dataset: str, method: str, group: str) -> Disparity:
    def values(metric: str) -> list[float]:
        return list(results.values(dataset, method, metric, group).values())

    def ratio(name: str) -> Estimate:
        mean, low, high = (_mean(values(name + end)) for end in ("", "_low", "_high"))
        return Estimate(mean, low, high, splits=len(values(name)))

    def verdict(estimate: Estimate, test: str, rows: float) -> Verdict:
        return air_verdict(estimate.mean, median(values(test) or [math.nan]), rows)

    air, four_fifths = ratio("air"), ratio("four_fifths_ratio")
    rows, reference_rows = _mean(values("group_rows")), _mean(values("reference_rows"))
    return Disparity(
        group=group,
        rows=rows,
        reference_rows=reference_rows,
        unknown_rows=_mean(values("unknown_rows")),
        air=air,
        fpr_ratio=ratio("fpr_ratio"),
        fnr_ratio=ratio("fnr_ratio"),
        marginal_effect=_mean(values("marginal_effect")),
        smd=_mean(values("smd")),
        verdict=verdict(air, "air_p_value", min(rows, reference_rows)),
        four_fifths_ratio=four_fifths,
        four_fifths_verdict=verdict(four_fifths, "four_fifths_p_value", rows),
        reference_four_fifths_ratio=_mean(values("reference_four_fifths_ratio")),
    )


def _mean(values: Iterable[float]) -> float:
    return fmean(list(values) or [math.nan])
