"""Ratings and ranks from a table with a row for each dataset and a column for each method.

Each dataset is one game between every two methods, which the higher value wins.
"""

import numpy as np
from scipy.special import expit, ndtr, stdtrit

from mgnam_bench.statistics.intervals import ALPHA

MEAN_ELO = 1000
POINTS_PER_LOG_ODDS = 400 / np.log(10)
RESAMPLES = 2000
_CELLS_AT_ONCE = 2_000_000  # bounds the memory of many methods


def games(table: np.ndarray) -> np.ndarray:
    """By dataset, method and opponent: 1 for a win and a half for a tie. NaN plays no game."""
    own, other = table[:, :, None], table[:, None, :]
    return ((own > other) + (own == other) / 2) * (1 - np.eye(table.shape[1]))


def mean_ranks(played: np.ndarray) -> np.ndarray:
    """A rank is one more than the games lost, so ties share theirs."""
    return 1 + played.sum(axis=1).mean(axis=0)


def ratings(wins: np.ndarray) -> np.ndarray:
    """Bradley-Terry ratings by maximum likelihood. `wins` may have leading axes."""
    count = wins.shape[-1]
    # Where some methods never lose to the rest, the gap has no finite estimate. Each method then
    # gets half of a tied game, spread over its opponents.
    ties = 0.25 / max(count - 1, 1) * (1 - np.eye(count))
    wins = wins + np.multiply.outer(~_is_connected(wins), ties)
    played, won = wins + wins.swapaxes(-1, -2), wins.sum(axis=-1)
    strength = np.zeros(won.shape)
    for _ in range(100):  # Newton's method
        chance = expit(strength[..., :, None] - strength[..., None, :])
        spread = played * chance * (1 - chance)
        # The added 1 holds the mean at zero.
        curvature = np.eye(count) * spread.sum(axis=-1, keepdims=True) - spread + 1
        step = np.linalg.solve(curvature, (won - (played * chance).sum(axis=-1))[..., None])[..., 0]
        strength += step / np.maximum(np.abs(step).max(axis=-1, keepdims=True) / 2, 1)
        if np.abs(step).max() < 1e-6:
            break
    return MEAN_ELO + POINTS_PER_LOG_ODDS * strength


def rating_intervals(played: np.ndarray) -> np.ndarray:
    """The low and the high ends, from resampling the datasets."""
    datasets, count, _ = played.shape
    times = np.random.default_rng(0).multinomial(datasets, [1 / datasets] * datasets, RESAMPLES)
    parts = np.array_split(times, 1 + RESAMPLES * count**2 // _CELLS_AT_ONCE)
    drawn = np.concatenate([ratings(np.tensordot(part, played, 1)) for part in parts])
    # Plain percentiles are too narrow for few datasets, so take them as far out as Student's t.
    tail = ndtr(np.sqrt(datasets / (datasets - 1)) * stdtrit(datasets - 1, ALPHA / 2))
    return np.quantile(drawn, [tail, 1 - tail], axis=0)


def critical_difference(methods: int, datasets: int) -> float:
    """Nemenyi's test: among equal methods, any two mean ranks differ by more in 5% of studies."""
    if methods < 2:
        return np.inf
    from scipy.stats import studentized_range  # slow to load

    width = studentized_range.ppf(1 - ALPHA, methods, np.inf)
    return float(width * np.sqrt(methods * (methods + 1) / (12 * datasets)))


def _is_connected(wins: np.ndarray) -> np.ndarray:
    """Whether a chain of wins leads from every method to every other."""
    reach = (wins > 0) + np.eye(wins.shape[-1])
    for _ in range(wins.shape[-1].bit_length()):
        reach = np.minimum(reach @ reach, 1)
    return np.asarray((reach > 0).all(axis=(-1, -2)))
