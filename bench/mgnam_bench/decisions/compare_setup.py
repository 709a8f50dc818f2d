"""How two runs were set up: whether they can be compared, and what changed between them."""

from collections.abc import Iterator
from dataclasses import replace

from mgnam.errors import InputError
from mgnam.fairness.decisions import DecisionRule, Favorable
from mgnam_bench.statistics.rescoring import under_rules
from mgnam_bench.statistics.results import Results
from mgnam_bench.store.records import DatasetRecord, StudyLock

_DATASET_SETTINGS = ("constraints", "references")
_DECISION_SETTINGS = ("favorable", "threshold", "approval_rate")
_STUDY_SETTINGS = ("audit", "proof", "tuning", "threads", "machine")


def require_same_data(old: Results, new: Results) -> None:
    before, after = old.lock.datasets, new.lock.datasets
    refusal = f"{old.path} and {new.path} cannot be compared:"
    if not before.keys() & (after.keys() | new.lock.skipped_datasets.keys()):
        raise InputError(f"{refusal} they have no dataset in common.")
    for name in (name for name in before if name in after):
        was, now = before[name], after[name]
        if (was.fingerprint, repr(was.objective)) != (now.fingerprint, repr(now.objective)):
            raise InputError(
                f"{refusal} the data of {name!r} differ, in rows, features, target, weights "
                "or loss. Run both on the same table."
            )
        splits = zip(was.splits, now.splits, strict=False)
        if any(one.fingerprint != other.fingerprint for one, other in splits):
            raise InputError(
                f"{refusal} the splits of {name!r} differ. "
                "Give both the same `seed`, `test_size` and way of splitting."
            )
        if group := _resized_group(old, new, name):
            raise InputError(
                f"{refusal} the data of {name!r} differ: other rows belong to {group!r}. "
                "Run both on the same table."
            )


def on_common_rules(old: Results, new: Results) -> tuple[Results, Results]:
    """Ratios compare only at one direction and cutoff, unless the new study meant to move them.

    What one run did not state it takes from the other, and is scored again from its predictions.
    """
    for name, now in new.lock.datasets.items():
        was = old.lock.datasets.get(name)
        if not (was and was.decides_on_groups and now.decides_on_groups):
            continue
        favorable = now.stated_rule.favorable
        if favorable is None:
            favorable = was.stated_rule.favorable
        before, after = (_with_direction(record, favorable) for record in (was, now))
        if not after.states_cutoff:
            after = replace(before, favorable=after.favorable)
        old, new = under_rules(old, {name: before}), under_rules(new, {name: after})
    return old, new


def changed_versions(old: StudyLock, new: StudyLock) -> dict[str, tuple[str | None, str | None]]:
    before, after = _versions(old), _versions(new)
    shared = sorted(before.keys() & after.keys())
    return {name: (before[name], after[name]) for name in shared if before[name] != after[name]}


def changed_settings(old: StudyLock, new: StudyLock) -> Iterator[str]:
    """Changes that are allowed, and may explain a result."""
    if keys := _differing(old, new, _STUDY_SETTINGS):
        yield f"The runs differ in: {keys}."
    for name, record in old.datasets.items():
        now = new.datasets.get(name, record)
        settings = _DATASET_SETTINGS + (_DECISION_SETTINGS if record.decides_on_groups else ())
        if keys := _differing(record, now, settings):
            yield f"Dataset {name} changed its {keys}."
        if len(now.splits) < len(record.splits):
            yield f"Dataset {name} is compared on the {len(now.splits)} repeats that both planned."
        if now.decides_on_groups and now.scored_rule.favorable is None:
            yield f"AIR on {name} is not compared: it waits for `fairness.favorable`."
    for name, method in old.methods.items():
        if keys := _differing(method, new.methods.get(name, method), ("use", "params", "claims")):
            yield f"Method {name} changed its {keys}."


def _with_direction(record: DatasetRecord, favorable: Favorable | None) -> DecisionRule:
    is_open = record.stated_rule.favorable is None and favorable is not None
    return replace(record.scored_rule, favorable=favorable) if is_open else record.scored_rule


def _differing(old: object, new: object, keys: tuple[str, ...]) -> str:
    return ", ".join(key for key in keys if getattr(old, key) != getattr(new, key))


def _versions(lock: StudyLock) -> dict[str, str | None]:
    versions: dict[str, str | None] = {"python": lock.machine.get("python")}
    for method in lock.methods.values():
        versions |= method.libraries
    return versions | lock.libraries


def _resized_group(old: Results, new: Results, dataset: str) -> str | None:
    """The fingerprint leaves groups out, but on one split a group has one size."""
    for method in old.lock.methods:
        for group in old.groups(dataset, method):
            was, now = (run.values(dataset, method, "group_rows", group) for run in (old, new))
            if any(was[repeat] != now[repeat] for repeat in was.keys() & now.keys()):
                return group
    return None
