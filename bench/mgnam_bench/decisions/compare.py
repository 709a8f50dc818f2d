"""The regression gate: a new run against an old one, paired on identical splits."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from statistics import fmean, median

from mgnam.constraints import KINDS, Constraints, Kind, Requirement
from mgnam.errors import InputError
from mgnam.fairness.groups import MIN_GROUP_ROWS, RATIOS
from mgnam_bench.decisions.compare_setup import (
    changed_settings,
    changed_versions,
    on_common_rules,
    require_same_data,
)
from mgnam_bench.decisions.criteria import LABELS, accuracy_metric
from mgnam_bench.statistics.certificates import CERTIFICATES_FILE, statuses
from mgnam_bench.statistics.intervals import Estimate
from mgnam_bench.statistics.results import Results

IGNORED_SECONDS = 1.0

Change = tuple[float, float]  # old, new


@dataclass(frozen=True)
class Tolerances:
    max_accuracy_drop: float  # in mean AUC, R2 or D2
    max_fairness_drop: float  # in a ratio's parity
    max_slowdown: float  # times the old median

    def __post_init__(self) -> None:
        for field in fields(self):
            least = 1 if field.name == "max_slowdown" else 0
            if not (value := getattr(self, field.name)) >= least:
                raise InputError(
                    f"--{field.name.replace('_', '-')} is {value}: use {least} or more."
                )


@dataclass(frozen=True)
class MethodChange:
    """One method on one dataset. Figures are over the splits that both runs have, or NaN."""

    dataset: str
    method: str
    metric: str
    accuracy: Change
    difference: Estimate
    lowest_air: Change
    cutoff: Change
    approval_rate: Change
    violations: Change  # of the grid probe, all kinds together
    fit_seconds: Change
    regressions: list[str]


@dataclass(frozen=True)
class RunComparison:
    tolerances: Tolerances
    changes: list[MethodChange]
    versions: dict[str, tuple[str | None, str | None]]  # the libraries that changed
    notes: list[str]

    @property
    def passed(self) -> bool:
        return not any(change.regressions for change in self.changes)


def compare_runs(old: Results, new: Results, tolerances: Tolerances) -> RunComparison:
    """Raises `InputError` if the runs' data or splits differ."""
    require_same_data(old, new)
    old, new = on_common_rules(old, new)
    # Repeats that the new study does not plan were not lost.
    before, after = _statuses(old, up_to=new), _statuses(new, up_to=new)
    pairs = [
        _Pair(old, new, *key, before.get(key, {}), after.get(key, {})) for key in before | after
    ]
    changes = [pair.change(tolerances) for pair in pairs]
    comparison = RunComparison(
        tolerances,
        [change for change in changes if change.regressions or change.difference.splits],
        changed_versions(old.lock, new.lock),
        [*changed_settings(old.lock, new.lock), *_not_compared(pairs)],
    )
    if not comparison.changes:
        raise InputError(f"{old.path} and {new.path} have no finished trial in common.")
    return comparison


def parity(ratio: float) -> float:
    """1 where two groups fare alike, and less the further they part, in either direction."""
    return ratio if ratio <= 1 else 1 / ratio


def _statuses(results: Results, up_to: Results) -> dict[tuple[str, str], dict[int, str]]:
    """By dataset, method and repeat: "ok", or the status with its reason."""
    statuses: dict[tuple[str, str], dict[int, str]] = {}
    planned = {name: len(record.splits) for name, record in up_to.lock.datasets.items()}
    for trial in results.lock.trials:
        if trial.repeat >= planned.get(trial.dataset, max(planned.values(), default=math.inf)):
            continue
        explained = trial.status != "ok" and trial.reason
        status = f"{trial.status}: {trial.reason.splitlines()[0]}" if explained else trial.status
        statuses.setdefault((trial.dataset, trial.method), {})[trial.repeat] = status
    return statuses


