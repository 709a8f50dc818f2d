"""The outcome of an attempt to prove a model's constraints."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from mgnam.constraints import Bounds, Constraints, Kind, Requirement, declared
from mgnam.verify.counterexample import Counterexample

Status = Literal["proved", "refuted", "unknown"]
RestrictionKind = Literal["shape", "cap", "forbid"]  # the modeller's say in an adaptive model


class OutsideDomainWarning(UserWarning):
    """Rows lie outside the domain on which the model's constraints are proved."""


@dataclass(frozen=True)
class Finding:
    """The outcome for one feature or pair.

    Attributes
    ----------
    kind, feature, over
        The constraint. `over` is the lesser feature of a pair, and otherwise None.
        An adaptive model's `shapes`, `caps` and `forbid` have the kinds "shape", "cap", "forbid".
    status
        "proved", "refuted" or "unknown".
    boxes
        How many parts of the domain were examined. None is needed where signs settle it.
    counterexample
        The worst that was found, if it is refuted.
    witnesses
        Points, by feature, where a network's slope was found negative.
    worst_gap
        The largest wrong-way gap in score that was found and confirmed; 0 where proved.
    gap_bound
        No gap is larger. Where it equals `worst_gap`, that is the exact worst.
    stated
        What a shape, a cap or a forbidden interaction asks, such as "valley".
    """

    kind: Kind | RestrictionKind
    feature: str
    over: str | None
    status: Status
    boxes: int = 0
    counterexample: Counterexample | None = None
    witnesses: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)
    worst_gap: float | None = None
    gap_bound: float | None = None
    stated: str = ""

    def __str__(self) -> str:
        if self.kind == "shape" or self.kind == "cap" or self.kind == "forbid":
            return f"{self.kind} of {self.feature} ({self.stated}): {self.status}."
        outcome = f"{Requirement(self.kind, self.feature, self.over)}: {self.status}."
        if self.counterexample:
            outcome += f" {self.counterexample}"
        if self.status == "proved" or self.gap_bound is None:
            return outcome
        if self.gap_bound == self.worst_gap:
            return f"{outcome} No case is worse."
        return f"{outcome} No gap exceeds {self.gap_bound:.3g}."


@dataclass(frozen=True)
class Certificate:
    """Whether a model obeys its constraints on `domain`, whatever its other features hold.

    "proved" means that no comparison inside the domain goes the wrong way by more than `slack`, in
    units of the score. "refuted" comes with a counterexample. "unknown" means neither was shown.

    Attributes
    ----------
    findings
        A `Finding` for each feature and pair.
    domain
        ``{feature: (low, high)}``, with infinite ends for a model that holds by construction.
    slack
        The largest wrong-way gap that a proof allows.
    notes
        What else a reader should know, such as why it is "unknown".
    """

    findings: tuple[Finding, ...]
    domain: Bounds
    slack: float
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        """The worst status of any finding: "refuted", then "unknown", then "proved"."""
        found = {finding.status for finding in self.findings}
        return "refuted" if "refuted" in found else "unknown" if "unknown" in found else "proved"

    @property
    def everywhere(self) -> bool:
        """Whether the proof holds on all real inputs."""
        return self.status == "proved" and bool(np.isinf(list(self.domain.values())).all())

    @property
    def counterexamples(self) -> list[Counterexample]:
        """One for each refuted feature or pair, worst first."""
        found = (finding.counterexample for finding in self.findings if finding.counterexample)
        return sorted(found, key=lambda counterexample: -counterexample.gap)

    @property
    def counterexample(self) -> Counterexample | None:
        """The worst counterexample, if the model is refuted."""
        return next(iter(self.counterexamples), None)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, in which an infinite end of the domain is None."""
        fields = ("kind", "feature", "over", "status", "worst_gap", "gap_bound", "stated")
        return {
            "status": self.status,
            "domain": {
                name: [end if np.isfinite(end) else None for end in ends]
                for name, ends in self.domain.items()
            },
            "everywhere": self.everywhere,
            "slack": self.slack,
            "findings": [{key: getattr(found, key) for key in fields} for found in self.findings],
            "counterexamples": [asdict(found) for found in self.counterexamples],
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        if not self.findings:
            return "There are no constraints to prove."
        ranges = (f"{low:g} <= {name} <= {high:g}" for name, (low, high) in self.domain.items())
        domain = "all real inputs" if self.everywhere else ", ".join(ranges) or "its inputs"
        failures = [str(finding) for finding in self.findings if finding.status != "proved"]
        heading = f"{self.status.capitalize()} for {domain} (slack {self.slack:g})."
        return "\n".join([heading, *failures, *self.notes])


def unproved(constraints: Constraints, reason: str) -> Certificate:
    """The certificate that says nothing."""
    required = declared(constraints.signs, constraints.weak, constraints.strong)
    findings = tuple(Finding(*requirement, "unknown") for requirement in required)
    return Certificate(findings, constraints.bounds, 0.0, (reason,))
