"""Result folders made without training: a method's scores are the true log-odds plus noise."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

from mgnam.constraints import KINDS, Constraints
from mgnam_adapters.claims import Claims, Enforcement
from mgnam_bench.store import records
from mgnam_bench.store.folder import ResultFolder, parquet_bytes
from mgnam_bench.study.file import AuditSpec, SelectSpec, TuningSpec


@dataclass
class Plan:
    """The arguments of `result_folder`.

    A method is a dict with any of: `noise`; `claim`, an Enforcement for every kind; `violations`,
    of the 1,000 strong checks; `rows_affected`; `status`, by repeat; and `explanations`.
    """

    methods: dict = field(
        default_factory=lambda: {
            "sharp": {"claim": Enforcement.CONSTRUCTION},
            "twin": {"noise": 0.05, "violations": 170},
            "blunt": {"noise": 3},
        }
    )
    datasets: tuple = ("loans",)
    repeats: int = 5
    rows: int = 1200
    task: str = "classification"
    split_kind: str = "random"
    threshold: object = 0.5
    stated: bool | None = True  # the direction and the cutoff; None as in the first releases
    weighted: bool = False
    pair: tuple = ("felonies", "misdemeanors")  # empty: no constraints
    groups: tuple = ("sex", "male", "female")  # a column and its values; empty: no groups
    skipped_datasets: dict = field(default_factory=dict)
    notes: tuple = ()


@pytest.fixture(scope="session")
def result_folder(tmp_path_factory):
    """Writes a result folder, with its trials and lock, and returns its path. See `Plan`."""
    return lambda **plan: write_result_folder(tmp_path_factory.mktemp("results"), Plan(**plan))


def write_result_folder(path, plan):
    folder, datasets, trials = ResultFolder(path), {}, []
    for seed, dataset in enumerate(plan.datasets):
        truth, outcomes = _simulate(plan, np.random.default_rng(seed))
        datasets[dataset] = _dataset_record(plan, folder.write_outcomes(outcomes))
        for method in plan.methods:
            for repeat in range(plan.repeats):
                key = f"trial{len(trials)}"
                entry = records.TrialEntry(
                    dataset=dataset, method=method, repeat=repeat, key=key, folder=key
                )
                _write_trial(folder, plan, entry, truth, np.random.default_rng([1, len(trials)]))
                trials.append(entry)
    lock = records.StudyLock(
        name="study",
        started="2026-01-01T00:00:00+00:00",
        repeats=plan.repeats,
        test_size=0.25,
        seed=0,
        threads=1,
        audit=AuditSpec(),
        tuning=TuningSpec(),
        select=SelectSpec(),
        machine={"system": "Linux"},
        libraries={"numpy": np.__version__},
        datasets=datasets,
        skipped_datasets=plan.skipped_datasets,
        methods={name: _method_record(name, method) for name, method in plan.methods.items()},
        trials=trials,
    )
    folder.write_lock(lock)
    return path


def _simulate(plan, rng):
    """The first group after the reference has the higher risk, and a tenth has no group."""
    code = rng.integers(max(len(plan.groups) - 1, 1), size=plan.rows)
    truth = 1.5 * rng.normal(size=plan.rows) + 1.5 * (code == 1) - 1
    noisy = truth + rng.logistic(size=plan.rows)
    outcomes = pd.DataFrame({"y": noisy if plan.task == "regression" else 1.0 * (noisy > 0)})
    if plan.weighted:
        outcomes["weight"] = rng.uniform(0.2, 3, plan.rows)
    if plan.groups:
        column, *values = plan.groups
        known = rng.random(plan.rows) > 0.1
        outcomes[f"group:{column}"] = pd.Series(np.array(values)[code], dtype="str").where(known)
    return truth, outcomes


def _dataset_record(plan, outcomes):
    test_rows = plan.rows // 4
    split = records.SplitRecord(
        fingerprint="split", train_rows=plan.rows - test_rows, test_rows=test_rows, train_mean=0.5
    )
    return records.DatasetRecord(
        fingerprint="data",
        outcomes=outcomes,
        task=plan.task,
        rows=plan.rows,
        features=[*plan.pair, "age"],
        target="outcome",
        positive="1",
        constraints=Constraints(strong=[plan.pair] if plan.pair else []).to_dict(),
        references=dict([plan.groups[:2]] if plan.groups else []),
        favorable=0,
        threshold=plan.threshold,
        favorable_stated=plan.stated,
        threshold_stated=plan.stated,
        split_kind=plan.split_kind,
        splits=[split] * plan.repeats,
        notes=list(plan.notes),
    )


def _method_record(name, method):
    claims = Claims(*[method.get("claim", Enforcement.IGNORED)] * 3)
    return records.MethodRecord(
        use=name,
        params={},
        claims={kind: getattr(claims, kind) for kind in KINDS},
        guarantees={kind: claims.guarantee(kind) for kind in KINDS},
        transparency="opaque",
        libraries={},
        code="code",
    )


def _write_trial(folder, plan, entry, truth, rng):
    method = plan.methods[entry.method]
    entry.status = method.get("status", {}).get(entry.repeat, "ok")
    entry.reason = {"failed": "it ran out of memory", "skipped": "no library"}.get(entry.status, "")
    if entry.status in ("missing", "skipped"):
        return
    facts, frames = entry.model_dump(exclude={"folder"}), {}
    if entry.status == "ok":
        split = entry.repeat if plan.split_kind == "random" else 0
        rows = np.random.default_rng([2, split]).permutation(plan.rows)[: plan.rows // 4]
        score = truth[rows] + method.get("noise", 0) * rng.normal(size=len(rows))
        frames = {"predictions": pd.DataFrame({"row": rows, "score": score})}
        frames |= method.get("explanations", {}) if entry.repeat == 0 else {}
        facts |= {"fit_seconds": 1.5, "predict_seconds": 0.01, "base_rate_cutoff": 0.3}
        facts |= _audit(plan.pair, method) if plan.pair else {}
    files = {f"{name}.parquet": parquet_bytes(frame) for name, frame in frames.items()}
    folder.write_trial(entry, records.TrialRecord(**facts), files)


def _audit(pair, method):
    (feature, over), broken = pair, method.get("violations", 0)
    found = dict.fromkeys(KINDS, 0) | {"strong": broken}
    shared = {"feature": feature, "over": over, "probe": "grid"}
    lines = [
        shared | {"kind": kind, "checks": 1000, "violations": n, "worst_gap": 0.25 * (n > 0)}
        for kind, n in found.items()
    ]
    example = shared | {"kind": "strong", "gap": 0.25, "lower_score": 1, "higher_score": 0.75}
    example |= {
        "lower": {feature: 1, over: 1, "age": 30},
        "higher": {feature: 2, over: 0, "age": 30},
    }
    affected = dict.fromkeys(KINDS, 0.0) | {"strong": method.get("rows_affected", broken / 2000)}
    return {"audit": lines, "rows_affected": affected, "counterexamples": [example] * (broken > 0)}
