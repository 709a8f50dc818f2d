"""From the cells of one column to numbers, however they are dressed: 1.234,5, $12, (12) or 45%.

A column is trimmed text, or numbers if its table stores them so. Its index names rows in messages.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mgnam.errors import InputError
from mgnam.schema.text import (
    TRUTH,
    Cell,
    Mark,
    example,
    fold,
    is_text,
    label,
    may_hold,
    number_in,
    to_arrow,
)

MAX_VALUE = 1e38  # Boosters hold features as float32.
# Only among numbers: as a label, "NA" may well be North America.
NOT_AVAILABLE = ("na", "n/a", "#n/a", "<na>", "nan", "null")
_CURRENCIES = "$€£¥₹"
_INFINITY = re.compile("[-+]?inf(inity)?", re.IGNORECASE)
_NUMBER_LIKE = re.compile("[0-9]|inf|nan|true|false")
_MARK_NAMES = {".": "point", ",": "comma"}


def as_cells(column: pd.Series) -> pd.Series:
    """A frame's column of any type, as a file would give it: numbers, or trimmed text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        stored = column.cat.categories.dtype
        column = column.astype(stored if stored.kind == "f" else object)
    column = column.infer_objects()
    if is_text(column):
        return column.astype("str").str.strip().replace("", None)
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        return pd.Series(to_float64(column), index=column.index, name=column.name)
    return column


def to_float64(numbers: Any) -> np.ndarray:
    """A Series or an array as float64, with each narrower float as the decimal that it prints as.

    A plain cast turns 0.1 into 0.10000000149, which lies beyond an edge at 0.1.
    """
    stored = pd.Series(numbers, copy=False)
    values = stored.to_numpy(np.float64, na_value=np.nan)
    if stored.dtype.kind != "f" or stored.dtype.itemsize >= 8:
        return values
    if stored.dtype.itemsize == 2:
        return values.astype(np.float16).astype(str).astype(np.float64)
    values = values.copy()
    inexact = (values != np.rint(values)) | (np.abs(values) > 2**24)
    printed = pa.array(values[inexact].astype(np.float32)).cast(pa.large_string())
    values[inexact] = printed.cast(pa.float64()).to_numpy()
    return values


def missing_numbers(missing: Sequence[Cell]) -> list[float]:
    """Those codes for a missing value that are numbers."""
    codes = (code for code in missing if fold(label(code)) not in TRUTH)
    return [float(number) for number in map(number_in, codes) if number is not None]


def to_numbers(
    column: pd.Series,
    decimal: Mark = ".",
    missing: Sequence[Cell] = (),
    special: Sequence[float] = (),
) -> pd.Series:
    """Float64, with NaN for what is missing. Any other word is an error."""
    numbers, words = parse_numbers(column, decimal, missing)
    if len(words) and special:  # A code has no unit, so it may stand bare among percentages.
        codes = parse_numbers(words, decimal)[0].where(lambda number: number.isin(special))
        numbers, words = numbers.fillna(codes), words[codes.isna()]
    if len(words):
        raise InputError(_stray_words(words, decimal))
    if (huge := np.abs(numbers.to_numpy()) > MAX_VALUE).any():
        raise InputError(
            f"Column {column.name!r} has {example(column[huge])}, which is infinite or beyond "
            f"{MAX_VALUE:g}. Correct it, or list it in `missing_values`, in quotation marks."
        )
    return numbers


def unit(column: pd.Series) -> str:
    """The sign that a column of numbers is written with: "%", a currency's, or "" for none."""
    if not is_text(column) or not may_hold(column, f"%\uff05{_CURRENCIES}"):
        return ""
    signed = column[column.str.contains(f"[%\uff05{_CURRENCIES}]")].str.replace("\uff05", "%")
    if signed.empty:
        return ""
    first = {sign: signed[signed.str.contains(sign, regex=False)] for sign in f"%{_CURRENCIES}"}
    found = [sign for sign, cells in first.items() if len(cells)]
    if len(found) > 1:
        raise InputError(
            f"Column {column.name!r} mixes units: it has {example(first[found[0]])} and "
            f"{example(first[found[1]])}. Write all of the column in one."
        )
    return "".join(found)


