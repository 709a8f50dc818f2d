"""Which of many methods differ on one dataset.

A few repeats say little about the spread of one pair's difference, so a test of that pair alone
misses even large gaps. As in an analysis of repeated measures, the other pairs lend it strength.
"""

import math
from collections.abc import Mapping
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import chdtr, ndtr

from mgnam_bench.statistics.intervals import Sample, holm

Pair = frozenset[str]


def pairwise_p_values(samples: Mapping[str, Sample]) -> dict[Pair, float]:
    """For the difference between every two methods, adjusted for there being many pairs."""
    differences = {frozenset(p): samples[p[0]] - samples[p[1]] for p in combinations(samples, 2)}
    alone = [difference.estimate().p_value for difference in differences.values()]
    adjusted = dict(zip(differences, holm(alone), strict=True))
    repeats = sorted({repeat for sample in samples.values() for repeat in sample.values})
    complete = [name for name, sample in samples.items() if len(sample.values) == len(repeats)]
    has_new_rows = all(sample.test_ratio is not None for sample in samples.values())
    if has_new_rows and len(complete) > 2 and len(repeats) > 2:
        table = np.array([[samples[name].values[at] for at in repeats] for name in complete])
        pooled = {pair: differences[pair] for pair in map(frozenset, combinations(complete, 2))}
        if np.isfinite(table).all():
            adjusted |= _tukey_p_values(pooled, len(samples), _degrees_of_freedom(table))
    return adjusted


def _tukey_p_values(
    differences: Mapping[Pair, Sample], methods: int, freedom: float
) -> dict[Pair, float]:
    """No pair is credited with a smaller error than the median pair's.

    So a small gap that was steady by luck is not "worse" while a larger one is in doubt.
    """
    errors = {pair: difference.standard_error for pair, difference in differences.items()}
    least = float(np.median(list(errors.values())))
    p_values = {}
    for pair, difference in differences.items():
        if error := max(errors[pair], least):
            gap = abs(math.fsum(difference.values.values())) / len(difference.values)
            p_values[pair] = studentized_range_tail(math.sqrt(2) * gap / error, methods, freedom)
    return p_values


def studentized_range_tail(q: float, count: int, freedom: float) -> float:
    """SciPy's ``studentized_range.sf``, which would take minutes over a large study's pairs."""
    ranges, chances = _normal_range(count)
    return float(chances @ chdtr(freedom, freedom * np.square(ranges / max(q, 1e-9))))


@cache
def _normal_range(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Values of the range of so many standard normals, and the chance of each."""
    least, ranges = np.linspace(-8, 8, 161)[:, None], np.arange(0.05, 10, 0.1)
    ends = np.exp(-(least**2 + (least + ranges) ** 2) / 2)
    density = (ends * (ndtr(least + ranges) - ndtr(least)) ** (count - 2)).sum(axis=0)
    return ranges, density / density.sum()


def _degrees_of_freedom(table: np.ndarray) -> float:
    """Of the residuals of methods by repeats, with Greenhouse and Geisser's correction.

    Where one method is far noisier than the rest, that leaves about those of a single pair.
    A pair's error is still partly its own, so it never gets more than twice those.
    """
    repeats = table.shape[1]
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    products = residuals.T @ residuals
    if not (products**2).sum():
        return repeats - 1
    return min(float(np.trace(products) ** 2 / (products**2).sum()), 2) * (repeats - 1)
