"""A fitted model's terms as tables that a person can read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError, did_you_mean
from mgnam.model.fitted import FittedModel
from mgnam.schema.features import Columns, Feature, label_of
from mgnam.schema.reading import read

SHAPE_POINTS = 50
TABLE_LEVELS = 5
MAX_TABLE_CELLS = 100_000


def shape_table(model: FittedModel) -> pd.DataFrame:
    """A category or a special value has no `x`, and a number has no `label`."""
    rows, parts = [], set(model.parts)
    for feature in model.features:
        if (feature.name,) in parts:
            x = np.append(axis(model, feature, SHAPE_POINTS), feature.special)
            values = model.contribution((feature.name,), {feature.name: x})
            for at, value in zip(x, values, strict=True):
                label = label_of(at) if at in feature.special else feature.shown(at)
                place = (np.nan, label) if isinstance(label, str) else (at, "")
                rows.append((feature.name, *place, value))
    return pd.DataFrame(rows, columns=["term", "x", "label", "value"])


def axis(model: FittedModel, feature: Feature, most: int) -> np.ndarray:
    """Every level of a category or a short count; otherwise points that follow the data."""
    return np.setdiff1d(_spread(model, feature, most), feature.special)


def _spread(model: FittedModel, feature: Feature, most: int) -> np.ndarray:
    if feature.levels is not None or (feature.whole and feature.high - feature.low < most):
        return np.arange(feature.low, feature.high + 1, dtype=np.float64)
    for term in model.terms:
        if feature.name in term.features and len(knots := term.knots(feature.name)):
            # A long tail would squeeze the rest of the picture into a corner.
            knots = knots[2:-2] if len(knots) > 16 else knots
            x = np.interp(np.linspace(0, len(knots) - 1, most), range(len(knots)), knots)
            return np.unique((x.round() if feature.whole else x).clip(feature.low, feature.high))
    x = np.linspace(feature.low, feature.high, most)
    return np.unique(x.round() if feature.whole else x)


def typical_rows(model: FittedModel, varied: Columns) -> Columns:
    """Rows with these columns, and every other feature at its typical value."""
    count = len(next(iter(varied.values())))
    return {f.name: np.full(count, float(f.typical)) for f in model.features} | varied


def grove_table(
    model: FittedModel,
    constraints: Constraints,
    features: str | Sequence[str] | None,
    levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None,
) -> pd.DataFrame:
    chosen = _table_features(model, constraints, features)
    given = levels if isinstance(levels, Mapping) else {f.name: levels for f in chosen}
    axes = [_first_levels(model, f) if given.get(f.name) is None else given[f.name] for f in chosen]
    if not 0 < (cells := math.prod(map(len, axes))) <= MAX_TABLE_CELLS:  # type: ignore[arg-type]
        raise InputError(
            f"The table would have {cells:,} cells, and can have 1 to {MAX_TABLE_CELLS:,}. "
            "Choose other `features` or `levels`."
        )
    index = pd.MultiIndex.from_product(axes, names=[feature.name for feature in chosen])
    scores = model.score(typical_rows(model, read(index.to_frame(index=False), chosen)))
    across = pd.Index(axes[-1], name=chosen[-1].name)
    down = index[:: len(across)].droplevel(-1)
    return pd.DataFrame((scores - scores[0]).reshape(len(down), -1), index=down, columns=across)


def _table_features(
    model: FittedModel, constraints: Constraints, features: str | Sequence[str] | None
) -> list[Feature]:
    known = {feature.name: feature for feature in model.features}
    sets = [*model.parts, *(group.features for group in constraints.groups)]
    sets = [names for names in sets if len(names) > 1]
    if features is None or isinstance(features, str):
        named = (s for s in sets if features in (None, " + ".join(s), *s))
        features = next(named, (features,) if features else ())
    for name in features:
        if name not in known:
            raise InputError(f"{name!r} is not a feature.{did_you_mean(str(name), known)}")
    if len(set(features)) < 2:
        raise InputError("A grove table needs a grove, a pair, or two or more `features`.")
    return [known[name] for name in dict.fromkeys(features)]


def _first_levels(model: FittedModel, feature: Feature) -> list[Any]:
    if feature.levels is not None:
        return list(feature.levels)
    if feature.whole and feature.high - feature.low < SHAPE_POINTS:
        return axis(model, feature, SHAPE_POINTS).astype(int).tolist()[:TABLE_LEVELS]
    return axis(model, feature, TABLE_LEVELS).tolist()
