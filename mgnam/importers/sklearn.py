"""Scikit-learn's histogram boosters as plain trees, and its linear models as weights."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mgnam.importers.columns import Column, Feature, NoPlainForm, SeveralScores
from mgnam.importers.forms import LEAF, Plain, Trees, Weights, bits_of
from mgnam.importers.inputs import Outside, features_for, is_number, numbered


def read_sklearn(model: Any, X: pd.DataFrame) -> Outside:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    boosts = isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor)
    if not boosts and not hasattr(model, "coef_"):
        raise NoPlainForm(f"There is no prover for a {type(model).__name__}.")
    stored = getattr(model, "feature_names_in_", None)
    names = features_for(stored, model.n_features_in_, X)
    # Each of these is before the link, where the model has one.
    outputs = ("_raw_predict", "decision_function", "_linear_predictor", "predict")
    output = next(getattr(model, name) for name in outputs if hasattr(model, name))

    def score(rows: pd.DataFrame) -> np.ndarray:
        given = rows[names].to_numpy() if stored is None else rows[names].set_axis(stored, axis=1)
        return np.asarray(output(given), np.float64).ravel()

    form = _trees if boosts else _weights
    return Outside(score, lambda: form(model, X[names]), names, named=stored is not None)


def _weights(model: Any, X: pd.DataFrame) -> Plain:
    weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    weights = np.asarray(weights, np.float64).ravel()
    if len(weights) != X.shape[1]:
        raise SeveralScores
    if not all(is_number(X[name]) for name in X):
        raise NoPlainForm("A linear model takes numbers, and some of the features are categories.")
    intercept = np.asarray(getattr(model, "intercept_", 0.0)).item()
    return Plain(tuple(map(Feature, X)), Weights(weights, 0 * weights), intercept)


def _trees(model: Any, X: pd.DataFrame) -> Plain:
    if model.n_trees_per_iteration_ > 1:
        raise SeveralScores
    columns: list[Column] = list(map(Feature, X))
    if model._preprocessor is not None:  # it numbers the categories, and puts them first
        levels = model._preprocessor.named_transformers_["encoder"].categories_
        categories = zip(X.columns[model.is_categorical_], levels, strict=True)
        columns = [
            *(
                numbered(X[name], {v: code for code, v in enumerate(own) if not pd.isna(v)})
                for name, own in categories
            ),
            *map(Feature, X.columns[~model.is_categorical_]),
        ]
    trees = Trees.joined([_tree(tree) for [tree] in model._predictors])
    return Plain(tuple(columns), trees, model._baseline_prediction.item())


def _tree(tree: Any) -> Trees:
    nodes = tree.nodes
    sets = np.flatnonzero(nodes["is_categorical"] & (nodes["is_leaf"] == 0)).tolist()
    return Trees.one(
        column=np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"]),
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        left=nodes["left"],
        right=nodes["right"],
        value=nodes["value"],
        members={n: bits_of(tree.raw_left_cat_bitsets[nodes["bitset_idx"][n]]) for n in sets},
    )
