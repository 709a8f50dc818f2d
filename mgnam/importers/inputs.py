"""A model from elsewhere on a user's table: which columns it takes, and how it numbers levels."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError, did_you_mean
from mgnam.importers.columns import Column, Feature, Level, Recode, coded
from mgnam.importers.forms import Plain
from mgnam.schema.text import fold, number_in

Levels = dict[str, list[Any]]  # by feature, in the model's order


@dataclass(frozen=True)
class Outside:
    """A model's score as its own library computes it, and the way to its plain form."""

    score: Callable[[pd.DataFrame], np.ndarray]
    plain: Callable[[], Plain]
    features: list[str] = field(default_factory=list)  # the table's names, in the model's order
    levels: Levels = field(default_factory=dict)  # those that the model stores
    named: bool = True  # if not, the table's columns were taken in their order
    notes: tuple[str, ...] = ()  # what else was assumed in reading it
    prediction: Callable[[pd.DataFrame], Any] | None = None  # what its user gets, after any link
    closed: tuple[str, ...] = ()  # features of which it refuses values that it was not fitted on
    doubt: str = ""  # why the user's own call may score otherwise, so that nothing is proved
    other_reading: Outside | None = None  # of a file that its library can score in two ways


def prediction_of(estimator: Any) -> Callable[[Any], Any] | None:
    """What an estimator's user decides by: the last class's probability, or a predicted number."""
    if hasattr(estimator, "predict_proba"):
        # Under an objective of the user's own, LightGBM gives one raw score for each row.
        return lambda rows: np.column_stack([estimator.predict_proba(rows)])[:, -1]
    return None if len(getattr(estimator, "classes_", ())) else estimator.predict


def are_names(stored: Sequence[str] | None, X: pd.DataFrame, placeholder: str = r"\d+") -> bool:
    """Libraries make up names for an array's columns. They count only if `X` has them too."""
    return stored is not None and not (
        all(re.fullmatch(placeholder, name) for name in stored) and not {*stored} <= {*X}
    )


def features_for(names: Sequence[str] | None, count: int, X: pd.DataFrame) -> list[str]:
    """The columns of `X` that a model takes, in its order."""
    if names is None:
        if count != X.shape[1]:
            raise InputError(
                f"The model names no features and takes {count}, while the table has {X.shape[1]}. "
                "Give just the model's features, in its order: in a study, as `features`."
            )
        return list(X.columns)
    spelled = {_spelling(name): name for name in X}
    found = [name if name in X else spelled.get(_spelling(name), name) for name in map(str, names)]
    for name in (name for name in found if name not in X):
        raise InputError(
            f"The model takes {name!r}, which is not among the features."
            f"{did_you_mean(name, X.columns)} If it is a column of a study's table, list it in "
            "`features`; if the model needs its input prepared, audit a function that does so."
        )
    if len(set(found)) < len(found):
        raise InputError("The model has two features whose names differ only in case or spacing.")
    return found


def columns_for(X: pd.DataFrame, levels: Levels, marked: Collection[str] = ()) -> list[Column]:
    """A booster that stores no levels for a pandas category takes its codes as they come.

    Levels that are numbers may as well be what it was fitted on, unless it has the feature `marked`
    as a category.
    """

    def column(name: str) -> Column:
        if name in levels:
            return numbered(X[name], {level: code for code, level in enumerate(levels[name])})
        if X[name].dtype == "category":
            values = list(map(meaning, X[name].cat.categories))
            are_numbers = all(isinstance(value, float) for value in values)
            if are_numbers and values != [*range(len(values))] and name not in marked:
                raise InputError(
                    f"{name!r} is a category of numbers, and the model does not say whether it was "
                    "fitted on those or on their codes. Give the column as the numbers that it saw."
                )
            return coded(name, X[name].cat.categories)
        return as_number(X[name])

    return list(map(column, X))


def assumed_codes(X: pd.DataFrame, levels: Levels) -> tuple[str, ...]:
    """A note on the categories that `columns_for` numbers as they come."""
    names = ", ".join(repr(name) for name in X.select_dtypes("category") if name not in levels)
    note = f"The model stores no levels of {names}, so they are numbered as their pandas type is."
    return (note,) if names else ()


def as_number(column: pd.Series) -> Column:
    if is_number(column):
        return Feature(str(column.name))
    numbers = {str(level): meaning(level) for level in column.dropna().unique()}
    if not all(isinstance(number, float) for number in numbers.values()):
        raise InputError(
            f"{column.name!r} is a category, and the model does not say how its levels were "
            "numbered. Number them as in training: for `mgnam audit`, in a file.py:function."
        )
    return Level(str(column.name), {text: float(number) for text, number in numbers.items()})


def numbered(column: pd.Series, numbers: Mapping[Any, float], other: float = math.nan) -> Column:
    """A category's levels are found by their text, and in a column of numbers by their value."""
    if not is_number(column):
        return Level(str(column.name), {str(level): n for level, n in numbers.items()}, other)
    found = {key: n for level, n in numbers.items() if isinstance(key := meaning(level), float)}
    if len(found) < sum(isinstance(meaning(level), float) for level in numbers):
        raise InputError(
            f"{column.name!r} holds numbers, and the model has levels that are the same number "
            "spelled differently. Give the column as text."
        )
    return Recode(Feature(str(column.name)), found, other)


def meaning(level: Any) -> str | float:
    """What is left of a level once a file has lost its type, letter case or leading zeros."""
    number = number_in(level)
    return fold(str(level)) if number is None else float(number)


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _spelling(name: str) -> str:
    return fold(name).replace(" ", "_")  # as LightGBM writes a space
