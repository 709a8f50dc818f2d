"""What counts as a reason, and how it is worded. Python and SQL read the same rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mgnam.errors import InputError
from mgnam.model.losses import Link
from mgnam.model.terms import Names

MAX_REASONS = 100
DECIMALS = 6  # effects are compared after rounding, so that every engine ranks them alike
MISSING = "missing"
JOINER = " + "
# One percent of the odds or of the mean. A plain regression's unit is unknown: rounding only.
LEAST_EFFECT: dict[str, float] = {"logit": 0.01, "log": 0.01, "identity": 1e-6}


@dataclass(frozen=True)
class Cause:
    """What a reason can name: one feature, or a group of them under a code."""

    features: Names
    wording: str
    code: str | None = None


@dataclass(frozen=True)
class ReasonRules:
    sign: int  # the risk is the score times this
    least_effect: float
    causes: tuple[Cause, ...]  # in the order of their first features, which settles ties
    shows_values: bool  # whether a feature's wording is followed by its value
    # By feature, words for a special value, a level or MISSING.
    value_words: Mapping[str, Mapping[float | str, str]] = field(default_factory=dict)
    cutoff: float | None = None  # on the prediction; only rows declined there get reasons

    @classmethod
    def plain(
        cls, features: Sequence[str], favorable: int, link: Link, labels: Mapping[str, str]
    ) -> ReasonRules:
        """Each feature is a cause of its own."""
        causes = tuple(Cause((name,), labels.get(name, name)) for name in features)
        return cls(-1 if favorable else 1, LEAST_EFFECT[link], causes, bool(labels))

    def declines(self, predictions: np.ndarray) -> np.ndarray:
        """Every row, where there is no cutoff."""
        if self.cutoff is None:
            return np.ones(len(predictions), bool)
        return (predictions >= self.cutoff) == (self.sign > 0)

    @property
    def has_codes(self) -> bool:
        return any(cause.code is not None for cause in self.causes)


def require_count(count: int, name: str) -> None:
    if isinstance(count, bool) or count not in range(MAX_REASONS + 1):
        raise InputError(f"{name} must be between 0 and {MAX_REASONS}, not {count!r}.")
