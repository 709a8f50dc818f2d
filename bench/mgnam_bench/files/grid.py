"""Finding the table among a file's rows: its header, and the data rows below it."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mgnam.csv_text import unguard
from mgnam.errors import InputError
from mgnam.schema.text import fold, may_hold, quoted, tidy, to_arrow
from mgnam_bench.files.cells import is_number, words
from mgnam_bench.files.limits import require_shape
from mgnam_bench.files.table import MERGED, UNNAMED
from mgnam_bench.files.text import SAMPLE_ROWS, Rows

CHUNK_CELLS = 500_000
_PADDING = " \t\r\n\0\xa0\u3000\u200b\ufeff\x1a"
NO_HEADER = (
    "Add a header, or set `header_row` to 0 to name the columns column_1, column_2 and so on."
)


def find_header(
    path: Path, rows: Rows, header_row: int | None, separator: str | None
) -> tuple[int, list[str], Rows]:
    """The header's row number, its names, and the rows below it."""
    rows = islice(rows, max(0, (header_row or 0) - 1), None)
    sample = list(islice(rows, SAMPLE_ROWS))
    if header_row and not (sample and _filled(sample[0])):
        raise InputError(f"`header_row` is {header_row}, but that row of {path} is empty.")
    if not (filled := list(filter(_filled, sample))):
        raise InputError(f"{path} is empty, or has nothing in its first {SAMPLE_ROWS} rows.")
    if header_row == 0:
        names = [f"column_{number + 1}" for number in range(max(map(len, filled)))]
        return 0, column_names(path, names), chain(sample, rows)
    if separator and _has_row_names(filled[0], filled[1:], separator):
        filled[0].insert(0, "")
        position = sample.index(filled[0])
    else:
        position = 0 if header_row else _header_position(path, sample)
    below = chain(sample[position + 1 :], rows)
    return header_row or position + 1, column_names(path, sample[position]), below


def _has_row_names(header: list[str], rows: list[list[str]], separator: str) -> bool:
    """R starts each row with a name or a number of its own, and leaves that column unnamed."""
    if len(rows) < 2 or len(header) < 2 or any(len(row) != len(header) + 1 for row in rows):
        return False
    first = [row[0].strip() for row in rows]
    if len({*first, ""}) <= len(rows) or not _filled([row[-1] for row in rows]):
        return False
    if _filled(header) < len(header) or "id" in words(header[0]):
        return False
    if all(map(str.isdecimal, first)):  # Unordered ones may be amounts cut at a decimal comma.
        return separator != "," or all(float(a) < float(b) for a, b in pairwise(first))
    # With no number in the first of these rows, that is the header, below a title.
    return not any(map(is_number, first)) and any(map(is_number, rows[0]))


