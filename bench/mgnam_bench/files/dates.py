"""Dates as people spell them, and as programs store them in numbers."""

import warnings
from collections.abc import Callable
from typing import get_args

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.schema.numbers import NOT_AVAILABLE, holds_numbers, to_numbers
from mgnam.schema.text import Mark, example, is_text
from mgnam_bench.files.table import refuse_rows
from mgnam_bench.study.spec import DateOrder

_THREE_NUMBERS = r"^(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d{2})\b,?(.*)$"
_MONTH_AND_YEAR = r"(0?[1-9]|1[0-2])[-/.]((?:19|20)\d\d)"
_RESPELLINGS = (
    (rf"^{_MONTH_AND_YEAR}$", r"\2-\1-01"),
    (r"^([A-Za-z]{3,9})[- ']+(\d\d)$", r"1 \1 \2"),  # a spreadsheet's Jan-24
    (r"^[Qq]([1-4])[-/ ]*(\d{4})$", r"\2Q\1"),
    (r"^(\d{4})[-/ ]*[Qq]([1-4])$", r"\1Q\2"),
)
_CLOCK = r"(?:\d:\d\d(?::\d\d)?|T\d{4,6})(?:[.,]\d+)?(?: ?[AaPp][Mm])?"
_ZONED = rf"({_CLOCK}) ?(?:Z|[A-Z]{{3,4}})?(?:[-+]\d\d?(?::?\d\d)?)?(?:\[.*\])?$"

# Digits that spell a date, each with its respelling.
_YEAR, _MONTH, _DAY = r"((?:19|20)\d\d)", "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
_YEAR_FIRST = (
    (_YEAR + _MONTH + _DAY, r"\1-\2-\3"),
    (_YEAR + _MONTH + _DAY + r"(\d{4}|\d{6})", r"\1\2\3T\4"),
)
_YEAR_LAST = (("([0-3]?[0-9])" + _DAY + _YEAR, r"\1/\2/\3"),)
_SHORT_YEAR = ((r"(\d\d?)(\d\d)(\d\d)", r"\1/\2/\3"),)  # a date only if the study says so
# Counts of time since an origin: the least and the most that is taken for one, and its unit.
_COUNTS = (
    (29_221, 73_051, "D", "1899-12-30"),  # a spreadsheet's, from 1980 to 2100
    (315e6, 41e8, "s", "unix"),
    (315e9, 41e11, "ms", "unix"),
)


def times(column: pd.Series, decimal: Mark, order: DateOrder | None) -> pd.Series:
    """Timestamps as each row's own clock showed them, with no zone. Empty cells stay missing.

    Numbers that are no dates, such as years or 202403, stay numbers.
    """
    if _holds_numbers(column, decimal):
        numbers = to_numbers(column, decimal)
        spellings = _YEAR_FIRST + _YEAR_LAST + (_SHORT_YEAR if order else ())
        if (counted := _counted(numbers)) is not None:
            return counted
        if (spelled := _spelled(numbers, spellings)) is None:
            return numbers
        column = spelled
    local = column.str.replace(_ZONED, r"\1", regex=True)
    return _read(local, order, pd.Series.equals).dt.tz_localize(None)


def time_ranks(column: pd.Series, decimal: Mark, order: DateOrder | None) -> np.ndarray:
    """Each row's place in time, from 0. Equal times share one.

    Without an `order`, day and month may be swapped if that leaves the rows in the same order.
    """
    if _holds_numbers(column, decimal):
        numbers = to_numbers(column, decimal)
        day_or_month_first = _YEAR_LAST + (_SHORT_YEAR if order in ("dmy", "mdy") else ())
        in_order = _spelled(numbers, _YEAR_FIRST) is not None or _counted(numbers) is not None
        if in_order or (spelled := _spelled(numbers, day_or_month_first)) is None:
            return _ranks(numbers)
        column = spelled
    return _ranks(_read(column, order, lambda a, b: a.rank().equals(b.rank())))


