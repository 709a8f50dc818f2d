"""`manifest.json`: what a model folder says about its model.

Stored folders must load in every later release: a new field needs a default, and any other change,
here or in a method's own files, needs a new `FORMAT` with a migration.
"""

from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from mgnam.constraints import Bounds, Kind
from mgnam.errors import InputError
from mgnam.explain.reason_rules import ReasonRules
from mgnam.explain.wording import ReasonSettings
from mgnam.export.scorecard import Scorecard
from mgnam.fairness.decisions import require_favorable
from mgnam.model.losses import TWEEDIE_POWER, Loss, LossName, default_loss, loss_named
from mgnam.monitor.baseline import Baseline, Disparity
from mgnam.monitor.validation import Validation
from mgnam.schema.special import Codes
from mgnam_adapters.claims import Guarantee
from mgnam_adapters.contract import Task
from mgnam_bench.files.schema import TableSchema
from mgnam_bench.store.certificates import CertificateRecord, Counterexample
from mgnam_bench.store.records import AuditLine

FORMAT = 1


class Manifest(BaseModel):
    format: int = FORMAT
    fitted: str
    libraries: dict[str, str | None]

    method: str
    use: str
    params: dict[str, Any]  # those stated or tuned
    defaults: dict[str, Any]  # for the rest
    tuned: dict[str, Any]
    seed: int
    claims: dict[Kind, str]
    guarantees: dict[Kind, Guarantee]

    dataset: str
    fingerprint: str
    rows: int
    task: Task
    target: str
    positive: str | None
    favorable: Literal[0, 1]
    table: TableSchema
    had_missing: list[str]  # the features with missing values in training
    constraints: dict[str, Any]  # the arguments of Constraints

    audit: list[AuditLine]
    rows_affected: dict[Kind, float]
    counterexamples: list[Counterexample]
    certificate: dict[str, Any] | None

    # What reasons are measured from.
    typical: dict[str, float | str | None]

    loss: LossName | None = None  # None for the task's usual one
    tweedie_power: float = TWEEDIE_POWER
    favorable_stated: bool = False
    notes: list[str] = []  # the dataset's credit and caveats
    reasons: ReasonSettings = ReasonSettings()
    rationale: dict[str, str] = {}  # why a feature is constrained
    grades: list[float] = []  # cuts of the prediction
    portfolio_rate: float | None = None
    portfolio_shift: float = 0  # what reaching it added to the score; the model holds it already
    doubts: list[str] = []  # the warnings of its fit, less any cell that they quote
    baseline: Baseline | None = None
    validation: Validation | None = None
    gap_shares: list[tuple[str, str, float]] = []  # a group, a term and its part of their gap
    predictability: list[tuple[str, str | None, float]] = []  # as in `DatasetRecord`
    scorecard: Scorecard | None = None  # of an additive model
    rating: Scorecard | None = None  # of one with a log link

    files: dict[str, str] = {}  # path: SHA-256, to find a damaged folder

    @property
    def proof(self) -> CertificateRecord | None:
        return CertificateRecord.model_validate(self.certificate) if self.certificate else None

    @property
    def objective(self) -> Loss:
        return loss_named(self.loss or default_loss(self.task).name, self.tweedie_power)

    @property
    def stated_favorable(self) -> Literal[0, 1] | None:
        """None unless the study said it. A stored 1 was always said; a 0 may be an old default."""
        return self.favorable if self.favorable_stated or self.favorable else None

    @property
    def predicts(self) -> str:
        if self.positive is not None:
            return f"the probability that {self.target} is {self.positive}"
        exposure = self.table.exposure
        return f"the mean of {self.target}" + (
            f" for one unit of {exposure.name}" if exposure else ""
        )

    @property
    def labels(self) -> dict[str, str]:
        return {feature.name: feature.label for feature in self.table.features if feature.label}

    @property
    def codes(self) -> Codes:
        return {f.name: tuple(f.special_values) for f in self.table.features if f.special_values}

    @property
    def domain(self) -> Bounds:
        """Where the method's guarantee ends. Empty if it has none, or one that holds everywhere."""
        limited = {"proved", "approximate"} & set(self.guarantees.values())
        if not limited or ((proof := self.proof) and proof.everywhere):
            return {}
        return {name: (low, high) for name, (low, high) in self.constraints["bounds"].items()}

    def reason_rules(
        self, favorable: int | None = None, cutoff: float | None = None
    ) -> ReasonRules:
        """`favorable` is needed where the study did not state it. `cutoff` replaces the study's."""
        favorable = require_favorable(self.stated_favorable, favorable, "Reasons need")
        if cutoff is None and self.reasons.declined_only:
            cutoff = self.require_baseline().threshold
        return self.reasons.rules(self.table.features, favorable, self.objective.link, cutoff)

    def is_outside(self, column: pd.Series) -> pd.Series:
        low, high = self.domain[column.name]
        return ((column < low) | (column > high)) & ~column.isin(self.codes.get(column.name, ()))

    def disparities(self, favorable: int | None) -> list[Disparity]:
        """On the training rows. They hold AIR only if it was measured in this direction."""
        if (baseline := self.baseline) is None:
            return []
        if favorable in baseline.if_favorable:
            return baseline.if_favorable[favorable]
        if favorable == self.favorable:
            return baseline.disparities
        kept = {"column", "group", "reference", "group_rows", "smd"}
        return [Disparity(**found.model_dump(include=kept)) for found in baseline.disparities]

    def require_baseline(self) -> Baseline:
        if self.baseline is None:
            raise InputError(
                "This model was saved by an earlier release, which kept no summary of the training "
                f"rows. Fit it again from its study: mgnam fit STUDY --method {self.method} --out "
                "NEW_FOLDER. It still predicts, and exports to SQL and ONNX, as it is."
            )
        return self.baseline
