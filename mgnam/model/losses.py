"""A loss and its link: all that fitting, scoring and judging need to know about a kind of target.

A *score* is a model's output before the link, and the *mean* is what it predicts of the target.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from enum import StrEnum
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from mgnam.errors import InputError, did_you_mean

LossName = Literal["log", "squared", "poisson", "gamma", "tweedie"]
TWEEDIE_POWER = 1.5  # the default: the variance grows as the mean to this power
GREATEST_OFFSET = 50  # a factor of 5e21 in a mean or in the odds
_LEAST_MEAN = 1e-300  # keeps the score of an impossible outcome finite
_GREATEST_EXPONENT = 700  # exp of more would overflow


class Link(StrEnum):
    """How a score and a mean are related."""

    LOGIT = "logit"
    IDENTITY = "identity"
    LOG = "log"

    def score(self, mean: np.ndarray) -> np.ndarray:
        if self == Link.LOGIT:
            return _log(mean) - _log(1 - mean)
        return _log(mean) if self == Link.LOG else mean

    def mean(self, score: np.ndarray) -> np.ndarray:
        if self == Link.LOGIT:
            return logistic(score)
        return _exp(score) if self == Link.LOG else score

    def require_mean(self, value: float, subject: str) -> None:
        """Refuse a value that no model with this link could predict."""
        low, high, wanted = {
            Link.LOGIT: (0, 1, "a probability between 0 and 1, such as 0.05 for 5%"),
            Link.LOG: (0, math.inf, "a mean above 0"),
            Link.IDENTITY: (-math.inf, math.inf, "a finite number"),
        }[self]
        if not low < value < high:
            raise InputError(f"{subject} is {wanted}, and {value:g} is not.")


class Absorbed(NamedTuple):
    """A problem with the same best scores as one with an offset, and with none where possible."""

    y: np.ndarray
    weights: np.ndarray | None
    offset: np.ndarray | None = None


class Standardized(NamedTuple):
    """A target free of its unit. The original's score is ``scale * score + shift``."""

    y: np.ndarray
    shift: float = 0
    scale: float = 1
    dispersion: float = 1  # its variance, over the one that the loss assumes


