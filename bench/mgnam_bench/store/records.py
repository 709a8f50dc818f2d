"""The JSON files of a result folder.

Stored folders must open in every later release: a new field needs a default, and any other change
needs a new `FORMAT` with a migration.
"""

from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, Field

from mgnam.constraints import KINDS, Constraints, Kind
from mgnam.fairness.decisions import DecisionRule, Threshold
from mgnam.model.losses import TWEEDIE_POWER, Loss, LossName, default_loss, loss_named
from mgnam_adapters.claims import Guarantee, Transparency
from mgnam_adapters.contract import Task
from mgnam_bench.store.certificates import CertificateRecord, Counterexample
from mgnam_bench.study.file import AuditSpec, ProofSpec, Repeats, SelectSpec, TuningSpec

FORMAT = 1

# The tests of a stressed method, which are also their metrics' names.
TRAINING_SHARES = {"on_sixteenth_of_rows": 1 / 16, "on_quarter_of_rows": 1 / 4}
BEYOND_RANGE = "beyond_range"

Status = Literal["ok", "failed", "skipped", "missing"]


class SplitRecord(BaseModel):
    fingerprint: str
    train_rows: int
    test_rows: int
    train_mean: float  # of the target: a classification's base rate


class DatasetRecord(BaseModel):
    fingerprint: str  # of the features, target and weights
    outcomes: str  # the file that holds each row's target, weight and groups
    task: Task
    loss: LossName = Field(default_factory=lambda known: default_loss(known["task"]).name)
    tweedie_power: float = TWEEDIE_POWER
    offset: str | None = None  # its column. Stored scores include it
    rows: int
    features: list[str]
    target: str
    positive: str | None
    weighted_by: list[str] | None = None  # columns of weight and exposure; None if not recorded
    split_by: str | None = None  # the column of a split by group or time
    constraints: dict[str, Any]  # the arguments of Constraints
    bounds_cover_data: bool = True
    references: dict[str, str]
    favorable: Literal[0, 1]
    threshold: Threshold
    approval_rate: float | None = None  # sets the cutoff in place of `threshold`
    # None in results of earlier releases, which stored their defaults of 0 and 0.5 as if stated.
    favorable_stated: bool | None = None
    threshold_stated: bool | None = None
    split_kind: Literal["random", "group", "time", "fixed"]  # the last two have one test set
    splits: list[SplitRecord]  # by repeat
    notes: list[str] = []
    warnings: list[str] = []
    # A group, a feature or None for all together, and its AUC for telling that group.
    predictability: list[tuple[str, str | None, float]] = []

    @property
    def objective(self) -> Loss:
        return loss_named(self.loss, self.tweedie_power)

    @property
    def declared_kinds(self) -> list[Kind]:
        declared = Constraints(**self.constraints)
        stated = (declared.signs, declared.weak, declared.strong)
        return [kind for kind, members in zip(KINDS, stated, strict=True) if members]

    @property
    def decides_on_groups(self) -> bool:
        return self.objective.classifies and bool(self.references)

    @property
    def scored_rule(self) -> DecisionRule:
        """What the scores were made by. Earlier results keep the defaults of their day."""
        return DecisionRule(
            None if self.favorable_stated is False else self.favorable,
            None if self.threshold_stated is False else self.threshold,
            self.approval_rate,
        )

    @property
    def stated_rule(self) -> DecisionRule:
        """What the study is known to have stated: a stored default may have been nobody's wish."""
        rule = self.scored_rule
        if self.favorable_stated is None and self.favorable == 0:
            rule = replace(rule, favorable=None)
        if self.threshold_stated is None and self.threshold == 0.5:
            rule = replace(rule, threshold=None)
        return rule

    @staticmethod
    def fields_of(rule: DecisionRule) -> dict[str, Any]:
        return {
            "favorable": rule.favorable or 0,
            "favorable_stated": rule.favorable is not None,
            "threshold": rule.threshold or "base-rate",
            "threshold_stated": rule.threshold is not None,
            "approval_rate": rule.approval_rate,
        }


class MethodRecord(BaseModel):
    use: str
    params: dict[str, Any]
    claims: dict[Kind, str]
    guarantees: dict[Kind, Guarantee]
    transparency: Transparency
    libraries: dict[str, str | None]  # None: not installed
    code: str  # a digest of the code that its trials run


class TrialEntry(BaseModel):
    dataset: str
    method: str
    repeat: int
    key: str
    folder: str
    status: Status = "missing"
    reason: str = ""


class StudyLock(BaseModel):
    """`study.lock.json`: the study as it ran, and where each trial stands."""

    format: int = FORMAT
    name: str
    description: str = ""
    started: str
    repeats: Repeats
    max_rows: int | None = None
    stress: list[str] = []
    test_size: float
    seed: int
    threads: int
    audit: AuditSpec
    proof: ProofSpec | None = None  # None in results from before every fit was put to the proof
    tuning: TuningSpec
    select: SelectSpec
    machine: dict[str, str]
    libraries: dict[str, str]
    datasets: dict[str, DatasetRecord]
    skipped_datasets: dict[str, str] = {}  # name: what to do about it
    methods: dict[str, MethodRecord]
    trials: list[TrialEntry]
    entrant: str | None = None  # the method that `mgnam enter` added

    warnings: list[str] = []


class AuditLine(BaseModel):
    """A row of `AuditResult.table`. `over` is the lesser feature of a pair."""

    kind: Kind
    feature: str
    over: str | None
    probe: Literal["grid", "rows"]
    checks: int
    violations: int
    worst_gap: float | None  # None where nothing was checked


class TrialRecord(BaseModel):
    """`trial.json`."""

    format: int = FORMAT
    key: str
    dataset: str
    method: str
    repeat: int
    status: Status
    reason: str = ""
    params: dict[str, Any] = {}  # as fitted, after any tuning
    tuned: dict[str, Any] = {}  # the values that tuning chose
    best_candidate: dict[str, Any] | None = None  # of a blend: what tuning would have chosen
    libraries: dict[str, str | None] = {}  # on the worker
    other_source: bool = False  # the worker's mgnam was not the one that the key was made from
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    fit_cpu_seconds: float | None = None  # over all threads; other work on the machine adds none
    predict_cpu_seconds: float | None = None
    parameters: int | None = None
    readability: dict[str, float] = {}  # turns, interaction_share and instability, on repeat 0
    base_rate_cutoff: float | None = None  # flags as many training rows as are positive
    certificate: CertificateRecord | None = None
    certificate_is_claimed: bool = False  # it is the method's own word, which we could not check
    proof_key: str | None = None  # of the prover and its settings; None if no prover could do more
    proof_seconds: float | None = None  # of CPU
    audit: list[AuditLine] = []
    rows_affected: dict[Kind, float] = {}  # the share of test rows; absent where none was checked
    counterexamples: list[Counterexample] = []  # worst first
    warnings: list[str] = []
    files: dict[str, str] = {}  # name: SHA-256, to find a damaged trial

    @property
    def certified_counterexamples(self) -> list[Counterexample]:
        if self.certificate is None or self.certificate_is_claimed:
            return []
        return self.certificate.counterexamples
