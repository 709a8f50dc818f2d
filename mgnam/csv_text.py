"""CSV in which text cannot become a formula."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Text that already has apostrophes in front gets one more, so that `unguard` is exact.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# Left unquoted, a bare carriage return would start a new row, which could hold a formula.
_NEEDS_QUOTES = re.compile('[,"\r\n]')


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would evaluate. Numbers stay as they are."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """The text that `guard` was given."""
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def csv_text(frame: pd.DataFrame, *, header: bool = True) -> str:
    """`frame` as CSV, without its index. Pass `header=False` for each chunk after the first."""
    columns = [_fields(column) for _, column in frame.items()]
    lines = pc.binary_join_element_wise(*columns, ",").to_pylist()
    if header:
        lines.insert(0, ",".join(_field(str(name)) for name in frame.columns))
    # A lone empty field is quoted, since readers skip a blank line.
    return "".join(f"{line}\n" if line else '""\n' for line in lines)


def _fields(column: pd.Series) -> pa.Array:
    """Arrow formats the cells, and finds the few that need guarding or quoting."""
    is_number = column.dtype.kind in "iuf"
    cells = pa.table([column if is_number else column.astype("str")], names=["cells"])["cells"]
    text = cells.combine_chunks().cast(pa.string()).fill_null("")
    if is_number:
        return text
    special = pc.match_substring_regex(text, f"^[^0-9A-Za-z]|{_NEEDS_QUOTES.pattern}")
    fields = [_field(cell) for cell in text.filter(special).to_pylist()]
    return pc.replace_with_mask(text, special, pa.array(fields, pa.string()))


def _field(text: str) -> str:
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
