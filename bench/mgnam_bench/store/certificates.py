"""A certificate as trials and model folders store it."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mgnam.constraints import Kind
from mgnam.verify.certificate import RestrictionKind, Status


class Counterexample(BaseModel):
    """`higher` must score at least as much as `lower`, and scores `gap` less."""

    kind: Kind
    feature: str
    over: str | None
    probe: Literal["grid", "rows"]
    gap: float
    lower: dict[str, float | str | None]
    higher: dict[str, float | str | None]
    lower_score: float
    higher_score: float


class FindingRecord(BaseModel):
    """As `mgnam.verify.certificate.Finding`."""

    kind: Kind | RestrictionKind
    feature: str
    over: str | None
    status: Status
    worst_gap: float | None = None
    gap_bound: float | None = None
    stated: str = ""


class CertificateRecord(BaseModel):
    """What `Certificate.to_dict` gives. A method's own certificate may hold more, or less."""

    model_config = ConfigDict(extra="allow")

    status: str = "unknown"
    domain: dict[str, tuple[float | None, float | None]] = {}  # None for an infinite end
    everywhere: bool = False
    slack: float | None = None
    findings: list[FindingRecord] = []
    counterexamples: list[Counterexample] = []
    notes: list[str] = []

    @property
    def decides(self) -> bool:
        """Whether anything was proved or refuted."""
        return any(finding.status != "unknown" for finding in self.findings)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_any_claim(cls, stored: Any, validate: Any) -> Self:
        """A method of a user's may word its certificate in any way, which is kept as it is."""
        try:
            return validate(stored)
        except ValidationError:
            if not isinstance(stored, dict):
                raise
            return validate({"status": str(stored.get("status", "unknown")), "as_claimed": stored})
