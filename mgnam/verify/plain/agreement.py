"""A proof is about the function that the library computes, so a plain form must agree with it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import LEAF, Plain, Tables, Trees
from mgnam.verify.search.space import SAMPLED_ROWS, Space
from mgnam.verify.trees.states import Cuts, cuts_of

Score = Callable[[pd.DataFrame], np.ndarray]


def all_cuts(plain: Plain) -> Cuts:
    body = plain.body
    if isinstance(body, Trees):
        return cuts_of(body, np.flatnonzero(body.column != LEAF), plain.columns)
    cuts: Cuts = defaultdict(list)
    for table in body.tables if isinstance(body, Tables) else ():
        for column, own in zip(table.columns, table.cuts, strict=True):
            cuts[plain.columns[column].features[0]] += np.nextafter(own, -np.inf).tolist()
    return cuts


def agreed_scores(plain: Plain, score: Score, space: Space, cuts: Cuts) -> np.ndarray:
    """The library's scores of real rows, and of rows on either side of the model's thresholds."""
    rng, points = np.random.default_rng(0), {}
    for name, own in space.ranges.items():
        edges = rng.choice(np.concatenate([*own.cells(cuts[name]), own.extras]), 2 * SAMPLED_ROWS)
        if own.extras:
            edges[rng.random(len(edges)) < 0.1] = own.extras[-1]
        points[name] = np.append(own.sample, edges)
    rows = space.frame(points)
    try:
        theirs, ours = score(rows), plain.sums(rows)
    except InputError:
        raise
    except ValueError as error:
        complaint = str(error).partition("\n")[0]
        raise NoPlainForm(f"The model cannot score rows like those given: {complaint}") from None
    size = abs(plain.intercept) + np.abs(ours - plain.intercept).max()
    summands = len(plain.body.roots if isinstance(plain.body, Trees) else plain.columns)
    rounding = size * (1e-6 * np.sqrt(summands + 1) if plain.float32 else 1e-9)
    if not (difference := np.abs(theirs - ours).max()) <= rounding:
        raise NoPlainForm(
            f"The form that was read from the model differs from its own scores by {difference:.3g}"
            ", so no verdict can rest on it."
        )
    return theirs
