"""A saved model in the forms that explanations read."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.explain.marginals import Marginal
from mgnam.explain.scorer import (
    Scorer,
    TypicalRow,
    describe_frame,
    to_frame,
    typical_row,
    undescribed,
)
from mgnam.explain.shapes import function_shapes, model_shapes
from mgnam.explain.terms import Terms, linked_sets
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Plain, Trees
from mgnam.monitor.rows import ScoredRows
from mgnam.monitor.stability import Spread
from mgnam.schema.features import Columns, Feature
from mgnam.schema.reading import read
from mgnam.schema.special import codes_by_feature, without_codes
from mgnam_adapters.contract import Model, Training
from mgnam_adapters.methods.networks import AdditiveModel, NetworkModel
from mgnam_bench.model_folder.manifest import Manifest

SAMPLE_ROWS, SLOW_SAMPLE_ROWS = 5_000, 400  # Shapley values take long

MANY_CELLS = 30_000  # fewer are scored again sooner than the compiler is imported
CHECKED_ROWS = 200


def typical_of(model: Model, training: Training) -> dict[str, float | str | None]:
    """An estimator keeps its own, so that it gives the same reasons saved or not."""
    if isinstance(model, NetworkModel):
        return {f.name: f.shown(f.typical) for f in model.estimator.model_.features}
    codes = codes_by_feature(training.special_values, training.X)
    return typical_row(without_codes(training.X, codes))


def scorer_of(model: Model, X: pd.DataFrame, typical: TypicalRow) -> tuple[Scorer, Columns]:
    if isinstance(model, AdditiveModel):
        scorer = Scorer.of_model(model.estimator.model_)
        columns = read(X, scorer.features)
    else:
        features, columns = describe_frame(X)
        scorer = Scorer.of_function(model.score, features)
        if X.size >= MANY_CELLS and (trees := _plain_trees(model, X[:CHECKED_ROWS])):
            from mgnam.explain.trees import TreeScorer

            scorer = TreeScorer(scorer.features, scorer.summands, trees)
    return scorer.with_typical(typical), columns


def terms_of(manifest: Manifest, model: Model, X: pd.DataFrame) -> Terms:
    """The model's own terms, or else what each feature or linked group adds to a typical value."""
    X = X.reset_index(drop=True)
    if (terms := model.terms(X)) is not None:
        return terms
    scorer, columns = scorer_of(model, X, manifest.typical)
    sets = linked_sets(list(X), Constraints(**manifest.constraints))
    return dict(zip(sets, scorer.excess(columns, sets), strict=True))


def rows_for_terms(rows: ScoredRows, *models: Model) -> np.ndarray:
    """The positions of rows, drawn by weight, on which to compare these models' terms."""
    weights = rows.weights * rows.exposure
    are_quick = all(isinstance(model, AdditiveModel) for model in models)
    count = SAMPLE_ROWS if are_quick else SLOW_SAMPLE_ROWS
    # Even steps through the shuffled rows take each as often as its weight earns.
    order = np.random.default_rng(0).permutation(len(weights))
    steps = np.linspace(0, weights.sum(), 2 * min(count, len(weights)), endpoint=False)[1::2]
    return order[np.searchsorted(np.cumsum(weights[order]), steps)]


def shapes_of(manifest: Manifest, model: Model, most: int | None = None) -> pd.DataFrame:
    """The table of shapes of the `most` important terms, from the summary of the training rows."""
    spreads = manifest.require_baseline().features
    if isinstance(model, AdditiveModel):
        fitted = model.estimator.model_
        marginals = {f.name: _marginal(f, spreads[f.name]) for f in fitted.features}
        return model_shapes(fitted, marginals=marginals, most=most)
    features = [
        undescribed(column.name, column.levels, column.special_values)
        for column in manifest.table.features
    ]
    return function_shapes(
        Scorer.of_function(model.score, features).with_typical(manifest.typical),
        lambda columns: terms_of(manifest, model, to_frame(columns, features)),
        {f.name: _marginal(f, spreads[f.name]) for f in features},
        is_sum=manifest.scorecard is not None,
        most=most,
    )


def _plain_trees(model: Model, X: pd.DataFrame) -> Plain | None:
    """The model as a sum of trees, if it is one and these rows score the same."""
    try:
        plain = model.plain()
    except NoPlainForm:
        return None
    if not isinstance(plain.body, Trees) or plain.exponential:
        return None
    return plain if np.allclose(plain.scores(X), model.score(X), rtol=1e-6, atol=1e-6) else None


def _marginal(feature: Feature, spread: Spread) -> Marginal:
    """The stored counts are those of ranges, then of codes or levels, then of missing values."""
    ranged, states = np.split(np.array(spread.counts, float), [spread.bands.ranges])
    if feature.levels is not None and spread.bands.levels is not None:
        values = [*map(feature.position, spread.bands.levels), np.nan]
        known = Marginal.of(feature, np.array(values), states)
        # The rarest levels were counted together.
        is_rare = known.rows == 0
        return replace(known, rows=known.rows + is_rare * ranged.sum() / max(is_rare.sum(), 1))
    rows = np.full(len(spread.quantiles), ranged.sum() / max(len(spread.quantiles) - 1, 1))
    rows[:1], rows[-1:] = 1, 1  # the least and the greatest value may be one row's
    values = [*spread.quantiles, *spread.bands.codes, np.nan]
    return Marginal.of(feature, np.array(values), np.append(rows, states))