def _holds_numbers(column: pd.Series, decimal: Mark) -> bool:
    is_months = is_text(column) and column.dropna().str.fullmatch(_MONTH_AND_YEAR).all()
    return not is_months and holds_numbers(column, decimal)


def _spelled(numbers: pd.Series, spellings: tuple[tuple[str, str], ...]) -> pd.Series | None:
    """The numbers as text, if most spell a date in one of these ways. The rest will be refused."""
    known = numbers.dropna()
    if known.empty or (known % 1).any() or known.abs().max() > 1e15:
        return None
    digits = numbers.astype("Int64").astype("str")
    for pattern, respelling in spellings:
        if (fits := digits.str.fullmatch(pattern)).sum() * 2 > len(known):
            dates = digits.str.replace(f"^{pattern}$", respelling, regex=True)
            return dates.where(fits, digits + " (a number)")
    return None


def _counted(numbers: pd.Series) -> pd.Series | None:
    known = numbers.dropna()
    for least, most, unit, origin in _COUNTS:
        if (fits := known.between(least, most)).sum() * 2 > len(known):
            if not fits.all():
                return None
            return pd.to_datetime(numbers, unit=unit, origin=origin).dt.round("s")
    return None


def _read(
    column: pd.Series, order: DateOrder | None, agree: Callable[[pd.Series, pd.Series], bool]
) -> pd.Series:
    """Timestamps in UTC. Every order of day and month that fits all the cells must `agree`."""
    distinct = column.dropna().drop_duplicates()
    distinct = distinct[~distinct.str.lower().isin([*NOT_AVAILABLE, "nat"])]
    orders = [order] if order else get_args(DateOrder)
    if not distinct.str.match(_THREE_NUMBERS).any():
        orders = orders[:1]
    readings = [_parse(distinct, candidate) for candidate in orders]
    complete = [reading for reading in readings if reading.notna().all()]
    if not complete:
        closest = max(readings, key=lambda reading: reading.count())
        raise InputError(
            f"Column {column.name!r} has {example(distinct[closest.isna()])}, which is not "
            "a date like the others. Write it as 2024-01-31, or check `date_order`."
        )
    if not all(agree(complete[0], other) for other in complete[1:]):
        doubtful = distinct[distinct.str.match(_THREE_NUMBERS)]
        raise InputError(
            f"Column {column.name!r} has {example(doubtful)}, and nothing shows which "
            'number is the day. Set `date_order` to "dmy", "mdy" or "ymd".'
        )
    by_cell = complete[0].set_axis(distinct)
    return by_cell.reindex(column).set_axis(column.index).rename(column.name)


def _parse(text: pd.Series, order: DateOrder) -> pd.Series:
    for pattern, replacement in _RESPELLINGS:
        text = text.str.replace(pattern, replacement, regex=True)
    parts = text.str.extract(_THREE_NUMBERS)
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    century = pd.Series(np.where(year >= "69", "19", "20"), index=year.index, dtype="str")
    year = year.mask(year.str.len() == 2, century + year)
    # The general parser would swap an impossible day and month in silence.
    possible = parts[0].isna() | (
        (month.astype(float) <= 12) & (day.str.len() <= 2) & (year.str.len() == 4)
    )
    text = (year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]).fillna(text)
    text = text.where(possible & text.str.contains(r"\d"))
    with warnings.catch_warnings(action="ignore"):
        parsed = pd.to_datetime(text, format="mixed", utc=True, errors="coerce")
    return parsed.where(parsed.dt.year > 1000)  # A date with no year is given the year 1.


def _ranks(moments: pd.Series) -> np.ndarray:
    refuse_rows(
        moments.isna(), f"Rows are split by {moments.name!r}, which is missing", "Fill it in."
    )
    return pd.factorize(moments, sort=True)[0]
