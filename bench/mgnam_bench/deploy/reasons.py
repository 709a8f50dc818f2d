"""Why a row scores as it does: the terms that push it furthest in the adverse direction."""

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam_adapters.contract import Model
from mgnam_bench.deploy.folder import SavedModel
from mgnam_bench.tables.dataset import Dataset

BASELINE_ROWS = 10_000
LEAST_EFFECT = 1e-6  # anything smaller is rounding


def term_means(model: Model, dataset: Dataset) -> dict[str, float] | None:
    """Each term's mean over the training rows, or a sample of them; None without terms."""
    weights = np.ones(len(dataset.y)) if dataset.weights is None else dataset.weights
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:BASELINE_ROWS]
    terms = _terms(model, dataset.X.take(rows).reset_index(drop=True))
    if terms is None:
        return None
    return {name: float(np.average(terms[name], weights=weights[rows])) for name in terms}


def typical_row(X: pd.DataFrame) -> dict[str, float | str | None]:
    """Each number's lower median, and each category's commonest level."""
    return {name: _typical(column.dropna()) for name, column in X.items()}


def reason_columns(saved: SavedModel, X: pd.DataFrame, count: int) -> pd.DataFrame:
    """`reason_K` and `reason_K_effect`, largest first; empty where a row has no more."""
    effects = _effects(saved, X)
    adverse = effects.to_numpy() * (-1 if saved.manifest.favorable else 1)
    adverse = np.pad(adverse, ((0, 0), (0, max(0, count - adverse.shape[1]))))
    order = np.argsort(-adverse, axis=1, kind="stable")[:, :count]
    columns = {}
    for rank, terms in enumerate(order.T, start=1):
        sizes = adverse[np.arange(len(X)), terms]
        counts = sizes > LEAST_EFFECT
        names = pd.Categorical.from_codes(np.where(counts, terms, -1), effects.columns)
        columns[f"reason_{rank}"] = names
        columns[f"reason_{rank}_effect"] = np.where(counts, sizes.round(6), np.nan)
    return pd.DataFrame(columns)


def _terms(model: Model, X: pd.DataFrame) -> pd.DataFrame | None:
    """A model may name a feature `a + b` and the group of a and b alike. They are then one term."""
    terms = model.contributions(X)
    if terms is None or terms.columns.is_unique:
        return terms
    return pd.DataFrame({name: terms[[name]].sum(axis=1) for name in terms.columns.unique()})


def _effects(saved: SavedModel, X: pd.DataFrame) -> pd.DataFrame:
    means = saved.manifest.term_means
    terms = None if means is None else _terms(saved.model, X)
    return (
        _effects_of_replacing(saved, X)
        if terms is None
        else terms - pd.Series(means)[terms.columns]
    )


def _effects_of_replacing(saved: SavedModel, X: pd.DataFrame) -> pd.DataFrame:
    """For a model without terms: what a feature, or a group, adds over its typical value."""
    groups = Constraints(**saved.manifest.constraints).groups
    group_of = {name: group.features for group in groups for name in group.features}
    scores, effects = saved.model.score(X), {}
    for names in dict.fromkeys(group_of.get(name, (name,)) for name in X):
        replaced = X.copy(deep=False)
        for name in names:
            replaced[name] = pd.Series(saved.manifest.typical[name], X.index, X[name].dtype)
        effects[" + ".join(names)] = scores - saved.model.score(replaced)
    return pd.DataFrame(effects)


def _typical(values: pd.Series) -> float | str | None:
    if values.empty:
        return None
    if values.dtype == "category":
        return values.mode().iloc[0]
    return float(values.quantile(0.5, interpolation="lower"))
