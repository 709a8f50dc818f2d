"""The cells at which to show a group of linked features: a grid where its rows are."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

MAX_CELLS = 256
MAX_LEVELS = 12
MIN_LEVELS = 4  # even of a count that is nearly always zero
MAX_EDGES = 12
RARE = 0.005  # this share of the rows, at either end, is not worth a level


def grove_cells(X: pd.DataFrame, bounds: Mapping[str, tuple[float, float]]) -> list[tuple]:
    """Every combination of the levels, or for a large group one feature moving at a time.

    All features share one step, so that a step in one can be set against a step in another.
    """
    values = [np.sort(X[n].dropna().to_numpy() if X[n].notna().any() else bounds[n]) for n in X]
    count = int(np.clip(MAX_CELLS ** (1 / len(values)) + 1e-9, 2, MAX_LEVELS))
    step = _step(values, count)
    levels = [_levels(v, bounds[name], step, count) for name, v in zip(X, values, strict=True)]
    if math.prod(map(len, levels)) <= MAX_CELLS:
        return list(itertools.product(*levels))
    first = tuple(own[0] for own in levels)
    edges = enumerate(levels[:MAX_EDGES])
    return [first, *((*first[:i], x, *first[i + 1 :]) for i, own in edges for x in own[1:])]


def _step(values: list[np.ndarray], count: int) -> float:
    """A round step at which the narrowest feature's usual range fills the levels."""
    are_whole = all(np.array_equal(column, column.round()) for column in values)
    spans = [np.ptp(np.quantile(column, [0.05, 0.95])) for column in values]
    if not are_whole:
        spans = [span or np.ptp(column) for span, column in zip(spans, values, strict=True)]
        spans = [span for span in spans if span] or [count - 1]
    if (exact := min(spans) / (count - 1)) < 2 and are_whole:
        return 1
    power = 10.0 ** math.floor(math.log10(exact))
    return power * max((digit for digit in (2, 5) if digit * power <= exact), default=1)


def _levels(
    ordered: np.ndarray, domain: tuple[float, float], step: float, count: int
) -> list[float]:
    """At most `count` multiples of the step: the run of them that holds the most rows."""
    least, most = math.ceil(domain[0] / step - 1e-9), math.floor(domain[1] / step + 1e-9)
    if least > most:
        return [domain[0]]
    steps = np.clip((ordered / step).round(), least, most)
    low, high = np.quantile(steps, [RARE, 1 - RARE], method="nearest")
    steps = steps.clip(low, high)
    start = steps[(np.searchsorted(steps, steps + count) - np.arange(len(steps))).argmax()]
    size = min(count, int(max(high - start + 1, MIN_LEVELS)))
    start = max(min(int(start), most - size + 1), least)
    return [float(f"{step * at:.12g}") for at in range(start, min(start + size, most + 1))]
