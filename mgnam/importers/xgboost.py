"""XGBoost's boosters as plain trees or weights."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.importers.columns import Blank, Column, Fill, NoPlainForm, SeveralScores
from mgnam.importers.complaints import xgboost_errors
from mgnam.importers.forms import LEAF, Plain, Trees, Weights, last_rounding_to, matrix_of
from mgnam.importers.inputs import (
    Levels,
    Outside,
    are_names,
    assumed_codes,
    columns_for,
    features_for,
    is_number,
)

COMPARED_TREES = 20
ZERO_AS_MISSING = (
    "seems to have been fitted with 0 as a missing value (`missing=0`, or a sparse matrix), which "
    "it does not record: read that way, the rows fill its leaves as they did in training. Audit a "
    "function that scores so, or certify the estimator."
)


def load_xgboost(path: Path, X: pd.DataFrame) -> Outside:
    import xgboost

    content = path.read_bytes()
    with xgboost_errors():
        booster = xgboost.Booster(model_file=bytearray(content))
    outside = read_xgboost(booster, X, _best_rounds(booster))
    marked = _categories(booster, outside.features)
    for name in () if b"sorted_idx" in content else marked:
        # Files from before version 3.1 have no levels, and so could take numbers for codes.
        if is_number(X[name]) and not np.isin(range(X[name].nunique()), X[name]).all():
            raise InputError(
                f"{name!r} is a category, and {path} does not say how its levels were numbered. "
                "Audit a function that numbers them, or certify with the category's pandas type."
            )
    if outside.doubt:
        raise InputError(f"{path} {ZERO_AS_MISSING}")
    if 0 < _best_rounds(booster) < booster.num_boosted_rounds():
        return replace(outside, other_reading=read_xgboost(booster, X))
    return outside


def read_xgboost(model: Any, X: pd.DataFrame, rounds: int = 0) -> Outside:
    booster, missing = model, math.nan
    if hasattr(model, "get_booster"):
        booster = model.get_booster()
        rounds, missing = _best_rounds(booster), np.float32(model.missing).item()
    if not hasattr(booster, "save_raw"):
        raise NoPlainForm(f"There is no prover for a {type(model).__name__}.")
    named = are_names(booster.feature_names, X)
    names = features_for(booster.feature_names if named else None, booster.num_features(), X)
    levels = _levels(booster, X[names])
    given = columns = columns_for(X[names], levels, _categories(booster, names))
    if not math.isnan(missing):
        within = abs(float(np.spacing(np.float32(missing)))) / 2
        columns = [Blank(column, (missing,), within) for column in columns]

    def data(rows: pd.DataFrame) -> Any:
        """The library numbers the levels itself, if they are those that it was fitted on."""
        frame = rows[names]
        texts = (name for name in frame if not is_number(frame[name]))
        typed = {n: frame[n].dtype == "category" and list(frame[n].cat.categories) for n in texts}
        is_native = typed == levels and booster.feature_names == names
        is_native = is_native and all(isinstance(own[0], str) for own in levels.values())
        return frame if is_native else matrix_of(given, rows)

    def score(rows: pd.DataFrame) -> np.ndarray:
        if model is booster:
            return margins(booster, data(rows), rounds).astype(np.float64)
        with xgboost_errors():
            found = model.predict(data(rows), output_margin=True, validate_features=False)
        return found.astype(np.float64)

    def plain() -> Plain:
        return plain_xgboost(booster, columns, rounds)

    is_misread = model is booster and _takes_zero_for_missing(booster, columns, X)
    notes = (*assumed_codes(X[names], levels), *_early_stop(booster, rounds))
    doubt = f"The booster {ZERO_AS_MISSING}" if is_misread else ""
    return Outside(score, plain, names, levels, named, notes, doubt=doubt)


def plain_xgboost(booster: Any, columns: Sequence[Column], rounds: int = 0) -> Plain:
    """The margin of the first `rounds`, or of all, where `columns` make the booster's matrix."""
    learner = _learner(booster)
    shape = learner["learner_model_param"]
    if max(int(shape["num_class"]), int(shape.get("num_target", 1))) > 1:
        raise SeveralScores
    stored = learner["gradient_booster"]
    if stored["name"] == "gblinear":
        weights = _singles(stored["model"]["weights"][:-1]).astype(np.float64)
        filled = tuple(Fill(column, 0.0) for column in columns)
        plain = Plain(filled, Weights(weights, 0 * weights), float32=True)
        row = np.zeros((1, len(columns)))
    else:
        plain = Plain(tuple(columns), Trees.joined(_trees(stored, rounds)), float32=True)
        row = np.full((1, len(columns)), np.nan)
    # The file states the intercept after the link, and only the library knows every link.
    margin = float(margins(booster, row, rounds)[0])
    return replace(plain, intercept=margin - plain.body.scores(row)[0])


