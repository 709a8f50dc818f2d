"""Scikit-learn's trees, forests and boosters as plain trees, and its linear models as weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mgnam.importers.columns import Column, Feature, NoPlainForm, SeveralScores
from mgnam.importers.forms import LEAF, Plain, Trees, Weights, bits_of, last_rounding_to
from mgnam.importers.inputs import Outside, as_number, features_for, numbered, prediction_of

# Each of these is before the link, where the model has one.
OUTPUTS = ("decision_function", "_raw_predict", "_linear_predictor", "predict")
PROBABILITY = (
    "The score is the probability of the second class, which is what the trees average. Its "
    "log-odds keep the same order, and have other gaps."
)
Score = Callable[[pd.DataFrame], np.ndarray]


def read_sklearn(model: Any, X: pd.DataFrame) -> Outside:
    from sklearn import ensemble, tree
    from sklearn.base import is_classifier
    from sklearn.ensemble._forest import ForestClassifier, ForestRegressor

    form: Callable[[Any, pd.DataFrame, Score], Plain]
    match model:
        case ensemble.HistGradientBoostingClassifier() | ensemble.HistGradientBoostingRegressor():
            form = _histogram_booster
        case ensemble.GradientBoostingClassifier() | ensemble.GradientBoostingRegressor():
            form = _booster
        case ForestClassifier() | ForestRegressor() | tree.BaseDecisionTree():
            form = _forest
        case _ if hasattr(model, "coef_"):
            form = _weights
        case _:
            raise NoPlainForm(f"There is no prover for a {type(model).__name__}.")
    stored = getattr(model, "feature_names_in_", None)
    names = features_for(stored, model.n_features_in_, X)
    prediction = prediction_of(model)
    is_probability = form is _forest and is_classifier(model)
    output = prediction if is_probability else _before_link(model)
    assert output

    def given(rows: pd.DataFrame) -> Any:
        return rows[names].to_numpy() if stored is None else rows[names].set_axis(stored, axis=1)

    def score(rows: pd.DataFrame) -> np.ndarray:
        return _to_log_odds(model) * np.asarray(output(given(rows)), np.float64).ravel()

    return Outside(
        score,
        lambda: form(model, X[names], score),
        names,
        named=stored is not None,
        notes=(PROBABILITY,) if is_probability else (),
        prediction=prediction and (lambda rows: prediction(given(rows))),
    )


def _before_link(model: Any) -> Callable[[Any], Any]:
    is_classic_booster = hasattr(model, "init_")  # its `_raw_predict` checks no input
    offered = (name for name in OUTPUTS if not (is_classic_booster and name == "_raw_predict"))
    return next(getattr(model, name) for name in offered if hasattr(model, name))


def _to_log_odds(model: Any) -> float:
    """Under the exponential loss, a decision is half the log-odds."""
    return 2.0 if getattr(model, "loss", None) == "exponential" else 1.0


def _weights(model: Any, X: pd.DataFrame, score: Score) -> Plain:
    """The intercept is measured, since some models centre their input before they add theirs."""
    weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    weights = np.asarray(weights, np.float64).ravel()
    if len(weights) != X.shape[1]:
        raise SeveralScores
    columns = tuple(as_number(X[name]) for name in X)
    centres = np.nan_to_num([column.values(X.head(1))[0] for column in columns], posinf=0, neginf=0)
    [intercept] = score(pd.DataFrame([centres], columns=X.columns))
    return Plain(columns, Weights(weights, centres), float(intercept))


def _forest(model: Any, X: pd.DataFrame, score: Score) -> Plain:
    members = getattr(model, "estimators_", [model])
    if model.n_outputs_ > 1 or getattr(model, "n_classes_", 2) > 2:
        raise SeveralScores
    trees = Trees.joined([_tree(member.tree_) for member in members])
    return Plain(tuple(as_number(X[name]) for name in X), trees.times(1 / len(members)))


def _booster(model: Any, X: pd.DataFrame, score: Score) -> Plain:
    if model.estimators_.shape[1] > 1:
        raise SeveralScores
    if model.init not in (None, "zero"):
        raise NoPlainForm("The booster starts from another model (`init`), not from a constant.")
    trees = Trees.joined([_tree(member.tree_) for [member] in model.estimators_])
    start = model._raw_predict_init(np.zeros((1, X.shape[1]), np.float32)).item()
    plain = Plain(tuple(as_number(X[name]) for name in X), trees.times(model.learning_rate), start)
    return plain.scaled(_to_log_odds(model))


def _tree(tree: Any) -> Trees:
    """It sends a value left where its float32 is at most a float64 threshold."""
    single = tree.threshold.astype(np.float32)
    single = np.where(single > tree.threshold, np.nextafter(single, np.float32(-np.inf)), single)
    values = tree.value[:, 0]
    return Trees.one(
        column=np.where(tree.children_left < 0, LEAF, tree.feature),
        threshold=last_rounding_to(single),
        missing_left=tree.missing_go_to_left,
        left=tree.children_left,
        right=tree.children_right,
        value=values[:, 0] if values.shape[1] == 1 else values[:, 1] / values.sum(axis=1),
    )


def _histogram_booster(model: Any, X: pd.DataFrame, score: Score) -> Plain:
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
    trees = Trees.joined([_histogram_tree(tree) for [tree] in model._predictors])
    return Plain(tuple(columns), trees, model._baseline_prediction.item())


def _histogram_tree(tree: Any) -> Trees:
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