@dataclass(frozen=True)
class _Pair:
    """One method on one dataset, in both runs."""

    old: Results
    new: Results
    dataset: str
    method: str
    before: dict[int, str]
    after: dict[int, str]

    @property
    def shared(self) -> list[int]:
        return [r for r, status in self.before.items() if status == "ok" == self.after.get(r)]

    def change(self, tolerances: Tolerances) -> MethodChange:
        record = (self.old.lock.datasets | self.new.lock.datasets)[self.dataset]
        metric, difference = accuracy_metric(record), Estimate(math.nan)
        regressions = list(self._lost_trials())
        if self.shared:
            old, new = (r.sample(self.dataset, self.method, metric) for r in (self.old, self.new))
            difference = (new - old).estimate()
            regressions += [
                *self._accuracy(metric, tolerances.max_accuracy_drop),
                *self._fairness(tolerances.max_fairness_drop),
                *(problem for kind in KINDS for problem in self._violations(kind)),
                *self._proofs(),
                *self._slowdowns(tolerances.max_slowdown),
            ]
        airs = [self._means("air", group) for group in self.groups(judged=True)]
        counts = [pair for kind in KINDS for pair in self._paired(f"{kind}_violations")]
        return MethodChange(
            dataset=self.dataset,
            method=self.method,
            metric=metric,
            accuracy=self._means(metric),
            difference=difference,
            lowest_air=_each(min, airs),
            cutoff=self._own_means("cutoff"),
            approval_rate=self._own_means("approval_rate"),
            violations=_each(sum, counts),
            fit_seconds=_each(median, self._paired("fit_seconds")),
            regressions=regressions,
        )

    def groups(self, *, judged: bool) -> Iterator[str]:
        for group in self.old.groups(self.dataset, self.method):
            sizes = (self._values(self.old, n, group) for n in ("group_rows", "reference_rows"))
            smaller = min(fmean(size.values()) if size else math.inf for size in sizes)
            if (smaller >= MIN_GROUP_ROWS) == judged:
                yield group

    def _lost_trials(self) -> Iterator[str]:
        absent = self.new.lock.skipped_datasets.get(self.dataset, "it is not in the new run")
        lost = {
            repeat: status
            for repeat in sorted(self.before | self.after)
            if (status := self.after.get(repeat, f"vanished: {absent}")) != "ok"
            and (self.before.get(repeat) == "ok" or status.startswith(("failed", "missing")))
        }
        if lost:
            first, planned = min(lost), len(self.before | self.after)
            yield f"no result on {len(lost)} of {planned} splits (repeat {first} {lost[first]})"

    def _accuracy(self, metric: str, tolerance: float) -> Iterator[str]:
        if len(self._values(self.new, metric)) < len(self.shared):
            yield f"{LABELS[metric]} is undefined on some splits"
        old, new = self._means(metric)
        if old - new > tolerance:
            yield f"{LABELS[metric]} fell by {old - new:.4f}, from {old:.4f} to {new:.4f}"

    def _fairness(self, tolerance: float) -> Iterator[str]:
        has_direction = self.new.lock.datasets[self.dataset].scored_rule.favorable is not None
        for group in self.groups(judged=True):
            # Where the reference is the highest group, this ratio would only repeat the AIR.
            differs = self._means("four_fifths_ratio", group) != self._means("air", group)
            for ratio in (*RATIOS, "four_fifths_ratio") if differs else RATIOS:
                if ratio in ("air", "four_fifths_ratio") and not has_direction:
                    continue
                old, new = self._means(ratio, group)
                if self._vanished(ratio, group):
                    yield f"{LABELS[ratio]} for {group} is no longer defined on every split"
                elif parity(old) - parity(new) > tolerance:
                    yield f"{LABELS[ratio]} for {group} worsened from {old:.3f} to {new:.3f}"

    def _violations(self, kind: Kind) -> Iterator[str]:
        counted, affected = f"{kind}_violations", f"{kind}_rows_affected"
        if self._vanished(counted) or self._vanished(affected):
            yield f"{kind} monotonicity is no longer checked on every split"
        for metric, unit in ((counted, "grid checks"), (affected, "test rows")):
            old, new = self._values(self.old, metric), self._values(self.new, metric)
            newly = [repeat for repeat, value in new.items() if value and not old.get(repeat)]
            was, now = sum(old.get(repeat, 0) for repeat in new), sum(new.values())
            if newly or now > was:
                shown = (
                    f"{was:,.0f} to {now:,.0f}"
                    if metric == counted
                    else f"{was / len(new):.3%} to {now / len(new):.3%} of"
                )
                where = f", with some on repeat {newly[0]}, which had none" if newly else ""
                yield f"new {kind} violations: from {shown} {unit}{where}"
                return

    def _proofs(self) -> Iterator[str]:
        """A constraint that was proved must stay so."""
        runs = (self.old, self.new)
        old, new = (run.proofs(self.dataset, self.method) for run in runs)
        was, now = (Constraints(**run.lock.datasets[self.dataset].constraints) for run in runs)
        lost: Counter[tuple[Requirement, str]] = Counter()
        for repeat in (r for r in self.shared if r in old and _has_certificates(self.new)):
            before, after = statuses(old[repeat], was), statuses(new.get(repeat, []), now)
            all_proved = was == now and {*before.values()} == {"proved"}
            for key, status in after.items():
                # An implied pair is listed only where it needs a check of its own.
                earlier = before.get(key, "proved" if all_proved else None)
                is_implied = key[0] == "weak" and key[1:] in now.strong
                if earlier == "proved" != status and not is_implied:
                    lost[Requirement(*key), status] += 1
        for (requirement, status), count in lost.items():
            splits = f"{count} of {len(self.shared)} splits"
            yield f"lost the proof of {requirement}: it is {status} on {splits}"

    def _slowdowns(self, factor: float) -> Iterator[str]:
        for stage in ("fit", "predict"):
            old, new = _each(median, self._paired(f"{stage}_seconds"))
            if self._vanished(f"{stage}_seconds"):
                yield f"{stage} time is no longer known on every split"
            elif new > factor * old and new - old >= IGNORED_SECONDS:
                yield f"{stage} time rose from {old:.2f} s to {new:.2f} s"

    def _values(self, results: Results, metric: str, group: str = "") -> dict[int, float]:
        values = results.values(self.dataset, self.method, metric, group)
        return {repeat: values[repeat] for repeat in self.shared if repeat in values}

    def _paired(self, metric: str, group: str = "") -> list[Change]:
        old, new = self._values(self.old, metric, group), self._values(self.new, metric, group)
        return [(old[repeat], new[repeat]) for repeat in old if repeat in new]

    def _means(self, metric: str, group: str = "") -> Change:
        return _each(fmean, self._paired(metric, group))

    def _own_means(self, metric: str) -> Change:
        """For a figure that results of earlier releases lack."""
        old, new = (self._values(run, metric).values() for run in (self.old, self.new))
        return fmean(old or [math.nan]), fmean(new or [math.nan])

    def _vanished(self, metric: str, group: str = "") -> bool:
        return len(self._paired(metric, group)) < len(self._values(self.old, metric, group))


def _has_certificates(results: Results) -> bool:
    return len(results.certificates) > 0 or (results.path / CERTIFICATES_FILE).is_file()


def _each(summary: Callable[[list[float]], float], pairs: list[Change]) -> Change:
    """A summary of the old values and of the new ones."""
    if not pairs:
        return math.nan, math.nan
    return summary([old for old, _ in pairs]), summary([new for _, new in pairs])


def _not_compared(pairs: list[_Pair]) -> Iterator[str]:
    for run in (pairs[0].old, pairs[0].new) if pairs else ():
        if run.lock.proof and not _has_certificates(run):
            yield f"Proofs are not compared: {run.path} has no {CERTIFICATES_FILE}."
    small: dict[str, None] = {}
    for pair in pairs:
        if unpaired := list(pair.after.values()).count("ok") - len(pair.shared):
            yield (
                f"{pair.method} on {pair.dataset}: {unpaired} of its splits have no old result, "
                "and are not compared."
            )
        small |= dict.fromkeys(f"{g} on {pair.dataset}" for g in pair.groups(judged=False))
    if small:
        yield f"Not judged, with under {MIN_GROUP_ROWS} test rows: {', '.join(small)}."
