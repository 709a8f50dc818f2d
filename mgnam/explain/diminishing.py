"""Diminishing marginal effects (Definition 3.5), as the data show them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.model.losses import loss_named
from mgnam.schema.special import SpecialValues
from mgnam.training.rows import Rows

MIN_ROWS = 30  # at a level; rarer values join their neighbours
MAX_LEVELS = 10
Z = 2.0  # standard errors that count as a difference
LEVELLED_OFF = 0.5  # the late slope as a share of the early one


@dataclass(frozen=True)
class DiminishingEffects:
    """What `diminishing_effects` found.

    Attributes
    ----------
    rates
        The marginal-rate table: for each `feature` and `level`, its `rows`, the target's mean
        (`rate`) with its standard `error`, and the `increase` per unit since the level before.
    table
        By feature: `early_slope` and `late_slope`; Definition 3.5's three conditions `rises`,
        `slows` and `levels_off`; `diminishing` if all hold; and `needs_grove` if the feature also
        dominates another strongly, which an additive model would flatten (Proposition 3.4).
    """

    rates: pd.DataFrame
    table: pd.DataFrame


def diminishing_effects(
    X: Any,
    y: Any,
    constraints: Constraints,
    *,
    sample_weight: Any = None,
    special_values: SpecialValues = None,
    positive: Any = None,
) -> DiminishingEffects:
    """Check each constrained feature, stepping in its own direction.

    Rates are marginal: the other features vary as in the data.

    Parameters
    ----------
    X, y
        The table, and a target of numbers or two labels.
    constraints
        Name the features to check, and their directions.
    sample_weight
        Each row's weight.
    special_values
        Codes, as for `MGNAMClassifier`. A feature's rates leave out the rows that hold one.
    positive
        The label whose rate is taken, as for `MGNAMClassifier`.
    """
    has_labels = positive is not None or np.asarray(y).dtype.kind not in "biuf"
    rows = Rows.of(
        X,
        y,
        sample_weight,
        constraints,
        loss_named("log" if has_labels else "squared"),
        special_values=special_values,
        positive=positive,
    )
    rows.bounding(constraints)
    rates = {name: _rates(rows, name, sign) for name, sign in constraints.signs.items()}
    verdicts = {name: _verdict(levels) for name, levels in rates.items()}
    columns = ["early_slope", "late_slope", "rises", "slows", "levels_off"]
    table = pd.DataFrame.from_dict(verdicts, "index", columns=columns).rename_axis("feature")
    table["diminishing"] = table[["rises", "slows", "levels_off"]].all(axis=1)
    table["needs_grove"] = table["diminishing"] & table.index.isin(dict(constraints.strong))
    stacked = pd.concat(rates.values(), ignore_index=True) if rates else pd.DataFrame()
    return DiminishingEffects(stacked, table)


def _rates(rows: Rows, name: str, sign: int) -> pd.DataFrame:
    seen = rows.subset(~np.isnan(rows.ordinary[name]))
    x, weights = seen.columns[name], seen.shares
    level = _levels(sign * x)
    mass = np.bincount(level, weights)
    at, rate = (np.bincount(level, weights * values) / mass for values in (x, seen.y))
    error = np.sqrt(np.bincount(level, (weights * (seen.y - rate[level])) ** 2)) / mass
    increase = np.append(np.nan, np.diff(rate) / np.abs(np.diff(at)))
    columns = {"level": at, "rows": np.bincount(level), "rate": rate, "error": error}
    return pd.DataFrame({"feature": name, **columns, "increase": increase})


def _levels(x: np.ndarray) -> np.ndarray:
    """Number runs of neighbouring values from the lowest, each with enough rows."""
    _, value, counts = np.unique(x, return_inverse=True, return_counts=True)
    is_count = len(counts) <= 5 * MAX_LEVELS and (x == np.rint(x)).all()
    enough = MIN_ROWS if is_count else max(MIN_ROWS, len(x) // MAX_LEVELS)
    reached, levels, before = counts.cumsum(), np.zeros(len(counts), dtype=int), 0
    while True:
        start = int(np.searchsorted(reached, before + enough)) + 1
        if start >= len(counts) or len(x) - (before := reached[start - 1]) < enough:
            return levels[value]
        levels[start:] += 1


def _verdict(rates: pd.DataFrame) -> tuple[float, float, bool, bool, bool]:
    """Compare the slope over the first third of the levels with that over the rest."""
    if len(rates) < 3:
        return np.nan, np.nan, False, False, False
    rate, error = rates["rate"].to_numpy(), rates["error"].to_numpy()
    turn = max(1, (len(rates) - 1) // 3)
    early, late = _slope_weights(rates, slice(turn + 1)), _slope_weights(rates, slice(turn, None))

    def is_positive(weights: np.ndarray) -> bool:
        return bool(weights @ rate > Z * np.linalg.norm(weights * error) + 1e-9 * abs(early @ rate))

    rises = is_positive(early) and not is_positive(-late)
    levels_off = bool(late @ rate < LEVELLED_OFF * (early @ rate))
    return early @ rate, late @ rate, rises, is_positive(early - late), levels_off


def _slope_weights(rates: pd.DataFrame, levels: slice) -> np.ndarray:
    """The weights on the rates that give their least-squares slope over these levels."""
    distance = (rates["level"] - rates["level"].iloc[0]).abs().to_numpy()
    mass = np.zeros(len(rates))
    mass[levels] = rates["rows"].to_numpy()[levels]
    centred = distance - np.average(distance, weights=mass)
    return mass * centred / (mass @ centred**2)
