"""The penalties' value and gradient in one compiled pass. `penalties` holds the plain statement.

The points are taken in blocks that stay in the cache, by loops simple enough to be vectorized.
Loads and stores bound their speed, so each loop serves two units and up to four inputs.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from mgnam.compiling import compiled

BLOCK = 960  # not a power of two, whose rows would compete for the same lines of the cache
LOW_BITS = 2.0**52  # adding it leaves a whole number in a float's last bits
# Sums may be regrouped, but NaN stays NaN.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
FAR = 700.0  # exp(-FAR) is near the least normal float


class FusedPenalty:
    """From what a `Penalty` holds. Zeros pad the units to an even number, and inputs to fours."""

    def __init__(self, positions: np.ndarray, directions: np.ndarray, points: np.ndarray) -> None:
        units, slopes, inputs = directions.shape
        points = np.pad(points, ((0, -inputs % 4), (0, 0)))
        units += units % 2
        w, by_w = np.zeros((2, units, len(points)))
        c, by_c = np.zeros((2, slopes, units))
        self._arrays = positions, directions, points, w, by_w, c, by_c, *np.empty((4, units, BLOCK))

    def __call__(
        self, theta: np.ndarray, scales: np.ndarray, margin: float
    ) -> tuple[float, np.ndarray]:
        """The sum of ``(scale * max(0, margin - slope)) ** 2``, and its gradient in `theta`."""
        gradient = np.zeros(len(theta))
        return _compiled(theta, gradient, scales, margin, *self._arrays), gradient


def _value_and_gradient(
    theta: np.ndarray,
    gradient: np.ndarray,
    scales: np.ndarray,
    margin: float,
    positions: np.ndarray,
    directions: np.ndarray,
    points: np.ndarray,
    w: np.ndarray,
    by_w: np.ndarray,  # derivatives here are over -2
    c: np.ndarray,
    by_c: np.ndarray,
    first: np.ndarray,  # each unit's z, and then s'(z)
    second: np.ndarray,  # s''(z)
    by_first: np.ndarray,
    work: np.ndarray,
) -> float:
    _unpack(theta, scales, positions, directions, w, by_w, c, by_c)
    value, count = 0.0, points.shape[1]
    for start in range(0, count, BLOCK):
        stop = start + BLOCK if start + BLOCK < count else count
        _unit_sums(w, points, start, stop, first)
        _logistic_slopes(stop - start, first, second, by_first)
        for r in range(len(scales)):
            least = margin * scales[r]
            value += _one_slope(stop - start, c[r], least, first, by_first, by_c[r], work[0])
        _add_by_w(points, start, stop, second, by_first, by_w)
    units, slopes, inputs = directions.shape
    for k in range(units):
        at_v = positions[k, inputs]
        for j in range(inputs):
            by_product = 0.0  # of v_k and w_kj, which is how they enter each c
            for r in range(slopes):
                by_product += by_c[r, k] * scales[r] * directions[k, r, j]
            gradient[positions[k, j]] = -2 * (by_w[k, j] + by_product * theta[at_v])
            gradient[at_v] -= 2 * by_product * w[k, j]
    return value


@register_jitable(**OPTIONS)
def _unpack(
    theta: np.ndarray,
    scales: np.ndarray,
    positions: np.ndarray,
    directions: np.ndarray,
    w: np.ndarray,
    by_w: np.ndarray,
    c: np.ndarray,
    by_c: np.ndarray,
) -> None:
    units, slopes, inputs = directions.shape
    for k in range(units):
        for j in range(inputs):
            w[k, j], by_w[k, j] = theta[positions[k, j]], 0
        for r in range(slopes):
            along = 0.0
            for j in range(inputs):
                along += w[k, j] * directions[k, r, j]
            c[r, k], by_c[r, k] = scales[r] * theta[positions[k, inputs]] * along, 0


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
            # The library's `exp` would not be vectorized. Here exp(-|z|) is `above / below`, a
            # Pade approximant good to 14 digits, whose division the logistic needs anyway.
            z = first[k, n]
            distance = FAR if abs(z) > FAR else abs(z)
            halvings = np.rint(distance * (1 / math.log(2)))
            rest = halvings * math.log(2) - distance
            square = rest * rest
            even = 1 + square * (1 / 9 + square * (1 / 1008))
            odd = rest * (1 / 2 + square * (1 / 72 + square * (1 / 30240)))
            exponent = np.float64(LOW_BITS + 1023 - halvings).view(np.int64)
            above, below = (even + odd) * np.int64(exponent << 52).view(np.float64), even - odd
            share = 1 / (above + below)
            s = below * share
            slope = above * share * s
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


_compiled = compiled(_value_and_gradient, nogil=True, **OPTIONS)
