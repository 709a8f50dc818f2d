"""The hard gates of a selection. What was not measured on every split never passes one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import get_args

from mgnam.constraints import Constraints, Kind
from mgnam.fairness.groups import MIN_GROUP_ROWS
from mgnam_adapters.claims import Guarantee
from mgnam_bench.decisions.criteria import LABELS, accuracy_metric
from mgnam_bench.statistics.results import Results
from mgnam_bench.statistics.standings import Disparity, Standing
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.study.file import SelectSpec

GUARANTEES: tuple[Guarantee, ...] = get_args(Guarantee)  # weakest first
SIBLINGS = {
    **dict.fromkeys(("nam", "mnam", "mgnam"), "mgnam-constructed"),
    **{
        family: f"{family}-pairwise"
        for family in ("logistic", "xgboost", "lightgbm", "catboost", "ebm", "lattice")
    },
}


def declared_kinds(results: Results, dataset: str) -> list[Kind]:
    constraints = Constraints(**results.lock.datasets[dataset].constraints)
    stated: dict[Kind, object] = {
        "individual": constraints.signs,
        "weak": constraints.weak,
        "strong": constraints.strong,
    }
    return [kind for kind, declared in stated.items() if declared]


def holding_everywhere(use: str) -> str | None:
    """The built-in method of the same family that holds on all inputs by construction."""
    sibling = SIBLINGS.get(use.partition("-")[0])
    return None if sibling == use else sibling


def is_judged(group: Disparity) -> bool:
    return group.verdict != "too few to judge"


@dataclass(frozen=True, eq=False)
class Candidate:
    """One method on one dataset."""

    results: Results
    dataset: str
    standing: Standing

    @property
    def name(self) -> str:
        return self.standing.method

    @property
    def metric(self) -> str:
        return accuracy_metric(self.results.lock.datasets[self.dataset])

    @property
    def accuracy(self) -> float:
        return self.standing.estimates[self.metric].mean

    @property
    def is_complete(self) -> bool:
        return self._on_every_split(self.metric)

    @property
    def worst_group(self) -> Disparity | None:
        """The judged group with the lowest AIR, if every judged group's AIR is known."""
        groups = list(filter(is_judged, self.standing.groups))
        if not all(self._on_every_split("air", group.group) for group in groups):
            return None
        return min(groups, key=lambda group: group.air.mean, default=None)

    @cached_property
    def claim(self) -> Guarantee:
        """The weakest over the declared kinds."""
        found = self.standing.violations
        claimed = [found[kind].guarantee for kind in declared_kinds(self.results, self.dataset)]
        return min(claimed, key=GUARANTEES.index, default="none")

    @cached_property
    def guarantee(self) -> Guarantee:
        """What was proved on every split. A claim alone is at most "approximate"."""
        found = self.standing.violations
        proofs = [found[kind].proof for kind in declared_kinds(self.results, self.dataset)]
        if not any(kind.found for kind in found.values()):
            if proofs and all(proof.proved == self.standing.planned for proof in proofs):
                return "everywhere" if all(proof.everywhere for proof in proofs) else "proved"
            if self.is_taken_on_trust:
                return self.claim
        return min(self.claim, "approximate", key=GUARANTEES.index)

    @property
    def is_taken_on_trust(self) -> bool:
        """Results from before every fit was put to the proof can only show what was claimed."""
        has_trials = ResultFolder(self.results.path).has_trials
        is_old = self.results.lock.proof is None
        return is_old and (
            self.claim == "everywhere" or (self.claim == "proved" and not has_trials)
        )

    def failed_gates(self, spec: SelectSpec) -> list[str]:
        if not self.is_complete:
            return [self._why_incomplete()]
        return [
            *(() if spec.allow_violations else self._violations()),
            *self._guarantee(spec.guarantee),
            *self._fairness("air", spec.min_air),
            *self._fairness("four_fifths_ratio", spec.min_four_fifths_ratio),
            *self._reference(spec.min_four_fifths_ratio),
            *self._fairness("fpr_ratio", spec.max_fpr_ratio),
            *self._latency(spec.max_microseconds_per_row),
        ]

    def _why_incomplete(self) -> str:
        scored = len(self._values(self.metric))
        problem = f"has a result on only {scored} of {self.standing.planned} splits"
        for trial in self.results.lock.trials:
            if (trial.dataset, trial.method) == (self.dataset, self.name) and trial.status != "ok":
                return f"{problem} ({trial.status}: {trial.reason})"
        return problem

    def _violations(self) -> Iterator[str]:
        found = {kind: v for kind, v in self.standing.violations.items() if v.found}
        if found:
            counts = (
                f"{kind} in {v.count:,} of {v.checks:,} checks"
                if v.count
                else f"{kind} in {v.rows_affected:.2%} of test rows"
                if v.probed
                else f"{kind} of {v.proof.worst_gap:.3g}, which only the exact search found"
                for kind, v in found.items()
            )
            yield f"has violations: {', '.join(counts)}"
        for kind in declared_kinds(self.results, self.dataset):
            checks = self._values(f"{kind}_checks")
            on_grid = {r for r in self._values(f"{kind}_violations") if checks.get(r)}
            checked = max(len(on_grid), self.standing.violations[kind].proof.proved)
            if kind not in found and checked < self.standing.planned:
                yield f"was not checked for {kind} monotonicity on every split"

    def _guarantee(self, required: Guarantee) -> Iterator[str]:
        if GUARANTEES.index(self.guarantee) >= GUARANTEES.index(required):
            return
        if declared_kinds(self.results, self.dataset):
            reason = f"has the guarantee '{self.guarantee}', where '{required}' is required"
            if GUARANTEES.index(self.claim) >= GUARANTEES.index(required):
                reason += f" (its claim of '{self.claim}' was not verified on every split)"
            elif sibling := holding_everywhere(self.results.lock.methods[self.name].use):
                reason += f" (its sibling {sibling} holds everywhere)"
            yield reason
        else:
            yield "can guarantee nothing, as the dataset declares no constraints"

    def _fairness(self, ratio: str, limit: float | None) -> Iterator[str]:
        if limit is None:
            return
        label, groups = LABELS[ratio], list(filter(is_judged, self.standing.groups))
        if self.metric != "auc":
            yield f"has no {label}, which needs a classification"
            return
        if not groups:
            yield f"has no {label} to judge, which needs groups of {MIN_GROUP_ROWS} test rows"
        for group in groups:
            mean = getattr(group, ratio).mean
            if not self._on_every_split(ratio, group.group):
                yield f"has no {label} for {group.group} on some splits"
            elif round(mean, 12) > limit if ratio == "fpr_ratio" else round(mean, 12) < limit:
                side = "above" if ratio == "fpr_ratio" else "below"
                yield f"has {label} {mean:.3f} for {group.group}, {side} {limit:g}"

    def _reference(self, limit: float | None) -> Iterator[str]:
        """The four-fifths rule protects a reference group too."""
        ratios = (g.reference_four_fifths_ratio for g in filter(is_judged, self.standing.groups))
        if limit is not None and round(lowest := min(ratios, default=1.0), 12) < limit:
            yield f"has four-fifths ratio {lowest:.3f} for a reference group, below {limit:g}"

    def _latency(self, limit: float | None) -> Iterator[str]:
        if limit is None:
            return
        if not self._on_every_split("predict_seconds"):
            yield "was not timed on every split"
            return
        splits = self.results.lock.datasets[self.dataset].splits
        seconds = self._values("predict_seconds")
        latency = fmean(1e6 * seconds[repeat] / splits[repeat].test_rows for repeat in seconds)
        if latency > limit:
            yield f"takes {latency:.3g} microseconds a row, above {limit:g}"

    def _values(self, metric: str, group: str = "") -> dict[int, float]:
        return self.results.values(self.dataset, self.name, metric, group)

    def _on_every_split(self, metric: str, group: str = "") -> bool:
        return len(self._values(metric, group)) == self.standing.planned
