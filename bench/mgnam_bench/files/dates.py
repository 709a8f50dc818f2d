"""Putting rows in order of time, from dates as people spell them."""

import warnings
from typing import get_args

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam_bench.files import cells
from mgnam_bench.study.spec import DateOrder, Mark

_THREE_NUMBERS = r"^(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d{2})\b,?(.*)$"
_MONTH_AND_YEAR = r"(0?[1-9]|1[0-2])[-/.]((?:19|20)\d\d)"
_RESPELLINGS = (
    (rf"^{_MONTH_AND_YEAR}$", r"\2-\1-01"),
    (r"^([A-Za-z]{3,9})[- ']+(\d\d)$", r"1 \1 \2"),  # a spreadsheet's Jan-24
    (r"^[Qq]([1-4])[-/ ]*(\d{4})$", r"\2Q\1"),
    (r"^(\d{4})[-/ ]*[Qq]([1-4])$", r"\1Q\2"),
)


def time_ranks(column: pd.Series, decimal: Mark, order: DateOrder | None) -> np.ndarray:
    """Each row's place in time, from 0. Equal times share one."""
    return _ranks(times(column, decimal, order))


def times(column: pd.Series, decimal: Mark, order: DateOrder | None) -> pd.Series:
    """Timestamps in UTC, or numbers, which order themselves. Empty cells stay missing.

    Without an `order`, day and month may be swapped if that leaves the rows in the same order.
    """
    is_months = cells.is_text(column) and column.dropna().str.fullmatch(_MONTH_AND_YEAR).all()
    if not is_months and cells.holds_numbers(column, decimal):
        return cells.to_numbers(column, decimal)

    distinct = column.dropna().drop_duplicates()
    orders = [order] if order else get_args(DateOrder)
    if not distinct.str.match(_THREE_NUMBERS).any():
        orders = orders[:1]
    readings = [_parse(distinct, candidate) for candidate in orders]
    complete = [reading for reading in readings if reading.notna().all()]
    if not complete:
        closest = max(readings, key=lambda reading: reading.count())
        raise InputError(
            f"Column {column.name!r} has {cells.example(distinct[closest.isna()])}, which is not "
            "a date like the others. Write it as 2024-01-31, or check `date_order`."
        )
    if any((_ranks(reading) != _ranks(complete[0])).any() for reading in complete):
        doubtful = distinct[distinct.str.match(_THREE_NUMBERS)]
        raise InputError(
            f"Column {column.name!r} has {cells.example(doubtful)}, and nothing shows which "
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
    if moments.isna().any():
        row = moments.index[moments.isna()][0]
        raise InputError(f"Rows are split by {moments.name!r}, which is missing in row {row}.")
    return pd.factorize(moments, sort=True)[0]
