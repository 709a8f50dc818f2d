"""What a fitted model has learned, as frames for the report. Any model can be explained."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.explain.diminishing import diminishing_effects
from mgnam.explain.scorer import Scorer
from mgnam.explain.terms import term_names
from mgnam.model.terms import Names
from mgnam.schema.special import codes_by_feature, without_codes
from mgnam_adapters.contract import Model, Training
from mgnam_adapters.shared.grove_cells import grove_cells
from mgnam_adapters.shared.importance import importance, sample_rows
from mgnam_adapters.terms import JOINER

MAX_CURVE_FEATURES = 12
CURVE_POINTS = 20
AVERAGED_ROWS = 100
ICE_CURVES = 10
PARTIAL_DEPENDENCE = -1


def explain(model: Model, training: Training, X_test: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The frames that apply to this model and data, with the model's own `internals`.

    Parameters
    ----------
    model
        Any fitted method.
    training
        What it was fitted on. Curves and tables run over these rows' ordinary values.
    X_test
        The rows to explain.
    """
    sizes, source = importance(model, training, X_test)
    names = term_names(list(sizes))
    ranked = {"feature": names, "importance": list(sizes.values()), "source": source}
    codes = codes_by_feature(training.special_values, training.X)
    ordinary = replace(training, X=without_codes(training.X, codes))
    frames = {
        "importance": pd.DataFrame(ranked),
        "dependence": dependence(model, ordinary, X_test, _curve_features(ordinary, sizes)),
        "groves": groves(model, ordinary),
        "marginal_rates": marginal_rates(ordinary),
        **model.internals(training.X),
    }
    return {name: frame for name, frame in frames.items() if not frame.empty}


def dependence(
    model: Model, training: Training, X_test: pd.DataFrame, features: list[str]
) -> pd.DataFrame:
    """Scores as one feature moves: for a few rows (ICE), and their average over many."""
    rows = sample_rows(X_test, AVERAGED_ROWS, training.seed)
    records = []
    for feature in features:
        points = _curve_points(training.X[feature])
        moved = _repeated(rows, len(points))
        moved[feature] = np.tile(points, len(rows))
        scores = model.score(moved).reshape(len(rows), len(points))
        curves = enumerate([scores.mean(axis=0), *scores[:ICE_CURVES]], start=PARTIAL_DEPENDENCE)
        for curve, values in curves:
            records += [(feature, x, curve, y) for x, y in zip(points, values, strict=True)]
    return pd.DataFrame(records, columns=["feature", "x", "curve", "score"])


def groves(model: Model, training: Training) -> pd.DataFrame:
    """Each linked group at the levels where its rows are, with the other features typical."""
    linked = [list(group.features) for group in training.constraints.groups if group.pairs]
    records = []
    if linked:
        scorer, _ = Scorer.of_rows(model.score, training.X)
    for names in linked:
        cells = grove_cells(training.X[names], training.constraints.bounds)
        rows = scorer.typical_rows(dict(zip(names, np.array(cells, float).T, strict=True)))
        scored = zip(cells, scorer.score(rows), strict=True)
        records += [(JOINER.join(names), names, list(cell), score) for cell, score in scored]
    return pd.DataFrame(records, columns=["group", "features", "levels", "score"])


def marginal_rates(training: Training) -> pd.DataFrame:
    """The training rows' mean outcome at each level of each feature in a pair."""
    X, constraints = training.X, training.constraints
    paired = [name for group in constraints.groups if group.pairs for name in group.features]
    seen = [name for name in paired if X[name].notna().any()]
    if not seen:
        return pd.DataFrame()
    falling = [name for name in seen if name in constraints.decreasing]
    directions = Constraints([name for name in seen if name not in falling], falling)
    effects = diminishing_effects(X[seen], training.y, directions, sample_weight=training.weights)
    return effects.rates[["feature", "level", "rows", "rate"]]


def _curve_features(training: Training, ranked: Iterable[Names]) -> list[str]:
    """The numeric features to draw: the constrained ones, then the most important."""
    numeric = training.X.select_dtypes("number").dropna(axis="columns", how="all").columns
    order = dict.fromkeys([*training.constraints.signs, *itertools.chain(*ranked), *numeric])
    return [name for name in order if name in numeric][:MAX_CURVE_FEATURES]


def _curve_points(column: pd.Series) -> np.ndarray:
    """Every value if there are few, else quantiles that leave out the extreme hundredths."""
    values = column.dropna().to_numpy(np.float64)
    if len(distinct := np.unique(values)) <= CURVE_POINTS:
        return distinct
    return np.unique(np.quantile(values, np.linspace(0.01, 0.99, CURVE_POINTS), method="nearest"))


def _repeated(rows: pd.DataFrame, times: int) -> pd.DataFrame:
    return rows.iloc[np.arange(len(rows)).repeat(times)].reset_index(drop=True)
