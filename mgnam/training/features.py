"""What training learns of a column, before any model is fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.model.inputs import Distribution
from mgnam.schema.features import Feature, ordinary
from mgnam.schema.levels import UNSEEN, Levels
from mgnam.schema.reading import NUMBERS, read_column
from mgnam.schema.text import label


def describe(
    column: pd.Series, constrained: bool, codes: tuple[float, ...], weights: np.ndarray | None
) -> tuple[Feature, np.ndarray, Distribution]:
    """A training column's feature, its values, and the distribution of the ordinary ones."""
    name, content = str(column.name), pd.api.types.infer_dtype(column)
    if content in ("string", "categorical", "empty"):
        feature = _ordered(column) if constrained else _category(column)
        positions = read_column(column, feature)
        if not feature.ranked and feature.levels:
            counts = np.bincount(positions[positions >= 0].astype(np.intp))
            feature = replace(feature, typical=int(counts.argmax()))
        return feature, positions, Distribution.of(positions, weights)
    if content not in NUMBERS:
        raise InputError(
            f"{name!r} holds {content} values. Make them all numbers, all text or a Categorical."
        )
    feature = Feature(name, 0, 0, 0, False, special=codes, restores_decimals=True)
    values = read_column(column, feature)
    seen = Distribution.of(ordinary(values, codes), weights)
    low, high = seen.values[[0, -1]].tolist()
    whole = bool((seen.values == np.rint(seen.values)).all())
    feature = replace(feature, typical=seen.quantile(0.5), low=low, high=high, whole=whole)
    return feature, values, seen


def _ordered(column: pd.Series) -> Feature:
    if not getattr(column.dtype, "ordered", False):
        raise InputError(
            f"A constraint names {column.name!r}, whose values have no order. "
            "Give it numbers or an ordered pandas Categorical, or remove the constraint."
        )
    levels = tuple(cell if isinstance(cell, str) else label(cell) for cell in column.cat.categories)
    last = len(levels) - 1
    return Feature(str(column.name), len(levels) // 2, 0, last, True, levels, ranked=True)


def _category(column: pd.Series) -> Feature:
    found = Levels.learn(column)
    levels, spellings = tuple(sorted(found.names)), tuple(found.spellings.items())
    return Feature(found.column, UNSEEN, 0, len(levels) - 1, True, levels, spellings=spellings)
