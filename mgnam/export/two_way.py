"""A card's two-way tables: which pairs get one, and making each monotone on its own."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from mgnam.export.backfitting import NO_MASS, backfit, monotone
from mgnam.export.bands import UNSEEN_LEVEL, Bands
from mgnam.export.scorecard import Characteristic
from mgnam.model.terms import Names
from mgnam.schema.special import Codes

SHUFFLED_ROWS, SHUFFLED_SHARE, ODD_SHARE = 20_000, 0.02, 0.03
LEAST_GAIN = 2e-4  # a share of the score's variance
MOST_CELLS = 10_000
SMOOTHING_ROUNDS = 10

Members = tuple[int, int]


def candidates(parts: Sequence[Characteristic], linked: Sequence[Names]) -> list[Members]:
    """The characteristics whose features share a term of the model."""
    found: dict[Members, None] = {}
    for names in map(set, linked):
        within = [at for at, part in enumerate(parts) if part.terms.keys() <= names]
        found |= dict.fromkeys(combinations(within, 2))
    sizes = [len(part.bands.names) for part in parts]
    return [(a, b) for a, b in found if sizes[a] * sizes[b] <= MOST_CELLS]


def shuffled_rows(X: pd.DataFrame, codes: Codes, signs: Mapping[str, int]) -> pd.DataFrame:
    """Rows that show the model where real ones are few, or where there are none.

    Each column is shuffled, and has a few missing values, codes and unseen levels.
    """
    random, columns = np.random.default_rng(0), {}
    for name, column in X.items():
        odd: list[object] = [np.nan, *codes.get(name, ())]
        if column.dtype == "category" and name not in signs:
            column, odd = column.cat.add_categories([UNSEEN_LEVEL]), [np.nan, UNSEEN_LEVEL]
        drawn = pd.Series(column.array.take(random.integers(len(X), size=SHUFFLED_ROWS)))
        for value in odd:
            drawn = drawn.mask(random.random(SHUFFLED_ROWS) < ODD_SHARE, value)
        columns[name] = drawn
    return pd.DataFrame(columns)


def fit_pairs(
    candidates: Sequence[Members],
    cells: Sequence[np.ndarray],
    bands: Sequence[Bands],
    signs: Sequence[int],
    effects: list[np.ndarray],
    y: np.ndarray,
    shares: np.ndarray,
    most: int,
) -> dict[Members, np.ndarray]:
    """The tables that explain most of what `effects` leave. Those are changed to go with them."""
    sizes = list(map(len, effects))
    joint = {(a, b): cells[a] * sizes[b] + cells[b] for a, b in candidates}
    residuals = y - sum(map(np.take, effects, cells))
    if not (chosen := _best(joint, residuals, shares, LEAST_GAIN * shares @ y**2, most)):
        return {}
    fitted, masses = backfit(
        [*cells, *(joint[pair] for pair in chosen)],
        [*bands, *(sizes[a] * sizes[b] for a, b in chosen)],
        [*signs, *[0] * len(chosen)],
        y,
        shares,
    )
    effects[:], tables = fitted[: len(sizes)], {}
    for at, (a, b) in enumerate(chosen, start=len(sizes)):
        table, mass = (own[at].reshape(sizes[a], sizes[b]) for own in (fitted, masses))
        alone = effects[a][:, None] + effects[b]
        for member in (a, b) * SMOOTHING_ROUNDS:  # each turn transposes
            lines = zip((table + alone).T, mass.T, strict=True)
            total = np.array([monotone(*line, bands[member], signs[member]) for line in lines])
            table, mass, alone = total - alone.T, mass.T, alone.T
        for member, other in ((a, b), (b, a)):
            moved = _own_part(table, masses[other].argmax(), bands[member], signs[member])
            effects[member] += moved
            table = (table - moved[:, None]).T
        table = _in_order(table.T, bands[b], signs[b]).T
        tables[a, b] = _in_order(table, bands[a], signs[a])
    for at, mass in enumerate(masses[: len(sizes)]):
        effects[at] = monotone(effects[at], mass, bands[at], signs[at])
    return tables


def _best(
    joint: dict[Members, np.ndarray],
    residuals: np.ndarray,
    shares: np.ndarray,
    least: float,
    most: int,
) -> list[Members]:
    """One at a time, by the squared error that a table removes beyond what chance would."""
    chosen: list[Members] = []

    def means(pair: Members) -> np.ndarray:
        mass = np.maximum(np.bincount(joint[pair], shares), NO_MASS)
        return (np.bincount(joint[pair], shares * residuals) / mass)[joint[pair]]

    def gain(pair: Members) -> float:
        own_share = shares / np.maximum(np.bincount(joint[pair], shares), NO_MASS)[joint[pair]]
        fitted = means(pair)
        return shares @ fitted**2 - (shares * own_share) @ (residuals - fitted) ** 2

    while len(chosen) < min(most, len(joint)):
        gains = {pair: gain(pair) for pair in joint if pair not in chosen}
        if gains[best := max(gains, key=gains.__getitem__)] <= least:
            break
        residuals = residuals - means(best)
        chosen.append(best)
    return chosen


def _own_part(table: np.ndarray, base: np.intp, bands: Bands, sign: int) -> np.ndarray:
    """What the member along the first axis can take into its own effects: the `base` column.

    Along a constrained one it takes each step's least rise, so that the rest still rises.
    """
    part, ranges = table[:, base].copy(), slice(bands.ranges)
    if sign:
        least_rises = np.diff(sign * table[ranges], axis=0).min(axis=1)
        part[ranges] = part[0] + sign * np.cumsum([0, *least_rises])
    return part


def _in_order(table: np.ndarray, bands: Bands, sign: int) -> np.ndarray:
    """Exactly so along the first axis, where arithmetic has left errors in the last digit."""
    if sign:
        table[: bands.ranges] = sign * np.maximum.accumulate(sign * table[: bands.ranges])
    return table
