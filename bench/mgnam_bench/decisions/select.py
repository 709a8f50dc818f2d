"""Recommending a method: hard gates, then accuracy within a margin, then guarantee and clarity."""

import math
from collections.abc import Iterator

from pydantic import BaseModel

from mgnam_adapters.claims import Guarantee, Transparency
from mgnam_bench.decisions.candidate import GUARANTEES, Candidate
from mgnam_bench.decisions.criteria import LABELS, accuracy_metric
from mgnam_bench.decisions.select_fairness import fairness_caveats, require_decision_rule
from mgnam_bench.decisions.select_gates import failed_gates
from mgnam_bench.decisions.select_transparency import description, measures, why_less_transparent
from mgnam_bench.statistics.certificates import CERTIFICATES_FILE
from mgnam_bench.statistics.results import Results
from mgnam_bench.statistics.standings import standings
from mgnam_bench.study.file import SelectSpec

SELECTION_FILE = "selection.json"
LEAST_AIR_GAIN = 0.01
_PROOFS: tuple[Guarantee, ...] = ("proved", "everywhere")


class Judgement(BaseModel):
    """What became of one method. NaN is stored as null."""

    accuracy: float
    guarantee: Guarantee
    transparency: Transparency
    passes_gates: bool
    eligible: bool
    reasons: list[str]  # why it lost
    lowest_air: float = math.nan  # of the groups that are large enough to judge
    cutoff: float = math.nan
    approval_rate: float = math.nan
    measured_transparency: dict[str, float] = {}


class Alternative(BaseModel):
    """A method of comparable accuracy whose worst-off group fares better."""

    method: str
    instead_of: str
    lowest_air: float
    air_gain: float
    accuracy_loss: float
    passes_gates: bool


class Selection(BaseModel):
    """A dataset's entry in `selection.json`. A new field needs a default."""

    format: int = 1
    recommended: str | None
    reason: str
    metric: str
    settings: SelectSpec
    methods: dict[str, Judgement]
    less_discriminatory: list[Alternative]
    caveats: list[str]
    favorable: int | None = None


def select_method(results: Results, dataset: str, spec: SelectSpec) -> Selection:
    record = results.lock.datasets[dataset]
    require_decision_rule(dataset, record, spec)
    candidates = [Candidate(results, dataset, s) for s in standings(results, dataset)]
    reasons = {candidate.name: failed_gates(candidate, spec) for candidate in candidates}
    passing = [candidate for candidate in candidates if not reasons[candidate.name]]
    best = _most_accurate(passing)
    eligible = [c for c in passing if best and _is_comparable(c, best, spec.margin)]
    winner = _preferred(eligible)

    reason, caveats = "Every method fails a gate.", []
    if best and winner:
        for loser in (candidate for candidate in passing if candidate is not winner):
            reasons[loser.name].append(
                _why_not_preferred(loser, winner, eligible)
                if loser in eligible
                else f"loses {_loss_text(loser, best)}, more than the margin of {spec.margin:g}"
            )
        reason = _why_recommended(winner, best)
        caveats = [
            *_accuracy_caveats(winner, best, spec.margin),
            *_other_caveats(winner),
            *fairness_caveats(winner, spec),
        ]
    leader = _most_accurate([candidate for candidate in candidates if candidate.is_complete])
    if winner and leader and leader not in passing:
        caveats.append(f"The gates have a price: it loses {_loss_text(winner, leader)}.")
    if winner:  # Accuracy that comes from a leak must not pass for a reason.
        caveats += record.warnings
    baseline = winner or leader
    return Selection(
        recommended=winner.name if winner else None,
        reason=reason,
        metric=accuracy_metric(record),
        favorable=record.stated_rule.favorable,
        settings=spec,
        methods={
            candidate.name: Judgement(
                accuracy=candidate.accuracy,
                guarantee=candidate.guarantee,
                transparency=candidate.transparency,
                measured_transparency=measures(candidate),
                passes_gates=candidate in passing,
                eligible=candidate in eligible,
                reasons=reasons[candidate.name],
                lowest_air=worst.air.mean if (worst := candidate.worst_group) else math.nan,
                cutoff=candidate.standing.cutoff,
                approval_rate=candidate.standing.approval_rate
                if candidate.has_direction
                else math.nan,
            )
            for candidate in candidates
        },
        less_discriminatory=_alternatives(baseline, candidates, passing, spec) if baseline else [],
        caveats=caveats,
    )


def _most_accurate(candidates: list[Candidate]) -> Candidate | None:
    return max(candidates, key=lambda candidate: candidate.accuracy, default=None)


def _is_comparable(candidate: Candidate, to: Candidate, margin: float) -> bool:
    """Unless the paired interval shows a greater loss. With no interval, the mean decides."""
    loss = candidate.loss(to)
    return (loss.mean if math.isnan(loss.low) else loss.low) <= margin


