"""The hard gates of a selection. What was not measured on every split never passes one."""

from collections.abc import Iterator
from statistics import fmean

from mgnam_adapters.claims import Guarantee
from mgnam_bench.decisions.candidate import GUARANTEES, Candidate
from mgnam_bench.decisions.select_fairness import failed_fairness_gates
from mgnam_bench.study.file import SelectSpec

SIBLINGS = {
    **dict.fromkeys(("nam", "mnam", "mgnam"), "mgnam-constructed"),
    **{
        family: f"{family}-pairwise"
        for family in ("logistic", "xgboost", "lightgbm", "catboost", "ebm", "lattice")
    },
}


def holding_everywhere(use: str) -> str | None:
    """The built-in method of the same family that holds on all inputs by construction."""
    sibling = SIBLINGS.get(use.partition("-")[0])
    return None if sibling == use else sibling


def failed_gates(candidate: Candidate, spec: SelectSpec) -> list[str]:
    if not candidate.is_complete:
        return [_why_incomplete(candidate)]
    return [
        *(() if spec.allow_violations else _violations(candidate)),
        *_guarantee(candidate, spec.guarantee),
        *failed_fairness_gates(candidate, spec),
        *_latency(candidate, spec.max_microseconds_per_row),
    ]


def _why_incomplete(candidate: Candidate) -> str:
    scored = len(candidate.values(candidate.metric))
    problem = f"has a result on only {scored} of {candidate.standing.planned} splits"
    for trial in candidate.results.lock.trials:
        if (trial.dataset, trial.method) == (
            candidate.dataset,
            candidate.name,
        ) and trial.status != "ok":
            return f"{problem} ({trial.status}: {trial.reason})"
    return problem


def _violations(candidate: Candidate) -> Iterator[str]:
    found = {kind: v for kind, v in candidate.standing.violations.items() if v.found}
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
    for kind in candidate.record.declared_kinds:
        checks = candidate.values(f"{kind}_checks")
        on_grid = {r for r in candidate.values(f"{kind}_violations") if checks.get(r)}
        checked = max(len(on_grid), candidate.standing.violations[kind].proof.proved)
        if kind not in found and checked < candidate.standing.planned:
            yield f"was not checked for {kind} monotonicity on every split"


def _guarantee(candidate: Candidate, required: Guarantee) -> Iterator[str]:
    if GUARANTEES.index(candidate.guarantee) >= GUARANTEES.index(required):
        return
    if candidate.record.declared_kinds:
        reason = f"has the guarantee '{candidate.guarantee}', where '{required}' is required"
        if GUARANTEES.index(candidate.claim) >= GUARANTEES.index(required):
            reason += f" (its claim of '{candidate.claim}' was not verified on every split)"
        elif sibling := holding_everywhere(candidate.results.lock.methods[candidate.name].use):
            reason += f" (its sibling {sibling} holds everywhere)"
        yield reason
    else:
        yield "can guarantee nothing, as the dataset declares no constraints"


def _latency(candidate: Candidate, limit: float | None) -> Iterator[str]:
    if limit is None:
        return
    if not candidate.on_every_split("predict_seconds"):
        yield "was not timed on every split"
        return
    splits = candidate.record.splits
    seconds = candidate.values("predict_seconds")
    latency = fmean(1e6 * seconds[repeat] / splits[repeat].test_rows for repeat in seconds)
    if latency > limit:
        yield f"takes {latency:.3g} microseconds a row, above {limit:g}"