def margins(booster: Any, data: Any, rounds: int = 0) -> np.ndarray:
    import xgboost

    described = {"feature_names": booster.feature_names, "feature_types": booster.feature_types}
    with xgboost_errors():
        rows = xgboost.DMatrix(data, enable_categorical=True, nthread=1, **described)
        return booster.predict(rows, output_margin=True, iteration_range=(0, rounds))


def _best_rounds(booster: Any) -> int:
    """As XGBoost's scikit-learn models do, leave out the rounds after an early stop."""
    return int(booster.attr("best_iteration") or -1) + 1


def _early_stop(booster: Any, rounds: int) -> list[str]:
    """XGBoost scores such a model in two ways, and a verdict is about one of them."""
    best, total = _best_rounds(booster), booster.num_boosted_rounds()
    if not 0 < best < total:
        return []
    if rounds:
        return [
            f"This is about the first {best} of {total} rounds, up to the early stop, as XGBoost's "
            "estimators score. `Booster.predict` uses all: to cover that, certify the `Booster`."
        ]
    return [
        f"This is about all {total} rounds, as `Booster.predict` scores. To cover those up to the "
        f"early stop, certify `booster[:{best}]`."
    ]


def _categories(booster: Any, names: list[str]) -> list[str]:
    kinds = zip(names, booster.feature_types or (), strict=False)
    return [name for name, kind in kinds if kind == "c"]


def _learner(booster: Any) -> dict[str, Any]:
    return json.loads(booster.save_raw("json"))["learner"]


def _model(stored: dict[str, Any]) -> dict[str, Any]:
    return stored.get("gbtree", stored)["model"]


def _levels(booster: Any, X: pd.DataFrame) -> Levels:
    if "c" not in (booster.feature_types or ()):
        return {}
    stored = _model(_learner(booster)["gradient_booster"]).get("cats", {}).get("enc", [])
    found = {name: _own_levels(own, X[name]) for name, own in zip(X, stored, strict=False)}
    return {name: levels for name, levels in found.items() if levels}


def _own_levels(stored: dict[str, list[int]], column: pd.Series) -> list[Any]:
    if "utf8_bytes" in stored:  # newer versions, which store texts whole
        data = bytes(stored["utf8_bytes"])
        return [data[start:end].decode() for start, end in pairwise(stored["offsets"])]
    if stored["values"] and "offsets" in stored:
        return _texts(stored, column)
    return stored["values"]


def _texts(stored: dict[str, list[int]], column: pd.Series) -> list[str]:
    """Some versions store a level's length in characters but its text in bytes, and lose the end.

    The table's own levels fill in what was lost, where only one of them can.
    """
    data, spans = bytes(byte % 256 for byte in stored["values"]), list(pairwise(stored["offsets"]))
    given = [str(level) for level in column.astype("category").cat.categories]
    by_bytes = [data[start:end].decode(errors="replace") for start, end in spans]
    if data.isascii() or {level for level in given if not level.isascii()} & {*by_bytes}:
        return by_bytes
    fits = "".join(given).encode().startswith(data) and [len(g) for g in given] == [
        b - a for a, b in spans
    ]
    if fits and column.dtype == "category":
        return given
    text = data.decode(errors="ignore")
    levels: list[str] = []
    for start, end in spans:
        found = [text[start:end]]
        if len(text) < end:
            known = "".join(levels)
            found = [g for g in given if len(g) == end - start and g not in levels]
            found = [
                g
                for g in found
                if (known + g).encode()[: len(data)] == data[: len((known + g).encode())]
            ]
        if len(found) != 1:
            raise InputError(
                f"XGBoost garbled the levels of {column.name!r}, which are not all ASCII, and the "
                "table's do not show their order. Audit a function that gives the column its "
                "pandas type, or certify with that type."
            )
        levels += found
    return levels


def _takes_zero_for_missing(booster: Any, columns: list[Column], X: pd.DataFrame) -> bool:
    """A booster does not record `missing=0`, but its leaves record how much data they held."""
    stored = _model(_learner(booster)["gradient_booster"]).get("trees", [])[:COMPARED_TREES]
    matrix = matrix_of(columns, X.iloc[:: len(X) // 10_000 + 1])
    misfits = np.zeros(2)
    for own in stored:
        tree, held = _tree(own, np.float32(1)), np.array(own["sum_hessian"])
        for reading, rows in enumerate((matrix, np.where(matrix == 0, np.nan, matrix))):
            reached = np.bincount(tree.leaves(rows).ravel(), minlength=len(held)) / len(rows)
            misfits[reading] += np.abs(reached - held / (held[0] or 1))[tree.column == LEAF].sum()
    return bool(misfits[1] < 0.75 * misfits[0] and misfits[0] - misfits[1] > 0.05)


def _trees(stored: dict[str, Any], rounds: int) -> list[Trees]:
    model = _model(stored)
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
