"""How readable a model is, measured from its scores alone, so that every method can be compared."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.explain.reason_rules import ReasonRules
from mgnam.explain.reasons import rank_causes
from mgnam.explain.scorer import ScoreFunction, Scorer, row_count
from mgnam.explain.terms import linked_sets
from mgnam.model.losses import Link
from mgnam.schema.features import Columns, Feature, ordinary, take
from mgnam.schema.special import SpecialValues, codes_by_feature

CURVE_QUANTILES = np.linspace(0.01, 0.99, 60)
CURVE_ROWS = 100
LEAST_TURN = 0.02  # of the score's standard deviation
SAMPLE_ROWS = 4000
LEAST_SAMPLE_ROWS = 1000
SAMPLE_SCORES = 40_000  # a wide table gets a smaller sample
MOST_PIECES = 24  # of a main effect's correction
ROWS_PER_PIECE = 5
RISKIEST = 0.3
RISKY_ROWS = 1000


def turns(score: ScoreFunction, X: pd.DataFrame, special_values: SpecialValues = None) -> int:
    """How often the numbers' partial dependence curves reverse, added over the features.

    A curve has 60 quantiles from 1% to 99%, and averages 100 rows. A reversal counts if it exceeds
    2% of the score's standard deviation. A line has 0 turns, and a valley 1.

    Parameters
    ----------
    score
        Takes a frame like `X`, and returns a score for each row.
    X
        Numbers and pandas categories, such as the training rows.
    special_values
        Codes that stand for no amount, and are on no curve.
    """
    scorer, columns = _read(score, X, special_values)
    least = LEAST_TURN * scorer.score(_sample(columns, SAMPLE_ROWS)).std()
    rows, total = _sample(columns, CURVE_ROWS), 0
    for feature in (feature for feature in scorer.features if feature.levels is None):
        amounts = ordinary(columns[feature.name], feature.special)
        if not len(amounts := amounts[~np.isnan(amounts)]):
            continue
        points = np.unique(np.quantile(amounts, CURVE_QUANTILES, method="nearest"))
        if len(points) > 2:
            moved = {name: column.repeat(len(points)) for name, column in rows.items()}
            moved[feature.name] = np.tile(points, row_count(rows))
            total += reversals(scorer.score(moved).reshape(-1, len(points)).mean(axis=0), least)
    return total


def reversals(curve: Iterable[float], least: float) -> int:
    """How often a curve goes back by more than `least` from the furthest that it had come."""
    count, direction, low, high = 0, 0, np.inf, -np.inf
    for value in curve:
        low, high = min(low, value), max(high, value)
        rises, falls = value - low > least, high - value > least
        if (rises and direction <= 0) or (falls and direction >= 0):
            count += direction != 0
            direction = 1 if rises and direction <= 0 else -1
            low = high = value
    return count


def interaction_share(
    score: ScoreFunction,
    X: pd.DataFrame,
    constraints: Constraints | None = None,
    special_values: SpecialValues = None,
) -> float:
    """The share of the score's variance that the best sum of main effects leaves unexplained.

    It is 0 for an additive model, however jagged, and 1 for a product of centred features.

    Parameters
    ----------
    score, X, special_values
        As for `turns`.
    constraints
        The features that its pairs link count as one.
    """
    scorer, columns = _read(score, X, special_values)
    sets = linked_sets(list(columns), constraints or Constraints())
    rows = _sample(columns, int(np.clip(SAMPLE_SCORES / len(sets), LEAST_SAMPLE_ROWS, SAMPLE_ROWS)))
    scores = scorer.score(rows)
    if not np.ptp(scores):
        return 0.0
    # The cuts through the typical row are the main effects of an additive model, exactly.
    cuts = scorer.alone(rows, sets)
    rest = scores - cuts.sum(axis=0)
    if rest.var() < 1e-8 * scores.var():  # a model in float32 leaves this much
        return 0.0
    # Otherwise the rest still holds some main effects, which least squares takes out.
    pieces = min(MOST_PIECES, len(scores) // (ROWS_PER_PIECE * len(columns)))
    features = {feature.name: feature for feature in scorer.features}
    basis = [np.ones(len(scores))]
    for names, cut in zip(sets, cuts, strict=True):
        own = [_main_effect_basis(features[name], rows[name], pieces) for name in names]
        basis += [cut / (cut.std() or 1), *(column for columns in own for column in columns)]
        if len(names) > 1:
            basis += _hats(cut, pieces)
            basis += [_ranks(rows[a]) * _ranks(rows[b]) for a, b in pairwise(names)]
    design = np.column_stack(basis)
    weights, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ rest, rcond=1e-10)
    unexplained = np.sum((rest - design @ weights) ** 2) / max(len(scores) - rank, 1)
    return float(min(unexplained / scores.var(ddof=1), 1))


def instability(
    score: ScoreFunction,
    refitted: ScoreFunction,
    X: pd.DataFrame,
    favorable: int = 0,
    special_values: SpecialValues = None,
    link: str = "logit",
) -> float:
    """Among the riskiest 30% of rows, the share whose first reason differs after a refit.

    Parameters
    ----------
    score, refitted
        A model, and the same method fitted with another seed on 95% of the rows.
    X, special_values
        Rows that neither has seen, as for `turns`. They give the typical values.
    favorable
        With 0 the riskiest rows are those with the highest scores, and with 1 the lowest.
    link
        That of the scores, "logit", "log" or "identity", which sets the least effect of a reason.
    """
    scorer, columns = _read(score, X, special_values)
    rules = ReasonRules.plain(list(columns), favorable, Link(link), {})
    order = np.argsort(-rules.sign * scorer.score(columns), kind="stable")
    riskiest = _sample(take(columns, order[: max(1, round(RISKIEST * len(order)))]), RISKY_ROWS)
    before, after = (
        rank_causes(own, riskiest, rules, 1).causes
        for own in (scorer, Scorer.of_function(refitted, scorer.features))
    )
    return float(np.mean(before != after))


def _read(
    score: ScoreFunction, X: pd.DataFrame, special_values: SpecialValues
) -> tuple[Scorer, Columns]:
    texts = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    X = X.astype(dict.fromkeys(texts, "category"))
    codes = {} if special_values is None else codes_by_feature(special_values, X)
    return Scorer.of_rows(score, X, codes)


def _sample(columns: Columns, count: int) -> Columns:
    return take(columns, np.random.default_rng(0).permutation(row_count(columns))[:count])


def _main_effect_basis(feature: Feature, values: np.ndarray, pieces: int) -> list[np.ndarray]:
    """A broken line over the amounts, and a column for each of the commonest other values."""
    if feature.levels is None:
        states: Sequence[float] = feature.special
        line = _hats(ordinary(values, feature.special), pieces)
    else:
        states, line = pd.Series(values).value_counts().index[: 3 * pieces], []
    marks = [np.isnan(values), *(values == state for state in states)]
    return line + [mark.astype(float) for mark in marks if mark.any()]


def _hats(amounts: np.ndarray, pieces: int) -> list[np.ndarray]:
    """The linear B-splines on quantiles, less the first, and zero where an amount is missing."""
    if not len(known := amounts[~np.isnan(amounts)]):
        return []
    knots = np.unique(np.quantile(known, np.linspace(0, 1, pieces + 1), method="nearest"))
    return [np.nan_to_num(np.interp(amounts, knots, hat)) for hat in np.eye(len(knots))[1:]]


def _ranks(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rank(pct=True).fillna(0).to_numpy()
