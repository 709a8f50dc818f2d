"""One dataset's search, from its first validation fit to its recommendation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mgnam.errors import InputError
from mgnam.fairness.decisions import DecisionRule
from mgnam.fairness.groups import MIN_GROUP_ROWS, comparisons
from mgnam.fairness.tradeoff import Tradeoff
from mgnam.phrases import counted
from mgnam_bench.alternatives.evidence import STATUSES, HeldOut, TestSets
from mgnam_bench.alternatives.search import CANDIDATE, Explorer, Point
from mgnam_bench.alternatives.trials import Stage
from mgnam_bench.datasets.variants import Variant
from mgnam_bench.run.plan import Plan
from mgnam_bench.statistics.results import load_results
from mgnam_bench.store.records import DatasetRecord
from mgnam_bench.store.searches import Search, Tested, Tried


def search_dataset(validation: Stage, test: Stage, margin: float) -> Search:
    [(name, dataset)], groups = validation.plan.datasets.items(), judged_groups(test.plan)
    [(method, settings)] = test.plan.lock.methods.items()

    def held_out(variants: Sequence[Variant]) -> list[HeldOut | None]:
        return [
            HeldOut.read(dataset, validation.folder, entries)
            if all(entry.status == "ok" for entry in entries)
            else None
            for entries in validation.run(variants)
        ]

    def validate(variants: Sequence[Variant]) -> list[Tradeoff | None]:
        return [rows.under(rule, groups) if rows else None for rows in held_out(variants)]

    if (as_it_stands := held_out([Variant()])[0]) is None:
        raise InputError(f"The method as it stands gave no result. {validation.failures[0]}")
    rule = _common_rule(as_it_stands, groups)
    validation.plan, test.plan = under_rule(validation.plan, rule), under_rule(test.plan, rule)
    explorer = Explorer(validate, as_it_stands.under(rule, groups), margin)
    if np.isnan(explorer.base.lowest_air.value):
        raise InputError(
            f"On {name!r}, the validation rows leave the AIR of {explorer.base.worst_group} "
            "undefined. Give a higher `--approval-rate`, or more rows."
        )
    # A method would refuse to go without a feature that its `shapes` or the like name.
    needed = {feature for feature in dataset.X if repr(feature) in repr(settings.params)}
    explorer.explore(as_it_stands.omissions(explorer.base.worst_group, needed))

    start = Point(Variant(), explorer.base)
    points = [start, *sorted(explorer.points, key=lambda p: (p.variant.without, p.lowest_air))]
    entries = test.run([point.variant for point in points if explorer.is_comparable(point)])
    if any(entry.status != "ok" for entry in entries[0]):
        raise InputError(f"The method as it stands gave no result. {test.failures[0]}")
    test_sets = TestSets(load_results(test.folder.path), test.plan.datasets[name], groups)
    tested = [test_sets.figures(point.variant.name(method)) for point in points]

    verdicts = [_verdict(explorer, *pair, tested[0]) for pair in zip(points, tested, strict=True)]
    best = explorer.fairest([p for p, v in zip(points, verdicts, strict=True) if v == CANDIDATE])
    candidates = [
        Tried(
            name=point.variant.name(method),
            variant=point.variant,
            validation_accuracy=point.found.auc.value,
            validation_lowest_air=point.lowest_air,
            verdict="as it stands"
            if point is start
            else "recommended"
            if point is best
            else verdict,
            tested=figures,
        )
        for point, figures, verdict in zip(points, tested, verdicts, strict=True)
    ]
    candidates += [Tried(name=v.name(method), variant=v, verdict="failed") for v in explorer.failed]
    record = test.plan.lock.datasets[name]
    one_test_set = record.split_kind in ("time", "fixed")
    return Search(
        favorable=record.favorable,
        approval_rate=rule.approval_rate,
        margin=margin,
        validation_rows=len(as_it_stands.rows),
        test_sets=counted(1 if one_test_set else len(record.splits), "test set"),
        candidates=candidates,
        recommended=best.variant.name(method) if best else None,
        reason=_reason(explorer, best),
        unjudged_groups=[
            g for g in comparisons(dataset.groups, dataset.references) if g not in groups
        ],
        notes=[*record.warnings, *record.notes],
    )


def _common_rule(as_it_stands: HeldOut, groups: Sequence[str]) -> DecisionRule:
    """The study's approval rate, or else the one that its cutoff gives the method as it stands."""
    rule = as_it_stands.dataset.decision_rule
    if rule.approval_rate is not None:
        return rule
    if not 0 < (rate := round(as_it_stands.under(rule, groups).approval_rate, 3)) < 1:
        raise InputError(
            f"On {as_it_stands.dataset.name!r}, the study's cutoff decides alike for everyone. "
            "Give the share to approve with `--approval-rate`."
        )
    return DecisionRule(rule.favorable, approval_rate=rate)


def _verdict(explorer: Explorer, point: Point, own: Tested | None, base: Tested | None) -> str:
    """Of the test stage, only the proofs count: they say nothing of any row's outcome."""
    if (verdict := explorer.verdict(point)) != CANDIDATE:
        return verdict
    if not (own and base):
        return "failed"
    return (
        "loses its proof" if STATUSES.index(own.status) < STATUSES.index(base.status) else verdict
    )


def _reason(explorer: Explorer, best: Point | None) -> str:
    lowest, count = explorer.base.lowest_air.value, len(explorer.points)
    if best:
        return (
            f"Of {counted(count, 'candidate')}, it has the highest lowest AIR on validation rows "
            f"among those that lose at most {explorer.margin:g} AUC there."
        )
    if not explorer.has_disparity:
        return (
            f"On validation rows the lowest AIR is {lowest:.3f}, and no group's is under 1 by more "
            "than chance. That does not show that there is no disparity."
        )
    return (
        f"Nothing helped: on validation rows, none of {counted(count, 'candidate')} is shown to "
        f"raise the lowest AIR from {lowest:.3f} for at most {explorer.margin:g} AUC, with its "
        "proof kept. Another method, other features or a wider margin may."
    )


def judged_groups(plan: Plan) -> list[str]:
    [dataset] = plan.datasets.values()
    times_tested = np.mean([trial.split.is_test for trial in plan.trials], axis=0)
    counted_rows = times_tested if dataset.weights is None else times_tested * (dataset.weights > 0)
    return [
        label
        for label, members in comparisons(dataset.groups, dataset.references).items()
        if round(min(counted_rows @ rows for rows in members), 9) >= MIN_GROUP_ROWS
    ]


def under_rule(plan: Plan, rule: DecisionRule) -> Plan:
    [(name, dataset)] = plan.datasets.items()
    record = plan.lock.datasets[name].model_copy(update=DatasetRecord.fields_of(rule))
    lock = plan.lock.model_copy(update={"datasets": {name: record}})
    return replace(plan, lock=lock, datasets={name: replace(dataset, decision_rule=rule)})
