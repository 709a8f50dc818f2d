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
from mgnam.model.inputs import Curve
from mgnam.model.schema import Columns, Feature, read

SHAPE_POINTS = 50
TABLE_LEVELS = 5
MAX_TABLE_CELLS = 100_000


def shape_table(model: FittedModel) -> pd.DataFrame:
    """A category has no `x` and a number has no `label`."""
    rows = []
    for feature in model.features:
        if (feature.name,) in model.parts:
            x = axis(model, feature, SHAPE_POINTS)
            values = model.contribution((feature.name,), {feature.name: x})
            for at, value in zip(x, values, strict=True):
                place = (at, "") if feature.levels is None else (np.nan, feature.shown(at))
                rows.append((feature.name, *place, value))
    return pd.DataFrame(rows, columns=["term", "x", "label", "value"])


def axis(model: FittedModel, feature: Feature, most: int) -> np.ndarray:
    """Every level of a category or a short count; otherwise points that follow the data."""
    if feature.levels is not None or (feature.whole and feature.high - feature.low < most):
        return np.arange(feature.low, feature.high + 1, dtype=np.float64)
    for term in model.terms:
        for curve in term.inputs:
            if isinstance(curve, Curve) and curve.feature == feature.name:
                # A long tail would squeeze the rest of the picture into a corner.
                knots = curve.knots[2:-2] if len(curve.knots) > 16 else curve.knots
                x = np.interp(np.linspace(0, len(knots) - 1, most), range(len(knots)), knots)
                return np.unique(
                    (x.round() if feature.whole else x).clip(feature.low, feature.high)
                )
    return np.unique(np.linspace(feature.low, feature.high, most))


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
        return list(range(int(feature.low), int(feature.high) + 1))[:TABLE_LEVELS]
    return axis(model, feature, TABLE_LEVELS).tolist()
