"""What a method says it enforces. The audit then measures what it does."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from mgnam.constraints import Kind

# Weakest first. "approximate" is aimed at but can fail; "proved" holds on a stated domain.
Guarantee = Literal["none", "approximate", "proved", "everywhere"]
# Most transparent first. "structured" has readable parts that interact.
Transparency = Literal["linear", "additive", "structured", "opaque"]


class Enforcement(StrEnum):
    IGNORED = "ignored"
    RELAXED = "relaxed to weak"
    AFTER_CALIBRATION = "after calibration only"
    APPROXIMATE = "approximate, inside the lattice's range"
    PENALTY = "penalty"
    PROJECTION = "by projection"
    PROVED = "penalty, then proved"
    CONSTRUCTION = "by construction"
    STRENGTHENED = "strengthened to strong"


_GUARANTEES: dict[Enforcement, Guarantee] = {
    Enforcement.APPROXIMATE: "approximate",
    Enforcement.PENALTY: "approximate",
    Enforcement.PROVED: "proved",
    Enforcement.PROJECTION: "everywhere",
    Enforcement.CONSTRUCTION: "everywhere",
}


@dataclass(frozen=True)
class Claims:
    """How a method enforces each kind of monotonicity."""

    individual: Enforcement = Enforcement.IGNORED
    weak: Enforcement = Enforcement.IGNORED
    strong: Enforcement = Enforcement.IGNORED

    def guarantee(self, kind: Kind) -> Guarantee:
        enforcement = getattr(self, kind)
        if enforcement == Enforcement.STRENGTHENED:
            enforcement = self.strong
        return _GUARANTEES.get(enforcement, "none")
