"""Taking the unit out of a target, so that a method's defaults and tolerances suit any table."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mgnam_adapters.contract import Training

LEAST_RATE = 1e-6
# Boosting libraries hold targets in float32, and XGBoost makes no split that gains under 1e-6.
ORDINARY_SPREADS = (1e-2, 1e9)
ORDINARY_OFFSET = 1e3  # in standard deviations


@dataclass(frozen=True)
class OutputScale:
    """A score is `offset + scale * output`."""

    offset: float = 0.0
    scale: float = 1.0

    def score(self, output: Any) -> Any:
        return self.offset + self.scale * output


def offset_absorbed(training: Training) -> Training:
    """The same problem, in which only a classifier still has an offset."""
    if training.offset is None:
        return training
    absorbed = training.objective.absorbing(training.y, training.weights, training.offset)
    return replace(training, **absorbed._asdict())


def standardized(training: Training) -> tuple[Training, OutputScale]:
    """The problem with a target that has no unit, and the way back from that problem's scores.

    An amount gets mean 0 and variance 1, or mean 1 under a log link. Classes stay as they are.
    """
    training = offset_absorbed(training)
    y, link = training.y, training.objective.link
    if link == "logit":
        return training, OutputScale()
    mean = float(np.average(y, weights=training.weights))
    if link == "log":
        return replace(training, y=y / mean), OutputScale(math.log(mean))
    spread = math.sqrt(np.average((y - mean) ** 2, weights=training.weights))
    # A constant's deviation can come out as rounding error in place of 0.
    spread = spread if spread and np.ptp(y) else 1.0
    return replace(training, y=(y - mean) / spread), OutputScale(mean, spread)


def within_reach(training: Training) -> tuple[Training, OutputScale]:
    """As `standardized`, but an amount of ordinary size is left as a library's own user has it."""
    plain, unit = standardized(training)
    least, most = ORDINARY_SPREADS
    is_ordinary = least <= unit.scale <= most and abs(unit.offset) <= ORDINARY_OFFSET * unit.scale
    if is_ordinary and training.objective.link == "identity":
        return training, OutputScale()
    return plain, unit


def average_score(training: Training) -> float:
    """The best constant, kept finite where one class has all the weight."""
    loss, mean = training.objective, np.mean(row_weights(training) * training.y)
    if not loss.classifies:
        return float(loss.score(mean))
    rate = min(max(mean, LEAST_RATE), 1 - LEAST_RATE)
    if training.offset is not None:
        return loss.best_constant(np.full(len(training.y), rate), training.weights, training.offset)
    return math.log(rate / (1 - rate))


def row_weights(training: Training) -> np.ndarray:
    """A weight for every row, with mean 1."""
    weights = training.relative_weights
    return np.ones(len(training.y)) if weights is None else weights
