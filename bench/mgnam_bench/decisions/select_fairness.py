"""The fairness gates of a selection, and what is said of fairness where no gate is set."""

from collections.abc import Iterator

from mgnam.errors import InputError
from mgnam.fairness.decisions import require_favorable
from mgnam.fairness.groups import MIN_GROUP_ROWS
from mgnam_bench.decisions.candidate import Candidate
from mgnam_bench.decisions.criteria import LABELS
from mgnam_bench.store.records import DatasetRecord
from mgnam_bench.study.file import SelectSpec

FEWEST_ROWS_DECIDED = 5  # of a test set, on each side of the cutoff


def limits(spec: SelectSpec) -> dict[str, float]:
    """The fairness gates that are set, by the ratio that each limits."""
    gates = {
        "air": spec.min_air,
        "four_fifths_ratio": spec.min_four_fifths_ratio,
        "fpr_ratio": spec.max_fpr_ratio,
    }
    return {ratio: limit for ratio, limit in gates.items() if limit is not None}


def require_decision_rule(name: str, record: DatasetRecord, spec: SelectSpec) -> None:
    """A ratio can pass or fail by the direction and the cutoff alone, so a gate assumes neither."""
    if not limits(spec) or not record.decides_on_groups:
        return
    require_favorable(record.stated_rule.favorable, None, f"A fairness gate on {name!r} needs")
    if not record.stated_rule.states_cutoff:
        raise InputError(
            f"A fairness gate on {name!r} needs the cutoff at which you will decide, and that is "
            "not on record. Give `--approval-rate 0.8` or the like, or `--threshold` with a "
            "probability or base-rate. In a study, set `fairness.approval_rate` or "
            "`fairness.threshold`."
        )


def failed_fairness_gates(candidate: Candidate, spec: SelectSpec) -> Iterator[str]:
    for ratio, limit in limits(spec).items():
        yield from _failures(candidate, ratio, limit)
    if limits(spec) and candidate.judged_groups and _decides_alike(candidate):
        yield f"decides alike for almost everyone {candidate.at_cutoff}, so its ratios say nothing"
    # The four-fifths rule protects a reference group too.
    lowest = min((g.reference_four_fifths_ratio for g in candidate.judged_groups), default=1.0)
    if round(lowest, 12) < (least := spec.min_four_fifths_ratio or 0):
        yield f"has four-fifths ratio {lowest:.3f} for a reference group, below {least:g}"


def fairness_caveats(winner: Candidate, spec: SelectSpec) -> Iterator[str]:
    if not winner.has_direction:
        return
    groups = winner.standing.groups
    if limits(spec) and (small := [g.group for g in groups if g not in winner.judged_groups]):
        yield f"Too few rows to judge, and so left out of the gates: {', '.join(small)}."
    for group in winner.judged_groups:
        if spec.min_air is not None and group.air.low < spec.min_air:
            yield f"Its AIR for {group.group} passes, but may be as low as {group.air.low:.3f}."
    if spec.min_air is None and (worst := winner.worst_group) and worst.verdict == "flagged":
        yield f"Its AIR for {worst.group} is {worst.air.mean:.3f}, and no `min_air` gate is set."
    for group in groups if spec.min_four_fifths_ratio is None else ():
        if group.four_fifths_verdict == "flagged" != group.verdict:
            yield (
                f"Against the highest group, its ratio for {group.group} is "
                f"{group.four_fifths_ratio.mean:.3f}, and no `min_four_fifths_ratio` gate is set."
            )


def _failures(candidate: Candidate, ratio: str, limit: float) -> Iterator[str]:
    label = LABELS[ratio]
    if not candidate.record.objective.classifies:
        yield f"has no {label}, which needs a classification"
        return
    if not candidate.judged_groups:
        yield f"has no {label} to judge, which needs groups of {MIN_GROUP_ROWS} test rows"
    for group in candidate.standing.groups if candidate.judged_groups else ():
        if group.reference_rows < MIN_GROUP_ROWS <= group.rows:
            yield f"has no {label} for {group.group}, whose reference has too few rows to judge"
    for group in candidate.judged_groups:
        mean = round(getattr(group, ratio).mean, 12)
        side, is_beyond = (
            ("above", mean > limit) if ratio == "fpr_ratio" else ("below", mean < limit)
        )
        if not candidate.on_every_split(ratio, group.group):
            yield f"has no {label} for {group.group} on some splits"
        elif is_beyond:
            found = f"{label} {mean:.3f} for {group.group}"
            yield f"has {found}, {side} {limit:g}, {candidate.at_cutoff}"


def _decides_alike(candidate: Candidate) -> bool:
    approved = candidate.standing.approval_rate
    return min(approved, 1 - approved) * candidate.record.splits[0].test_rows < FEWEST_ROWS_DECIDED
