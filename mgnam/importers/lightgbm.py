"""LightGBM's boosters as plain trees."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mgnam.importers.columns import Blank, Column, NoPlainForm
from mgnam.importers.forms import LEAF, Plain, Trees

ZERO = float(np.float32(1e-35))  # LightGBM takes anything this near to 0 for 0
NOTHING_IS_MISSING, ZERO_IS_MISSING = 0, 1


def plain_lightgbm(booster: Any, columns: Sequence[Column]) -> Plain:
    """The raw score, where `columns` make the booster's matrix."""
    if booster.num_model_per_iteration() > 1:
        raise NoPlainForm("The model gives several scores for a row, and constraints bind one.")
    text = booster.model_to_string().partition("\nend of trees")[0]
    blocks = text.split("\nTree=")[1:]
    trees = Trees.joined([_tree(fields_of(block), len(columns)) for block in blocks])
    if trees.column.max() < len(columns):
        return Plain(tuple(columns), trees)
    return Plain((*columns, *(Blank(column, (0.0,), ZERO) for column in columns)), trees)


def fields_of(block: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+)=(.*)$", block, re.MULTILINE))


def _tree(fields: dict[str, str], width: int) -> Trees:
    """A split that takes 0 for missing reads a second copy of its column, `width` further on."""

    def numbers(key: str, kind: type = np.int64) -> np.ndarray:
        return np.array(fields.get(key, "").split(), dtype=kind)

    if fields.get("is_linear") == "1":
        raise NoPlainForm("Its trees have linear leaves (`linear_tree`), not constant ones.")
    decision, threshold = numbers("decision_type"), numbers("threshold", np.float64)
    is_set, missing = decision & 1 == 1, decision >> 2 & 3
    missing_left = np.where(missing == NOTHING_IS_MISSING, threshold >= 0, decision & 2 == 2)
    words, starts = numbers("cat_threshold"), numbers("cat_boundaries")
    members = {}
    for node in np.flatnonzero(is_set).tolist():
        own = words[starts[int(threshold[node])] : starts[int(threshold[node]) + 1]]
        members[node] = tuple(map(float, np.flatnonzero(own[:, None] >> np.arange(32) & 1)))
    values = numbers("leaf_value", np.float64)
    splits = len(decision)

    def then_leaves(per_split: np.ndarray, per_leaf: int = 0) -> np.ndarray:
        return np.append(per_split, np.full(len(values), per_leaf))

    left, right = (numbers(f"{side}_child") for side in ("left", "right"))
    column = numbers("split_feature") + width * ((missing == ZERO_IS_MISSING) & ~is_set)
    return Trees.one(
        column=then_leaves(column, LEAF),
        threshold=then_leaves(np.where(threshold == -ZERO, np.nextafter(-ZERO, -1), threshold)),
        missing_left=then_leaves(missing_left & ~is_set),
        left=then_leaves(np.where(left < 0, splits + ~left, left)),
        right=then_leaves(np.where(right < 0, splits + ~right, right)),
        value=np.append(np.zeros(splits), values),
        members=members,
    )
