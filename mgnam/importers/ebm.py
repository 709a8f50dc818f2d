"""InterpretML's explainable boosting machines as plain tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mgnam.importers.columns import Column, Feature, Level
from mgnam.importers.forms import Plain, Table, Tables

# A feature, with a number's cuts or the bin of each level of a category.
Binning = tuple[str, Sequence[float] | Mapping[str, int]]


def plain_tables(
    terms: Iterable[Sequence[Binning]],
    scores: Iterable[np.ndarray],
    intercept: float,
    unseen_is_missing: bool = False,
) -> Plain:
    """Along each axis of the library's `scores`, missing values come first and unseen ones last."""
    columns: list[Column] = []
    tables = []
    for axes, values in zip(terms, scores, strict=True):
        cuts = []
        for (name, bins), size in zip(axes, values.shape, strict=True):
            if isinstance(bins, Mapping):
                columns.append(Level(name, bins, np.nan if unseen_is_missing else size - 1))
                cuts.append(np.arange(2.0, size))
            else:
                columns.append(Feature(name))
                cuts.append(np.array(bins, dtype=np.float64))
        positions = tuple(range(len(columns) - len(axes), len(columns)))
        reachable = values[tuple(slice(len(own) + 2) for own in cuts)]
        tables.append(Table(positions, tuple(cuts), reachable))
    return Plain(tuple(columns), Tables(tuple(tables)), intercept)
