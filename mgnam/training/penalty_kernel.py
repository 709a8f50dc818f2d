"""The penalties' value and gradient in one compiled pass. `penalties` holds the plain statement.

The points are taken in blocks that stay in the cache, by loops simple enough to be vectorized.
Loads and stores bound their speed, so each loop serves two units and up to four inputs.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

BLOCK = 512
TAYLOR = tuple(1 / math.factorial(n) for n in range(10, -1, -1))
# Sums may be regrouped, but NaN stays NaN.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
FAR = 700.0  # exp(-FAR) is near the least normal float


def squared_shortfalls(
    w: np.ndarray, c: np.ndarray, margins: np.ndarray, points: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The sum of ``max(0, margin_r - sum_k c_rk s'(w_k . x)) ** 2`` over slopes r and points x.

    Its derivatives in `w` and `c` follow.
    """
    units, inputs = w.shape
    even, fours = units + units % 2, inputs + -inputs % 4
    w, c = _padded(w, even, fours), _padded(c, len(c), even)
    by_w, by_c, scratch = np.zeros(w.shape), np.zeros(c.shape), np.empty((4, even, BLOCK))
    points = _padded(points, fours, points.shape[1])
    value = _compiled(w, c, margins, points, by_w, by_c, *scratch)
    return value, -2 * by_w[:units, :inputs], -2 * by_c[:, :units]


def _padded(matrix: np.ndarray, rows: int, columns: int) -> np.ndarray:
    if matrix.shape == (rows, columns):
        return np.ascontiguousarray(matrix)
    padded = np.zeros((rows, columns))
    padded[: len(matrix), : matrix.shape[1]] = matrix
    return padded


def _all_blocks(
    w: np.ndarray,
    c: np.ndarray,
    margins: np.ndarray,
    points: np.ndarray,
    by_w: np.ndarray,
    by_c: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    by_first: np.ndarray,
    work: np.ndarray,
) -> float:
    """`first` holds each unit's z, and then s'(z). `second` holds s''(z)."""
    value, count = 0.0, points.shape[1]
    for start in range(0, count, BLOCK):
        stop = start + BLOCK if start + BLOCK < count else count
        _unit_sums(w, points, start, stop, first)
        _logistic_slopes(stop - start, first, second, by_first)
        for r in range(len(margins)):
            value += _one_slope(stop - start, c[r], margins[r], first, by_first, by_c[r], work[0])
        _add_by_w(points, start, stop, second, by_first, by_w)
    return value


@register_jitable(**OPTIONS)
def _unit_sums(w: np.ndarray, points: np.ndarray, start: int, stop: int, z: np.ndarray) -> None:
    for k in range(0, len(w), 2):
        for j in range(0, len(points), 4):
            a, b, c, d = w[k, j], w[k, j + 1], w[k, j + 2], w[k, j + 3]
            e, f, g, h = w[k + 1, j], w[k + 1, j + 1], w[k + 1, j + 2], w[k + 1, j + 3]
            for n in range(stop - start):
                at = np.uintp(start + n)  # unsigned, which spares a test for a negative index
                p, q, r, s = points[j, at], points[j + 1, at], points[j + 2, at], points[j + 3, at]
                z[k, n] = a * p + b * q + c * r + d * s + (z[k, n] if j else 0.0)
                z[k + 1, n] = e * p + f * q + g * r + h * s + (z[k + 1, n] if j else 0.0)


@register_jitable(**OPTIONS)
def _logistic_slopes(size: int, first: np.ndarray, second: np.ndarray, zero: np.ndarray) -> None:
    for k in range(len(first)):
        for n in range(size):
            # exp(-|z|) to about 12 digits. The library's `exp` would not be vectorized.
            z = first[k, n]
            distance = FAR if abs(z) > FAR else abs(z)
            halvings = np.int32(distance * (1 / math.log(2)) + 0.5)
            rest, series = halvings * math.log(2) - distance, 0.0
            for coefficient in TAYLOR:
                series = series * rest + coefficient
            decay = series * np.int64((1023 - halvings) << 52).view(np.float64)
            s = 1 / (1 + decay)
            slope = decay * s * s
            first[k, n], second[k, n], zero[k, n] = slope, slope * math.copysign(2 * s - 1, -z), 0


@register_jitable(**OPTIONS)
def _one_slope(
    size: int,
    c: np.ndarray,
    margin: float,
    first: np.ndarray,
    by_first: np.ndarray,
    by_c: np.ndarray,
    work: np.ndarray,
) -> float:
    """Its squared shortfalls. The first two units come last, in the loop that finds them."""
    wide = len(c) > 2
    for k in range(2, len(c), 2):
        a, b = c[k], c[k + 1]
        for n in range(size):
            work[n] = (work[n] if k > 2 else margin) - a * first[k, n] - b * first[k + 1, n]
    a, b, by_a, by_b, squares = c[0], c[1], 0.0, 0.0, 0.0
    for n in range(size):
        p, q = first[0, n], first[1, n]
        shortfall = (work[n] if wide else margin) - a * p - b * q
        shortfall = 0.0 if shortfall < 0 else shortfall
        squares += shortfall * shortfall
        by_a, by_b = by_a + shortfall * p, by_b + shortfall * q
        by_first[0, n] += a * shortfall
        by_first[1, n] += b * shortfall
        if wide:
            work[n] = shortfall
    by_c[0] += by_a
    by_c[1] += by_b
    for k in range(2, len(c) if squares else 0):
        a, by_a = c[k], 0.0
        for n in range(size):
            by_a += work[n] * first[k, n]
            by_first[k, n] += a * work[n]
        by_c[k] += by_a
    return squares


@register_jitable(**OPTIONS)
def _add_by_w(
    points: np.ndarray,
    start: int,
    stop: int,
    second: np.ndarray,
    by_first: np.ndarray,
    by_w: np.ndarray,
) -> None:
    for k in range(0, len(by_w), 2):
        for j in range(0, len(points), 4):
            a = b = c = d = e = f = g = h = 0.0
            for n in range(stop - start):
                at = np.uintp(start + n)
                p, q, r, s = points[j, at], points[j + 1, at], points[j + 2, at], points[j + 3, at]
                y, z = by_first[k, n] * second[k, n], by_first[k + 1, n] * second[k + 1, n]
                a, b, c, d = a + y * p, b + y * q, c + y * r, d + y * s
                e, f, g, h = e + z * p, f + z * q, g + z * r, h + z * s
            totals = a, b, c, d, e, f, g, h
            for i in range(8):
                by_w[k + i // 4, j + i % 4] += totals[i]


try:
    _compiled = njit(_all_blocks, cache=True, nogil=True, **OPTIONS)
except RuntimeError:  # no folder can hold the cache
    _compiled = njit(_all_blocks, nogil=True, **OPTIONS)
