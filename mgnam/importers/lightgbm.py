"""LightGBM's boosters as plain trees."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.importers.columns import Blank, Column, NoPlainForm, SeveralScores
from mgnam.importers.complaints import lightgbm_errors
from mgnam.importers.forms import LEAF, Plain, Trees, bits_of, matrix_of
from mgnam.importers.inputs import (
    Levels,
    Outside,
    are_names,
    assumed_codes,
    columns_for,
    features_for,
    is_number,
    meaning,
    prediction_of,
)

ZERO = float(np.float32(1e-35))  # LightGBM takes anything this near to 0 for 0
NOTHING_IS_MISSING, ZERO_IS_MISSING = 0, 1
MOST_PLACINGS = 1_000
REORDERED = (
    "LightGBM takes columns by position, and these are not in the order that it was fitted on. "
    "Give them in that order, here and to `predict`."
)


def load_lightgbm(path: Path, X: pd.DataFrame) -> Outside:
    import lightgbm

    text = path.read_text(encoding="utf-8", errors="replace")
    if "\nend of trees" not in text:
        raise InputError(f"{path} is a LightGBM model file that has been cut short.")
    # LightGBM aborts the process if these sizes are wrong, as they are once line ends change.
    text = re.sub(r"\ntree_sizes=.*", "", text, count=1)
    with lightgbm_errors():
        return replace(read_lightgbm(lightgbm.Booster(model_str=text), X), doubt="")


def read_lightgbm(model: Any, X: pd.DataFrame) -> Outside:
    import lightgbm

    booster = model.booster_ if isinstance(model, lightgbm.LGBMModel) else model
    if not isinstance(booster, lightgbm.Booster):
        raise NoPlainForm(f"There is no prover for a {type(model).__name__}.")
    if _is_set(model, "pred_early_stop"):
        raise NoPlainForm(
            "With `pred_early_stop`, a row's score leaves out trees that another's has, which can "
            "break any constraint. Set it to False."
        )
    stored = booster.feature_name()
    named = are_names(stored, X, r"(Column_)?\d+")
    names = features_for(stored if named else None, len(stored), X)
    levels = _levels(booster, X[names])
    columns = columns_for(X[names], levels)
    # A random forest's score is the mean of its trees, while the library's raw score is their sum.
    text = booster.model_to_string()
    share = 1 / max(text.count("\nTree="), 1) if "\naverage_output\n" in text else 1
    sigmoid = re.search(r"\nobjective=binary .*?sigmoid:(\S+)", text)
    factor = share * (float(sigmoid[1]) if sigmoid else 1)  # to log-odds

    def call(rows: pd.DataFrame, as_score: bool) -> np.ndarray:
        """The user's own object gets the frame, if its categories are where it expects them."""
        given = rows[names]
        is_native = [name for name in given if not is_number(given[name])] == list(levels)
        is_native &= list(given.select_dtypes("category")) == list(levels)
        caller, data = (model, given) if is_native else (booster, matrix_of(columns, rows))
        with lightgbm_errors(), warnings.catch_warnings(action="ignore"):  # of names
            if as_score:
                return factor * np.asarray(caller.predict(data, raw_score=True, num_threads=1))
            return np.asarray((prediction_of(caller) or caller.predict)(data))

    takes_frame = len(names) == X.shape[1] or _is_set(model, "predict_disable_shape_check")
    return Outside(
        partial(call, as_score=True),
        lambda: plain_lightgbm(booster, columns).scaled(factor),
        names,
        levels,
        named,
        assumed_codes(X[names], levels),
        prediction=partial(call, as_score=False),
        doubt=REORDERED if takes_frame and names != list(X)[: len(names)] else "",
    )


def _is_set(model: Any, flag: str) -> bool:
    """An estimator hands its own parameters to every prediction. A bare booster does not."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    return str(params.get(flag)).lower() in ("true", "1", "+")


def plain_lightgbm(booster: Any, columns: Sequence[Column]) -> Plain:
    """The raw score, where `columns` make the booster's matrix."""
    if booster.num_model_per_iteration() > 1:
        raise SeveralScores
    text = booster.model_to_string().partition("\nend of trees")[0]
    blocks = text.split("\nTree=")[1:]
    trees = Trees.joined([_tree(_fields(block), len(columns)) for block in blocks])
    if trees.column.max() < len(columns):
        return Plain(tuple(columns), trees)
    return Plain((*columns, *(Blank(column, (0.0,), ZERO) for column in columns)), trees)


def _levels(booster: Any, X: pd.DataFrame) -> Levels:
    """LightGBM lists the levels of every pandas category in order, but not whose they are.

    An ordered category is not even marked as one. So find the columns that the lists can be for.
    """
    lists = booster.pandas_categorical or []
    typed = list(X.select_dtypes("category"))
    if not lists or len(typed) == len(lists):  # the library's own rule
        return dict(zip(typed, lists, strict=False))
    seen = _fields(booster.model_to_string(num_iteration=1))["feature_infos"].split()
    meanings = [set(map(meaning, own)) for own in lists]
    # By the number of lists placed: the best evidence so far, and the placings that have it.
    best: dict[int, tuple[int, list[Levels]]] = {0: (0, [{}])}
    for name, info in zip(X, seen, strict=True):
        values = set(map(meaning, X[name].dropna().unique()))
        codes = [float(code) for code in info.strip("[]").split(":") if info != "none"]
        is_marked = bool(codes) and not info.startswith("[")
        for placed, (evidence, ways) in sorted(best.items(), reverse=True):
            if placed == len(lists) or not values & meanings[placed]:
                continue
            if max(codes, default=0) < len(lists[placed]):
                evidence += (not is_number(X[name])) + is_marked + (values <= meanings[placed])
                rival, others = best.get(placed + 1, (-1, []))
                if evidence >= rival:
                    ways = [way | {name: lists[placed]} for way in ways]
                    best[placed + 1] = (
                        evidence,
                        (others + ways if evidence == rival else ways)[:MOST_PLACINGS],
                    )
    _, ways = best.get(len(lists), (0, []))
    # Levels 0, 1, 2 and so on are their own codes, so it does not matter whose they are.
    recoded = [{n: own for n, own in way.items() if own != [*range(len(own))]} for way in ways]
    if not ways or any(way != recoded[0] for way in recoded) or len(ways) == MOST_PLACINGS:
        shown = "; ".join(", ".join(map(repr, own[:4])) for own in lists[:8])
        raise InputError(
            f"LightGBM stored the levels of its categories ({shown}) without their columns, and "
            f"{'several' if ways else 'no'} columns of the table fit them. Give the categories "
            "their pandas types, in a function to audit or a frame to certify."
        )
    return ways[0]


def _fields(block: str) -> dict[str, str]:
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
        members[node] = bits_of(own)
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