def _strength(candidate: Candidate) -> int:
    """A proof over bounds that cover the data is as good as one everywhere, until a tie."""
    covers = candidate.record.bounds_cover_data
    is_enough = covers and candidate.guarantee == "proved"
    return GUARANTEES.index("everywhere" if is_enough else candidate.guarantee)


def _is_by_chance(candidate: Candidate) -> bool:
    return candidate.guarantee in _PROOFS and candidate.claim not in _PROOFS


def _assurance(candidate: Candidate) -> tuple[int, bool]:
    return _strength(candidate), not _is_by_chance(candidate)


def _preferred(eligible: list[Candidate]) -> Candidate | None:
    """The best assured, then those that none of these is clearly easier to read than."""
    best = max(map(_assurance, eligible), default=None)
    assured = [candidate for candidate in eligible if _assurance(candidate) == best]
    clear = [c for c in assured if not any(why_less_transparent(c, other) for other in assured)]
    return max(
        clear or assured, key=lambda c: (GUARANTEES.index(c.guarantee), c.accuracy), default=None
    )


def _loss_text(candidate: Candidate, to: Candidate) -> str:
    loss = candidate.loss(to)
    interval = (
        "" if math.isnan(loss.low) else f" (95% interval {loss.low:z.4f} to {loss.high:z.4f})"
    )
    return f"{loss.mean:z.4f} {LABELS[candidate.metric]} to {to.name}{interval}"


def _why_not_preferred(loser: Candidate, winner: Candidate, eligible: list[Candidate]) -> str:
    weaker = f"has a weaker guarantee: '{loser.guarantee}' against '{winner.guarantee}'"
    if _strength(loser) != _strength(winner):
        return weaker
    if _is_by_chance(loser) != _is_by_chance(winner):
        return "was proved on these splits, but does not enforce the constraints"
    for other in (winner, *(c for c in eligible if _assurance(c) == _assurance(winner))):
        if why := why_less_transparent(loser, other):
            return f"is less transparent than {other.name}: {why}"
    if loser.guarantee != winner.guarantee:
        return weaker
    label = LABELS[loser.metric]
    return f"has the same guarantee, is not clearly more transparent, and has no higher {label}"


def _why_recommended(winner: Candidate, best: Candidate) -> str:
    traits = f"It {description(winner)}, with the guarantee '{winner.guarantee}'."
    if winner is best:
        return f"It is the most accurate of the methods that pass the gates. {traits}"
    return f"It passes the gates, and loses {_loss_text(winner, best)}. {traits}"


def _accuracy_caveats(winner: Candidate, best: Candidate, margin: float) -> Iterator[str]:
    loss = winner.loss(best)
    random_splits = winner.record.split_kind in ("random", "group")
    scarce = "repeats" if random_splits else "test rows"
    if math.isnan(loss.high):
        cause = "one repeat is too few" if random_splits else "the test rows are not stored"
        yield f"There is no interval, as {cause}: means alone were compared with the margin."
    elif loss.high > margin:
        remedy = ", though overlapping splits keep the interval from closing" * random_splits
        yield (
            f"The {scarce} are too few to show that its loss is within the margin of {margin:g}: "
            f"it may be as much as {loss.high:.4f}. More would help{remedy}."
        )


def _other_caveats(winner: Candidate) -> Iterator[str]:
    standing = winner.standing
    if not winner.record.declared_kinds:
        yield "The dataset declares no constraints, so monotonicity was not checked."
    elif any(kind.found for kind in standing.violations.values()):
        yield "It has violations, which this selection allows."
    elif winner.guarantee not in _PROOFS:
        yield "The audit found no violation, but that is not a proof, and it guarantees none."
        if winner.results.lock.proof and not len(winner.results.certificates):
            yield f"The folder has no {CERTIFICATES_FILE}, so no proof could be counted."
    elif _is_by_chance(winner):
        yield (
            "Each of its fits was proved, but the method does not enforce the constraints, so "
            "another fit may break them. Check yours with `mgnam audit --require-proof`."
        )
    elif winner.is_taken_on_trust:
        yield "These results hold no proof of its guarantee. Run the study again to verify it."


def _alternatives(
    baseline: Candidate, candidates: list[Candidate], passing: list[Candidate], spec: SelectSpec
) -> list[Alternative]:
    if not (to_beat := baseline.worst_group):
        return []
    found = [
        Alternative(
            method=candidate.name,
            instead_of=baseline.name,
            lowest_air=worst.air.mean,
            air_gain=worst.air.mean - to_beat.air.mean,
            accuracy_loss=candidate.loss(baseline).mean,
            passes_gates=candidate in passing,
        )
        for candidate in candidates
        if candidate.is_complete
        and (worst := candidate.worst_group)
        and min(worst.air.mean, 1) >= to_beat.air.mean + LEAST_AIR_GAIN
        and _is_comparable(candidate, baseline, spec.margin)
    ]
    return sorted(found, key=lambda alternative: -alternative.air_gain)