def _header_position(path: Path, sample: list[list[str]]) -> int:
    widths = sorted(width for row in sample if (width := _filled(row)))
    usual = widths[len(widths) * 3 // 4]

    def is_as_wide(row: list[str]) -> bool:
        """Titles and export details are narrower than the table."""
        lacks_first_name = usual > 2 and _filled(row) > 0 and not row[0].strip()
        return _filled(row) >= (usual - 1 if lacks_first_name else usual)

    position = next(position for position, row in enumerate(sample) if is_as_wide(row))
    above = [number for number, row in enumerate(sample[:position], 1) if _filled(row)]
    if above and pd.to_numeric(pd.Series(sample[position]), errors="coerce").notna().any():
        raise InputError(
            f"Row {above[-1]} of {path} has fewer names than row {position + 1} has values. "
            "Name every column (the first too, if it holds row names), or set `header_row` to the "
            "row that holds the names, or to 0 if none does."
        )
    return position


def column_names(path: Path, header: list[str]) -> list[str]:
    cells = ["" if cell == MERGED else unguard(tidy(cell)) for cell in header]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    require_shape(path, 0, len(cells))
    names = [name or f"{UNNAMED}{position}" for position, name in enumerate(cells)]
    key, count = Counter(map(fold, names)).most_common(1)[0]
    if count > 1 and is_number(key):
        raise InputError(f"{path} seems to have no header: it starts {quoted(names)}. {NO_HEADER}")
    if count > 1:
        raise InputError(
            f"The header of {path} repeats a name: {quoted(n for n in names if fold(n) == key)}. "
            "Rename one, or set `header_row` if the names are in another row."
        )
    return names


def in_blocks(rows: Rows, width: int) -> Iterator[Rows]:
    """Each must be read to its end before the next."""
    for first in rows:
        yield chain([first], islice(rows, CHUNK_CELLS // width))


def data_chunks(
    path: Path,
    blocks: Iterator[pa.Table | Rows],
    names: list[str],
    header_row: int,
    separator: str | None,
) -> Iterator[pd.DataFrame]:
    """Text as the file has it, by row number. A sheet, with no separator, has short rows."""
    first = header_row + 1
    for block in blocks:
        if not isinstance(block, pa.Table):
            block = _as_table(path, block, first, len(names), pad=not separator)
        chunk = block.rename_columns(names).to_pandas()
        chunk.index = pd.RangeIndex(first, first + len(chunk))
        if separator:
            _refuse_open_quotes(path, chunk, separator)
        first += len(chunk)
        yield chunk


def cleaned(chunk: pd.DataFrame, *, is_csv: bool) -> pd.DataFrame:
    """With its text trimmed, and missing where nothing is left."""

    def clean(column: pd.Series) -> Any:
        if column.dtype != "str":
            return column.array
        text = stored = to_arrow(column)
        if may_hold(text, _PADDING):
            text = pc.utf8_trim(text, _PADDING)
        if is_csv and may_hold(text, "'"):
            text = _unguarded(text)
        if pc.min(lengths := pc.binary_length(text)).as_py() == 0:
            text = pc.if_else(pc.equal(lengths, 0), None, text)
        return column.array if text is stored else pd.array(text, dtype="str")

    columns = {name: clean(column) for name, column in chunk.items()}
    return pd.DataFrame(columns, chunk.index, copy=False)


def _as_table(path: Path, rows: Rows, first: int, width: int, *, pad: bool) -> pa.Table:
    # One flat list: a list for each row would keep the garbage collector busy.
    cells: list[str] = []
    for number, row in enumerate(rows, first):
        cells += row if len(row) == width else _fitted(path, row, number, width, pad)
    return pa.table({str(at): pa.array(cells[at::width], pa.large_string()) for at in range(width)})


def _unguarded(text: pa.Array) -> pa.Array:
    """Without the apostrophe that keeps a spreadsheet from running text such as -5%."""
    guarded = pc.starts_with(text, "'").fill_null(False)
    plain = pa.array([unguard(cell) for cell in text.filter(guarded).to_pylist()], text.type)
    return pc.replace_with_mask(text, guarded, plain)


def _fitted(path: Path, row: list[str], number: int, width: int, pad: bool) -> list[str]:
    is_short = len(row) < width and not pad and _filled(row)
    if is_short or _filled(row[width:]):
        cause = (
            "Delete it if it is a note; otherwise look for a cut-off file or an open quotation mark"
            if is_short
            else "Name every column, and put quotation marks around values that hold the separator"
        )
        raise InputError(
            f"Row {number} of {path} has {len(row)} fields, and the header has {width}: "
            f"{quoted(row, most=4)}. {cause}. `header_row` and `separator` say how to read it."
        )
    return row[:width] + [""] * (width - len(row))


def _refuse_open_quotes(path: Path, chunk: pd.DataFrame, separator: str) -> None:
    """A quotation mark that is left open swallows whole rows, which would vanish in silence."""
    width, mark = chunk.shape[1], rf"\x{{{ord(separator):x}}}"
    field = rf"[^{mark}\r\n]*"
    whole_row = rf"[\r\n]{(field + mark) * (width - 1)}{field}(?:[\r\n]|$)"
    for name, column in chunk.items():
        if width < 2 or not may_hold(column, "\r\n"):
            continue
        swallows = pc.match_substring_regex(pa.array(column), whole_row)
        if (at := pc.index(swallows, True).as_py()) >= 0:
            raise InputError(
                f"Row {chunk.index[at]} of {path} opens a quotation mark in column {name!r} that "
                "swallows the rows below. Close or remove it."
            )


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip(" \t\xa0\x1a")) for cell in row if cell != MERGED)
