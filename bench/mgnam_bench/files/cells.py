"""What a file's columns have in common: the words of their names, and a decimal mark."""

import re
from collections import Counter

import pandas as pd

from mgnam.errors import InputError, did_you_mean
from mgnam.schema.levels import Levels
from mgnam.schema.numbers import (
    are_numbers,
    holds_numbers,
    undressed,
)
from mgnam.schema.text import Cell, Mark, example, is_text, label, may_hold, quoted

EITHER_MARK = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1.234 is about one, or over a thousand
_DECISIVE_LEAD = 3  # columns


def words(name: str) -> list[str]:
    """The words of a name such as customerID or late_90."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def is_number(text: str) -> bool:
    """A quick test of one cell, with either decimal mark."""
    return bool(re.fullmatch(r"[-+]?[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?%?", text.strip()))


def find_level(labels: pd.Series, wanted: Cell, subject: str) -> str:
    """The column's own spelling of a label that a setting names."""
    levels, text = list(labels.cat.categories), label(wanted)
    if (position := Levels(str(labels.name), levels).position(text)) >= 0:
        return levels[position]
    hint = did_you_mean(text, levels) or f" It holds {quoted(levels)}."
    raise InputError(f"{subject} {text!r} does not occur in column {labels.name!r}.{hint}")


def decimal_mark(cells: pd.DataFrame, *, point_is_usual: bool) -> Mark | None:
    """The mark that most columns show, or None if no number has one. A real doubt is an error."""
    votes: Counter[Mark] = Counter()
    doubtful = []
    for _, column in cells.items():
        if abs(votes["."] - votes[","]) >= _DECISIVE_LEAD:
            break
        if not is_text(column) or not may_hold(column, ".,"):
            continue
        marked = column[column.str.contains("[.,]")].head(1_000)
        if marked.empty:
            continue
        plain = undressed(marked)
        point, comma = are_numbers(plain, "."), are_numbers(plain, ",")
        if (point | comma).sum() * 2 <= len(marked):
            continue
        if point.sum() != comma.sum():
            votes["." if point.sum() > comma.sum() else ","] += 1
        elif len(unsure := marked[~plain.str.contains(".", regex=False) | (not point_is_usual)]):
            doubtful.append(unsure)
    if votes:
        return "," if votes[","] > votes["."] else "."
    if doubtful:
        raise InputError(
            f"Column {doubtful[0].name!r} has {example(doubtful[0])}, and nothing shows whether "
            'its mark sets off decimals or thousands. Set `decimal` to "." or ",".'
        )
    return None


def with_decimal_points(column: pd.Series, *, is_used: bool = True) -> pd.Series:
    """A column of numbers such as 1.234,5 or 12,5%, as 1234.5 and 12.5%. Any other is kept.

    One that a model uses may also have words for a missing value, such as "n.a.".
    """
    if not is_text(column) or not (marked := column.str.contains("[.,]")).any():
        return column
    is_number = are_numbers(undressed(column[marked]), ",")
    if not (is_number.all() or (is_used and is_number.any() and holds_numbers(column, ","))):
        return column
    numbers = column[marked][is_number].str.replace("[ '.]", "", regex=True).str.replace(",", ".")
    return column.mask(column.index.isin(numbers.index), numbers)
