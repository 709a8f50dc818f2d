"""Stored results under another direction or cutoff than they were scored by. Nothing is trained."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from mgnam.errors import InputError
from mgnam.fairness.decisions import DecisionRule, Threshold, settle_favorable
from mgnam_bench.statistics.results import Results
from mgnam_bench.statistics.scoring import score_trials
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.store.records import DatasetRecord


def as_told(
    results: Results,
    favorable: int | None = None,
    threshold: Threshold | None = None,
    approval_rate: float | None = None,
) -> Results:
    """A cutoff replaces the study's. A direction serves the datasets that have none on record."""
    if (favorable, threshold, approval_rate) == (None, None, None):
        return results
    stated = {n: d.stated_rule for n, d in results.lock.datasets.items() if d.decides_on_groups}
    any_is_open = any(rule.favorable is None for rule in stated.values())
    rules = {}
    for name, rule in stated.items():
        told = None if any_is_open and rule.favorable is not None else favorable
        rule = replace(rule, favorable=settle_favorable(rule.favorable, told))
        if (threshold, approval_rate) != (None, None):
            rule = replace(rule, threshold=threshold, approval_rate=approval_rate)
        rules[name] = rule
    return under_rules(results, rules)


def under_rules(results: Results, rules: Mapping[str, DecisionRule]) -> Results:
    """`rules` is by dataset. A rule that states no cutoff keeps the one that was used."""
    folder, lock, scores = ResultFolder(results.path), results.lock.model_copy(), results.scores
    lock.datasets = dict(lock.datasets)
    for name, rule in rules.items():
        was, fields = lock.datasets[name], DatasetRecord.fields_of(rule)
        if not rule.states_cutoff:
            del fields["threshold"], fields["threshold_stated"], fields["approval_rate"]
        lock.datasets[name] = now = was.model_copy(update=fields)
        if _decisions(now) == _decisions(was):
            continue
        if not folder.has_trials:
            raise InputError(
                f"{results.path} holds no predictions, so {name!r} cannot be scored with another "
                "direction or cutoff. State them under `fairness` in the study, and run it again."
            )
        entries = [entry for found in results.finished(name).values() for entry in found]
        fresh = score_trials(folder, lock, [(e, results.records[e.folder]) for e in entries])
        scores = pd.concat([scores[scores["dataset"] != name], fresh], ignore_index=True)
    return replace(results, lock=lock, scores=scores)


def _decisions(record: DatasetRecord) -> tuple[object, ...]:
    return record.scored_rule.favorable, record.threshold, record.approval_rate
