"""How probabilities become decisions: where the cutoff lies, and which side people want."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mgnam.errors import InputError

Favorable = Literal[0, 1]
Threshold = float | Literal["base-rate"]


@dataclass(frozen=True)
class DecisionRule:
    """A row is predicted 1 at or above the cutoff. What is None was not stated."""

    favorable: Favorable | None = None  # the predicted class that a person wants
    threshold: Threshold | None = None  # with no approval rate either, the base rate sets it
    approval_rate: float | None = None  # the share of training rows that get the favorable class

    def __post_init__(self) -> None:
        for key, share in (("threshold", self.threshold), ("approval_rate", self.approval_rate)):
            is_share = not isinstance(share, str) and (share is None or 0 <= share <= 1)
            if not is_share and (key, share) != ("threshold", "base-rate"):
                raise InputError(f"`{key}` lies between 0 and 1: {share!r}.")
        if self.approval_rate is not None and self.threshold is not None:
            raise InputError("Keep `threshold` or `approval_rate`: each sets the cutoff.")
        if self.approval_rate is not None and self.favorable is None:
            raise InputError(
                "`fairness.approval_rate` needs `fairness.favorable`, to know which decision is "
                "an approval: 1 if a person wants the positive prediction, and 0 if not."
            )

    @property
    def states_cutoff(self) -> bool:
        return self.threshold is not None or self.approval_rate is not None

    @property
    def fixed_cutoff(self) -> float | None:
        """None where each model has its own."""
        return None if isinstance(self.threshold, str) else self.threshold

    def flagged_share(self, base_rate: float) -> float:
        """The share of training rows to predict 1 for, where the cutoff is not fixed."""
        if self.approval_rate is None:
            return base_rate
        return self.approval_rate if self.favorable else 1 - self.approval_rate

    def cutoff(
        self, probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
    ) -> float:
        """The cutoff of a model that gives these probabilities to its training rows."""
        if self.fixed_cutoff is not None:
            return self.fixed_cutoff
        share = self.flagged_share(float(np.average(y, weights=weights)))
        return Cutoffs.of(probabilities, weights).flagging(share)


@dataclass(frozen=True)
class Cutoffs:
    """The cutoffs that a model's probabilities allow, rising, and the share that each flags."""

    values: np.ndarray
    flagged: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, weights: np.ndarray | None = None) -> "Cutoffs":
        levels, level_of_row = np.unique(probabilities, return_inverse=True)
        at_or_above = np.cumsum(np.bincount(level_of_row, weights)[::-1])[::-1]
        # Just under each level, so that rounding cannot spare the rows with this very score.
        return cls(levels * (1 - 1e-13), at_or_above / at_or_above[0])

    def flagging(self, share: float) -> float:
        """The cutoff that comes nearest to flagging that share. Equal scores stay together."""
        return float(self.values[self._nearest(share)])

    def thinned(self) -> "Cutoffs":
        """Few enough to store: one for each 0.1% of the rows, and each 0.01% in the outer 1%."""
        tail = np.arange(100) / 10_000
        shares = np.concatenate([tail, np.arange(10, 991) / 1000, 1 - tail])
        kept = np.unique(self._nearest(shares))
        return Cutoffs(self.values[kept], self.flagged[kept])

    def _nearest(self, shares: float | np.ndarray) -> np.ndarray:
        """The position of each share's cutoff: the lowest, where several are as near."""
        rising = -self.flagged
        fewer = np.searchsorted(rising, -shares).clip(max=len(rising) - 1)
        beside = np.searchsorted(rising, rising[[np.maximum(fewer - 1, 0), fewer]])
        gaps = np.abs(self.flagged[beside] - shares)
        return np.where(gaps[0] <= gaps[1], beside[0], beside[1])


def approval_rate(
    probabilities: np.ndarray, cutoff: float, favorable: int, weights: np.ndarray | None = None
) -> float:
    """The share of rows that get the favorable decision."""
    return float(np.average((probabilities >= cutoff) == bool(favorable), weights=weights))


def settle_favorable(stated: int | None, told: int | None) -> Favorable | None:
    """The direction that a study stated, or else the one that a caller gives. Both must agree."""
    if told not in (0, 1, None):
        raise InputError(f"`favorable` is the prediction that a person wants, 0 or 1: {told!r}.")
    if None not in (stated, told) and stated != told:
        raise InputError(
            f"The study stated `fairness.favorable = {stated}`, which contradicts {told}. "
            "If the study is wrong, correct it there."
        )
    known = told if stated is None else stated
    return None if known is None else 1 if known else 0


def require_favorable(stated: int | None, told: int | None, needs: str) -> Favorable:
    """As `settle_favorable`, for a result that cannot wait. `needs` is as in "Reasons need"."""
    if (favorable := settle_favorable(stated, told)) is None:
        raise InputError(
            f"{needs} to know which outcome a person wants, and that is not on record. Give "
            "`--favorable 0` if it is a low prediction, as of default, or `--favorable 1` if it is "
            "a high one, as of approval. That is `favorable=` in Python, and `fairness.favorable` "
            "in a study."
        )
    return favorable
