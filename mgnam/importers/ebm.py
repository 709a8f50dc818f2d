"""InterpretML's explainable boosting machines as plain tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mgnam.importers.columns import Column, Feature, NoPlainForm, SeveralScores
from mgnam.importers.forms import Plain, Table, Tables
from mgnam.importers.inputs import Outside, are_names, features_for, numbered, prediction_of

# A number with its cuts, or with None a category whose column gives its bin.
Binning = tuple[Column, Sequence[float] | None]


def read_ebm(ebm: Any, X: pd.DataFrame) -> Outside:
    if not hasattr(ebm, "term_scores_"):
        raise NoPlainForm(f"There is no prover for a {type(ebm).__name__}.")
    stored = ebm.feature_names_in_
    named = are_names(stored, X, r"feature_\d+")
    names = features_for(stored if named else None, len(stored), X)

    def binning(position: int, order: int, size: int) -> Binning:
        # A feature lists its bins for single terms, then its coarser ones for pairs, if it has any.
        name, bins = names[position], ebm.bins_[position][:order][-1]
        if isinstance(bins, dict):
            return numbered(X[name], bins, other=size - 1), None
        return Feature(name), bins

    def plain() -> Plain:
        if np.size(ebm.intercept_) > 1:
            raise SeveralScores
        terms = [
            [binning(at, len(term), size) for at, size in zip(term, table.shape, strict=True)]
            for term, table in zip(ebm.term_features_, ebm.term_scores_, strict=True)
        ]
        return plain_tables(terms, ebm.term_scores_, np.asarray(ebm.intercept_).item())

    def score(rows: pd.DataFrame) -> np.ndarray:
        return ebm.eval_terms(rows[names].set_axis(stored, axis=1)).sum(axis=1) + ebm.intercept_

    def prediction(rows: pd.DataFrame) -> Any:
        return (prediction_of(ebm) or ebm.predict)(rows[names].set_axis(stored, axis=1))

    return Outside(score, plain, names, named=named, prediction=prediction)


def plain_tables(
    terms: Iterable[Sequence[Binning]],
    scores: Iterable[np.ndarray],
    intercept: float,
) -> Plain:
    """Along each axis of the library's `scores`, missing values come first and unseen ones last."""
    columns: list[Column] = []
    tables = []
    for axes, values in zip(terms, scores, strict=True):
        cuts = []
        for (column, own), size in zip(axes, values.shape, strict=True):
            columns.append(column)
            cuts.append(np.arange(2.0, size) if own is None else np.array(own, dtype=np.float64))
        positions = tuple(range(len(columns) - len(axes), len(columns)))
        reachable = values[tuple(slice(len(own) + 2) for own in cuts)]
        tables.append(Table(positions, tuple(cuts), reachable))
    return Plain(tuple(columns), Tables(tuple(tables)), intercept)