class Loss(ABC):
    """Arrays hold one number for each row. Weights may be on any scale, or None for equal ones."""

    name: ClassVar[LossName]
    link: ClassVar[Link]
    classifies: ClassVar[bool] = False
    targets: ClassVar[str]  # the valid ones, in words
    tweedie_power: float = TWEEDIE_POWER  # which only the Tweedie loss reads

    def __repr__(self) -> str:
        power = f", {self.tweedie_power}" if self.name == "tweedie" else ""
        return f"loss_named({self.name!r}{power})"

    def __reduce__(self) -> tuple[object, tuple[str, float]]:
        return loss_named, (self.name, self.tweedie_power)

    def mean(self, score: np.ndarray) -> np.ndarray:
        """The inverse of the link."""
        return self.link.mean(score)

    def score(self, mean: np.ndarray) -> np.ndarray:
        """The link."""
        return self.link.score(mean)

    @abstractmethod
    def value(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Half the deviance of each row, which is zero for a perfect score."""

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """The derivative of `value` in the score."""
        return self.mean(score) - y

    def value_and_gradient(self, y: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both, which may cost less together."""
        return self.value(y, score), self.gradient(y, score)

    def curvature(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """The second derivative of `value` in the score. It is never negative."""
        return self.information(score)

    @abstractmethod
    def information(self, score: np.ndarray) -> np.ndarray:
        """The curvature to be expected if the score is right. No outlying target inflates it."""

    @abstractmethod
    def accepts(self, y: np.ndarray) -> np.ndarray:
        """Which targets are valid."""

    def check(self, y: np.ndarray, name: str = "The target y") -> None:
        """Refuse targets that cannot be fitted. `name` begins the message."""
        if len(invalid := y[~self.accepts(y)]):
            raise InputError(
                f"{name} must be {self.targets} for the {self.name} loss, but holds "
                f"{invalid[0]:g} ({len(invalid):,} of {len(y):,} rows are invalid)."
            )

    def standardized(self, y: np.ndarray, shares: np.ndarray) -> Standardized:
        """So that a fit does not depend on the target's unit. `shares` are weights with sum 1."""
        return Standardized(y)

    def check_offset(self, offset: np.ndarray, name: str = "The offset") -> None:
        """Refuse one that cannot be on the scale of the score. `name` begins the message."""
        if self.link != Link.IDENTITY and len(huge := offset[np.abs(offset) > GREATEST_OFFSET]):
            scale = "log-odds" if self.classifies else "logarithm of the mean"
            raise InputError(
                f"{name} holds {huge[0]:g}. It is added to the {scale}, so give it on that scale."
            )

    def absorbing(self, y: np.ndarray, weights: np.ndarray | None, offset: np.ndarray) -> Absorbed:
        """Move an offset into the target and the weights, unless the loss does not allow that."""
        return Absorbed(y, weights, offset)

    def best_constant(
        self, y: np.ndarray, weights: np.ndarray | None = None, offset: np.ndarray | None = None
    ) -> float:
        """The one score with the least loss, when added to any offset."""
        if offset is not None:
            y, weights, offset = self.absorbing(y, weights, offset)
        level = float(self.score(np.average(y, weights=weights)))
        if offset is None:
            return level
        from scipy.optimize import brentq

        def slope(constant: float) -> float:
            return float(np.average(self.gradient(y, constant + offset), weights=weights))

        return brentq(slope, level - offset.max() - 1, level - offset.min() + 1)

    def deviance(
        self, y: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None
    ) -> float:
        """The mean deviance of these scores. For means, pass ``loss.score(means)``."""
        return 2 * float(np.average(self.value(y, score), weights=weights))

    def explained(
        self, y: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None
    ) -> float:
        """The share of the best constant's deviance that the scores remove: R², or d2."""
        total = self.deviance(y, np.full(len(y), self.best_constant(y, weights)), weights)
        return 1 - self.deviance(y, score, weights) / total if np.ptp(y) else np.nan


class _Log(Loss):
    name, link, classifies, targets = "log", Link.LOGIT, True, "from 0 to 1"

    def value(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.log1p(np.exp(-np.abs(score))) + np.maximum(score, 0) - y * score

    def value_and_gradient(self, y: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = _exp(score)
        return np.maximum(np.log1p(odds), score) - y * score, odds / (1 + odds) - y

    def information(self, score: np.ndarray) -> np.ndarray:
        odds = np.exp(-np.abs(score))
        return odds / (1 + odds) ** 2

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) & (y <= 1)


class _Squared(Loss):
    name, link, targets = "squared", Link.IDENTITY, "finite"

    def absorbing(self, y: np.ndarray, weights: np.ndarray | None, offset: np.ndarray) -> Absorbed:
        return Absorbed(y - offset, weights)

    def value(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.square(score - y) / 2

    def information(self, score: np.ndarray) -> np.ndarray:
        return np.ones_like(score)

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return np.isfinite(y)

    def standardized(self, y: np.ndarray, shares: np.ndarray) -> Standardized:
        mean, spread = moments(y, shares) if np.ptp(y) else (float(y[0]), 1.0)
        return Standardized((y - mean) / spread, mean, spread)


class _LogLinked(Loss):
    """A target whose variance grows as its mean to some `power`."""

    link, targets = Link.LOG, "zero or more"
    power: float

    def absorbing(self, y: np.ndarray, weights: np.ndarray | None, offset: np.ndarray) -> Absorbed:
        """Scaling a target and its mean by c scales their deviance by c ** (2 - power)."""
        factors = self.information(offset)
        return Absorbed(y / _exp(offset), factors if weights is None else weights * factors)

    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return self.information(score) - y * _exp((1 - self.power) * score)

    def curvature(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        p = self.power
        return (2 - p) * self.information(score) + (p - 1) * y * _exp((1 - p) * score)

    def information(self, score: np.ndarray) -> np.ndarray:
        return _exp((2 - self.power) * score)

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return np.isfinite(y) & (y >= 0)

    def standardized(self, y: np.ndarray, shares: np.ndarray) -> Standardized:
        mean, spread = moments(y, shares)
        if not np.ptp(y):
            return Standardized(np.ones_like(y), float(_log(y[0])))
        return Standardized(y / mean, float(np.log(mean)), dispersion=(spread / mean) ** 2)

    def check(self, y: np.ndarray, name: str = "The target y") -> None:
        super().check(y, name)
        if not y.any():
            raise InputError(f"{name} is zero in every row, which the {self.name} loss cannot fit.")


class _Poisson(_LogLinked):
    name, power = "poisson", 1

    def value(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return y * (_log(y) - score - 1) + _exp(score)


class _Gamma(_LogLinked):
    name, power, targets = "gamma", 2, "above zero"

    def value(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        excess = _log(y) - score
        return _exp(excess) - excess - 1

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return np.isfinite(y) & (y > 0)


class _Tweedie(_LogLinked):
    name = "tweedie"

    def __init__(self, power: float = TWEEDIE_POWER) -> None:
        self.power = self.tweedie_power = float(power)

    def value(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        a, b = 1 - self.power, 2 - self.power
        return y**b / (a * b) - y * _exp(a * score) / a + _exp(b * score) / b


LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (_Log(), _Squared(), _Poisson(), _Gamma(), _Tweedie())
}
REGRESSION_LOSSES = tuple(name for name, loss in LOSSES.items() if not loss.classifies)


def loss_named(name: str, tweedie_power: float = TWEEDIE_POWER) -> Loss:
    """The loss called "log" (two classes), "squared", "poisson", "gamma" or "tweedie"."""
    if name not in LOSSES:
        hint = did_you_mean(str(name), LOSSES) or f" There are {', '.join(LOSSES)}."
        raise InputError(f"There is no loss called {name!r}.{hint}")
    if tweedie_power == TWEEDIE_POWER:
        return LOSSES[name]
    if name != "tweedie":
        raise InputError(f'`tweedie_power` is for the "tweedie" loss, and the loss is "{name}".')
    if not 1 < tweedie_power < 2:
        raise InputError(
            f"`tweedie_power` must lie between 1 and 2, not at {tweedie_power}. "
            'For 1 use the "poisson" loss, and for 2 "gamma".'
        )
    return _Tweedie(tweedie_power)


def default_loss(task: str) -> Loss:
    """The loss of a "classification" or a "regression" that names none."""
    return LOSSES["log" if task == "classification" else "squared"]


def moments(values: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """The weighted mean and standard deviation."""
    mean = float((shares * values).sum())
    # Scaling by a power of two is exact, and keeps the squares of tiny values from vanishing.
    unit = math.ldexp(0.5, math.frexp(max(values.max() - mean, mean - values.min()))[1]) or 1
    return mean, unit * math.sqrt((shares * ((values - mean) / unit) ** 2).sum())


def logistic(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + _exp(-z))


def _exp(x: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(x, _GREATEST_EXPONENT))


def _log(x: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(x, _LEAST_MEAN))
