"""A table of scores over a few features, like the paper's Tables 4 and 6."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError, did_you_mean
from mgnam.explain.marginals import MOST_POINTS, Marginal
from mgnam.explain.scorer import Scorer
from mgnam.model.fitted import FittedModel
from mgnam.schema.features import Feature
from mgnam.schema.reading import read

TABLE_LEVELS = 5
MAX_TABLE_CELLS = 100_000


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
    scores = model.score(
        Scorer.of_model(model).typical_rows(read(index.to_frame(index=False), chosen))
    )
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
    marginal = Marginal.of_model(model, feature)
    amounts, rows = marginal.values[marginal.is_amount], marginal.rows[marginal.is_amount]
    if feature.whole and feature.high - feature.low < MOST_POINTS:
        return amounts.astype(int).tolist()[:TABLE_LEVELS]
    shares = np.linspace(0.05, 0.95, TABLE_LEVELS)
    return np.unique(np.quantile(amounts, shares, weights=rows, method="inverted_cdf")).tolist()