def holds_numbers(column: pd.Series, decimal: Mark, missing: Sequence[Cell] = ()) -> bool:
    """Whether numbers make up half or more of the filled cells, or of the distinct values."""
    sample = column.dropna()
    sample = sample.iloc[:: len(sample) // 5_000 + 1]
    if not is_text(sample):
        return True
    if not may_hold(sample, "0123456789"):  # as most categories do not, which saves the patterns
        texts = set(map(fold, sample.unique()))
        if not any(map(_NUMBER_LIKE.search, texts)):
            return texts <= {*NOT_AVAILABLE, *(fold(label(code)) for code in missing)}
    numbers, words = parse_numbers(sample, decimal, missing)
    if words.empty:
        return True
    plain = undressed(words)
    words = words[~(are_numbers(plain, ".") | are_numbers(plain, ","))]
    numeric = sample[numbers.notna() | sample.index.isin(plain.index.difference(words.index))]
    return len(numeric) >= len(words) or numeric.nunique() > words.nunique()


def parse_numbers(
    column: pd.Series, decimal: Mark, missing: Sequence[Cell] = ()
) -> tuple[pd.Series, pd.Series]:
    """The column's numbers, and those of its cells that are neither numbers nor missing."""
    numbers, words = _parse(column, decimal)
    if len(words):
        absent = {*NOT_AVAILABLE, *(fold(label(code)) for code in missing)}
        words = words[~words.isin([word for word in words.unique() if fold(word) in absent])]
    if missing:
        infinite = [float(code) for code in map(label, missing) if _INFINITY.fullmatch(code)]
        numbers = numbers.mask(numbers.isin([*missing_numbers(missing), *infinite]))
    return numbers, words


def _parse(column: pd.Series, decimal: Mark) -> tuple[pd.Series, pd.Series]:
    if not is_text(column):
        return column.astype("float64"), column.iloc[:0].astype("str")
    if decimal == ".":
        with suppress(pa.ArrowInvalid):  # Most columns are plain, and need none of what follows.
            return _cast(column, null=("NA", "N/A", "NULL")), column.iloc[:0]
    codes, values = pd.factorize(column)
    distinct = _parse_distinct(pd.Series(values, name=column.name), decimal)
    numbers = pd.Series(np.append(distinct, np.nan)[codes], index=column.index, name=column.name)
    return numbers, column[column.notna() & numbers.isna()]


def _parse_distinct(values: pd.Series, decimal: Mark) -> pd.Series:
    plain = undressed(values)
    digits = plain.where(are_numbers(plain, decimal))
    digits = digits.str.replace("[ ',]" if decimal == "." else "[ '.]", "", regex=True)
    digits = digits.str.replace(",", ".")
    # An exponent keeps 12.3% the very same float as 0.123.
    percent = values.str.endswith("%")
    numbers = _cast(digits.mask(percent & ~plain.str.contains("[a-z]"), digits + "e-2"))
    if (percent & numbers.notna()).any():  # Beside 45%, a bare 45 could mean either.
        return numbers.where(percent | (numbers == 0))
    return numbers


def undressed(text: pd.Series) -> pd.Series:
    """Numbers without their dress: currency, percent, and the accountants' forms of minus."""
    if len(exotic := text[text.str.contains("[^ -~]")]):
        text = text.mask(text.index.isin(exotic.index), exotic.map(fold).astype("str"))
    text = text.str.lower()
    for pattern, replacement in (
        ("[\u2212\u2013]", "-"),
        ("\u2019", "'"),
        ("^'([-+])", r"\1"),  # a guard against spreadsheets
        (f" ?[{_CURRENCIES}] ?| ?%$", ""),
        (r"^\((.+)\)$", r"-\1"),
        ("^(.+)-$", r"-\1"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text.replace({word: str(number) for word, number in TRUTH.items()})


def are_numbers(plain: pd.Series, decimal: Mark) -> pd.Series:
    thousands = "[ ',]" if decimal == "." else "[ '.]"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+{lakhs})"
    number = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+]?[0-9]+)?"
    return plain.str.fullmatch(rf"[-+]?(?:{number}|inf|infinity)")


def _cast(text: pd.Series, null: Sequence[str] = ()) -> pd.Series:
    array = to_arrow(text)
    if null and may_hold(array, "N"):
        array = pc.if_else(pc.is_in(array, pa.array(null, array.type)), None, array)
    numbers = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(numbers, index=text.index, name=text.name, copy=False)


def _stray_words(words: pd.Series, decimal: Mark) -> str:
    found = f"Column {words.name!r} should hold numbers, but has {example(words)}"
    if len(words) > 1:
        found += f" and {len(words) - 1:,} more such cells"
    first = undressed(words.iloc[:1])
    if are_numbers(first, decimal).all():
        return f"{found}, beside percentages. Write all of the column one way."
    if are_numbers(first, "," if decimal == "." else ".").all():
        return (
            f"{found}, while the table is read with a decimal {_MARK_NAMES[decimal]}. "
            "Use one mark throughout, or set `decimal`."
        )
    return (
        f"{found}. Correct it, or delete the row if it is not data; list it in `missing_values` "
        "if it means unknown; or list the column in `categorical` or `drop`."
    )
