"""A model's terms, and the typical row and the means that their effects are measured from."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.explain.terms import term_names
from mgnam_adapters.contract import Model, Training
from mgnam_adapters.terms import Term
from mgnam_bench.model_folder.manifest import Manifest

MEAN_ROWS = 10_000

Row = dict[str, float | str | None]


def row_weights(training: Training) -> np.ndarray:
    return np.ones(len(training.y)) if training.weights is None else training.weights


def term_means(model: Model, training: Training) -> dict[str, float] | None:
    """Each term's mean over the training rows, or a sample of them; None without terms."""
    X, weights = training.X, row_weights(training)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:MEAN_ROWS]
    terms = model.terms(X.take(rows).reset_index(drop=True))
    if terms is None:
        return None
    means = (float(np.average(values, weights=weights[rows])) for values in terms.values())
    return dict(zip(term_names(list(terms)), means, strict=True))


def typical_row(X: pd.DataFrame) -> Row:
    """Each number's lower median, and each category's commonest level."""
    return {name: _typical(column.dropna()) for name, column in X.items()}


def effects(manifest: Manifest, model: Model, X: pd.DataFrame) -> dict[Term, np.ndarray]:
    """Each term less its mean. Without terms: what a feature or group adds to its typical value."""
    means = manifest.term_means
    if means is not None and (terms := model.terms(X)) is not None:
        named = zip(terms.items(), term_names(list(terms)), strict=True)
        return {term: values - means.get(name, 0.0) for (term, values), name in named}
    scores = model.score(X)
    return {
        names: scores - model.score(made_typical(manifest, X, names)) for names in parts(manifest)
    }


def parts(manifest: Manifest) -> list[Term]:
    """The features, with those that pairs link taken together."""
    groups = Constraints(**manifest.constraints).groups
    group_of = {name: group.features for group in groups for name in group.features}
    return list(dict.fromkeys(group_of.get(name, (name,)) for name in manifest.typical))


def made_typical(manifest: Manifest, X: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    replaced = X.copy(deep=False)
    for name in names:
        replaced[name] = pd.Series(manifest.typical[name], X.index, X[name].dtype)
    return replaced


def _typical(values: pd.Series) -> float | str | None:
    if values.empty:
        return None
    if values.dtype == "category":
        return values.mode().iloc[0]
    return float(values.quantile(0.5, interpolation="lower"))
