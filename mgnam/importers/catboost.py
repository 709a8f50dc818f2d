"""CatBoost's models as plain trees, with its statistics of categories as look-up columns."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.importers.columns import (
    Above,
    Column,
    Combined,
    Flag,
    Level,
    NoPlainForm,
    Recode,
    SeveralScores,
)
from mgnam.importers.complaints import catboost_errors
from mgnam.importers.forms import LEAF, Plain, Trees, last_rounding_to, matrix_of
from mgnam.importers.inputs import (
    Levels,
    Outside,
    are_names,
    as_number,
    features_for,
    meaning,
    numbered,
)
from mgnam.schema.levels import likely_spellings

MULTIPLIER = np.uint64(0x4906BA494954CB65)  # of the hash that CatBoost gives a combination
UNSEEN = "\x01"  # stands for any level that the model was not fitted on
MOST_CODES = 1_000
Split = tuple[int, float, bool]  # its column, its threshold, and whether a missing value goes left


@dataclass(frozen=True, eq=False)
class Statistic(Combined):
    """A number for each combination of the `parts`, found by its hash among the sorted `keys`."""

    keys: np.ndarray = field(repr=False)
    numbers: np.ndarray = field(repr=False)  # the last is for a combination not seen in training

    def values(self, X: pd.DataFrame) -> np.ndarray:
        key = np.zeros(len(X), np.uint64)
        for part in self.parts:
            key = _hashed(key, part.values(X))
        at = np.searchsorted(self.keys, key).clip(max=len(self.keys) - 1)
        return self.numbers[np.where(self.keys[at] == key, at, -1)]


def load_catboost(path: Path, file_format: str, X: pd.DataFrame) -> Outside:
    try:
        import catboost
    except ImportError:
        raise InputError(f'{path} needs catboost: pip install ".[rivals]"') from None

    with catboost_errors():
        model = catboost.CatBoost().load_model(str(path), file_format)
    outside = read_catboost(model, X)
    return replace(outside, levels=_known_levels(model, X[outside.features]))


def read_catboost(model: Any, X: pd.DataFrame) -> Outside:
    """CatBoost finds a level by its text, and stores only hashes."""
    import catboost

    if not isinstance(model, catboost.CatBoost):
        raise NoPlainForm(f"There is no prover for a {type(model).__name__}.")
    if not model.is_fitted():
        raise InputError(f"This {type(model).__name__} is not fitted yet.")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise NoPlainForm("The model reads text or embeddings.")
    stored = model.feature_names_
    named = are_names(stored, X)
    names = features_for(stored if named else None, len(stored), X)
    categories = model.get_cat_feature_indices()
    levels = {at: _levels(X[names[at]]) for at in categories}
    texts = {at: [*map(_spelled, own), UNSEEN] for at, own in levels.items()}
    columns = [
        numbered(X[name], {level: code for code, level in enumerate(levels[at])})
        if at in texts
        else as_number(X[name])
        for at, name in enumerate(names)
    ]

    def score(rows: pd.DataFrame) -> np.ndarray:
        given = pd.DataFrame(matrix_of(columns, rows), rows.index, stored)
        for at in categories:
            column = rows[names[at]]  # the library spells the levels itself
            column = column.astype("Int64") if column.dtype.kind == "f" else column
            given[stored[at]] = column.astype(object).where(column.notna(), UNSEEN)
        with catboost_errors():
            pool = catboost.Pool(given, cat_features=categories, thread_count=1)
            # The base class's method, since a ranker's own takes no type of prediction.
            return catboost.CatBoost.predict(model, pool, "RawFormulaVal", thread_count=1)

    return Outside(score, lambda: plain_catboost(model, columns, texts), names, named=named)


def _spelled(level: Any) -> str:
    """As CatBoost does, to which True is the integer 1."""
    return str(int(level)) if isinstance(level, bool | np.bool_) else str(level)


def _levels(column: pd.Series) -> list[Any]:
    """For whole numbers, those between the table's too: the model may have seen them."""
    if column.dtype.kind not in "iuf":
        return list(column.astype("category").cat.categories)
    codes = np.unique(column.dropna())
    if (codes % 1).any():
        raise InputError(f"The model takes {column.name!r} as a category, and it holds fractions.")
    if len(codes) and np.ptp(codes) < MOST_CODES:
        codes = np.arange(codes[0], codes[-1] + 1)
    return [int(code) for code in codes]


