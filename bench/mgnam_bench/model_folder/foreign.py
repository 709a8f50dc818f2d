"""A study's table in the terms of a model from elsewhere: its levels, and its class."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Trees
from mgnam.importers.inputs import Levels, Outside, is_number, meaning
from mgnam.schema.numbers import MAX_VALUE
from mgnam.schema.text import fold, label, quoted
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.model_folder.running import warn

CLEAR_EVIDENCE = 2.0  # standard errors
_ROUNDING = 1e-6  # of float32


def with_levels(
    X: pd.DataFrame, constraints: Constraints, levels: Levels
) -> tuple[pd.DataFrame, Constraints]:
    """Each category with the model's own levels. A constrained one is ordered by their values."""
    X, bounds = X.copy(deep=False), dict(constraints.bounds)
    paired = {name for pair in constraints.weak + constraints.strong for name in pair}
    for name, own in levels.items():
        if name not in X or not own or name in paired:  # a pair's steps are in the table's units
            continue
        column = _respelled(X[name], own)
        if name in constraints.signs:
            low, high = bounds.pop(name)
            values = {level: meaning(level) for level in column.cat.categories}
            inside = {
                level: v for level, v in values.items() if isinstance(v, float) and low <= v <= high
            }
            column = column.cat.set_categories(sorted(inside, key=inside.__getitem__), ordered=True)
        X[name] = column
    return X, constraints.with_bounds(bounds)


def _respelled(column: pd.Series, levels: list[Any]) -> pd.Series:
    """The reader has merged spellings, and has taken 01 and true for the number 1."""
    name, given = column.name, column.astype("category").cat
    by_text: dict[Any, list[int]] = {}
    by_meaning: dict[Any, list[int]] = {}
    for code, level in enumerate(levels):
        by_text.setdefault(fold(str(level)), []).append(code)
        by_meaning.setdefault(meaning(level), []).append(code)
    codes: list[int] = []
    unseen: list[str] = []
    for value in given.categories:
        found = [] if is_number(column) else by_text.get(fold(value), [])
        found = found or by_meaning.get(meaning(value), [])
        if len(found) > 1:
            raise InputError(
                f"The model tells apart the levels {quoted(levels[code] for code in found)} of "
                f"{name!r}, which the study reads as one. Use `mgnam.certify` and `mgnam.audit` "
                "on the frame that the model was fitted on."
            )
        codes += found or [len(levels) + len(unseen)]
        unseen += [] if found else [label(value)]
    if len(unseen) == len(codes) > 0:
        raise InputError(
            f"The model knows none of the table's levels of {name!r}. It has {quoted(levels)}, and "
            f"the table {quoted(unseen)}."
        )
    if unseen:
        warn(f"The model's file does not name these levels of {name!r}: {quoted(unseen)}.")
    texts = () if is_number(column) else given.categories
    # To the library the table's own spelling is another level, so a proof must cover it too.
    unseen += [v for v in texts if fold(v) in by_text and v not in map(str, levels)]
    recoded = np.array([*codes, -1])[given.codes]
    return pd.Series(pd.Categorical.from_codes(recoded, [*levels, *unseen]), index=column.index)


def as_numbers(column: pd.Series) -> pd.Series:
    """Levels that are numbers, such as a branch's code, reach a booster as those numbers."""
    return column if is_number(column) else column.map(meaning, "ignore").astype(np.float64)


def require_likely_order(booster: Outside, X: pd.DataFrame) -> None:
    """A model with no names takes the table's columns in order. Its cuts must then fall in them."""
    with suppress(NoPlainForm):
        plain = booster.plain()
        if not isinstance(trees := plain.body, Trees):
            return
        is_cut = np.abs(trees.threshold) < MAX_VALUE  # the rest only set missing values apart
        is_cut[list(trees.members)] = False
        for position, column in enumerate(plain.columns):
            cuts, values = (
                trees.threshold[is_cut & (trees.column == position)],
                pd.Series(column.values(X)),
            )
            slack = _ROUNDING * values.abs().max()
            is_outside = (cuts < values.min() - slack) | (cuts > values.max() + slack)
            if is_outside.sum() > len(cuts) / 2:
                raise InputError(
                    f"The model names no features, and its feature {position + 1} is not the "
                    f"table's: it cuts that at {np.median(cuts[is_outside]):g}, and the table has "
                    f"{values.min():g} to {values.max():g}. List `features` in the model's order."
                )


def for_its_class(
    constraints: Constraints, table: Dataset, scores: np.ndarray, scored: Any = None
) -> Constraints:
    """The study's constraints on the model's own score, which is for the class `scored` if known.

    The log-odds of the other class are the negative, so every direction turns.
    """
    labels = table.schema.target.levels if table.schema.target else None
    if not labels:
        return constraints
    other, positive = labels
    if scored is None or meaning(scored) not in map(meaning, labels):
        _require_evidence(labels, scores, table.y)
    elif meaning(scored) != meaning(positive):
        warn(
            f"The model scores {other!r}, and the study {positive!r}, so each direction is turned."
        )
        signs = constraints.signs
        turned: dict[str, Any] = {
            "increasing": [name for name in signs if signs[name] < 0],
            "decreasing": [name for name in signs if signs[name] > 0],
        }
        return Constraints(**constraints.to_dict() | turned)
    return constraints


def _require_evidence(labels: Sequence[str], scores: np.ndarray, y: np.ndarray) -> None:
    """A booster's file does not name its classes, so the rows must show which one it scores."""
    other, positive = labels
    if (meaning(other), meaning(positive)) == (0, 1):
        return
    ranks = pd.Series(scores).rank().to_numpy()
    evidence = np.corrcoef(ranks, y)[0, 1] * np.sqrt(len(y)) if np.ptp(ranks) and np.ptp(y) else 0
    # Given the labels themselves, libraries score the one that sorts last.
    if evidence < (-CLEAR_EVIDENCE if positive > other else CLEAR_EVIDENCE):
        shown = f"is higher for {other!r}" if evidence < -CLEAR_EVIDENCE else "does not show it"
        raise InputError(
            f"The model's file does not say which class it scores, and on the table its score "
            f"{shown}. The study's constraints are for {positive!r}. Set `positive` to the model's "
            "class and turn the directions, or audit a file.py:function that scores the study's."
        )
