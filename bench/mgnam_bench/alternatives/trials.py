"""Candidates as ordinary trials: on folds of training rows, and on the study's splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mgnam.errors import InputError
from mgnam_adapters.shared.folds import splitter_of
from mgnam_bench.datasets.variants import Variant
from mgnam_bench.run.plan import Plan, outcomes_of, split_record
from mgnam_bench.run.runner import Executor, complete
from mgnam_bench.run.splits import Split
from mgnam_bench.run.trial import Trial
from mgnam_bench.store.files import sha256
from mgnam_bench.store.folder import ResultFolder, outcomes_name, parquet_bytes
from mgnam_bench.store.provenance import digest
from mgnam_bench.store.records import TrialEntry
from mgnam_bench.study.file import AuditSpec, ProofSpec

VALIDATION_ROWS = 5_000  # folds are added until they hold out so many
_NO_JUDGING = {"audit": AuditSpec(contexts=1, budget=100), "proof": ProofSpec(time_limit=0)}


@dataclass
class Stage:
    """A result folder that gains candidates. `plan` has one method on one dataset."""

    plan: Plan
    folder: ResultFolder
    executor: Executor
    trials: dict[str, list[Trial]] = field(default_factory=dict)  # by candidate

    def run(self, variants: Sequence[Variant]) -> list[list[TrialEntry]]:
        """Each variant's trials, by split. Stored ones are reused."""
        [(method, record)] = self.plan.lock.methods.items()
        for variant in variants:
            self.trials[variant.name(method)] = [self._varied(t, variant) for t in self.plan.trials]
        trials = [trial for own in self.trials.values() for trial in own]
        lock = self.plan.lock.model_copy(
            update={
                "methods": dict.fromkeys(self.trials, record),
                "trials": [trial.entry for trial in trials],
            }
        )
        with self.folder.claimed() as previous:
            complete(
                replace(self.plan, lock=lock, trials=trials), self.folder, previous, self.executor
            )
        return [[trial.entry for trial in self.trials[v.name(method)]] for v in variants]

    @property
    def failures(self) -> list[str]:
        entries = (trial.entry for own in self.trials.values() for trial in own)
        lines = (f"{e.method} on {e.dataset}: {e.reason}" for e in entries if e.status != "ok")
        return list(dict.fromkeys(lines))

    def _varied(self, trial: Trial, variant: Variant) -> Trial:
        record = self.plan.lock.datasets[trial.entry.dataset]
        how: list[object] = [variant.model_dump(), sha256(trial.split.bits)]
        if variant.steering:  # it reads what an ordinary key leaves out
            how += [record.outcomes, record.references, record.favorable, record.approval_rate]
        key = digest([trial.entry.key, how])
        names = {
            "method": variant.name(trial.entry.method),
            "folder": f"{trial.entry.repeat}_{key[:16]}",
        }
        entry = trial.entry.model_copy(update={"key": key, **names})
        return replace(trial, entry=entry, variant=variant, explain=False)


def validation_plan(plan: Plan) -> Plan:
    """Folds of the first split's training rows. Its test rows are not in this plan at all."""
    [(name, whole)], first = plan.datasets.items(), plan.trials[0]
    dataset = whole.take(np.flatnonzero(~first.split.is_test))
    rows = len(dataset.y)
    folds = splitter_of(dataset.training(slice(None), first.seed)).folds(
        first.seed, VALIDATION_ROWS
    )
    held_out = [np.isin(np.arange(rows), unseen) for _, unseen in folds]
    # An earlier fold in time would learn from the later rows.
    held_out = held_out[:1] if dataset.split_kind == "time" else held_out
    splits = [Split(np.packbits(h).tobytes(), rows) for h in held_out if np.ptp(dataset.y[h])]
    if not splits:
        raise InputError(
            f"Dataset {name!r} has too few training rows, groups or times to validate on."
        )
    outcomes = outcomes_of(dataset)
    record = plan.lock.datasets[name].model_copy(
        update={
            "rows": rows,
            "outcomes": outcomes_name(parquet_bytes(outcomes)),
            "splits": [split_record(dataset, split) for split in splits],
        }
    )
    settings = {"datasets": {name: record}, "repeats": len(splits), **_NO_JUDGING}
    lock = plan.lock.model_copy(update=settings | {"name": f"{name}, validation"})
    trials = [
        replace(
            first,
            entry=first.entry.model_copy(update={"repeat": fold}),
            split=split,
            audit=lock.audit,
            proof=ProofSpec(time_limit=0),
        )
        for fold, split in enumerate(splits)
    ]
    return Plan(lock, trials, {name: dataset}, [outcomes])
