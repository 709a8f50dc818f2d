"""Rows that are made up to find any difference between a model and its export."""

import numpy as np
import pandas as pd

from mgnam.export import formula as f
from mgnam.export.bands import UNSEEN_LEVEL
from mgnam.export.exportable import Exportable
from mgnam.export.python import to_function
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.levels import UNSEEN
from mgnam.schema.text import number_in

ROWS = 1_000  # of each kind: usual, and odd
ODD_SHARE = 0.2


def made_up_rows(model: Exportable, formula: f.Formula) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows of values that training saw, and rows in which some values are odd.

    Among the odd ones is every spelling that the training table had for a level.
    """
    random, breaks = np.random.default_rng(0), formula.breaks
    spelled = {c.name: [*c.levels, *c.spellings] for c in model.columns if c.levels is not None}
    count = ROWS + max(map(len, spelled.values()), default=0)
    usual, odd = {}, {}
    for column in model.columns:
        name = column.name
        common, *rare = (
            _levels(column) if name in spelled else _numbers(model, column, breaks[name])
        )
        usual[name] = random.choice(common, ROWS)
        kinds = [random.choice(values, count) for values in (common, *rare) if len(values)]
        kind = np.where(
            random.random(count) < ODD_SHARE, random.integers(len(kinds), size=count), 0
        )
        odd[name] = np.choose(kind, kinds)
        odd[name][ROWS:] = np.resize(np.array(spelled.get(name) or common, object), count - ROWS)
    if model.offset is not None:
        usual[model.offset.name] = random.normal(size=ROWS).round(2)
        odd[model.offset.name] = random.normal(size=count).round(2)
    categories = dict.fromkeys(spelled, "category")
    first, second = (_accepted(formula, pd.DataFrame(X).astype(categories)) for X in (usual, odd))
    return first, second


def typed_by_an_import(model: Exportable, X: pd.DataFrame) -> pd.DataFrame | None:
    """The rows with numbers in each category that a reader of CSV takes for numbers, if any."""
    typed = {}
    for column in model.columns:
        numbers = {level: number_in(level) for level in column.levels or ()}
        if numbers and None not in (*numbers.values(), *column.known.numbers.values()):
            typed[column.name] = X[column.name].astype(object).map(numbers).astype(float)
    return X.assign(**typed) if typed else None


def _levels(column: ColumnSchema) -> list[np.ndarray]:
    """The usual values, then each kind of odd one."""
    known = column.known
    untidy = [f" {text.swapcase().replace(' ', '  ')}\t" for text in known.names if text.isascii()]
    others = [text for text in (*known.texts, *untidy) if known.position(text) != UNSEEN]
    missing = [None]
    kinds = (column.levels if column.levels else missing, [UNSEEN_LEVEL], missing, others)
    return [np.array(values, object) for values in kinds]


def _numbers(model: Exportable, column: ColumnSchema, breaks: list[float]) -> list[np.ndarray]:
    name = column.name
    at = np.array([value for value in breaks if abs(value) < model.largest])
    ends = [end for end in model.constraints.bounds.get(name, ()) if abs(end) <= model.largest]
    seen = np.array([*model.seen.get(name, at), *ends, model.typical[name] or 0], float)
    codes = [*column.special_values, *column.missing_numbers]
    low, high = np.nanmin(seen), np.nanmax(seen)
    return [
        np.append(seen, column.special_values * (1 + len(seen) // 30)),
        np.concatenate([at, np.nextafter(at[at != 0], np.inf), np.nextafter(at[at != 0], -np.inf)]),
        np.clip([2 * low - high - 1, 2 * high - low + 1], -model.largest, model.largest),
        np.array([np.nan, *codes]),
    ]


def _accepted(formula: f.Formula, X: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that the model refuses."""
    if not isinstance(formula.prediction, f.Guard):
        return X
    values = [
        X[x.feature] if isinstance(x, f.Number) else map(x.value, x.known.positions(X[x.feature]))
        for x in formula.inputs
    ]
    predictions = list(map(to_function(formula), zip(*values, strict=True)))
    return X[~np.isnan(predictions)].reset_index(drop=True)
