"""What `fit` keeps of the training rows, since a model folder does not keep the rows."""

import warnings

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.export.scorecard import fit_card
from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.shared.folds import validation_folds
from mgnam_adapters.shared.scores import finite_scores
from mgnam_adapters.shared.targets import row_weights
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.model_folder import measures
from mgnam_bench.model_folder.manifest import Accuracy, Baseline, Manifest, Scorecard
from mgnam_bench.model_folder.measures import Outcomes
from mgnam_bench.model_folder.points import Scale
from mgnam_bench.model_folder.reasons import with_approvable_typical

MOST_REFITS = 2  # a large table needs one
CARD_ROWS = 100_000


def summarize(
    manifest: Manifest, adapter: Adapter, model: Model, dataset: Dataset, training: Training
) -> Manifest:
    """The manifest with its baseline, and with a scorecard if the model is additive."""
    loss, X, codes = manifest.objective, training.X, dataset.special_values
    rows = Outcomes(training.y, finite_scores(model, X, training.offset), row_weights(training))
    rule, cutoff = dataset.decision_rule, None
    if loss.classifies:
        cutoff = rule.cutoff(loss.mean(rows.scores), rows.y, rows.weights)
    weights = np.ones(len(X)) if dataset.weights is None else dataset.weights
    baseline = Baseline(
        features={name: measures.spread(X[name], codes.get(name, ())) for name in X},
        score=measures.spread(pd.Series(rows.scores)),
        outside=manifest.share_outside(X),
        training=measures.accuracy(loss, rows),
        held_out=_held_out(manifest, adapter, training),
        split=dataset.split_kind if dataset.split_kind != "fixed" else "random",
        threshold=cutoff,
        references=dataset.references,
        disparities=measures.fairness(
            loss.mean(rows.scores),
            dataset.groups,
            dataset.references,
            weights,
            cutoff,
            dataset.favorable or 0,
        ),
    )
    card = None if adapter.transparency == "opaque" else _scorecard(manifest, dataset, rows)
    manifest = manifest.model_copy(update={"baseline": baseline, "scorecard": card})
    return with_approvable_typical(manifest, model, dataset)


def _held_out(manifest: Manifest, adapter: Adapter, training: Training) -> Accuracy | None:
    """Accuracy on training rows flatters a model, so any later rows would seem to be a fall."""
    with warnings.catch_warnings(action="ignore"):  # they would be about models that are not kept
        folds = validation_folds(training)[:MOST_REFITS]
        try:
            scores = [
                finite_scores(adapter.fit(training.take(seen)), training.take(unseen).X)
                for seen, unseen in folds
            ]
        except InputError:
            return None
    if not folds:
        return None
    held = training.take(np.concatenate([unseen for _, unseen in folds]))
    offset = 0 if held.offset is None else held.offset
    rows = Outcomes(held.y, np.concatenate(scores) + offset, row_weights(held))
    return measures.accuracy(manifest.objective, rows)


def _scorecard(manifest: Manifest, dataset: Dataset, rows: Outcomes) -> Scorecard:
    loss = manifest.objective
    taken = np.random.default_rng(0).permutation(np.flatnonzero(rows.weights))[:CARD_ROWS]
    X = dataset.X.take(taken).reset_index(drop=True)
    y, scores, weights = rows.y[taken], rows.scores[taken], rows.weights[taken]
    # An error in the score matters as much as it changes the loss.
    information = loss.information(scores)
    emphasis = weights * np.maximum(information, information.mean() / 1000)
    offset = 0 if dataset.offset is None else dataset.offset[taken]
    card = fit_card(X, scores - offset, emphasis, dataset.constraints, dataset.special_values)
    step = Scale().step(loss, card)
    points = np.round((card.rounded(step).plain().scores(X) - card.base) / step)  # equal totals tie
    banded = card.base + step * points + offset
    model, own = (measures.accuracy(loss, Outcomes(y, s, weights)) for s in (scores, banded))
    return Scorecard(
        card=card,
        rows=len(X),
        model_accuracy=model.value if model else np.nan,
        card_accuracy=own.value if own else np.nan,
    )
