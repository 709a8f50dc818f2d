"""Columns that tell rows apart and no more: ids, names, free text and dates.

A model would learn its training rows by heart from one, and carry people's names into its files.
"""

from collections.abc import Sequence

import pandas as pd

from mgnam.errors import InputError
from mgnam.schema.numbers import holds_numbers, parse_numbers
from mgnam.schema.text import Cell, quoted
from mgnam_bench.files.cells import words
from mgnam_bench.files.table import Table

_SAMPLE = 20_000  # rows
_FEWEST = 20  # distinct values; fewer make an ordinary category
_ID_WORDS = {"id", "uuid", "guid", "key"}
_NUMBER_WORDS = {"no", "nr", "number", "ref", "reference"}
_PERSON_WORDS = {
    "account", "applicant", "borrower", "client", "customer", "email", "first", "full", "iban",
    "last", "member", "patient", "person", "phone", "policyholder", "ssn", "surname", "user",
}  # fmt: skip
_DATE = r"\d{1,4}([-/.]\d{1,2}[-/.]|[- ][A-Za-z]{3,9}[- ])\d{1,4}"
_AMOUNT_WITH_UNIT = r"[-+]?\d[\d.,]* ?[^\d.,]+|[A-Z]{3} [\d.,]+"


def identifies_rows(table: Table, name: str, missing: Sequence[Cell]) -> str | None:
    """Why a column is no feature, in words that follow its name; or None."""
    filled = table.cells[name].dropna()
    sample = filled.sample(_SAMPLE, random_state=0) if len(filled) > _SAMPLE else filled
    if is_number := holds_numbers(sample, table.decimal, missing):
        sample = parse_numbers(sample, table.decimal, missing)[0].dropna()
    distinct = sample.nunique()
    if not is_number and distinct > 10 and _mostly(sample, _DATE + "(?:[ T].*)?"):
        return "holds dates, which later rows will not share"
    if distinct < _FEWEST or (is_number and not (sample % 1 == 0).all()):
        return None
    share = distinct / len(sample)
    if is_number:
        is_packed = sample.max() - sample.min() < 2 * len(filled)
        return "looks like an id" if _numbers_rows(words(name), share, is_packed) else None
    if share > 0.5 and holds_amounts(sample):
        return None  # `require_no_units` names the remedy.
    is_named = share >= 0.2 and bool(_ID_WORDS & set(words(name)))
    if share > 0.5 or is_named or _names_people(words(name)):
        return "looks like an id, a name or free text"
    return None


def require_no_units(column: pd.Series) -> None:
    """As a category, amounts that seldom repeat would teach a model nothing."""
    filled = column.dropna()
    if filled.nunique() > max(_FEWEST, len(filled) / 2) and holds_amounts(filled):
        raise InputError(
            f"Column {column.name!r} holds amounts with a unit, such as {quoted(filled[:1])}. "
            "Remove the unit from the cells, or list the column in `drop` or `categorical`."
        )


def holds_amounts(text: pd.Series) -> bool:
    """Such as "36 months" or "EUR 1200"."""
    return _mostly(text, _AMOUNT_WITH_UNIT)


def _numbers_rows(name: list[str], distinct_share: float, is_packed: bool) -> bool:
    if name and name[-1] in _ID_WORDS and (distinct_share >= 0.2 or _names_people(name)):
        return True
    if distinct_share < 0.98:
        return False
    is_named = "id" in name or bool(_NUMBER_WORDS & set(name[-1:])) or _names_people(name)
    return is_named or is_packed


def _names_people(name: list[str]) -> bool:
    """As customer, client_id and last_name do, and customer_segment and branch_id do not."""
    subject = set(name) - _ID_WORDS - _NUMBER_WORDS - {"name"}
    return bool(name) and subject <= _PERSON_WORDS and name not in (["first"], ["last"], ["number"])


def _mostly(text: pd.Series, pattern: str) -> bool:
    return bool(text.drop_duplicates().str.fullmatch(pattern).mean() > 0.5)