def plain_catboost(
    model: Any, columns: Sequence[Column], texts: Mapping[int, Sequence[str]]
) -> Plain:
    """The raw score, where `columns` make the model's matrix.

    The model gets a category as text. Its column numbers the `texts` at its position, and is
    missing for the last of them.
    """
    stored = _exported(model, len(columns), texts)
    scale, bias = stored["scale_and_bias"]
    if len(bias) > 1:
        raise SeveralScores
    hashes, hashed = _hashes(stored), list(columns)
    for position, own in texts.items():
        hashed[position] = _renumbered(columns[position], [float(hashes[text]) for text in own])
    made, splits = _splits(stored, hashed)
    trees = [_symmetric(tree, splits) for tree in stored.get("oblivious_trees", [])]
    trees += [_nested(tree, splits) for tree in stored.get("trees", [])]
    return Plain(tuple(made), Trees.joined(trees)).scaled(scale, sum(bias))


def _known_levels(model: Any, X: pd.DataFrame) -> Levels:
    """Of the ways in which the table's levels may have been spelled, those that the model holds."""
    texts = {at: _spellings(X.iloc[:, at]) for at in model.get_cat_feature_indices()}
    stored = _exported(model, X.shape[1], texts)
    info, hashes, levels = stored["features_info"], _hashes(stored), {}
    for feature in info.get("categorical_features", []):
        at = feature["flat_feature_index"]
        held = set(_hashed(np.uint64(0), np.array(feature.get("values") or [])).tolist())
        for ctr in info.get("ctrs", []):
            if [e.get("cat_feature_index") for e in ctr["elements"]] == [feature["feature_index"]]:
                held |= set(_statistics(ctr, stored["ctr_data"][ctr["identifier"]])[0].tolist())
        keys = _hashed(np.uint64(0), np.array([hashes[text] for text in texts[at]])).tolist()
        levels[X.columns[at]] = [t for t, key in zip(texts[at], keys, strict=True) if key in held]
        if held and not levels[X.columns[at]]:
            raise InputError(f"The model knows none of the table's levels of {X.columns[at]!r}.")
    return levels


def _spellings(column: pd.Series) -> list[str]:
    found = []
    for text in map(_spelled, _levels(column)):
        found += [text, *likely_spellings(text)]
        if isinstance(number := meaning(text), float) and number.is_integer():
            found += [f"{number:0{digits}.0f}" for digits in range(1, 10)]
    return list(dict.fromkeys(found)) or [UNSEEN]


def _hashes(stored: dict[str, Any]) -> dict[str, int]:
    listed = stored["features_info"].get("cat_features_hash", [])
    return {entry["value"]: int(np.uint32(entry["hash"]).view(np.int32)) for entry in listed}


def _hashed(key: Any, values: np.ndarray) -> np.ndarray:
    return MULTIPLIER * (key + MULTIPLIER * values.astype(np.int64).view(np.uint64))


def _exported(model: Any, width: int, texts: Mapping[int, Sequence[str]]) -> dict[str, Any]:
    """The library lists the hash of each text that it finds in a pool of rows."""
    import catboost

    pool = None
    if texts:
        rows = pd.DataFrame(np.zeros((max(map(len, texts.values())), width)))
        for position, own in texts.items():
            rows[position] = np.resize(np.array(own, dtype=object), len(rows))
        pool = catboost.Pool(rows.set_axis(model.feature_names_, axis=1), cat_features=list(texts))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.json"
        model.save_model(str(file), format="json", pool=pool)
        return json.loads(file.read_bytes())


def _renumbered(column: Column, numbers: list[float]) -> Column:
    assert isinstance(column, Level | Recode)

    def new(code: float) -> float:
        return numbers[-1 if np.isnan(code) else int(code)]

    by_level: Any = {level: new(code) for level, code in column.numbers.items()}
    return replace(column, numbers=by_level, other=new(column.other), missing=new(column.missing))


