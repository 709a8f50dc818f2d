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
    """A way to enforce one kind of monotonicity.

    `CONSTRUCTION` and `PROJECTION` promise it on all inputs, and `PROVED` on a stated domain.
    `PENALTY` and `APPROXIMATE` aim at it. `STRENGTHENED` gives weak pairs the guarantee of strong
    ones. `IGNORED`, `RELAXED` and `AFTER_CALIBRATION` promise nothing.
    """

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
    """How a method enforces each kind of monotonicity.

    Parameters
    ----------
    individual
        The direction of each feature.
    weak, strong
        The order within each pair of that kind.
    """

    individual: Enforcement = Enforcement.IGNORED
    weak: Enforcement = Enforcement.IGNORED
    strong: Enforcement = Enforcement.IGNORED

    def guarantee(self, kind: Kind) -> Guarantee:
        """What is promised for that `kind`: "none", "approximate", "proved" or "everywhere"."""
        enforcement = getattr(self, kind)
        if enforcement == Enforcement.STRENGTHENED:
            enforcement = self.strong
        return _GUARANTEES.get(enforcement, "none")
