"""XGBoost's boosters as plain trees or weights."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mgnam.importers.columns import Column, Fill, NoPlainForm
from mgnam.importers.forms import LEAF, Plain, Trees, Weights, last_rounding_to


def plain_xgboost(booster: Any, columns: Sequence[Column], rounds: int = 0) -> Plain:
    """The margin of the first `rounds`, or of all, where `columns` make the booster's matrix."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    shape = learner["learner_model_param"]
    if max(int(shape["num_class"]), int(shape.get("num_target", 1))) > 1:
        raise NoPlainForm("The model gives several scores for a row, and constraints bind one.")
    stored = learner["gradient_booster"]
    if stored["name"] == "gblinear":
        weights = _singles(stored["model"]["weights"][:-1]).astype(np.float64)
        filled = tuple(Fill(column, 0.0) for column in columns)
        plain = Plain(filled, Weights(weights, 0 * weights), float32=True)
        row = np.zeros((1, len(columns)))
    else:
        plain = Plain(tuple(columns), Trees.joined(trees_of(stored, rounds)), float32=True)
        row = np.full((1, len(columns)), np.nan)
    # The file states the intercept after the link, and only the library knows every link.
    margin = float(margins(booster, row, rounds)[0])
    return replace(plain, intercept=margin - plain.body.scores(row)[0])


def margins(booster: Any, matrix: np.ndarray, rounds: int = 0) -> np.ndarray:
    import xgboost

    rows = xgboost.DMatrix(
        matrix,
        feature_names=booster.feature_names,
        feature_types=booster.feature_types,
        enable_categorical=True,
        nthread=1,
    )
    return booster.predict(rows, output_margin=True, iteration_range=(0, rounds))


def trees_of(stored: dict[str, Any], rounds: int = 0) -> list[Trees]:
    model = stored.get("gbtree", stored)["model"]
    trees = model["trees"][: model["iteration_indptr"][rounds] if rounds else None]
    dart = stored.get("weight_drop") or model.get("weight_drop") or [1.0] * len(trees)
    return [_tree(tree, weight) for tree, weight in zip(trees, _singles(dart), strict=False)]


def _tree(tree: dict[str, Any], weight: np.float32) -> Trees:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    missing_left = np.array(tree["default_left"], bool)
    conditions = _singles(tree["split_conditions"])
    sets = zip(*(tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes")), strict=True)
    members = {
        node: tuple(map(float, tree["categories"][start : start + size]))
        for node, start, size in sets
    }
    if nodes := list(members):  # XGBoost sends a set's members right
        left[nodes], right[nodes] = right[nodes], left[nodes]
        missing_left[nodes] = ~missing_left[nodes]
    return Trees.one(
        column=np.where(left < 0, LEAF, tree["split_indices"]),
        # It sends a value left where its float32 is below the condition.
        threshold=last_rounding_to(np.nextafter(conditions, np.float32(-np.inf))),
        missing_left=missing_left,
        left=left,
        right=right,
        value=np.where(left < 0, conditions, 0) * weight,
        members=members,
    )


def _singles(numbers: Sequence[float]) -> np.ndarray:
    return np.array(numbers, dtype=np.float32)