def _splits(stored: dict[str, Any], inputs: list[Column]) -> tuple[list[Column], list[Split]]:
    """Every split that the model may use, in the library's numbering, and their columns."""
    info = stored["features_info"]
    numbers, categories = info.get("float_features", []), info.get("categorical_features", [])
    columns: list[Column] = []
    splits: list[Split] = []

    def add(column: Column, borders: Sequence[float], missing_left: bool = True) -> None:
        if borders:
            splits.extend((len(columns), t, missing_left) for t in _thresholds(borders))
            columns.append(column)

    def part(element: dict[str, Any]) -> Column:
        if "float_feature_index" in element:
            feature = numbers[element["float_feature_index"]]
            [threshold] = _thresholds([element["border"]])
            missing = float(feature["nan_value_treatment"] == "AsTrue")
            return Above(inputs[feature["flat_feature_index"]], threshold, missing)
        column = inputs[categories[element["cat_feature_index"]]["flat_feature_index"]]
        return Flag(column, element["value"]) if "value" in element else column

    for feature in numbers:
        missing_left = feature["nan_value_treatment"] != "AsTrue"
        add(inputs[feature["flat_feature_index"]], feature.get("borders") or [], missing_left)
    for feature in categories:
        for value in feature.get("values") or []:
            add(Flag(inputs[feature["flat_feature_index"]], value), [0.5])
    for ctr in info.get("ctrs", []):
        keys, values = _statistics(ctr, stored["ctr_data"][ctr["identifier"]])
        add(Statistic(tuple(map(part, ctr["elements"])), keys, values), ctr["borders"])
    return columns, splits


def _thresholds(borders: Sequence[float]) -> list[float]:
    """CatBoost sends a value right where its float32 is above the border."""
    return last_rounding_to(np.array(borders, np.float32)).tolist()


def _statistics(ctr: dict[str, Any], counted: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    table = np.array(counted["hash_map"], dtype=object).reshape(-1, counted["hash_stride"])
    keys = np.array([int(key) for key in table[:, 0]], np.uint64)
    order = np.argsort(keys)
    counts = np.pad(table[order, 1:].astype(np.float32), ((0, 1), (0, 0)))
    kind, at = ctr["ctr_type"], ctr["target_border_idx"]
    if kind in ("Counter", "FeatureFreq"):
        share, total = counts[:, 0], np.float32(counted["counter_denominator"])
    elif kind in ("Borders", "Buckets"):
        share = counts[:, at + 1 :].sum(axis=1) if kind == "Borders" else counts[:, at]
        total = counts.sum(axis=1)
    else:  # a mean of the target
        share, total = counts.T
    rate = (share + ctr["prior_numerator"]) / (total + ctr["prior_denomerator"])
    return keys[order], ((rate + ctr["shift"]) * ctr["scale"]).astype(np.float64)


def _symmetric(tree: dict[str, Any], splits: list[Split]) -> Trees:
    """Each level shares one split. The last is the highest bit of a leaf's number."""
    levels = [splits[split["split_index"]] for split in reversed(tree["splits"] or [])]
    column, threshold, missing_left = np.repeat(
        [*levels, (LEAF, 0.0, False)], 2 ** np.arange(len(levels) + 1), axis=0
    ).T
    children = 2 * np.arange(len(column)) + 1
    values = np.append(np.zeros(len(column) // 2), tree["leaf_values"])
    return Trees.one(column, threshold, missing_left, children, children + 1, values)


def _nested(root: dict[str, Any], splits: list[Split]) -> Trees:
    nodes, rows = [root], []
    for node in nodes:
        if "split" in node:
            rows.append((*splits[node["split"]["split_index"]], len(nodes), len(nodes) + 1, 0.0))
            nodes += [node["left"], node["right"]]
        else:
            rows.append((LEAF, 0.0, False, 0, 0, node["value"]))
    column, threshold, missing_left, left, right, value = np.array(rows).T
    return Trees.one(column, threshold, missing_left, left, right, value)
