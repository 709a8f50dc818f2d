"""CSV in which text cannot become a formula."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mgnam.schema.text import FORMULA_SIGNS, may_hold, to_arrow

# Text that already has apostrophes in front gets one more, so that `unguard` is exact.
_FORMULA = re.compile(rf"'*(?:[\t\r\n]|\s*[{FORMULA_SIGNS}])")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# Left unquoted, a bare carriage return would start a new row, which could hold a formula.
_NEEDS_QUOTES = re.compile('[,"\r\n]')
_IS_LETTER_OR_DIGIT = np.array([bytes([byte]).isalnum() for byte in range(256)])


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would evaluate. Numbers stay as they are."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """The text that `guard` was given."""
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def csv_text(frame: pd.DataFrame, *, header: bool = True) -> str:
    """`frame` as CSV, without its index. Pass `header=False` for each chunk after the first."""
    return csv_bytes(frame, header=header).decode()


def csv_bytes(frame: pd.DataFrame, *, header: bool = True) -> bytes:
    """`csv_text` in UTF-8, with no Python object for a cell or a row."""
    comma, line_end, nothing = (pa.scalar(text, pa.large_string()) for text in (",", "\n", ""))
    columns = [_fields(column) for _, column in frame.items()]
    if len(columns) == 1:  # A lone empty field is quoted, since readers skip a blank line.
        columns = [pc.if_else(pc.equal(columns[0], nothing), '""', columns[0])]
    columns[-1] = pc.binary_join_element_wise(columns[-1], line_end, nothing)
    lines = pc.binary_join_element_wise(*columns, comma)
    rows = _content(lines)[0].tobytes()
    names = ",".join(_field(str(name)) for name in frame.columns) or '""'
    return f"{names}\n".encode() + rows if header else rows


def _fields(column: pd.Series) -> pa.Array:
    """Arrow formats the cells. Only the few that need guarding or quoting pass through Python."""
    is_number = column.dtype.kind in "iuf"
    text = to_arrow(column if is_number or column.dtype == "str" else column.astype("str"))
    text = text.cast(pa.large_string())
    text = text.fill_null("") if text.null_count else text
    content, starts = _content(text)
    if is_number or not len(content):
        return text
    special = ~_IS_LETTER_OR_DIGIT.take(content.take(starts, mode="clip"))  # by the first byte
    if special.any():  # Most of these are negative numbers.
        is_plain = pc.match_substring_regex(text.filter(special), f"^(?:{_NUMBER.pattern})?$")
        special[special] = ~is_plain.to_numpy(zero_copy_only=False)
    if may_hold(text, ',"\r\n'):
        has_mark = pc.match_substring_regex(text, _NEEDS_QUOTES.pattern)
        special |= has_mark.to_numpy(zero_copy_only=False)
    if not special.any():
        return text
    distinct = text.filter(special).dictionary_encode()
    fields = pa.array(map(_field, distinct.dictionary.to_pylist()), text.type)
    return pc.replace_with_mask(text, pa.array(special), fields.take(distinct.indices))


def _content(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of all the cells, one after the other, and where each cell starts among them."""
    if not len(text):
        return np.zeros(0, np.uint8), np.zeros(0, np.int64)
    _, offsets, content = text.buffers()
    ends = np.frombuffer(offsets, np.int64)[text.offset :][: len(text) + 1]
    return np.frombuffer(content or b"", np.uint8)[ends[0] : ends[-1]], ends[:-1] - ends[0]


def _field(text: str) -> str:
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
