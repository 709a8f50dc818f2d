"""A proof is about the function that the library computes, so a plain form must agree with it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import LEAF, Plain, Tables, Trees, Weights
from mgnam.importers.inputs import Outside
from mgnam.sums.arithmetic import where_covered
from mgnam.sums.float32 import is_float32
from mgnam.verify.search.space import SAMPLED_ROWS, Space
from mgnam.verify.trees.states import Cuts, cuts_of

Score = Callable[[pd.DataFrame], np.ndarray]
VALUES_SHOWN = 200  # of each column, among the user's own rows
LINK_ROUNDING = 1e-5  # relative: some libraries apply a link in float32


def all_cuts(plain: Plain) -> Cuts:
    body = plain.body
    if isinstance(body, Trees):
        return cuts_of(body, np.flatnonzero(body.column != LEAF), plain.columns)
    cuts: Cuts = defaultdict(list)
    for table in body.tables if isinstance(body, Tables) else ():
        for column, own in zip(table.columns, table.cuts, strict=True):
            for name, raw in plain.columns[column].cuts(np.nextafter(own, -np.inf).tolist()):
                cuts[name] += raw
    return cuts


def agreed_scores(plain: Plain, outside: Outside, space: Space, X: pd.DataFrame) -> np.ndarray:
    """The library's scores of the user's own rows, or if those are all equal, of others too.

    Raises `NoPlainForm` unless the form gives the same, there and beside the model's thresholds,
    and the user's predictions rise with them.
    """
    scores = []
    for rows in (_own_rows(X), _rows_at_cuts(space, all_cuts(plain))):
        try:
            scores.append(_agreed(plain, outside, rows))
        except InputError:
            raise
        except ValueError as error:
            complaint = str(error).partition("\n")[0]
            raise NoPlainForm(
                f"The model cannot score rows like those given: {complaint}"
            ) from None
    return scores[0] if len(np.unique(scores[0])) > 1 else np.concatenate(scores)


def differs_in_float32(plain: Plain, outside: Outside, X: pd.DataFrame) -> bool:
    """Whether a step before the trees, working in float32, sends a row across a threshold."""
    narrow = [name for name in X if is_float32(X[name])]
    if not narrow or isinstance(plain.body, Weights):
        return False
    firsts = [np.flatnonzero(~X[name].duplicated().to_numpy())[:VALUES_SHOWN] for name in narrow]
    try:
        _agreed(plain, outside, X.iloc[np.unique(np.concatenate(firsts))])
    except NoPlainForm:
        return True
    return False


def _own_rows(X: pd.DataFrame) -> pd.DataFrame:
    """With their own types and spellings: a sample, and one with each level and each gap."""
    numbers = [name for name in X if X[name].dtype.kind == "f"]
    chosen = [
        np.random.default_rng(0).integers(len(X), size=SAMPLED_ROWS),
        X.isna().to_numpy().argmax(axis=0),
    ]
    for name in (name for name in X if X[name].dtype.kind not in "iuf"):
        chosen.append(np.flatnonzero(~X[name].duplicated().to_numpy())[:VALUES_SHOWN])
    rows = X.iloc[np.unique(np.concatenate(chosen))].astype(dict.fromkeys(numbers, np.float64))
    return rows[~np.isinf(rows[numbers].to_numpy(np.float64)).any(axis=1)]


def _rows_at_cuts(space: Space, cuts: Cuts) -> pd.DataFrame:
    rng, points = np.random.default_rng(0), {}
    for name, own in space.ranges.items():
        edges = rng.choice(np.concatenate([*own.cells(cuts[name]), own.extras]), 2 * SAMPLED_ROWS)
        if own.extras:
            edges[rng.random(len(edges)) < 0.1] = own.extras[-1]
        points[name] = np.append(own.sample, edges)
    return space.frame(points)


def _agreed(plain: Plain, outside: Outside, rows: pd.DataFrame) -> np.ndarray:
    covered, theirs = where_covered(lambda at: outside.score(rows.iloc[at]), len(rows))
    if not covered.any():
        return np.empty(0)
    rows, theirs = rows[covered], theirs[covered]
    theirs, ours = np.log(theirs) if plain.exponential else theirs, plain.sums(rows)
    size = abs(plain.intercept) + np.abs(ours - plain.intercept).max()
    summands = len(plain.body.roots if isinstance(plain.body, Trees) else plain.columns)
    rounding = size * (1e-6 * np.sqrt(summands + 1) if plain.float32 else 1e-9)
    if not (difference := np.abs(theirs - ours).max()) <= rounding:
        raise NoPlainForm(
            f"The form that was read from the model differs from its own scores by {difference:.3g}"
            ", so no verdict can rest on it."
        )
    if outside.prediction:
        predictions = np.ravel(outside.prediction(rows)).astype(np.float64)[np.argsort(theirs)]
        highest = np.maximum.accumulate(predictions)
        if (predictions < highest - LINK_ROUNDING * np.abs(predictions).max()).any():
            raise NoPlainForm(
                "The model's predictions do not rise with its score before the link, so a proof of "
                "that score would say nothing about them."
            )
    return theirs
