"""Which of many methods differ on one dataset.

A few repeats say little about the spread of one pair's difference, so a test of that pair alone
misses even large gaps. As in an analysis of repeated measures, the other pairs lend it strength.
"""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy.special import stdtr

from mgnam_bench.statistics.intervals import Sample, holm

Pair = frozenset[str]


def pairwise_p_values(samples: Mapping[str, Sample]) -> dict[Pair, float]:
    """For the difference between every two methods, adjusted by Holm's method over all pairs."""
    differences = {frozenset(p): samples[p[0]] - samples[p[1]] for p in combinations(samples, 2)}
    raw = {pair: difference.estimate().p_value for pair, difference in differences.items()}
    repeats = sorted({repeat for sample in samples.values() for repeat in sample.values})
    complete = [name for name, sample in samples.items() if len(sample.values) == len(repeats)]
    has_new_rows = all(sample.test_ratio is not None for sample in samples.values())
    if has_new_rows and len(complete) > 2 and len(repeats) > 2:
        table = np.array([[samples[name].values[at] for at in repeats] for name in complete])
        pooled = {pair: differences[pair] for pair in map(frozenset, combinations(complete, 2))}
        if np.isfinite(table).all():
            raw |= _pooled_p_values(pooled, _degrees_of_freedom(table))
    return dict(zip(raw, holm(list(raw.values())), strict=True))


def _pooled_p_values(differences: Mapping[Pair, Sample], freedom: float) -> dict[Pair, float]:
    """No pair is credited with a smaller error than the median pair's.

    So a small gap that was steady by luck is not "worse" while a larger one is in doubt.
    """
    errors = {pair: difference.standard_error for pair, difference in differences.items()}
    least = float(np.median(list(errors.values())))
    p_values = {}
    for pair, difference in differences.items():
        if error := max(errors[pair], least):
            gap = abs(math.fsum(difference.values.values())) / len(difference.values)
            p_values[pair] = 2 * float(stdtr(freedom, -gap / error))
    return p_values


def _degrees_of_freedom(table: np.ndarray) -> float:
    """Of the residuals of methods by repeats, with Greenhouse and Geisser's correction.

    Where one method is far noisier than the rest, that leaves about those of a single pair.
    """
    repeats = table.shape[1]
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    products = residuals.T @ residuals
    if not (products**2).sum():
        return repeats - 1
    return float(np.trace(products) ** 2 / (products**2).sum()) * (repeats - 1)
